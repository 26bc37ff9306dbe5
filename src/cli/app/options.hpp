#pragma once

// What a command accepts. An option has one name, such as min_count, which serves the flag, the
// configuration file, the report and the HDF5 attribute. A job's options come from its table, and
// the command adds only those that concern files.

#include <functional>
#include <list>
#include <map>

#include "core/options.hpp"
#include "io/base/names.hpp"

namespace kernos::cli {

using io::concat;
using io::require;
using io::Value;
using Values = std::map<std::string, Value>;

struct Option {
  enum class Kind { value, flag, input, output };
  /// Whether a positional input may be several: for one job, or each for a job of its own.
  enum class Many { no, together, each };

  std::string name, help, placeholder;
  Kind kind;
  detail::Option value;
  bool is_recorded = true;
  char letter = '\0';
  bool is_positional = false, is_required = false, given = false;
  bool is_repeatable = false, is_pair = false;
  Many many = Many::no;
  bool is_written = false;     // it names a file that is written
  bool may_name_hdf5 = false;  // and is then an input

  /// Nothing, if it has no value or stays out of the files.
  std::optional<Value> get() const { return is_recorded ? value.get() : std::nullopt; }
  /// As on the command line: "--min-count", or "IMAGE".
  std::string spelling() const;

  Option& with_letter(char short_name) { return letter = short_name, *this; }
  Option& required() { return is_required = true, *this; }
  Option& positional() { return is_positional = true, *this; }
  /// A list that may also be given item by item: -m 1 -m 2.
  Option& repeatable() { return is_repeatable = true, *this; }
  /// Its text then has a name on each line; see names_in().
  Option& taking(Many how) { return many = how, *this; }
  /// An output besides -o.
  Option& written() { return is_written = true, shown_as("FILE"); }
  /// It changes no result, so it stays out of the files, and a resumed run may give another.
  Option& unrecorded() { return is_recorded = false, *this; }
  Option& shown_as(std::string const& text) { return placeholder = text, *this; }
  /// A file that is read, and so may never be written.
  Option& as_input() { return kind = Kind::input, shown_as("FILE"); }
  Option& with_help(std::string const& text) { return help = text, *this; }
  /// Under another name than its table's.
  Option& named(std::string const& own) { return name = own, *this; }
  /// A list of two, which may also be given as two words.
  Option& as_pair(std::string const& shown) { return is_pair = true, placeholder = shown, *this; }
};

/// Each call binds an option to a variable, whose present value is the default.
class Options {
 public:
  /// Adds the rows of an options struct, but those whose names are taken.
  template <class Table>
  void table(Table& options) {
    for (auto const& row : detail::options_of(options)) {
      if (find(row.about.name) == nullptr) add(row);
    }
  }

  /// A bool is a flag: --name, or --no-name if it is on by default.
  template <class T>
  Option& add(char const* name, T& value, std::string const& help) {
    return add({{.name = name}, value}).with_help(help);
  }

  /// An enumeration, whose names are listed in its order.
  template <class T>
  Option& choice(char const* name, T& value, char const* choices, std::string const& help) {
    return add({{.name = name, .choices = choices}, value}).with_help(help);
  }

  Option& input(char const* name, std::string& path, std::string const& help) {
    return add(name, path, help).as_input();
  }
  /// -o.
  Option& output(std::string& path, std::string const& help);

  /// Gives a row a variable of the command's, where a file completes or supplies its value.
  template <class T>
  Option& rebind(std::string const& name, T& value) {
    Option& option = at(name);
    option.value = {option.value.about, value};
    return option;
  }
  /// Leaves out rows that have no meaning in this command.
  void drop(std::vector<std::string> const& names);

  Option& at(std::string const& name) { return *find(name); }
  bool given(std::string const& name) const;
  Option* find(std::string const& name);
  auto begin() { return list_.begin(); }
  auto end() { return list_.end(); }
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

  /// The options that have a value.
  Values values() const;

 private:
  Option& add(detail::Option const& value);

  std::list<Option> list_;
};

/// Those of an input that may be several.
std::vector<std::string> names_in(std::string const& text);

/// Sets an option from text; `source` names the flag or the key in an error.
void assign(Option& option, std::string const& text, std::string const& source);

}  // namespace kernos::cli

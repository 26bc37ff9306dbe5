#pragma once

// The rows of an options struct, as every interface sees them; see kernos/detail/option.hpp.

#include <utility>

#include "core/option_types.hpp"

namespace kernos::detail {

/// Calls visit(about, member) for each row, in order.
template <class Options, class Visit>
void each_option(Options const& options, Visit const& visit) {
  auto const on = [&](auto line) {
    if constexpr (requires { options.option_on(line); }) {
      auto const row = options.option_on(line);
      visit(row.about, *row.value);
    }
  };
  [&]<int... lines>(std::integer_sequence<int, lines...>) { (on(OptionLine<lines>{}), ...); }
  (std::make_integer_sequence<int, last_option_line + 1>{});
}

/// Throws an OptionError, which names the call, for the first option that is out of its range.
template <class Options>
void check_ranges(char const* call, Options const& options) {
  each_option(options, [&]<class T>(AboutOption const& about, T const& value) {
    OptionType<T>::check(call, value, about);
  });
}

/// An option of any type, bound to its variable.
class Option {
 public:
  template <class T>
  Option(AboutOption const& row, T& variable)
      : about(row), variable_(&variable), type_(&type_of<T>) {}

  /// Throws an OptionError that begins with `source`, which names the option as it was given.
  void set(Value const& value, std::string const& source) const;
  /// Nothing, if the option is not given and has no default.
  std::optional<Value> get() const { return type_->show(variable_, about); }
  /// Such as "N", or the choices.
  std::string placeholder() const { return type_->placeholder(about); }

  AboutOption about;

 private:
  struct Type {
    void (*read)(void*, Value const&, AboutOption const&);
    std::optional<Value> (*show)(void const*, AboutOption const&);
    std::string (*placeholder)(AboutOption const&);
  };

  template <class T>
  static void read(void* variable, Value const& value, AboutOption const& row) {
    *static_cast<T*>(variable) = OptionType<T>::read(value, row);
  }
  template <class T>
  static std::optional<Value> show(void const* variable, AboutOption const& row) {
    return OptionType<T>::show(*static_cast<T const*>(variable), row);
  }
  template <class T>
  static constexpr Type type_of{read<T>, show<T>, OptionType<T>::placeholder};

  void* variable_;
  Type const* type_;
};

/// The rows of the structs, one struct after the other.
template <class... Structs>
std::vector<Option> options_of(Structs&... structs) {
  std::vector<Option> options;
  auto const add = [&]<class T>(AboutOption const& about, T const& value) {
    options.emplace_back(about, const_cast<T&>(value));
  };
  (each_option(structs, add), ...);
  return options;
}

/// Options as Python, C and Fortran give them. Of two with one name, the later counts.
using NamedValues = std::vector<std::pair<std::string, Value>>;

/// Null if it is not given.
Value const* value_named(NamedValues const& given, std::string_view name);

/// Sets the first option of each name. A name that none has is an OptionTypeError.
void set_options(char const* call, NamedValues const& given, std::vector<Option> const& options);

template <class... Structs>
void read_options(char const* call, NamedValues const& given, Structs&... structs) {
  if (!given.empty()) set_options(call, given, options_of(structs...));
}

/// Throws an OptionError if the list is given and does not have an item for each axis.
void require_axes(char const* call, NamedValues const& given, char const* name, int axes);

}  // namespace kernos::detail

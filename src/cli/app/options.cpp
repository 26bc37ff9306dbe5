#include "cli/app/options.hpp"

#include <cctype>

#include "io/hdf5/hdf5.hpp"

namespace kernos::cli {

std::string Option::spelling() const {
  std::string text = name;
  for (char& c : text) c = is_positional ? static_cast<char>(std::toupper(c)) : c == '_' ? '-' : c;
  return is_positional ? text : "--" + text;
}

Option& Options::add(detail::Option const& value) {
  auto const initial = value.get();
  bool const is_flag = initial && std::holds_alternative<bool>(*initial);
  return list_.emplace_back(Option{value.about.name, value.about.help, value.placeholder(),
                                   is_flag ? Option::Kind::flag : Option::Kind::value, value});
}

Option& Options::output(std::string& path, std::string const& help) {
  auto& option = input("output", path, help).with_letter('o');
  option.kind = Option::Kind::output;
  return option.written();
}

void Options::drop(std::vector<std::string> const& names) {
  list_.remove_if([&](Option const& option) { return std::ranges::count(names, option.name) > 0; });
}

bool Options::given(std::string const& name) const {
  return std::ranges::any_of(
      list_, [&](Option const& option) { return option.name == name && option.given; });
}

Option* Options::find(std::string const& name) {
  auto const found = std::ranges::find(list_, name, &Option::name);
  return found == list_.end() ? nullptr : &*found;
}

Values Options::values() const {
  Values values;
  for (auto const& option : list_) {
    if (auto const value = option.get()) values[option.name] = *value;
  }
  return values;
}

std::vector<std::string> names_in(std::string const& text) {
  std::vector<std::string> names;
  std::istringstream lines(text);
  for (std::string name; std::getline(lines, name);) names.push_back(name);
  return names;
}

void assign(Option& option, std::string const& text, std::string const& source) {
  option.value.set(text, source);
  option.given = true;
  if (option.may_name_hdf5 && io::names_hdf5(text)) option.kind = Option::Kind::input;
}

}  // namespace kernos::cli

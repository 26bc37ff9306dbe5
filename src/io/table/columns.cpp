#include "io/table/columns.hpp"

namespace kernos::io {

std::optional<std::size_t> find_column(std::vector<std::string> const& names,
                                       std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find(names, lower_case(std::string(name)), lower_case);
  return found != names.end() ? std::optional(found - names.begin()) : std::nullopt;
}

std::size_t require_column(Path const& file, std::vector<std::string> const& names,
                           std::string_view name) {
  if (auto const found = find_column(names, name)) {
    require_in(file, std::ranges::count(names, names[*found]) == 1, "has several columns named '",
               name, "'; rename them, or give one's number from 0");
    return *found;
  }
  auto const number = parse_number<std::size_t>(name).value_or(names.size());
  if (number < names.size()) return number;
  constexpr std::size_t shown = 60;
  std::string list;
  for (std::size_t i = 0; i < std::min(shown, names.size()); ++i)
    list += (i > 0 ? ", " : "") + excerpt(names[i]);
  if (names.size() > shown) list += concat(" and ", names.size() - shown, " more");
  throw FileError(concat(file.string(), ": has no column '", name, "'; its columns are ", list));
}

}  // namespace kernos::io

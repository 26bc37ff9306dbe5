#include "io/table/columns.hpp"

#include "core/arrays/scalars.hpp"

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
  throw FileError(
      concat(file.string(), ": has no column '", name, "'; its columns are ", listed(names)));
}

Array columns_of(Array const& matrix, Columns const& columns) {
  std::int64_t const rows = matrix.shape()[0], width = matrix.shape()[1];
  Array picked(matrix.type(), {rows, std::ssize(columns)});
  detail::visit_scalar(matrix.type(), [&]<class T>(T) {
    T* out = picked.as<T>().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (auto const column : columns) *out++ = matrix.as<T>()[row * width + column];
    }
  });
  return picked;
}

}  // namespace kernos::io

#include "io/scheme.hpp"

#include <cstring>

#include "io/number_rows.hpp"

namespace kernos::io {

Array read_scheme(Path const& file) {
  auto const table = read_number_rows(file, 3);
  require_in(file, table.columns == 4 || table.columns == 7, "line ", table.first_line, " has ",
             table.columns, " numbers; expected 4 (gx gy gz b) or 7 (gx gy gz G Delta delta TE)");
  return {table.values, {table.rows, table.columns}};
}

Array read_bvecs(Path const& file) {
  auto const table = read_number_rows(file, 1);
  require_in(file, table.rows == 3 || table.columns == 3, "has ", table.rows, " rows of ",
             table.columns, " numbers; expected three rows, or three columns");
  if (table.rows != 3) return {table.values, {table.rows, 3}};
  Array vectors(ScalarType::f64, {table.columns, 3});
  for (std::int64_t i = 0; i < vectors.size(); ++i)
    vectors.as<double>()[i] = table.values[i % 3 * table.columns + i / 3];
  return vectors;
}

std::vector<double> read_directions(Path const& file) {
  auto const content = read_file(file);
  require_in(file, !content.empty() && content.size() % 24 == 0, "has ", content.size(),
             " bytes; expected directions of 24 bytes each: x, y and z as binary float64");
  std::vector<double> directions(content.size() / sizeof(double));
  std::memcpy(directions.data(), content.data(), content.size());
  return directions;
}

}  // namespace kernos::io

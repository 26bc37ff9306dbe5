// Points from a table of text, and from a layer of GDAL's.

#include "io/geo/point_readers.hpp"
#include "io/table/table.hpp"

namespace kernos::io {
namespace {

/// The rows that tell whether a column numbers the points.
constexpr std::int64_t telling_rows = 1000;

/// Whether whole numbers rise as point numbers do: mostly by one.
bool are_point_numbers(std::span<double const> column) {
  auto const numbers = column.first(std::min<std::size_t>(column.size(), telling_rows));
  std::size_t ones = 0;
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    if (!(numbers[i] > numbers[i - 1]) || numbers[i] != std::trunc(numbers[i])) return false;
    ones += numbers[i] == numbers[i - 1] + 1;
  }
  return ones >= 3 && 2 * ones >= numbers.size();
}

Array first_rows_of(Table const& table, std::size_t column) {
  auto cells = table.cells({{column}}, std::vector<bool>(table.names().size()), 0, telling_rows);
  return std::move(cells.groups[0]);
}

/// A surveyor's file has the point number, the northing, the easting and the height, and no header.
/// A transect may count along x too, but its y then keeps a constant step.
void refuse_numbers_as_x(Path const& file, Table const& table, Columns const& coordinates) {
  if (!are_point_numbers(first_rows_of(table, coordinates[0]).as<double>())) return;
  Array const second = first_rows_of(table, coordinates[1]);
  auto const y = second.as<double>();
  bool const is_line = std::abs(y[2] - 2 * y[1] + y[0]) + std::abs(y[3] - 2 * y[2] + y[1]) < 1e-6;
  require_in(file, is_line,
             "has no header, and its first column holds point numbers rather than x; add a header, "
             "or choose columns by number, as --coords 2,1 does for point, northing, easting");
}

struct Chosen {
  Columns fields, others;
};

/// `is_numeric` has an entry for each column, and those before `first` are never a field by
/// default.
Chosen choose_columns(Path const& file, Names const& names, std::vector<bool> const& is_numeric,
                      Columns const& coordinates, std::size_t first, PointRequest const& request,
                      PointCloud& cloud) {
  Chosen chosen;
  Columns usual;
  for (std::size_t column = first; column < names.size(); ++column) {
    if (std::ranges::count(coordinates, column) == 0 &&
        (cloud.payload == Payload::classes || is_numeric[column]))
      usual.push_back(column);
  }
  chosen.fields = choose_fields(file, names, usual, request.fields, cloud);
  for (std::size_t column = 0; column < names.size() && request.keeps_columns; ++column) {
    if (std::ranges::count(coordinates, column) + std::ranges::count(chosen.fields, column) == 0)
      chosen.others.push_back(column);
  }
  return chosen;
}

void keep_labels(std::vector<std::string> labels, PointRequest const& request, PointCloud& cloud) {
  require<OptionError>(labels.empty() || request.nodata.value_or(-1) < 0, "--nodata is ",
                       request.nodata.value_or(0),
                       "; expected less than 0, since text is numbered from 0");
  cloud.labels = std::move(labels);
}

}  // namespace

void read_table(Path const& file, PointRequest const& request, PointCloud& cloud) {
  Table const table(file, request.threads);
  require_in(file, table.rows() > 0, "has a header, but no rows");
  request.admit(table.rows(), false);
  auto const& names = table.names();
  std::vector<bool> is_numeric;
  is_numeric.reserve(names.size());
  for (std::size_t column = 0; column < names.size(); ++column)
    is_numeric.push_back(table.is_numeric(column));
  auto const coordinates = choose_coordinates(file, names, request, cloud);
  bool const has_spare_numbers =
      std::ranges::count(is_numeric, true) >= std::ssize(coordinates) + 2;
  if (has_spare_numbers && !table.has_header() && request.coords.empty())
    refuse_numbers_as_x(file, table, coordinates);
  bool const numbers_points =
      table.has_row_names() ||
      (has_spare_numbers && is_numeric[0] && std::ranges::count(coordinates, 0) == 0 &&
       cloud.payload != Payload::nothing && request.fields.empty() &&
       are_point_numbers(first_rows_of(table, 0).as<double>()));
  auto const [fields, others] =
      choose_columns(file, names, is_numeric, coordinates, numbers_points ? 1 : 0, request, cloud);
  cloud.has_doubtful_points = table.has_doubtful_points();

  // The other columns stay as they were typed, so that a code such as 007 keeps its zeros.
  std::vector<Columns> groups{coordinates, fields};
  std::vector<bool> as_text(names.size());
  if (cloud.payload == Payload::classes) as_text[fields.front()] = !is_numeric[fields.front()];
  for (auto const column : others) {
    groups.push_back({column});
    as_text[column] = true;
  }
  auto cells = table.cells(groups, as_text, 0, table.rows());
  cloud.points = std::move(cells.groups[0]);
  if (!fields.empty()) {
    cloud.known = std::move(cells.groups[1]);
    keep_labels(std::move(cells.labels[fields.front()]), request, cloud);
  }
  for (std::size_t i = 0; i < others.size(); ++i) {
    auto& labels = cells.labels[others[i]];
    for (auto& label : labels) label = is_numeric[others[i]] ? table.with_point(label) : label;
    cells.groups[2 + i].reshape({table.rows()});
    cloud.columns.push_back({names[others[i]], std::move(cells.groups[2 + i]), std::move(labels)});
  }
}

void read_layer(Path const& file, PointLayer layer, PointRequest const& request,
                PointCloud& cloud) {
  std::int64_t const rows = layer.columns.front().values.size();
  require_in(file, rows > 0, "has no points");
  Names names;
  std::vector<bool> is_numeric;
  is_numeric.reserve(names.size());
  for (auto const& column : layer.columns) {
    names.push_back(column.name);
    is_numeric.push_back(column.labels.empty());
  }
  // A height is a field only where the attributes have none.
  auto const attributes =
      std::count(is_numeric.begin() + static_cast<int>(layer.dims), is_numeric.end(), true);
  bool const is_vote = cloud.payload == Payload::classes;
  std::size_t first = attributes > 0 || is_vote ? layer.dims : 2;
  if (attributes > 1 && is_numeric[first] &&
      are_point_numbers(layer.columns[first].values.as<double>()))
    ++first;
  auto const coordinates = choose_coordinates(file, names, request, cloud);
  auto const chosen = choose_columns(file, names, is_numeric, coordinates, first, request, cloud);
  auto const matrix_of = [&](Columns const& columns, bool takes_text) {
    Array matrix(ScalarType::f64, {rows, std::ssize(columns)});
    for (std::size_t i = 0; i < columns.size(); ++i) {
      require_in(file, takes_text || is_numeric[columns[i]], "has text in ", names[columns[i]],
                 "; expected numbers");
      for (std::int64_t row = 0; row < rows; ++row)
        matrix.as<double>()[row * columns.size() + i] =
            layer.columns[columns[i]].values.as<double>()[row];
    }
    return matrix;
  };
  cloud.points = matrix_of(coordinates, false);
  if (coordinates[0] == 0) cloud.crs = layer.crs;
  cloud.files = layer.files;
  if (!chosen.fields.empty()) {
    cloud.known = matrix_of(chosen.fields, is_vote);
    keep_labels(layer.columns[chosen.fields.front()].labels, request, cloud);
  }
  for (auto const column : chosen.others) cloud.columns.push_back(std::move(layer.columns[column]));
}

}  // namespace kernos::io

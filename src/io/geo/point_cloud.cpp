#include "io/geo/point_cloud.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/arrays/scalars.hpp"
#include "io/geo/las.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/image/image_formats.hpp"
#include "io/table/table.hpp"

namespace kernos::io {
namespace {

using Names = std::vector<std::string>;
constexpr double missing = std::numeric_limits<double>::quiet_NaN();

enum class Format { hdf5, geotiff, las, table };

Format format_of(std::string const& name) {
  auto const location = Location::parse(name);
  auto const extension = extension_of(location.file);
  if (location.is_hdf5()) return Format::hdf5;
  if (is_tiff(extension)) return Format::geotiff;
  return extension == ".las" || extension == ".laz" ? Format::las : Format::table;
}

Columns every_column(std::size_t count) {
  Columns columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

std::string listed(Names const& names, Columns const& columns) {
  std::string text;
  for (auto const column : columns) text += (text.empty() ? "" : ", ") + names[column];
  return text;
}

Columns named_columns(Path const& file, Names const& names, std::string const& list) {
  Columns columns;
  for (auto const& name : split(list, ",")) columns.push_back(require_column(file, names, name));
  return columns;
}

Columns choose_coordinates(Path const& file, Names const& names, std::string const& list,
                           PointCloud& cloud) {
  Columns columns;
  if (!list.empty()) columns = named_columns(file, names, list);
  for (auto const& [east, north] : {std::pair{"x", "y"},
                                    {"easting", "northing"},
                                    {"lon", "lat"},
                                    {"long", "lat"},
                                    {"longitude", "latitude"}}) {
    if (columns.empty() && find_column(names, east) && find_column(names, north))
      columns = named_columns(file, names, concat(east, ",", north));
  }
  require_in(file, !columns.empty(),
             "has no columns x and y; choose the coordinates with --coords from: ",
             listed(names, every_column(names.size())));
  require<OptionError>(columns.size() == 2 || columns.size() == 3, "--coords is '", list,
                       "'; expected 2 or 3 columns");
  for (std::size_t d = 0; d < columns.size(); ++d) cloud.axes[d] = names[columns[d]];
  return columns;
}

/// The fields asked for, or else those `usual`.
Columns choose_fields(Path const& file, Names const& names, Columns const& usual,
                      PointRequest const& request, PointCloud& cloud) {
  if (request.payload == Payload::nothing) return {};
  auto columns = request.fields.empty() ? usual : named_columns(file, names, request.fields);
  require_in(file, !columns.empty(),
             "has no column of numbers besides the coordinates; its columns are: ",
             listed(names, every_column(names.size())));
  require<OptionError>(
      request.payload == Payload::values || columns.size() == 1,
      "a vote takes one field; choose it with --fields from: ", listed(names, columns));
  for (auto const column : columns) cloud.fields.push_back({names[column]});
  return columns;
}

/// Some columns of a matrix with these strides, as float64 [row, column].
Array take_columns(Array const& from, std::int64_t rows, std::int64_t row_stride,
                   std::int64_t column_stride, Columns const& columns) {
  Array to(ScalarType::f64, {rows, std::ssize(columns)});
  detail::visit_scalar(from.type(), [&](auto stored) {
    auto const cells = from.as<decltype(stored)>();
    double* out = to.as<double>().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (auto const column : columns)
        *out++ = static_cast<double>(cells[row * row_stride + column * column_stride]);
    }
  });
  return to;
}

/// Brings float64 [point, field] into the form that PointCloud describes. `stored` is the type in
/// which the file has them, and `own` its code for what is missing.
void settle(Path const& file, PointCloud& cloud, PointRequest const& request,
            ScalarType stored = ScalarType::f64, std::optional<double> own = {}) {
  if (request.payload == Payload::nothing) return;
  auto const rounded = [&](std::optional<double> code) {
    return stored == ScalarType::f32 ? static_cast<float>(code.value_or(missing))
                                     : code.value_or(missing);
  };
  double const first = rounded(own), second = rounded(request.nodata);
  auto const values = cloud.known.as<double>();
  if (own || request.nodata) {
    for (double& value : values) value = value == first || value == second ? missing : value;
  }
  cloud.nodata = request.nodata ? *request.nodata : first;
  if (request.payload == Payload::values) return;

  auto const is_code = [](double x) { return x >= -0x1p31 && x < 0x1p31 && x == std::trunc(x); };
  require<OptionError>(!request.nodata || is_code(cloud.nodata) || std::isnan(cloud.nodata),
                       "--nodata is ", cloud.nodata, "; expected a whole number that fits 32 bits");
  if (!is_code(cloud.nodata)) cloud.nodata = -0x1p31;
  Array codes(ScalarType::i32, {std::ssize(values)});
  for (std::size_t i = 0; i < values.size(); ++i) {
    double const code = std::isnan(values[i]) ? cloud.nodata : values[i];
    require_in(file, is_code(code), cloud.fields.front().name, " is ", code, " at point ",
               cloud.first + i, "; expected a class, which is a whole number that fits 32 bits");
    codes.as<std::int32_t>()[i] = static_cast<std::int32_t>(code);
  }
  cloud.known = std::move(codes);
}

detail::Interval take_share(PointCloud& cloud, PointRequest const& request, std::int64_t points) {
  auto const own = request.share.of(points);
  cloud.is_part = request.share.count > 1;
  cloud.first = own.begin;
  return own;
}

PointCloud read_table(Path const& file, PointRequest const& request) {
  PointCloud cloud;
  Table const table(file, request.threads);
  require_in(file, table.rows() > 0, "has a header, but no rows");
  request.admit(table.rows(), false);
  auto const coordinates = choose_coordinates(file, table.names(), request.coords, cloud);
  Columns usual;
  for (std::size_t column = table.has_row_names() ? 1 : 0; column < table.names().size();
       ++column) {
    if (std::ranges::count(coordinates, column) == 0 &&
        (request.payload == Payload::classes || table.is_numeric(column)))
      usual.push_back(column);
  }
  auto const fields = choose_fields(file, table.names(), usual, request, cloud);
  bool const as_text = request.payload == Payload::classes && !table.is_numeric(fields.front());
  auto arrays = table.numbers({coordinates, as_text ? Columns{} : fields});
  cloud.points = std::move(arrays[0]);
  if (request.payload != Payload::nothing) cloud.known = std::move(arrays[1]);
  if (as_text) {
    auto text = table.text(fields.front());
    cloud.labels = std::move(text.labels);
    cloud.known = Array(ScalarType::f64, {table.rows(), 1});
    std::ranges::copy(text.codes, cloud.known.as<double>().begin());
    require<OptionError>(request.nodata.value_or(-1) < 0, "--nodata is ",
                         request.nodata.value_or(0),
                         "; expected less than 0, since text is numbered from 0");
  }
  settle(file, cloud, request, ScalarType::f64, as_text ? std::optional(-1.0) : std::nullopt);
  return cloud;
}

PointCloud read_las(Path const& file, PointRequest const& request) {
  PointCloud cloud;
  LasFile const las(file);
  auto const column = [&](char const* name) { return named_columns(file, las.names(), name); };
  auto const coordinates = choose_coordinates(file, las.names(), request.coords, cloud);
  auto const fields = choose_fields(
      file, las.names(), column(request.payload == Payload::classes ? "classification" : "z"),
      request, cloud);
  if (request.point_classes.empty()) request.admit(request.share.of(las.size()).size(), false);
  auto arrays = las.numbers({coordinates, fields.empty() ? column("index") : fields},
                            request.point_classes, request.threads, request.share);
  cloud.points = std::move(arrays[0]);
  (fields.empty() ? cloud.places : cloud.known) = std::move(arrays[1]);
  cloud.filtered = take_share(cloud, request, las.size()).size() - cloud.size();
  cloud.crs = las.crs();
  settle(file, cloud, request);
  return cloud;
}

PointCloud read_raster(Path const& file, PointRequest const& request) {
  PointCloud cloud;
  auto const& header = cloud.raster.emplace(read_geotiff_header(file));
  cloud.crs = header.crs;
  if (request.payload == Payload::nothing) return cloud;
  request.admit(cloud.size(), true);
  Names names;
  for (auto const& band : header.bands)
    names.push_back(band.name.empty() ? concat("band", names.size() + 1) : band.name);
  auto const bands = choose_fields(file, names, every_column(names.size()), request, cloud);
  for (std::size_t i = 0; i < bands.size(); ++i) {
    cloud.fields[i].scale = header.bands[bands[i]].scale;
    cloud.fields[i].offset = header.bands[bands[i]].offset;
  }
  cloud.known = take_columns(read_geotiff(file).values, cloud.size(), 1, cloud.size(), bands);
  settle(file, cloud, request, header.type, header.nodata);
  return cloud;
}

/// Without a path, or below a group without points, the only group with points is taken.
Hdf5 find_group(std::string const& location) {
  auto named = Hdf5::open(Location::parse(location));
  require<FileError>(!named.is_dataset(), named.name(),
                     ": is a dataset; expected a group with points, and values or classes");
  if (named.has("points")) return named;
  Names groups;
  for (auto const& dataset : named.datasets()) {
    if (Path(dataset.path).filename() == "points")
      groups.push_back(Path(dataset.path).parent_path().string());
  }
  require<FileError>(
      !groups.empty(), named.name(),
      ": has no dataset named points; expected a group with points, and values or classes");
  require<FileError>(groups.size() == 1, named.name(), ": has ", groups.size(),
                     " groups with points; name one as FILE:/path from: ",
                     listed(groups, every_column(groups.size())));
  return named.at(groups.front());
}

PointCloud read_group(std::string const& location, PointRequest const& request) {
  PointCloud cloud;
  auto const group = find_group(location);
  auto const points = group.at("points").squeezed(2);
  auto const extents = points.info().shape;
  require<FileError>(extents.size() == 2 && (extents[1] == 2 || extents[1] == 3), group.name(),
                     ": points is ", to_string(extents),
                     "; expected 2 or 3 coordinates in each row");
  auto const own = take_share(cloud, request, extents[0]);
  request.admit(own.size(), false);
  cloud.points = points.read_rows(own, ScalarType::f64);
  if (group.attribute("epsg")) cloud.crs = Crs::from_epsg(std::llround(group.number("epsg")));
  if (request.payload == Payload::nothing) return cloud;

  bool const classes = request.payload == Payload::classes && request.fields.empty();
  auto dataset = group.at(classes ? "classes" : "values").squeezed(2);
  // MATLAB stores a list as a matrix, which may be one row.
  if (dataset.info().shape == Shape{1, extents[0]}) dataset = dataset.squeezed(1);
  auto const shape = dataset.info().shape;
  require<FileError>(
      (shape.size() == 1 || (shape.size() == 2 && shape[1] > 0)) && shape[0] == extents[0],
      dataset.name(), ": is ", to_string(shape), "; expected a row for each of ", extents[0],
      " points");
  std::int64_t const width = shape.size() == 2 ? shape[1] : 1;
  require<FileError>(width <= 1 << 20, dataset.name(), ": has ", width,
                     " fields; the limit is 2^20");
  auto const all = dataset.read_rows(own);
  Names names;
  if (auto const stored = dataset.attribute("names")) names = split(to_string(*stored), ",");
  require<FileError>(names.empty() || std::ssize(names) == width, dataset.name(), ": has ",
                     names.size(), " names for ", width, " columns");
  while (std::ssize(names) < width)
    names.push_back(classes ? "class" : std::to_string(names.size()));
  auto const fields = choose_fields(dataset.name(), names, every_column(width), request, cloud);
  cloud.known = take_columns(all, cloud.size(), width, 1, fields);
  settle(dataset.name(), cloud, request, all.type(),
         dataset.attribute("nodata") ? std::optional(dataset.number("nodata")) : std::nullopt);
  return cloud;
}

}  // namespace

bool has_columns(std::string const& name) {
  return format_of(name) == Format::table || format_of(name) == Format::las;
}

PointCloud read_point_cloud(std::string const& name, PointRequest const& request) {
  Format const format = format_of(name);
  require<OptionError>(format == Format::las || request.point_classes.empty(),
                       "--point-classes is given, but ", name, " is not a LAS file");
  if (format == Format::hdf5) return read_group(name, request);
  if (format == Format::geotiff) return read_raster(name, request);
  return format == Format::las ? read_las(name, request) : read_table(name, request);
}

}  // namespace kernos::io

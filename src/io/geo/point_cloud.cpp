#include <cmath>
#include <numeric>

#include "io/geo/crs.hpp"
#include "io/geo/point_readers.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/variable/fields.hpp"
#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

Names names_of(Names const& names, Columns const& columns) {
  Names chosen;
  for (auto const column : columns) chosen.push_back(names[column]);
  return chosen;
}

Columns named_columns(Path const& file, Names const& names, std::string const& list) {
  Columns columns;
  for (auto const& name : split(list, ",")) columns.push_back(require_column(file, names, name));
  return columns;
}

/// Whether a column's name begins with one of the words, as "Lat (deg)" and "lon_dd" do.
bool begins_with_word(std::string const& name, std::initializer_list<char const*> words) {
  auto const plain = replaced(lower_case(name), "decimal", "");
  return std::ranges::count(words, plain.substr(0, plain.find_first_of(" _.([")),
                            [](char const* word) { return std::string(word); }) > 0;
}

void read_cells(std::string const& name, std::vector<Variable> variables,
                std::string const& selection, PointRequest const& request, PointCloud& cloud) {
  // A product's quality flags come with its measurements, but are not to be averaged with them.
  auto const are_flags = [](Variable const& one) { return one.about.holds_classes; };
  if (request.fields.empty() && !std::ranges::all_of(variables, are_flags) &&
      cloud.payload != Payload::classes)
    std::erase_if(variables, are_flags);
  Fields const fields(name, std::move(variables), selection, request.fields);
  Description const& layout = cloud.layout.emplace(fields.layout());
  Variable const& first = fields.variables().front();
  if (request.payload == Payload::either && std::ranges::any_of(fields.variables(), are_flags))
    cloud.payload = Payload::classes;
  cloud.crs = layout.place.crs;
  cloud.axes = coordinate_names(layout);
  cloud.grid = grid_of(layout);
  cloud.files = first.files;
  std::int64_t const count = product(shape_of(layout));
  if (cloud.payload != Payload::nothing || !cloud.grid)
    request.admit(count, cloud.grid.has_value());
  if (!cloud.grid) cloud.points = centres_of(layout, {0, count});
  for (auto const& axis : layout.axes) {
    if (!request.keeps_columns || layout.axes.size() > 1 || axis.labels.empty()) continue;
    Array codes(ScalarType::f64, {count});
    std::iota(codes.as<double>().begin(), codes.as<double>().end(), 0);
    cloud.columns.push_back({axis.name, std::move(codes), axis.labels});
  }
  if (cloud.payload == Payload::nothing) return;

  auto const columns = choose_fields(name, fields.names(), every_column(fields.names().size()),
                                     fields.are_chosen() ? "" : request.fields, cloud);
  cloud.variables = fields.describe(columns);
  if (std::ranges::count(fields.variables(), first.type, &Variable::type) ==
      std::ssize(fields.variables()))
    cloud.stored_type = first.type;
  cloud.known = fields.read(columns, {0, layout.axes.front().size}, ScalarType::f64);
}

/// Brings `known` into the form that PointCloud describes.
void settle(Path const& file, PointRequest const& request, PointCloud& cloud) {
  auto const values = cloud.known.as<double>();
  if (auto const code = request.nodata)
    std::ranges::replace(values,
                         cloud.stored_type == ScalarType::f32 ? static_cast<float>(*code) : *code,
                         std::nan(""));
  if (cloud.payload != Payload::classes) return;
  Array codes(ScalarType::i32, {std::ssize(values)});
  for (std::size_t i = 0; i < values.size(); ++i) {
    double const code = std::isnan(values[i]) ? no_class : values[i];
    if (!is_class(code)) {
      throw FileError(concat(file.string(), ": ", cloud.fields.front(), " is ", code, " at point ",
                             cloud.first + i,
                             "; expected a class, which is a whole number that fits 32 bits"));
    }
    codes.as<std::int32_t>()[i] = static_cast<std::int32_t>(code);
  }
  cloud.known = std::move(codes);
}

void read_any(std::string const& name, PointRequest const& request, PointCloud& cloud) {
  Format const format = format_of(name);
  ReadOptions reading = request.reading;
  if (format == Format::hdf5) return read_group(name, request, cloud);
  if (format == Format::table || (format == Format::other && !is_for_gdal(name)))
    return read_table(name, request, cloud);
  if (auto layer = format == Format::other
                       ? naming_file(name, [&] { return read_point_layer(name); })
                       : std::nullopt)
    return read_layer(name, std::move(*layer), request, cloud);
  auto variables = open_variables(name, reading);
  if (std::ranges::count(variables, "points", [](Variable const& one) { return one.about.name; }) >
      0)
    return read_group(name, request, cloud);
  read_cells(name, std::move(variables), reading.select, request, cloud);
}

/// A folder of lidar tiles stands for them, in the order of their names.
Names with_tiles_of_folders(Names const& given) {
  Names names;
  for (auto const& name : given) {
    Names tiles;
    std::error_code no_folder;
    for (auto const& entry : std::filesystem::directory_iterator(name, no_folder)) {
      if (!entry.path().filename().string().starts_with('.') &&
          format_of(entry.path()) == Format::las)
        tiles.push_back(entry.path());
    }
    std::ranges::sort(tiles);
    if (tiles.empty()) tiles = {name};
    names.insert(names.end(), tiles.begin(), tiles.end());
  }
  return names;
}

}  // namespace

Columns every_column(std::size_t count) {
  Columns columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

Columns choose_coordinates(Path const& file, Names const& names, PointRequest const& request,
                           PointCloud& cloud) {
  std::string const& list = request.coords;
  auto const wanted = split(list, ",");
  require<OptionError>(list.empty() || wanted.size() == 2 || wanted.size() == 3, "--coords is '",
                       list, "'; expected 2 or 3 columns");
  Columns columns;
  for (auto const& [east, north] : {std::pair{"x", "y"},
                                    {"easting", "northing"},
                                    {"lon", "lat"},
                                    {"long", "lat"},
                                    {"lng", "lat"},
                                    {"longitude", "latitude"}}) {
    if (columns.empty() && find_column(names, east) && find_column(names, north))
      columns = named_columns(
          file, names,
          concat(east, ",", north, wanted.size() == 3 && find_column(names, "z") ? ",z" : ""));
  }
  bool const has_wanted = std::ranges::all_of(wanted, [&](std::string const& one) {
    return find_column(names, one) || parse_number<int>(one);
  });
  if (!list.empty() && (!request.are_targets || has_wanted || columns.size() != wanted.size()))
    columns = named_columns(file, names, list);
  require_in(file, !columns.empty(),
             "has no columns x and y; choose the coordinates with --coords from: ", listed(names));
  cloud.axes = names_of(names, columns);
  cloud.has_columns = true;
  auto const is_longitude = [&](int d) {
    return begins_with_word(cloud.axes[d], {"lon", "long", "lng", "longitude"});
  };
  auto const is_latitude = [&](int d) {
    return begins_with_word(cloud.axes[d], {"lat", "latitude"});
  };
  require<OptionError>(!is_latitude(0) || !is_longitude(1), "--coords is '", list,
                       "'; expected the longitude first");
  if (cloud.crs.definition.empty() && is_longitude(0) && is_latitude(1)) cloud.crs = wgs84();
  return columns;
}

Columns choose_fields(Path const& file, Names const& names, Columns const& usual,
                      std::string const& asked, PointCloud& cloud) {
  if (cloud.payload == Payload::nothing) return {};
  auto columns = asked.empty() ? usual : named_columns(file, names, asked);
  cloud.fields = names_of(names, columns);
  require_in(file, !columns.empty(),
             "has no column of numbers besides the coordinates; its columns are: ", listed(names));
  require<OptionError>(
      cloud.payload == Payload::values || columns.size() == 1,
      "a vote takes one field; choose it with --fields from: ", listed(cloud.fields));
  for (auto const& field : cloud.fields) cloud.variables.emplace_back().name = field;
  return columns;
}

detail::Interval take_share(PointCloud& cloud, PointRequest const& request, std::int64_t points) {
  auto const own = request.share.of(points);
  cloud.is_part = request.share.count > 1;
  cloud.first = own.begin;
  return own;
}

PointCloud read_point_cloud(std::vector<std::string> const& given, PointRequest const& request) {
  Names const names = with_tiles_of_folders(given);
  PointCloud cloud;
  cloud.payload = request.payload == Payload::either ? Payload::values : request.payload;
  auto const other = std::ranges::find_if(
      names, [](std::string const& name) { return format_of(name) != Format::las; });
  if (other == names.end()) {
    read_tiles(names, request, cloud);
  } else {
    require<OptionError>(names.size() == 1, "there are several sources, but ", *other,
                         " is not a LAS file; put {} in the output's name to run once for each, or "
                         "join the tiles of a raster with gdalbuildvrt");
    require<OptionError>(request.point_classes.empty(), "--point-classes is given, but ", *other,
                         " is not a LAS file");
    read_any(*other, request, cloud);
  }
  require<OptionError>(cloud.layout || request.reading.select.empty(), "--select is given, but ",
                       names.front(), " holds points, which have no axes");
  settle(names.front(), request, cloud);
  return cloud;
}

Description read_layout(std::string const& name) {
  ReadOptions reading;
  auto variables = open_variables(name, reading);
  return Fields(name, std::move(variables), "").layout();
}

}  // namespace kernos::io

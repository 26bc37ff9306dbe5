// Points from an HDF5 group, with `points`, and `values` or `classes`.

#include "io/geo/point_readers.hpp"
#include "io/hdf5/hdf5_variable.hpp"

namespace kernos::io {
namespace {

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
                     " groups with points; name one as FILE:/path from: ", listed(groups));
  return named.at(groups.front());
}

}  // namespace

void read_group(std::string const& location, PointRequest const& request, PointCloud& cloud) {
  auto const group = find_group(location);
  auto const points = group.at("points").squeezed(2);
  auto const extents = points.info().shape;
  require<FileError>(extents.size() == 2 && (extents[1] == 2 || extents[1] == 3), group.name(),
                     ": points is ", to_string(extents),
                     "; expected 2 or 3 coordinates in each row");
  auto const own = take_share(cloud, request, extents[0]);
  request.admit(own.size(), false);
  cloud.points = points.read_rows(own, ScalarType::f64);
  cloud.crs = naming_file(location, [&] { return read_crs(group); });
  if (cloud.payload == Payload::nothing) return;

  bool const classes = cloud.payload == Payload::classes && request.fields.empty();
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

  Names names;
  if (auto const stored = dataset.attribute("names")) names = split(to_string(*stored), ",");
  require<FileError>(names.empty() || std::ssize(names) == width, dataset.name(), ": has ",
                     names.size(), " names for ", width, " columns");
  while (std::ssize(names) < width)
    names.push_back(classes ? "class" : std::to_string(names.size()));
  auto const fields =
      choose_fields(dataset.name(), names, every_column(width), request.fields, cloud);
  Array all = dataset.read_rows(own);
  Packing packing{.missing = dataset.numbers("nodata")};
  for (auto& about : cloud.variables)
    about.nodata = packing.missing.empty() ? std::nullopt : std::optional(packing.missing.front());
  if (all.type() == ScalarType::f32) {
    if (request.nodata) packing.missing.push_back(*request.nodata);
    for (double& code : packing.missing) code = static_cast<float>(code);
  }
  all = unpacked(std::move(all), ScalarType::f64, packing);
  all.reshape({own.size(), width});
  cloud.known = fields == every_column(width) ? std::move(all) : columns_of(all, fields);
}

}  // namespace kernos::io

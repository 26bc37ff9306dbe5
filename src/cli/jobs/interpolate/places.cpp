#include "cli/jobs/interpolate/places.hpp"

#include <cmath>

namespace kernos::cli::interpolate {
namespace {

/// Kernos does not reproject.
void adopt_crs(io::PointCloud& sources, io::Crs const& crs, std::string const& file) {
  io::require_in(file, !crs.epsg() || !sources.crs.epsg() || crs.epsg() == sources.crs.epsg(),
                 "is in ", crs.describe(), ", but the source is in ", sources.crs.describe(),
                 "; reproject one of them first");
  if (sources.crs.empty()) sources.crs = crs;
}

Array read_targets(std::string const& name, io::PointCloud& sources,
                   io::PointRequest const& request) {
  Array points;
  if (io::names_hdf5(name)) {
    points = io::find_dataset(name, 2, 2).read(ScalarType::f64);
  } else {
    require<OptionError>(io::has_columns(name), "--targets is '", name,
                         "'; expected points. For a raster's cells, use --like");
    auto const coords = request.coords.empty() && sources.dims() == 3 ? "x,y,z" : request.coords;
    auto cloud = io::read_point_cloud(name, {.coords = coords, .threads = request.threads});
    adopt_crs(sources, cloud.crs, name);
    points = std::move(cloud.points);
  }
  require<FileError>(points.shape()[1] == sources.dims(), name, ": is ",
                     io::to_string(points.shape()), "; expected ", sources.dims(),
                     " coordinates in each row, as the source has");
  return points;
}

}  // namespace

void TargetOptions::declare(Options& options) {
  options.add("origin", grid.origin, "The grid's outer corner: x,y[,z]");
  options.add("step", grid.step, "The cell sizes; a negative y is north-up");
  options.add("size", grid.size, "The cells along each axis");
  options.add("resolution", resolution, "Or: a north-up grid of such cells over the source");
  options.input("like", like, "Or: the grid of this GeoTIFF");
  options.input("targets", points, "Or: points, as a table, a LAS file or an HDF5 array");
  options.add("leave_one_out", leave_one_out, "Or: each source, predicted from the others");
  options.add("fill", fill, "Or: the voids of a raster; its valid cells stay");
  options.add("max_cells", max_cells, "Refuse a larger grid");
}

void TargetOptions::check() const {
  bool const has_grid = !grid.origin.empty() || !grid.step.empty() || !grid.size.empty();
  require<OptionError>(
      has_grid + resolution.has_value() + !like.empty() + !points.empty() + leave_one_out + fill ==
          1,
      "expected one kind of target: --origin with --step and --size, or --resolution, --like, "
      "--targets, --leave-one-out or --fill");
  require<OptionError>(!resolution || (*resolution > 0 && std::isfinite(*resolution)),
                       "--resolution is ", resolution.value_or(0), "; expected more than 0");
  if (!has_grid) return;
  for (auto const side : grid.size)
    require<OptionError>(side > 0, "--size has ", side, "; expected 1 or more");
  runtime::require_modest({grid.size.begin(), grid.size.end()}, max_cells);
  runtime::check_grid(grid, grid.origin.size() == 3 ? 3 : 2);
}

Targets TargetOptions::place(io::PointCloud& sources, Extent const& extent,
                             io::PointRequest const& request) const {
  Targets targets{{}, {}, leave_one_out, fill, {sources.size()}};
  require<OptionError>(!fill || sources.raster, "--fill needs a raster as the source");
  if (leave_one_out || fill) {
    if (sources.raster) targets.grid = sources.raster->grid;
  } else if (resolution) {
    targets.grid = covering_grid(extent.low, extent.high, *resolution, max_cells);
  } else if (!like.empty()) {
    auto const header = io::read_geotiff_header(like);
    runtime::require_modest({header.grid.size.begin(), header.grid.size.end()}, max_cells);
    adopt_crs(sources, header.crs, like);
    targets.grid = header.grid;
  } else if (!points.empty()) {
    targets.points = read_targets(points, sources, request);
    targets.shape = {targets.points.shape()[0]};
  } else {
    targets.grid = grid;
  }
  if (targets.grid) targets.shape = runtime::check_grid(*targets.grid, sources.dims());
  return targets;
}

void check_sphere(io::PointCloud const& sources, Extent const& extent) {
  if (!sources.raster) return;  // the library names the row of a point
  double const overshoot = std::abs(sources.raster->grid.step[1]);
  require<DataError>(extent.low[1] >= -90 - overshoot && extent.high[1] <= 90 + overshoot,
                     "y runs from ", extent.low[1], " to ", extent.high[1],
                     "; --sphere expects latitudes, from -90 to 90");
}

bool looks_like_degrees(io::PointCloud const& sources, Extent const& extent) {
  if (!sources.crs.empty()) return sources.crs.geographic();
  return extent.looks_like_degrees(io::lower_case(sources.axes[1]).starts_with("lat"));
}

}  // namespace kernos::cli::interpolate

#include "cli/jobs/interpolate/places.hpp"

#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "cli/jobs/interpolate/frames.hpp"
#include "io/variable/formats.hpp"

namespace kernos::cli::interpolate {
namespace {

/// Returns whether their coordinates were chosen among columns.
bool read_targets(std::string const& name, io::PointCloud const& sources,
                  io::PointRequest const& request, Targets& targets) {
  auto const format = io::format_of(name);
  if (format == io::Format::hdf5 ||
      (format == io::Format::netcdf && !io::Location::parse(name).path.empty())) {
    Array const points = io::find_dataset(name, 2, 2).read(ScalarType::f64);
    io::require_in(name, points.shape()[1] == sources.dims(), "is ", io::to_string(points.shape()),
                   "; expected ", sources.dims(), " coordinates in each row, as the source has");
    targets.layout = io::layout_of(points, sources.axes, {});
    return false;
  }
  auto const coords = request.coords.empty() && sources.dims() == 3 ? "x,y,z" : request.coords;
  auto cloud = io::read_point_cloud(
      {name},
      {.coords = coords, .are_targets = true, .keeps_columns = true, .threads = request.threads});
  require<OptionError>(!cloud.layout || cloud.layout->axes.size() == 1, "--targets is '", name,
                       "'; expected points. For a raster's cells, use --like");
  targets.layout =
      cloud.layout ? *cloud.layout : io::layout_of(cloud.points, cloud.axes, cloud.crs);
  targets.columns = std::move(cloud.columns);
  return cloud.has_columns;
}

/// A grid's axes take the names of the source's coordinates.
io::Description layout_of(Grid const& grid, io::PointCloud const& sources) {
  runtime::check_grid(grid, sources.dims());
  io::Description layout = io::layout_of(grid, sources.crs);
  for (int d = 0; d < sources.dims() && sources.has_columns; ++d)
    layout.axes[sources.dims() - 1 - d].name = sources.axes[d];
  if (sources.layout) layout.place.grid_mapping = sources.layout->place.grid_mapping;
  return layout;
}

/// --radius is in metres on the sphere, so a resolution in metres is an easy slip. It gives one
/// cell.
void require_degrees(double resolution, Extent const& box) {
  double const span = std::max(box.high[0] - box.low[0], box.high[1] - box.low[1]);
  if (!(span > 0) || resolution <= span || resolution < std::min(10.0, 10 * span)) return;
  double const metres_in_degree = Sphere{}.radius * std::numbers::pi / 180;
  throw OptionError(fmt::format(
      "--resolution is {0}, in degrees, but the source spans only {1:.3g}; for cells of "
      "{0} m give about {2:.3g}, or for one cell give --origin, --step and --size",
      resolution, span, resolution / metres_in_degree));
}

/// The grid over a box of longitudes and latitudes. It goes round the globe once at most, and has
/// no centre beyond a pole, although the source's own cells may reach past one.
Grid grid_on_sphere(Extent box, double resolution, double max_cells) {
  require_degrees(resolution, box);
  box.high[0] = std::min(box.high[0], box.low[0] + 360);
  box.low[1] = std::clamp(box.low[1], -90.0, 90.0);
  box.high[1] = std::clamp(box.high[1], -90.0, 90.0);
  Grid grid = covering_grid(box.low, box.high, resolution, max_cells);
  // Whole cells may pass the south pole. They move north, or if there is no room, pass both alike.
  double const excess = -90 - Extent(grid).low[1], room = 90 - grid.origin[1];
  if (excess > 1e-6 * resolution) grid.origin[1] += std::min(excess, (excess + room) / 2);
  return grid;
}

}  // namespace

void TargetOptions::declare(Options& options) {
  options.add("origin", grid.origin, "The grid's outer corner: x,y[,z]");
  options.add("step", grid.step, "The cell sizes; a negative y is north-up");
  options.add("size", grid.size, "The cells along each axis");
  options.add("resolution", resolution, "Or: a north-up grid of such cells over the source");
  options.input("like", like, "Or: the cells of this raster or netCDF file");
  options.input("targets", points,
                "Or: points, as a table, a layer, lidar, stations or an HDF5 array");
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
                             io::PointRequest const& request, bool on_plane, Ranks& holders) const {
  Targets targets;
  targets.leave_one_out = leave_one_out;
  targets.fill = fill;
  bool uses_coords = sources.has_columns;
  require<OptionError>(!fill || sources.layout, "--fill needs a raster as the source");
  if (leave_one_out || fill) {
    targets.layout =
        sources.layout ? *sources.layout : io::layout_of(sources.points, sources.axes, {});
    targets.layout.place.crs = sources.crs;
    targets.columns = std::move(sources.columns);
  } else if (resolution) {
    Extent box = extent;
    bool const on_sphere = sources.crs.geographic && !on_plane && sources.dims() == 2;
    if (on_sphere && !sources.grid) box.wrap_longitudes(sources.points.as<double>(), holders);
    if (sources.is_lidar) box.snap_to(*resolution);
    targets.layout = layout_of(on_sphere ? grid_on_sphere(box, *resolution, max_cells)
                                         : covering_grid(box.low, box.high, *resolution, max_cells),
                               sources);
  } else if (!like.empty()) {
    targets.layout = io::read_layout(like);
    Shape const shape = shape_of(targets.layout);
    runtime::require_modest({shape.rbegin(), shape.rend()}, max_cells);
  } else if (!points.empty()) {
    uses_coords |= read_targets(points, sources, request, targets);
  } else {
    targets.layout = layout_of(grid, sources);
  }
  require<OptionError>(request.coords.empty() || uses_coords,
                       "--coords is given, but no input is a table or a LAS file");
  bring_together(sources, extent, targets, like + points);
  if (targets.grid) runtime::check_grid(*targets.grid, sources.dims());
  return targets;
}

}  // namespace kernos::cli::interpolate

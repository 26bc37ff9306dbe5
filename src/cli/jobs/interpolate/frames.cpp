#include "cli/jobs/interpolate/frames.hpp"

#include <cmath>
#include <utility>

#include "cli/jobs/interpolate/reach.hpp"
#include "io/geo/crs.hpp"

namespace kernos::cli::interpolate {
namespace {

bool is_known(io::Crs const& crs) { return !crs.definition.empty(); }

/// A raster's edge may lie half a cell beyond a pole.
bool fits_degrees(io::PointCloud const& sources, Extent const& extent) {
  double const pole = 90 + (sources.grid ? std::abs(sources.grid->step[1]) : 0);
  return extent.low[1] >= -pole && extent.high[1] <= pole && extent.low[0] >= -720 &&
         extent.high[0] <= 720;
}

/// Only one of the two has said what its coordinates are.
void require_one_frame(io::PointCloud const& sources, Extent const& extent, Targets const& targets,
                       std::string const& name) {
  io::Crs const &own = sources.crs, &theirs = targets.layout.place.crs;
  Extent const reach = sample_targets(targets);
  if (!std::isfinite(span_of(extent) + span_of(reach))) return;
  bool const in_degrees = own.geographic || theirs.geographic;
  Extent const &unknown = is_known(own) ? reach : extent, &known = is_known(own) ? extent : reach;
  bool const is_far =
      gap_between(extent, reach, in_degrees) >
      std::max(10 * std::max(span_of(extent), span_of(reach)), in_degrees ? 180.0 : 1e4);
  bool const other_unit = !in_degrees && unknown.looks_like_degrees() &&
                          span_of(known) > 1000 * span_of(unknown) && span_of(unknown) > 0;
  if (!is_far && !other_unit) return;
  throw FileError(concat(
      name, ": covers ", describe(reach), " with the CRS ", io::describe(theirs),
      ", but the source covers ", describe(extent), " with the CRS ", io::describe(own), "; ",
      is_known(own)
          ? "check which columns are x and y, and name the columns lon and lat if they are degrees"
          : "give the source's --crs"));
}

void reproject(io::PointCloud const& sources, Targets& targets, std::string const& name) {
  io::Crs const& theirs = targets.layout.place.crs;
  if (sources.dims() != 2)
    throw FileError(concat(name, ": is in ", io::describe(theirs), ", but the source is in ",
                           io::describe(sources.crs), "; points in 3D are not reprojected"));
  targets.grid.reset();
  targets.points = [layout = std::make_shared<io::Description>(targets.layout),
                    change = io::reprojection(theirs, sources.crs)](detail::Interval cells) {
    return io::reprojected_centres(*layout, cells, change);
  };
}

}  // namespace

void FrameOptions::declare(Options& options) {
  options.add("crs", crs,
              "The source's reference system, if its file has none: a code, WKT, or a PROJ string");
  options.add("epsg", epsg, "The same, as an EPSG code");
  options.add("sphere", on_sphere,
              "Take longitude and latitude, and measure along arcs (default: if they are such)");
  options.add("plane", on_plane, "Measure longitude and latitude as x and y, in degrees");
  options.add("sphere_radius", sphere.radius, "In the unit of --radius and --smoothing");
}

io::Crs FrameOptions::check() const {
  require<OptionError>(!on_sphere || !on_plane, "--sphere and --plane exclude each other");
  require<OptionError>(crs.empty() || !epsg, "--crs and --epsg exclude each other");
  if (crs.empty() && !epsg) return {};
  try {
    return io::crs_from(epsg || io::parse_number<int>(crs)
                            ? concat("EPSG:", epsg ? std::to_string(*epsg) : crs)
                            : crs);
  } catch (DataError const& error) {
    throw OptionError(concat(epsg ? "--epsg: " : "--crs: ", error.what()));
  }
}

void FrameOptions::settle_crs(io::PointCloud& sources, io::Crs const& given,
                              Extent const& extent) const {
  // The names of the coordinates have only suggested this one.
  bool const is_guess = sources.crs == io::wgs84();
  if (is_guess &&
      (given.geographic || ((on_plane || is_known(given)) && !fits_degrees(sources, extent))))
    sources.crs = {};
  if (io::contradict(sources.crs, given) || io::heights_contradict(sources.crs, given)) {
    throw DataError(concat("is in ", io::describe(sources.crs), ", but the command line says ",
                           io::describe(given),
                           "; to get a result in another system, give a raster in it to --like"));
  }
  if (is_known(given))
    sources.crs = is_known(sources.crs) ? io::with_heights_of(sources.crs, given) : given;
  if (on_sphere && !is_known(sources.crs))
    sources.crs = is_earth(sphere) ? io::wgs84() : io::Crs{"", true};
  if (on_sphere && !sources.crs.geographic)
    throw DataError(
        concat("is in ", io::describe(sources.crs), "; --sphere expects longitudes and latitudes"));
}

std::optional<Sphere> FrameOptions::sphere_for(Job const& job, Extent const& extent) const {
  auto const& sources = job.sources;
  if (on_plane || !sources.crs.geographic) {
    require<OptionError>(is_earth(sphere), "--sphere-radius needs --sphere");
    return {};
  }
  bool const has_quadrants = job.options.max_per_quadrant > 0 || job.options.min_per_quadrant > 0;
  require<OptionError>(on_sphere || (sources.dims() == 2 && !has_quadrants),
                       "the source has longitudes and latitudes, and the sphere has no ",
                       has_quadrants ? "quadrants" : "third coordinate",
                       "; give --plane to measure in degrees");
  // The library names the row of a point.
  require<DataError>((on_sphere && !sources.grid) || !(extent.low[1] <= extent.high[1]) ||
                         fits_degrees(sources, extent),
                     "covers ", describe(extent),
                     "; expected longitudes, and latitudes from -90 to 90",
                     on_sphere ? "" : ", or else --plane");
  return sphere;
}

void bring_together(io::PointCloud& sources, Extent const& extent, Targets& targets,
                    std::string const& name) {
  io::Place& place = targets.layout.place;
  targets.shape = shape_of(targets.layout);
  targets.grid = io::grid_of(targets.layout);
  if (!targets.grid)
    targets.points = [layout = std::make_shared<io::Description>(targets.layout)](
                         detail::Interval cells) { return io::centres_of(*layout, cells); };
  if (name.empty()) return;
  io::require_in(name, io::dims_of(targets.layout) == sources.dims(), "is ",
                 io::to_string(Shape{product(targets.shape), io::dims_of(targets.layout)}),
                 "; expected ", sources.dims(), " coordinates in each row, as the source has");
  if (is_known(sources.crs) != is_known(place.crs))
    require_one_frame(sources, extent, targets, name);
  if (!is_known(sources.crs) && is_known(place.crs)) sources.crs = place.crs;
  if (!is_known(place.crs) && place.world == io::World::map) place.crs = sources.crs;
  if (io::contradict(place.crs, sources.crs)) reproject(sources, targets, name);
  io::require_in(name, sources.dims() == 2 || !io::heights_contradict(place.crs, sources.crs),
                 "has its heights in another vertical datum than the source");
  // The heights of a raster that only lends its cells say nothing of the result.
  bool const lends_cells = targets.shape.size() == 2 && place.crs != sources.crs;
  io::Crs const with_heights =
      io::with_heights_of(lends_cells ? io::without_heights(place.crs) : place.crs, sources.crs);
  if (with_heights != std::exchange(place.crs, with_heights)) place.grid_mapping.erase("crs_wkt");
}

}  // namespace kernos::cli::interpolate

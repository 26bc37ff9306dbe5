// Results as GeoTIFF and as pictures.

#include <cmath>
#include <limits>
#include <utility>

#include "cli/jobs/interpolate/layers.hpp"
#include "core/arrays/scalars.hpp"
#include "io/geo/crs.hpp"
#include "io/geo/geotiff.hpp"
#include "io/plot/picture.hpp"

namespace kernos::cli::interpolate {
namespace {

bool holds_code(ScalarType type, double code) {
  return detail::visit_scalar(type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    return !Limits::is_integer ||
           (code == std::trunc(code) && code >= static_cast<double>(Limits::lowest()) &&
            code <= static_cast<double>(Limits::max()));
  });
}

/// Whether every target is sure of a source, if there is any.
bool leaves_no_gap(Job const& job) {
  return job.options.radius == detail::unlimited && job.options.min_per_quadrant == 0 &&
         job.options.min_count <= 1;
}

/// A raster whose values are only copied, or voted on, keeps its type if that holds everything.
ScalarType band_type(Job const& job) {
  auto const own = job.sources.stored_type;
  if (job.method == Method::majority) {
    if (job.distance || job.share) return ScalarType::f64;
    bool const fits =
        own && is_integer(*own) &&
        (holds_code(*own, job.nodata) || (job.nodata == io::no_class && leaves_no_gap(job)));
    return fits && !job.count ? *own : ScalarType::i32;
  }
  bool const copies = own && job.options.k == 1 && !job.type && !job.count && !job.distance;
  if (!copies) return job.value_type();
  bool const fits = std::isnan(job.nodata) ? leaves_no_gap(job)
                                           : holds_code(*own, job.nodata) && !job.is_nodata_given;
  return fits || !is_integer(*own) ? *own : ScalarType::f64;
}

/// Only heights have a vertical datum. GDAL gives its unit to every band that has none, so the
/// bands that lie beside heights need one of their own. Returns those units, if there are such
/// bands.
std::vector<std::string> settle_heights(Job const& job, std::vector<Plane> const& planes,
                                        io::Crs& crs) {
  io::Crs const level = io::without_heights(crs);
  std::vector<std::string> units;
  if (level == crs) return units;
  for (auto const& plane : planes) {
    bool const is_height =
        plane.array == &Strip::main && (!job.sources.is_lidar || plane.name == "z");
    units.emplace_back(is_height ? "" : "unknown");
  }
  auto const heights = std::ranges::count(units, "");
  if (heights == 0) crs = level;
  if (heights == 0 || heights == std::ssize(units)) units.clear();
  return units;
}

}  // namespace

void write_geotiff(Run& run, io::PendingFile const& file, Job const& job, Strips& strips) {
  auto const planes = planes_of(job);
  auto const& variables = job.sources.variables;
  std::vector<std::string> names(planes.size());
  std::ranges::transform(planes, names.begin(), &Plane::name);
  io::Description about = io::with_bands(job.targets.layout, names);
  ScalarType const type = band_type(job);
  bool const has_code = holds_code(type, job.nodata);
  if (has_code)
    about.nodata = type == ScalarType::f32 ? static_cast<float>(job.nodata) : job.nodata;
  about.holds_classes = job.method == Method::majority;
  if (about.holds_classes || job.options.k == 1) about.palette = variables.front().palette;
  bool const is_one_kind =
      std::ranges::count(variables, variables.front().attributes, &io::Description::attributes) ==
      std::ssize(variables);
  if (is_one_kind && std::ssize(planes) == job.fields())
    about.attributes = variables.front().attributes;
  auto const units = about.holds_classes ? std::vector<std::string>()
                                         : settle_heights(job, planes, about.place.crs);

  io::GeoTiffWriter writer(file, about, type, units);
  each_strip(run, job, strips, [&](Strip const& strip) {
    if (std::ssize(planes) == job.fields() &&
        !needs_converting(strip.main.type(), type, job.nodata))
      return writer.append(strip.main.ref());
    Array const rows(type, {std::ssize(planes), strip.shape[0], strip.shape[1]});
    for (std::int64_t band = 0; band < std::ssize(planes); ++band)
      convert(planes[band].in(strip, job), rows, band * strip.size,
              has_code ? job.nodata : std::nan(""));
    writer.append(rows.ref());
  });
  writer.finish();
}

/// The first field with north up; of a volume, the middle layer.
void write_png(Run& run, io::PendingFile const& file, Job const& job, Strips& strips) {
  Shape shape = job.targets.shape, start(shape.size());
  if (shape.size() == 3) start[0] = std::exchange(shape[0], 1) / 2;
  Strip const strip = run.timed(Phase::compute, [&] { return strips.solve(start, shape); });
  auto const& layout = job.targets.layout;
  io::Axis const& down = layout.axes[shape.size() - 2];
  auto const row_bytes = shape.back() * static_cast<std::int64_t>(size_of(strip.main.type()));
  auto const row = [&](std::int64_t y) { return strip.main.data() + y * row_bytes; };
  for (std::int64_t y = 0;
       layout.place.world == io::World::map && down.direction[1] > 0 && y < down.size / 2; ++y)
    std::swap_ranges(row(y), row(y + 1), row(down.size - 1 - y));
  auto const map = detail::row_major_ref(row(0), strip.main.type(), {down.size, shape.back()});
  if (blends_values(job.method)) return io::write_value_picture(file, map, std::nan(""));
  io::write_palette_picture(file, map, io::no_class, job.sources.variables.front().palette);
}

}  // namespace kernos::cli::interpolate

#include "cli/jobs/interpolate/reach.hpp"

#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include <kernos/config.hpp>

#include "cli/jobs/interpolate/frames.hpp"
#include "io/geo/crs.hpp"

namespace kernos::cli::interpolate {
namespace {

constexpr double degree = std::numbers::pi / 180;

/// Up to 32 indices below `size`, evenly spread, with the first and the last.
Shape spread_over(std::int64_t size) {
  Shape indices(std::min<std::int64_t>(size, 32));
  for (std::int64_t i = 1; i < std::ssize(indices); ++i)
    indices[i] = i * (size - 1) / (std::ssize(indices) - 1);
  return indices;
}

/// Whole rows of cells, or pieces of a list that stay in the cache.
std::vector<detail::Interval> sampled_runs(Shape const& shape) {
  constexpr std::int64_t piece = 4096;
  std::vector<detail::Interval> runs;
  if (shape.size() == 1) {
    for (std::int64_t first = 0; first < shape[0]; first += piece)
      runs.push_back({first, std::min(first + piece, shape[0])});
  } else {
    for (auto const row : spread_over(shape[0]))
      runs.push_back({row * product(shape, 1), (row + 1) * product(shape, 1)});
  }
  return runs;
}

double outside(double at, double low, double high) { return std::max({0.0, low - at, at - high}); }

/// The arc, in radians, from a longitude and latitude to the nearest point of such a box.
double arc_to(Extent const& box, double longitude, double latitude) {
  double const half_width = (box.high[0] - box.low[0]) / 2;
  double const aside =
      std::abs(std::remainder(longitude - box.low[0] - half_width, 360)) - half_width;
  if (aside <= 0) return degree * outside(latitude, box.low[1], box.high[1]);
  // The nearest meridian is nearest at the latitude `foot`. If the box does not reach that, one of
  // its corners is nearest.
  double const up = std::sin(degree * latitude);
  double const along = std::cos(degree * latitude) * std::cos(degree * aside);
  double const foot = std::atan2(up, along) / degree;
  auto const from_foot = [&](double edge) { return std::abs(std::remainder(edge - foot, 360)); };
  double const short_by = outside(foot, box.low[1], box.high[1]) == 0
                              ? 0
                              : std::min(from_foot(box.low[1]), from_foot(box.high[1]));
  return std::acos(std::min(1.0, std::hypot(up, along) * std::cos(degree * short_by)));
}

/// In the unit of the job's distances.
double distance_to(Extent const& box, double x, double y, std::optional<Sphere> const& sphere) {
  double const dx = outside(x, box.low[0], box.high[0]), dy = outside(y, box.low[1], box.high[1]);
  if (dx + dy == 0) return 0;
  return sphere ? sphere->radius * arc_to(box, x, y) : std::sqrt(dx * dx + dy * dy);
}

/// In the unit of the job's distances; 0 if it is not known.
double metres_in_unit(Job const& job) {
  if (job.metric.sphere) return is_earth(*job.metric.sphere) ? 1 : 0;
  io::Crs const& crs = job.sources.crs;
  return !KERNOS_ENABLE_GDAL || crs.definition.empty() || crs.geographic ? 0 : io::metres_in(crs);
}

std::string length_text(double length, Job const& job) {
  double const metres = length * metres_in_unit(job);
  double const shown = metres == 0 ? length : metres < 1e4 ? metres : metres / 1000;
  auto const number = shown < 100 ? fmt::format("{:.2g}", shown) : fmt::format("{:.0f}", shown);
  return number + (metres == 0 ? "" : metres < 1e4 ? " m" : " km");
}

}  // namespace

Extent sample_targets(Targets const& targets,
                      std::function<void(double x, double y)> const& visit) {
  Extent box({}, 2, Ranks::alone());
  auto const take = [&](double x, double y) {
    if (!std::isfinite(x + y)) return;
    box.low[0] = std::min(box.low[0], x);
    box.low[1] = std::min(box.low[1], y);
    box.high[0] = std::max(box.high[0], x);
    box.high[1] = std::max(box.high[1], y);
    if (visit) visit(x, y);
  };
  if (auto const& grid = targets.grid) {
    auto const centre = [&](int d, std::int64_t i) {
      return grid->origin[d] + (static_cast<double>(i) + 0.5) * grid->step[d];
    };
    for (auto const row : spread_over(grid->size[1])) {
      for (auto const column : spread_over(grid->size[0])) take(centre(0, column), centre(1, row));
    }
    return Extent(*grid);
  }
  for (auto const run : sampled_runs(targets.shape)) {
    Array const points = targets.points(run);
    auto const values = points.as<double>();
    auto const dims = static_cast<std::size_t>(points.shape()[1]);
    for (std::size_t at = 0; at < values.size(); at += dims) take(values[at], values[at + 1]);
  }
  return box;
}

double span_of(Extent const& box) {
  return std::hypot(box.high[0] - box.low[0], box.high[1] - box.low[1]);
}

double gap_between(Extent const& a, Extent const& b, bool in_degrees) {
  auto const along = [&](int d, double shift) {
    return std::max({0.0, a.low[d] + shift - b.high[d], b.low[d] - shift - a.high[d]});
  };
  return std::hypot(
      in_degrees ? std::min({along(0, -360), along(0, 0), along(0, 360)}) : along(0, 0),
      along(1, 0));
}

std::string describe(Extent const& box) {
  return fmt::format("x {:.7g} to {:.7g}, y {:.7g} to {:.7g}", box.low[0], box.high[0], box.low[1],
                     box.high[1]);
}

std::string check_reach(Job const& job, Extent const& extent, std::string const& name,
                        bool has_radius) {
  io::Crs const &own = job.sources.crs, &theirs = job.targets.layout.place.crs;
  if (product(job.targets.shape) == 0 || !std::isfinite(span_of(extent))) return "";
  double nearest = detail::unlimited, farthest = 0;
  Extent const box = sample_targets(job.targets, [&](double x, double y) {
    double const distance = distance_to(extent, x, y, job.metric.sphere);
    nearest = std::min(nearest, distance);
    farthest = std::max(farthest, distance);
  });
  double const gap = gap_between(extent, box, own.geographic);
  bool const are_cells = job.targets.shape.size() > 1;
  // A raster says nothing of other places, so a wrong system is likelier than a wish to go beyond
  // it.
  bool const is_beyond = job.sources.grid && are_cells && gap > span_of(extent);
  if ((is_beyond || !std::isfinite(span_of(box))) && io::contradict(own, theirs)) {
    throw FileError(concat(name, ": is in ", io::describe(theirs), ", but the source is in ",
                           io::describe(own), ", and they have no place in common"));
  }
  if (has_radius || job.method == Method::knn || !job.metric.boxsize.empty()) return "";

  // A few points in the source's own system may well be asked for from afar.
  bool const is_far = !name.empty() && gap > 10 * std::max(span_of(extent), span_of(box)) &&
                      nearest * metres_in_unit(job) > 1e4 &&
                      (are_cells || io::contradict(own, theirs));
  if (is_far) {
    throw FileError(concat(name, ": lies ", length_text(nearest, job),
                           " from the source; it is in ", io::describe(theirs),
                           ", and the source in ", io::describe(own),
                           "; if that is meant, give a --radius, which may be inf"));
  }
  double const span =
      span_of(extent) * (job.metric.sphere ? degree * job.metric.sphere->radius : 1);
  return farthest > span / 20 ? length_text(farthest, job) : "";
}

}  // namespace kernos::cli::interpolate

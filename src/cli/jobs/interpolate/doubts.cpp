#include "cli/jobs/interpolate/doubts.hpp"

#include <atomic>
#include <cmath>
#include <set>

#include "io/base/parallel.hpp"

namespace kernos::cli::interpolate {
namespace {

bool is_usual_code(double value) {
  constexpr std::array codes{-999.0,  -999.9,   -999.99,  -9999.0,
                             -9999.9, -32768.0, -99999.0, -999999.0};
  return value <= codes.front() && std::ranges::count(codes, value) > 0;
}

bool is_table(io::PointCloud const& sources) { return sources.has_columns && !sources.is_lidar; }

}  // namespace

void refuse_undeclared_codes(io::PointCloud const& sources) {
  if (!is_table(sources) || sources.payload != io::Payload::values) return;
  auto const values = sources.known.as<double>();
  std::atomic<bool> has_any = false;
  io::in_pieces(std::ssize(values), 1 << 18, [&](std::int64_t begin, std::int64_t end) {
    if (std::ranges::any_of(values.subspan(begin, end - begin), is_usual_code)) has_any = true;
  });
  std::size_t const fields = sources.fields.size();
  for (std::size_t field = 0; has_any && field < fields; ++field) {
    double lowest = detail::unlimited, next = detail::unlimited;
    for (std::size_t at = field; at < values.size(); at += fields) {
      if (values[at] < lowest) next = std::exchange(lowest, values[at]);
      if (values[at] > lowest) next = std::min(next, values[at]);
    }
    require<DataError>(!is_usual_code(lowest) || !std::isfinite(next) || next < lowest / 2,
                       sources.fields[field], " has the value ", lowest, ", and no other below ",
                       next, "; give --nodata ", lowest,
                       " if it marks missing values, or else --nodata nan");
  }
}

void refuse_torn_degrees(io::PointCloud const& sources, Extent const& extent, Ranks& holders) {
  constexpr double near_line = 170, widest = 90;
  if (sources.grid || extent.low[0] > -near_line || extent.high[0] < near_line ||
      extent.high[0] > 180)
    return;
  Extent joined = extent;
  joined.wrap_longitudes(sources.points.as<double>(), holders);
  require<DataError>(
      joined.high[0] - joined.low[0] > widest,
      "has no CRS, and its coordinates look like degrees on both sides of the date line; "
      "give --sphere if they are, or else --plane");
}

void warn_of_empty_tiles(Run& run, io::PointCloud const& sources, Ranks& holders) {
  Shape counts = sources.points_in_tile;
  if (counts.size() < 2) return;
  holders.reduce(counts.data(), std::ssize(counts), detail::Reduction::sum);
  std::vector<std::string> empty;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) empty.push_back(sources.files[i].string());
  }
  if (!empty.empty())
    run.progress().warn(concat("there is no point of the chosen classes in ", io::listed(empty)));
}

std::optional<std::int64_t> count_places(io::PointCloud const& sources) {
  constexpr std::size_t most = 5000;
  if (!is_table(sources)) return {};
  auto const points = sources.points.as<double>();
  std::set<std::array<double, 3>> places;
  for (std::size_t at = 0; at < points.size(); at += sources.dims()) {
    std::array const place{points[at], points[at + 1], points[at + sources.dims() - 1]};
    if (std::isfinite(place[0] + place[1] + place[2])) places.insert(place);
    if (places.size() > most) return {};
  }
  return std::ssize(places);
}

}  // namespace kernos::cli::interpolate

#include "io/variable/coordinates.hpp"

#include <cmath>

#include <fmt/format.h>

#include "io/cf/cf.hpp"
#include "io/cf/units.hpp"

namespace kernos::io {
namespace {

using detail::unlimited;
using Indices = std::vector<std::int64_t>;

bool is_on_map(Description const& about, Axis const& axis) {
  return about.place.world == World::map && about.place.positions.empty() &&
         (axis.kind == AxisKind::x || axis.kind == AxisKind::y);
}

/// Those that the file lists, or else those of a raster that is not rotated.
std::vector<double> centres_along(Description const& about, Axis const& axis) {
  std::vector<double> centres = axis.coordinates;
  int const d = axis.kind == AxisKind::x ? 0 : 1;
  if (!centres.empty() || !is_on_map(about, axis) || axis.direction.at(1 - d) != 0) return centres;
  for (std::int64_t i = 0; i < axis.size && axis.direction.at(d) != 0; ++i)
    centres.push_back(about.place.origin.at(d) +
                      (static_cast<double>(i) + 0.5) * axis.direction.at(d));
  return centres;
}

template <class Test>
Indices where(std::vector<double> const& values, Test const& passes) {
  Indices found;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (passes(values[i])) found.push_back(i);
  }
  return found;
}

Indices steps_in(cf::Dates const& dates, std::string const& first, std::string const& last) {
  auto const period = [&](std::string const& text) {
    return text.empty() ? cf::Period{-unlimited, unlimited} : dates.period_named(text);
  };
  auto const from = period(first), to = period(last);
  if (!from || !to) return {};
  return where(dates.seconds(), [&](double at) { return at >= from->begin && at < to->end; });
}

/// A file's coordinates are often floats, so they may miss a decimal number by this much.
double rounding_of(std::vector<double> const& centres, double value) {
  double const step = centres.size() > 1 ? std::abs(centres[1] - centres[0]) : unlimited;
  return std::min(2e-7 * std::abs(value), 0.01 * step) + (centres.size() > 1 ? 1e-6 * step : 0);
}

Indices nearest(std::vector<double> const& centres, double value, bool has_cells,
                bool is_longitude) {
  auto const apart = [&](double a, double b) {
    return std::abs(is_longitude ? std::remainder(a - b, 360) : a - b);
  };
  auto const found =
      std::ranges::min_element(centres, {}, [&](double at) { return apart(at, value); });
  double reach = 0;
  if (has_cells && found != centres.begin()) reach = apart(*found, found[-1]) / 2;
  if (has_cells && found + 1 != centres.end()) reach = std::max(reach, apart(*found, found[1]) / 2);
  return apart(*found, value) <= reach + rounding_of(centres, value)
             ? Indices{found - centres.begin()}
             : Indices();
}

Indices between(std::vector<double> const& centres, double first, double last, bool is_longitude) {
  auto const [west, east] = std::ranges::minmax(centres);
  // Longitudes are counted eastward, and in either convention: -120 is 240.
  bool const goes_round =
      is_longitude && std::isfinite(first - last) && (first > last || first < west || last > east);
  if (goes_round && first > last) last += 360;
  double const low = std::min(first, last) - rounding_of(centres, std::min(first, last));
  double const high = std::max(first, last) + rounding_of(centres, std::max(first, last));
  return where(centres, [&](double at) {
    if (goes_round) at -= 360 * std::floor((at - low) / 360);
    return at >= low && at <= high;
  });
}

}  // namespace

bool names_coordinates(std::string const& text) {
  return std::ranges::any_of(split(text, ":"), [](std::string const& end) {
    return end.find('.') != std::string::npos || end.find('-', 1) != std::string::npos;
  });
}

Indices cells_at(Description const& about, std::size_t axis, std::string const& text) {
  Axis const& along = about.axes[axis];
  auto const ends = split(text, ":");
  auto const centres = centres_along(about, along);
  if (centres.empty() || ends.size() > 2) return {};
  auto const number = [](std::string const& end, double open) {
    return end.empty() ? open : parse_number<double>(end);
  };
  auto const first = number(ends.front(), -unlimited), last = number(ends.back(), unlimited);
  if (!first || !last) {
    auto const dates = cf::Dates::of(along);
    return dates ? steps_in(*dates, ends.front(), ends.back()) : Indices();
  }
  bool const has_cells = is_on_map(about, along);
  bool const is_longitude = has_cells && about.place.crs.geographic && along.kind == AxisKind::x;
  return ends.size() == 1 ? nearest(centres, *first, has_cells, is_longitude)
                          : between(centres, *first, *last, is_longitude);
}

std::string describe_coordinates(Description const& about, std::size_t axis) {
  Axis const& along = about.axes[axis];
  auto const centres = centres_along(about, along);
  if (centres.empty()) return "";
  auto const shown = [](double value) {
    auto const text = fmt::format("{:.10g}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  };
  auto const unit = cf::text_in(along.attributes, "units");
  return concat(
      "; ", excerpt(name_of(about, axis)), " runs from ", shown(centres.front()), " to ",
      shown(centres.back()), unit.empty() ? "" : " ", excerpt(unit),
      cf::Dates::of(along) ? "; a date is written as 2020-01, 2020-01-03 or 2020-01-03T12" : "");
}

}  // namespace kernos::io

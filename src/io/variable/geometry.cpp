#include "io/variable/geometry.hpp"

#include <cmath>
#include <numbers>

#include <kernos/types/interpolate.hpp>

namespace kernos::io {
namespace {

/// `d` is 0 for x, and 1 for y.
bool lists(Description const& about, Axis const& axis, int d) {
  return about.place.world == World::map && d < 2 && axis.direction == WorldVector{} &&
         axis.kind == (d == 0 ? AxisKind::x : AxisKind::y) && !axis.coordinates.empty();
}

std::vector<std::size_t> axes_along(Description const& about, int d) {
  std::vector<std::size_t> axes;
  for (std::size_t i = 0; i < about.axes.size(); ++i) {
    if (about.axes[i].direction.at(d) != 0 || lists(about, about.axes[i], d)) axes.push_back(i);
  }
  return axes;
}

/// In radians. Those between listed centres lie halfway.
std::vector<double> edges_of(Description const& about, Axis const& axis, int d) {
  std::vector<double> edges;
  auto const& at = axis.coordinates;
  for (std::int64_t i = 0; i <= axis.size; ++i) {
    std::int64_t const k = std::max<std::int64_t>(0, std::min(i - 1, axis.size - 2));
    double const edge =
        lists(about, axis, d)
            ? at[k] + (static_cast<double>(i - k) - 0.5) * std::remainder(at[k + 1] - at[k], 360)
            : about.place.origin.at(d) + static_cast<double>(i) * axis.direction.at(d);
    edges.push_back((d == 0 ? edge : std::clamp(edge, -90.0, 90.0)) * std::numbers::pi / 180);
  }
  return edges;
}

/// Each coordinate, and its step to the next; the last repeats the step before. Longitudes take the
/// short way, as from 358 to 0.
std::vector<double> with_steps(std::vector<double> const& at, bool are_longitudes) {
  std::vector<double> pairs;
  double step = 0;
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (i + 1 < at.size()) step = at[i + 1] - at[i];
    pairs.insert(pairs.end(), {at[i], are_longitudes ? std::remainder(step, 360) : step});
  }
  return pairs;
}

}  // namespace

WorldTransform world_transform_of(Description const& about) {
  World const world = about.place.world;
  if (world == World::none || !about.place.positions.empty() ||
      (world == World::map && (axes_along(about, 0).empty() || axes_along(about, 1).empty())))
    return {};
  WorldTransform transform;
  int const dims = world == World::scanner || !axes_along(about, 2).empty() ? 3 : 2;
  for (int d = 0; d < dims; ++d) {
    double first = about.place.origin.at(d);
    for (std::size_t i = 0; i < about.axes.size(); ++i) {
      Axis const& axis = about.axes[i];
      bool const is_listed = lists(about, axis, d);
      if (is_listed)
        transform.coordinates.at(i) =
            with_steps(axis.coordinates, about.place.crs.geographic && d == 0);
      transform.affine.push_back(is_listed ? 1 : axis.direction.at(d));
      first = is_listed ? 0 : first + axis.direction.at(d) / 2;
    }
    transform.affine.push_back(first);
  }
  // With this row, the one before cannot be taken for it.
  transform.affine.resize(transform.affine.size() + about.axes.size());
  transform.affine.push_back(1);
  return transform;
}

std::optional<std::size_t> axis_round_the_globe(Description const& about) {
  auto const east = axes_along(about, 0);
  if (!about.place.crs.geographic || !about.place.positions.empty() || east.size() != 1) return {};
  Axis const& x = about.axes[east[0]];
  if (x.size < 3 || x.direction[1] != 0) return {};
  auto const& at = x.coordinates;
  // A list may jump, as from 179 to -180.
  double const step = lists(about, x, 0) ? std::remainder(at[1] - at[0], 360) : x.direction[0];
  double const slack = 0.02 * std::abs(step);
  double turn = lists(about, x, 0) ? step : step * static_cast<double>(x.size);
  for (std::size_t i = 1; i < at.size() && lists(about, x, 0); ++i) {
    double const own = std::remainder(at[i] - at[i - 1], 360);
    if (std::abs(own - step) > slack) return {};
    turn += own;
  }
  // A header's step is rounded, and its error adds up.
  auto const is_whole = [&](double angle) {
    return std::abs(std::abs(angle) - 360) < std::abs(step) / 4;
  };
  return is_whole(turn) || is_whole(turn - step) ? std::optional(east[0]) : std::nullopt;
}

std::optional<std::size_t> axis_without_step(Description const& about,
                                             std::optional<int> slice_axis) {
  if (voxel_size_of(about).empty()) return {};
  for (std::size_t i = 0; i < about.axes.size(); ++i) {
    Axis const& axis = about.axes[i];
    if (axis.step == 0 && axis.size > 1 && !is_not_space(axis) && slice_axis != i) return i;
  }
  return {};
}

std::optional<Variable> cell_areas_of(Variable const& image) {
  Description const& about = image.about;
  auto const east = axes_along(about, 0), north = axes_along(about, 1);
  if (!about.place.crs.geographic || !about.place.positions.empty() || east.size() != 1 ||
      north.size() != 1 || east == north)
    return {};
  Axis const &x = about.axes[east[0]], &y = about.axes[north[0]];
  if ((lists(about, x, 0) && x.size < 2) || (lists(about, y, 1) && y.size < 2)) return {};
  Shape shape(about.axes.size(), 1);
  shape[east[0]] = lists(about, x, 0) ? x.size : 1;
  shape[north[0]] = y.size;
  auto const read = [meridians = edges_of(about, x, 0), parallels = edges_of(about, y, 1),
                     along_x = east[0], along_y = north[0],
                     is_listed = lists(about, x, 0)](Box const& box) {
    Array areas(ScalarType::f64, box.shape);
    for (std::int64_t cell = 0; cell < areas.size(); ++cell) {
      Shape const place = unravelled(cell, box.shape);
      auto const i = box.start[along_x] + place[along_x], j = box.start[along_y] + place[along_y];
      double const step = meridians[i + 1] - meridians[i];
      double const width = is_listed ? std::remainder(step, 2 * std::numbers::pi) : step;
      double const height = std::sin(parallels[j + 1]) - std::sin(parallels[j]);
      areas.as<double>()[cell] = Sphere().radius * Sphere().radius * std::abs(width * height);
    }
    return Block{std::move(areas)};
  };
  return Variable{image.source, plain_description(shape), ScalarType::f64, read};
}

}  // namespace kernos::io

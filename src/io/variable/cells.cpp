#include "io/variable/cells.hpp"

namespace kernos::io {
namespace {

bool is_even(Axis const& axis) { return axis.direction != WorldVector{}; }

int axis_named(Description const& about, std::string const& name) {
  return static_cast<int>(std::ranges::find(about.axes, name, &Axis::name) - about.axes.begin());
}

}  // namespace

std::vector<int> cell_axes_of(Description const& about) {
  auto const rank = static_cast<int>(about.axes.size());
  std::vector<int> axes;
  for (auto const& position : about.place.positions) {
    for (auto const& name : position.axes) axes.push_back(axis_named(about, name));
  }
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  if (!about.place.positions.empty()) return axes;
  for (auto const kind : {AxisKind::y, AxisKind::x}) {
    auto const found = std::ranges::find(about.axes, kind, &Axis::kind);
    if (found != about.axes.end()) axes.push_back(static_cast<int>(found - about.axes.begin()));
  }
  if (axes.size() == 2) return axes;
  bool const is_image = rank >= 2 && about.axes[rank - 1].name.empty();
  return is_image ? std::vector{rank - 2, rank - 1} : std::vector<int>();
}

Description layout_of(Description const& about) {
  Description layout{{}, about.place};
  for (int const axis : cell_axes_of(about)) layout.axes.push_back(about.axes[axis]);
  if (about.place.world == World::map) return layout;
  layout.place = {};
  for (std::size_t i = 0; i < layout.axes.size(); ++i) {
    layout.axes[i] = {layout.axes[i].size, i == 0 ? AxisKind::y : AxisKind::x, i == 0 ? "y" : "x"};
    layout.axes[i].direction[1 - i] = 1;
  }
  return layout;
}

Description layout_of(Grid const& grid, Crs const& crs) {
  Description layout{{}, {.world = World::map, .crs = crs}};
  for (auto d = grid.size.size(); d-- > 0;) {
    char const* const name =
        (crs.geographic ? std::array{"lon", "lat", "z"} : std::array{"x", "y", "z"}).at(d);
    layout.axes.push_back({grid.size[d], kind_named(name), name});
    layout.axes.back().direction.at(d) = grid.step[d];
    layout.place.origin.at(d) = grid.origin[d];
  }
  return layout;
}

Description layout_of(Array const& points, std::vector<std::string> const& names, Crs const& crs) {
  std::int64_t const count = points.shape()[0], dims = points.shape()[1];
  Description layout{{{count, AxisKind::other, "point"}}, {.world = World::map, .crs = crs}};
  for (std::int64_t d = 0; d < dims; ++d) {
    auto& values = layout.place.positions.emplace_back(Position{names[d], {"point"}, {}}).values;
    values.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) values.push_back(points.as<double>()[i * dims + d]);
  }
  return layout;
}

std::optional<Grid> grid_of(Description const& layout) {
  std::size_t const rank = layout.axes.size();
  if (!layout.place.positions.empty() || rank < 2) return {};
  Grid grid;
  for (std::size_t d = 0; d < rank; ++d) {
    Axis const& axis = layout.axes[rank - 1 - d];
    if (std::ranges::count(axis.direction, 0) != 2 || axis.direction.at(d) == 0) return {};
    grid.origin.push_back(layout.place.origin.at(d));
    grid.step.push_back(axis.direction.at(d));
    grid.size.push_back(axis.size);
  }
  return grid;
}

bool is_raster(Description const& layout) {
  return layout.place.positions.empty() && layout.axes.size() == 2 &&
         std::ranges::all_of(layout.axes, is_even);
}

int dims_of(Description const& layout) {
  auto const& positions = layout.place.positions;
  return static_cast<int>(positions.empty() ? layout.axes.size() : positions.size());
}

Array centres_of(Description const& layout, detail::Interval cells) {
  auto const& axes = layout.axes;
  auto const& positions = layout.place.positions;
  Shape const shape = shape_of(layout);
  std::int64_t const dims = dims_of(layout), rank = std::ssize(axes);
  Array centres(ScalarType::f64, {cells.size(), dims});
  for (std::int64_t d = 0; d < dims && cells.size() > 0; ++d) {
    // A coordinate is listed for some of the axes, or it follows from all their directions.
    std::vector<double> const* listed = nullptr;
    Shape strides(rank);
    if (!positions.empty()) {
      listed = &positions[d].values;
      std::int64_t stride = 1;
      for (auto name = positions[d].axes.rbegin(); name != positions[d].axes.rend(); ++name) {
        strides[axis_named(layout, *name)] = stride;
        stride *= shape[axis_named(layout, *name)];
      }
    } else if (!is_even(axes[rank - 1 - d])) {
      listed = &axes[rank - 1 - d].coordinates;
      strides[rank - 1 - d] = 1;
    }
    Shape place = unravelled(cells.begin, shape);
    for (std::int64_t i = 0; i < cells.size(); ++i) {
      std::int64_t entry = 0;
      double shift = 0;
      for (std::int64_t axis = 0; axis < rank; ++axis) {
        entry += place[axis] * strides[axis];
        shift += (static_cast<double>(place[axis]) + 0.5) * axes[axis].direction.at(d);
      }
      centres.as<double>()[i * dims + d] =
          listed != nullptr ? (*listed)[entry] : layout.place.origin.at(d) + shift;
      for (auto axis = rank; axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
    }
  }
  return centres;
}

std::vector<std::string> coordinate_names(Description const& layout) {
  std::vector<std::string> names;
  names.reserve(layout.place.positions.size());
  for (auto const& position : layout.place.positions) names.push_back(position.name);
  for (auto axis = layout.axes.rbegin();
       layout.place.positions.empty() && axis != layout.axes.rend(); ++axis)
    names.push_back(axis->name);
  return names;
}

}  // namespace kernos::io

#include "interpolate/targets.hpp"

#include <cmath>

#include "core/packing.hpp"
#include "interpolate/morton.hpp"

namespace kernos::detail::interpolation {
namespace {

template <class E>
TargetSlots<E> arrange_grid(E const& exec, Grid const& grid) {
  TargetSlots<E> result;
  auto& axes = result.axes;
  for (std::size_t d = 0; d < grid.size.size(); ++d)
    axes[d] = {grid.origin[d], grid.step[d], grid.size[d]};

  // Double the block along its shortest side, as long as the grid is longer on that side.
  auto const side = [](auto const& axis) {
    return axis.block_size < axis.size ? static_cast<double>(axis.block_size) * std::abs(axis.step)
                                       : infinity;
  };
  std::vector<std::array<std::uint8_t, 4>> cells(block_slots);
  for (int filled = 1; filled < block_slots; filled *= 2) {
    int shortest = 0;
    for (int d = 1; d < 3; ++d) {
      if (side(axes[d]) < side(axes[shortest])) shortest = d;
    }
    for (int i = 0; i < filled; ++i) {
      cells[filled + i] = cells[i];
      cells[filled + i][shortest] += axes[shortest].block_size;
    }
    axes[shortest].block_size *= 2;
  }
  result.cell_in_block = upload(exec, "kernos::interpolate::cell_in_block", cells);

  result.count = 1;
  result.slots = block_slots;
  for (auto& axis : axes) {
    axis.blocks = ceil_div(axis.size, axis.block_size);
    result.count *= axis.size;
    result.slots *= axis.blocks;
  }
  return result;
}

template <class E>
TargetSlots<E> arrange_points(E const& exec, PointSet<E> const& points) {
  auto const ids = indices_where<std::uint32_t>(
      exec, "kernos::interpolate::targets", points.size(),
      KOKKOS_LAMBDA(Index i) { return points.exists(i); });
  TargetSlots<E> result;
  result.count = points.size();
  result.slots = round_up(length(ids), patch_slots);
  result.points = points;
  result.order = morton_order(exec, points, ids).ids;
  return result;
}

}  // namespace

Shape shape_of_targets(char const* call, Targets const& targets, int dims) {
  if (auto const* const points = std::get_if<ArrayRef>(&targets)) {
    require_matrix(call, "targets", *points, "a point");
    require_shape(call, "targets", *points, {{points->extent[0], dims}});
    require<DataError>(points->extent[0] <= std::numeric_limits<std::int32_t>::max(), call,
                       ": there are ", points->extent[0],
                       " scattered targets; the limit is 2^31 - 1");
    return {points->extent[0]};
  }
  auto const& grid = std::get<Grid>(targets);
  auto const axes = static_cast<std::size_t>(dims);
  require<OptionError>(
      grid.origin.size() == axes && grid.step.size() == axes && grid.size.size() == axes, call,
      ": origin, step and size have ", grid.origin.size(), ", ", grid.step.size(), " and ",
      grid.size.size(), " entries; expected ", dims, " each, as the points have");
  double cells = 1;
  for (std::size_t d = 0; d < axes; ++d) {
    require<OptionError>(grid.size[d] >= 0, call, ": size is ", grid.size[d],
                         "; expected 0 or more");
    require<OptionError>(
        grid.step[d] != 0 &&
            is_finite(grid.origin[d] + grid.step[d] * static_cast<double>(grid.size[d])),
        call, ": origin is ", grid.origin[d], " and step ", grid.step[d],
        "; expected finite numbers, and a step other than 0");
    cells *= static_cast<double>(grid.size[d]);
  }
  require<OptionError>(cells <= 0x1p36, call, ": the grid has ", cells,
                       " cells; the limit is 2^36");
  return {grid.size.rbegin(), grid.size.rend()};
}

template <class E>
TargetSlots<E> arrange_targets(E const& exec, Targets const& targets, int dims) {
  if (auto const* const grid = std::get_if<Grid>(&targets)) return arrange_grid(exec, *grid);
  return arrange_points(exec, PointSet<E>{packed<double>(exec, "kernos::interpolate::targets",
                                                         std::get<ArrayRef>(targets)),
                                          dims});
}

#define KERNOS_INSTANTIATE(E) \
  template TargetSlots<E> arrange_targets(E const&, Targets const&, int);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolation

// The first step of the raster search when k is 1. The nearest cell of a raster is in the nearest
// column and the nearest row, so no window is needed. A target is left to the windows if that cell
// is missing or too far, or if rounding could make another cell tie with it.

#include "interpolate/tuning.hpp"
#include "interpolate/window.hpp"

namespace kernos::detail::interpolate {
namespace {

/// Along one axis. Of two cells that are equally near, the first ranks higher.
struct NearestLine {
  double d2, next_d2;  // to it, and at most that to any other which it does not outrank in a tie
  Index cell;

  KOKKOS_FORCEINLINE_FUNCTION static NearestLine to(Raster const& raster, int d, double at) {
    Axis const& axis = raster.axes[d];
    double const own = raster.nearest_cell(d, at), offset = axis.centre(own) - at;
    bool const goes_on = own == 0 || (own < axis.last() && offset * axis.step < 0);
    double const first = goes_on ? own : own - 1;
    double const a = square(axis.centre(first) - at),
                 b = axis.size > 1 ? square(axis.centre(first + 1) - at) : infinity;
    return {min(a, b), a == b ? a + square(axis.step) : max(a, b),
            static_cast<Index>(first) + Index{b < a}};
  }
};

struct OneNeighbor {
  Neighbor only;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(Visit const& visit) const {
    visit(only);
  }
};

struct NearestCells {
  Raster raster;
  TargetSlots targets;
  Blend blend;
  NearestLine const* columns;  // of a grid
  Index stretch;               // the targets that one thread takes

  KOKKOS_FORCEINLINE_FUNCTION Index width() const {
    return targets.is_grid() ? targets.axes[0].size : targets.placed;
  }

  /// Returns 1 if the target is left.
  KOKKOS_FORCEINLINE_FUNCTION Index solve(Index target, NearestLine const& x,
                                          NearestLine const& y) const {
    if (targets.pending[target] == 0) return 0;
    Neighbor const nearest{x.d2 + y.d2,
                           static_cast<std::uint32_t>(y.cell * raster.axes[0].size + x.cell)};
    if (!(min(x.next_d2 + y.d2, x.d2 + y.next_d2) > nearest.d2) || nearest.d2 > blend.radius2 ||
        !raster.presence(nearest.index))
      return 1;
    if (blend.method == Method::knn) {
      blend.put_neighbor(target, 0, nearest);
    } else {
      blend.combine(target, OneNeighbor{nearest}, {nearest, 1});
    }
    targets.pending[target] = 0;
    return 0;
  }

  KERNOS_STEP Index operator()(Index item) const {
    NearestCells const self = *this;  // which no result can alias
    Index const stretches = ceil_div(width(), stretch), y = item / stretches;
    Index const begin = (item - y * stretches) * stretch, end = min(width(), begin + stretch);
    Index left = 0;
    if (targets.is_grid()) {
      auto const row = NearestLine::to(raster, 1, targets.axes[1].centre(static_cast<double>(y)));
      for (Index x = begin; x < end; ++x)
        left += self.solve(y * self.width() + x, self.columns[x], row);
      return left;
    }
    for (Index slot = begin; slot < end; ++slot) {
      double const* const at = self.targets.coordinates + 2 * slot;
      left += self.solve(self.targets.output_by_slot ? slot : self.targets.order[slot],
                         NearestLine::to(self.raster, 0, at[0]),
                         NearestLine::to(self.raster, 1, at[1]));
    }
    return left;
  }
};

}  // namespace

template <class E>
Index take_nearest_cells(E const& exec, Raster const& raster, TargetSlots const& targets,
                         Blend const& blend) {
  char const* const name = "kernos::interpolate::nearest_cells";
  Axis const across = targets.axes[0];
  auto const columns = allocate<NearestLine>(exec, name, targets.is_grid() ? across.size : 0);
  for_each(
      exec, name, Cheap{length(columns)}, KOKKOS_LAMBDA(Index x) {
        columns(x) = NearestLine::to(raster, 0, across.centre(static_cast<double>(x)));
      });
  NearestCells const kernel{raster, targets, blend, columns.data(),
                            Tuning<E>::stencil_cells_per_thread};
  return sum_of<Index>(
      exec, name,
      (targets.is_grid() ? targets.axes[1].size : 1) * ceil_div(kernel.width(), kernel.stretch),
      kernel);
}

#define KERNOS_INSTANTIATE(E) \
  template Index take_nearest_cells(E const&, Raster const&, TargetSlots const&, Blend const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate

#pragma once

// Searches a raster of sources without a tree, by growing a rectangle of cells round the cell
// nearest to the target.
//
// A cell outside the rectangle lies beyond it on one axis, and on the other is at least as far away
// as the raster's range. That gives a lower bound on its distance. The search ends when the bound
// is strictly above the k-th distance found, so that no cell that could tie is left out.

#include "interpolate/search.hpp"

namespace kernos::detail::interpolate {

struct Raster {
  Axis axes[2];
  Presence presence;
  /// Where no cell is missing, any disc of this radius holds more than k cell centres: the cells of
  /// those centres cover a disc that is smaller by half a diagonal, whose area is at least that of
  /// k + 1 cells.
  double knn_radius;

  Raster(Grid const& grid, Presence const& present, int k)
      : axes{Axis::of(grid, 0), Axis::of(grid, 1)}, presence(present) {
    double const dx = std::abs(axes[0].step), dy = std::abs(axes[1].step);
    knn_radius = 1.01 * (std::sqrt((k + 1.0) * dx * dy / pi) + std::hypot(dx, dy) / 2);
  }

  /// How many cells on each side of a point's own may lie within a distance of it.
  KOKKOS_FORCEINLINE_FUNCTION int cells_within(int d, double distance) const {
    return static_cast<int>(min(distance / std::abs(axes[d].step) + 0.51, axes[d].last()));
  }

  KOKKOS_FORCEINLINE_FUNCTION double nearest_cell(int d, double at) const {
    Axis const& axis = axes[d];
    return clamp(std::floor((at - axis.origin) / axis.step - axis.first), 0.0, axis.last());
  }
};

/// Grows a rectangle of cells round each of W targets, up to twice the kNN radius.
template <int W>
class Window {
 public:
  using Real = Reals<W>;

  KOKKOS_FORCEINLINE_FUNCTION Window(Raster const& raster, TargetLanes<2, W> const& here)
      : raster_(raster), here_(here) {
    for (int d = 0; d < 2; ++d) {
      Axis const& axis = raster.axes[d];
      Real const at = here.point.at[d], from_first = at - axis.centre(0.0),
                 to_last = axis.centre(axis.last()) - at;
      middle_[d] = map_lanes<W>(at, [&](double x) { return raster.nearest_cell(d, x); });
      outside2_[d] =
          from_first * to_last >= 0.0 ? Real{} : min(square(from_first), square(to_last));
    }
  }

  /// Returns each lane's output if its list is complete, and otherwise -1.
  KOKKOS_FORCEINLINE_FUNCTION Real find(KBest<W>& best) const {
    int const most_x = raster_.cells_within(0, 2 * raster_.knn_radius) + 1;
    int const most_y = raster_.cells_within(1, 2 * raster_.knn_radius) + 1;
    offer(best, 0, 0);
    for (int half_x = 0, half_y = 0;;) {
      Real const unseen =
          min(gap2(0, half_x + 1) + outside2_[1], outside2_[0] + gap2(1, half_y + 1));
      Real const done = unseen > best.limit ? here_.output : broadcast<Real>(-1.0);
      if (!any(done != here_.output) || (half_x == most_x && half_y == most_y)) return done;
      bool const widen = half_y == most_y ||
                         (half_x < most_x && (half_x + 0.5) * std::abs(raster_.axes[0].step) <=
                                                 (half_y + 0.5) * std::abs(raster_.axes[1].step));
      int const out = widen ? ++half_x : ++half_y;
      for (int i = 0; i < 4 * (widen ? half_y : half_x) + 2; ++i) {
        // Both new sides, from their middles outwards.
        int const across = i % 2 == 0 ? out : -out, along = (i + 2) / 4 * ((i & 2) != 0 ? 1 : -1);
        offer(best, widen ? across : along, widen ? along : across);
      }
    }
  }

 private:
  /// The squared difference along an axis to the cell at an offset, or infinity if there is none.
  KOKKOS_FORCEINLINE_FUNCTION Real difference2(int d, int offset) const {
    Axis const& axis = raster_.axes[d];
    Real const cell = middle_[d] + static_cast<double>(offset);
    auto const exists = (cell >= 0.0) & (cell <= axis.last());
    return exists ? square(axis.centre(cell) - here_.point.at[d]) : broadcast<Real>(infinity);
  }

  KOKKOS_FORCEINLINE_FUNCTION Real gap2(int d, int offset) const {
    return min(difference2(d, offset), difference2(d, -offset));
  }

  KOKKOS_FORCEINLINE_FUNCTION void offer(KBest<W>& best, int dx, int dy) const {
    Real const index = (middle_[1] + static_cast<double>(dy)) * (raster_.axes[0].last() + 1) +
                       (middle_[0] + static_cast<double>(dx));
    Real d2 =
        index == here_.own ? broadcast<Real>(infinity) : difference2(0, dx) + difference2(1, dy);
    unsigned near = lane_bits(d2 <= best.limit);
    if (near == 0) return;
    if (!raster_.presence.everywhere()) {
      double penalty[W] = {};
      for (; near != 0; near &= near - 1) {
        int const l = countr_zero(near);
        penalty[l] = raster_.presence(static_cast<Index>(lane(index, l))) ? 0 : infinity;
      }
      d2 += load<W>(penalty);
    }
    best.offer(d2, static_cast<Lanes<typename KBest<W>::Id, W>>(index));
  }

  Raster const& raster_;
  TargetLanes<2, W> const& here_;
  Real middle_[2];    // the nearest cell
  Real outside2_[2];  // the squared distance along each axis to the range of the cells
};

/// With k of 1, solves for the targets whose nearest cell is present, and clears their entries in
/// `targets.pending`. Returns how many are left. Blocks.
template <class E>
Index take_nearest_cells(E const& exec, Raster const& raster, TargetSlots const& targets,
                         Blend const& blend);

/// Solves for the cells of a grid whose neighbours and weights repeat, and clears their entries in
/// `targets.pending`. Leaves those near an edge or a void, and all if too little repeats.
template <class E>
void search_stencils(E const& exec, Raster const& raster, TargetSlots const& targets,
                     Blend const& blend);

}  // namespace kernos::detail::interpolate

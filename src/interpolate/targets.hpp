#pragma once

// Grids and scattered points as one sequence of slots, in which every aligned run of 16, 64 or 256
// slots is compact in space.

#include <array>
#include <cstdint>

#include <kernos/interpolate.hpp>

#include "interpolate/geometry.hpp"

namespace kernos::detail::interpolation {

inline constexpr int block_slots = 256;
inline constexpr int patch_slots = 16;

template <int D>
struct Target {
  Point<D> point;
  Index output;  // -1 in a slot that only fills up a block, and repeats a target's place
};

template <class E>
struct TargetSlots {
  Index count = 0;  // of the caller's targets
  Index slots = 0;

  // Scattered targets.
  PointSet<E> points;
  Vector<std::uint32_t, E> order;

  // A grid, cut into blocks.
  struct Axis {
    double origin = 0, step = 1;
    Index size = 1, block_size = 1, blocks = 1;
  };
  std::array<Axis, 3> axes;
  Vector<std::array<std::uint8_t, 4>, E> cell_in_block;

  KOKKOS_FUNCTION bool is_grid() const { return cell_in_block.data() != nullptr; }

  /// The first cell of the block that holds a slot.
  KOKKOS_FUNCTION std::array<Index, 3> corner_of(Index slot) const {
    Index const block = slot / block_slots, row = block / axes[0].blocks;
    return {block % axes[0].blocks * axes[0].block_size, row % axes[1].blocks * axes[1].block_size,
            row / axes[1].blocks * axes[2].block_size};
  }

  template <int D>
  KOKKOS_FORCEINLINE_FUNCTION Target<D> at(Index slot, std::array<Index, 3> const& corner) const {
    if (!is_grid()) {
      Index const id = order(lesser(slot, length(order) - 1));
      return {points.template point<D>(id), slot < length(order) ? id : -1};
    }
    auto const offset = cell_in_block(slot % block_slots);
    Target<D> target{};
    bool inside = true;
    for (int d = D - 1; d >= 0; --d) {
      Index const cell = corner[d] + offset[d];
      inside &= cell < axes[d].size;
      target.point.at[d] =
          axes[d].origin +
          (static_cast<double>(lesser(cell, axes[d].size - 1)) + 0.5) * axes[d].step;
      target.output = target.output * axes[d].size + cell;
    }
    if (!inside) target.output = -1;
    return target;
  }

  /// The box round an aligned run of slots, given the block's corner.
  template <int D>
  KOKKOS_FORCEINLINE_FUNCTION Box<D> box(Index first, int n,
                                         std::array<Index, 3> const& corner) const {
    auto result = Box<D>::around(at<D>(first, corner).point);
    // On a grid, the first and last slots are opposite corners.
    for (int i = is_grid() ? n - 1 : 1; i < n; ++i)
      result.include(Box<D>::around(at<D>(first + i, corner).point));
    return result;
  }
};

/// The shape of a result with one value for each target. Checks the targets against `dims`.
Shape shape_of_targets(char const* call, Targets const& targets, int dims);

/// Scattered targets with a coordinate that is not finite get no slot.
template <class E>
TargetSlots<E> arrange_targets(E const& exec, Targets const& targets, int dims);

}  // namespace kernos::detail::interpolation

#pragma once

// Distances between points and boxes. Rounding is monotonic, and the bounds round in the same order
// as the distance itself, so they hold for the computed distances with no safety margin.
// T is a double or SIMD lanes of them.

#include "core/simd.hpp"

namespace kernos::detail::interpolation {

template <int D, class T = double>
struct Point {
  T at[D];
};

template <int D, class T = double>
struct Box {
  T low[D], high[D];

  KOKKOS_FORCEINLINE_FUNCTION static Box around(Point<D, T> const& point) {
    Box box;
    for (int d = 0; d < D; ++d) box.low[d] = box.high[d] = point.at[d];
    return box;
  }

  KOKKOS_FORCEINLINE_FUNCTION void include(Box const& other) {
    for (int d = 0; d < D; ++d) {
      low[d] = lesser(low[d], other.low[d]);
      high[d] = greater(high[d], other.high[d]);
    }
  }
};

/// (dx^2 + dy^2) + dz^2, with each step rounded.
template <int D, class Difference>
KOKKOS_FORCEINLINE_FUNCTION auto sum_of_squares(Difference const& along) {
  auto sum = square(along(0)) + square(along(1));
  if constexpr (D == 3) sum += square(along(2));
  return sum;
}

template <int D, class T>
KOKKOS_FORCEINLINE_FUNCTION T distance2(Point<D> const& source, Point<D, T> const& target) {
  return sum_of_squares<D>([&](int d) { return source.at[d] - target.at[d]; });
}

/// No source in `sources` is nearer than this to any target in `targets`.
template <int D, class T>
KOKKOS_FORCEINLINE_FUNCTION T nearest2(Box<D> const& sources, Box<D, T> const& targets) {
  return sum_of_squares<D>([&](int d) {
    return greater(greater(sources.low[d] - targets.high[d], targets.low[d] - sources.high[d]),
                   T{});
  });
}

/// No target in the box is farther than this from the source.
template <int D, class T>
KOKKOS_FORCEINLINE_FUNCTION T farthest2(Point<D> const& source, Box<D, T> const& targets) {
  return sum_of_squares<D>([&](int d) {
    return greater(source.at[d] - targets.low[d], targets.high[d] - source.at[d]);
  });
}

/// The least farthest2 of any point in `sources`, up to rounding.
template <int D>
KOKKOS_FORCEINLINE_FUNCTION double least_farthest2(Box<D> const& sources, Box<D> const& targets) {
  Point<D> best;
  for (int d = 0; d < D; ++d) {
    best.at[d] = clamped(targets.low[d] / 2 + targets.high[d] / 2, sources.low[d], sources.high[d]);
  }
  return farthest2(best, targets);
}

/// A caller's points, one in each row.
template <class E>
struct PointSet {
  Vector<double const, E> coordinates;
  int dims = 2;

  KOKKOS_FUNCTION Index size() const { return length(coordinates) / dims; }
  KOKKOS_FUNCTION double operator()(Index i, int d) const { return coordinates(i * dims + d); }

  KOKKOS_FUNCTION bool exists(Index i) const {
    return is_finite((*this)(i, 0)) && is_finite((*this)(i, 1)) && is_finite((*this)(i, dims - 1));
  }

  template <int D>
  KOKKOS_FUNCTION Point<D> point(Index i) const {
    Point<D> result;
    for (int d = 0; d < D; ++d) result.at[d] = coordinates(i * D + d);
    return result;
  }
};

}  // namespace kernos::detail::interpolation

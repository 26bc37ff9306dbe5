#pragma once

#include <cstdint>

#include "interpolate/geometry.hpp"

namespace kernos::detail::interpolate {

template <class E>
struct MortonOrder {
  Vector<std::uint32_t, E> ids;
  /// For each point, the level of the largest Morton cell whose border lies between it and the
  /// point before; 0 between equal codes. The tree prefers to cut where this is high.
  Vector<std::uint16_t, E> gap;
};

/// Sorts the points whose coordinates are finite along a Morton curve. Equal points keep their
/// order.
template <class E>
MortonOrder<E> morton_order(E const& exec, PointSet<E> const& points);

/// The coordinates of the points named, in that order, and then the spare points.
template <class E>
Vector<double, E> gather_points(E const& exec, PointSet<E> const& points,
                                Vector<std::uint32_t, E> const& ids);

}  // namespace kernos::detail::interpolate

#pragma once

#include <cstdint>

#include "interpolate/geometry.hpp"

namespace kernos::detail::interpolation {

template <class E>
struct MortonOrder {
  Vector<std::uint32_t, E> ids;
  /// How large a cell the curve leaves just before each point; 0 between equal codes.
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

}  // namespace kernos::detail::interpolation

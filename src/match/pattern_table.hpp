#pragma once

// The patterns, prepared for a filter-and-refine search. A float32 filter ranks them by the score
// |p|^2 - 2 q.p, which costs one multiply-add a term and differs from the squared distance only by
// |q|^2, the same for every pattern. Float64 then measures each pattern whose score is within a
// margin of the least.
//
// The margin bounds the rounding errors, to first order. Let n be the window, R the largest norm of
// a pattern and u = 2^-24. The terms of a score have magnitudes that add up to at most
// R (R + 2 |q|), and each is rounded at most n + 3 times, so the score is off by at most
// (n + 3) u R (R + 2 |q|). The float64 distance that defines the result has a like error, relative
// to (R + |q|)^2. The nearest pattern's score may be too high while another's is too low, so the
// margin is twice the sum of these, with an allowance for underflow. Centring the data keeps R, and
// so the margin, small.

#include <cmath>
#include <cstdint>

#include "core/arrays/scalars.hpp"
#include "core/parallel/launch.hpp"

namespace kernos::detail::match {

/// Patterns are stored, and their least score is tracked, in tiles of this many.
inline constexpr int tile_patterns = 16;

template <class E>
struct PatternTable {
  Index count = 0, tiles = 0;
  int start = 0, window = 0;
  int terms = 0;  // the window, rounded up to the widths that kernels are compiled for

  Vector<double, E> exact;   // [pattern, window]
  Vector<double, E> centre;  // [window]
  double scale = 1;          // a power of two that brings centred values within 1
  double radius = 0;         // the largest norm of a centred, scaled pattern
  /// [tile, terms + 1, tile_patterns]: -2 p, and last |p|^2, which is infinite past the last
  /// pattern.
  Vector<float, E> filter;

  KOKKOS_FUNCTION Index tile_floats() const { return Index{terms + 1} * tile_patterns; }
  KOKKOS_FUNCTION double normalised(double value, int column) const {
    return (value - centre(column)) * scale;
  }

  /// The distance as it is defined. query(d) is the value in column d of the window.
  template <class Query>
  KOKKOS_FORCEINLINE_FUNCTION double exact_distance(Index pattern, Query const& query) const {
    double sum = 0;
    for (int d = 0; d < window; ++d) sum += square(query(d) - exact(pattern * window + d));
    return sum;
  }

  /// How far the nearest pattern's score may lie above the least score, for a query of this norm.
  /// It is infinite where float32 might overflow, so that every pattern is then measured.
  KOKKOS_FUNCTION float margin(double norm) const {
    double const float32_error = (window + 6) * 0x1p-24 * radius * (radius + 2 * norm);
    double const float64_error = (window + 6) * 0x1p-52 * square(radius + norm);
    double const underflow = window * (0x1p-120 * (1 + norm) + 0x1p-1070 * scale * scale);
    double const both_ways = 2.01 * (float32_error + float64_error + underflow);
    return static_cast<float>(norm < 0x1p50 && both_ways < 0x1p100 ? both_ways : infinity);
  }
};

/// Rows of a matrix, or slices of a signal.
template <class E>
struct Queries {
  ArrayRef values;
  Index count = 0;
  Index row_step = 0, column_step = 1;
  Vector<Index, E> rows;  // if not empty, query i is row rows(i); results stay numbered by i

  KOKKOS_FUNCTION Index place(Index query, int column) const {
    return (rows.data() ? rows(query) : query) * row_step + column * column_step;
  }

  KOKKOS_FUNCTION double operator()(Index query, int column) const {
    return element<double>(values, place(query, column));
  }

  void read(Index query, int first_column, int columns, double* to) const {
    visit_scalar(values.type, [&]<class T>(T) {
      T const* const from = static_cast<T const*>(values.data) + place(query, first_column);
      for (int d = 0; d < columns; ++d) to[d] = static_cast<double>(from[d * column_step]);
    });
  }
};

/// Throws a DataError if a value in the window is not finite.
template <class E>
PatternTable<E> make_table(E const& exec, ArrayRef const& patterns, int start, int end);

}  // namespace kernos::detail::match

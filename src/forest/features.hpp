#pragma once

#include <cstdint>

#include "core/packing.hpp"

namespace kernos::detail::forest {

/// A row-major table of floats or doubles.
template <class E>
struct Features {
  Index rows = 0, columns = 0;
  Vector<float const, E> floats;
  Vector<double const, E> doubles;

  KOKKOS_FORCEINLINE_FUNCTION bool is_float() const { return floats.data() != nullptr; }
  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index row, Index column) const {
    return is_float() ? floats(row * columns + column) : doubles(row * columns + column);
  }
};

/// Never narrows: only types that a float holds exactly become floats.
template <class E>
Features<E> features_of(E const& exec, ArrayRef const& table) {
  Features<E> features{table.extent[0], table.extent[1], {}, {}};
  if (table.type == ScalarType::f32 || size_of(table.type) <= 2) {
    features.floats = packed<float>(exec, "kernos::forest::table", table);
  } else {
    features.doubles = packed<double>(exec, "kernos::forest::table", table);
  }
  return features;
}

inline constexpr int missing_bin = 255;

/// The table at a byte a value. Rows are adjacent: a node's rows are scattered, and one cache line
/// then serves all the features that it tries.
template <class E>
struct Bins {
  Vector<std::uint8_t, E> of;   // [row, column]
  Vector<double, E> low, high;  // [column, 256]: the least and largest value in each bin
  int used = 0;                 // the most bins that any column has
  bool any_missing = false;
};

/// A bin for each distinct value if they fit, else bins of about equal row count.
template <class E>
Bins<E> make_bins(E const& exec, Features<E> const& features, int max_bins);

}  // namespace kernos::detail::forest

#pragma once

// Each target's neighbours and weights, with which interpolating a field is a sparse product. The
// table is made as if no value were missing.

#include "interpolate/problem.hpp"

namespace kernos::detail::interpolate {

/// Each row has a target's sources in rank order, with weights that add up to 1, and is padded with
/// source 0. The entries of `interleaved` rows alternate, for lanes or threads. Scattered targets
/// may have their rows in the Morton order, in which neighbouring rows read the same values.
struct WeightTable {
  static constexpr int spare_entries = 1024;  // at the end, for prefetching
  int k = 0, interleaved = 1;
  Index rows = 0;
  Index sources = 0;
  bool is_grid = false;
  /// Null if the rows are the targets. One that is not finite has no row.
  std::uint32_t* target_of_row = nullptr;
  std::int32_t* size = nullptr;
  std::uint32_t* source = nullptr;
  double* weight = nullptr;

  Index entries() const { return product({round_up(rows, interleaved), k}); }

  KOKKOS_FORCEINLINE_FUNCTION Index start(Index row) const {
    Index const lane = row & (interleaved - 1);
    return (row - lane) * k + lane;
  }

  KOKKOS_FORCEINLINE_FUNCTION Index target(Index row) const {
    return target_of_row != nullptr ? target_of_row[row] : row;
  }
};

/// Searches for the targets of a prepared problem. The table needs only `memory` afterwards.
/// Blocks.
template <class E>
WeightTable make_table(E const& exec, Problem const& problem, Workspace& memory);

/// Fields at points, in any layout.
template <class T>
struct PointFields {
  T* data = nullptr;
  Index point_stride = 1, field_stride = 1;

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(Index point, Index field) const {
    return data[point * point_stride + field * field_stride];
  }
};

/// The arrays of one product.
struct Operands {
  PointFields<double const> values;
  PointFields<double> result;
  int fields = 0;
  Index targets = 0;
  double nodata = 0, no_result = 0;

  /// Whether there is one field of adjacent values, and no code for missing ones.
  bool is_plain() const { return fields == 1 && values.point_stride == 1 && is_nan(nodata); }
};

/// The values of W sources.
template <int W>
KOKKOS_FORCEINLINE_FUNCTION Reals<W> load_each(double const* values, std::uint32_t const* sources,
                                               Index stride) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return Reals<W>{values[sources[Lane] * stride]...};
  }
  (std::make_index_sequence<W>());
}

/// Checks the arrays. One that is not of doubles at equal strides gets a stand-in in `memory`.
template <class E>
Operands operands_of(E const& exec, Problem const& problem, ArrayRef const& values,
                     ArrayRef const& result, Workspace& memory);

/// Returns whether a target met a missing value, which leaves its result NaN. Blocks.
template <class E>
bool apply_table(E const& exec, WeightTable const& table, Operands const& operands);

/// Replaces the results that are NaN, or `all`, by those of a search, which are [fields, targets].
template <class E>
void mend_results(E const& exec, Operands const& operands, double const* searched, bool all);

/// Brings a stand-in's results to the caller. Blocks.
template <class E>
void finish_results(E const& exec, Operands const& operands, ArrayRef const& result);

}  // namespace kernos::detail::interpolate

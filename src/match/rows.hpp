#pragma once

#include <kernos/types/match.hpp>

#include "core/arch/simd.hpp"
#include "core/arrays/scalars.hpp"
#include "core/numbers.hpp"

namespace kernos::detail::match {

/// Patterns or queries where the caller has them: the rows of a matrix, or the slices of a signal.
struct Rows {
  void const* data = nullptr;
  ScalarType type = ScalarType::u8;
  Index count = 0;
  Index row_step = 0, column_step = 1;
  Index const* numbers = nullptr;  // if given, row i is the caller's row numbers[i]

  static Rows of(ArrayRef const& matrix) {
    return {matrix.data, matrix.type, matrix.extent[0], matrix.stride[0], matrix.stride[1]};
  }

  Rows from_column(int column) const {
    Rows rest = *this;
    if (count > 0)
      rest.data = static_cast<std::byte const*>(data) + column * column_step * Index(size_of(type));
    return rest;
  }

  KOKKOS_FORCEINLINE_FUNCTION Index start_of(Index row) const {
    return (numbers != nullptr ? numbers[row] : row) * row_step;
  }

  /// For GPUs, whose loads then overlap: every step-th column from `first`, and zeros from `end`
  /// on.
  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION void read(Index row, int first, int step, int end,
                                        double (&to)[N]) const {
    Index const start = start_of(row);
    auto const read_as = [&](auto stored) {
      decltype(stored) values[N] = {};
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) {
        if (int const column = first + i * step; column < end)
          values[i] = static_cast<decltype(stored) const*>(data)[start + column * column_step];
      }
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) to[i] = static_cast<double>(values[i]);
    };
    type == ScalarType::f32 ? read_as(float{}) : visit_scalar(type, read_as);
  }

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index row, int column) const {
    double value[1];
    read(row, column, 0, column + 1, value);
    return value[0];
  }

  /// For CPUs.
  KOKKOS_FUNCTION void read(Index row, int first_column, int columns, double* to) const {
    Index const first = start_of(row) + first_column * column_step, step = column_step;
    visit_scalar(type, [&](auto stored) {
      auto const* const from = static_cast<decltype(stored) const*>(data) + first;
      if (step == 1) {
        for (int d = 0; d < columns; ++d) to[d] = static_cast<double>(from[d]);
      } else {
        for (int d = 0; d < columns; ++d) to[d] = static_cast<double>(from[d * step]);
      }
    });
  }

  /// For CPUs: several adjacent rows, a column at a time, as suits Fortran's order.
  KOKKOS_FUNCTION void read_across(Index first, int rows, int columns, double* to,
                                   Index pitch) const {
    visit_scalar(type, [&](auto stored) {
      auto const* from = static_cast<decltype(stored) const*>(data) + first;
      for (int d = 0; d < columns; ++d, from += column_step) {
        prefetch(from + min(16, columns - 1 - d) * column_step);
        for (int i = 0; i < rows; ++i) to[i * pitch + d] = static_cast<double>(from[i]);
      }
    });
  }

  KOKKOS_FUNCTION bool has_adjacent_rows() const {
    return row_step == 1 && column_step > 1 && numbers == nullptr;
  }
};

/// What is asked, apart from the queries.
struct Problem {
  Rows patterns;  // from the window's first column
  int window = 0, k = 1;
  MatchMeasure measure = MatchMeasure::squared_distance;
};

/// Where the answers go, as [query, k]. `distance` may be null if k is 1.
struct Answers {
  std::int32_t* index;
  double* distance;
};

/// Stands for the index of a query that one step of the search leaves to the next.
inline constexpr std::int32_t unresolved = -2;

}  // namespace kernos::detail::match

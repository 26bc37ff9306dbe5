#pragma once

#include <kernos/types/match.hpp>

#include "core/arch/transpose.hpp"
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

  /// For GPUs, whose loads then overlap: of the first `count` of R rows, every step-th column from
  /// `first`, and zeros from `end` on.
  template <int R, int N>
  KOKKOS_FORCEINLINE_FUNCTION void read(Index const (&rows)[R], int count, int first, int step,
                                        int end, double (&to)[R][N]) const {
    auto const read_as = [&](auto stored) {
      decltype(stored) values[R][N] = {};
      KERNOS_UNROLL
      for (int r = 0; r < R; ++r) {
        auto const* const row = static_cast<decltype(stored) const*>(data) + start_of(rows[r]);
        KERNOS_UNROLL
        for (int i = 0; i < N; ++i) {
          if (int const column = first + i * step; r < count && column < end)
            values[r][i] = row[column * column_step];
        }
      }
      KERNOS_UNROLL
      for (int r = 0; r < R; ++r) {
        KERNOS_UNROLL
        for (int i = 0; i < N; ++i) to[r][i] = static_cast<double>(values[r][i]);
      }
    };
    type == ScalarType::f32 ? read_as(float{}) : visit_scalar(type, read_as);
  }

  /// The same for one row.
  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION void read(Index row, int first, int step, int end,
                                        double (&to)[N]) const {
    Index const rows[1] = {row};
    double values[1][N];
    read(rows, 1, first, step, end, values);
    KERNOS_UNROLL
    for (int i = 0; i < N; ++i) to[i] = values[0][i];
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

  /// For CPUs, which give each of W rows a SIMD lane: the columns as [column, row]. It prefetches
  /// what lies `ahead` elements further on.
  template <int W>
  KERNOS_STEP void read_columns(Index const (&rows)[W], int first_column, int columns, Index ahead,
                                double* to) const {
    visit_scalar(type, [&](auto stored) {
      auto const* const values = static_cast<decltype(stored) const*>(data);
      decltype(stored) const* from[W];
      for (int l = 0; l < W; ++l) from[l] = values + start_of(rows[l]) + first_column * column_step;
      copy_columns(from, column_step, columns, ahead, to);
    });
  }

  KOKKOS_FUNCTION bool has_adjacent_rows() const {
    return row_step == 1 && column_step > 1 && numbers == nullptr;
  }

 private:
  template <int W, class T>
  KOKKOS_FORCEINLINE_FUNCTION static Lanes<double, W> widened(T const* from) {
    if constexpr (sizeof(T) >= sizeof(int)) {
      return load_as_double<W>(from);
    } else {
      int whole[W];
      for (int l = 0; l < W; ++l) whole[l] = +from[l];
      return load_as_double<W>(whole);
    }
  }

  template <class T, int W>
  KOKKOS_FORCEINLINE_FUNCTION static void copy_columns(T const* const (&from)[W], Index step,
                                                       int columns, Index ahead, double* to) {
    bool adjacent = true;
    for (int l = 1; l < W; ++l) adjacent &= from[l] - from[0] == l;
    if (adjacent) {
      for (Index d = 0; d < columns; ++d) {
        prefetch(from[0] + d * step + ahead);
        store(to + d * W, widened<W>(from[0] + d * step));
      }
    } else if (step == 1 && columns >= W) {
      for (Index done = 0; done < columns; done += W) {
        Index const d = min<Index>(done, columns - W);
        Lanes<double, W> tile[W];
        KERNOS_UNROLL
        for (int l = 0; l < W; ++l) {
          prefetch(from[l] + d + ahead);
          tile[l] = widened<W>(from[l] + d);
        }
        transpose(tile);
        KERNOS_UNROLL
        for (int l = 0; l < W; ++l) store(to + (d + l) * W, tile[l]);
      }
    } else {
      for (Index d = 0; d < columns; ++d) {
        Lanes<double, W> column{};
        for (int l = 0; l < W; ++l) set_lane(column, l, static_cast<double>(from[l][d * step]));
        store(to + d * W, column);
      }
    }
  }
};

/// What is asked, apart from the queries.
struct Problem {
  Rows patterns;  // from the window's first column
  int window = 0, k = 1;
  MatchMeasure measure = MatchMeasure::squared_distance;
  std::uint32_t const* original = nullptr;  // if the patterns were sorted, the caller's numbers

  KOKKOS_FORCEINLINE_FUNCTION std::int32_t index_of(Index pattern) const {
    return static_cast<std::int32_t>(original != nullptr ? original[pattern] : pattern);
  }
};

/// Where the answers go, as [query, k]. `distance` may be null if k is 1.
struct Answers {
  std::int32_t* index;
  double* distance;
};

/// Stands for the index of a query that one step of the search leaves to the next.
inline constexpr std::int32_t unresolved = -2;

}  // namespace kernos::detail::match

#pragma once

#include <cstdint>

#include <kernos/types/forest.hpp>

#include "core/arrays/packing.hpp"
#include "core/arrays/workspace.hpp"

namespace kernos::detail::forest {

/// The place of a key among the rising keys [begin, end), or -1. No branch depends on them.
template <class Key>
KOKKOS_FORCEINLINE_FUNCTION Index find_sorted(Key const* keys, Index begin, Index end, Key key) {
  for (Index span = end - begin; span > 1; span -= span / 2)
    begin += span / 2 & -Index{keys[begin + span / 2] <= key};
  return begin < end && keys[begin] == key ? begin : -1;
}

/// A table of floats or doubles, in any layout. One of compressed sparse rows is read only with
/// stored and look_up.
struct Features {
  void const* data = nullptr;
  bool is_float = false;
  Index rows = 0, columns = 0, row_stride = 0, column_stride = 0;
  Index const* row_begin = nullptr;  // as TableRef has them, if it is sparse
  std::int32_t const* column_of = nullptr;

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T const* at(Index row, Index column) const {
    return static_cast<T const*>(data) + row * row_stride + column * column_stride;
  }

  KOKKOS_FORCEINLINE_FUNCTION void const* address(Index row, Index column) const {
    return is_float ? static_cast<void const*>(at<float>(row, column)) : at<double>(row, column);
  }

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index row, Index column) const {
    return is_float ? *at<float>(row, column) : *at<double>(row, column);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_sparse() const { return row_begin != nullptr; }

  KOKKOS_FORCEINLINE_FUNCTION void const* stored_address(Index entry) const {
    return static_cast<char const*>(data) + entry * (is_float ? sizeof(float) : sizeof(double));
  }

  KOKKOS_FORCEINLINE_FUNCTION double stored(Index entry) const {
    return is_float ? static_cast<float const*>(data)[entry]
                    : static_cast<double const*>(data)[entry];
  }

  KOKKOS_FORCEINLINE_FUNCTION double look_up(Index row, Index column) const {
    if (!is_sparse()) return (*this)(row, column);
    Index const entry = find_sorted(column_of, row_begin[row], row_begin[row + 1],
                                    static_cast<std::int32_t>(column));
    return entry >= 0 ? stored(entry) : 0;
  }

  Features some_rows(Index first, Index count) const {
    if (is_sparse()) return {data, is_float, count, columns, 0, 0, row_begin + first, column_of};
    return {address(first, 0), is_float, count, columns, row_stride, column_stride};
  }
};

/// A table is never narrowed: only types that a float holds exactly become floats.
inline bool fits_float(ScalarType type) { return type == ScalarType::f32 || size_of(type) <= 2; }

/// Throws a DataError unless the rows are well formed.
template <class E>
Features sparse_features(E const& exec, Workspace& workspace, char const* call,
                         TableRef const& table);

/// Of a sparse table.
template <class E>
Features dense_copy(E const& exec, Workspace& workspace, Features const& table);

/// A row-major copy of a dense table.
template <class E>
Features copy_of_table(E const& exec, Workspace& workspace, ArrayRef const& table) {
  bool const is_float = fits_float(table.type);
  auto const type = is_float ? ScalarType::f32 : ScalarType::f64;
  auto const* const data = workspace.take<std::byte>(
      exec, "kernos::forest::table", table.size() * static_cast<Index>(size_of(type)));
  copy(exec, table, row_major_ref(data, type, shape_of(table)));
  return {data, is_float, table.extent[0], table.extent[1], table.extent[1], 1};
}

/// Reads a floating-point table in place, and copies a table of integers.
template <class E>
Features features_of(E const& exec, Workspace& workspace, char const* call, TableRef const& table) {
  if (table.is_sparse()) return sparse_features(exec, workspace, call, table);
  if (is_integer(table.type)) return copy_of_table(exec, workspace, table);
  return {table.data,      table.type == ScalarType::f32,
          table.extent[0], table.extent[1],
          table.stride[0], table.stride[1]};
}

}  // namespace kernos::detail::forest

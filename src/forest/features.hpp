#pragma once

#include <cstdint>

#include "core/arrays/packing.hpp"
#include "core/arrays/workspace.hpp"

namespace kernos::detail::forest {

/// A table of floats or doubles, in any layout.
struct Features {
  void const* data = nullptr;
  bool is_float = false;
  Index rows = 0, columns = 0, row_stride = 0, column_stride = 0;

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

  Features some_rows(Index first, Index count) const {
    return {address(first, 0), is_float, count, columns, row_stride, column_stride};
  }
};

/// A row-major copy. It never narrows: only types that a float holds exactly become floats.
template <class E>
Features copy_of_table(E const& exec, Workspace& workspace, ArrayRef const& table) {
  bool const is_float = table.type == ScalarType::f32 || size_of(table.type) <= 2;
  auto const type = is_float ? ScalarType::f32 : ScalarType::f64;
  auto const* const data = workspace.take<std::byte>(
      exec, "kernos::forest::table", table.size() * static_cast<Index>(size_of(type)));
  copy(exec, table, row_major_ref(data, type, shape_of(table)));
  return {data, is_float, table.extent[0], table.extent[1], table.extent[1], 1};
}

/// Reads a floating-point table in place, and copies a table of integers.
template <class E>
Features features_of(E const& exec, Workspace& workspace, ArrayRef const& table) {
  if (is_integer(table.type)) return copy_of_table(exec, workspace, table);
  return {table.data,      table.type == ScalarType::f32,
          table.extent[0], table.extent[1],
          table.stride[0], table.stride[1]};
}

}  // namespace kernos::detail::forest

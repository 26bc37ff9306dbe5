#pragma once

#include "forest/training.hpp"

namespace kernos::detail::forest {

/// The values of a mostly empty table that are not zero, column by column and rising in each. With
/// them a CPU searches a feature without visiting the rows that are zero, and needs neither the
/// table nor its bins. It finds the same splits.
///
/// A column that has zeros has one entry for all of them, whose row is the one after the last.
struct SparseColumns {
  Index const* begin = nullptr;  // [columns + 1]; none if the table is dense
  std::uint32_t const* row = nullptr;
  double const* value = nullptr;
  std::uint8_t const* bin = nullptr;    // none if no bin would hold different values
  std::uint32_t const* zero = nullptr;  // for each column, the place of its first value from 0 on
  Index longest = 0;

  // The same entries row by row, without the zeros: their columns, rising, and places in those.
  Index const* row_begin = nullptr;
  std::uint32_t const *column_in_row = nullptr, *place_in_column = nullptr;

  KOKKOS_FUNCTION bool given() const { return begin != nullptr; }
};

/// Gives none on a GPU, for categories or missing values, or if over a sixteenth of the values are
/// not zero.
template <class E>
SparseColumns find_sparse_columns(E const& exec, Workspace& workspace, Training const& training,
                                  ForestOptions const& options);

}  // namespace kernos::detail::forest

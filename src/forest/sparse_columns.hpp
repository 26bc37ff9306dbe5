#pragma once

#include "forest/bins.hpp"

namespace kernos::detail::forest {

/// The values of a mostly empty table that are not zero, column by column and rising in each. With
/// them a CPU searches a feature without visiting the rows that are zero. It finds the same splits.
struct SparseColumns {
  Index const* begin = nullptr;  // [columns + 1]; none if the table is dense
  std::uint32_t const* row = nullptr;
  double const* value = nullptr;
  std::uint8_t const* bin = nullptr;       // of each value, if there are bins
  std::uint8_t const* zero_bin = nullptr;  // of each column
  Index longest = 0;

  KOKKOS_FUNCTION bool given() const { return begin != nullptr; }
};

/// Gives none on a GPU, or if values are missing, or if over a sixteenth of them are not zero.
template <class E>
SparseColumns find_sparse_columns(E const& exec, Workspace& workspace, Training const& training,
                                  Bins const& bins);

}  // namespace kernos::detail::forest

#pragma once

// A problem across ranks. Each has the voxels of one stretch of a Morton curve, with their segments
// and their EC and ISO columns, and an equal share of the streamlines' columns. For a product, it
// borrows the weights of the streamlines that visit its voxels, and returns their sums.

#include "commit/dictionary.hpp"
#include "commit/operator.hpp"

namespace kernos::detail::tracts {

/// Sends every segment to the rank of its voxel. The outline must be that of all ranks.
template <class E>
void deal_segments(E const& exec, Ranks& ranks, DictionaryOn<E>& dictionary);

/// Numbers the parts' streamlines among the visitors, and tells their owners.
template <class E>
void plan_loans(E const& exec, OperatorOn<E>& a);

/// From the own streamlines' [table, item] to the visitors' [table, visitor].
template <class E, class Real>
Real const* borrow(E const& exec, OperatorOn<E> const& a, Real const* own, int tables);

/// The transpose of that, for every table.
template <class E, class Real>
void repay(E const& exec, OperatorOn<E> const& a, Real const* visitors, Real* own);

}  // namespace kernos::detail::tracts

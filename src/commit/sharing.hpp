#pragma once

// Distributes the operator over MPI ranks. Each rank has the voxels of one range of a Morton curve,
// with their segments and their EC and ISO columns. It also owns an equal share of the streamlines'
// columns, wherever those streamlines run.
//
// The streamlines that cross a rank's voxels are its ghost columns; they include those that it
// owns. Before a product with A, the rank imports their weights from the owners. After a product
// with A', it exports its partial sums, and the owners add them up. The export is the transpose of
// the import, so the two products remain each other's transposes.

#include "commit/dictionary.hpp"
#include "commit/operator.hpp"

namespace kernos::detail::commit {

/// Sends every segment to the rank of its voxel. The metadata must be that of all ranks.
template <class E>
void distribute_segments(E const& exec, Ranks& ranks, DictionaryOn<E>& dictionary);

/// Renumbers the parts' streamlines as ghost columns, and tells each owner which weights to send.
template <class E>
void plan_ghost_exchange(E const& exec, OperatorOn<E>& a);

/// Takes the owned weights, as [table, streamline], and returns those of the ghost columns, as
/// [table, ghost]. On one rank it returns `own`.
template <class E, class Real>
Real const* import_ghosts(E const& exec, OperatorOn<E> const& a, Real const* own, int tables);

/// Sends the ghost columns' sums to their owners, which add them up into `own`, for every table.
template <class E, class Real>
void export_ghosts(E const& exec, OperatorOn<E> const& a, Real const* ghosts, Real* own);

}  // namespace kernos::detail::commit

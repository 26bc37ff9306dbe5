#pragma once

// The EC and ISO columns each touch one voxel. For given streamline weights, the best of them are
// therefore a small problem in each voxel, which is solved exactly. This is variable projection
// (Golub and Pereyra, 1973): the solver then sees a function of the streamlines alone. It is far
// better conditioned, as a voxel's zeppelins and balls are nearly collinear.

#include "commit/penalty.hpp"

namespace kernos::detail::commit {

/// If any voxel has more such columns, the solver treats them all as it does the streamlines.
inline constexpr int most_local_columns = 32;

/// By the voxel's rank.
template <class M>
struct LocalColumns {
  Vector<Index, M> begin, column;
  Vector<Index, M> gram_begin;
  Vector<double, M> gram;  // of each voxel's columns: the lower triangle, by rows
  int most = 0;            // columns in a voxel
};

template <class E>
using LocalColumnsOn = LocalColumns<typename E::memory_space>;

/// Nothing if there are none, or too many. `confidence` and `removed` are as in the loss.
/// Collective.
template <class E>
std::optional<LocalColumnsOn<E>> local_columns(E const& exec, OperatorOn<E> const& a,
                                               Vector<float const, E> const& confidence,
                                               Vector<std::uint8_t, E> const& removed);

/// Given the loss's gradient in those columns of x, minimises the loss and the lasso over them.
/// `move` gets their changes.
template <class E>
void minimise_locally(E const& exec, LocalColumnsOn<E> const& locals, ColumnRules const& rules,
                      Vector<double, E> const& gradient, Vector<double, E> const& x,
                      Vector<double, E> const& move);

}  // namespace kernos::detail::commit

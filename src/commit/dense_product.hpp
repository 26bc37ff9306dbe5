#pragma once

// Where a voxel uses many of the directions, a GPU multiplies the pairs' sums by the whole IC
// table, zeros and all, on its matrix units.

#include "commit/voxel_product.hpp"

namespace kernos::detail::commit {

/// Makes a part dense if that pays, and then returns the entry that each row of S is to hold.
/// `keys` has each entry's voxel times the directions, plus its own; `begin` has the offsets of its
/// segments.
template <class E>
Vector<std::uint32_t, E> order_if_dense(E const& exec, Vector<std::uint32_t, E> const& keys,
                                        Vector<int, E> const& begin, OperatorOn<E>& a,
                                        Part<typename E::memory_space>& part);

/// Whether the dense product takes all of that many samples at once.
bool is_one_dense_round(int samples);

/// Does the work of the voxel kernel for a dense part.
template <class E, class Real>
void run_dense_product(E const& exec, OperatorOn<E> const& a,
                       Part<typename E::memory_space> const& part,
                       VoxelProduct<Real, float> const& product);

}  // namespace kernos::detail::commit

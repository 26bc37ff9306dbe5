#pragma once

#include <kernos/forest.hpp>

#include "forest/features.hpp"

namespace kernos::detail::forest {

template <class E>
using Layout = ForestLayout<typename E::memory_space>;

/// Where the results for some rows go. All but the means may be left out.
struct Votes {
  double* means;  // [row, output]; NaN for a row that has no tree
  std::int32_t* classes = nullptr;
  double* spread = nullptr;        // as the means
  std::int32_t* leaves = nullptr;  // [row, tree]
  /// [tree, words]: a bit for each row, set if the row is in the tree's bag, so that the tree skips
  /// it.
  std::uint32_t const* drawn = nullptr;
  Index words = 0;
  Index* entries = nullptr;  // [row, tree]: each leaf's first, in place of all the above
};

/// Takes every row through the trees. Blocks only if the table is sparse.
template <class E>
void vote(E const& exec, Layout<E> const& forest, Features const& table, Votes const& votes);

/// What vote does with a sparse table. Blocks.
template <class E>
void vote_on_sparse_rows(E const& exec, Layout<E> const& forest, Features const& table,
                         Votes const& votes);

/// If the caller does not want the means, they pass through a temporary buffer of this many rows.
inline Index rows_of_buffer(Index rows, Index outputs) {
  return min(rows, 1 + (Index{1} << 23) / outputs);
}

}  // namespace kernos::detail::forest

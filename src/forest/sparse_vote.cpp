// Predicts from compressed sparse rows.
//
// A tree that was grown on such rows is deep and narrow: most rows follow the path that a row of
// zeros takes, for hundreds of splits. So we first list the splits on those paths by their columns.
// A row then finds from its own columns where it might first leave each path, and walks from there.

#include "forest/tally.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

/// A split on a tree's path of zeros, in a list of those whose columns share a slot.
struct PathSplit {
  Index next;  // among all the forest's splits, or -1
  std::int32_t tree, link;
};

struct ZeroPaths {
  ForestArrays forest;
  Index slots;           // a power of two
  Index* first;          // for each slot
  PathSplit* splits;     // in the places of the forest's
  std::int32_t* leaves;  // the link at which each tree's path ends

  KOKKOS_FUNCTION void operator()(Index number) const {
    ForestRoot const root = forest.roots[number];
    ForestTree const tree = forest.tree(root);
    std::int32_t link = root.link;
    for (; link >= 0; link = tree.child(link, 0.0)) {
      Index const own = root.first_split + link;
      splits[own] = {
          Kokkos::atomic_exchange(first + (tree.splits[link].feature() & (slots - 1)), own),
          static_cast<std::int32_t>(number), link};
    }
    leaves[number] = link;
  }
};

/// Takes each of a block's rows through all the trees. A small table notes where the row has each
/// column, so that a step needs a search only if two columns share a slot.
template <class E>
struct SparseVote : Tally<true> {
  static constexpr std::uint32_t slots = Tuning<E>::column_slots;

  Features table;
  ZeroPaths paths;
  Index block;
  std::uint32_t* all_starts;  // [block, tree]

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const begin = item * block, end = min(begin + block, table.rows);
    std::uint32_t* const starts = all_starts + item * starts_per_block(forest.trees);
    std::uint16_t places[slots] = {};  // from 1, or 0 for none
    for (Index row = begin; row < end; ++row) {
      Index const first = table.row_begin[row], count = table.row_begin[row + 1] - first;
      std::int32_t const* const columns = table.column_of + first;
      for (Index i = 0; i < count; i += 8) prefetch(table.stored_address(first + i));
      for (Index i = 0; i < count; ++i)
        places[columns[i] & (slots - 1)] = static_cast<std::uint16_t>(min<Index>(i + 1, 0xFFFF));
      find_starts(columns, count, starts);
      clear(row, row + 1);
      for (Index tree = 0; tree < forest.trees; ++tree) {
        if (in_bag(tree, row)) continue;
        ForestRoot const root = forest.roots[tree];
        Index const leaf =
            walk(forest.tree(root), static_cast<std::int32_t>(starts[tree]), row, places);
        add_leaf(tree, row, entry_at(root.first_entry + ~leaf));
      }
      finish(row);
      for (Index i = 0; i < count; ++i) places[columns[i] & (slots - 1)] = 0;
    }
  }

  /// Threads do not share a cache line.
  KOKKOS_FUNCTION static Index starts_per_block(Index trees) { return trees + 16; }

  /// Links rise along a path, and a leaf's is the highest of all if it is read without a sign.
  KOKKOS_FORCEINLINE_FUNCTION void find_starts(std::int32_t const* columns, Index count,
                                               std::uint32_t* starts) const {
    constexpr int batch = Tuning<E>::lists_together;
    for (Index tree = 0; tree < forest.trees; ++tree) starts[tree] = paths.leaves[tree];
    // The lists of a batch are followed in step, so that no branch depends on their lengths.
    for (Index first = 0; first < count; first += batch) {
      Index pending[batch];
      int n = 0;
      for (Index i = first; i < min(first + batch, count); ++i) {
        pending[n] = paths.first[columns[i] & (paths.slots - 1)];
        n += pending[n] >= 0;
      }
      while (n > 0) {
        int left = 0;
        for (int i = 0; i < n; ++i) {
          PathSplit const split = paths.splits[pending[i]];
          starts[split.tree] = min<std::uint32_t>(starts[split.tree], split.link);
          pending[left] = split.next;
          left += split.next >= 0;
        }
        n = left;
      }
    }
  }

  /// Whether it has no set, a threshold without a sign, and a split on its left.
  KOKKOS_FORCEINLINE_FUNCTION static bool sends_zero_to_next(ForestSplit const& split) {
    auto const threshold = reinterpret_bits<std::int32_t>(split.threshold);
    return (threshold | static_cast<std::int32_t>(split.test) | split.child[0]) >= 0;
  }

  /// Returns the link of the row's leaf.
  KOKKOS_FORCEINLINE_FUNCTION Index walk(ForestTree const& tree, Index link, Index row,
                                         std::uint16_t const* places) const {
    auto const place_at = [&](ForestSplit const* split) { return places[split->test / 2 % slots]; };
    while (link >= 0) {
      // Zeros mostly go left, to the next split. A CPU foresees that, and need not wait for links.
      ForestSplit const* split = tree.splits + link;
      while (place_at(split) == 0 && sends_zero_to_next(*split)) ++split;
      Index const feature = split->feature(), entry = table.row_begin[row] + place_at(split) - 1;
      double const value = place_at(split) == 0                ? 0
                           : table.column_of[entry] == feature ? table.stored(entry)
                                                               : table.look_up(row, feature);
      link = tree.child(split - tree.splits, value);
    }
    return link;
  }
};

}  // namespace

template <class E>
void vote_on_sparse_rows(E const& exec, Layout<E> const& forest, Features const& table,
                         Votes const& votes) {
  char const* const name = "kernos::forest::vote";
  ForestArrays const& arrays = forest;
  Workspace workspace(Lifetime::call);
  Index const slots = Index{1} << min(bit_width(table.columns), 18);
  ZeroPaths const paths{
      arrays, slots, workspace.take_filled<Index>(exec, "kernos::forest::path_lists", slots, -1),
      workspace.take<PathSplit>(exec, "kernos::forest::path_splits", length(forest.memory.splits)),
      workspace.take<std::int32_t>(exec, "kernos::forest::path_leaves", forest.trees)};
  for_each(exec, "kernos::forest::zero_paths", Cheap{forest.trees, 100}, paths);

  Index const per_block = SparseVote<E>::starts_per_block(forest.trees);
  Index const block =
      ceil_div(table.rows, is_gpu<E> ? 1 + (1 << 26) / per_block : Index{exec.concurrency()});
  Index const blocks = ceil_div(table.rows, block);
  for_each(exec, name, blocks,
           SparseVote<E>{
               {arrays, votes},
               table,
               paths,
               block,
               workspace.take<std::uint32_t>(exec, "kernos::forest::starts", blocks * per_block)});
  fence(exec, name);
}

#define KERNOS_INSTANTIATE(E) \
  template void vote_on_sparse_rows(E const&, Layout<E> const&, Features const&, Votes const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

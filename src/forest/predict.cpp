// Predicts by averaging the leaves that a row reaches in all the trees. A CPU takes a block of rows
// through one tree at a time. A GPU gives each row a thread, or a team if the rows are few. In
// every case one thread adds up a row's leaves in tree order, so the results have the same bits.

#include <cmath>

#include "core/arch/simd.hpp"
#include "core/parallel/team.hpp"
#include "forest/tuning.hpp"
#include "forest/votes.hpp"

namespace kernos::detail {
namespace forest {
namespace {

/// A leaf's value, or one class's share of it.
struct Entry {
  Index place;
  double value;
  int tag;
};

/// Takes a block of rows through one tree at a time, so that the tree stays in the cache.
/// A general kernel also takes sets and several outputs, and can list the leaves' entries.
template <class E, class T, bool General>
struct Vote {
  static constexpr int together = Tuning<E>::rows_together;

  ForestArrays forest;
  Features table;
  Votes out;
  Index block;

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const begin = item * block, end = min(begin + block, table.rows);
    clear(begin, end);
    bool const plain = !General && together > 1 && is_plain(begin, end);
    for (Index tree = 0; tree < forest.trees; ++tree) {
      ForestRoot const root = forest.roots[tree];
      for (Index first = begin; first < end; first += together) {
        auto const count = static_cast<int>(min<Index>(together, end - first));
        std::int32_t links[together];
        plain ? descend<!General>(tree, root, first, count, links)
              : descend<false>(tree, root, first, count, links);
        // All are read before any is added, so that their cache misses overlap.
        Entry reached[together];
        for (int i = 0; i < count; ++i)
          reached[i] = entry_at(root.first_entry + ~min(links[i], -1));
        for (int i = 0; i < count; ++i) {
          if (!in_bag(tree, first + i)) add_leaf(tree, first + i, reached[i]);
        }
      }
    }
    for (Index row = begin; row < end; ++row) finish(row);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool lists_entries() const {
    return General && out.entries != nullptr;
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear(Index begin, Index end) const {
    if (lists_entries()) return;
    for (Index i = begin * forest.outputs; i < end * forest.outputs; ++i) {
      out.means[i] = 0;
      if (out.spread != nullptr) out.spread[i] = 0;
    }
  }

  /// Whether each of these rows has adjacent values and none missing, which halves the work of a
  /// step. A table that is wide beside the forest is not worth reading for that.
  KOKKOS_FORCEINLINE_FUNCTION bool is_plain(Index begin, Index end) const {
    if (table.column_stride != 1 || table.columns > 32 * forest.trees) return false;
    int missing = 0;
    for (Index row = begin; row < end && missing == 0; ++row) {
      T const* const values = table.at<T>(row, 0);
      for (Index column = 0; column < table.columns; ++column) missing |= is_nan(values[column]);
    }
    return missing == 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool in_bag(Index tree, Index row) const {
    return out.drawn != nullptr && (out.drawn[tree * out.words + row / 32] >> row % 32 & 1) != 0;
  }

  /// Rows are read in no order that a CPU could foresee, so the next ones are fetched meanwhile.
  struct Lookahead {
    static constexpr Index line = 64 / sizeof(T);
    T const* values;
    Index done, all;

    KOKKOS_FORCEINLINE_FUNCTION void fetch_some() {
      for (Index const end = min(done + 24 * line, all); done < end; done += line)
        prefetch(values + done);
    }
  };

  KOKKOS_FORCEINLINE_FUNCTION Lookahead rows_after(Index row) const {
    bool const compact = table.column_stride == 1 && table.row_stride <= 16 * Lookahead::line;
    return {table.at<T>(row, 0), 0,
            compact ? min<Index>(together, table.rows - row) * table.row_stride : 0};
  }

  template <bool Plain>
  struct Descent {
    ForestTree tree;
    Index column_stride;

    KOKKOS_FORCEINLINE_FUNCTION std::int32_t child(T const* row, Index link) const {
      auto const feature = General ? tree.splits[link].feature() : tree.splits[link].test / 2;
      return tree.child<!Plain, General>(link, row[Plain ? feature : feature * column_stride]);
    }

    KOKKOS_FORCEINLINE_FUNCTION void expect(Index link) const {
      prefetch(tree.splits + link);
      if (std::is_same_v<T, double>) prefetch(tree.thresholds + link);
    }
  };

  /// The rows that have not reached a leaf, and where they are.
  struct Descending {
    T const* values[together];
    int rows[together], links[together];

    /// Returns how many are at a leaf. Those walk on the spot, which costs less than dropping them
    /// at each step.
    template <bool Plain>
    KOKKOS_FORCEINLINE_FUNCTION int step(Descent<Plain> const descent, int n) {
      Index finished = 0;
      for (int i = 0; i < n; ++i) {
        Index const link = links[i], at_leaf = link >> 63;
        Index const child = descent.child(values[i], link & ~at_leaf);
        descent.expect(child & ~(child >> 63));
        Index const next = child ^ ((child ^ link) & at_leaf);
        links[i] = static_cast<int>(next);
        finished -= next >> 63;
      }
      return static_cast<int>(finished);
    }

    /// Notes each row's link, and returns how many are left.
    KOKKOS_FORCEINLINE_FUNCTION int drop_finished(int n, std::int32_t* link_of_row) {
      int left = 0;
      for (int i = 0; i < n; ++i) {
        int const row = rows[i], link = links[i];
        values[left] = values[i];
        rows[left] = row;
        link_of_row[row] = links[left] = link;
        left += link >= 0;
      }
      return left;
    }
  };

  /// Gives each row the link of its leaf.
  template <bool Plain>
  KOKKOS_FORCEINLINE_FUNCTION void descend(Index tree, ForestRoot const& root, Index first,
                                           int count, std::int32_t* links) const {
    Descent<Plain> const descent{forest.tree(root), table.column_stride};
    if constexpr (together == 1) {
      links[0] = in_bag(tree, first) ? -1 : root.link;
      while (links[0] >= 0) links[0] = descent.child(table.at<T>(first, 0), links[0]);
    } else {
      Descending active;
      int n = 0;
      for (int row = 0; row < count; ++row) {
        links[row] = active.links[n] = root.link;
        active.rows[n] = row;
        active.values[n] = table.at<T>(first + row, 0);
        n += root.link >= 0 && !in_bag(tree, first + row);
      }
      for (Lookahead ahead = rows_after(first + count); n > 0;) {
        ahead.fetch_some();
        if (5 * active.step(descent, n) > n) n = active.drop_finished(n, links);
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Entry entry_at(Index place) const {
    if (General && forest.regression) {
      for (Index c = 0; c < min<Index>(forest.outputs, 64) && !lists_entries(); c += 8)
        prefetch(forest.entry_values + place * forest.outputs + c);
      return {place, 0, last_entry};
    }
    int const tag = forest.regression ? last_entry : forest.entry_tags[place];
    return {place, (tag & only_entry) != 0 ? 1 : forest.entry_values[place], tag};
  }

  /// Adds a tree's n numbers to the sums from `first` on.
  KOKKOS_FORCEINLINE_FUNCTION void add_numbers(Index tree, Index first, double const* values,
                                               Index n) const {
    double* const sums = out.means + first;
    // Welford's update, since the targets may lie far from 0.
    for (Index c = 0; out.spread != nullptr && tree > 0 && c < n; ++c) {
      auto const before = static_cast<double>(tree);
      out.spread[first + c] += square(values[c] - sums[c] / before) * (before / (before + 1));
    }
    for (Index c = 0; c < n; ++c) sums[c] += values[c];
  }

  /// Adds a leaf, given by its first entry, to the row's sums.
  KOKKOS_FORCEINLINE_FUNCTION void add_leaf(Index tree, Index row, Entry entry) const {
    if (lists_entries()) {
      out.entries[row * forest.trees + tree] = entry.place;
      return;
    }
    if (out.leaves != nullptr)
      out.leaves[row * forest.trees + tree] = forest.entry_nodes[entry.place];
    if (forest.regression) {
      Index const n = General ? forest.outputs : 1;
      return add_numbers(tree, row * n,
                         General ? forest.entry_values + entry.place * n : &entry.value, n);
    }
    for (;; entry = entry_at(entry.place + 1)) {
      Index const place = row * forest.outputs + (entry.tag >> 2);
      out.means[place] += entry.value;
      if (out.spread != nullptr) out.spread[place] += square(entry.value);
      if ((entry.tag & last_entry) != 0) return;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish(Index row) const {
    if (lists_entries()) return;
    Index voters = forest.trees;
    for (Index tree = 0; out.drawn != nullptr && tree < forest.trees; ++tree)
      voters -= in_bag(tree, row);
    auto const n = static_cast<double>(voters);
    double* const means = out.means + row * forest.outputs;
    Index best = 0;
    for (Index c = 0; c < forest.outputs; ++c) {
      means[c] = voters > 0 ? means[c] / n : not_a_number;
      best = means[c] > means[best] ? c : best;
      if (out.spread == nullptr) continue;
      double& spread = out.spread[row * forest.outputs + c];
      double const offset = forest.regression ? 0 : square(means[c]);
      spread = std::sqrt(max(0.0, spread / n - offset));
    }
    if (out.classes != nullptr) out.classes[row] = forest.classes[best];
  }
};

/// Rows that are too few to fill a GPU have a team each. Its threads descend a tree each, and one
/// adds up the leaves in the trees' order.
template <class E, class T, bool General>
struct VoteInTeams : Vote<E, T, General> {
  static constexpr int threads = Tuning<E>::row_threads;

  KOKKOS_FUNCTION void operator()(Team<E, threads>& team) const {
    Index const row = team.item(), trees = this->forest.trees;
    auto* const reached = team.template scratch<Entry>(threads);
    if (team.leader()) this->clear(row, row + 1);
    for (Index first = 0; first < trees; first += threads) {
      Index const count = min<Index>(threads, trees - first);
      team.each(count, [&](Index i) {
        ForestRoot const root = this->forest.roots[first + i];
        std::int32_t link = 0;
        this->template descend<false>(first + i, root, row, 1, &link);
        reached[i] = this->entry_at(root.first_entry + ~link);
      });
      team.barrier();
      for (Index i = 0; team.leader() && i < count; ++i) {
        if (!this->in_bag(first + i, row)) this->add_leaf(first + i, row, reached[i]);
      }
      team.barrier();
    }
    if (team.leader()) this->finish(row);
  }
};

/// Takes each of a block's sparse rows through all the trees. A row's filter has a bit for each of
/// its columns, modulo the filter's size, so that most steps know the value to be 0 without a search.
template <class E>
struct SparseVote : Vote<E, double, true> {
  static constexpr std::uint32_t words = Tuning<E>::filter_words;

  KOKKOS_FUNCTION void operator()(Index item) const {
    Features const& table = this->table;
    Index const begin = item * this->block, end = min(begin + this->block, table.rows);
    this->clear(begin, end);
    std::uint32_t filter[words] = {};
    for (Index row = begin; row < end; ++row) {
      auto const each_column = [&](auto const& visit) {
        for (Index e = table.row_begin[row], last = table.row_begin[row + 1]; e < last; ++e)
          visit(static_cast<std::uint32_t>(table.column_of[e]));
      };
      each_column([&](std::uint32_t column) { filter[column / 32 % words] |= 1U << column % 32; });
      for (Index tree = 0; tree < this->forest.trees; ++tree) {
        if (this->in_bag(tree, row)) continue;
        ForestRoot const root = this->forest.roots[tree];
        this->add_leaf(tree, row, this->entry_at(root.first_entry + ~leaf_of(root, row, filter)));
      }
      each_column([&](std::uint32_t column) { filter[column / 32 % words] = 0; });
      this->finish(row);
    }
  }

  /// Whether it has no set, a threshold without a sign, and a split on its left.
  KOKKOS_FORCEINLINE_FUNCTION static bool sends_zero_to_next(ForestSplit const& split) {
    return ((split.test | split.set | static_cast<std::uint32_t>(split.child[0])) >> 31) == 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Index leaf_of(ForestRoot const& root, Index row,
                                            std::uint32_t const* filter) const {
    ForestTree const tree = this->forest.tree(root);
    auto const may_have = [&](std::uint32_t column) {
      return (filter[column / 32 % words] >> column % 32 & 1) != 0;
    };
    Index link = root.link;
    while (link >= 0) {
      // Zeros mostly go left, to the next split. A CPU foresees that, and need not wait for links.
      ForestSplit const* split = tree.splits + link;
      while (!may_have(split->feature()) && sends_zero_to_next(*split)) ++split;
      std::uint32_t const feature = split->feature();
      link = tree.child(split - tree.splits, may_have(feature) ? this->table.look_up(row, feature) : 0);
    }
    return link;
  }
};

/// A larger block spreads the cost of loading a large tree, as long as the rows also stay in cache.
template <class E>
Index rows_of_block(E const& exec, Layout<E> const& forest, Index rows) {
  if (is_gpu<E>) return 1;
  Index const wanted = clamp<Index>(length(forest.memory.splits) / forest.trees, 512, 1 << 14);
  Index const threads = exec.concurrency();
  return ceil_div(rows, round_up(ceil_div(rows, wanted), threads));
}

template <class T, bool General, class E>
void vote_on(E const& exec, Layout<E> const& forest, Features const& table, Votes const& votes) {
  char const* const name = "kernos::forest::vote";
  Vote<E, T, General> const kernel{static_cast<ForestArrays const&>(forest), table, votes,
                                   rows_of_block(exec, forest, table.rows)};
  if constexpr (is_gpu<E>) {
    using Teams = VoteInTeams<E, T, General>;
    if (table.rows <= Tuning<E>::most_rows_in_teams) {
      return for_each_team<Teams::threads>(exec, name, table.rows,
                                           scratch_bytes<Entry>(Teams::threads), Teams{kernel});
    }
  }
  for_each(exec, name, ceil_div(table.rows, kernel.block), kernel);
}

}  // namespace

template <class E>
void vote(E const& exec, Layout<E> const& forest, Features const& table, Votes const& votes) {
  if (table.rows == 0) return;
  if (table.is_sparse()) {
    Index const block = is_gpu<E> ? 1 : min<Index>(64, ceil_div(table.rows, exec.concurrency()));
    return for_each(exec, "kernos::forest::vote", ceil_div(table.rows, block),
                    SparseVote<E>{{static_cast<ForestArrays const&>(forest), table, votes, block}});
  }
  bool const general =
      forest.has_sets || (forest.regression && forest.outputs > 1) || votes.entries != nullptr;
  auto run = table.is_float ? vote_on<float, false, E> : vote_on<double, false, E>;
  if (general) run = table.is_float ? vote_on<float, true, E> : vote_on<double, true, E>;
  run(exec, forest, table, votes);
}

}  // namespace forest

template <class E>
void predict(E const& exec, ForestLayout<typename E::memory_space> const& forest,
             TableRef const& table, ForestOutputs const& outputs) {
  char const* const call = "kernos::ForestPredictor";
  Region const region(call);
  require_matrix(call, "table", table, "a sample");
  Index const rows = table.extent[0], width = forest.outputs, trees = forest.trees;
  bool const regression = forest.regression;
  auto const check = [&](char const* name, ArrayRef const& array, Shape const& shape) {
    if (array.given()) require_shape(call, name, array, {shape});
  };
  check("table", table, {rows, forest.n_features});
  // One output may come as a column too.
  auto const shape_of_numbers = [&](ArrayRef const& array) {
    return width == 1 && array.rank != 2 ? Shape{rows} : Shape{rows, width};
  };
  check("prediction", outputs.prediction,
        regression ? shape_of_numbers(outputs.prediction) : Shape{rows});
  require_real(call, "probability", outputs.probability);
  require_real(call, "spread", outputs.spread);
  require<DataError>(!regression || !outputs.probability.given(), call,
                     ": a regression forest has no probabilities");
  require<DataError>(
      !regression || !outputs.prediction.given() || !is_integer(outputs.prediction.type), call,
      ": prediction holds integers; expected float32 or float64 in regression");
  check("probability", outputs.probability, {rows, width});
  check("spread", outputs.spread,
        regression ? shape_of_numbers(outputs.spread) : Shape{rows, width});
  check("leaves", outputs.leaves, {rows, trees});

  Workspace workspace(Lifetime::call);
  auto const features = forest::features_of(exec, workspace, call, table);
  ArrayRef const& given_means = regression ? outputs.prediction : outputs.probability;
  PackedOutput<double, E> const means(exec, "kernos::forest::means", given_means),
      spread(exec, "kernos::forest::spread", outputs.spread);
  PackedOutput<std::int32_t, E> const leaves(exec, "kernos::forest::leaves", outputs.leaves),
      classes(exec, "kernos::forest::prediction", regression ? ArrayRef{} : outputs.prediction);
  Index const batch = given_means.given() ? rows : forest::rows_of_buffer(rows, width);
  double* const sums = given_means.given()
                           ? means.view.data()
                           : workspace.take<double>(exec, "kernos::forest::means", batch * width);
  for (Index first = 0; first < rows; first += batch) {
    auto const part = [&](auto const& output, Index per_row) {
      return length(output.view) > 0 ? output.view.data() + first * per_row : nullptr;
    };
    forest::vote(exec, forest, features.some_rows(first, min(batch, rows - first)),
                 {sums, part(classes, 1), part(spread, width), part(leaves, trees)});
  }
  means.finish(exec);
  spread.finish(exec);
  leaves.finish(exec);
  classes.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                             \
  template void forest::vote(E const&, forest::Layout<E> const&, forest::Features const&, \
                             forest::Votes const&);                                       \
  template void predict(E const&, ForestLayout<E::memory_space> const&, TableRef const&, \
                        ForestOutputs const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

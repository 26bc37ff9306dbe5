// Predicts by averaging the leaves that a row reaches in all the trees. A CPU takes a block of rows
// through one tree at a time. A GPU gives each row a thread, or a team if the rows are few.

#include "core/parallel/team.hpp"
#include "forest/set_step.hpp"
#include "forest/tally.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail {
namespace forest {
namespace {

/// Takes a block of rows through one tree at a time, so that the tree stays in the cache.
/// A general kernel also takes sets.
template <class E, class T, bool General>
struct Vote : Tally<General> {
  static constexpr int together = Tuning<E>::rows_together;

  using Tally<General>::forest;
  using Tally<General>::in_bag;

  Features table;
  Index block;
  Sets sets;
  bool fetches_splits, fetches_rows;  // ahead of their use, since they do not stay in a CPU's cache

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const begin = item * block, end = min(begin + block, table.rows);
    this->clear(begin, end);
    bool const plain = together > 1 && sets == Sets::none && is_plain(begin, end);
    for (Index tree = 0; tree < forest.trees; ++tree) {
      ForestRoot const root = forest.roots[tree];
      for (Index first = begin; first < end; first += together) {
        auto const count = static_cast<int>(min<Index>(together, end - first));
        std::int32_t links[together];
        if (plain) {
          descend<true, Sets::none>(tree, root, first, count, links);
        } else if (General && (sets == Sets::any || together == 1)) {
          descend<false, Sets::any>(tree, root, first, count, links);
        } else if (General && sets == Sets::narrow) {
          descend<false, Sets::narrow>(tree, root, first, count, links);
        } else {
          descend<false, Sets::none>(tree, root, first, count, links);
        }
        this->template add_leaves<together>(tree, root, first, count, links);
      }
    }
    for (Index row = begin; row < end; ++row) this->finish(row);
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
    return {
        table.at<T>(row, 0), 0,
        compact && fetches_rows ? min<Index>(together, table.rows - row) * table.row_stride : 0};
  }

  template <bool Plain, Sets With>
  struct Descent {
    ForestTree tree;
    Index column_stride;

    KOKKOS_FORCEINLINE_FUNCTION std::int32_t child(T const* row, Index link) const {
      constexpr bool sets = With != Sets::none;
      auto const feature = sets ? tree.splits[link].feature() : tree.splits[link].test / 2;
      T const value = row[Plain ? feature : feature * column_stride];
      return tree.child<!Plain, sets>(link, value);
    }

    KOKKOS_FORCEINLINE_FUNCTION void expect(Index link) const {
      prefetch(tree.splits + link);
      if (std::is_same_v<T, double>) prefetch(tree.thresholds + link);
    }
  };

  /// The rows that have not reached a leaf, and where they are.
  struct Descending {
    T const* values[together];
    int rows[together], links[together] = {}, children[together] = {};

    /// Returns how many have reached a leaf. Those stay at their last split, which costs less than
    /// dropping them at each step.
    template <bool Fetches, bool Plain, Sets With>
    KOKKOS_FORCEINLINE_FUNCTION int step(Descent<Plain, With> const descent, int n,
                                         [[maybe_unused]] SetStep<T, With, together>& by_sets) {
      auto const expect = [&](Index child) { descent.expect(child & ~(child >> 63)); };
      if constexpr (With != Sets::none) {
        by_sets(descent.tree, values, descent.column_stride, links, n, children);
        for (int i = 0; Fetches && i < n; ++i) expect(children[i]);
      } else {
        for (int i = 0; i < n; ++i) {
          Index const child = descent.child(values[i], static_cast<std::uint32_t>(links[i]));
          children[i] = static_cast<int>(child);
          if (Fetches) expect(child);
        }
      }
      int finished = 0;
      for (int i = 0; i < together; ++i) {
        links[i] = children[i] < 0 ? links[i] : children[i];
        finished += (children[i] < 0) & (i < n);
      }
      return finished;
    }

    /// Notes each row's link, and returns how many are left.
    KOKKOS_FORCEINLINE_FUNCTION int drop_finished(int n, std::int32_t* link_of_row) {
      int left = 0;
      for (int i = 0; i < n; ++i) {
        int const row = rows[i], link = children[i];
        values[left] = values[i];
        rows[left] = row;
        link_of_row[row] = links[left] = link;
        left += link >= 0;
      }
      return left;
    }
  };

  /// Gives each row the link of its leaf.
  template <bool Plain, Sets With>
  KERNOS_STEP void descend(Index tree, ForestRoot const& root, Index first, int count,
                           std::int32_t* links) const {
    Descent<Plain, With> const descent{forest.tree(root), table.column_stride};
    if constexpr (together == 1) {
      links[0] = in_bag(tree, first) ? -1 : root.link;
      while (links[0] >= 0) links[0] = descent.child(table.at<T>(first, 0), links[0]);
    } else {
      Descending active;
      SetStep<T, With, together> by_sets;
      int n = 0;
      for (int row = 0; row < count; ++row) {
        links[row] = active.links[n] = root.link;
        active.rows[n] = row;
        active.values[n] = table.at<T>(first + row, 0);
        n += root.link >= 0 && !in_bag(tree, first + row);
      }
      for (Lookahead ahead = rows_after(first + count); n > 0;) {
        ahead.fetch_some();
        int const finished = fetches_splits ? active.template step<true>(descent, n, by_sets)
                                            : active.template step<false>(descent, n, by_sets);
        if (5 * finished > n) n = active.drop_finished(n, links);
      }
    }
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
        this->template descend<false, General ? Sets::any : Sets::none>(first + i, root, row, 1,
                                                                        &link);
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

/// A larger block spreads the cost of loading a large tree, as long as the rows also stay in cache.
template <class E>
Index rows_of_block(E const& exec, Index suggested, Index rows) {
  if (is_gpu<E>) return 1;
  Index const wanted = clamp<Index>(suggested, 512, 1 << 14);
  Index const threads = exec.concurrency();
  return ceil_div(rows, round_up(ceil_div(rows, wanted), threads));
}

template <class T, bool General, class E>
void vote_on(E const& exec, Layout<E> const& forest, Features const& table, Votes const& votes) {
  char const* const name = "kernos::forest::vote";
  Index const splits = length(forest.memory.splits) / forest.trees;
  Index const row_bytes = table.columns * Index{sizeof(T)} + forest.outputs * Index{sizeof(double)};
  bool const large_trees = splits > Tuning<E>::cached_splits;
  Index const block =
      rows_of_block(exec, max(splits, Tuning<E>::cached_bytes / row_bytes), table.rows);
  Vote<E, T, General> const kernel{{static_cast<ForestArrays const&>(forest), votes},
                                   table,
                                   block,
                                   forest.kind_of_sets,
                                   large_trees,
                                   block * row_bytes > Tuning<E>::cached_bytes};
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
  if (table.is_sparse()) return vote_on_sparse_rows(exec, forest, table, votes);
  bool const general = forest.kind_of_sets != Sets::none ||
                       (forest.regression && forest.outputs > 1) || votes.entries != nullptr;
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
  template void predict(E const&, ForestLayout<E::memory_space> const&, TableRef const&,  \
                        ForestOutputs const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

// Breiman's permutation importance (2001), unscaled, as ranger reports it: for each tree, the rise
// of its error on the rows that it did not draw when one feature is shuffled among those rows.
//
// A shuffle can only change a row's leaf if the feature is tested on its path. So each row walks
// its path once, and walks again only where its new value would turn the other way. The rises are
// added as whole numbers, in any order.

#include "forest/out_of_bag.hpp"
#include "forest/scale.hpp"

namespace kernos::detail::forest {
namespace {

struct ShuffleFeatures {
  ForestArrays forest;
  Features table;
  double const* targets;
  double shrink, unit;
  Index* rises;  // for each feature
  Index tree = 0;
  std::uint64_t key = 0;
  std::uint32_t const* rows = nullptr;  // those out of the bag
  int count = 0;

  /// From 0 to 1.
  KOKKOS_FUNCTION double error(Index entry, Index row) const {
    if (forest.regression) {
      double sum = 0;
      for (Index k = 0; k < forest.outputs; ++k) {
        sum += square(forest.entry_values[entry * forest.outputs + k] * shrink -
                      targets[row * forest.outputs + k] * shrink);
      }
      return min(sum / static_cast<double>(forest.outputs), 1.0);
    }
    Index best = entry;
    while ((forest.entry_tags[entry] & last_entry) == 0) {
      ++entry;
      best = forest.entry_values[entry] > forest.entry_values[best] ? entry : best;
    }
    return (forest.entry_tags[best] >> 2) != targets[row];
  }

  /// The error of a row with one value replaced; NaN unless its path still goes through `link`.
  KOKKOS_FUNCTION double error_with(Index row, Index feature, double value, int link) const {
    ForestRoot const root = forest.roots[tree];
    ForestTree const splits = forest.tree(root);
    bool passed = link < 0;
    std::int32_t at = root.link;
    while (at >= 0) {
      passed |= at == link;
      Index const tested = splits.splits[at].feature();
      at = splits.child(at, tested == feature ? value : table.look_up(row, tested));
    }
    return passed ? error(root.first_entry + ~at, row) : not_a_number;
  }

  KOKKOS_FUNCTION void operator()(Index i) const {
    Index const row = rows[i];
    double const before = error_with(row, -1, 0, -1);
    ForestTree const splits = forest.tree(forest.roots[tree]);
    for (std::int32_t link = forest.roots[tree].link; link >= 0;) {
      Index const feature = splits.splits[link].feature();
      int const other = shuffled(philox(key, feature, 2).low, static_cast<int>(i), count);
      double const value = table.look_up(rows[other], feature);
      std::int32_t const next = splits.child(link, table.look_up(row, feature));
      double const rise =
          splits.child(link, value) != next ? error_with(row, feature, value, link) - before : 0;
      if (rise > 0 || rise < 0)
        Kokkos::atomic_add(rises + feature, static_cast<Index>(rise * unit));
      link = next;
    }
  }
};

/// A power of two that brings the difference of any two targets of one output below 1.
template <class E>
double shrink_for_errors(E const& exec, Training const& training) {
  double const* const targets = training.targets;
  Index const outputs = training.outputs;
  double const largest = -min_of<double>(
      exec, "kernos::forest::target_range", training.features.rows * outputs,
      KOKKOS_LAMBDA(Index i) { return -std::abs(targets[i] / 2 - targets[i % outputs] / 2); });
  return largest > 0 ? shrink_for(largest) / 4 : 1;
}

}  // namespace

template <class E>
std::vector<double> out_of_bag_importance(E const& exec, Workspace& workspace,
                                          Layout<E> const& forest, Training const& training,
                                          Index first_tree) {
  Index const rows = training.features.rows, columns = forest.n_features,
              words = ceil_div(rows, 32);
  auto* const drawn = workspace.take<std::uint32_t>(exec, "kernos::forest::drawn", words);
  auto* const left_out = workspace.take<std::uint32_t>(exec, "kernos::forest::left_out", rows);
  ShuffleFeatures kernel{static_cast<ForestArrays const&>(forest),
                         training.features,
                         training.targets,
                         forest.regression ? shrink_for_errors(exec, training) : 1,
                         power_of_two(62 - bit_width(rows)),
                         workspace.take<Index>(exec, "kernos::forest::rises", columns)};
  kernel.rows = left_out;
  std::vector<double> importance(columns);
  std::vector<Index> rises(columns);
  double trees = 0;
  for (; kernel.tree < forest.trees; ++kernel.tree) {
    mark_drawn(exec, training.bootstrap, first_tree + kernel.tree, 1, 0, words, drawn);
    auto const is_out = KOKKOS_LAMBDA(Index row) { return (drawn[row / 32] >> row % 32 & 1) == 0; };
    kernel.count = static_cast<int>(scan(
        exec, "kernos::forest::left_out", Cheap{rows}, is_out,
        KOKKOS_LAMBDA(Index row, Index before) {
          if (is_out(row)) left_out[before] = static_cast<std::uint32_t>(row);
        }));
    if (kernel.count == 0) continue;
    kernel.key = root_key(training.bootstrap.seed, first_tree + kernel.tree);
    fill(exec, kernel.rises, columns);
    for_each(exec, "kernos::forest::shuffle_features", kernel.count, kernel);
    download(exec, kernel.rises, columns, rises.data());
    for (Index j = 0; j < columns; ++j)
      importance[j] += static_cast<double>(rises[j]) / kernel.count;
    trees += 1;
  }
  for (double& mean : importance) mean = mean / trees / kernel.unit / kernel.shrink / kernel.shrink;
  return importance;
}

#define KERNOS_INSTANTIATE(E)                                                                \
  template std::vector<double> out_of_bag_importance(E const&, Workspace&, Layout<E> const&, \
                                                     Training const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

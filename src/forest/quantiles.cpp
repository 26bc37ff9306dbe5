// Quantile regression forests (Meinshausen 2006), in the form of ranger (Wright and Ziegler 2017):
// each leaf keeps the targets of one of its rows, drawn by weight. The leaves that a row reaches
// thus give a sample, with a value from each tree, of Meinshausen's weighted distribution.
// Small leaves share their draws (layout.cpp).
//
// Of n values the k-th lowest stands for the quantile k / (n + 1), which is the chance that one
// more draw falls below it. An interval thus covers what it says, even with few trees.

#include "forest/votes.hpp"

namespace kernos::detail {
namespace forest {
namespace {

/// Moves the values below the pivot to the front, and returns where they end. No branch depends on
/// the values.
KOKKOS_FORCEINLINE_FUNCTION Index move_lower(double* values, Index begin, Index end, double pivot,
                                             bool or_equal) {
  Index lower = begin;
  for (Index i = begin; i < end; ++i) {
    double const value = values[i];
    values[i] = values[lower];
    values[lower] = value;
    lower += (value < pivot) | (or_equal & (value == pivot));
  }
  return lower;
}

/// Hoare's selection: puts the value of that rank in its place, with no lower one after it.
KOKKOS_INLINE_FUNCTION double select(double* values, Index n, Index rank) {
  for (Index begin = 0, end = n; end - begin > 1;) {
    double const a = values[begin], b = values[(begin + end) / 2], c = values[end - 1];
    double const pivot = clamp(a, min(b, c), max(b, c));
    Index split = move_lower(values, begin, end, pivot, false);
    if (split == begin) {
      split = move_lower(values, begin, end, pivot, true);
      if (rank < split) break;
    }
    (rank < split ? end : begin) = split;
  }
  return values[rank];
}

KOKKOS_INLINE_FUNCTION double quantile_of(double* values, Index n, double quantile) {
  auto const last = static_cast<double>(n - 1);
  double const place = clamp(quantile * (last + 2) - 1, 0.0, last);
  auto const rank = static_cast<Index>(place);
  double const low = select(values, n, rank), part = place - static_cast<double>(rank);
  if (part == 0) return low + 0.0;
  double high = infinity;
  for (Index i = rank + 1; i < n; ++i) high = min(values[i], high);
  return clamp(low + (high / 2 - low / 2) * part * 2, low, high) + 0.0;
}

}  // namespace
}  // namespace forest

template <class E>
void predict_quantiles(E const& exec, ForestLayout<typename E::memory_space> const& forest,
                       TableRef const& table, std::vector<double> const& quantiles,
                       ArrayRef const& result) {
  char const* const call = "kernos::ForestPredictor";
  Region const region(call);
  require<DataError>(forest.regression, call, ": a forest of classes has no quantiles");
  require<DataError>(forest.entry_draws != nullptr, call,
                     ": this forest's leaves keep no targets for quantiles; fit it again");
  require<OptionError>(!quantiles.empty(), call, ": there are no quantiles; expected 1 or more");
  for (double const quantile : quantiles) {
    require<OptionError>(quantile >= 0 && quantile <= 1, call, ": quantiles has ", quantile,
                         "; expected numbers from 0 to 1");
  }
  require_matrix(call, "table", table, "a sample");
  Index const rows = table.extent[0], outputs = forest.outputs, trees = forest.trees;
  Index const count = std::ssize(quantiles);
  require_shape(call, "table", table, {{rows, forest.n_features}});
  require_real(call, "result", result);
  require_shape(
      call, "result", result,
      {outputs == 1 && result.rank != 3 ? Shape{rows, count} : Shape{rows, outputs, count}});

  Workspace workspace(Lifetime::call);
  auto const features = forest::features_of(exec, workspace, call, table);
  PackedOutput<double, E> const packed(exec, "kernos::forest::quantiles", result);
  auto* const wanted = workspace.take<double>(exec, "kernos::forest::wanted", count);
  transfer(exec, quantiles.data(), count * Index{sizeof(double)}, wanted, Towards::device);
  Index const batch = forest::rows_of_buffer(rows, trees * (outputs + 1));
  auto* const entries = workspace.take<Index>(exec, "kernos::forest::entries", batch * trees);
  auto* const samples =
      workspace.take<double>(exec, "kernos::forest::draws", batch * outputs * trees);
  double const* const draws = forest.entry_draws;
  std::int32_t const* const pooled = forest.entry_tags;  // in regression, the ways to drawn leaves
  for (Index first = 0; first < rows; first += batch) {
    Index const n = min(batch, rows - first);
    double* const out = packed.view.data() + first * outputs * count;
    forest::vote(exec, forest, features.some_rows(first, n),
                 {.means = nullptr, .entries = entries});
    for_each(
        exec, "kernos::forest::quantiles", n * outputs, KOKKOS_LAMBDA(Index item) {
          double* const sample = samples + item * trees;
          Index const* const reached = entries + item / outputs * trees;
          for (Index tree = 0, output = item % outputs; tree < trees; ++tree)
            sample[tree] = draws[(reached[tree] + pooled[reached[tree]]) * outputs + output];
          for (Index q = 0; q < count; ++q)
            out[item * count + q] = forest::quantile_of(sample, trees, wanted[q]);
        });
  }
  packed.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                                      \
  template void predict_quantiles(E const&, ForestLayout<E::memory_space> const&, TableRef const&, \
                                  std::vector<double> const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

#include <cmath>
#include <utility>

#include "core/radix_sort.hpp"
#include "forest/score.hpp"

namespace kernos::detail {
namespace forest {
namespace {

constexpr char const* call = "kernos::fit_forest";
constexpr Index max_rows = Index{1} << 30;
constexpr Index max_classes = Index{1} << 20;

Rules rules_of(ForestOptions const& options, Index features) {
  auto const within = [](char const* name, Index value, Index low,
                         Index high = std::numeric_limits<int>::max()) {
    require<OptionError>(value >= low, call, ": ", name, " is ", value, "; expected ", low,
                         " or more");
    require<OptionError>(value <= high, call, ": ", name, " is ", value, "; expected at most ",
                         high);
  };
  within("n_estimators", options.n_estimators, 1);
  within("first_tree", options.first_tree, 0, options.n_estimators);
  within("max_depth", options.max_depth, -1);
  within("max_features", options.max_features, 0, features);
  within("min_samples_split", options.min_samples_split, 2);
  within("min_samples_leaf", options.min_samples_leaf, 1);
  within("max_bins", options.max_bins, 2, 255);
  return {options.max_depth,
          options.max_features > 0 ? options.max_features : static_cast<int>(std::sqrt(features)),
          options.min_samples_split, options.min_samples_leaf};
}

template <class E>
void refuse_infinities(E const& exec, Features<E> const& table) {
  Index const row = find_first(
      exec, "kernos::forest::check_table", table.rows, KOKKOS_LAMBDA(Index i) {
        bool infinite = false;
        for (Index column = 0; column < table.columns; ++column)
          infinite |= std::abs(table(i, column)) == infinity;
        return infinite;
      });
  if (row < 0) return;
  Index const column = find_first(
      exec, "kernos::forest::check_table", table.columns,
      KOKKOS_LAMBDA(Index j) { return std::abs(table(row, j)) == infinity; });
  throw DataError(concat(call, ": table is infinite in row ", row, ", column ", column,
                         "; expected a finite value or NaN"));
}

/// Lists the classes in rising order, and returns each row's place in that list.
template <class E>
Vector<std::int32_t, E> encode_classes(E const& exec, ArrayRef const& given,
                                       std::vector<std::int32_t>& classes) {
  auto const labels = packed_classes(exec, call, "labels", given);
  Index const n = length(labels);
  auto keys = allocate<std::uint32_t>(exec, "kernos::forest::label_keys", n);
  for_each(
      exec, "kernos::forest::label_keys", n,
      KOKKOS_LAMBDA(Index i) { keys(i) = static_cast<std::uint32_t>(labels(i)) ^ 1U << 31; });
  auto const rows = radix_sort(exec, keys, 32);
  auto const codes = allocate<std::int32_t>(exec, "kernos::forest::codes", n);
  auto const distinct = allocate<std::int32_t>(exec, "kernos::forest::classes", n);
  auto const is_new = KOKKOS_LAMBDA(Index i) { return i == 0 || keys(i) != keys(i - 1); };
  Index const count = scan(
      exec, "kernos::forest::encode", n, is_new, KOKKOS_LAMBDA(Index i, Index before) {
        if (is_new(i)) distinct(before++) = labels(rows(i));
        codes(rows(i)) = static_cast<std::int32_t>(before - 1);
      });
  require<DataError>(count <= max_classes, call, ": labels has ", count,
                     " classes; the limit is 2^20");
  classes = to_host(exec, slice(distinct, 0, count));
  return codes;
}

/// Draws the rows of as many trees as first_sample has room for, and puts their roots on the level.
template <class E>
void plant(E const& exec, Growth<E> const& growth, Vector<std::int32_t, E> const& codes,
           ForestOptions const& options, Index first_tree,
           Vector<std::uint32_t, E> const& first_sample, Level<E> const& level) {
  Index const rows = growth.features.rows, trees = length(first_sample) - 1,
              pairs = ceil_div(rows, 2);
  std::uint64_t const seed = options.seed;
  auto const drawn = slice(growth.entries, 0, trees * rows);  // free until the trees grow
  fill(exec, drawn, options.bootstrap ? 0 : 1);
  for_each(
      exec, "kernos::forest::bootstrap", options.bootstrap ? trees * pairs : 0,
      KOKKOS_LAMBDA(Index i) {
        Index const tree = i / pairs, pair = i % pairs;
        auto const bits = bootstrap_bits(seed, first_tree + tree, pair);
        Kokkos::atomic_add(&drawn(tree * rows + below(bits.low, rows)), 1);
        if (2 * pair + 1 < rows)
          Kokkos::atomic_add(&drawn(tree * rows + below(bits.high, rows)), 1);
      });
  Index const samples = scan(
      exec, "kernos::forest::samples", trees * rows + 1,
      KOKKOS_LAMBDA(Index i) { return i < trees * rows && drawn(i) > 0; },
      KOKKOS_LAMBDA(Index i, Index before) {
        auto const row = static_cast<std::uint32_t>(i) % static_cast<std::uint32_t>(rows);
        if (row == 0) first_sample(i / rows) = static_cast<std::uint32_t>(before);
        if (i < trees * rows && drawn(i) > 0) growth.samples(before) = {row, drawn(i), codes(row)};
      });
  fill(exec, slice(growth.entries, 0, 2 * samples), unused_slot);
  fill(exec, level.counts, 0);
  for_each(
      exec, "kernos::forest::plant", trees, KOKKOS_LAMBDA(Index tree) {
        std::uint32_t const begin = first_sample(tree);
        level.add({root_key(seed, first_tree + tree), begin, first_sample(tree + 1) - begin,
                   2 * begin, 0});
      });
}

template <class E>
void grow(E const& exec, Growth<E> const& growth, Level<E> level, Level<E> next) {
  for (bool more = true; more; std::swap(level, next)) {
    auto const counts = to_host(exec, level.counts);
    grow_subtrees(exec, growth, level, counts[1]);
    fill(exec, next.counts, 0);
    split_large_nodes(exec, growth, level, counts[0], next);
    more = counts[0] > 0;
  }
}

/// Enough trees to keep every core busy from the roots down, within a few GB.
template <class E>
Index trees_per_batch(E const& exec, Index rows, Index trees) {
  Index const most = (Index{1} << 25) / rows;
  Index const threads = exec.concurrency();
  Index const wanted = is_gpu<E> ? most : greater(threads, (threads << 17) / rows);
  Index const batches = ceil_div(trees, greater<Index>(1, lesser(wanted, most)));
  return ceil_div(trees, batches);
}

}  // namespace
}  // namespace forest

template <class E>
Forest fit_forest(E const& exec, ArrayRef const& table, ArrayRef const& labels,
                  ForestOptions const& options) {
  using namespace forest;
  Region const region(call);
  require_matrix(call, "table", table, "a sample");
  Index const rows = table.extent[0], columns = table.extent[1];
  require<DataError>(rows >= 1 && rows <= max_rows && columns >= 1 && columns <= max_rows, call,
                     ": table is ", to_string(shape_of(table)),
                     "; expected 1 to 2^30 rows and columns");
  require_shape(call, "labels", labels, {{rows}});
  Rules const rules = rules_of(options, columns);
  auto const features = features_of(exec, table);
  refuse_infinities(exec, features);
  Forest result{columns, {}, {}};
  auto const codes = encode_classes(exec, labels, result.classes);
  if (options.first_tree == options.n_estimators) return result;

  Index const batch = trees_per_batch(exec, rows, options.n_estimators - options.first_tree);
  auto const terms = options.criterion == Criterion::entropy
                         ? allocate<double>(exec, "kernos::forest::entropy_terms", rows + 1)
                         : Vector<double, E>();
  for_each(
      exec, "kernos::forest::entropy_terms", length(terms),
      KOKKOS_LAMBDA(Index c) { terms(c) = entropy_term(c); });
  Growth<E> const growth{features,
                         make_bins(exec, features, options.max_bins),
                         static_cast<int>(result.classes.size()),
                         rules,
                         terms,
                         allocate<Sample>(exec, "kernos::forest::samples", 2 * batch * rows),
                         allocate<Slot>(exec, "kernos::forest::slots", 2 * batch * rows),
                         allocate<std::int32_t>(exec, "kernos::forest::entries", 2 * batch * rows)};
  auto const new_level = [&] {
    return Level<E>{
        allocate<Task>(exec, "kernos::forest::level", batch * (2 * rows / exact_node_rows + 1)),
        allocate<int>(exec, "kernos::forest::level_counts", 2)};
  };
  Level<E> const level = new_level(), next = new_level();

  for (Index first = options.first_tree; first < options.n_estimators; first += batch) {
    auto const first_sample = allocate<std::uint32_t>(
        exec, "kernos::forest::first_sample", lesser(batch, options.n_estimators - first) + 1);
    plant(exec, growth, codes, options, first, first_sample, level);
    grow(exec, growth, level, next);
    collect_trees(exec, growth, first_sample, result);
    if (options.progress) options.progress(result);
  }
  return result;
}

#define KERNOS_INSTANTIATE(E) \
  template Forest fit_forest(E const&, ArrayRef const&, ArrayRef const&, ForestOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

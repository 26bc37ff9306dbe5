// Fits a random forest (Breiman 2001) of CART trees (Breiman, Friedman, Olshen and Stone 1984).
// Trees grow in batches that fit the workspace. For each batch we draw the bootstrap samples, split
// the large nodes level by level, grow the small nodes into whole subtrees, and copy the trees out.
//
// A tree depends only on the data, the options and its own number: its random choices are
// counter-based (draws.hpp), its sums are exact (scale.hpp), and its nodes have fixed slots
// (growth.hpp). The size of a batch and the order of the work queues therefore cannot change it.

#include <cmath>
#include <utility>

#include "forest/growth.hpp"
#include "forest/options.hpp"
#include "forest/scheduling.hpp"

namespace kernos::detail {
namespace forest {
namespace {

constexpr char const* call = "kernos::fit_forest";

Rules rules_of(ForestOptions const& options, Index rows, Index columns) {
  Index const features = count_of(with_defaults(options).max_features, columns);
  require<OptionError>(features <= columns, call, ": max_features is ", features,
                       "; expected at most ", columns, ", the number of features");
  auto const least_rows = [&](CountOrShare const& amount, Index least) {
    return static_cast<int>(
        clamp<Index>(count_of(amount, rows, true), least, std::numeric_limits<int>::max()));
  };
  return {options.max_depth, static_cast<int>(features), least_rows(options.min_samples_split, 2),
          least_rows(options.min_samples_leaf, 1)};
}

/// How the workspace is shared out.
struct Plan {
  Index samples = 0;      // the most that a tree can have
  Index large_nodes = 0;  // the most on one level of a tree
  bool binned = false;
  Index trees = 0, nodes_at_once = 0;
  Index sort_bytes = 0;  // for binning, which is over before the trees take their part
  Index feature_parallel_words = 0;
};

template <class E>
Plan plan_for(E const& exec, Training const& training, ForestOptions const& options,
              Rules const& rules) {
  Features const& table = training.features;
  Plan plan;
  plan.samples = training.active.count;
  if (options.bootstrap) plan.samples = min(plan.samples, training.bootstrap.draws);
  plan.large_nodes = plan.samples / exact_node_rows + 1;
  plan.binned = options.splitter == Splitter::binned && plan.samples > exact_node_rows;

  constexpr Index per_sample = 2 * (sizeof(Sample) + sizeof(Slot) + 4) + 4;
  constexpr Index per_large_node = 3 * sizeof(Task);
  Index const per_tree = per_sample * plan.samples + per_large_node * plan.large_nodes +
                         4 * table.rows + bytes_of_collecting<E>(plan.samples, table.columns);
  Index const per_node = bytes_of_class_tables<E>(std::ssize(training.classes));
  Index const limits = plan.binned ? bytes_of_limits(training, options.max_bins) : 0;
  Index const sorting = plan.binned ? least_sort_bytes_per_row * training.active.count : 0;
  Index const least = per_node + max(per_tree, sorting);
  Index const free = workspace_allowed<E>(call, options, limits + least) - limits;
  plan.sort_bytes = min<Index>(free, 1 << 28);
  plan.nodes_at_once =
      per_node > 0 ? min<Index>(1 + (free - least) / 4 / per_node, 4096) : max_rows;

  // A CPU wants just enough trees to keep every core busy from the roots down.
  Index const most =
      min((free - plan.nodes_at_once * per_node) / per_tree, max_rows / plan.samples);
  Index const wanted =
      is_gpu<E> ? most : exec.concurrency() * max<Index>(1, (1 << 17) / table.rows);
  plan.trees = min(min(wanted, most), Index{options.n_estimators - options.first_tree});
  if (is_gpu<E> && !plan.binned && plan.samples > Tuning<E>::narrow_team_rows) {
    Index const left = free - plan.nodes_at_once * per_node - plan.trees * per_tree;
    Index const each_feature = 5 * plan.trees * plan.samples;
    plan.feature_parallel_words = min(left / 8, each_feature * min(rules.max_features - 1, 64));
  }
  return plan;
}

template <class E>
Scoring scoring_of(E const& exec, Workspace& workspace, Training const& training,
                   ForestOptions const& options) {
  auto const criterion = options.criterion.value_or(
      options.task == ForestTask::regression ? Criterion::squared_error : Criterion::gini);
  Index const total = options.bootstrap ? training.bootstrap.draws : training.features.rows;
  bool const counts = options.bootstrap || training.weights == nullptr;
  if (criterion != Criterion::entropy || !counts || total > training.features.rows)
    return {criterion, nullptr};
  auto* const terms = workspace.take<double>(exec, "kernos::forest::entropy", total + 1);
  for_each(
      exec, "kernos::forest::entropy", total + 1,
      KOKKOS_LAMBDA(Index c) { terms[c] = entropy_term(static_cast<double>(c)); });
  return {criterion, terms};
}

/// Grows trees a batch at a time, and reuses its memory for every batch.
template <class E>
class TreeBatch {
 public:
  TreeBatch(E const& exec, Ranks& ranks, Workspace& workspace, Training const& training,
            ForestOptions const& options, Rules const& rules)
      : exec_(exec),
        workspace_(workspace),
        training_(training),
        seed_(options.seed),
        plan_(plan_for(exec, training, options, rules)) {
    Index const samples = plan_.trees * plan_.samples, large = plan_.trees * plan_.large_nodes;
    Bins const bins = plan_.binned ? make_bins(exec, ranks, workspace, training, options.max_bins,
                                               rules.max_features, plan_.sort_bytes)
                                   : Bins{};
    growth_ = {training.features,
               training.any_missing,
               bins,
               find_sparse_columns(exec, workspace, training, bins),
               static_cast<int>(training.classes.size()),
               rules,
               scoring_of(exec, workspace, training, options),
               options.bootstrap ? nullptr : training.weights,
               shrink_for(training.largest_target),
               plan_.samples,
               {take<Sample>("kernos::forest::samples", samples),
                take<Sample>("kernos::forest::partitioned_samples", samples)},
               take<Slot>("kernos::forest::slots", 2 * samples),
               take<std::int32_t>("kernos::forest::node_numbers", 2 * samples)};
    queues_ = {take<Task>("kernos::forest::level", large),
               take<Task>("kernos::forest::postponed", large),
               take<std::uint32_t>("kernos::forest::small_nodes", samples),
               take<int>("kernos::forest::queue_lengths", 3)};
    level_ = take<Task>("kernos::forest::other_level", large);
    sizes_ = take<std::uint32_t>("kernos::forest::tree_sizes", plan_.trees);
  }

  Index capacity() const { return plan_.trees; }

  /// Grows the trees with these numbers, of which there may be at most capacity().
  std::vector<DecisionTree> grow(Interval numbers) {
    Index const trees = numbers.size();
    std::pair<Splitters, Index> const stages[] = {
        {Splitters::many_teams, rows_for_sharing(exec_, growth_, trees)},
        {Splitters::wide_team, rows_for_narrow_teams<E>(growth_)},
        {Splitters::narrow_team, 0}};
    fill(exec_, queues_.counts, 3);
    queues_.postponed_rows = static_cast<std::uint32_t>(stages[0].second);
    draw_samples(exec_, workspace_, growth_, training_, seed_, numbers.begin, trees, sizes_,
                 queues_);
    for (auto const& [by, postponed_rows] : stages) split_stage(by, postponed_rows);
    grow_subtrees(exec_, growth_, queues_.small, take_length(Queues::of_small));
    Forest grown;
    collect_trees(exec_, workspace_, growth_, sizes_, trees, grown);
    return std::move(grown.trees);
  }

 private:
  /// Leaves the queue empty.
  int take_length(Queues::Count queue) const {
    int count = 0;
    download(exec_, queues_.counts + queue, 1, &count);
    if (count > 0) fill(exec_, queues_.counts + queue, 1);
    return count;
  }

  /// Splits what the stage before has postponed, and the descendants of more than `postponed_rows`.
  void split_stage(Splitters by, Index postponed_rows) {
    auto* const spare =
        take<std::uint64_t>("kernos::forest::feature_parallel", plan_.feature_parallel_words);
    bool const first = by == Splitters::many_teams;
    if (!first) std::swap(queues_.large, queues_.postponed);
    queues_.postponed_rows = static_cast<std::uint32_t>(postponed_rows);
    for (int n = take_length(first ? Queues::of_large : Queues::of_postponed); n > 0;
         n = take_length(Queues::of_large)) {
      std::swap(level_, queues_.large);
      Level const level{level_, n, by, spare, plan_.feature_parallel_words};
      first ? split_shared_nodes(exec_, workspace_, growth_, level, queues_)
            : split_large_nodes(exec_, workspace_, growth_, level, plan_.nodes_at_once, queues_);
    }
  }

  template <class T>
  T* take(char const* name, Index n) {
    return workspace_.take<T>(exec_, name, n);
  }

  E const& exec_;
  Workspace& workspace_;
  Training const& training_;
  std::uint64_t seed_;
  Plan plan_;
  Growth growth_{};
  Queues queues_{};
  Task* level_ = nullptr;
  std::uint32_t* sizes_ = nullptr;
};

}  // namespace

template <class E>
Forest fit_distributed(E const& exec, RankGroup const& rank_group, TrainingArrays const& data,
                       ForestOptions const& options) {
  Region const region(call);
  check_options(options);
  check_shapes(call, data);
  Rules const rules = rules_of(options, data.table.extent[0], data.table.extent[1]);
  Workspace workspace;
  Training const training = prepare_training(exec, workspace, call, data, options);
  Forest result{
      options.task, training.features.columns,         training.classes, {}, options.first_tree,
      options.seed, data.table.type == ScalarType::f64};
  if (options.first_tree == options.n_estimators) return result;

  TreeBatch<E> batch(exec, rank_group.ranks, workspace, training, options, rules);
  schedule_trees(
      rank_group, options, batch.capacity(), [&](Interval trees) { return batch.grow(trees); },
      result);
  return result;
}

}  // namespace forest

template <class E>
Forest fit_forest(E const& exec, TrainingArrays const& data, ForestOptions const& options) {
  return forest::fit_distributed(exec, {Ranks::alone()}, data, options);
}

#define KERNOS_INSTANTIATE(E)                                                           \
  template Forest forest::fit_distributed(E const&, forest::RankGroup const&,           \
                                          TrainingArrays const&, ForestOptions const&); \
  template Forest fit_forest(E const&, TrainingArrays const&, ForestOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

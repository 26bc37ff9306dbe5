// Fits a random forest (Breiman 2001) of CART trees (Breiman, Friedman, Olshen and Stone 1984).
// Trees grow in batches that fit the workspace. For each batch we draw the bootstrap samples, split
// the large nodes level by level, grow the small nodes into whole subtrees, and copy the trees out.
//
// A tree depends only on the data, the options and its own number: its random choices are
// counter-based (draws.hpp), its sums are exact (scale.hpp), and its nodes have fixed slots
// (growth.hpp). The size of a batch and the order of the work queues therefore cannot change it.

#include <cmath>
#include <utility>

#include "core/parallel/team.hpp"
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
  Index sort_bytes = 0;    // for binning, which is over before the trees take their part
  bool postpones = false;  // whether a third queue holds nodes for narrow teams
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
  plan.postpones = is_gpu<E> && !plan.binned;

  constexpr Index per_sample = 2 * (sizeof(Sample) + sizeof(Slot) + 4) + 4;
  Index const per_large_node = (plan.postpones ? 3 : 2) * Index{sizeof(Task)};
  Index const per_tree = per_sample * plan.samples + per_large_node * plan.large_nodes +
                         4 * table.rows + bytes_of_collecting<E>(plan.samples, table.columns);
  Index const per_node = bytes_of_class_tables<E>(std::ssize(training.classes));
  Index const limits = plan.binned ? bytes_of_limits(training, options.max_bins) : 0;
  Index const sorting = plan.binned ? least_sort_bytes_per_row * training.active.count : 0;
  Index const least = per_node + max(per_tree, sorting);
  Index const free = workspace_allowed(call, options, limits + least) - limits;
  plan.sort_bytes = min<Index>(free, 1 << 28);
  plan.nodes_at_once =
      per_node > 0 ? min<Index>(1 + (free - least) / 4 / per_node, 4096) : max_rows;

  // A CPU wants just enough trees to keep every core busy from the roots down.
  Index const most =
      min((free - plan.nodes_at_once * per_node) / per_tree, max_rows / plan.samples);
  Index const wanted =
      is_gpu<E> ? most : exec.concurrency() * max<Index>(1, (1 << 17) / table.rows);
  plan.trees = min(min(wanted, most), Index{options.n_estimators - options.first_tree});
  if (plan.postpones && plan.samples > Tuning<E>::narrow_team_rows) {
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

/// A team draws one tree's bootstrap sample, lists the distinct rows in it, and queues the root.
template <class E>
struct BootstrapTree {
  using Workers = Team<E, Tuning<E>::tree_threads>;

  Growth growth;
  Queues queues;
  Bootstrap bootstrap;
  double const* targets;
  std::uint64_t seed;
  std::int32_t* all_counts;  // [tree, row]
  std::uint32_t* sizes;
  Index first_tree = 0;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const tree = first_tree + team.item(), rows = growth.features.rows;
    std::int32_t* const counts = all_counts + team.item() * rows;
    team.each(rows, [&](Index row) {
      counts[row] =
          bootstrap.draws == 0 && (growth.row_weights == nullptr || growth.row_weights[row] > 0);
    });
    team.barrier();
    bootstrap.each_draw(team, tree, [&](Index row) { team.fetch_add(counts[row], 1); });
    team.barrier();

    auto const begin = static_cast<std::uint32_t>(team.item() * growth.tree_samples);
    std::uint32_t size = 0;
    for (Index row = team.rank(); row - team.rank() < rows; row += Workers::size) {
      int const count = row < rows ? counts[row] : 0;
      std::uint32_t more = 0;
      std::uint32_t const place = size + team.exclusive_sum(std::uint32_t{count > 0}, more);
      size += more;
      if (count > 0)
        growth.samples[0][begin + place] = {static_cast<std::uint32_t>(row), count, targets[row]};
    }
    team.each(2 * size, [&](std::uint32_t i) { growth.numbers[2 * begin + i] = unused_slot; });
    team.barrier();
    if (!team.leader()) return;
    sizes[team.item()] = size;
    queues.add(growth, {root_key(seed, tree), begin, size, 2 * begin, 0});
  }
};

/// Grows trees a batch at a time, and reuses its memory for every batch.
template <class E>
class TreeBatch {
 public:
  TreeBatch(E const& exec, Ranks& ranks, Workspace& workspace, Training const& training,
            ForestOptions const& options, Rules const& rules)
      : exec_(exec), workspace_(workspace), plan_(plan_for(exec, training, options, rules)) {
    Index const samples = plan_.trees * plan_.samples, large = plan_.trees * plan_.large_nodes;
    Growth const growth{training.features,
                        training.any_missing,
                        plan_.binned ? make_bins(exec, ranks, workspace, training, options.max_bins,
                                                 plan_.sort_bytes)
                                     : Bins{},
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
    Queues const queues{take<Task>("kernos::forest::level", large),
                        take<Task>("kernos::forest::postponed", plan_.postpones ? large : 0),
                        take<std::uint32_t>("kernos::forest::small_nodes", samples),
                        take<int>("kernos::forest::queue_lengths", 3),
                        plan_.postpones ? std::uint32_t{Tuning<E>::narrow_team_rows} : 0};
    other_level_ = take<Task>("kernos::forest::other_level", large);
    bootstrap_ = {growth,
                  queues,
                  training.bootstrap,
                  training.targets,
                  options.seed,
                  take<std::int32_t>("kernos::forest::draws", plan_.trees * training.features.rows),
                  take<std::uint32_t>("kernos::forest::tree_sizes", plan_.trees)};
  }

  Index capacity() const { return plan_.trees; }

  /// Grows the trees with these numbers, of which there may be at most capacity().
  std::vector<DecisionTree> grow(Interval numbers) {
    bootstrap_.first_tree = numbers.begin;
    Index const trees = numbers.size();
    Queues queues = bootstrap_.queues;
    fill(exec_, queues.counts, 3);
    for_each_team<BootstrapTree<E>::Workers::size>(exec_, "kernos::forest::bootstrap", trees, 0,
                                                   bootstrap_);
    split_levels(queues, length_of(Queues::of_large), false);
    queues.large = queues.postponed;
    queues.postponed_rows = 0;
    split_levels(queues, length_of(Queues::of_postponed), true);
    grow_subtrees(exec_, bootstrap_.growth, queues.small, length_of(Queues::of_small));
    Forest grown;
    collect_trees(exec_, workspace_, bootstrap_.growth, bootstrap_.sizes, trees, grown);
    return std::move(grown.trees);
  }

 private:
  int length_of(Queues::Count queue) const {
    int count = 0;
    download(exec_, bootstrap_.queues.counts + queue, 1, &count);
    return count;
  }

  /// Splits the n nodes in `queues.large`, and their descendants until none is queued there.
  void split_levels(Queues queues, int n, bool narrow) {
    auto* const spare =
        take<std::uint64_t>("kernos::forest::feature_parallel", plan_.feature_parallel_words);
    for (Task* level = other_level_; n > 0; n = length_of(Queues::of_large)) {
      std::swap(level, queues.large);
      fill(exec_, queues.counts + Queues::of_large, 1);
      split_large_nodes(exec_, workspace_, bootstrap_.growth,
                        {level, n, narrow, spare, plan_.feature_parallel_words},
                        plan_.nodes_at_once, queues);
    }
  }

  template <class T>
  T* take(char const* name, Index n) {
    return workspace_.take<T>(exec_, name, n);
  }

  E const& exec_;
  Workspace& workspace_;
  Plan plan_;
  BootstrapTree<E> bootstrap_{};
  Task* other_level_ = nullptr;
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

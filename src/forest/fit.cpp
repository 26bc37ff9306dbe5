// Fits a random forest (Breiman 2001) of CART trees (Breiman, Friedman, Olshen and Stone 1984).
// Trees grow in batches that fit the workspace. For each batch we draw the bootstrap samples, split
// the large nodes level by level, grow the small nodes into whole subtrees, and copy the trees out.
//
// A tree depends only on the data, the options and its own number: its random choices are
// counter-based (draws.hpp), its sums are exact (scale.hpp), and its nodes have fixed slots
// (growth.hpp). The size of a batch and the order of the work queues therefore cannot change it.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "forest/constraints.hpp"
#include "forest/growth.hpp"
#include "forest/options.hpp"
#include "forest/pruning.hpp"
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
  // A tree of n leaves is less than n deep.
  int const deepest = options.max_leaf_nodes - 1;
  bool const shallower = deepest >= 0 && (options.max_depth < 0 || deepest < options.max_depth);
  return {shallower ? deepest : options.max_depth, static_cast<int>(features),
          least_rows(options.min_samples_split, 2), least_rows(options.min_samples_leaf, 1)};
}

/// What the options and the data ask for beyond plain trees.
struct Demands {
  std::vector<int> levels;  // as count_levels gives them
  int most_levels = 0;
  bool monotonic = false;
  int vector_width = 0;   // as Vectors::width
  bool balances = false;  // each tree's sample
  double root_weight = 0;
  Pruning pruning;
  SparseColumns sparse;
};

/// The gain of a split that lowers a tree's mean impurity by 1, as scikit-learn counts that.
double gain_per_impurity(Training const& training, ForestOptions const& options,
                         double root_weight) {
  if (options.task != ForestTask::regression) return root_weight;
  double const shrink = shrink_for(training.largest_target);
  double const per_target = root_weight * static_cast<double>(training.outputs) * shrink;
  if (options.criterion == Criterion::poisson) return per_target / std::numbers::ln2;
  return options.criterion == Criterion::entropy ? per_target : per_target * shrink;
}

/// Also completes the rules.
template <class E>
Demands demands_of(E const& exec, Training const& training, ForestOptions const& options,
                   SparseColumns const& sparse, Rules& rules) {
  check_criterion(exec, call, training, options);
  Demands demands;
  demands.sparse = sparse;
  demands.levels = count_levels(exec, call, training.features, options);
  if (!demands.levels.empty()) demands.most_levels = std::ranges::max(demands.levels);
  demands.monotonic = is_monotonic(call, training, options);
  if (demands.monotonic || training.outputs > 1 || options.criterion == Criterion::poisson)
    demands.vector_width = static_cast<int>(max(training.outputs, std::ssize(training.classes)));
  demands.balances = options.bootstrap && options.class_weight.balanced_subsample;
  demands.root_weight = weight_of_root(exec, training, options);
  auto const gain_for = [&](double impurity) {
    return impurity > 0 ? impurity * gain_per_impurity(training, options, demands.root_weight) : 0;
  };
  demands.pruning = {options.max_leaf_nodes, gain_for(options.ccp_alpha)};
  rules.min_gain = gain_for(options.min_impurity_decrease);
  rules.min_weight_leaf = options.min_weight_fraction_leaf * demands.root_weight;
  return demands;
}

Index bytes_per_sample(Demands const& demands) {
  Index bytes = 2 * (sizeof(Sample) + sizeof(Slot) + 4) + 4;
  if (demands.most_levels > 0) bytes += Categories::bytes_per_sample(demands.most_levels);
  if (demands.vector_width > 0) bytes += Index{sizeof(double)} * (demands.vector_width + 1);
  return bytes + (demands.monotonic ? 2 * Index{sizeof(Bounds)} : 0);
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
              Rules const& rules, Demands const& demands) {
  Features const& table = training.features;
  Plan plan;
  plan.samples = training.active.count;
  if (options.bootstrap) plan.samples = min(plan.samples, training.bootstrap.draws);
  plan.large_nodes = demands.vector_width > 0 ? plan.samples : plan.samples / exact_node_rows + 1;
  plan.binned = options.splitter == Splitter::binned && plan.samples > exact_node_rows &&
                !demands.sparse.given();

  Index const per_sample = bytes_per_sample(demands);
  constexpr Index per_large_node = 3 * sizeof(Task);
  Index const per_tree = per_sample * plan.samples + per_large_node * plan.large_nodes +
                         (demands.balances ? 12 : 4) * table.rows +
                         bytes_of_collecting<E>(plan.samples, table.columns, training.outputs,
                                                demands.pruning.given());
  Index const per_node = bytes_of_class_tables<E>(std::ssize(training.classes));
  Index const limits = plan.binned ? bytes_of_limits(training, options.max_bins) : 0;
  Index const sorting = plan.binned ? least_sort_bytes(training) : 0;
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
  if (demands.balances) plan.trees = 1;
  bool const plain = demands.most_levels == 0 && demands.vector_width == 0;
  if (is_gpu<E> && plain && !plan.binned && plan.samples > Tuning<E>::narrow_team_rows) {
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
  bool const counts =
      options.bootstrap ? !options.class_weight.balanced_subsample : training.weights == nullptr;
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
            ForestOptions const& options, Rules const& rules, Demands const& demands)
      : exec_(exec),
        workspace_(workspace),
        training_(training),
        seed_(options.seed),
        demands_(demands),
        plan_(plan_for(exec, training, options, rules, demands)) {
    Index const samples = plan_.trees * plan_.samples, large = plan_.trees * plan_.large_nodes;
    // A rank that has sparse columns takes no part in the binning.
    Ranks& binners = ranks.sum(Index{demands.sparse.given()}) > 0 ? Ranks::alone() : ranks;
    Bins const bins = plan_.binned ? make_bins(exec, binners, workspace, training, options.max_bins,
                                               rules.max_features, plan_.sort_bytes)
                                   : Bins{};
    auto* const first_samples = take<Sample>("kernos::forest::samples", samples);
    if (demands.balances)
      balanced_weights_ = take<double>("kernos::forest::balanced_weights", training.features.rows);
    growth_ = {training.features,
               training.any_missing,
               bins,
               demands.sparse,
               static_cast<int>(training.classes.size()),
               rules,
               scoring_of(exec, workspace, training, options),
               options.bootstrap ? balanced_weights_ : training.weights,
               shrink_for(training.largest_target),
               plan_.samples,
               {first_samples, demands.sparse.given()
                                   ? first_samples
                                   : take<Sample>("kernos::forest::partitioned_samples", samples)},
               take<Slot>("kernos::forest::slots", 2 * samples),
               take<std::int32_t>("kernos::forest::node_numbers", 2 * samples),
               training.targets,
               static_cast<int>(training.outputs),
               take_categories(samples),
               take_vectors(samples, options.monotonic_cst)};
    queues_ = {take<Task>("kernos::forest::level", large),
               take<Task>("kernos::forest::postponed", large),
               take<std::uint32_t>("kernos::forest::small_nodes", samples),
               take<int>("kernos::forest::queue_lengths", 3)};
    if (growth_.vectors.given() || demands.sparse.given()) queues_.small_rows = 0;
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
    if (demands_.balances)
      balance_samples(exec_, workspace_, growth_, sizes_, demands_.root_weight, balanced_weights_);
    for (auto const& [by, postponed_rows] : stages) split_stage(by, postponed_rows);
    grow_subtrees(exec_, growth_, queues_.small, take_length(Queues::of_small));
    return finish(numbers);
  }

 private:
  Categories take_categories(Index samples) {
    if (demands_.most_levels == 0) return {};
    return {workspace_.keep(upload(exec_, "kernos::forest::levels", demands_.levels)),
            take<LevelSlot>("kernos::forest::level_slots", 3 * samples / 2),
            take<std::uint32_t>("kernos::forest::level_of_sample", samples),
            take<std::int32_t>("kernos::forest::sets",
                               samples * Categories::words_per_sample(demands_.most_levels)),
            workspace_.take_filled<Index>(exec_, "kernos::forest::set_words", 1)};
  }

  Vectors take_vectors(Index samples, std::vector<int> const& signs) {
    int const width = demands_.vector_width;
    if (width == 0) return {};
    Vectors vectors{width, take<double>("kernos::forest::terms", samples * (width + 1))};
    if (!demands_.monotonic) return vectors;
    vectors.signs = workspace_.keep(upload(exec_, "kernos::forest::signs", signs));
    vectors.bounds = take<Bounds>("kernos::forest::bounds", 2 * samples);
    return vectors;
  }

  std::vector<DecisionTree> finish(Interval numbers) {
    Pruning const& pruning = demands_.pruning;
    auto grown = collect_trees(exec_, workspace_, growth_, sizes_, numbers.size(), pruning.given());
    if (growth_.categories.given()) collect_sets(exec_, growth_.categories, demands_.levels, grown);
    Index const outputs = training_.classes.empty() ? training_.outputs : 0;
    if (outputs == 0 && demands_.monotonic) {
      for (auto& one : grown) list_both_classes(one.tree);
    }
    if (pruning.given()) {
      for_each_on_host(exec_, "kernos::forest::prune", numbers.size(), [&](Index i) {
        grown[i].tree = pruned(grown[i].tree, grown[i].notes, pruning, outputs,
                               root_key(seed_, numbers.begin + i));
      });
    }
    std::vector<DecisionTree> trees(grown.size());
    for (std::size_t i = 0; i < grown.size(); ++i) trees[i] = std::move(grown[i].tree);
    return trees;
  }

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
      if (first) {
        split_shared_nodes(exec_, workspace_, growth_, level, queues_);
      } else if (growth_.vectors.given()) {
        split_vector_nodes(exec_, growth_, level, queues_);
      } else {
        split_large_nodes(exec_, workspace_, growth_, level, plan_.nodes_at_once, queues_);
      }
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
  Demands const& demands_;
  Plan plan_;
  double* balanced_weights_ = nullptr;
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
  Rules rules = rules_of(options, data.table.extent[0], data.table.extent[1]);
  Workspace workspace;
  Training training = prepare_training(exec, workspace, call, data, options);
  SparseColumns const sparse = find_sparse_columns(exec, workspace, training, options);
  if (training.features.is_sparse() && !sparse.given())
    training.features = dense_copy(exec, workspace, training.features);
  Forest result{
      options.task, training.features.columns,         training.classes, {}, options.first_tree,
      options.seed, data.table.type == ScalarType::f64};
  result.n_outputs = training.outputs;
  result.has_quantiles = options.task == ForestTask::regression;
  Demands const demands = demands_of(exec, training, options, sparse, rules);
  if (options.first_tree == options.n_estimators) return result;

  TreeBatch<E> batch(exec, rank_group.ranks, workspace, training, options, rules, demands);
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

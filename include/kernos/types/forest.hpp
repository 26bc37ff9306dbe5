#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kernos/detail/array_ref.hpp>
#include <kernos/detail/option.hpp>

namespace kernos {

/// Whether a forest predicts classes or numbers.
enum class ForestTask { classification, regression };
/// What a split improves. The first two are for classes, and the others for regression.
enum class Criterion { gini, entropy, squared_error, poisson };
/// Whether large nodes try the gaps between bins, or those between all values.
enum class Splitter { binned, exact };

/// One tree, as a model file holds it. Nodes are in pre-order, so a left child follows its parent.
struct DecisionTree {
  std::vector<std::int32_t> feature;       ///< The feature that a node tests; -1 in a leaf.
  std::vector<double> threshold;           ///< A value up to this goes left.
  std::vector<std::uint8_t> missing_left;  ///< Whether NaN goes left.
  std::vector<std::int32_t> right;         ///< The right child; -1 in a leaf.

  /// Node i holds the entries [leaf_begin[i], leaf_begin[i + 1]). A leaf has one for each of its
  /// classes, or just one in regression; a split has none.
  std::vector<std::int32_t> leaf_begin;
  std::vector<std::int32_t> leaf_class;  ///< A place in Forest::classes, rising; 0 in regression.
  std::vector<double> leaf_value;        ///< That class's share, or a mean for each output.

  /// The features whose splits gain anything, in rising order.
  std::vector<std::int32_t> gain_feature;
  std::vector<double> gain_share;  ///< The share that each of those has of the tree's gain.

  /// For each entry, the weight of its leaf's training rows; none if that is not known.
  std::vector<float> leaf_weight = {};
  /// As leaf_value: the targets of one row of each leaf, drawn by weight, from which quantiles
  /// come. None if they equal the means.
  std::vector<double> leaf_draw = {};

  /// Node i has the levels [set_begin[i], set_begin[i + 1]), rising. If there are any, they go left
  /// and all other values right, whatever the threshold. A tree without such splits has neither.
  std::vector<std::int32_t> set_begin = {},
                            set_level = {};  ///< The levels that set_begin points into.

  bool operator==(DecisionTree const&) const = default;
};

/// What a table's columns and classes are called. Fitting leaves all of it empty; a model file
/// keeps it, and the command matches columns by it.
struct ForestNames {
  std::vector<std::string> features,  ///< A name for each feature, or none.
      classes;                        ///< A name for each class, or none.
  std::string target;                 ///< The name of what is predicted.
  /// For each feature that was text: the texts that its values 0, 1, ... stand for.
  std::map<std::int32_t, std::vector<std::string>> levels;
  std::vector<std::string> outputs = {};  ///< In place of the target, if there are several.

  bool operator==(ForestNames const&) const = default;
};

/// A trained forest, in host memory.
struct Forest {
  ForestTask task = ForestTask::classification;  ///< Whether it predicts classes or numbers.
  std::int64_t n_features = 0;                   ///< The columns of its table.
  std::vector<std::int32_t> classes;             ///< In rising order; none in regression.
  std::vector<DecisionTree> trees;               ///< In the order of their numbers.
  int first_tree = 0;                            ///< The number of the first of them.
  std::uint64_t seed = 0;                        ///< The seed that it was grown from.
  bool trained_on_float64 = false;               ///< Whether its table held doubles.
  ForestNames names = {};                        ///< What its columns and classes are called.
  std::int64_t n_outputs = 1;  ///< In regression, the numbers that it predicts for a row.
  bool has_quantiles = false;  ///< Whether its leaves have their draws.

  bool operator==(Forest const&) const = default;
};

/// Multiplies each row's weight. Give one of the three.
struct ClassWeight {
  bool balanced = false;                         ///< Every class then has the same total weight.
  std::map<std::int32_t, double> of_class = {};  ///< A class that is not listed has 1.
  bool balanced_subsample = false;  ///< Every class weighs the same in each tree's sample.
};

/// A number of rows or of features, as scikit-learn gives it: a count, or a part of them all.
struct CountOrShare {
  /// Only max_features may follow a rule.
  enum class Rule { sqrt, log2, all };

  /// Makes a count.
  CountOrShare(std::int64_t n = 0) : count(n) {}  // NOLINT(google-explicit-constructor)
  /// Makes a rule.
  CountOrShare(Rule how) : rule(how) {}  // NOLINT(google-explicit-constructor)
  /// Makes a share, which is above 0 and at most 1.
  static CountOrShare part(double of_all) {
    CountOrShare result;
    result.share = of_all;
    return result;
  }

  std::int64_t count = 0;       ///< The count, unless there is a share or a rule.
  std::optional<double> share;  ///< The share, if it is one.
  std::optional<Rule> rule;     ///< The rule, if it is one.

  bool operator==(CountOrShare const&) const = default;
};

/// The options of a fit, with scikit-learn's names and defaults. A count of 0 means the default.
struct ForestOptions {
  KERNOS_OPTION(ForestTask, task, ForestTask::classification, "What to predict",
                .choices = "classification|regression");
  KERNOS_OPTION(int, n_estimators, 100, "Trees", .least = 1);
  KERNOS_OPTION(std::optional<Criterion>, criterion, {},
                "What a split improves (default: gini, or squared_error in regression)",
                .choices = "gini|entropy|squared_error|poisson");
  KERNOS_OPTION(Splitter, splitter, Splitter::binned,
                "Whether large nodes try the gaps between bins, or between all values",
                .choices = "binned|exact");
  KERNOS_OPTION(int, max_bins, 255, "Bins for each feature", .least = 2, .most = 255);
  KERNOS_OPTION(int, max_depth, -1, "The root has depth 0; -1 is no limit", .least = -1);
  KERNOS_OPTION(CountOrShare, max_features, 0,
                "Features to try at each node (default: sqrt, or all in regression)",
                .choices = "sqrt|log2|all", .least = 0);
  KERNOS_OPTION(CountOrShare, min_samples_split, 2, "Rows that a node needs to be split",
                .least = 2);
  KERNOS_OPTION(CountOrShare, min_samples_leaf, 1, "Rows that each side of a split needs",
                .least = 1);
  KERNOS_OPTION(bool, bootstrap, true, "Resample the rows for each tree");
  KERNOS_OPTION(CountOrShare, max_samples, 0,
                "Rows that each tree draws (default: as many as there are)", .least = 0,
                .most = 1 << 30);
  KERNOS_OPTION(ClassWeight, class_weight, {}, "Multiplies the rows' weights");
  KERNOS_OPTION(std::uint64_t, seed, 0, "With the data and options, fixes the forest");
  /// Grows only the trees [first_tree, n_estimators); see join_forests.
  int first_tree = 0;
  KERNOS_OPTION(std::int64_t, workspace_bytes, 0,
                "Memory for the trees that grow at once; it changes no result (default: 4 GiB, "
                "half of a GPU's free memory up to 16 GiB, or what one tree needs)",
                .least = 0);
  KERNOS_OPTION(double, min_weight_fraction_leaf, 0,
                "Share of a tree's weight that each side of a split needs", .least = 0,
                .most = 0.5);
  KERNOS_OPTION(double, min_impurity_decrease, 0,
                "How far a split must lower the tree's mean impurity", .least = 0);
  KERNOS_OPTION(int, max_leaf_nodes, 0, "Keep only a tree's best splits, for so many leaves",
                .least = 0);
  KERNOS_OPTION(double, ccp_alpha, 0, "Prune branches that gain no more than this for each split",
                .least = 0);
  KERNOS_OPTION(std::vector<int>, monotonic_cst, {},
                "For each feature: 1 if the prediction may only rise with it, -1 only fall, or 0",
                .least = -1, .most = 1);
  KERNOS_OPTION(std::vector<int>, categorical_features, {},
                "The features, from 0, whose values are codes of categories", .least = 0);
  /// Called with the trees grown so far, after each batch of them.
  std::function<void(Forest const&)> progress = {};
};

/// What else to work out from the rows that a tree did not draw.
struct OutOfBagExtras {
  bool probability = false,  ///< Asks for OutOfBag::probability.
      importance = false;    ///< Asks for OutOfBag::importance.
};

/// The result of out_of_bag().
struct OutOfBag {
  double score = 0;                      ///< Accuracy or R²; NaN if no row has a prediction.
  std::int64_t rows_left_out = 0;        ///< The rows that every tree drew.
  std::vector<double> prediction;        ///< Each row's class or numbers; NaN for those left out.
  std::vector<double> probability = {};  ///< [rows, classes], if asked for
  /// If asked for: how far a tree's accuracy falls, or its mean squared error rises, when a feature
  /// is shuffled among the rows that it did not draw. For each feature, the mean over the trees.
  std::vector<double> importance = {};
};

/// The options of permutation_importance().
struct PermutationOptions {
  KERNOS_OPTION(int, n_repeats, 5, "Shuffles of each column", .least = 1);
  KERNOS_OPTION(std::uint64_t, seed, 0, "Fixes the shuffles");
  /// Called with the number of features that are done.
  std::function<void(std::int64_t)> progress = {};
};

/// How far the score falls when a column is shuffled: for each feature, over the repeats.
struct PermutationImportance {
  double score = 0;          ///< Accuracy or R², with nothing shuffled.
  std::vector<double> mean,  ///< The mean fall for each feature.
      deviation;             ///< Its standard deviation.
};

/// Appends the trees of `later`, whose first_tree must be the number after the last of `earlier`.
/// If both come from the same data and options, the result is the forest that one call gives.
/// Throws DataError if they differ in task, features, classes or seed, or are not consecutive.
Forest join_forests(Forest earlier, Forest later);

/// Returns each feature's share of a tree's gain, averaged over the trees that gain anything. All
/// are 0 if no tree does. Throws DataError if the forest is empty or malformed.
std::vector<double> impurity_importance(Forest const& forest);

namespace detail {

/// Nodes of at most this many rows are split on exact values, not on bins. It shapes the model.
inline constexpr int exact_node_rows = 64;

/// The codes of categories lie below this, so that a float holds them.
inline constexpr int max_levels = 1 << 24;
inline constexpr int max_outputs = 1 << 16;

/// The numbers that a forest gives for a row: a probability for each class, or the means.
inline std::int64_t outputs_of(Forest const& forest) {
  return forest.task == ForestTask::regression ? forest.n_outputs : std::ssize(forest.classes);
}

/// The largest float that is not above the threshold, so that no float32 value changes side.
float float_threshold(double threshold);

/// Throws a DataError unless the forest is safe to predict with.
void check_forest(Forest const& forest);

/// A table, which is dense or else compressed sparse rows. Of those, the base has only the shape
/// and the type.
struct TableRef : ArrayRef {
  TableRef(ArrayRef const& dense = {}) : ArrayRef(dense) {}  // NOLINT(google-explicit-constructor)

  /// Row i has the values [begin[i], begin[i + 1]), whose columns must rise.
  TableRef(ArrayRef const& begin, ArrayRef const& indices, ArrayRef const& stored,
           std::int64_t width)
      : ArrayRef{nullptr, stored.type, 2, {begin.size() - 1, width}},
        row_begin(begin),
        columns(indices),
        values(stored) {}

  bool is_sparse() const { return row_begin.given(); }

  ArrayRef row_begin, columns, values;
};

struct TrainingArrays {
  TableRef table;
  ArrayRef targets, weights = {};
};

/// Any of them may be left out.
struct ForestOutputs {
  ArrayRef prediction = {}, probability = {}, spread = {}, leaves = {};
};

}  // namespace detail
}  // namespace kernos

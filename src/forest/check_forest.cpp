#include <algorithm>
#include <cmath>
#include <functional>

#include <kernos/types/forest.hpp>

#include "core/check.hpp"

namespace kernos::detail {
namespace {

/// The first fault found, or nullptr.
char const* fault_in(DecisionTree const& tree, Forest const& forest) {
  auto const nodes = std::ssize(tree.feature);
  if (nodes == 0) return "has no nodes";
  if (std::ssize(tree.threshold) != nodes || std::ssize(tree.missing_left) != nodes ||
      std::ssize(tree.right) != nodes || std::ssize(tree.leaf_begin) != nodes + 1 ||
      tree.leaf_begin.front() != 0 || tree.leaf_begin.back() != std::ssize(tree.leaf_class) ||
      tree.leaf_weight.size() != tree.leaf_class.size()) {
    return "has arrays of unequal lengths";
  }

  std::vector<std::int64_t> pending{nodes};  // where each open subtree must end
  for (std::int64_t node = 0; node < nodes; ++node) {
    if (pending.empty()) return "has nodes that cannot be reached";
    auto const entries = std::int64_t{tree.leaf_begin[node + 1]} - tree.leaf_begin[node];
    if (tree.feature[node] == -1) {
      if (entries < 1) return "has an empty leaf";
      if (pending.back() != node + 1) return "is not in pre-order";
      pending.pop_back();
    } else {
      if (tree.feature[node] < 0 || tree.feature[node] >= forest.n_features)
        return "tests a feature that does not exist";
      if (entries != 0 || std::isnan(tree.threshold[node])) return "has a malformed split";
      pending.push_back(tree.right[node]);
    }
  }
  if (!pending.empty()) return "is cut short";

  for (std::size_t i = 0; i < tree.leaf_class.size(); ++i) {
    if (tree.leaf_class[i] < 0 || tree.leaf_class[i] >= std::ssize(forest.classes))
      return "predicts a class that does not exist";
    if (!(tree.leaf_weight[i] > 0) || std::isinf(tree.leaf_weight[i]))
      return "has a weight that is not positive and finite";
  }
  return nullptr;
}

}  // namespace

void check_forest(Forest const& forest) {
  require<DataError>(!forest.trees.empty(), "the forest has no trees");
  require<DataError>(forest.n_features >= 1 && forest.n_features <= 1 << 30, "the forest has ",
                     forest.n_features, " features; expected 1 to 2^30");
  require<DataError>(std::adjacent_find(forest.classes.begin(), forest.classes.end(),
                                        std::greater_equal<>()) == forest.classes.end(),
                     "the forest's classes do not rise");
  for (std::size_t i = 0; i < forest.trees.size(); ++i) {
    if (char const* const fault = fault_in(forest.trees[i], forest))
      throw DataError(concat("tree ", i, " of the forest ", fault));
  }
}

}  // namespace kernos::detail

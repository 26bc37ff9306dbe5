// Cuts a grown tree back. A node's split does not depend on any node below or beside it, so the
// best-first tree of a given number of leaves is a part of the whole one. Minimal cost-complexity
// pruning (Breiman, Friedman, Olshen and Stone 1984) then keeps the subtree whose gain, less alpha
// for each split, is greatest; one pass from the leaves up finds it.

#include "forest/pruning.hpp"

#include <queue>

#include "core/numbers.hpp"
#include "core/random.hpp"
#include "forest/model.hpp"

namespace kernos::detail::forest {
namespace {

using Notes = std::vector<double>;

/// Of splits with equal gains, the earlier one comes first.
std::vector<bool> best_splits(DecisionTree const& tree, Notes const& gains, int max_leaves) {
  std::vector<bool> kept(tree.feature.size());
  std::priority_queue<std::pair<double, int>> frontier;
  auto const reach = [&](int node) {
    if (tree.feature[node] >= 0) frontier.emplace(gains[node], -node);
  };
  reach(0);
  for (int leaves = 1; !frontier.empty() && leaves != max_leaves; ++leaves) {
    int const node = -frontier.top().second;
    frontier.pop();
    kept[node] = true;
    reach(node + 1);
    reach(tree.right[node]);
  }
  return kept;
}

void drop_weak_links(DecisionTree const& tree, Notes const& gains, double alpha,
                     std::vector<bool>& kept) {
  std::vector<double> benefit(kept.size());
  for (auto node = std::ssize(kept) - 1; node >= 0; --node) {
    if (!kept[node]) continue;
    benefit[node] = max(0.0, gains[node] - alpha + benefit[node + 1] + benefit[tree.right[node]]);
    kept[node] = benefit[node] > 0;
  }
}

/// Writes the new tree, a node at a time.
class Rebuilder {
 public:
  Rebuilder(DecisionTree const& from, Notes const& notes, Index outputs, std::uint64_t key)
      : from_(from), notes_(notes), outputs_(outputs), key_(key) {
    tree_.leaf_begin = tree_.set_begin = {0};
  }

  void add_split(int node) {
    auto const set = set_of(from_, node);
    tree_.set_level.insert(tree_.set_level.end(), set.begin(), set.end());
    if (notes_[node] > 0) gains_[from_.feature[node]] += notes_[node];
    open_.push_back(std::ssize(tree_.feature));
    add_node(from_.feature[node], from_.threshold[node], from_.missing_left[node]);
  }

  /// One leaf for the nodes [begin, end).
  void add_leaf(int begin, int end) {
    double weight = 0;
    each_leaf(begin, end, [&](int, double own) { weight += own; });
    outputs_ > 0 ? add_means(begin, end, weight) : add_shares(begin, end, weight);
    tree_.leaf_weight.resize(tree_.leaf_class.size(),
                             static_cast<float>(max(weight, least_leaf_weight)));
    add_node(-1, 0, 0);
    if (open_.empty()) return;
    tree_.right[open_.back()] = static_cast<std::int32_t>(tree_.feature.size());
    open_.pop_back();
  }

  DecisionTree finish() && {
    double total = 0;
    for (auto const& entry : gains_) total += entry.second;
    for (auto const& [feature, gain] : gains_) {
      tree_.gain_feature.push_back(feature);
      tree_.gain_share.push_back(gain / total);
    }
    if (tree_.set_level.empty()) tree_.set_begin = {};
    if (tree_.leaf_draw == tree_.leaf_value) tree_.leaf_draw = {};
    return std::move(tree_);
  }

 private:
  template <class Visit>
  void each_leaf(int begin, int end, Visit const& visit) const {
    for (int node = begin; node < end; ++node) {
      if (from_.feature[node] < 0) visit(node, notes_[node]);
    }
  }

  void add_node(int feature, double threshold, std::uint8_t missing_left) {
    tree_.feature.push_back(feature);
    tree_.threshold.push_back(threshold);
    tree_.missing_left.push_back(missing_left);
    tree_.right.push_back(-1);
    tree_.leaf_begin.push_back(static_cast<std::int32_t>(tree_.leaf_class.size()));
    tree_.set_begin.push_back(static_cast<std::int32_t>(tree_.set_level.size()));
  }

  void add_shares(int begin, int end, double weight) {
    std::map<std::int32_t, double> sums;
    each_leaf(begin, end, [&](int node, double own) {
      for (int i = from_.leaf_begin[node]; i < from_.leaf_begin[node + 1]; ++i)
        sums[from_.leaf_class[i]] += own * from_.leaf_value[i];
    });
    for (auto const& [code, sum] : sums) {
      tree_.leaf_class.push_back(code);
      tree_.leaf_value.push_back(min(sum / weight, 1.0));
    }
  }

  /// The new leaf takes the draw of an old one, which is itself drawn by weight.
  void add_means(int begin, int end, double weight) {
    Index const first = std::ssize(tree_.leaf_value);
    tree_.leaf_class.push_back(0);
    tree_.leaf_value.resize(first + outputs_);
    double ahead = weight * uniform_of(philox(key_, begin, 1).low);
    Index drawn = 0;
    each_leaf(begin, end, [&](int node, double own) {
      Index const values = from_.leaf_begin[node] * outputs_;
      for (Index k = 0; k < outputs_; ++k)
        tree_.leaf_value[first + k] += own / weight * from_.leaf_value[values + k];
      drawn = ahead >= 0 ? values : drawn;
      ahead -= own;
    });
    auto const draw =
        (from_.leaf_draw.empty() ? from_.leaf_value : from_.leaf_draw).begin() + drawn;
    tree_.leaf_draw.insert(tree_.leaf_draw.end(), draw, draw + outputs_);
  }

  DecisionTree const& from_;
  Notes const& notes_;
  Index outputs_;
  std::uint64_t key_;
  DecisionTree tree_;
  std::map<std::int32_t, double> gains_;
  std::vector<Index> open_;  // the splits that still lack a right child
};

}  // namespace

DecisionTree pruned(DecisionTree const& tree, Notes const& notes, Pruning const& pruning,
                    std::int64_t outputs, std::uint64_t key) {
  auto kept = best_splits(tree, notes, pruning.max_leaves);
  if (pruning.alpha > 0) drop_weak_links(tree, notes, pruning.alpha, kept);
  Rebuilder rebuilder(tree, notes, outputs, key);
  for (int node = 0; node < std::ssize(kept); ++node) {
    if (kept[node]) {
      rebuilder.add_split(node);
      continue;
    }
    int const first = node;
    while (tree.feature[node] >= 0) node = tree.right[node];
    rebuilder.add_leaf(first, node + 1);
  }
  return std::move(rebuilder).finish();
}

}  // namespace kernos::detail::forest

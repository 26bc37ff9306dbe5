// Whether a forest still works on features that are rounded to float32. Rounding moves the odd
// value across a threshold, which does no harm. But where two thresholds on a path have no float
// between them, no row can reach the leaves below, so we count those leaves.

#include "forest/narrowing.hpp"

#include <algorithm>
#include <cmath>

#include "core/check.hpp"
#include "forest/model.hpp"

namespace kernos::detail::forest {
namespace {

constexpr double most_lost_leaves = 0.01;  // as a share

/// The values above `low`, up to `high`.
struct Range {
  double low = -unlimited, high = unlimited;

  bool lacks_floats() const { return low < high && float_threshold(high) <= low; }
};

/// Adds each lost leaf to the count of the feature that first cuts it off. `ranges` has one for
/// each feature, and is left as it came.
void count_lost_leaves(DecisionTree const& tree, std::vector<Range>& ranges,
                       std::vector<std::int64_t>& lost) {
  // A step sets one feature's range, and then enters a node unless that is -1.
  struct Step {
    int node, feature;
    Range range;
    int cause;
  };
  for (std::vector<Step> steps{{0, 0, {}, -1}}; !steps.empty();) {
    auto [node, changed, range, cause] = steps.back();
    steps.pop_back();
    ranges[changed] = range;
    if (node < 0) continue;
    if (cause < 0 && range.lacks_floats()) cause = changed;
    int const feature = tree.feature[node];
    if (feature < 0) {
      if (cause >= 0) ++lost[cause];
      continue;
    }
    Range left = ranges[feature], right = left;
    if (set_of(tree, node).empty()) {
      left.high = std::min(left.high, tree.threshold[node]);
      right.low = std::max(right.low, tree.threshold[node]);
    }
    steps.push_back({-1, feature, ranges[feature], -1});
    steps.push_back({tree.right[node], feature, right, cause});
    steps.push_back({node + 1, feature, left, cause});
  }
}

}  // namespace

void require_float32_suffices(Forest const& forest, char const* taker, char const* advice) {
  if (!forest.trained_on_float64) return;
  std::vector<Range> ranges(forest.n_features);
  std::vector<std::int64_t> lost(forest.n_features);
  double leaves = 0, all_lost = 0;
  for (auto const& tree : forest.trees) {
    count_lost_leaves(tree, ranges, lost);
    leaves += static_cast<double>(std::ranges::count(tree.feature, -1));
  }
  for (std::int64_t const own : lost) all_lost += static_cast<double>(own);
  auto const worst = std::ranges::max_element(lost) - lost.begin();
  require<DataError>(all_lost <= most_lost_leaves * leaves, taker,
                     " rounds features to float32, which is too coarse for feature ",
                     forest.names.features.empty() ? concat(worst) : forest.names.features[worst],
                     ": no row could reach ", std::lround(100 * all_lost / leaves),
                     " % of the leaves. Subtract an origin from that feature and fit again",
                     advice);
}

}  // namespace kernos::detail::forest

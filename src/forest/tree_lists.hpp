#pragma once

#include <kernos/types/forest.hpp>

namespace kernos::detail {

/// Calls visit(list) for each of a tree's lists. Python's pickles keep them in this order.
template <class Visit>
void each_list(DecisionTree& tree, Visit const& visit) {
  [&](auto&... list) { (visit(list), ...); }(tree.feature, tree.threshold, tree.missing_left,
                                             tree.right, tree.leaf_begin, tree.leaf_class,
                                             tree.leaf_value, tree.gain_feature, tree.gain_share);
}

}  // namespace kernos::detail

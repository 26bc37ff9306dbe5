#pragma once

#include <cstdint>
#include <vector>

namespace kernos {

/// Nodes in pre-order, so a node's left child is the next one.
struct DecisionTree {
  std::vector<std::int32_t> feature;       ///< -1 in a leaf
  std::vector<double> threshold;           ///< a value <= threshold goes left
  std::vector<std::uint8_t> missing_left;  ///< whether NaN goes left
  std::vector<std::int32_t> right;         ///< -1 in a leaf

  /// Node i holds the entries [leaf_begin[i], leaf_begin[i + 1]); only leaves have any.
  std::vector<std::int32_t> leaf_begin;
  std::vector<std::int32_t> leaf_class;  ///< a place in Forest::classes
  std::vector<double> leaf_weight;       ///< of the training rows of that class

  bool operator==(DecisionTree const&) const = default;
};

/// A trained forest, in host memory.
struct Forest {
  std::int64_t n_features = 0;
  std::vector<std::int32_t> classes;  ///< rising
  std::vector<DecisionTree> trees;

  bool operator==(Forest const&) const = default;
};

namespace detail {

/// Nodes of at most this many rows are split on exact values, not on bins. It shapes the model.
inline constexpr int exact_node_rows = 64;

/// Throws a DataError unless the forest is safe to predict with.
void check_forest(Forest const& forest);

}  // namespace detail
}  // namespace kernos

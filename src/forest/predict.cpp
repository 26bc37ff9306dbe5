#include <cmath>

#include <kernos/forest.hpp>

#include "core/simd.hpp"
#include "forest/features.hpp"

namespace kernos::detail {
namespace forest {
namespace {

constexpr std::int32_t pure_leaf = -1, mixed_leaf = -2;

/// The largest float that is not above x, so that no float32 value changes side.
float round_down(double x) {
  auto const nearest = static_cast<float>(x);
  return nearest > x ? std::nextafter(nearest, -std::numeric_limits<float>::infinity()) : nearest;
}

/// The trees with siblings side by side, so that a walk has no branch on the side.
struct HostLayout {
  std::vector<std::uint32_t> roots;
  std::vector<ForestNode> nodes;
  std::vector<double> thresholds;
  std::vector<LeafShare> shares;

  void add(DecisionTree const& tree) {
    std::size_t const count = tree.feature.size();
    require<DataError>(
        nodes.size() + count + shares.size() + tree.leaf_class.size() < std::size_t{1} << 32,
        "kernos::ForestPredictor: the forest is past the limit of 2^32 nodes and leaf entries");
    auto free = static_cast<std::uint32_t>(nodes.size());
    std::vector<std::uint32_t> place(count);
    roots.push_back(place[0] = free++);
    nodes.resize(nodes.size() + count);
    thresholds.resize(nodes.size());
    for (std::size_t i = 0; i < count; ++i) {
      if (tree.feature[i] < 0) {
        nodes[place[i]] = leaf(tree, tree.leaf_begin[i], tree.leaf_begin[i + 1]);
        continue;
      }
      nodes[place[i]] = {round_down(tree.threshold[i]),
                         2 * tree.feature[i] + (tree.missing_left[i] == 0), free};
      thresholds[place[i]] = tree.threshold[i];
      place[i + 1] = free++;
      place[tree.right[i]] = free++;
    }
  }

  ForestNode leaf(DecisionTree const& tree, int begin, int end) {
    if (end - begin == 1) return {0, pure_leaf, static_cast<std::uint32_t>(tree.leaf_class[begin])};
    ForestNode const node{0, mixed_leaf, static_cast<std::uint32_t>(shares.size())};
    double total = 0;
    for (int i = begin; i < end; ++i) total += tree.leaf_weight[i];
    for (int i = begin; i < end; ++i)
      shares.push_back({tree.leaf_weight[i] / total, tree.leaf_class[i], i + 1 == end});
    return node;
  }
};

/// Takes a block of rows through one tree at a time, several rows in step to hide the cache misses.
template <class E, class T>
struct Predict {
  static constexpr int together = cpu_or_gpu<E>(8, 1);

  ForestLayout<typename E::memory_space> forest;
  T const* table;
  Index rows, block;
  double* probability;
  std::int32_t* prediction;

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const begin = item * block, end = lesser(begin + block, rows),
                classes = length(forest.classes);
    for (Index i = begin * classes; i < end * classes; ++i) probability[i] = 0;
    for (Index tree = 0; tree < length(forest.roots); ++tree) {
      for (Index first = begin; first < end; first += together) {
        walk(forest.roots(tree), first, static_cast<int>(lesser<Index>(together, end - first)));
      }
    }
    for (Index row = begin; row < end; ++row) {
      double* const shares = probability + row * classes;
      Index best = 0;
      for (Index c = 0; c < classes; ++c) {
        shares[c] /= static_cast<double>(length(forest.roots));
        if (shares[c] > shares[best]) best = c;
      }
      prediction[row] = forest.classes(best);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void walk(std::uint32_t root, Index first, int count) const {
    std::uint32_t at[together];
    for (auto& node : at) node = root;
    for (std::int32_t all_leaves = 0; all_leaves >= 0;) {
      all_leaves = -1;
      KERNOS_UNROLL
      for (int i = 0; i < together; ++i) {
        ForestNode const node = forest.nodes(at[i]);
        T const value =
            table[(first + lesser(i, count - 1)) * forest.n_features + greater(node.test, 0) / 2];
        T const threshold =
            std::is_same_v<T, float> ? node.threshold : static_cast<T>(forest.thresholds(at[i]));
        std::uint32_t const child = node.next + ((value > threshold) | (is_nan(value) & node.test));
        std::uint32_t const stays = node.test >> 31;
        at[i] = (at[i] & stays) | (child & ~stays);
        all_leaves &= node.test;
      }
    }
    for (int i = 0; i < count; ++i)
      add_leaf(forest.nodes(at[i]), probability + (first + i) * length(forest.classes));
  }

  KOKKOS_FORCEINLINE_FUNCTION void add_leaf(ForestNode const& leaf, double* shares) const {
    if (leaf.test == pure_leaf) {
      shares[leaf.next] += 1;
      return;
    }
    for (LeafShare const* share = &forest.shares(leaf.next);; ++share) {
      shares[share->code] += share->probability;
      if (share->last) return;
    }
  }
};

template <class E, class T>
void predict_rows(E const& exec, ForestLayout<typename E::memory_space> const& forest,
                  T const* table, Index rows, double* probability, std::int32_t* prediction) {
  Index const block =
      is_gpu<E> ? 1 : round_up(lesser<Index>(ceil_div(rows, exec.concurrency()), 4096), 8);
  for_each(exec, "kernos::forest::predict", ceil_div(rows, block),
           Predict<E, T>{forest, table, rows, block, probability, prediction});
}

}  // namespace
}  // namespace forest

template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest) {
  Region const region("kernos::ForestPredictor");
  check_forest(forest);
  forest::HostLayout host;
  for (auto const& tree : forest.trees) host.add(tree);
  return {forest.n_features,
          upload(exec, "kernos::forest::classes", forest.classes),
          upload(exec, "kernos::forest::roots", host.roots),
          upload(exec, "kernos::forest::nodes", host.nodes),
          upload(exec, "kernos::forest::thresholds", host.thresholds),
          upload(exec, "kernos::forest::shares", host.shares)};
}

template <class E>
void predict(E const& exec, ForestLayout<typename E::memory_space> const& forest,
             ArrayRef const& table, ArrayRef const& prediction, ArrayRef const& probability) {
  char const* const call = "kernos::ForestPredictor::predict";
  Region const region(call);
  require_matrix(call, "table", table, "a sample");
  Index const rows = table.extent[0], classes = length(forest.classes);
  require_shape(call, "table", table, {{rows, forest.n_features}});
  require_shape(call, "prediction", prediction, {{rows}});
  if (probability.given()) require_shape(call, "probability", probability, {{rows, classes}});

  auto const features = forest::features_of(exec, table);
  PackedOutput<std::int32_t, E> const winners(exec, "kernos::forest::prediction", prediction);
  PackedOutput<double, E> const shares(exec, "kernos::forest::probability", probability);
  // Probabilities that nobody asked for pass through a bounded buffer.
  Index const batch = probability.given() ? rows : lesser(rows, 1 + (Index{1} << 24) / classes);
  auto const sums = probability.given()
                        ? shares.view
                        : allocate<double>(exec, "kernos::forest::probability", batch * classes);
  for (Index first = 0; first < rows; first += batch) {
    auto const run = [&](auto const& values) {
      forest::predict_rows(exec, forest, values.data() + first * forest.n_features,
                           lesser(batch, rows - first), sums.data(), winners.view.data() + first);
    };
    features.is_float() ? run(features.floats) : run(features.doubles);
  }
  winners.finish(exec);
  shares.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                            \
  template ForestLayout<E::memory_space> lay_out_forest(E const&, Forest const&);        \
  template void predict(E const&, ForestLayout<E::memory_space> const&, ArrayRef const&, \
                        ArrayRef const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

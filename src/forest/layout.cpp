// Converts a Forest into the flat arrays that prediction reads: 16 bytes for each split, with the
// leaves' entries in arrays of their own. Each tree is checked before it is converted.
//
// A split keeps its threshold rounded down to a float, and the double is kept apart. No float lies
// above the rounded threshold and at or below the true one, so a float32 row takes the same path
// with either.

#include <vector>

#include "core/parallel/launch.hpp"
#include "forest/model.hpp"
#include "forest/votes.hpp"

namespace kernos::detail {
namespace forest {
namespace {

/// An array that the host fills: the array itself on a CPU, and a copy to upload beside a GPU.
template <class T, class E>
class Staged {
 public:
  Staged(char const* name, Index n)
      : name_(name), host_(allocate<T>(Kokkos::DefaultHostExecutionSpace{}, name, n)) {}

  T& operator[](Index i) const { return host_.data()[i]; }

  Vector<T, E> placed(E const& exec) const {
    if constexpr (is_gpu<E>) {
      return upload(exec, name_, host_.data(), length(host_));
    } else {
      return host_;
    }
  }

 private:
  std::string name_;
  Kokkos::View<T*, Kokkos::HostSpace> host_;
};

template <class E>
struct Builder {
  Builder(Index splits_in_all, Index entries)
      : splits("kernos::forest::splits", splits_in_all),
        thresholds("kernos::forest::thresholds", splits_in_all),
        values("kernos::forest::entry_values", entries),
        tags("kernos::forest::entry_tags", entries),
        nodes("kernos::forest::entry_nodes", entries) {}

  /// Adds a tree's splits in pre-order. The splits that still lack a right child form a stack,
  /// which is linked through their unused right-child fields.
  void add(DecisionTree const& tree, ForestRoot& root) const {
    std::int32_t count = 0, waiting = -1;
    std::int32_t* link = &root.link;
    for (int node = 0; node < std::ssize(tree.feature); ++node) {
      if (tree.feature[node] >= 0) {
        Index const place = root.first_split + count;
        thresholds[place] = tree.threshold[node];
        splits[place] = {float_threshold(tree.threshold[node]),
                         2U * tree.feature[node] + (tree.missing_left[node] == 0),
                         {0, waiting}};
        *link = waiting = count++;
        link = &splits[place].child[0];
        continue;
      }
      add_leaf(tree, node, root.first_entry);
      *link = ~tree.leaf_begin[node];
      if (waiting < 0) return;
      link = &splits[root.first_split + waiting].child[1];
      waiting = *link;
    }
  }

  void add_leaf(DecisionTree const& tree, int node, Index first_entry) const {
    int const begin = tree.leaf_begin[node], end = tree.leaf_begin[node + 1];
    for (int i = begin; i < end; ++i) {
      values[first_entry + i] = tree.leaf_value[i];
      tags[first_entry + i] = 4 * tree.leaf_class[i] + (i + 1 == end ? last_entry : 0) +
                              (end - begin == 1 ? only_entry : 0);
      nodes[first_entry + i] = node;
    }
  }

  Staged<ForestSplit, E> splits;
  Staged<double, E> thresholds, values;
  Staged<std::int32_t, E> tags, nodes;
};

}  // namespace
}  // namespace forest

template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest) {
  Region const region("kernos::ForestPredictor");
  forest::check_outline(forest);
  std::vector<ForestRoot> roots;
  Index splits = 0, entries = 0;
  for (auto const& tree : forest.trees) {
    roots.push_back({splits, entries, 0});
    splits += std::ssize(tree.feature) / 2;
    entries += std::ssize(tree.leaf_class);
  }
  forest::Builder<E> const builder(splits, entries);
  std::vector<char const*> faults(roots.size());
  for_each_on_host(exec, "kernos::forest::lay_out", std::ssize(roots), [&](Index i) {
    faults[i] = forest::fault_in_tree(forest, i);
    if (faults[i] == nullptr) builder.add(forest.trees[i], roots[i]);
  });
  for (std::size_t i = 0; i < faults.size(); ++i) forest::refuse_tree(i, faults[i]);
  return {forest.task,
          forest.n_features,
          outputs_of(forest),
          upload(exec, "kernos::forest::classes", forest.classes),
          upload(exec, "kernos::forest::roots", roots),
          builder.splits.placed(exec),
          builder.thresholds.placed(exec),
          builder.values.placed(exec),
          builder.tags.placed(exec),
          builder.nodes.placed(exec)};
}

#define KERNOS_INSTANTIATE(E) \
  template ForestLayout<E::memory_space> lay_out_forest(E const&, Forest const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

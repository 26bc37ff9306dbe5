// Converts a Forest into the flat arrays that prediction reads: 16 bytes for each split, with the
// leaves' entries in arrays of their own. Each tree is checked before it is converted.
//
// A split keeps its threshold rounded down to a float, and the double is kept apart. No float lies
// above the rounded threshold and at or below the true one, so a float32 row takes the same path
// with either.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/parallel/launch.hpp"
#include "core/random.hpp"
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

/// The words of a set's bits, or 0 if a list suits it better.
Index words_of_bits(std::span<std::int32_t const> levels) {
  Index const words = levels.back() / 64 + 1;
  return words <= 8 + std::ssize(levels) ? words : 0;
}

/// The words that a tree's sets take, if it is well formed.
Index words_of_sets(DecisionTree const& tree) {
  Index words = 0;
  for (std::size_t node = 1; node < tree.set_begin.size(); ++node) {
    Index const begin = tree.set_begin[node - 1], end = tree.set_begin[node];
    if (begin < 0 || begin >= end || end > std::ssize(tree.set_level)) continue;
    Index const bits = words_of_bits(std::span(tree.set_level).subspan(begin, end - begin));
    words += 1 + (bits > 0 ? bits : end - begin);
  }
  return words;
}

/// Leaves of a row or two would give a row the same few neighbours' targets from every tree, and so
/// quantiles that lie too close together. So each branch of little weight draws one of its leaves,
/// by weight, and all of them give that leaf's targets. `offsets` gets the way from each leaf to
/// it.
void pool_small_leaves(DecisionTree const& tree, Index number, std::int32_t* offsets) {
  constexpr int most_rows = 40;
  Index const nodes = std::ssize(tree.feature);
  std::vector<double> before(tree.leaf_weight.size() + 1);
  std::inclusive_scan(tree.leaf_weight.begin(), tree.leaf_weight.end(), before.begin() + 1,
                      std::plus(), 0.0);
  double const most_weight = min<double>(most_rows, std::sqrt(before.back()));
  std::vector<Index> end(nodes);  // of each node's branch
  for (Index node = nodes - 1; node >= 0; --node)
    end[node] = tree.feature[node] < 0 ? node + 1 : end[tree.right[node]];
  for (Index node = 0; node < nodes;) {
    int const first = tree.leaf_begin[node], last = tree.leaf_begin[end[node]] - 1;
    int drawn = first;
    if (first < last) {
      if (tree.leaf_weight.empty() || last - first >= most_rows ||
          before[last + 1] - before[first] > most_weight) {
        ++node;
        continue;
      }
      double const share = uniform_of(philox(number, node, 3).low);
      double const point = before[first] + share * (before[last + 1] - before[first]);
      while (drawn < last && before[drawn + 1] <= point) ++drawn;
    }
    for (int leaf = first; leaf <= last; ++leaf) offsets[leaf] = drawn - leaf;
    node = end[node];
  }
}

template <class E>
struct Builder {
  /// `end` is where another tree would begin.
  Builder(ForestRoot const& end, Index outputs, bool with_draws)
      : width(outputs),
        has_draws(with_draws),
        splits("kernos::forest::splits", end.first_split),
        thresholds("kernos::forest::thresholds", end.first_split),
        values("kernos::forest::entry_values", end.first_entry * outputs),
        draws("kernos::forest::entry_draws", with_draws ? end.first_entry * outputs : 0),
        sets("kernos::forest::sets", end.first_set + 1),
        tags("kernos::forest::entry_tags", end.first_entry),
        nodes("kernos::forest::entry_nodes", end.first_entry) {
    sets[end.first_set] = 0;  // a CPU reads the first word of a tree's sets, even if it has none
  }

  /// Adds a tree's splits in pre-order. The splits that still lack a right child form a stack,
  /// which is linked through their unused right-child fields.
  void add(DecisionTree const& tree, ForestRoot& root) const {
    std::int32_t count = 0, waiting = -1;
    std::int32_t* link = &root.link;
    Index next_set = root.first_set;
    std::ranges::copy(tree.leaf_value, &values[root.first_entry * width]);
    if (has_draws)
      std::ranges::copy(tree.leaf_draw.empty() ? tree.leaf_value : tree.leaf_draw,
                        &draws[root.first_entry * width]);
    for (int node = 0; node < std::ssize(tree.feature); ++node) {
      if (tree.feature[node] >= 0) {
        Index const place = root.first_split + count;
        thresholds[place] = tree.threshold[node];
        splits[place] = {{float_threshold(tree.threshold[node])},
                         2U * tree.feature[node] + (tree.missing_left[node] == 0),
                         {0, waiting}};
        if (auto const set = set_of(tree, node); !set.empty()) {
          splits[place].set = static_cast<std::uint32_t>(next_set - root.first_set);
          splits[place].test |= ForestSplit::by_set;
          Index const words = next_set + 1;
          next_set = add_set(set, next_set);
          thresholds[place] = reinterpret_bits<double>(sets[words]);
        }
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

  /// Returns the place after it.
  Index add_set(std::span<std::int32_t const> levels, Index first) const {
    Index const bits = words_of_bits(levels), words = bits > 0 ? bits : std::ssize(levels);
    sets[first] = bits > 0 ? bits : as_list + words;
    std::uint64_t* const out = &sets[first + 1];
    if (bits > 0) {
      std::fill_n(out, bits, 0);
      for (std::int32_t const level : levels) out[level / 64] |= std::uint64_t{1} << level % 64;
    } else {
      std::ranges::copy(levels, out);
    }
    return first + 1 + words;
  }

  void add_leaf(DecisionTree const& tree, int node, Index first_entry) const {
    int const begin = tree.leaf_begin[node], end = tree.leaf_begin[node + 1];
    for (int i = begin; i < end; ++i) {
      tags[first_entry + i] = 4 * tree.leaf_class[i] + (i + 1 == end ? last_entry : 0) +
                              (end - begin == 1 ? only_entry : 0);
      nodes[first_entry + i] = node;
    }
  }

  Index width;
  bool has_draws;
  Staged<ForestSplit, E> splits;
  Staged<double, E> thresholds, values, draws;
  Staged<std::uint64_t, E> sets;
  Staged<std::int32_t, E> tags, nodes;
};

}  // namespace
}  // namespace forest

template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest) {
  Region const region("kernos::ForestPredictor");
  forest::check_outline(forest);
  std::vector<ForestRoot> roots;
  ForestRoot end{};
  bool has_draws = false, narrow = true;
  for (auto const& tree : forest.trees) {
    roots.push_back(end);
    end.first_split += std::ssize(tree.feature) / 2;
    end.first_entry += std::ssize(tree.leaf_value) / forest.n_outputs;
    end.first_set += forest::words_of_sets(tree);
    narrow &= std::ranges::all_of(tree.set_level, [](int level) { return level < 64; });
    has_draws |= !tree.leaf_draw.empty();
  }
  forest::Builder<E> const builder(end, forest.n_outputs, has_draws);
  std::vector<char const*> faults(roots.size());
  for_each_on_host(exec, "kernos::forest::lay_out", std::ssize(roots), [&](Index i) {
    faults[i] = forest::fault_in_tree(forest, i);
    if (faults[i] != nullptr) return;
    builder.add(forest.trees[i], roots[i]);
    if (forest.task == ForestTask::regression && forest.has_quantiles)
      forest::pool_small_leaves(forest.trees[i], i, &builder.tags[roots[i].first_entry]);
  });
  for (std::size_t i = 0; i < faults.size(); ++i) forest::refuse_tree(i, faults[i]);
  typename forest::Layout<E>::Memory const memory{
      upload(exec, "kernos::forest::roots", roots),
      builder.splits.placed(exec),
      builder.thresholds.placed(exec),
      builder.values.placed(exec),
      builder.draws.placed(exec),
      builder.sets.placed(exec),
      builder.tags.placed(exec),
      builder.nodes.placed(exec),
      upload(exec, "kernos::forest::classes", forest.classes)};
  double const* const draws = (has_draws ? memory.entry_draws : memory.entry_values).data();
  return {{memory.roots.data(), memory.splits.data(), memory.thresholds.data(),
           memory.entry_values.data(), memory.sets.data(), memory.entry_tags.data(),
           memory.entry_nodes.data(), memory.classes.data(), std::ssize(roots), forest.n_features,
           outputs_of(forest), forest.task == ForestTask::regression},
          end.first_set == 0 ? Sets::none
          : narrow           ? Sets::narrow
                             : Sets::any,
          forest.has_quantiles ? draws : nullptr,
          memory};
}

#define KERNOS_INSTANTIATE(E) \
  template ForestLayout<E::memory_space> lay_out_forest(E const&, Forest const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

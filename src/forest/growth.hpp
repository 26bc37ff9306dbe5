#pragma once

// A batch of trees while it grows.

#include <cstdint>

#include <kernos/forest.hpp>

#include "forest/draws.hpp"
#include "forest/features.hpp"

namespace kernos::detail::forest {

/// A row in one tree: how often it was drawn, and its class.
struct Sample {
  std::uint32_t row;
  std::int32_t weight, code;
};

/// A node still to be split. Its samples are [begin, begin + size) of the buffer that its depth
/// names. A subtree of n samples owns 2 n - 1 slots, root first, so slots are in pre-order with no
/// counter.
struct Task {
  std::uint64_t key;
  std::uint32_t begin, size, slot;
  int depth;
};

struct Slot {
  double threshold;
  std::int32_t feature;
  std::uint32_t link : 31;  // the right child's slot, or where a leaf's entries begin
  std::uint32_t missing_left : 1;
};

struct Rules {
  int max_depth, max_features, min_samples_split, min_samples_leaf;

  KOKKOS_FUNCTION bool may_split(Task const& node, int classes) const {
    auto const size = static_cast<int>(node.size);
    return classes > 1 && node.depth != max_depth && size >= min_samples_split &&
           size / 2 >= min_samples_leaf;
  }
};

/// Between two neighbouring values; halving first cannot overflow.
KOKKOS_INLINE_FUNCTION double threshold_between(double low, double high) {
  if (high == infinity) return infinity;
  double const middle = low / 2 + high / 2;
  return low <= middle && middle < high ? middle : low + 0.0;
}

inline constexpr std::int32_t unused_slot = -1;

template <class E>
struct Growth {
  Features<E> features;
  Bins<E> bins;
  int classes;
  Rules rules;
  Vector<double, E> entropy_terms;  // c log2(c) for each weight c; empty for gini

  Vector<Sample, E> samples;  // two buffers; a finished leaf keeps its entries in the first
  Vector<Slot, E> slots;
  Vector<std::int32_t, E>
      entries;  // for each slot: unused_slot, 0 for a split, or a leaf's classes

  KOKKOS_FUNCTION Sample* samples_of(Task const& node, int depth) const {
    return &samples(depth % 2 * (length(samples) / 2) + node.begin);
  }

  /// Makes the node a leaf, and returns room for its entries.
  KOKKOS_FUNCTION Sample* put_leaf(Task const& node, int count) const {
    slots(node.slot) = {0, -1, node.begin, 0};
    entries(node.slot) = count;
    return samples_of(node, 0);
  }

  /// Makes the node a split. Without missing values in it, later ones follow the larger child.
  KOKKOS_FUNCTION void put_split(Task const& node, int feature, double threshold, bool has_missing,
                                 bool missing_left, std::uint32_t left_size, Task& left,
                                 Task& right) const {
    auto const keys = child_keys(node.key);
    std::uint32_t const right_slot = node.slot + 2 * left_size;
    slots(node.slot) = {threshold, feature, right_slot,
                        has_missing ? missing_left : 2 * left_size > node.size};
    entries(node.slot) = 0;
    left = {keys.low, node.begin, left_size, node.slot + 1, node.depth + 1};
    right = {keys.high, node.begin + left_size, node.size - left_size, right_slot, node.depth + 1};
  }
};

/// The nodes of the next level: large ones from the front, and small ones from the back.
template <class E>
struct Level {
  Vector<Task, E> tasks;
  Vector<int, E> counts;  // large, small

  KOKKOS_FUNCTION Task& small(Index i) const { return tasks(length(tasks) - 1 - i); }

  KOKKOS_FUNCTION void add(Task const& node) const {
    bool const is_small = node.size <= exact_node_rows;
    int const place = Kokkos::atomic_fetch_add(&counts(is_small ? 1 : 0), 1);
    (is_small ? small(place) : tasks(place)) = node;
  }
};

/// Splits the first n large nodes of a level, and adds their children to the next.
template <class E>
void split_large_nodes(E const& exec, Growth<E> const& growth, Level<E> const& level, Index n,
                       Level<E> const& next);

/// Grows the whole subtrees of the first n small nodes of a level.
template <class E>
void grow_subtrees(E const& exec, Growth<E> const& growth, Level<E> const& level, Index n);

/// Closes the gaps between the slots and appends the trees. Tree i has the samples from
/// first_sample(i).
template <class E>
void collect_trees(E const& exec, Growth<E> const& growth,
                   Vector<std::uint32_t, E> const& first_sample, Forest& forest);

}  // namespace kernos::detail::forest

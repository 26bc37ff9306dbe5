#pragma once

// A bounding volume hierarchy over the sources, and its traversal.
//
// The traversal is best-first (Hjaltason and Samet, 1999): it keeps the nodes that are yet to be
// visited sorted by the distance to their boxes. On a GPU, or once that queue is long, only
// siblings are sorted, which makes it depth-first. The order affects only the speed, since a node
// is dropped only if no lane wants it.

#include <cstdint>

#include "core/arrays/workspace.hpp"
#include "interpolate/geometry.hpp"

namespace kernos::detail::interpolate {

/// A leaf has fewer than twice this many points, and an inner node fewer than twice `fan_out`
/// children.
inline constexpr int leaf_size = 16;
inline constexpr int fan_out = 4;
inline constexpr int max_height = 14;  // for 2^31 points

template <int D>
struct alignas(16) Node {
  Box<D> box;
  std::uint32_t begin, end;  // points of a leaf, else children
  std::uint32_t least_index;
};

/// Tight boxes over sources in Morton order. The leaves come first and all lie at one depth; the
/// root is last. A source whose index is `absent` is in no box.
struct Tree {
  double const* coordinates = nullptr;
  std::uint32_t const* index = nullptr;
  void* nodes = nullptr;
  std::uint32_t size = 0, leaves = 0, root = 0;
  int height = 0;  // levels above the leaves
  int dims = 2;

  template <int D>
  KOKKOS_FORCEINLINE_FUNCTION Point<D> const& point(std::uint32_t place) const {
    return reinterpret_cast<Point<D> const*>(coordinates)[place];
  }

  template <int D>
  KOKKOS_FORCEINLINE_FUNCTION Node<D>& node(std::uint32_t i) const {
    return static_cast<Node<D>*>(nodes)[i];
  }
};

/// The nodes that a walk has yet to visit, nearest last. Beyond `sorted_length` it grows as a
/// stack: each level replaces one node with at most 2 fan_out - 1 children. It is separate from
/// Walk so that a GPU can keep the rest of the walk in registers.
struct WalkQueue {
  static constexpr int sorted_length = 48;
  static constexpr int capacity = sorted_length + 2 * (fan_out - 1) * (max_height + 1);

  double keys[capacity];
  std::uint32_t nodes[capacity];
};

/// Yields the leaves that W targets want, nearest first.
template <int D, int W>
class Walk {
 public:
  KOKKOS_FORCEINLINE_FUNCTION Walk(Tree const& tree, Point<D, Reals<W>> const& targets,
                                   WalkQueue& queue)
      : tree_(tree),
        here_(targets),
        size_(tree.leaves > 0),
        keys_(queue.keys),
        nodes_(queue.nodes) {
    keys_[0] = 0;
    nodes_[0] = tree.root;
  }

  /// The next leaf for which wanted(squared distance, node) holds in some lane, or null. No lane
  /// wants anything beyond its `limit`.
  template <class Wanted>
  KOKKOS_FORCEINLINE_FUNCTION Node<D> const* next(Reals<W> const& limit, Wanted const& wanted) {
    while (size_ > 0) {
      --size_;
      if (!any(keys_[size_] <= limit)) continue;
      Node<D> const& node = tree_.node<D>(nodes_[size_]);
      if (!any(wanted(distance_to(node), node))) continue;
      if (nodes_[size_] < tree_.leaves) return &node;
      // A long queue is only sorted among siblings, which bounds it as in a depth-first walk. On a
      // GPU any queue is, since shifting its entries costs more than the better order saves.
      int const floor = KERNOS_SIMD_BYTES > 0 && size_ < WalkQueue::sorted_length ? 0 : size_;
      for (std::uint32_t child = node.end, begin = node.begin; child-- > begin;) {
        Node<D> const& below = tree_.node<D>(child);
        Reals<W> const d2 = nearest2(below.box, here_);
        auto const wants = wanted(d2, below);
        if (any(wants))
          push(least_lane<W>(wants ? d2 : broadcast<Reals<W>>(infinity)), child, floor);
      }
    }
    return nullptr;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Reals<W> distance_to(Node<D> const& popped) const {
    if constexpr (W == 1) {
      return keys_[size_];
    } else {
      return nearest2(popped.box, here_);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void push(double key, std::uint32_t node, int floor) {
    KOKKOS_ASSERT(size_ < WalkQueue::capacity);
    int at = size_++;
    for (; at > floor && keys_[at - 1] < key; --at) {
      keys_[at] = keys_[at - 1];
      nodes_[at] = nodes_[at - 1];
    }
    keys_[at] = key;
    nodes_[at] = node;
  }

  Tree const& tree_;
  Point<D, Reals<W>> here_;
  int size_;
  double* keys_;
  std::uint32_t* nodes_;
};

/// Indexes the points whose coordinates are finite.
template <class E>
Tree build_tree(E const& exec, PointSet<E> const& points, Workspace& memory);

/// A tree of the same shape and points, with a new index for each place. Its boxes are fitted round
/// the points whose index is not `absent`.
template <class E>
Tree refit(E const& exec, Tree const& tree, Vector<std::uint32_t, E> const& index,
           Workspace& memory);

}  // namespace kernos::detail::interpolate

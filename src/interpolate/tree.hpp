#pragma once

#include <cstdint>

#include "interpolate/geometry.hpp"

namespace kernos::detail::interpolation {

/// A leaf has fewer than twice this many points, and an inner node fewer than twice `fan_out`
/// children.
inline constexpr int leaf_size = 16;
inline constexpr int fan_out = 4;

template <int D>
struct Node {
  Box<D> box;
  std::uint32_t begin, end;  // points of a leaf, else children
  std::uint32_t least_index;
};

/// Tight boxes over sources in Morton order. The leaves come first and all lie at one depth; the
/// root is last.
template <class E, int D>
struct Tree {
  Vector<Point<D>, E> points;
  Vector<std::uint32_t, E> index;
  Vector<Node<D>, E> nodes;
  std::uint32_t leaves = 0;
  int height = 0;  // levels above the leaves

  KOKKOS_FUNCTION std::uint32_t root() const {
    return static_cast<std::uint32_t>(nodes.size() - 1);
  }

  /// Calls visit(place) for the points of each node for which wanted(bound(box), least index)
  /// holds, nodes of lower bound first.
  template <class Bound, class Wanted, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void walk(Bound const& bound, Wanted const& wanted,
                                        Visit const& visit) const {
    struct Pending {
      double bound;
      std::uint32_t node, least_index;
    };
    constexpr int max_height = 14;  // for 2^31 points
    Pending stack[2 * (fan_out - 1) * max_height + 1];
    int size = 0;
    if (leaves > 0) stack[size++] = {0, root(), 0};
    while (size > 0) {
      Pending const next = stack[--size];
      if (!wanted(next.bound, next.least_index)) continue;
      std::uint32_t const begin = nodes(next.node).begin, end = nodes(next.node).end;
      if (next.node < leaves) {
        for (std::uint32_t place = begin; place < end; ++place) visit(place);
        continue;
      }
      int const first_sibling = size;
      for (std::uint32_t child = end; child-- > begin;) {
        Pending const entry{bound(nodes(child).box), child, nodes(child).least_index};
        if (!wanted(entry.bound, entry.least_index)) continue;
        int at = size++;
        for (; at > first_sibling && stack[at - 1].bound < entry.bound; --at)
          stack[at] = stack[at - 1];
        stack[at] = entry;
      }
    }
  }
};

/// Indexes the points named by `ids`, which must rise.
template <int D, class E>
Tree<E, D> build_tree(E const& exec, PointSet<E> const& points,
                      Vector<std::uint32_t, E> const& ids);

}  // namespace kernos::detail::interpolation

#pragma once

// The sources that can matter to a tile of targets, gathered into a team's scratch memory.

#include "core/team.hpp"
#include "interpolate/search.hpp"

namespace kernos::detail::interpolation {

/// A box of targets, and a squared distance that none of their neighbours exceeds.
template <int D>
struct Reach {
  Box<D> box;
  double distance2;
};

/// Some k sources lie within the k-th smallest farthest distance of every target in the box.
template <class E, int D>
KOKKOS_FUNCTION Reach<D> reach_of(Search<E, D> const& search, Box<D> const& box) {
  double heap[max_tile_k];
  int size = 0;
  int const k = search.blend.k;
  double limit = search.blend.radius2;
  auto const less = [](double a, double b) { return a < b; };
  search.tree.walk([&](Box<D> const& sources) { return least_farthest2(sources, box); },
                   [&](double d2, std::uint32_t) { return d2 < limit; },
                   [&](std::uint32_t place) {
                     double const d2 = farthest2(search.tree.points(place), box);
                     if (!(d2 < limit)) return;
                     if (size < k) {
                       sift_up(heap, size++, d2, less);
                     } else {
                       sift_down(heap, size, 0, d2, less);
                     }
                     if (size == k) limit = heap[0];
                   });
  return {box, limit};
}

/// Candidates in the order of their source indices: the tie rule then needs no further sorting.
template <class E, int D>
struct Candidates {
  static constexpr int capacity = cpu_or_gpu<E>(1024, 448);
  static constexpr int max_nodes = capacity / 2;
  static constexpr int threads_per_node = cpu_or_gpu<E>(1, 8);
  static constexpr std::size_t bytes = scratch_bytes<Point<D>>(capacity) +
                                       3 * scratch_bytes<std::uint32_t>(capacity) +
                                       scratch_bytes<int>(16);

  Point<D>* points;
  std::uint32_t* index;
  int size = 0;

  /// Returns false if they do not fit.
  template <class Workers>
  KOKKOS_FORCEINLINE_FUNCTION bool gather(Workers& team, Tree<E, D> const& tree,
                                          Reach<D> const& reach) {
    points = team.template scratch<Point<D>>(capacity);
    index = team.template scratch<std::uint32_t>(capacity);
    auto* found = team.template scratch<std::uint32_t>(capacity);
    auto* spare = team.template scratch<std::uint32_t>(capacity);
    int* const sizes = team.template scratch<int>(16);  // one for each level
    if (tree.leaves == 0) return true;
    team.each(16, [&](int level) { sizes[level] = 0; });
    if (team.leader()) found[0] = tree.root();
    team.barrier();

    // Breadth first: `found` holds the nodes in reach on one level, and at last the points.
    size = 1;
    for (int level = tree.height; level >= 0; --level) {
      team.each(size * threads_per_node, [&](int i) {
        Node<D> const& node = tree.nodes(found[i / threads_per_node]);
        for (auto child = node.begin + i % threads_per_node, end = node.end; child < end;
             child += threads_per_node) {
          Box<D> const box = level > 0 ? tree.nodes(child).box : Box<D>::around(tree.points(child));
          team.append(spare, sizes[level], capacity, child,
                      nearest2(box, reach.box) <= reach.distance2);
        }
      });
      team.barrier();
      size = sizes[level];
      if (size >= (level > 0 ? max_nodes : capacity)) return false;
      exchange_values(found, spare);
    }
    sort_by_index(team, tree, found, spare);
    return true;
  }

  /// Counting the smaller indices is quadratic, but has no branches and fills every lane.
  template <class Workers>
  KOKKOS_FORCEINLINE_FUNCTION void sort_by_index(Workers& team, Tree<E, D> const& tree,
                                                 std::uint32_t const* places,
                                                 std::uint32_t* unsorted) {
    constexpr int W = simd_width<std::int32_t, E>;
    auto* const keys = reinterpret_cast<std::int32_t*>(unsorted);
    int const n = size;
    team.each(static_cast<int>(round_up(n, W)),
              [&](int i) { keys[i] = i < n ? tree.index(places[i]) : 0; });
    team.barrier();
    team.each(static_cast<int>(ceil_div(n, W)), [&](int group) {
      auto const own = load<W>(keys + group * W);
      Lanes<std::int32_t, W> smaller{};
      for (int j = 0; j < n; ++j) smaller = keys[j] < own ? smaller + 1 : smaller;
      for (int l = 0; l < lesser(W, n - group * W); ++l) {
        points[lane(smaller, l)] = tree.points(places[group * W + l]);
        index[lane(smaller, l)] = lane(own, l);
      }
    });
    team.barrier();
  }
};

}  // namespace kernos::detail::interpolation

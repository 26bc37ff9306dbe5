#include "interpolate/search.hpp"

namespace kernos::detail::interpolation {
namespace {

/// Every source within the radius, found again at each pass instead of being stored.
template <class E, int D>
struct WithinRadius {
  Tree<E, D> const& tree;
  Point<D> target;
  double radius2;

  template <class Visit>
  KOKKOS_FUNCTION void each(Visit const& visit) const {
    auto const here = Box<D>::around(target);
    tree.walk([&](Box<D> const& box) { return nearest2(box, here); },
              [&](double d2, std::uint32_t) { return d2 <= radius2; },
              [&](std::uint32_t place) {
                double const d2 = distance2(tree.points(place), target);
                if (d2 <= radius2) visit(Neighbor{d2, tree.index(place)});
              });
  }
};

template <class E, int D>
struct WalkPerTarget {
  Search<E, D> search;
  Tiles<E> tiles;
  Vector<Neighbor, E> heaps;
  int capacity;  // of a heap; 0 takes every source in reach
  Index first_item;

  KOKKOS_FUNCTION void operator()(Index i) const {
    Index const item = first_item + i;
    Index const slot = tiles.first_slot(item / tiles.size) + item % tiles.size;
    auto const target = search.targets.template at<D>(slot, search.targets.corner_of(slot));
    if (target.output < 0) return;
    if (capacity == 0) {
      search.blend.combine(target.output,
                           WithinRadius<E, D>{search.tree, target.point, search.blend.radius2});
    } else {
      search.blend(target.output, nearest(target.point, &heaps(i * capacity)));
    }
  }

  KOKKOS_FUNCTION NeighborList nearest(Point<D> const& target, Neighbor* heap) const {
    Tree<E, D> const& tree = search.tree;
    auto const here = Box<D>::around(target);
    int size = 0;
    Neighbor worst{search.blend.radius2, ~0U};
    // Pruning on the index as well keeps ties exact, and piles of equal points cheap.
    tree.walk([&](Box<D> const& box) { return nearest2(box, here); },
              [&](double d2, std::uint32_t index) {
                return ByRank{}({d2, index}, worst);
              },
              [&](std::uint32_t place) {
                Neighbor const next{distance2(tree.points(place), target), tree.index(place)};
                if (!ByRank{}(next, worst)) return;
                if (size < capacity) {
                  sift_up(heap, size++, next, ByRank{});
                } else {
                  sift_down(heap, size, 0, next, ByRank{});
                }
                if (size == capacity) worst = heap[0];
              });
    if (search.blend.method != Method::knn) {
      heap_sort(heap, size, [](Neighbor const& a, Neighbor const& b) { return a.index < b.index; });
    }
    return {heap, size};
  }
};

}  // namespace

template <class E, int D>
void search_singly(E const& exec, Search<E, D> const& search, Tiles<E> const& tiles) {
  Index const items = tiles.count * tiles.size;
  if (items == 0) return;
  auto const capacity = static_cast<int>(
      lesser<Index>(search.blend.k, greater<Index>(1, length(search.tree.points))));
  constexpr Index heap_entries = Index{1} << cpu_or_gpu<E>(21, 24);
  Index const batch = capacity == 0 ? items : clamped<Index>(heap_entries / capacity, 1, items);
  WalkPerTarget<E, D> walk{search, tiles,
                           allocate<Neighbor>(exec, "kernos::interpolate::heaps", batch * capacity),
                           capacity, 0};
  for (; walk.first_item < items; walk.first_item += batch) {
    for_each_uneven(exec, "kernos::interpolate::walk", lesser(batch, items - walk.first_item),
                    walk);
  }
  fence(exec, "kernos::interpolate::walk");
}

#define KERNOS_INSTANTIATE(E)                                                  \
  template void search_singly(E const&, Search<E, 2> const&, Tiles<E> const&); \
  template void search_singly(E const&, Search<E, 3> const&, Tiles<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolation

#pragma once

// The k best neighbours found so far, and the branch-and-bound search of the tree that finds them.
//
// Sources rank by (squared distance, index). No source under a node ranks before the pair (distance
// to the node's box, least index under the node). So if that pair does not rank before the k-th
// entry of the list, the node can be skipped, and ties are still broken exactly.

#include <cstdint>

#include "interpolate/tree.hpp"

namespace kernos::detail::interpolate {

struct Neighbor {
  double d2;
  std::uint32_t index;
};

template <class Real, class Id, class OtherId>
KOKKOS_FORCEINLINE_FUNCTION auto ranks_before(Real d2, Id index, Real other_d2, OtherId other) {
  return (d2 < other_d2) | ((d2 == other_d2) & (index < other));
}

struct ByRank {
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Neighbor const& a, Neighbor const& b) const {
    return ranks_before(a.d2, a.index, b.d2, b.index);
  }
};

struct ByIndex {
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Neighbor const& a, Neighbor const& b) const {
    return a.index < b.index;
  }
};

/// One target's neighbours. The lists of adjacent lanes or threads are interleaved.
template <class Id = std::uint32_t>
struct NeighborList {
  double* d2;
  Id* index;
  int stride;
  int size = 0;

  KOKKOS_FORCEINLINE_FUNCTION Neighbor operator[](int i) const {
    return {d2[i * stride], static_cast<std::uint32_t>(index[i * stride])};
  }

  KOKKOS_FORCEINLINE_FUNCTION void set(int i, Neighbor const& neighbor) const {
    d2[i * stride] = neighbor.d2;
    index[i * stride] = neighbor.index;
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(Visit const& visit) const {
    for (int i = 0; i < size; ++i) visit((*this)[i]);
  }

  /// Sifts `item` down from `hole`, in a max-heap of the first n entries.
  template <class Less>
  KOKKOS_FORCEINLINE_FUNCTION void sift(int n, int hole, Neighbor const& item, Less less) const {
    for (int child = 2 * hole + 1; child < n; child = 2 * hole + 1) {
      Neighbor const left = (*this)[child], right = (*this)[min(child + 1, n - 1)];
      bool const go_right = less(left, right);
      Neighbor const later{go_right ? right.d2 : left.d2, go_right ? right.index : left.index};
      if (!less(item, later)) break;
      set(hole, later);
      hole = child + go_right;
    }
    set(hole, item);
  }

  template <class Less>
  KOKKOS_FORCEINLINE_FUNCTION void sort(Less less) const {
    for (int i = size / 2; i-- > 0;) sift(size, i, (*this)[i], less);
    for (int n = size - 1; n > 0; --n) {
      Neighbor const last = (*this)[n];
      set(n, (*this)[0]);
      sift(n, 0, last, less);
    }
  }
};

/// For W targets at once: lists in rank order, into which all lanes insert together. Indices are
/// doubles here, so that one mask serves both halves of an entry.
template <int W>
class KBest {
 public:
  using Id = double;
  using Real = Reals<W>;

  /// The last entry that a full list holds; until then, the radius and `absent`.
  Real limit, limit_index;

  KOKKOS_FORCEINLINE_FUNCTION KBest(NeighborList<Id> const& storage, int capacity, double radius2)
      : limit(broadcast<Real>(radius2)),
        limit_index(broadcast<Real>(double{absent})),
        d2_(reinterpret_cast<Real*>(storage.d2)),
        index_(reinterpret_cast<Real*>(storage.index)),
        capacity_(capacity) {
    for (int i = 0; i < capacity; ++i) {
      d2_[i] = limit;
      index_[i] = limit_index;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void offer(Real d2, Real index) {
    if (!any(ranks_before(d2, index, limit, limit_index))) return;
    used_ = min(used_ + 1, capacity_);
    int i = used_ - 1;
    auto const moves = ranks_before(d2, index, d2_[i], index_[i]);
    Real later_d2 = moves ? d2 : d2_[i], later_index = moves ? index : index_[i];
    for (; i > 0; --i) {
      Real const ahead_d2 = d2_[i - 1], ahead_index = index_[i - 1];
      auto const passes = ranks_before(d2, index, ahead_d2, ahead_index);
      if (!any(passes)) break;
      d2_[i] = passes ? ahead_d2 : later_d2;
      index_[i] = passes ? ahead_index : later_index;
      later_d2 = passes ? d2 : ahead_d2;
      later_index = passes ? index : ahead_index;
    }
    d2_[i] = later_d2;
    index_[i] = later_index;
    limit = d2_[capacity_ - 1];
    limit_index = index_[capacity_ - 1];
  }

  KOKKOS_FORCEINLINE_FUNCTION void sort(ByRank /*order*/) const {}

  KOKKOS_FORCEINLINE_FUNCTION void sort(ByIndex /*order*/) const {
    for (int n = 1; n < used_; ++n) {
      Real d2 = d2_[n], index = index_[n];
      for (int i = 0; i < n; ++i) {
        Real const held_d2 = d2_[i], held_index = index_[i];
        auto const swaps = index < held_index;
        d2_[i] = swaps ? d2 : held_d2;
        index_[i] = swaps ? index : held_index;
        d2 = swaps ? held_d2 : d2;
        index = swaps ? held_index : index;
      }
      d2_[n] = d2;
      index_[n] = index;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION NeighborList<Id> list(int l) const {
    NeighborList<Id> result{reinterpret_cast<double*>(d2_) + l,
                            reinterpret_cast<double*>(index_) + l, W, used_};
    while (result.size > 0 && result[result.size - 1].index == absent) --result.size;
    return result;
  }

 private:
  Real *d2_, *index_;
  int capacity_, used_ = 0;
};

/// For one target: a heap, which suits any k.
template <>
class KBest<1> {
 public:
  using Id = std::uint32_t;

  double limit;
  Id limit_index = absent;

  KOKKOS_FORCEINLINE_FUNCTION KBest(NeighborList<> const& storage, int capacity, double radius2)
      : limit(radius2), heap_(storage), capacity_(capacity) {}

  KOKKOS_FORCEINLINE_FUNCTION void offer(double d2, Id index) {
    if (!ranks_before(d2, index, limit, limit_index)) return;
    if (heap_.size < capacity_) {
      int hole = heap_.size++;
      for (; hole > 0 && ByRank{}(heap_[(hole - 1) / 2], {d2, index}); hole = (hole - 1) / 2)
        heap_.set(hole, heap_[(hole - 1) / 2]);
      heap_.set(hole, {d2, index});
      if (heap_.size < capacity_) return;
    } else {
      heap_.sift(capacity_, 0, {d2, index}, ByRank{});
    }
    limit = heap_[0].d2;
    limit_index = heap_[0].index;
  }

  template <class Less>
  KOKKOS_FORCEINLINE_FUNCTION void sort(Less less) const {
    heap_.sort(less);
  }

  KOKKOS_FORCEINLINE_FUNCTION NeighborList<> list(int /*lane*/) const { return heap_; }

 private:
  NeighborList<> heap_;
  int capacity_;
};

/// The points of a leaf that one target measures at a time.
inline constexpr int points_together = max(KERNOS_SIMD_BYTES / int{sizeof(double)}, 1);

/// A bit for each point of a leaf that is within the limit in some lane. Filtering a leaf first
/// spares a CPU its branches, and keeps a GPU's threads in step.
template <int D, class Here, class Real>
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t points_within(Tree const& tree, Node<D> const& leaf,
                                                        Here const& targets, Real limit) {
  std::uint32_t const begin = leaf.begin, size = leaf.end - begin;
  std::uint32_t near = 0;
  if constexpr (is_single_lane<Real> && points_together > 1) {
    for (std::uint32_t i = 0; i < size; i += points_together) {
      auto const points = load_points<D, points_together>(tree.coordinates + Index{begin + i} * D);
      near |= lane_bits(distance2(points, targets) <= limit) << i;
    }
    return near & ~(~0U << size);
  } else {
    for (std::uint32_t i = 0; i < size; ++i)
      near |= std::uint32_t{any(distance2(tree.point<D>(begin + i), targets) <= limit)} << i;
    return near;
  }
}

struct Anywhere {
  template <int D>
  KOKKOS_FORCEINLINE_FUNCTION bool meets(Box<D> const& /*box*/) const {
    return true;
  }
};

/// Offers the list every source of the region that could enter it, except each lane's `own`.
/// Because it prunes on the index too, it need not visit all of many equal points.
template <int D, int W, class Here, class Region = Anywhere>
KOKKOS_FORCEINLINE_FUNCTION void find_nearest(Tree const& tree, Here const& targets, Reals<W> own,
                                              KBest<W>& best, Region const& region = {}) {
  using Id = typename KBest<W>::Id;
  Reals<W> const never = broadcast<Reals<W>>(not_a_number);
  auto const wanted = [&](Reals<W> d2, Node<D> const& node) {
    return ranks_before(region.meets(node.box) ? d2 : never, static_cast<Id>(node.least_index),
                        best.limit, best.limit_index);
  };
  WalkQueue queue;
  Walk<D, W, Here> walk(tree, targets, queue);
  while (Node<D> const* const leaf = walk.next(best.limit, wanted)) {
    std::uint32_t const begin = leaf->begin;
    std::uint32_t near = points_within(tree, *leaf, targets, best.limit) & walk.mask();
    for (; near != 0; near &= near - 1) {
      std::uint32_t const place = begin + countr_zero(near), index = tree.index[place];
      Point<D> const& source = tree.point<D>(place);
      if (!region.meets(Box<D>::around(source))) continue;
      best.offer(own == static_cast<double>(index) ? never : distance2(source, targets),
                 broadcast<Lanes<Id, W>>(static_cast<Id>(index)));
    }
  }
}

}  // namespace kernos::detail::interpolate

#pragma once

// Traversals in which the lanes of a sub-group open several nodes at once, with a lane for each
// child or source. A sub-group of one lane opens them in turn.

#include "interpolate/long_list.hpp"
#include "interpolate/targets.hpp"

namespace kernos::detail::interpolate {

/// A target as it measures, and the source that it leaves out, or `absent`.
template <class Here>
struct LoneTarget {
  Here point;
  std::uint32_t own;
};

/// The part of a sub-group that opens one node.
template <class Group>
struct NodeLanes {
  static constexpr int size = min(2 * fan_out, Group::size), parts = Group::size / size;
  Group group;

  KOKKOS_FORCEINLINE_FUNCTION int part() const { return group.lane() / size; }

  /// All lanes call visit(item, whether it is one) together, until each part that `takes` a node
  /// has been through those of its items that are not masked. An item can always be read.
  template <int D, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_item(Tree const& tree, std::uint32_t node, bool takes,
                                             Visit const& visit) const {
    std::uint32_t const begin = tree.node<D>(node).begin, count = tree.node<D>(node).end - begin;
    int const own = group.lane() % size;
    std::uint32_t items = takes ? (tree.mask(node) & ~(~0U << count)) >> own : 0;
    for (std::uint32_t item = begin + own; group.ballot(items != 0) != 0; item += size) {
      visit((items & 1) != 0 ? item : 0, (items & 1) != 0);
      items >>= size;
    }
  }

  /// Offers the sources of each part's leaf, at each step for which make_room() is true.
  template <int D, class Here, class MakeRoom>
  KOKKOS_FORCEINLINE_FUNCTION void offer_leaf(Tree const& tree, std::uint32_t leaf, bool takes,
                                              LoneTarget<Here> const& here, LongList<Group>& list,
                                              MakeRoom const& make_room) const {
    std::uint32_t const own = here.own;
    if constexpr (size == 1) {
      if (!make_room()) return;
      // Filtering first keeps the addresses of the stores from waiting for the distances.
      constexpr int W = points_together;
      std::uint32_t const begin = tree.node<D>(leaf).begin, count = tree.node<D>(leaf).end - begin;
      double d2[2 * leaf_size];
      std::uint32_t near = 0;
      for (std::uint32_t i = 0; i < count; i += W) {
        auto const lanes =
            distance2(load_points<D, W>(tree.coordinates + Index{begin + i} * D), here.point);
        store(d2 + i, lanes);
        near |= lane_bits(lanes <= list.limit) << i;
      }
      NeighborList<> entries = list.entries;
      for (near &= tree.mask(leaf) & ~(~0U << count); near != 0; near &= near - 1) {
        Neighbor const next{d2[countr_zero(near)], tree.index[begin + countr_zero(near)]};
        if (next.index != own) entries.set(entries.size++, next);
      }
      list.entries.size = entries.size;
    } else {
      each_item<D>(tree, leaf, takes, [&](std::uint32_t place, bool exists) {
        Neighbor const next{distance2(tree.point<D>(place), here.point), tree.index[place]};
        if (make_room()) list.offer(exists & (next.index != own), next);
      });
    }
  }
};

/// The leaves within some distance of a box, which serve all the targets in it.
template <int D, class Group>
class NearbyLeaves {
 public:
  /// Several times what evenly spread sources need.
  KOKKOS_FORCEINLINE_FUNCTION static int capacity_for(int k) {
    constexpr int least = 192;
    return least + k / 2;
  }

  /// `storage` has room for twice the capacity.
  KOKKOS_FORCEINLINE_FUNCTION NearbyLeaves(Group const& group, Tree const& tree, int k,
                                           std::uint32_t* storage)
      : lanes_{group},
        tree_(tree),
        capacity_(capacity_for(k)),
        found_(storage),
        spare_(storage + capacity_) {}

  /// Takes the nodes whose boxes are near, breadth first. Returns false if there are too many.
  template <class IsNear>
  KOKKOS_FORCEINLINE_FUNCTION bool gather(IsNear const& is_near) {
    Group const& group = lanes_.group;
    group.barrier();
    if (group.leader()) found_[0] = tree_.root;
    size_ = int{tree_.leaves > 0};
    for (int level = tree_.height; level > 0; --level) {
      group.barrier();
      int below = 0;
      for (int first = 0; first < size_; first += Lanes::parts) {
        if (below + Lanes::parts * 2 * fan_out > capacity_) return false;
        int const at = first + lanes_.part();
        lanes_.template each_item<D>(
            tree_, found_[min(at, size_ - 1)], at < size_, [&](std::uint32_t child, bool exists) {
              append(child, exists & is_near(tree_.node<D>(child).box), below);
            });
      }
      swap(found_, spare_);
      size_ = below;
    }
    return true;
  }

  /// Offers every source within the list's limit, which must not exceed the distance. Returns false
  /// if that would fill the list.
  template <class Here>
  KOKKOS_FORCEINLINE_FUNCTION bool offer(LoneTarget<Here> const& here,
                                         LongList<Group>& list) const {
    Group const& group = lanes_.group;
    group.barrier();
    int near = 0;
    auto const is_near = [&](int at) {
      return nearest2(tree_.node<D>(found_[at]).box, here.point) <= list.limit;
    };
    for (int first = 0; first < size_; first += 32) {
      if constexpr (Group::size == 1) {
        std::uint32_t bits = 0;
        for (int at = min(first + 32, size_); at-- > first;)
          bits = bits << 1 | std::uint32_t{is_near(at)};
        for (; bits != 0; bits &= bits - 1) spare_[near++] = found_[first + countr_zero(bits)];
      } else {
        int const at = min(first + group.lane(), size_ - 1);
        bool const is_wanted = is_near(at);
        append(found_[at], (at == first + group.lane()) & is_wanted, near);
      }
    }
    group.barrier();
    auto const has_room = [&] { return list.has_room(); };
    for (int first = 0; first < near && has_room(); first += Lanes::parts) {
      int const at = first + lanes_.part();
      lanes_.template offer_leaf<D>(tree_, spare_[min(at, near - 1)], at < near, here, list,
                                    has_room);
    }
    return has_room();
  }

 private:
  using Lanes = NodeLanes<Group>;

  KOKKOS_FORCEINLINE_FUNCTION void append(std::uint32_t node, bool wanted, int& size) const {
    append_where(lanes_.group, wanted, size, [&](int place) { spare_[place] = node; });
  }

  Lanes lanes_;
  Tree const& tree_;
  int capacity_, size_ = 0;
  std::uint32_t *found_, *spare_;
};

/// The nodes that a sub-group has yet to open. While there are more than `wide_size`, inner nodes
/// are opened one by one, which bounds their number.
template <class Group>
struct SharedStack {
  static constexpr int wide_size = 40;
  static constexpr int capacity =
      Group::size == 1 ? 1 : wide_size + Group::size + 2 * (fan_out - 1) * max_height;

  double keys[capacity];
  std::uint32_t nodes[capacity];
};

/// Offers a list every source that could enter it, from the nearest leaves first, so that its limit
/// may begin as wide as it likes.
template <int D, class Group, class Here>
class SharedWalk {
 public:
  KOKKOS_FORCEINLINE_FUNCTION SharedWalk(Group const& group, Tree const& tree,
                                         LoneTarget<Here> const& here, LongList<Group>& list,
                                         SharedStack<Group>& stack)
      : lanes_{group}, tree_(tree), here_(here), list_(list), stack_(stack) {}

  KOKKOS_FORCEINLINE_FUNCTION void run() {
    if constexpr (Group::size == 1) {
      auto const wanted = [&](double d2, Node<D> const& node) {
        return is_wanted(d2, node.least_index);
      };
      WalkQueue queue;
      Walk<D, 1, Here> walk(tree_, here_.point, queue);
      while (walk.next(list_.limit, wanted) != nullptr) offer_leaf(walk.last(), true);
    } else {
      push(lanes_.group.leader() && tree_.leaves > 0, 0, tree_.root);
      while (size_ > 0) open_top();
    }
  }

 private:
  using Lanes = NodeLanes<Group>;

  KOKKOS_FORCEINLINE_FUNCTION bool is_wanted(double d2, std::uint32_t least_index) const {
    return ranks_before(d2, least_index, list_.limit, list_.limit_index);
  }

  KOKKOS_FORCEINLINE_FUNCTION void offer_leaf(std::uint32_t leaf, bool takes) {
    lanes_.template offer_leaf<D>(tree_, leaf, takes, here_, list_, [&] {
      if (!list_.has_room()) list_.cut();
      return true;
    });
  }

  /// Takes only leaves from the top of the stack, or only inner nodes.
  KOKKOS_FORCEINLINE_FUNCTION void open_top() {
    lanes_.group.barrier();
    int const at = max(size_ - 1 - lanes_.part(), 0);
    std::uint32_t const node = stack_.nodes[at];
    unsigned const leaves = lanes_.group.ballot(node < tree_.leaves);
    bool const are_leaves = (leaves & 1) != 0;
    int const alike =
        countr_zero((are_leaves ? ~leaves : leaves) | std::uint64_t{1} << Group::size);
    int const taken = are_leaves || size_ <= stack_.wide_size ? min(alike / Lanes::size, size_) : 1;
    bool const takes = lanes_.part() < taken && stack_.keys[at] <= list_.limit;
    size_ -= taken;
    if (are_leaves) return offer_leaf(node, takes);
    lanes_.template each_item<D>(tree_, node, takes, [&](std::uint32_t child, bool exists) {
      Node<D> const& below = tree_.node<D>(child);
      double const d2 = nearest2(below.box, here_.point);
      push(exists && is_wanted(d2, below.least_index), d2, child);
    });
  }

  /// The nearest ends on top, and of equally near ones that of the first lane.
  KOKKOS_FORCEINLINE_FUNCTION void push(bool wanted, double key, std::uint32_t node) {
    Group const& group = lanes_.group;
    int above = 0;
    for (unsigned rest = group.ballot(wanted); rest != 0; rest &= rest - 1, ++size_) {
      int const other = countr_zero(rest);
      above += ranks_before(group.shuffle(key, other), other, key, group.lane());
    }
    KOKKOS_ASSERT(size_ <= stack_.capacity);
    group.barrier();
    if (!wanted) return;
    stack_.keys[size_ - 1 - above] = key;
    stack_.nodes[size_ - 1 - above] = node;
  }

  Lanes lanes_;
  Tree const& tree_;
  LoneTarget<Here> const& here_;
  LongList<Group>& list_;
  SharedStack<Group>& stack_;
  int size_ = 0;
};

}  // namespace kernos::detail::interpolate

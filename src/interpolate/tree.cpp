// Builds the hierarchy from the Morton order of the sources, as a linear BVH does (Lauterbach et
// al., 2009), but with wide nodes and from the bottom up. Each level cuts the one below into runs
// of consecutive items, in one kernel. The number of nodes on each level depends only on the number
// of points, so the tree is balanced whatever the data.

#include "interpolate/tree.hpp"

#include "interpolate/morton.hpp"

namespace kernos::detail::interpolate {
namespace {

std::vector<Index> level_sizes(Index points) {
  std::vector<Index> sizes{ceil_div(points, leaf_size)};
  while (sizes.back() > 1) sizes.push_back(ceil_div(sizes.back(), fan_out));
  return sizes;
}

/// Gives a node the box and the least index of its items.
template <int D>
KOKKOS_FUNCTION void fit(Tree const& tree, Index i, Index begin, Index end) {
  Node<D> node{Box<D>::empty(), static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end),
               absent};
  for (std::uint32_t item = node.begin; item < node.end; ++item) {
    bool const is_point = i < tree.leaves;
    std::uint32_t const least = is_point ? tree.index[item] : tree.node<D>(item).least_index;
    if (least == absent) continue;
    node.box.include(is_point ? Box<D>::around(tree.point<D>(item)) : tree.node<D>(item).box);
    node.least_index = min(node.least_index, least);
  }
  tree.node<D>(i) = node;
}

/// Builds one level, by cutting the items below into groups of about `width`. Each cut moves by up
/// to half a group to the widest gap in the Morton order, which keeps the boxes compact.
struct BuildLevel {
  Tree tree;
  std::uint16_t const* item_gap;
  std::uint16_t* node_gap;
  Index items, nodes, first_item, first_node;
  int width;

  KOKKOS_FUNCTION Index cut(Index group) const {
    if (group == 0 || group == nodes) return group == 0 ? 0 : items;
    Index best = group * width - width / 2;
    for (Index i = best + 1; i < min(items, group * width + width / 2); ++i) {
      if (item_gap[i] > item_gap[best]) best = i;
    }
    return best;
  }

  KOKKOS_FUNCTION void operator()(Index group) const {
    Index const begin = first_item + cut(group), end = first_item + cut(group + 1);
    tree.dims == 2 ? fit<2>(tree, first_node + group, begin, end)
                   : fit<3>(tree, first_node + group, begin, end);
    node_gap[group] = item_gap[begin - first_item];
  }
};

struct RefitLevel {
  Tree old, tree;
  Index first_node;

  KOKKOS_FUNCTION void operator()(Index group) const {
    Index const i = first_node + group;
    tree.dims == 2 ? fit<2>(tree, i, old.node<2>(i).begin, old.node<2>(i).end)
                   : fit<3>(tree, i, old.node<3>(i).begin, old.node<3>(i).end);
  }
};

template <class E>
void* allocate_nodes(E const& exec, Tree const& tree, Workspace& memory) {
  Index const bytes = tree.dims == 2 ? sizeof(Node<2>) : sizeof(Node<3>);
  return memory.keep(
      allocate<std::byte>(exec, "kernos::interpolate::nodes", (Index{tree.root} + 1) * bytes));
}

}  // namespace

template <class E>
Tree build_tree(E const& exec, PointSet<E> const& points, Workspace& memory) {
  auto const order = morton_order(exec, points);
  Index const n = length(order.ids);
  Tree tree;
  tree.dims = points.dims;
  if (n == 0) return tree;
  auto const sizes = level_sizes(n);
  Index nodes = 0;
  for (Index const size : sizes) nodes += size;
  tree.coordinates = memory.keep(gather_points(exec, points, order.ids));
  tree.index = memory.keep(order.ids);
  tree.size = static_cast<std::uint32_t>(n);
  tree.leaves = static_cast<std::uint32_t>(sizes.front());
  tree.root = static_cast<std::uint32_t>(nodes - 1);
  tree.height = static_cast<int>(sizes.size()) - 1;
  tree.nodes = allocate_nodes(exec, tree, memory);

  auto const gaps = allocate<std::uint16_t>(exec, "kernos::interpolate::node_gap", nodes);
  BuildLevel level{tree, order.gap.data(), gaps.data(), n, 0, 0, 0, leaf_size};
  for (Index const size : sizes) {
    level.nodes = size;
    for_each(exec, "kernos::interpolate::build_level", Cheap{size, 2 * level.width}, level);
    level = {tree, level.node_gap,   level.node_gap + size,   size,
             0,    level.first_node, level.first_node + size, fan_out};
  }
  fence(exec, "kernos::interpolate::build_tree");
  return tree;
}

template <class E>
Tree refit(E const& exec, Tree const& tree, Vector<std::uint32_t, E> const& index,
           Workspace& memory) {
  if (tree.size == 0) return tree;
  RefitLevel level{tree, tree, 0};
  level.tree.index = memory.keep(index);
  level.tree.nodes = allocate_nodes(exec, tree, memory);
  for (Index const size : level_sizes(tree.size)) {
    for_each(exec, "kernos::interpolate::refit_level", Cheap{size, leaf_size}, level);
    level.first_node += size;
  }
  fence(exec, "kernos::interpolate::refit");
  return level.tree;
}

#define KERNOS_INSTANTIATE(E)                                         \
  template Tree build_tree(E const&, PointSet<E> const&, Workspace&); \
  template Tree refit(E const&, Tree const&, Vector<std::uint32_t, E> const&, Workspace&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate

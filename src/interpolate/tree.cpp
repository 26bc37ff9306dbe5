#include "interpolate/tree.hpp"

#include "interpolate/morton.hpp"

namespace kernos::detail::interpolation {
namespace {

/// Builds one level, by cutting the items below into groups of about `width`. Each cut moves to the
/// widest gap near it, which keeps boxes compact without making the tree's shape depend on the
/// data.
template <class E, int D>
struct BuildLevel {
  Tree<E, D> tree;
  Vector<std::uint16_t, E> item_gap, node_gap;
  Index first_item, first_node;
  int width;

  KOKKOS_FUNCTION Index cut(Index group) const {
    Index const items = length(item_gap);
    if (group == 0 || group == length(node_gap)) return group == 0 ? 0 : items;
    Index best = group * width - width / 2;
    for (Index i = best + 1; i < lesser(items, group * width + width / 2); ++i) {
      if (item_gap(i) > item_gap(best)) best = i;
    }
    return best;
  }

  KOKKOS_FUNCTION Node<D> item(std::uint32_t i) const {
    if (first_node > 0) return tree.nodes(i);
    return {Box<D>::around(tree.points(i)), 0, 0, tree.index(i)};
  }

  KOKKOS_FUNCTION void operator()(Index group) const {
    auto const begin = static_cast<std::uint32_t>(first_item + cut(group));
    auto const end = static_cast<std::uint32_t>(first_item + cut(group + 1));
    Node<D> node{item(begin).box, begin, end, item(begin).least_index};
    for (std::uint32_t i = begin + 1; i < end; ++i) {
      node.box.include(item(i).box);
      node.least_index = lesser(node.least_index, item(i).least_index);
    }
    tree.nodes(first_node + group) = node;
    node_gap(group) = item_gap(begin - first_item);
  }
};

}  // namespace

template <int D, class E>
Tree<E, D> build_tree(E const& exec, PointSet<E> const& points,
                      Vector<std::uint32_t, E> const& ids) {
  Index const n = length(ids);
  if (n == 0) return {};
  std::vector<Index> level_sizes{ceil_div(n, leaf_size)};
  Index node_count = level_sizes.back();
  while (level_sizes.back() > 1) {
    level_sizes.push_back(ceil_div(level_sizes.back(), fan_out));
    node_count += level_sizes.back();
  }

  auto const order = morton_order(exec, points, ids);
  Tree<E, D> const tree{allocate<Point<D>>(exec, "kernos::interpolate::points", n), order.ids,
                        allocate<Node<D>>(exec, "kernos::interpolate::nodes", node_count),
                        static_cast<std::uint32_t>(level_sizes.front()),
                        static_cast<int>(level_sizes.size()) - 1};
  for_each(
      exec, "kernos::interpolate::gather_points", n,
      KOKKOS_LAMBDA(Index i) { tree.points(i) = points.template point<D>(tree.index(i)); });

  auto const gaps = allocate<std::uint16_t>(exec, "kernos::interpolate::node_gap", node_count);
  BuildLevel<E, D> level{tree, order.gap, {}, 0, 0, leaf_size};
  for (Index const size : level_sizes) {
    level.node_gap = slice(gaps, level.first_node, level.first_node + size);
    for_each(exec, "kernos::interpolate::build_level", size, level);
    level = {tree, level.node_gap, {}, level.first_node, level.first_node + size, fan_out};
  }
  fence(exec, "kernos::interpolate::build_tree");
  return tree;
}

#define KERNOS_INSTANTIATE(E)                                         \
  template Tree<E, 2> build_tree<2>(E const&, PointSet<E> const&,     \
                                    Vector<std::uint32_t, E> const&); \
  template Tree<E, 3> build_tree<3>(E const&, PointSet<E> const&, Vector<std::uint32_t, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolation

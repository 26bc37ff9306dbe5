#include "forest/growth.hpp"

namespace kernos::detail::forest {
namespace {

/// The batch's nodes and leaf entries without gaps, numbered within each tree.
template <class E>
struct Compacted {
  Vector<std::int32_t, E> feature, right, leaf_begin, leaf_class;
  Vector<double, E> threshold, leaf_weight;
  Vector<std::uint8_t, E> missing_left;
};

}  // namespace

template <class E>
void collect_trees(E const& exec, Growth<E> const& growth,
                   Vector<std::uint32_t, E> const& first_sample, Forest& forest) {
  Index const trees = length(first_sample) - 1;
  Index const slots = 2 * Index{read_element(exec, first_sample, trees)};
  auto const used = indices_where<std::uint32_t>(
      exec, "kernos::forest::used_slots", slots,
      KOKKOS_LAMBDA(Index slot) { return growth.entries(slot) != unused_slot; });
  Index const nodes = length(used);
  auto const entries = offsets_of(
      exec, "kernos::forest::entry_offsets", nodes,
      KOKKOS_LAMBDA(Index node) { return growth.entries(used(node)); });
  auto const roots = allocate<Index>(exec, "kernos::forest::roots", trees + 1);
  for_each(
      exec, "kernos::forest::roots", trees + 1, KOKKOS_LAMBDA(Index tree) {
        roots(tree) = partition_index(
            Index{0}, nodes, [&](Index node) { return used(node) < 2 * first_sample(tree); });
      });

  char const* const name = "kernos::forest::trees";
  Compacted<E> const out{
      allocate<std::int32_t>(exec, name, nodes), allocate<std::int32_t>(exec, name, nodes),
      allocate<std::int32_t>(exec, name, nodes), allocate<std::int32_t>(exec, name, entries.total),
      allocate<double>(exec, name, nodes),       allocate<double>(exec, name, entries.total),
      allocate<std::uint8_t>(exec, name, nodes)};
  for_each(
      exec, "kernos::forest::compact", nodes, KOKKOS_LAMBDA(Index node) {
        Index const root = roots(
            partition_index(Index{1}, trees, [&](Index tree) { return roots(tree) <= node; }) - 1);
        Slot const slot = growth.slots(used(node));
        Index const link = slot.link;
        out.feature(node) = slot.feature;
        out.threshold(node) = slot.threshold;
        out.missing_left(node) = slot.missing_left;
        // The right child lies no more nodes on than it lies slots on.
        out.right(node) =
            slot.feature < 0
                ? -1
                : static_cast<std::int32_t>(
                      partition_index(node + 2, lesser(nodes, node + link - used(node)),
                                      [&](Index later) { return used(later) < link; }) -
                      root);
        out.leaf_begin(node) = static_cast<std::int32_t>(entries.begin(node) - entries.begin(root));
        for (Index entry = entries.begin(node); entry < entries.begin(node + 1); ++entry) {
          Sample const sample = growth.samples(link + entry - entries.begin(node));
          out.leaf_class(entry) = sample.code;
          out.leaf_weight(entry) = sample.weight;
        }
      });

  auto const node_at = to_host(exec, roots);
  auto const entry_at =
      to_host(exec, gather(exec, "kernos::forest::first_entries", entries.begin, roots));
  for (Index i = 0; i < trees; ++i) {
    auto const of_nodes = [&](auto const& all) {
      return to_host(exec, slice(all, node_at[i], node_at[i + 1]));
    };
    auto const of_entries = [&](auto const& all) {
      return to_host(exec, slice(all, entry_at[i], entry_at[i + 1]));
    };
    DecisionTree& tree = forest.trees.emplace_back(DecisionTree{of_nodes(out.feature),
                                                                of_nodes(out.threshold),
                                                                of_nodes(out.missing_left),
                                                                of_nodes(out.right),
                                                                {},
                                                                of_entries(out.leaf_class),
                                                                of_entries(out.leaf_weight)});
    tree.leaf_begin.assign(tree.feature.size() + 1,
                           static_cast<std::int32_t>(tree.leaf_class.size()));
    download(exec, &out.leaf_begin.data()[node_at[i]], std::ssize(tree.feature),
             tree.leaf_begin.data());
  }
}

#define KERNOS_INSTANTIATE(E) \
  template void collect_trees(E const&, Growth<E> const&, Vector<std::uint32_t, E> const&, Forest&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

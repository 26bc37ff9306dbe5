// Compacts the grown trees into DecisionTrees, with one team for each tree. The slots in use are
// already in pre-order (growth.hpp), so an exclusive scan over them numbers the nodes. Once the
// host has allocated arrays of the right sizes, a second pass writes the nodes and adds up each
// feature's gain. Gains are added as integers, so that the order of the additions does not matter.

#include <numeric>

#include "core/parallel/team.hpp"
#include "forest/growth.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

template <class E>
using Workers = Team<E, Tuning<E>::tree_threads>;

/// A tree's sizes, and where its arrays are to be written.
struct Destination {
  Index nodes, entries;
  double largest_gain;
  std::int32_t *feature, *right, *leaf_begin, *leaf_class;
  double *threshold, *leaf_value;
  std::uint8_t* missing_left;
};

/// Calls visit(vector of the tree, its pointer in the destination, its length).
template <class Visit>
void each_array(DecisionTree& tree, Destination& to, Visit const& visit) {
  visit(tree.feature, to.feature, to.nodes);
  visit(tree.threshold, to.threshold, to.nodes);
  visit(tree.missing_left, to.missing_left, to.nodes);
  visit(tree.right, to.right, to.nodes);
  visit(tree.leaf_begin, to.leaf_begin, to.nodes + 1);
  visit(tree.leaf_class, to.leaf_class, to.entries);
  visit(tree.leaf_value, to.leaf_value, to.entries);
}

struct Collector {
  Growth growth;
  std::uint32_t const* sizes;
  Destination* destinations;
  Index* gains;  // [tree, feature], as whole numbers, so that their order does not matter

  /// Calls visit(slot, nodes before it, entries before it) for the slots that the team's tree uses,
  /// and returns the totals: nodes in the low half, and entries in the high.
  template <class Team, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION Index each_node(Team& team, Visit const& visit) const {
    Index const first = 2 * team.item() * growth.tree_samples;
    Index const end = first + 2 * Index{sizes[team.item()]} - 1;
    Index done = 0;
    for (Index slot = first + team.rank(); slot - team.rank() < end; slot += Team::size) {
      bool const used = slot < end && growth.numbers[slot] != unused_slot;
      Index more = 0;
      Index const own = used ? 1 + (Index{max(0, -growth.slots[slot].feature)} << 32) : 0;
      Index const before = done + team.exclusive_sum(own, more);
      done += more;
      if (used) visit(slot, static_cast<int>(before & 0xFFFFFFFF), static_cast<int>(before >> 32));
    }
    return done;
  }

  template <class Team>
  KOKKOS_FUNCTION void number(Team& team) const {
    double largest = 0;
    Index const totals = each_node(team, [&](Index slot, int node, int) {
      growth.numbers[slot] = node;
      largest = max(largest, growth.slots[slot].gain);
    });
    largest = -team.min(-largest);
    if (!team.leader()) return;
    Destination sizes_only{};
    sizes_only.nodes = totals & 0xFFFFFFFF;
    sizes_only.entries = totals >> 32;
    sizes_only.largest_gain = largest;
    destinations[team.item()] = sizes_only;
  }

  template <class Team>
  KOKKOS_FUNCTION void write(Team& team) const {
    Destination const to = destinations[team.item()];
    Index* const own_gains = gains + team.item() * growth.features.columns;
    double const shrink = shrink_for(to.largest_gain),
                 unit = power_of_two(60 - bit_width(to.nodes));
    each_node(team, [&](Index place, int node, int first_entry) {
      Slot const slot = growth.slots[place];
      bool const splits = slot.feature >= 0;
      to.feature[node] = max(slot.feature, -1);
      to.threshold[node] = slot.threshold;
      to.missing_left[node] = slot.missing_left;
      to.right[node] = splits ? growth.numbers[slot.link] : -1;
      to.leaf_begin[node] = first_entry;
      if (splits)
        team.fetch_add(own_gains[slot.feature], static_cast<Index>(slot.gain * shrink * unit));
      for (int i = 0; i < -slot.feature; ++i) {
        Sample const entry = growth.samples[0][slot.link + i];
        to.leaf_class[first_entry + i] = static_cast<std::int32_t>(entry.row);
        to.leaf_value[first_entry + i] = entry.target;
      }
    });
    if (team.leader()) to.leaf_begin[to.nodes] = static_cast<std::int32_t>(to.entries);
  }
};

/// Sizes the trees' vectors. A CPU writes into them, and a GPU into a block of the workspace.
template <class E>
void allocate_trees(E const& exec, Workspace& workspace, DecisionTree* trees,
                    std::vector<Destination>& destinations) {
  Index const count = std::ssize(destinations);
  auto const each = [&](Index i, auto const& visit) {
    each_array(trees[i], destinations[i], visit);
  };
  Index bytes = 0;
  for (Index i = 0; i < count; ++i) {
    each(i, [&](auto& vector, auto*& to, Index n) {
      vector.reserve(n);
      bytes += round_up(n * sizeof *to, 8);
    });
  }
  // Touching the pages takes longer than filling them.
  for_each_on_host(exec, "kernos::forest::size_trees", count, [&](Index i) {
    each(i, [](auto& vector, auto*& to, Index n) {
      vector.resize(n);
      to = vector.data();
    });
  });
  if (!is_gpu<E>) return;
  auto* block = workspace.take<std::byte>(exec, "kernos::forest::trees", bytes);
  for (Index i = 0; i < count; ++i) {
    each(i, [&](auto& vector, auto*& to, Index n) {
      to = reinterpret_cast<decltype(vector.data())>(block);
      block += round_up(n * sizeof *to, 8);
    });
  }
}

void keep_gains(DecisionTree& tree, Index const* gains, Index columns) {
  auto const total = static_cast<double>(std::accumulate(gains, gains + columns, Index{0}));
  for (int feature = 0; feature < columns; ++feature) {
    if (gains[feature] == 0) continue;
    tree.gain_feature.push_back(feature);
    tree.gain_share.push_back(static_cast<double>(gains[feature]) / total);
  }
}

}  // namespace

template <class E>
void collect_trees(E const& exec, Workspace& workspace, Growth const& growth,
                   std::uint32_t const* sizes, Index trees, Forest& forest) {
  Index const columns = growth.features.columns;
  Collector collector{growth, sizes,
                      workspace.take<Destination>(exec, "kernos::forest::sizes", trees),
                      workspace.take_filled<Index>(exec, "kernos::forest::gains", trees * columns)};
  for_each_team<Workers<E>::size>(
      exec, "kernos::forest::number_nodes", trees, 0,
      KOKKOS_LAMBDA(Workers<E> & team) { collector.number(team); });
  std::vector<Destination> destinations(trees);
  download(exec, collector.destinations, trees, destinations.data());

  forest.trees.resize(forest.trees.size() + trees);
  DecisionTree* const added = forest.trees.data() + forest.trees.size() - trees;
  allocate_trees(exec, workspace, added, destinations);
  auto const placed = upload(exec, "kernos::forest::destinations", destinations);
  collector.destinations = placed.data();
  for_each_team<Workers<E>::size>(
      exec, "kernos::forest::write_nodes", trees, 0,
      KOKKOS_LAMBDA(Workers<E> & team) { collector.write(team); });

  std::vector<Index> gains(columns);
  for (Index i = 0; i < trees; ++i) {
    download(exec, collector.gains + i * columns, columns, gains.data());
    keep_gains(added[i], gains.data(), columns);
    each_array(added[i], destinations[i], [&](auto& vector, auto* from, Index n) {
      if (is_gpu<E>) download(exec, from, n, vector.data());
    });
  }
}

#define KERNOS_INSTANTIATE(E)                                                                   \
  template void collect_trees(E const&, Workspace&, Growth const&, std::uint32_t const*, Index, \
                              Forest&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

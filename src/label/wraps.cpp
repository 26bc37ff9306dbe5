// Finds the components that wrap round a periodic axis, which is the test for percolation in a
// periodic box. The winding number of a path counts its crossings of the axis's ends, with their
// sign. A component wraps if it contains a cycle whose winding number is not 0.
//
// Touching runs with the same label are first united without crossing any end, so all those paths
// have winding 0. Within a tolerance, their pixels must be similar too: a slow ramp is one
// component whose ends touch, but no path leads round it.
//
// The contacts across the ends are then added to a weighted union-find, in which
// each run knows the winding of the path to its parent. A contact within one set closes a cycle,
// whose winding follows from the two paths to the root. Every other cycle is a sum of these, so
// testing them is enough, in any order. Parent and winding share one word, so a racing load always
// gets a pair that belongs together; otherwise the argument of union_find.hpp applies.

#include "label/contacts.hpp"
#include "label/measures.hpp"
#include "label/slab.hpp"
#include "label/steps.hpp"
#include "label/union_find.hpp"

namespace kernos::detail::label {
namespace {

using Node = std::uint64_t;

/// A union-find that also stores the winding number, round one axis, of the path from each run to
/// its parent. The parent is in a node's low bits and the winding above them, so that both change
/// at once.
struct WindingUnionFind {
  Node* nodes;
  int id_bits;

  KOKKOS_FUNCTION Node id_of(Node node) const { return node & ((Node{1} << id_bits) - 1); }
  KOKKOS_FUNCTION Node winding_of(Node node) const { return node - id_of(node); }

  /// Returns the root and the winding of the path to it, packed as a node. Halves the path.
  KOKKOS_FUNCTION Node find(Node run) const {
    for (Node winding = 0;;) {
      Node const above = racing_load(nodes + run), next = racing_load(nodes + id_of(above));
      if (id_of(next) == id_of(above)) return above + winding;
      racing_store(nodes + run, next + winding_of(above));
      winding += winding_of(above) + winding_of(next);
      run = id_of(next);
    }
  }

  /// Adds a step from a to b, and says whether that closes a loop round the axis.
  KOKKOS_FUNCTION bool closes_loop(Index a, Index b, Index winding) const {
    while (true) {
      Node const from_a = find(a), from_b = find(b), root_a = id_of(from_a), root_b = id_of(from_b);
      Node const between = winding_of(from_b) + (Node(winding) << id_bits) - winding_of(from_a);
      if (root_a == root_b) return between != 0;
      Node const high = max(root_a, root_b);
      Node const hooked = root_a > root_b ? root_b + between : root_a - between;
      if (Kokkos::atomic_compare_exchange(nodes + high, high, hooked) == high) return false;
    }
  }
};

KOKKOS_INLINE_FUNCTION bool compares(Runs const& runs, Similarity const& values) {
  return values.tolerance > 0 && runs.changes != nullptr;
}

/// Joins the touching runs that have the same label, for an image that may no longer be at hand.
template <class E, class Id>
void link_by_label(E const& exec, Labelling const& labelling, Id* parents) {
  for_each(
      exec, "kernos::label::unwrapped", labelling.runs.count + 1,
      KOKKOS_LAMBDA(Index i) { parents[i] = static_cast<Id>(i); });
  for_each_word(
      exec, "kernos::label::link_unwrapped", labelling.runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
        Runs const& runs = labelling.runs;
        auto const join = [&](Index a, Index b) {
          if (labelling.label_of_run[a] == labelling.label_of_run[b])
            UnionFind<Id>{parents}.unite(a, b);
        };
        RunWord const own = runs.at(at);
        each_bit(own.heads & own.after_foreground,
                 [&](int x) { join(own.run_at(x) - 1, own.run_at(x)); });
        each_row_before(runs.frame, at, [&](NeighbourRow const& row) {
          RunWord const other =
              runs.at(word_beside(runs.frame, at.word, row.dz, row.dy), Word{at.column > 0});
          for (int kind = 0; kind < (row.diagonals ? contact_kinds : 1); ++kind) {
            Contacts::of_kind(first_contacts(own, other, kind), own, other, kind)
                .each(own.base, other.base, join);
          }
        });
      });
}

template <class E, class Id>
void flatten(E const& exec, Index runs, Id* parents) {
  for_each(
      exec, "kernos::label::unwrapped", runs,
      KOKKOS_LAMBDA(Index i) { UnionFind<Id>{parents}.jump_to_root(static_cast<Id>(i + 1)); });
}

/// For each run, the first of those to which a path leads that crosses no periodic end.
template <class E>
Ids unwrapped_roots(E const& exec, Workspace& memory, Labelling const& labelling,
                    Similarity const& values) {
  Runs const& runs = labelling.runs;
  Ids const forest = Ids::take(exec, memory, "kernos::label::unwrapped", runs.count + 1,
                               Ids::need_wide(runs.count));
  bool const needs_labels = runs.changes != nullptr && !compares(runs, values);
  if (!needs_labels) link_within_ends(exec, memory, runs, values, forest);
  forest.visit([&](auto* parents) {
    if (needs_labels) link_by_label(exec, labelling, parents);
    flatten(exec, runs.count, parents);
  });
  return forest;
}

}  // namespace

template <class E>
unsigned* wraps_within(E const& exec, Workspace& memory, Labelling const& labelling,
                       Winding* winding_of_run, Similarity const& values) {
  Runs const& runs = labelling.runs;
  if (!runs.frame.any_periodic() || labelling.count == 0) return nullptr;
  auto* const wraps = memory.take_filled<unsigned>(exec, "kernos::label::wraps", labelling.count);
  Ids const roots = unwrapped_roots(exec, memory, labelling, values);
  WindingUnionFind const sets{memory.take<Node>(exec, "kernos::label::winding", runs.count + 1),
                              bit_width(runs.count)};
  Ids const label_of_run = labelling.label_of_run;
  bool const compared = compares(runs, values);
  if (winding_of_run != nullptr) fill(exec, winding_of_run, runs.count + 1);
  for (int axis = 0; axis < 3; ++axis) {
    if (!runs.frame.periodic[axis]) continue;
    for_each(
        exec, "kernos::label::winding", runs.count + 1,
        KOKKOS_LAMBDA(Index i) { sets.nodes[i] = i; });
    for_each_wrapped_contact(
        exec, "kernos::label::wraps", runs,
        KOKKOS_LAMBDA(Index a, Index b, Triple const& p, Triple const& q, Triple const& winding) {
          if (compared && !values.similar(values.image.offset(p), values.image.offset(q))) return;
          Index const label = label_of_run[a];
          if (label == 0 || label != label_of_run[b] ||
              !sets.closes_loop(roots[a], roots[b], winding[axis]))
            return;
          if ((stale_load(wraps + label - 1) >> axis & 1) == 0)
            Kokkos::atomic_fetch_or(wraps + label - 1, 1U << axis);
        });
    for_each(
        exec, "kernos::label::winding", winding_of_run != nullptr ? runs.count + 1 : 0,
        KOKKOS_LAMBDA(Index run) {
          winding_of_run[run][axis] = static_cast<int>(
              static_cast<Index>(sets.find(run == 0 ? 0 : roots[run])) >> sets.id_bits);
        });
  }
  return wraps;
}

template <class E>
unsigned const* wraps_of(E const& exec, Workspace& memory, Labelling const& labelling) {
  unsigned* wraps = wraps_within(exec, memory, labelling, nullptr);
  Slab const slab = slab_of(labelling);
  if (slab.shared == 0 || !slab.whole.any_periodic()) return wraps;
  if (wraps == nullptr)
    wraps = memory.take_filled<unsigned>(exec, "kernos::label::wraps", labelling.count);
  place_rows(exec, slab.wraps, Vector<std::uint32_t, E>(slab.rows, slab.shared), sizeof *wraps,
             wraps);
  return wraps;
}

#define KERNOS_INSTANTIATE(E)                                                       \
  template unsigned* wraps_within(E const&, Workspace&, Labelling const&, Winding*, \
                                  Similarity const&);                               \
  template unsigned const* wraps_of(E const&, Workspace&, Labelling const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label

// Builds the union-find forest of the runs, in three phases: within pieces of the image, across the
// seams between them, and across the ends of periodic axes. The first phase shares nothing between
// pieces, and the other two use the concurrent union-find on the whole forest. The root of each set
// is its smallest run, so the result does not depend on the pieces. A CPU's are chunks of whole
// rows, and a GPU's are tiles that fit its scratch memory.

#include "label/link_chunks.hpp"
#include "label/link_tiles.hpp"
#include "label/steps.hpp"

namespace kernos::detail::label {
namespace {

template <bool Multi, class E>
void link_pieces(E const& exec, Workspace& memory, Linker<Multi> const& linker, Ids const& forest) {
  if constexpr (is_gpu<E>) {
    link_tiles(exec, memory, linker, forest);
  } else {
    forest.visit([&](auto* parents) { link_chunks(exec, linker, parents); });
  }
}

template <class E, class Id>
void link_periodic(E const& exec, Runs const& runs, Similarity const& values, Id* parents) {
  bool const binary = runs.changes == nullptr;
  for_each_wrapped_contact(
      exec, "kernos::label::link_periodic", runs,
      KOKKOS_LAMBDA(Index a, Index b, Triple const& p, Triple const& q, Triple const&) {
        if (binary || values.similar(values.image.offset(p), values.image.offset(q)))
          UnionFind<Id>{parents}.unite(a, b);
      });
}

}  // namespace

template <class E>
void link_within_ends(E const& exec, Workspace& memory, Runs const& runs, Similarity const& values,
                      Ids const& forest) {
  if (runs.changes == nullptr) {
    link_pieces(exec, memory, Linker<false>{runs, values}, forest);
  } else {
    link_pieces(exec, memory, Linker<true>{runs, values}, forest);
  }
}

template <class E>
Ids link_runs(E const& exec, Workspace& memory, Runs const& runs, Similarity const& values,
              bool wide) {
  // When it reorders, rank_components() stores pixel indices in the forest, so they must fit.
  wide |= Ids::need_wide(runs.frame.reordered ? runs.frame.pixels() : runs.count);
  Ids const forest = Ids::take(exec, memory, "kernos::label::forest", runs.count + 1, wide);
  link_within_ends(exec, memory, runs, values, forest);
  forest.visit([&](auto* parents) { link_periodic(exec, runs, values, parents); });
  return forest;
}

#define KERNOS_INSTANTIATE(E)                                                          \
  template void link_within_ends(E const&, Workspace&, Runs const&, Similarity const&, \
                                 Ids const&);                                          \
  template Ids link_runs(E const&, Workspace&, Runs const&, Similarity const&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label

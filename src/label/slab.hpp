#pragma once

// What the measurements need to know when their labelling is one slab of a larger image.

#include "core/ranks/exchange.hpp"
#include "label/reduce_by_label.hpp"
#include "label/slab_reduction.hpp"

namespace kernos::detail::label {

struct Slab {
  Frame whole;
  Triple corner{};
  // For the components that other slabs may share, in the memory of the back end.
  Index shared = 0;
  std::uint32_t* rows = nullptr;
  unsigned const* wraps = nullptr;
  SlabReduction* reduction = nullptr;
};

/// An undivided image is its own slab.
inline Slab slab_of(Labelling const& labelling) {
  return labelling.slab != nullptr ? *labelling.slab : Slab{labelling.runs.frame};
}

/// As reduce_by_label(), but includes each component's parts in other slabs; see SlabReduction.
template <class Accumulator, class E, class Count>
Accumulator* reduce_across_slabs(E const& exec, Workspace& memory, char const* name, int stage,
                                 Labelling const& labelling, Count const& count) {
  auto* const totals = reduce_by_label<Accumulator>(exec, memory, name, labelling, count);
  Slab const slab = slab_of(labelling);
  if (slab.reduction == nullptr) return totals;
  Vector<std::uint32_t, E> const rows(slab.rows, slab.shared);
  auto* const shared = memory.take<Accumulator>(exec, "kernos::label::shared", slab.shared);
  pick_rows(exec, totals, rows, sizeof(Accumulator), shared);
  on_host(exec, shared, slab.shared, [&](Accumulator* own) {
    slab.reduction->complete(name, stage, reinterpret_cast<std::byte*>(own), sizeof(Accumulator),
                             [](void* total, void const* part) {
                               static_cast<Accumulator*>(total)->template join<Join<false>>(
                                   *static_cast<Accumulator const*>(part));
                             });
  });
  place_rows(exec, shared, rows, sizeof(Accumulator), totals);
  return totals;
}

}  // namespace kernos::detail::label

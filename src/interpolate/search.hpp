#pragma once

#include "interpolate/blend.hpp"
#include "interpolate/targets.hpp"
#include "interpolate/tree.hpp"

namespace kernos::detail::interpolation {

/// The most neighbours that search_tiles keeps in registers.
inline constexpr int max_tile_k = 32;

template <class E, int D>
struct Search {
  Tree<E, D> tree;
  TargetSlots<E> targets;
  Blend blend;
};

/// Aligned runs of `size` slots that are still to do.
template <class E>
struct Tiles {
  int size = block_slots;
  Index count = 0;
  Vector<Index, E> first_slots;  // empty if the tiles are consecutive from slot 0

  KOKKOS_FUNCTION Index first_slot(Index tile) const {
    return first_slots.data() ? first_slots(tile) : tile * size;
  }
};

/// Serves each tile's targets from one shared list of candidates. Returns the tiles whose lists
/// were too long, cut into quarters unless they are single patches. Needs 1 <= k <= max_tile_k.
template <class E, int D>
Tiles<E> search_tiles(E const& exec, Search<E, D> const& search, Tiles<E> const& tiles);

/// Walks the tree once for each target of the tiles; any k works.
template <class E, int D>
void search_singly(E const& exec, Search<E, D> const& search, Tiles<E> const& tiles);

}  // namespace kernos::detail::interpolation

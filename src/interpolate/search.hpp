#pragma once

#include <optional>

#include "interpolate/blend.hpp"
#include "interpolate/targets.hpp"

namespace kernos::detail::interpolate {

/// The most neighbours that search_tiles keeps in registers.
inline constexpr int max_tile_k = 32;

/// Whether each target wants one list, of at most that many.
inline bool wants_short_lists(Blend const& blend) {
  return blend.k >= 1 && blend.k <= max_tile_k && !blend.has_quadrants();
}

struct Search {
  Tree tree;
  TargetSlots targets;
  Blend blend;
};

/// Aligned runs of slots, by number.
struct Runs {
  Index count = 0;
  Index const* numbers = nullptr;  // null if they are consecutive from 0

  KOKKOS_FORCEINLINE_FUNCTION Index operator[](Index i) const {
    return numbers != nullptr ? numbers[i] : i;
  }
};

/// Solves for the targets of each block from one shared list of candidates, where that pays, and
/// returns the quarters of blocks that are left. Needs wants_short_lists().
template <class E>
Vector<Index, E> search_tiles(E const& exec, Search const& search);

/// Walks the tree for the targets of these quarters of blocks, with any options.
template <class E>
void search_walks(E const& exec, Search const& search, Runs const& quarters);

/// Sources and targets in the caller's order.
struct BruteForceInput {
  double const* sources = nullptr;
  int source_count = 0, dims = 2;
  double const* targets = nullptr;  // null for the cells of `axes`
  Axis axes[3];
};

/// Whether the call is so small that an index would cost more than it saves.
template <class E>
bool suits_brute_force(E const& exec, Index sources, Blend const& blend);

/// Solves for every target without an index. Blocks.
template <class E>
void search_brute_force(E const& exec, BruteForceInput const& input, Presence const& presence,
                        Blend const& blend);

template <class E>
using BoundaryCells = std::optional<Vector<std::uint32_t, E>>;

/// Solves for targets from windows of a 2D grid of sources, with any options but quadrants, and
/// clears their entries in `targets.pending`. Returns the cells that may be neighbours of the rest,
/// which are in wide voids or far outside; if there are none, returns nothing.
template <class E>
BoundaryCells<E> search_raster(E const& exec, Grid const& grid, Presence const& presence,
                               TargetSlots const& targets, Blend const& blend);

}  // namespace kernos::detail::interpolate

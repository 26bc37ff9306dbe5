// Masks the missing sources in the tree or leaves them out of a new one, and chooses the search.

#include "interpolate/memory.hpp"
#include "interpolate/problem.hpp"

namespace kernos::detail::interpolate {
namespace {

/// Whether the source at a place in the tree is present.
struct IsPresent {
  std::uint32_t const* index;
  Presence presence = {};
  std::uint32_t const* missing = nullptr;

  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Index place) const {
    std::uint32_t const source = index[place];
    return missing != nullptr ? (missing[source / 32] >> source % 32 & 1) == 0 : presence(source);
  }
};

/// Gives a leaf its mask. If `depth` is not 0, it may also drop a source that has that many others
/// with lower indices at the same point.
struct MaskLeaf {
  Tree tree;
  IsPresent is_present;
  std::uint32_t depth;
  std::uint32_t* masks;

  KOKKOS_FUNCTION bool coincide(Index a, Index b) const {
    bool same = true;
    for (int d = 0; d < tree.dims; ++d)
      same &= tree.coordinates[a * tree.dims + d] == tree.coordinates[b * tree.dims + d];
    return same;
  }

  /// Whether `depth` present sources just before this one have the same coordinates. Equal points
  /// are in the order of their indices, so those all outrank it at every target. Overlooking a
  /// duplicate only costs time.
  KOKKOS_FUNCTION bool is_surplus_duplicate(Index place) const {
    if (depth == 0 || place < depth || !coincide(place, place - depth)) return false;
    std::uint32_t above = 0;
    for (Index i = place - 1; i >= max<Index>(0, place - 8 * depth) && above < depth; --i)
      above += coincide(place, i) && is_present(i);
    return above == depth;
  }

  KOKKOS_FUNCTION void operator()(Index leaf) const {
    auto const [begin, end] = tree.items_of(static_cast<std::uint32_t>(leaf));
    std::uint32_t mask = 0;
    // What outranks a source also outranks a copy that follows it.
    bool is_surplus = false;
    for (std::uint32_t place = begin; place < end; ++place) {
      is_surplus = (is_surplus && coincide(place, place - 1)) || is_surplus_duplicate(place);
      mask |= std::uint32_t{!is_surplus && is_present(place)} << (place - begin);
    }
    masks[leaf] = mask;
  }
};

template <class E>
SourceTree masked(E const& exec, SourceTree tree, IsPresent const& is_present, int depth,
                  Workspace& memory) {
  if (tree.size == 0 || (is_present.presence.everywhere() && depth == 0)) return tree;
  char const* const name = "kernos::interpolate::masks";
  auto* const masks = memory.take<std::uint32_t>(exec, name, Index{tree.root} + 1);
  Tree const& whole = tree;
  for_each(exec, name, Cheap{tree.leaves, leaf_size},
           MaskLeaf{whole, is_present, static_cast<std::uint32_t>(depth), masks});
  mask_inner_nodes(exec, tree, masks);
  tree.masks = masks;
  return tree;
}

/// A tree over the sources that are present, which are at most `count`.
template <class E>
SourceTree thinned(E const& exec, Tree const& tree, IsPresent const& is_present, Index count,
                   Workspace& memory) {
  char const* const name = "kernos::interpolate::present";
  Workspace scratch(Lifetime::call);
  auto* const kept = scratch.take<std::uint32_t>(exec, name, count + 1);
  Index const n = list_where(exec, name, tree.size, is_present, kept);
  int const dims = tree.dims;
  auto* const points = scratch.take<double>(exec, "kernos::interpolate::points", n * dims);
  for_each(
      exec, name, Cheap{n}, KOKKOS_LAMBDA(Index i) {
        for (int d = 0; d < dims; ++d)
          points[i * dims + d] = tree.coordinates[Index{kept[i]} * dims + d];
        kept[i] = tree.index[kept[i]];
      });
  return build_tree(exec, PointSet<E>{Vector<double const, E>(points, n * dims), dims}, memory,
                    kept);
}

/// Whether scattered targets are unlikely to share many candidates. In 3D they must be much denser
/// than the sources. In 2D only about as many are suspect, since fewer may be a dense strip if
/// they fill many tiles.
bool are_too_sparse(Tree const& tree, TargetSlots const& targets) {
  constexpr double denser_in_3d = 4, about_equal = 1.25;
  double const ratio = static_cast<double>(targets.placed) / max(tree.size, 1U);
  if (tree.dims == 3) return ratio < denser_in_3d;
  return ratio < about_equal && (ratio > 1 / about_equal || targets.placed < 16 * block_slots);
}

bool suits_tiles(Search const& search) {
  auto const& [tree, targets, blend, periods] = search;
  return wants_short_lists(blend) && !targets.leave_own_out && !targets.unsorted &&
         !periods.any() &&
         (targets.is_grid() || blend.sphere_radius > 0 || !are_too_sparse(tree, targets));
}

/// The index's tree, as far as the search is to see it.
template <class E>
SourceTree tree_of(E const& exec, SourceIndex const& index, Subset& sources,
                   TargetSlots const& targets, Blend const& blend) {
  auto const pays = [&](Index points, Index steps_per_point) {
    return sources.lifetime == Lifetime::kept ||
           targets.placed > points * steps_per_point / steps_per_target(blend);
  };
  SourceTree tree = index.tree;
  IsPresent is_present{tree.index, sources.presence, sources.missing};
  // Masks would leave a source or two in each leaf, in a box that is far too large.
  constexpr Index sparser = 6, steps_to_index = 40;
  Index const count = sources.count.value_or(tree.size);
  if (sparser * count < tree.size && pays(count, steps_to_index)) {
    tree = thinned(exec, tree, is_present, count, sources.memory);
    is_present = {tree.index};
  }
  // Many equal points would fill a tile's list, and only the first k of them can be neighbours.
  // For a few targets, walking costs less than finding the others.
  Tree const& arrays = tree;
  bool const drops_copies = tree.has_copies && pays(tree.size, 1) &&
                            suits_tiles({arrays, targets, blend, index.geometry.periods});
  return masked(exec, tree, is_present, drops_copies ? blend.k : 0, sources.memory);
}

struct NoNeighbors {
  Blend blend;

  KOKKOS_FUNCTION void operator()(Index target) const {
    blend(target, NeighborList<>{nullptr, nullptr, 1});
  }
};

}  // namespace

template <class E>
void search_index(E const& exec, SourceIndex const& index, Subset& sources, TargetSlots targets,
                  Blend const& blend) {
  Workspace memory(Lifetime::call);
  if (index.raster) {
    if (targets.pending == nullptr) {
      targets.pending =
          memory.take_filled<std::uint8_t>(exec, "kernos::interpolate::pending", blend.targets, 1);
    }
    if (!search_raster(exec, *index.raster, sources.presence, targets, blend)) return;
    if (!sources.tree)
      sources.tree = boundary_tree(exec, *index.raster, sources.presence, blend.k, sources.memory);
  } else if (blend.takes_all()) {
    sources.tree = index.tree;
  } else if (!sources.tree) {
    sources.tree = tree_of(exec, index, sources, targets, blend);
  }

  Tree const& tree = *sources.tree;
  Search const search{tree, targets, blend, index.geometry.periods};
  if (suits_tiles(search))
    return search_walks(exec, search, search_tiles(exec, search, memory), infinity, {});
  // Among evenly spread sources, nearly every target has k within this radius.
  double const guess2 = index.raster || search.tree.masks != nullptr
                            ? infinity
                            : sources.tree->radius2_for(blend.k + 4 * std::sqrt(blend.k) + 6);
  search_walks(exec, search, {targets.quarters()}, guess2, sources.presence);
}

template <class E>
void Problem::blank_unplaced(E const& exec, Blend const& how) const {
  if (slots.placed < how.targets)
    for_each(exec, "kernos::interpolate::non_finite_targets", Cheap{how.targets, max(how.k, 1)},
             NoNeighbors{how});
}

template <class E>
void Problem::solve(E const& exec, Blend const& how, Subset& sources, std::uint8_t* pending) const {
  if (brute_force_) return search_brute_force(exec, *brute_force_, sources.presence, how);
  if (pending == nullptr) blank_unplaced(exec, how);
  if (how.method == Method::idw && weighting == Weighting::linear)
    return fit_planes(exec, *this, how, sources, pending);
  TargetSlots wanted = slots;
  wanted.pending = pending;
  search_index(exec, *index, sources, wanted, how);
}

#define KERNOS_INSTANTIATE(E)                                                                   \
  template void search_index(E const&, SourceIndex const&, Subset&, TargetSlots, Blend const&); \
  template void Problem::blank_unplaced(E const&, Blend const&) const;                          \
  template void Problem::solve(E const&, Blend const&, Subset&, std::uint8_t*) const;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate

// Removes the missing sources from the tree, and chooses the search.
//
// Fields that lack the same sources have the same neighbours, and so share one search.
// group_fields() compares a checksum of the missing indices first, and confirms a match source by
// source.

#include <numeric>

#include "core/arrays/packing.hpp"
#include "interpolate/problem.hpp"

namespace kernos::detail::interpolate {
namespace {

struct Usable {
  Tree tree;
  Presence presence;
  std::uint32_t depth;

  KOKKOS_FUNCTION bool coincide(Index a, Index b) const {
    bool same = true;
    for (int d = 0; d < tree.dims; ++d)
      same &= tree.coordinates[a * tree.dims + d] == tree.coordinates[b * tree.dims + d];
    return same;
  }

  KOKKOS_FUNCTION bool is_present(Index place) const {
    return tree.index[place] != absent && presence(tree.index[place]);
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

  KOKKOS_FUNCTION std::uint32_t operator()(Index place) const {
    return is_present(place) && !is_surplus_duplicate(place) ? tree.index[place] : absent;
  }
};

template <class E>
Tree tree_of_cells(E const& exec, Grid const& raster, Vector<std::uint32_t, E> const& cells,
                   Workspace& memory) {
  Tree const tree = build_tree(exec, centres_of(exec, raster, cells.data(), length(cells)), memory);
  Vector<std::uint32_t const, E> const places(tree.index, tree.size);
  return refit(exec, tree, gather(exec, "kernos::interpolate::cells", cells, places), memory);
}

struct NoNeighbors {
  Blend blend;

  KOKKOS_FUNCTION void operator()(Index target) const {
    blend(target, NeighborList<>{nullptr, nullptr, 1});
  }
};

}  // namespace

template <class E>
Tree usable_part(E const& exec, Tree const& tree, Presence const& presence, int depth,
                 Workspace& memory) {
  char const* const name = "kernos::interpolate::usable";
  Usable const usable{tree, presence, static_cast<std::uint32_t>(depth)};
  auto const is_surplus_duplicate = KOKKOS_LAMBDA(Index place) {
    return usable.is_surplus_duplicate(place);
  };
  if (presence.everywhere() &&
      (depth == 0 || find_first(exec, name, tree.size, is_surplus_duplicate) < 0))
    return tree;
  auto const index = allocate<std::uint32_t>(exec, name, tree.size);
  for_each(
      exec, name, Cheap{tree.size}, KOKKOS_LAMBDA(Index place) { index(place) = usable(place); });
  return refit(exec, tree, index, memory);
}

template <class E>
void Problem::solve(E const& exec, Blend const& how, Presence const& presence,
                    std::uint8_t* pending) const {
  if (brute_force_) return search_brute_force(exec, *brute_force_, presence, how);
  if (slots.placed < how.targets && pending == nullptr)
    for_each(exec, "kernos::interpolate::non_finite_targets", how.targets, NoNeighbors{how});
  bool const by_tiles = wants_short_lists(how) && !slots.leave_own_out;
  Workspace memory;
  Search search{{}, slots, how};
  search.targets.pending = pending;
  if (index->raster) {
    if (pending == nullptr) {
      search.targets.pending =
          memory.keep(filled<std::uint8_t>(exec, "kernos::interpolate::pending", how.targets, 1));
    }
    auto const boundary = search_raster(exec, *index->raster, presence, search.targets, how);
    if (!boundary) return;
    search.tree = tree_of_cells(exec, *index->raster, *boundary, memory);
  } else {
    // Many equal points would fill a tile's list, and only the first k of them can be neighbours.
    search.tree = usable_part(exec, index->tree, presence, by_tiles ? how.k : 0, memory);
  }
  if (by_tiles) {
    auto const left = search_tiles(exec, search);
    search_walks(exec, search, {length(left), left.data()});
  } else {
    search_walks(exec, search, {slots.slots / quarter_slots});
  }
  fence(exec, "kernos::interpolate::solve");
}

template <class E>
void bind_values(E const& exec, ArrayRef const& values, Shape const& fields, Blend& blend,
                 Workspace& memory) {
  blend.values = memory.keep(packed<double>(exec, "kernos::interpolate::values", values));
  blend.fields_per_source = fields.empty() ? 1 : static_cast<int>(fields[0]);
  if (values.type != ScalarType::f32) return;
  if (blend.no_result == blend.nodata) blend.no_result = static_cast<float>(blend.nodata);
  blend.nodata = static_cast<float>(blend.nodata);
}

template <class E>
std::vector<FieldGroup> group_fields(E const& exec, Blend const& blend, Index sources) {
  char const* const name = "kernos::interpolate::missing";
  // One pass in the order of memory is far quicker than one for each field.
  double const* const values = blend.values;
  double const nodata = blend.nodata;
  auto const lacks = KOKKOS_LAMBDA(Index i) {
    return Index{is_nan(values[i])} | Index{values[i] == nodata};
  };
  if (blend.fields_per_source > 1 &&
      sum_of<Index>(exec, name, Cheap{sources * blend.fields_per_source}, lacks) == 0) {
    std::vector<int> all(blend.fields_per_source);
    std::iota(all.begin(), all.end(), 0);
    return {{all, {}}};
  }
  std::vector<FieldGroup> groups;
  std::vector<Index> signatures;
  for (int field = 0; field < blend.fields_per_source; ++field) {
    Presence const has{blend.values + field, blend.fields_per_source, nullptr, blend.nodata};
    auto const signature = sum_of<Index>(
        exec, name, Cheap{sources}, KOKKOS_LAMBDA(Index i) { return has(i) ? 0 : i + 1; });
    std::size_t group = 0;
    for (; group < groups.size(); ++group) {
      if (signatures[group] != signature) continue;
      Presence const other = groups[group].presence;
      auto const differs = KOKKOS_LAMBDA(Index i) { return has(i) != other(i); };
      if (signature == 0 || find_first(exec, name, sources, differs) < 0) break;
    }
    if (group == groups.size()) {
      groups.push_back({{}, signature == 0 ? Presence{} : has});
      signatures.push_back(signature);
    }
    groups[group].fields.push_back(field);
  }
  return groups;
}

#define KERNOS_INSTANTIATE(E)                                                                 \
  template Tree usable_part(E const&, Tree const&, Presence const&, int, Workspace&);         \
  template void Problem::solve(E const&, Blend const&, Presence const&, std::uint8_t*) const; \
  template void bind_values(E const&, ArrayRef const&, Shape const&, Blend&, Workspace&);     \
  template std::vector<FieldGroup> group_fields(E const&, Blend const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate

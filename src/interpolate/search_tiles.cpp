#include "interpolate/tile_kernel.hpp"

namespace kernos::detail::interpolation {
namespace {

template <int K, class E, int D>
void serve_tiles(E const& exec, Search<E, D> const& search, Tiles<E> const& tiles,
                 Vector<Reach<D>, E> const& reaches, Vector<std::uint8_t, E> const& declined) {
  using Kernel = TileKernel<E, D, K>;
  for_each_team<Kernel::threads>(exec, "kernos::interpolate::tiles", tiles.count, Kernel::bytes,
                                 Kernel{search, tiles, reaches, declined});
}

template <class E>
Tiles<E> split_declined(E const& exec, Tiles<E> const& tiles,
                        Vector<std::uint8_t, E> const& declined, Index slots) {
  int const size = greater(tiles.size / 4, patch_slots), parts = tiles.size / size;
  auto const first_slot = KOKKOS_LAMBDA(Index part) {
    return tiles.first_slot(part / parts) + part % parts * size;
  };
  auto const kept = indices_where<Index>(
      exec, "kernos::interpolate::declined", tiles.count * parts, KOKKOS_LAMBDA(Index part) {
        return declined(part / parts) != 0 && first_slot(part) < slots;
      });
  for_each(
      exec, "kernos::interpolate::split_tiles", length(kept),
      KOKKOS_LAMBDA(Index i) { kept(i) = first_slot(kept(i)); });
  return {size, length(kept), kept};
}

}  // namespace

template <class E, int D>
Tiles<E> search_tiles(E const& exec, Search<E, D> const& search, Tiles<E> const& tiles) {
  auto const reaches = allocate<Reach<D>>(exec, "kernos::interpolate::reaches", tiles.count);
  auto const declined = allocate<std::uint8_t>(exec, "kernos::interpolate::declined", tiles.count);
  for_each(
      exec, "kernos::interpolate::reach", tiles.count, KOKKOS_LAMBDA(Index tile) {
        Index const first = tiles.first_slot(tile);
        reaches(tile) = reach_of(search, search.targets.template box<D>(
                                             first, tiles.size, search.targets.corner_of(first)));
      });
  int const k = search.blend.k;
  auto const serve = k <= 4    ? serve_tiles<4, E, D>
                     : k <= 8  ? serve_tiles<8, E, D>
                     : k <= 12 ? serve_tiles<12, E, D>
                     : k <= 16 ? serve_tiles<16, E, D>
                               : serve_tiles<max_tile_k, E, D>;
  serve(exec, search, tiles, reaches, declined);
  return split_declined(exec, tiles, declined, search.targets.slots);
}

#define KERNOS_INSTANTIATE(E)                                                     \
  template Tiles<E> search_tiles(E const&, Search<E, 2> const&, Tiles<E> const&); \
  template Tiles<E> search_tiles(E const&, Search<E, 3> const&, Tiles<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolation

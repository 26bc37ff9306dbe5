#include "commit/problem.hpp"
#include "core/radix_sort.hpp"

namespace kernos::detail::tracts {
namespace {

template <class E>
void number_streamlines(E const& exec, DictionaryOn<E> const& dictionary, Problem<E>& problem) {
  Index const n = dictionary.streamlines;
  auto const norms = problem.norms = allocate<float>(exec, "kernos::commit::norms", n);
  auto const begin = allocate<std::size_t>(exec, "kernos::commit::segment_begin", n);
  Index first = 0, segments = 0;
  for (auto const& chunk : dictionary.chunks) {
    for_each(
        exec, "kernos::commit::join_streamlines", length(chunk.norm), KOKKOS_LAMBDA(Index i) {
          norms(first + i) = chunk.norm(i);
          begin(first + i) = segments + chunk.begin(i);
        });
    first += length(chunk.norm);
    segments += length(chunk.length);
  }
  require<DataError>(segments > 0, fit_call, ": none of the ", n,
                     " streamlines was kept; check that they lie inside the image and the mask, "
                     "and the length limits");
  require<DataError>(n < Index{1} << 31 && segments < Index{1} << 32, fit_call, ": there are ", n,
                     " streamlines and ", segments,
                     " segments; the limits are 2^31 - 1 and 2^32 - 1");

  auto const kept = problem.kept = indices_where<int>(
      exec, "kernos::commit::kept", n, KOKKOS_LAMBDA(Index i) { return norms(i) > 0; });
  auto& matrix = problem.a.to_streamlines;
  auto const row_begin = matrix.row_begin =
      allocate<std::size_t>(exec, "kernos::commit::streamline_rows", length(kept) + 1);
  for_each(
      exec, "kernos::commit::streamline_rows", length(row_begin),
      KOKKOS_LAMBDA(Index f) { row_begin(f) = f < length(kept) ? begin(kept(f)) : segments; });
  matrix.value = allocate<float>(exec, "kernos::commit::lengths", segments);
}

/// Each segment's voxel and direction as one number. Joins the chunks' lengths on the way.
template <class Key, class E>
Vector<Key, E> join_segments(E const& exec, DictionaryOn<E> const& dictionary,
                             Vector<float, E> const& lengths) {
  auto const keys = allocate<Key>(exec, "kernos::commit::pair_keys", length(lengths));
  auto const directions = static_cast<Key>(length(dictionary.directions) / 3);
  Index first = 0;
  for (auto const& chunk : dictionary.chunks) {
    for_each(
        exec, "kernos::commit::join_segments", length(chunk.length), KOKKOS_LAMBDA(Index i) {
          keys(first + i) = chunk.voxel(i) * directions + chunk.direction(i);
          lengths(first + i) = chunk.length(i);
        });
    first += length(chunk.length);
  }
  return keys;
}

/// Groups the pairs, which are sorted, by voxel.
template <class Key, class E>
void list_voxels(E const& exec, Vector<Key, E> const& keys, Key directions, Problem<E>& problem) {
  auto const row_begin = problem.a.to_pairs.row_begin;
  Index const pairs = length(row_begin) - 1;
  auto const direction = problem.a.pairs.direction =
      allocate<std::uint16_t>(exec, "kernos::commit::pair_direction", pairs);
  for_each(
      exec, "kernos::commit::pair_direction", pairs, KOKKOS_LAMBDA(Index p) {
        direction(p) = static_cast<std::uint16_t>(keys(row_begin(p)) % directions);
      });
  auto const voxel_of = KOKKOS_LAMBDA(Index p) {
    return static_cast<std::uint32_t>(keys(row_begin(p)) / directions);
  };
  auto const begin = problem.a.pairs.voxel_begin = indices_where<Index>(
      exec, "kernos::commit::voxel_begin", pairs + 1,
      KOKKOS_LAMBDA(Index p) { return p == 0 || p == pairs || voxel_of(p) != voxel_of(p - 1); });
  problem.a.voxels = length(begin) - 1;
  auto const voxels = problem.voxels =
      allocate<std::uint32_t>(exec, "kernos::commit::voxels", problem.a.voxels);
  for_each(
      exec, "kernos::commit::voxels", length(voxels),
      KOKKOS_LAMBDA(Index v) { voxels(v) = voxel_of(begin(v)); });
}

template <class Key, class E>
void sort_into_pairs(E const& exec, DictionaryOn<E> const& dictionary, int key_bits,
                     Problem<E>& problem) {
  SparseMatrix<E>& by_streamline = problem.a.to_streamlines;
  SparseMatrix<E>& by_pair = problem.a.to_pairs;
  auto keys = join_segments<Key>(exec, dictionary, by_streamline.value);
  auto const places = radix_sort(exec, keys, key_bits);
  Index const n = length(keys);
  auto const starts_pair = KOKKOS_LAMBDA(Index i) {
    return i == 0 || i == n || keys(i) != keys(i - 1);
  };
  by_pair.row_begin =
      indices_where<std::size_t>(exec, "kernos::commit::pair_rows", n + 1, starts_pair);
  require<DataError>(by_pair.rows() < Index{1} << 31, fit_call, ": there are ", by_pair.rows(),
                     " pairs of voxel and direction; the limit is 2^31 - 1");
  by_pair.columns = static_cast<int>(by_streamline.rows());
  by_streamline.columns = static_cast<int>(by_pair.rows());
  list_voxels(exec, keys, static_cast<Key>(length(dictionary.directions) / 3), problem);

  // Each segment's entry first names its streamline, for S, and then its pair, for the transpose.
  auto const column = by_streamline.column = allocate<int>(exec, "kernos::commit::segment_pair", n);
  auto const row_begin = by_streamline.row_begin;
  for_each(
      exec, "kernos::commit::segment_streamline", by_streamline.rows(), KOKKOS_LAMBDA(Index f) {
        for (std::size_t i = row_begin(f); i < row_begin(f + 1); ++i)
          column(i) = static_cast<int>(f);
      });
  by_pair.column = gather(exec, "kernos::commit::pair_streamlines", column, places);
  by_pair.value = gather(exec, "kernos::commit::pair_lengths", by_streamline.value, places);
  scan(
      exec, "kernos::commit::segment_pair", n, starts_pair, KOKKOS_LAMBDA(Index i, Index before) {
        column(places(i)) = static_cast<int>(before + starts_pair(i) - 1);
      });
}

}  // namespace

template <class E>
Problem<E> pair_segments(E const& exec, DictionaryOn<E> const& dictionary) {
  Problem<E> problem;
  number_streamlines(exec, dictionary, problem);
  auto const& size = dictionary.grid.size;
  int const bits = bit_width(size[0] * size[1] * size[2] * (length(dictionary.directions) / 3) - 1);
  (bits <= 32 ? sort_into_pairs<std::uint32_t, E>
              : sort_into_pairs<std::uint64_t, E>)(exec, dictionary, bits, problem);
  return problem;
}

#define KERNOS_INSTANTIATE(E) template Problem<E> pair_segments(E const&, DictionaryOn<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts

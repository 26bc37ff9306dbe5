#pragma once

#include "match/rounding.hpp"

namespace kernos::detail::match {

/// The filter keeps only the least bound of each tile of patterns. A tile is what one lane sees in
/// a row: on a CPU adjacent patterns, and on a GPU every fourth pair of them.
template <class E>
struct Tiles {
  static constexpr int least_size = Tuning<E>::least_tile, most_size = 64;
  static constexpr int interleaved = Tuning<E>::interleaved_tiles;

  int size = 1;  // a power of two
  int count = 0;

  static Tiles of(Problem const& problem);

  Index padded_patterns() const { return Index{count} * size; }

  KOKKOS_FORCEINLINE_FUNCTION int pattern(int tile, int i) const {
    if constexpr (!is_gpu<E>) return tile * size + i;
    int const lane = tile & (interleaved - 1);
    return (tile - lane) * size + (i >> 1) * block_rows + 2 * lane + (i & 1);
  }
};

/// The tiles that can hold a query's answers. The ends are multiples of `multiple`, or the last.
struct TileRange {
  static constexpr int multiple = 32;  // whole panels, and whole SIMD vectors of bounds
  int begin, end;
};

/// The pattern with a query's least bound, and the least bound of the others.
struct Favourite {
  std::int32_t pattern;
  float runner_up;
};

/// Rounded queries, and what the filter finds for them.
template <class E, class Element>
struct Batch {
  QueryRange range;
  Rounded<E, Element> queries;
  QueryLimit* limits;
  /// Each tile's, and then spare room. They are [tile, query] where a GPU first gives a query one
  /// thread, and else [query, tile].
  typename Format<Element>::Score* bounds;
  int query_stride, tile_stride;
  /// By the query's number. In float64, only the bounds of these tiles are computed and read.
  TileRange const* ranges = nullptr;
  /// If given, a CPU's filter in 16 bits finds these in place of the bounds.
  Favourite* favourites = nullptr;

  KOKKOS_FUNCTION bool is_by_tile() const { return is_gpu<E> && tile_stride > 1; }
};

template <class E, class Element>
void run_filter(E const& exec, Rounded<E, Element> const& patterns, Tiles<E> const& tiles,
                int window, Batch<E, Element> const& batch);

}  // namespace kernos::detail::match

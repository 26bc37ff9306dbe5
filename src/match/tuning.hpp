#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"

namespace kernos::detail::match {

template <class E>
struct Tuning {
  static constexpr int rounding_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int most_columns_for_a_thread = 32;  // a GPU gives a longer row a sub-group

  static constexpr int sum_chains = cpu_or_gpu<E>(2, 1);  // so that additions overlap
  static constexpr int staged_bytes = 128;  // of each column in Fortran's order, on a CPU

  // The layout of rounded rows and of tiles, which rounding.hpp and filter.hpp explain.
  static constexpr int panel_rows = cpu_or_gpu<E>(1, 64);
  template <class Element>
  static constexpr int step_columns = cpu_or_gpu<E>(16, 32 / sizeof(Element));
  static constexpr int least_tile = cpu_or_gpu<E>(1, 2), interleaved_tiles = cpu_or_gpu<E>(1, 4);

  // Larger tiles leave fewer bounds to store and scan, but more patterns to score again.
  static constexpr int tile_factor = cpu_or_gpu<E>(20, 40);
  static constexpr int batch_bytes = cpu_or_gpu<E>(1 << 21, 1 << 29);  // on a CPU, for each thread
  static constexpr int least_batch = 192, most_batch_bytes = 1 << 29;

  // A GPU filters this many products in float64 in the time that sorting the patterns takes.
  static constexpr Index products_for_sorting = is_gpu<E> ? Index{1} << 33 : 0;

  static constexpr int filter_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int cached_bytes = 1 << 17;  // of the patterns that a CPU's thread works through
  static constexpr int least_window_along_rows = 48;  // for a CPU with very few queries

  // A CPU's costs, in pairs of rows that it could multiply instead: of rounding a row, of reading
  // one to measure it, and of refining one answer; and in their terms, that of starting the filter.
  static constexpr int pairs_for_rounding = 28, pairs_for_reading = 4, pairs_for_refining = 7;
  static constexpr int terms_for_starting = 100000;
  // Up to this, keeping a favourite costs a CPU's filter less than it saves, and less than a BVH.
  static constexpr int most_patterns_for_favourites = 2048;

  static constexpr int refine_threads = cpu_or_gpu<E>(1, 128);
  // With this many short queries, a GPU first gives each a single thread.
  static constexpr int least_queries_for_threads = 1 << 14;
  static constexpr int scanned_bounds = cpu_or_gpu<E>(64, 8);  // by a thread at a time
  // Patterns are measured this many columns at a time. A GPU pads them against bank conflicts.
  static constexpr int measured_columns = 96, measured_pitch = cpu_or_gpu<E>(96, 97);
  static constexpr int held_query_columns = cpu_or_gpu<E>(4096, measured_columns);
  static constexpr int longest_sorted_list = 128;  // a greater k is kept in a heap

  // Measuring one pattern takes as long as filtering this many in float64, and rounding one to
  // float64 as long as measuring this many. With fewer queries than `busy_queries`, measuring
  // leaves a GPU partly idle.
  static constexpr int cost_of_measuring = cpu_or_gpu<E>(8, 32);
  static constexpr int cost_of_rounding = cpu_or_gpu<E>(6, 2);
  static constexpr int busy_queries = cpu_or_gpu<E>(1, 4096);
};

}  // namespace kernos::detail::match

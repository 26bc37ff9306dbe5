#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"

namespace kernos::detail::match {

template <class E>
struct Tuning {
  static constexpr int rounding_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int most_columns_for_a_thread = 32;  // a GPU gives a longer row a sub-group

  // The layout of rounded rows and of tiles, which rounding.hpp and filter.hpp explain.
  static constexpr int panel_rows = cpu_or_gpu<E>(1, 64);
  template <class Element>
  static constexpr int step_columns = cpu_or_gpu<E>(16, 32 / sizeof(Element));
  static constexpr int least_tile = cpu_or_gpu<E>(1, 2), interleaved_tiles = cpu_or_gpu<E>(1, 4);

  // Larger tiles leave fewer bounds to store and scan, but more patterns to score again.
  static constexpr int tile_factor = cpu_or_gpu<E>(20, 40);
  static constexpr int batch_bytes = cpu_or_gpu<E>(1 << 21, 1 << 29);  // on a CPU, for each thread
  static constexpr int least_batch = cpu_or_gpu<E>(192, 4096);

  static constexpr int filter_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int cached_bytes = 1 << 17;  // of the patterns that a CPU's thread works through

  static constexpr int refine_threads = cpu_or_gpu<E>(1, 128);
  // With this many short queries, a GPU first gives each a single thread.
  static constexpr int least_queries_for_threads = 1 << 14;
  static constexpr int scanned_loads = cpu_or_gpu<E>(4, 8);  // of bounds, by a lane at a time
  // Patterns are measured this many columns at a time. A GPU pads their terms against bank
  // conflicts.
  static constexpr int measured_columns = 128, term_pitch = cpu_or_gpu<E>(128, 129);
  static constexpr int copied_query_columns = cpu_or_gpu<E>(measured_columns, 1);
  // Measuring one pattern takes as long as filtering this many in float64.
  static constexpr int cost_of_measuring = cpu_or_gpu<E>(8, 32);
};

}  // namespace kernos::detail::match

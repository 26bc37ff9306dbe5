#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"

namespace kernos::detail::match {

template <class E>
struct Tuning {
  static constexpr int rounding_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int most_columns_for_a_thread = 32;  // a GPU gives a longer row a sub-group

  // Larger tiles leave fewer bounds to store and scan, but more patterns to score again.
  static constexpr int tile_factor = cpu_or_gpu<E>(20, 40);
  static constexpr int batch_bytes = cpu_or_gpu<E>(1 << 21, 1 << 29);  // on a CPU, for each thread
  static constexpr int least_batch = cpu_or_gpu<E>(192, 4096);

  static constexpr int filter_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int cached_bytes = 1 << 17;  // of the patterns that a CPU's thread works through

  static constexpr int refine_threads = cpu_or_gpu<E>(1, 128);
  // With this many short queries, a GPU first gives each a single thread.
  static constexpr int least_queries_for_threads = 1 << 14;
  // Measuring one pattern takes as long as filtering this many in float64.
  static constexpr int cost_of_measuring = cpu_or_gpu<E>(8, 32);
};

}  // namespace kernos::detail::match

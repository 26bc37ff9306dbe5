#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"

namespace kernos::detail::match {

template <class E>
struct Tuning {
  static constexpr int centre_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int batch_floats = cpu_or_gpu<E>(1 << 21, 1 << 25);
  // Fewer would leave most of the filter's lanes idle, so each of them gets a team instead.
  static constexpr int least_filtered_queries = cpu_or_gpu<E>(8, 8192);

  static constexpr int filter_threads = cpu_or_gpu<E>(1, 64);
  static constexpr int filter_queries_per_lane =
      cpu_or_gpu<E>(simd_width<float, E> >= 16 ? 3 : 2, 6);  // as the registers allow
  static constexpr int filter_queries_per_team =
      is_gpu<E> ? filter_threads * filter_queries_per_lane : 48;
  // The shortest queries that the filter keeps in registers; with 0 it keeps none.
  static constexpr int least_held_terms = cpu_or_gpu<E>(0, 4);

  static constexpr int refine_threads = cpu_or_gpu<E>(1, 128);
};

}  // namespace kernos::detail::match

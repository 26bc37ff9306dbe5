#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/parallel/team.hpp"

namespace kernos::detail::interpolate {

template <class E>
struct Tuning {
  static constexpr int bounds_threads = cpu_or_gpu<E>(1, 128);
  static constexpr int brute_force_threads = cpu_or_gpu<E>(1, wave_size);
  // The distances that brute force may take: for each of a CPU's threads, or on a whole GPU.
  static constexpr int brute_force_distances = cpu_or_gpu<E>(1 << 17, 1 << 26);

  static constexpr int tile_threads = cpu_or_gpu<E>(1, 128);
  static constexpr int threads_per_node = cpu_or_gpu<E>(1, 8);
  static constexpr int candidates_in_2d = cpu_or_gpu<E>(1536, 576);
  static constexpr int candidates_in_3d = cpu_or_gpu<E>(1024, 448);

  // CPU threads that steal many small items spend their time in contention.
  static constexpr int most_quarters_per_team = cpu_or_gpu<E>(256, 1);
  // A CPU has more scratch memory, but Kokkos keeps it for every thread until it is finalised.
  static constexpr int list_scratch_bytes = cpu_or_gpu<E>(4 << 20, portable_scratch_limit);

  static constexpr int stencil_cells_per_thread = cpu_or_gpu<E>(512, 1);
  static constexpr int error_batch_neighbors = cpu_or_gpu<E>(1 << 19, 1 << 23);
};

}  // namespace kernos::detail::interpolate

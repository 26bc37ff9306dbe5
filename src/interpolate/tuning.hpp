#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"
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

  // Past these, a walk gives each target a sub-group, where it otherwise has a lane or a thread.
  static constexpr int most_neighbors_alone = 32;
  static constexpr int most_neighbors_alone_in_3d = cpu_or_gpu<E>(32, 20);
  static constexpr int fewest_targets_alone = cpu_or_gpu<E>(0, 1 << 15);
  // Sorting fewer targets than this costs more than it saves, and so does sorting the second
  // number if each has more sources than the third.
  static constexpr int fewest_to_sort = cpu_or_gpu<E>(64, 1 << 13);
  static constexpr int fewest_sparse_to_sort = cpu_or_gpu<E>(1024, 1 << 15);
  static constexpr int sparse_ratio = cpu_or_gpu<E>(64, 16);

  // CPU threads that steal many small items spend their time in contention.
  static constexpr int most_quarters_per_team = cpu_or_gpu<E>(256, 1);
  // A CPU has more scratch memory, but Kokkos keeps it for every thread until it is finalised.
  static constexpr int list_scratch_bytes = cpu_or_gpu<E>(4 << 20, portable_scratch_limit);
  static constexpr int spilled_list_bytes = 1 << 29;
  static constexpr int longest_list = cpu_or_gpu<E>(1 << 26, 1 << 20);

  // The sub-groups in a team that walks, and the threads that should share a GPU's multiprocessor.
  static constexpr int walking_sub_groups = cpu_or_gpu<E>(1, 2);
  static constexpr int walking_threads = 896;
  static constexpr int most_prefetched = 256;  // entries of a target's list

  static constexpr int stencil_cells_per_thread = cpu_or_gpu<E>(512, 1);
  static constexpr int batch_neighbors = cpu_or_gpu<E>(1 << 19, 1 << 23);
  // The targets whose stored weights are interleaved.
  static constexpr int interleaved_targets = cpu_or_gpu<E>(simd_width<double, E>, wave_size);
};

}  // namespace kernos::detail::interpolate

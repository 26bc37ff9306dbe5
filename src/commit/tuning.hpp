#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/back_end.hpp"

namespace kernos::detail::commit {

template <class E>
struct Tuning {
  static constexpr int batch_points = cpu_or_gpu<E>(1 << 19, 1 << 22);  // read from a file at once
  // Blur multiplies the pieces, so a batch is traced in as many rounds as bound the memory.
  static constexpr int slots_per_round = cpu_or_gpu<E>(1 << 21, 1 << 24);
  static constexpr int copy_threads_per_streamline = cpu_or_gpu<E>(1, 16);

  static constexpr int segments_per_round = cpu_or_gpu<E>(1 << 20, 1 << 24);
  // A part has few enough segments for the cache, but enough voxels for all the threads.
  static constexpr int part_voxels = cpu_or_gpu<E>(2048, 32768);
  static constexpr int least_part_segments = cpu_or_gpu<E>(1 << 18, 1 << 25);
  // A GPU's thread sums a whole row while the others wait, so long rows are split.
  static constexpr int long_row = cpu_or_gpu<E>(1024, 16);
  // Rows are ordered by length within windows of this many bits.
  static constexpr int row_window_bits = cpu_or_gpu<E>(10, 6);

  static constexpr int pitch_multiple = cpu_or_gpu<E>(16, 8);  // of the samples in a response's row
  static constexpr int voxels_per_team = 4;                    // on a GPU, with a wave for each
  static constexpr int resident_teams = 5;                     // on each of a GPU's multiprocessors

  // A GPU takes the dense product if a part's voxels use at least one direction in this many.
  static constexpr int dense_share = 8;
  static constexpr int dense_sub_groups = 4, resident_dense_teams = 3;
};

}  // namespace kernos::detail::commit

#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/back_end.hpp"

namespace kernos::detail::teletext {

template <class E>
struct Tuning {
  // The adaptive decoder. A CPU's batch has that many segments for each pair of its threads.
  static constexpr int batch_segments = cpu_or_gpu<E>(1, 32);
  static constexpr int lock_threads = cpu_or_gpu<E>(1, 64);
  static constexpr int lock_lines_per_team = cpu_or_gpu<E>(64, 1);
  // At most one for each pair of states.
  static constexpr int trellis_threads = cpu_or_gpu<E>(1, 64);
  static constexpr int trellis_items_per_team = cpu_or_gpu<E>(16, 1);
  static constexpr int fit_threads = cpu_or_gpu<E>(1, 128);

  // The compatible decoder.
  static constexpr int batch_lines = cpu_or_gpu<E>(8192, 65536);
  static constexpr int front_end_threads = cpu_or_gpu<E>(1, 256);
  // A CPU transposes and transforms in pieces that fit its cache; a GPU takes a whole line.
  static constexpr int line_piece = cpu_or_gpu<E>(64, 4096);
};

}  // namespace kernos::detail::teletext

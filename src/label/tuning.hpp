#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/back_end.hpp"

namespace kernos::detail::label {

template <class E>
struct Tuning {
  // What one thread takes in a pass over the words.
  static constexpr int words_per_thread = cpu_or_gpu<E>(256, 1);
  static constexpr int numbered_words = cpu_or_gpu<E>(1024, 4);

  static constexpr int link_threads = cpu_or_gpu<E>(1, 512);
  static constexpr int link_scratch_bytes = cpu_or_gpu<E>(0, 24576);  // for a chunk's parents

  static constexpr int paint_threads_per_word = cpu_or_gpu<E>(1, 8);
  static constexpr int paint_across_words = cpu_or_gpu<E>(32, 1);

  static constexpr int reduce_threads = cpu_or_gpu<E>(1, 128);
  static constexpr int reduce_words_per_thread = cpu_or_gpu<E>(2048, 8);
  static constexpr int reduce_slots = cpu_or_gpu<E>(1024, 128);  // labels whose sums a team holds
};

}  // namespace kernos::detail::label

#include "core/simd.hpp"
#include "label/runs.hpp"

namespace kernos::detail::labelling {
namespace {

#if KERNOS_SIMD_BYTES >= 32
/// For each byte of heads, byte i counts the runs that start after pixel 0 and by pixel i.
constexpr auto run_steps = [] {
  std::array<std::uint64_t, 256> steps{};
  for (unsigned heads = 0; heads < 256; ++heads) {
    for (int i = 0; i < 8; ++i) {
      steps[heads] |= static_cast<std::uint64_t>(std::popcount(heads & ((2U << i) - 2))) << 8 * i;
    }
  }
  return steps;
}();

/// Paints 64 pixels without a branch on their content: a permutation spreads eight runs' labels.
template <class Store>
void paint_word(RunWord const& word, RunId const* label_of_run, Store const& store) {
  __m256i const bit = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
  for (int x = 0; x < word_bits; x += 8) {
    auto const labels =
        _mm256_loadu_si256(reinterpret_cast<__m256i const*>(label_of_run + word.run_at(x)));
    auto const steps = _mm256_cvtepu8_epi32(
        _mm_cvtsi64_si128(static_cast<long long>(run_steps[word.heads >> x & 255])));
    auto const flags =
        _mm256_and_si256(_mm256_set1_epi32(static_cast<int>(word.foreground >> x)), bit);
    store(x, _mm256_and_si256(_mm256_permutevar8x32_epi32(labels, steps),
                              _mm256_cmpeq_epi32(flags, bit)));
  }
}
#endif

/// A CPU thread paints a stretch of words. A GPU thread paints four labels, next to its
/// neighbour's.
template <class E>
struct Paint {
  static constexpr int pixels = cpu_or_gpu<E>(word_bits, 4);
  static constexpr int pieces_per_word = word_bits / pixels;
  static constexpr int words_per_thread = cpu_or_gpu<E>(256, 1);

  Runs<E> runs;
  RunId const* label_of_run;
  std::uint32_t* labels;
  bool bypass_cache;

  KOKKOS_FUNCTION void operator()(Index thread) const {
    Geometry const shape = runs.geometry;
    int const bit = static_cast<int>(thread % pieces_per_word) * pixels;
    Index word = thread / pieces_per_word * words_per_thread;
    Index row = shape.row_of(word);
    Index column = word - row * shape.words_per_row;
    for (Index const end = lesser(word + words_per_thread, shape.words()); word < end; ++word) {
      Index const x = column * word_bits + bit;
      paint_piece(runs.at(word, column == 0), bit, shape.width - x, labels + row * shape.width + x);
      if (++column == shape.words_per_row) column = 0, ++row;
    }
#if KERNOS_SIMD_BYTES >= 32
    if (bypass_cache) _mm_sfence();
#endif
  }

  KOKKOS_FORCEINLINE_FUNCTION void paint_piece(RunWord const& word, int bit, Index room,
                                               std::uint32_t* out) const {
    bool const aligned = reinterpret_cast<std::uintptr_t>(out) % 16 == 0;
#if KERNOS_SIMD_BYTES >= 32
    if (!is_gpu<E> && room >= pixels) {
      if (bypass_cache && aligned) {
        paint_word(word, label_of_run, [out](int x, __m256i eight) {
          _mm_stream_si128(reinterpret_cast<__m128i*>(out + x), _mm256_castsi256_si128(eight));
          _mm_stream_si128(reinterpret_cast<__m128i*>(out + x + 4),
                           _mm256_extracti128_si256(eight, 1));
        });
      } else {
        paint_word(word, label_of_run, [out](int x, __m256i eight) { store(out + x, eight); });
      }
      return;
    }
#endif
    auto const label_at = [&](int x) {
      return (word.foreground >> x & 1) != 0 ? label_of_run[word.run_at(x)] : 0;
    };
    if (is_gpu<E> && room >= pixels && aligned) {
      Packet<std::uint32_t, pixels> piece;
      for (int i = 0; i < pixels; ++i) piece.at[i] = label_at(bit + i);
      *reinterpret_cast<Packet<std::uint32_t, pixels>*>(out) = piece;
    } else {
      for (int i = 0; i < lesser<Index>(room, pixels); ++i) out[i] = label_at(bit + i);
    }
  }
};

}  // namespace

template <class E>
void paint(E const& exec, Runs<E> const& runs, Vector<RunId, E> const& label_of_run,
           Vector<std::uint32_t, E> const& labels) {
  using Kernel = Paint<E>;
  // Ordinary stores first read the line; that pays only if the labels then stay in the cache.
  bool const bypass_cache = length(labels) >= Index{1} << 22;
  for_each(exec, "kernos::label::paint",
           ceil_div(runs.geometry.words(), Kernel::words_per_thread) * Kernel::pieces_per_word,
           Kernel{runs, label_of_run.data(), labels.data(), bypass_cache});
}

#define KERNOS_INSTANTIATE(E)                                            \
  template void paint(E const&, Runs<E> const&, Vector<RunId, E> const&, \
                      Vector<std::uint32_t, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling

// Writes the label image from the masks and the runs' labels. Each pixel is written once, and the
// input image is not read. The kernels differ only in how they order their stores to suit the
// output's layout and the back end.

#include <algorithm>

#include "core/arch/expand_runs.hpp"
#include "core/arch/streaming.hpp"
#include "label/steps.hpp"
#include "label/tuning.hpp"

namespace kernos::detail::label {
namespace {

KOKKOS_FORCEINLINE_FUNCTION Index label_at(RunWord const& word, int x, Ids const& label_of_run) {
  return (word.foreground >> x & 1) != 0 ? label_of_run[word.run_at(x)] : 0;
}

#if KERNOS_SIMD_BYTES > 0
template <bool Stream, class Label>
[[gnu::always_inline]] inline void paint_word(RunWord const& word,
                                              std::uint32_t const* label_of_run, Label* out) {
  KERNOS_UNROLL
  for (int x = 0; x < word_bits; x += run_lanes) {
    auto const labels = __builtin_convertvector(
        expand_runs(label_of_run + word.run_at(x), word.heads >> x, word.foreground >> x),
        Lanes<Label, run_lanes>);
    Stream ? stream(out + x, labels) : store(out + x, labels);
  }
}

/// Paints n words of one row. `Stream` bypasses the cache, and needs `out` aligned to 16 bytes.
template <bool Stream, class Label>
void paint_row_span(Labelling const& labelling, Cursor const at, Index n, Label* out) {
  Runs const runs = labelling.runs;  // which the labels' stores then cannot alias
  auto const* const label_of_run = static_cast<std::uint32_t const*>(labelling.label_of_run.data);
  Index const pixels = min(n * word_bits, runs.frame.width() - at.column * word_bits);
  Index const whole = pixels / word_bits;
  Index base = runs.base[at.word];
  for (Index i = 0; i < whole; ++i, out += word_bits) {
    // A CPU's own fetching stops at each page, and a load that misses queues behind the stores.
    prefetch(label_of_run + base + 256);
    prefetch(runs.foreground + at.word + i + 64);
    constexpr int per_line = 64 / sizeof(Label), ahead = 32 * per_line;
    for (int x = 0; !Stream && x < word_bits; x += per_line) prefetch(out + x + ahead);
    RunWord word = runs.masks(at.word + i, Word{at.column + i > 0});
    word.base = base;
    paint_word<Stream>(word, label_of_run, out);
    base += popcount(word.heads);
  }
  if (whole == n) return;
  Label last[word_bits];
  paint_word<false>(runs.at(at + whole), label_of_run, last);
  std::copy_n(last, pixels % word_bits, out);
}
#endif

/// For labels that are adjacent along x. A CPU thread paints a block of words. A GPU thread
/// paints a few packets, each next to its neighbour's.
template <class E, class Label>
struct PaintAlong {
  static constexpr int threads_per_word = Tuning<E>::paint_threads_per_word;
  static constexpr int words_per_thread = Tuning<E>::words_per_thread;

  Labelling labelling;
  Pixels labels;
  bool bypass_cache;

  KOKKOS_FUNCTION void operator()(Index thread) const {
    PaintAlong const self = *this;  // which the labels' stores then cannot alias
    int const part = static_cast<int>(thread % threads_per_word);
    Frame const& frame = self.labelling.runs.frame;
    Index const first = thread / threads_per_word * words_per_thread;
#if KERNOS_SIMD_BYTES > 0
    if (!is_gpu<E> && !self.labelling.label_of_run.wide) {
      frame.each_row_span(first, words_per_thread, [&](Cursor const& at, Index n) {
        Label* const out = start(at);
        if (bypass_cache && is_aligned(out)) return paint_row_span<true>(labelling, at, n, out);
        paint_row_span<false>(labelling, at, n, out);
      });
      if (bypass_cache) finish_streaming();
      return;
    }
#endif
    frame.each_word(first, words_per_thread, [&](Cursor const& at) { self.paint(at, part); });
  }

  KOKKOS_FORCEINLINE_FUNCTION Label* start(Cursor const& at) const {
    return static_cast<Label*>(labels.data) + labels.offset(at.pixel());
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool is_aligned(Label const* out) {
    return reinterpret_cast<std::uintptr_t>(out) % 16 == 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void paint(Cursor const& at, int part) const {
    RunWord const word = labelling.runs.at(at);
    Ids const& label_of_run = labelling.label_of_run;
    Label* const out = start(at);
    auto const room = static_cast<int>(
        min<Index>(word_bits, labelling.runs.frame.width() - at.column * word_bits));
    if (is_gpu<E> && is_aligned(out) && room == word_bits) {
      label_of_run.wide ? paint_packets<std::uint64_t>(word, part, out)
                        : paint_packets<std::uint32_t>(word, part, out);
    } else {
      for (int x = part; x < room; x += threads_per_word)
        out[x] = static_cast<Label>(label_at(word, x, label_of_run));
    }
  }

  template <class Id>
  KOKKOS_FORCEINLINE_FUNCTION void paint_packets(RunWord const& word, int part, Label* out) const {
    constexpr int packet = min<int>(4, 16 / sizeof(Label));
    Id const* const labels_here = static_cast<Id const*>(labelling.label_of_run.data) + word.base;
    KERNOS_UNROLL
    for (int round = 0; round < word_bits; round += packet * threads_per_word) {
      int const x = round + part * packet;
      auto const kept = static_cast<unsigned>(word.foreground >> x);
      auto const heads = static_cast<unsigned>(word.heads >> x);
      Packet<Label, packet> values;
      for (int i = 0, run = count_through(word.heads, x); i < packet; run += heads >> ++i & 1)
        values.at[i] = (kept >> i & 1) != 0 ? static_cast<Label>(labels_here[run]) : 0;
      *reinterpret_cast<Packet<Label, packet>*>(out + x) = values;
    }
  }
};

/// For any other labels. A thread takes words that follow each other along the axis, z or y, on
/// which labels lie closest, so that a CPU fills whole cache lines and a GPU's stores coalesce.
template <class E, class Label>
struct PaintAcross {
  static constexpr int tile = Tuning<E>::paint_across_words;

  Labelling labelling;
  Pixels labels;
  bool along_z;

  KOKKOS_FUNCTION Index extent() const { return labelling.runs.frame.extent[along_z ? 0 : 1]; }
  KOKKOS_FUNCTION Index tiles() const { return ceil_div(extent(), tile); }
  Index items() const { return labelling.runs.frame.words() / extent() * tiles(); }

  KOKKOS_FUNCTION void operator()(Index item) const {
    Frame const& frame = labelling.runs.frame;
    Index const line = quotient(item, tiles()), first = (item - line * tiles()) * tile;
    Index const other = quotient(line, frame.words_per_row);
    Index const x0 = (line - other * frame.words_per_row) * word_bits;
    auto const start = [&](Index i) {
      return along_z ? Triple{i, other, x0} : Triple{other, i, x0};
    };
    auto const count = static_cast<int>(min<Index>(tile, extent() - first));
    RunWord words[tile];
    for (int i = 0; i < count; ++i) words[i] = labelling.runs.at(frame.cursor(start(first + i)));

    Ids const label_of_run = labelling.label_of_run;
    Index const step = along_z ? labels.stride[0] : labels.stride[1];
    Label* out = static_cast<Label*>(labels.data) + labels.offset(start(first));
    for (int x = 0; x < min<Index>(word_bits, frame.width() - x0); ++x) {
      for (int i = 0; i < count; ++i)
        out[i * step] = static_cast<Label>(label_at(words[i], x, label_of_run));
      out += labels.stride[2];
    }
  }
};

template <class Label, class E>
void paint_as(E const& exec, Labelling const& labelling, Pixels const& labels) {
  Frame const& frame = labelling.runs.frame;
  if (labels.stride[2] == 1) {
    using Kernel = PaintAlong<E, Label>;
    // Ordinary stores first read the line; that pays only if the labels then stay in the cache.
    bool const bypass_cache = frame.pixels() * sizeof(Label) >= 1U << 24;
    for_each(exec, "kernos::label::paint",
             ceil_div(frame.words(), Kernel::words_per_thread) * Kernel::threads_per_word,
             Kernel{labelling, labels, bypass_cache});
  } else {
    PaintAcross<E, Label> const kernel{labelling, labels,
                                       frame.extent[0] > 1 && labels.stride[0] < labels.stride[1]};
    for_each(exec, "kernos::label::paint_across", kernel.items(), kernel);
  }
}

}  // namespace

template <class E>
void paint(E const& exec, Labelling const& labelling, Pixels const& labels) {
  visit_stored(labels.type, [&](auto label) {
    if constexpr (std::is_integral_v<decltype(label)>)
      paint_as<decltype(label)>(exec, labelling, labels);
  });
}

#define KERNOS_INSTANTIATE(E) template void paint(E const&, Labelling const&, Pixels const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label

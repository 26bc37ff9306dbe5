// Writes the label image from the masks and the runs' labels. Each pixel is written once, and the
// input image is not read. The kernels differ only in how they order their stores to suit the
// output's layout and the back end.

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
/// Paints the vector of pixels that starts at x in a word.
template <bool Stream, class Label>
[[gnu::always_inline]] inline void paint_vector(RunWord const& word, int x,
                                                std::uint32_t const* label_of_run, Label* out) {
  auto const labels = __builtin_convertvector(
      expand_runs(label_of_run + word.run_at(x), word.heads >> x, word.foreground >> x),
      Lanes<Label, run_lanes>);
  Stream ? stream(out + x, labels) : store(out + x, labels);
}

template <bool Stream, class Label>
[[gnu::always_inline]] inline void paint_word(RunWord const& word,
                                              std::uint32_t const* label_of_run, Label* out) {
  KERNOS_UNROLL
  for (int x = 0; x < word_bits; x += run_lanes) paint_vector<Stream>(word, x, label_of_run, out);
}

/// Paints a word's first n pixels. The last vector overlaps the one before, if there is one.
template <class Label>
[[gnu::always_inline]] inline void paint_part(RunWord const& word,
                                              std::uint32_t const* label_of_run, int n,
                                              Label* out) {
  if (n < run_lanes) {
    Label labels[run_lanes];
    paint_vector<false>(word, 0, label_of_run, labels);
    KERNOS_UNROLL
    for (int x = 0; x < run_lanes; ++x) {
      if (x < n) out[x] = labels[x];
    }
    return;
  }
  for (int x = 0; x < n - run_lanes; x += run_lanes)
    paint_vector<false>(word, x, label_of_run, out);
  paint_vector<false>(word, n - run_lanes, label_of_run, out);
}

/// Paints n words of one row. `Stream` bypasses the cache, and needs `out` aligned to 16 bytes.
template <bool Stream, class Label>
[[gnu::always_inline]] inline void paint_row_span(Labelling const& labelling, Cursor const at,
                                                  Index n, Label* out) {
  Runs const& runs = labelling.runs;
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
  paint_part(runs.at(at + whole), label_of_run, static_cast<int>(pixels % word_bits), out);
}

/// Paints n rows of one word each.
template <class Label>
[[gnu::noinline]] void paint_column_span(Labelling const& labelling, Index first, Index n,
                                         Label* out, Index stride) {
  Runs const runs = labelling.runs;  // which the labels' stores then cannot alias
  auto const* const label_of_run = static_cast<std::uint32_t const*>(labelling.label_of_run.data);
  auto const width = static_cast<int>(runs.frame.width());
  Index base = runs.base[first];
  for (Index i = 0; i < n; ++i, out += stride) {
    prefetch(out + 32 * stride);
    RunWord word = runs.masks(first + i, 0);
    word.base = base;
    paint_part(word, label_of_run, width, out);
    base += popcount(word.heads);
  }
}
#endif

/// The labels that a GPU thread stores at once.
template <class Label>
[[maybe_unused]] constexpr int labels_per_packet = 16 / sizeof(Label);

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
    auto const number = static_cast<std::uint64_t>(thread);
    int const part = static_cast<int>(number % threads_per_word);
    Frame const& frame = self.labelling.runs.frame;
    auto const first = static_cast<Index>(number / threads_per_word * words_per_thread);
#if KERNOS_SIMD_BYTES > 0
    if (!is_gpu<E> && !self.labelling.label_of_run.wide) {
      if (frame.words_per_row == 1 && !bypass_cache) {
        return frame.each_column_span(first, words_per_thread, [&](Cursor const& at, Index n) {
          paint_column_span(labelling, at.word, n, start(at), labels.stride[1]);
        });
      }
      frame.each_row_span(first, words_per_thread, [&](Cursor const& at, Index n) {
        Label* const out = self.start(at);
        if (self.bypass_cache && is_aligned(out))
          return paint_row_span<true>(self.labelling, at, n, out);
        paint_row_span<false>(self.labelling, at, n, out);
      });
      if (bypass_cache) finish_streaming();
      return;
    }
#endif
    if constexpr (is_gpu<E>) {
      if (!labelling.label_of_run.wide) return paint_sectors(frame.cursor(first), part);
    }
    if (!labelling.runs.fit()) return;
    frame.each_word(first, words_per_thread, [&](Cursor const& at) {
      self.paint_pixels(at, 0, min(word_bits, pixels_left(at)), part);
    });
  }

  /// From a word's first pixel to the end of its row, or two words if that is further.
  KOKKOS_FORCEINLINE_FUNCTION int pixels_left(Cursor const& at) const {
    Index const left = labelling.runs.frame.width() - at.column * word_bits;
    return static_cast<int>(min<Index>(left, 2 * word_bits));
  }

  KOKKOS_FORCEINLINE_FUNCTION Label* start(Cursor const& at) const {
    return static_cast<Label*>(labels.data) + labels.offset(at.pixel());
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool is_aligned(Label const* out) {
    return reinterpret_cast<std::uintptr_t>(out) % 16 == 0;
  }

  /// Paints [begin, end), counted from a word's first pixel, one by one.
  KOKKOS_FORCEINLINE_FUNCTION void paint_pixels(Cursor const& at, int begin, int end,
                                                int part) const {
    KERNOS_NO_UNROLL
    for (int x = begin + part; x < end; x += threads_per_word)
      start(at)[x] = static_cast<Label>(labelling.label_of(at.pixel(x)));
  }

  /// A GPU is slow to write part of a sector of its memory. So the threads of a word paint 64
  /// pixels that begin with a sector, `lag` pixels before the word's own.
  KOKKOS_FORCEINLINE_FUNCTION void paint_sectors(Cursor const& at, int part) const {
    constexpr int packet = labels_per_packet<Label>, sector_bytes = 32;
    Runs const& runs = labelling.runs;
    Label* const out = start(at);
    auto const lag =
        static_cast<int>(reinterpret_cast<std::uintptr_t>(out) % sector_bytes / sizeof(Label));
    RunWord const own = runs.at(at);
    Word foreground = own.foreground << lag, heads = own.heads << lag;
    auto const last_run = static_cast<std::uint32_t>(own.base) + popcount(heads);
    if (lag > 0 && at.column > 0) {
      RunWord const left = runs.masks(at.word - 1, Word{at.column > 1});
      foreground |= left.foreground >> (word_bits - lag);
      heads |= left.heads >> (word_bits - lag);
    }
    if (!runs.fit()) return;
    // The whole packets, counted from the sector. Only the ends of a row have others.
    int const room = pixels_left(at);
    int const begin = at.column > 0 ? 0 : (lag + packet - 1) & -packet;
    int const end = max(begin, min(word_bits, room + lag) & -packet);
    paint_packets(foreground, heads, last_run, {begin, end}, part, out - lag);
    if (at.column == 0) paint_pixels(at, 0, min(room, begin - lag), part);
    if (room <= word_bits) paint_pixels(at, end - lag, room, part);
  }

  /// `last_run` is the last that starts in those masks or before them.
  KOKKOS_FORCEINLINE_FUNCTION void paint_packets(Word foreground, Word heads,
                                                 std::uint32_t last_run,
                                                 Kokkos::pair<int, int> range, int part,
                                                 Label* out) const {
    constexpr int packet = labels_per_packet<Label>;
    auto const* const label_of_run = static_cast<std::uint32_t const*>(labelling.label_of_run.data);
    KERNOS_UNROLL
    for (int round = 0; round < word_bits; round += packet * threads_per_word) {
      int const x = round + part * packet;
      if (x < range.first || x >= range.second) continue;
      auto const kept = static_cast<unsigned>(foreground >> x);
      Word const later_heads = heads >> x >> 1;
      std::uint32_t run = last_run - popcount(later_heads);
      Packet<Label, packet> values{};
      KERNOS_UNROLL
      for (int i = 0; i < packet; ++i) {
        if ((kept >> i & 1) != 0) values.at[i] = static_cast<Label>(label_of_run[run]);
        run += static_cast<unsigned>(later_heads) >> i & 1;
      }
      *reinterpret_cast<Packet<Label, packet>*>(out + x) = values;
    }
  }
};

/// Gives out[i * i_step + x * x_step] the label rows[i][x].
template <class Label>
KOKKOS_FORCEINLINE_FUNCTION void transpose(Label const (*rows)[word_bits], int count, int width,
                                           Label* out, Index i_step, Index x_step) {
  constexpr int short_line = 8;  // its loop would cost more than its stores
  if (count < short_line) {
    for (int i = 0; i < count; ++i) {
      for (int x = 0; x < width; ++x) out[i * i_step + x * x_step] = rows[i][x];
    }
    return;
  }
  for (int x = 0; x < width; ++x) {
    for (int i = 0; i < count; ++i) out[i * i_step + x * x_step] = rows[i][x];
  }
}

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
    if (!labelling.runs.fit()) return;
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
    auto const width = static_cast<int>(min<Index>(word_bits, frame.width() - x0));
#if KERNOS_SIMD_BYTES > 0
    if (!is_gpu<E> && !label_of_run.wide) {
      Label rows[tile][word_bits];
      for (int i = 0; i < count; ++i)
        paint_word<false>(words[i], static_cast<std::uint32_t const*>(label_of_run.data), rows[i]);
      return transpose(rows, count, width, out, step, labels.stride[2]);
    }
#endif
    for (int x = 0; x < width; ++x) {
      for (int i = 0; i < count; ++i)
        out[i * step] = static_cast<Label>(label_at(words[i], x, label_of_run));
      out += labels.stride[2];
    }
  }
};

/// Ordinary stores first read the line; that pays only if the labels then stay in the cache. But
/// the others are very slow for part of a line, as at the ends of most rows.
bool bypasses_cache(Frame const& frame, Pixels const& labels) {
  bool const has_whole_lines = frame.width() % word_bits == 0 && labels.stride[1] == frame.width();
  return frame.pixels() * static_cast<Index>(size_of(labels.type)) >= streamed_bytes &&
         (has_whole_lines || frame.width() >= streamed_row);
}

template <class Label, class E>
void paint_as(E const& exec, Labelling const& labelling, Pixels const& labels) {
  Frame const& frame = labelling.runs.frame;
  if (labels.stride[2] == 1) {
    using Kernel = PaintAlong<E, Label>;
    for_each(exec, "kernos::label::paint",
             Cheap{ceil_div(frame.words(), Kernel::words_per_thread) * Kernel::threads_per_word,
                   8 * Kernel::words_per_thread},
             Kernel{labelling, labels, bypasses_cache(frame, labels)});
  } else {
    PaintAcross<E, Label> const kernel{labelling, labels,
                                       frame.extent[0] > 1 && labels.stride[0] < labels.stride[1]};
    for_each(exec, "kernos::label::paint_across", Cheap{kernel.items(), 16 * kernel.tile}, kernel);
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

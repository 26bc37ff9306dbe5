// Counts the cells of each pair of labels in a hash table with linear probing. A thread takes a
// piece of a row, and adds a whole run of one pair at a time. A CPU's thread takes many pieces, and
// first sums them in a small table of its own; otherwise all threads would contend for the count of
// one giant region. If the shared table turns out too small, the pass is made again with a larger
// one. The counts are integers, and the list is sorted at the end, so the order in which threads
// arrive does not show.

#include <algorithm>

#include <kernos/label_tracking.hpp>

#include "core/arch/racing.hpp"
#include "core/arrays/workspace.hpp"
#include "core/ranks/ranks.hpp"
#include "label/bits.hpp"
#include "label/values.hpp"

namespace kernos::detail {

using namespace label;

namespace {

using Label = std::uint32_t;

/// Two arrays of one shape, cut into pieces along the axis that is fastest in the second.
template <class E>
struct Pieces {
  static constexpr int batch = is_gpu<E> ? 8 : 64, length = is_gpu<E> ? 32 : 2048;

  Pieces(ArrayRef const& first, ArrayRef const& second)
      : arrays{{{first.data, first.type}, {second.data, second.type}}} {
    std::array axes{0, 1, 2};
    std::stable_sort(axes.begin(), axes.begin() + second.rank, [&](int a, int b) {
      return std::pair(second.extent[a] == 1, second.stride[a]) >
             std::pair(second.extent[b] == 1, second.stride[b]);
    });
    for (int i = 0, a = 3 - second.rank; a < 3; ++i, ++a) {
      extent[a] = second.extent[axes[i]];
      arrays[0].stride[a] = first.stride[axes[i]];
      arrays[1].stride[a] = second.stride[axes[i]];
    }
  }

  KOKKOS_FUNCTION Index count() const {
    return extent[0] * extent[1] * ceil_div(extent[2], length);
  }
  Cheap items() const { return {count(), min<Index>(extent[2], length) / 4 + 1}; }

  /// Calls visit(first cell, n) for each batch of a piece.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_batch(Index item, Visit const& visit) const {
    Index const pieces = ceil_div(extent[2], length), row = quotient(item, pieces);
    Index const plane = quotient(row, extent[1]);
    Triple at{plane, row - plane * extent[1], (item - row * pieces) * length};
    for (Index const end = min(at[2] + length, extent[2]); at[2] < end; at[2] += batch)
      visit(at, static_cast<int>(min<Index>(batch, end - at[2])));
  }

  /// Returns false if one is not a Label.
  KOKKOS_FORCEINLINE_FUNCTION bool load(int which, Triple const& at, int n, Label* labels) const {
    Pixels const& array = arrays[which];
    if (array.data == nullptr) {
      for (int x = 0; x < n; ++x) labels[x] = 0;
      return true;
    }
    return visit_stored(array.type, [&](auto cell) {
      using T = decltype(cell);
      T bits = 0;
      if constexpr (std::is_integral_v<T>) {
        T const* const from = static_cast<T const*>(array.data) + array.offset(at);
        auto const read = [&](auto count, auto stride) {
          for (int x = 0; x < count; ++x) {
            T const value = from[x * stride];
            labels[x] = static_cast<Label>(value);
            bits |= value;
          }
        };
        bool const is_whole = !is_gpu<E> && n == batch && array.stride[2] == 1;
        is_whole ? read(std::integral_constant<int, batch>(), std::integral_constant<int, 1>())
                 : read(n, array.stride[2]);
      }
      int const width = min(32, 8 * int{sizeof(T)} - int{is_signed_integer(array.type)});
      return static_cast<std::uint64_t>(bits) >> width == 0;
    });
  }

  std::array<Pixels, 2> arrays;
  Triple extent{1, 1, 1};
};

/// The key is the earlier label above the later. It is 0, which is no pair, in a free slot.
struct Slot {
  std::uint64_t key = 0;
  Index cells = 0;
};

struct Progress {
  Index pairs = 0, has_bad_label = 0;
};

template <class E>
struct CountPairs {
  static constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  static constexpr Index pieces_at_once = is_gpu<E> ? 1 : 128;

  Pieces<E> pieces;
  Slot* slots;
  int bits;
  Progress* progress;

  KOKKOS_FORCEINLINE_FUNCTION Index room() const { return Index{1} << (bits - 1); }

  KOKKOS_FORCEINLINE_FUNCTION void add(std::uint64_t key, Index cells) const {
    if (key == 0) return;
    for (Index at = static_cast<Index>(key * golden >> (64 - bits));;
         at = (at + 1) % (2 * room())) {
      std::uint64_t held = stale_load(&slots[at].key);
      if (held == 0) {
        held = Kokkos::atomic_compare_exchange(&slots[at].key, std::uint64_t{0}, key);
        if (held == 0) Kokkos::atomic_add(&progress->pairs, Index{1});
      }
      if (held == 0 || held == key) return Kokkos::atomic_add(&slots[at].cells, cells);
      if (racing_load(&progress->pairs) > room()) return;
    }
  }

  Cheap items() const {
    Cheap const each = pieces.items();
    return {ceil_div(each.n, pieces_at_once), each.steps * min(each.n, pieces_at_once)};
  }

  KOKKOS_FUNCTION void operator()(Index item) const {
    if (stale_load(&progress->pairs) > room()) return;
    if constexpr (is_gpu<E>) {
      each_run(item, [&](std::uint64_t key, Index cells) { add(key, cells); });
    } else {
      constexpr int own_bits = 8;
      Slot own[1 << own_bits];
      Index const end = min((item + 1) * pieces_at_once, pieces.count());
      for (Index piece = item * pieces_at_once; piece < end; ++piece) {
        each_run(piece, [&](std::uint64_t key, Index cells) {
          Slot& slot = own[key * golden >> (64 - own_bits)];
          if (slot.key != key) add(slot.key, slot.cells);
          slot = {key, cells + (slot.key == key ? slot.cells : 0)};
        });
      }
      for (Slot const& slot : own) add(slot.key, slot.cells);
    }
  }

  template <class Use>
  KOKKOS_FORCEINLINE_FUNCTION void each_run(Index item, Use const& use) const {
    Label held_before = 0, held_after = 0;
    Index cells = 0;
    pieces.each_batch(item, [&](Triple const& at, int n) {
      Label before[Pieces<E>::batch], after[Pieces<E>::batch];
      if (!pieces.load(0, at, n, before) || !pieces.load(1, at, n, after))
        return racing_store(&progress->has_bad_label, Index{1});
      Word starts = before[0] != held_before || after[0] != held_after;
      for (Word x = 1; x < static_cast<Word>(n); ++x)
        starts |= Word{((before[x] ^ before[x - 1]) | (after[x] ^ after[x - 1])) != 0} << x;
      each_bit(starts, [&](int x) {
        use(std::uint64_t{held_before} << 32 | held_after, cells + x);
        held_before = before[x];
        held_after = after[x];
        cells = -x;
      });
      cells += n;
    });
    use(std::uint64_t{held_before} << 32 | held_after, cells);
  }
};

void require_labels(char const* call, char const* name, ArrayRef const& array) {
  require<DataError>(is_integer(array.type) && array.rank >= 1 && array.rank <= 3, call, ": ", name,
                     " is ", to_string(shape_of(array)), " ", to_string(array.type),
                     "; expected integers with 1 to 3 axes");
}

template <class E>
void append_pairs(E const& exec, ArrayRef const& before, ArrayRef const& after,
                  std::vector<Slot>& pairs) {
  char const* const call = "kernos::overlaps";
  require_labels(call, "after", after);
  if (before.given()) {
    require_labels(call, "before", before);
    require_shape(call, "before", before, {shape_of(after)});
  }
  Workspace memory(Lifetime::call);
  constexpr Index cells_for_a_slot = 512;
  CountPairs<E> kernel{
      {before, after}, nullptr, bit_width(after.size() / cells_for_a_slot) + 1, nullptr};
  for (Progress progress;; kernel.bits += 3) {
    kernel.slots = memory.take_filled<Slot>(exec, call, 2 * kernel.room());
    kernel.progress = memory.take_filled<Progress>(exec, "kernos::overlaps::progress", 1);
    for_each(exec, call, kernel.items(), kernel);
    download(exec, kernel.progress, 1, &progress);
    require<DataError>(progress.has_bad_label == 0, call,
                       ": a label is negative or past 2^32 - 1, which is the limit");
    if (progress.pairs > kernel.room()) continue;
    Slot const* const slots = kernel.slots;
    auto* const found = memory.take<Slot>(exec, "kernos::overlaps::pairs", progress.pairs);
    scan(
        exec, call, Cheap{2 * kernel.room()},
        KOKKOS_LAMBDA(Index i) { return Index{slots[i].key != 0}; },
        KOKKOS_LAMBDA(Index i, Index place) {
          if (slots[i].key != 0) found[place] = slots[i];
        });
    pairs.resize(pairs.size() + progress.pairs);
    return download(exec, found, progress.pairs, pairs.data() + pairs.size() - progress.pairs);
  }
}

/// Sorts the pairs, and adds up those that come more than once.
std::vector<Slot> combined(std::vector<Slot> pairs) {
  std::ranges::sort(pairs, {}, &Slot::key);
  std::size_t n = 0;
  for (Slot const pair : pairs) {
    if (n > 0 && pairs[n - 1].key == pair.key) {
      pairs[n - 1].cells += pair.cells;
    } else {
      pairs[n++] = pair;
    }
  }
  pairs.resize(n);
  return pairs;
}

template <class E>
struct PaintTracks {
  Pieces<E> pieces;
  Index const *labels, *tracks;
  Index regions;
  Index* has_unknown;

  KOKKOS_FORCEINLINE_FUNCTION Index track_of(Index label) const {
    if (label == 0) return 0;
    if (label <= regions && labels[label - 1] == label) return tracks[label - 1];
    auto const place =
        partition_index<Index>(0, regions, [&](Index i) { return labels[i] < label; });
    if (place < regions && labels[place] == label) return tracks[place];
    racing_store(has_unknown, Index{1});
    return 0;
  }

  KOKKOS_FUNCTION void operator()(Index item) const {
    Pixels const& out = pieces.arrays[1];
    pieces.each_batch(item, [&](Triple const& at, int n) {
      Label own[Pieces<E>::batch];
      if (!pieces.load(0, at, n, own)) racing_store(has_unknown, Index{1});
      visit_stored(out.type, [&](auto cell) {
        using T = decltype(cell);
        T* const to = static_cast<T*>(out.data) + out.offset(at);
        for (int x = 0; x < n; ++x) to[x * out.stride[2]] = static_cast<T>(track_of(own[x]));
      });
    });
  }
};

}  // namespace

Ranks& one_rank() { return Ranks::alone(); }

template <class E>
std::vector<Overlap> overlaps(E const& exec, Ranks& ranks, std::span<ArrayRef const> before,
                              std::span<ArrayRef const> after) {
  Region const region("kernos::overlaps");
  require<DataError>(before.size() == after.size(), "kernos::overlaps: before has ", before.size(),
                     " blocks, but after has ", after.size());
  std::vector<Slot> pairs;
  for (std::size_t i = 0; i < after.size(); ++i) append_pairs(exec, before[i], after[i], pairs);
  pairs = combined(ranks.gather(std::move(pairs)));
  ranks.broadcast(pairs);
  std::vector<Overlap> list;
  list.reserve(pairs.size());
  for (auto const& [key, cells] : pairs)
    list.push_back({static_cast<Index>(key >> 32), static_cast<Label>(key), cells});
  return list;
}

template <class E>
void paint_tracks(E const& exec, Tracker const& tracker, ArrayRef const& labels,
                  ArrayRef const& tracks) {
  char const* const call = "kernos::paint_tracks";
  Region const region(call);
  require_labels(call, "labels", labels);
  require_labels(call, "tracks", tracks);
  require_shape(call, "tracks", tracks, {shape_of(labels)});
  int const bits = 8 * static_cast<int>(size_of(tracks.type)) - int{is_signed_integer(tracks.type)};
  require<DataError>(bit_width(tracker.count()) <= bits, call, ": there are ", tracker.count(),
                     " tracks, which ", to_string(tracks.type), " cannot hold");
  Workspace memory(Lifetime::call);
  Counts table = tracker.labels();
  table.insert(table.end(), tracker.tracks().begin(), tracker.tracks().end());
  table.push_back(0);
  Index const n = std::ssize(tracker.labels());
  auto* const held = memory.take<Index>(exec, call, std::ssize(table));
  transfer(exec, table.data(), std::ssize(table) * Index{sizeof(Index)}, held, Towards::device);
  PaintTracks<E> const kernel{{labels, tracks}, held, held + n, n, held + 2 * n};
  for_each(exec, call, kernel.pieces.items(), kernel);
  download(exec, kernel.has_unknown, 1, &table.back());
  require<DataError>(table.back() == 0, call, ": a label is not one of the tracker's last step");
}

#define KERNOS_INSTANTIATE(E)                                                         \
  template std::vector<Overlap> overlaps(E const&, Ranks&, std::span<ArrayRef const>, \
                                         std::span<ArrayRef const>);                  \
  template void paint_tracks(E const&, Tracker const&, ArrayRef const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

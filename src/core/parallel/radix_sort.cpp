#include "core/parallel/radix_sort.hpp"

#include <utility>

#include "core/parallel/team.hpp"

namespace kernos::detail {
namespace {

/// One pass of a least-digit-first sort. A team orders its tile in scratch memory and then writes
/// it out in runs, which suits both a GPU's coalescing and a CPU's cache.
template <class E, class Key>
struct DigitPass {
  static constexpr int threads = cpu_or_gpu<E>(1, 128);
  static constexpr int per_thread = cpu_or_gpu<E>(16384, 28);  // an odd number of scratch words
  static constexpr int tile = threads * per_thread;
  static constexpr int digit_bits = cpu_or_gpu<E>(8, 6);
  static constexpr int digits = 1 << digit_bits;
  static constexpr int pitch = cpu_or_gpu<E>(1, threads + 2);  // padded against bank conflicts
  using Workers = Team<E, threads>;

  Vector<Key, E> keys, sorted_keys;
  Vector<std::uint32_t, E> places, sorted_places;
  Vector<std::uint32_t, E> counts, starts;  // [digit, tile]
  Index tiles = 0;
  int shift = 0;

  KOKKOS_FUNCTION int digit_of(Key key) const {
    return static_cast<int>(key >> shift) & (digits - 1);
  }
  KOKKOS_FUNCTION int items_in(Index t) const {
    return static_cast<int>(min<Index>(tile, length(keys) - t * tile));
  }

  KOKKOS_FUNCTION void count(Workers& team) const {
    auto* const histogram = team.template scratch<std::uint32_t>(digits);
    Key const* const mine = keys.data() + team.item() * tile;
    team.each(digits, [&](int d) { histogram[d] = 0; });
    team.barrier();
    team.each(items_in(team.item()),
              [&](int i) { team.fetch_add(histogram[digit_of(mine[i])], 1U); });
    team.barrier();
    team.each(digits, [&](int d) { counts(d * tiles + team.item()) = histogram[d]; });
  }

  static constexpr std::size_t move_bytes =
      scratch_bytes<std::uint8_t>(tile) + scratch_bytes<std::uint16_t>(tile) +
      scratch_bytes<std::uint16_t>(Index{digits} * pitch) + scratch_bytes<std::uint32_t>(digits);

  KOKKOS_FUNCTION void move(Workers& team) const {
    auto* const digit = team.template scratch<std::uint8_t>(tile);
    auto* const order = team.template scratch<std::uint16_t>(tile);
    auto* const next =
        team.template scratch<std::uint16_t>(Index{digits} * pitch);  // [digit, thread]
    auto* const to_output = team.template scratch<std::uint32_t>(digits);
    Index const first = team.item() * tile;
    Key const* const mine = keys.data() + first;
    int const n = items_in(team.item());
    int const begin = team.rank() * per_thread;
    int const end = min(n, begin + per_thread);

    team.each(n, [&](int i) { digit[i] = static_cast<std::uint8_t>(digit_of(mine[i])); });
    team.each(digits * pitch, [&](int i) { next[i] = 0; });
    team.barrier();
    for (int i = begin; i < end; ++i) ++next[digit[i] * pitch + team.rank()];
    team.barrier();
    counts_to_places(team, next, to_output);
    team.barrier();
    for (int i = begin; i < end; ++i) {
      order[next[digit[i] * pitch + team.rank()]++] = static_cast<std::uint16_t>(i);
    }
    team.barrier();
    team.each(n, [&](int j) {
      int const i = order[j];
      std::uint32_t const to = to_output[digit[i]] + j;
      KOKKOS_ASSERT(to < keys.size());
      sorted_keys(to) = mine[i];
      sorted_places(to) = shift == 0 ? static_cast<std::uint32_t>(first + i) : places(first + i);
    });
  }

  /// Turns each thread's count of a digit into its first place in the ordered tile.
  KOKKOS_FUNCTION void counts_to_places(Workers& team, std::uint16_t* next,
                                        std::uint32_t* to_output) const {
    int done = 0;
    for (int d = team.rank(); d < max(digits, threads); d += threads) {
      Index const entry = d * tiles + team.item();
      int round = 0;
      int place =
          done + team.exclusive_sum(d < digits ? static_cast<int>(counts(entry)) : 0, round);
      done += round;
      if (d >= digits) continue;
      to_output[d] = starts(entry) - place;
      for (int thread = 0; thread < threads; ++thread) {
        int const own = next[d * pitch + thread];
        next[d * pitch + thread] = static_cast<std::uint16_t>(place);
        place += own;
      }
    }
  }
};

}  // namespace

template <class E, class Key>
Vector<std::uint32_t, E> radix_sort(E const& exec, Vector<Key, E>& keys, int bits) {
  using Pass = DigitPass<E, Key>;
  using Workers = typename Pass::Workers;
  Index const n = length(keys);
  require<DataError>(n <= std::numeric_limits<std::uint32_t>::max(), "kernos::sort: ", n,
                     " items are past the limit of 2^32 - 1");
  Index const tiles = ceil_div(n, Pass::tile);
  auto const counts = allocate<std::uint32_t>(exec, "kernos::sort::counts", Pass::digits * tiles);
  auto const starts = allocate<std::uint32_t>(exec, "kernos::sort::starts", Pass::digits * tiles);
  Pass pass{keys,
            allocate<Key>(exec, "kernos::sort::keys", n),
            allocate<std::uint32_t>(exec, "kernos::sort::places", n),
            allocate<std::uint32_t>(exec, "kernos::sort::places", n),
            counts,
            starts,
            tiles};

  for (; pass.shift < max(bits, 1); pass.shift += Pass::digit_bits) {
    for_each_team<Pass::threads>(
        exec, "kernos::sort::count", tiles, scratch_bytes<std::uint32_t>(Pass::digits),
        KOKKOS_LAMBDA(Workers & team) { pass.count(team); });
    scan(
        exec, "kernos::sort::scan", Cheap{length(counts)},
        KOKKOS_LAMBDA(Index i) { return counts(i); },
        KOKKOS_LAMBDA(Index i, Index before) { starts(i) = static_cast<std::uint32_t>(before); });
    for_each_team<Pass::threads>(
        exec, "kernos::sort::move", tiles, Pass::move_bytes,
        KOKKOS_LAMBDA(Workers & team) { pass.move(team); });
    std::swap(pass.keys, pass.sorted_keys);
    std::swap(pass.places, pass.sorted_places);
  }
  fence(exec, "kernos::sort");
  keys = pass.keys;
  return pass.places;
}

#define KERNOS_INSTANTIATE(E)                                                             \
  template Vector<std::uint32_t, E> radix_sort(E const&, Vector<std::uint32_t, E>&, int); \
  template Vector<std::uint32_t, E> radix_sort(E const&, Vector<std::uint64_t, E>&, int);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

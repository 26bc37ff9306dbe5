#pragma once

// A least-significant-digit radix sort, run by one team. It first subtracts the smallest key and
// drops the trailing zeros that all keys share. That keeps their order and leaves fewer bits to
// sort. Each pass is a stable counting sort: the counters are scanned by digit and then by thread,
// and the threads own consecutive chunks of the items.

#include <cstdint>

#include "core/arch/simd.hpp"
#include "core/parallel/team.hpp"

namespace kernos::detail::forest {

inline constexpr std::uint64_t missing_key = ~std::uint64_t{0};

/// An unsigned key that sorts as the number does, with NaN last. Unlike to_ordered, it keeps the
/// trailing zeros of negative numbers, so whole numbers need few passes.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t sort_key(Real value) {
  constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(Real) - 1);
  std::uint64_t const bits = reinterpret_bits<BitsOf<Real>>(value);
  std::uint64_t const negative = -(bits >> (8 * sizeof(Real) - 1));
  return is_nan(value) ? missing_key : sign + (((bits & ~sign) ^ negative) - negative);
}

/// What to_ordered gives for the number that has this key.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION BitsOf<Real> ordered_of_key(std::uint64_t key) {
  return static_cast<BitsOf<Real>>(key - (key < std::uint64_t{1} << (8 * sizeof(Real) - 1)));
}

/// Calls use(i, load(i)) for every step-th i of [begin, end). A few loads go first, and so overlap.
template <class Load, class Use>
KOKKOS_FORCEINLINE_FUNCTION void load_then_use(std::uint32_t begin, std::uint32_t end,
                                               std::uint32_t step, Load const& load,
                                               Use const& use) {
  std::uint32_t i = begin;
  for (; i + 3 * step < end; i += 4 * step) {
    decltype(load(i))
        const some[] = {load(i), load(i + step), load(i + 2 * step), load(i + 3 * step)};
    KERNOS_UNROLL
    for (int j = 0; j < 4; ++j) use(i + j * step, some[j]);
  }
  for (; i < end; i += step) use(i, load(i));
}

/// Items 0 to n - 1 in the order of their keys.
struct Sorted {
  std::uint64_t const* items;  // 32 leading bits of the key, then the item
  std::uint64_t const* keys;   // of each item; none if the leading bits are all that differ
  std::uint32_t present;       // those that come before the missing ones
  bool varies;

  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t item(std::uint32_t place) const {
    return static_cast<std::uint32_t>(items[place]);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool differ(std::uint32_t a, std::uint32_t b) const {
    return (items[a] ^ items[b]) >> 32 != 0 || (keys != nullptr && keys[item(a)] != keys[item(b)]);
  }
};

template <class Workers>
struct TeamSort {
  static constexpr int threads = Workers::size;
  static constexpr int words_per_item = 3;
  static constexpr int counters = threads == 1 ? 2048 : 32 * threads;
  static constexpr std::size_t scratch_size = counters * sizeof(std::uint32_t);

  Workers& team;
  std::uint32_t n;
  std::uint64_t* memory;  // words_per_item * n; the first n keep the items' keys
  std::byte* scratch;     // scratch memory

  template <class KeyOf>
  KOKKOS_FORCEINLINE_FUNCTION Sorted operator()(KeyOf const& key_of) const {
    Range const range = read_keys(key_of);
    std::uint64_t *items = memory + n, *spare = items + n;
    bool const varies = range.present > 0 && (range.present < n || range.low < range.high);
    if (!varies) {
      team.each(n, [&](std::uint32_t i) { items[i] = i; });
      team.barrier();
      return {items, nullptr, range.present, false};
    }

    int const zeros = countr_zero(range.any_bits | std::uint64_t{1} << 63);
    std::uint64_t const top = ((range.high - range.low) >> zeros) + (range.present < n);
    int const bits = bit_width(top), trailing = max(0, bits - 32);
    auto const entry = [&](std::uint32_t item, int shift) {
      std::uint64_t const key = memory[item];
      return (key == missing_key ? top : (key - range.low) >> zeros) >> shift << 32 | item;
    };
    // A lone thread leaves the items of a dominant key out of the passes.
    bool const apart = threads == 1 && bits > 11 && is_dominant(memory[n / 2]);
    TeamSort rest = *this;
    if (apart) rest.n = list_others(memory[n / 2], items);
    // Items hold 32 bits of a key at a time, so a longer one takes two rounds.
    for (int round = trailing > 0 ? 0 : 1; round < 2; ++round) {
      bool const fresh = !apart && (round == 0 || trailing == 0);
      team.each(rest.n, [&](std::uint32_t i) {
        items[i] = entry(fresh ? i : static_cast<std::uint32_t>(items[i]), round * trailing);
      });
      team.barrier();
      rest.sort_bits(items, spare, round == 0 ? trailing : bits - trailing);
    }
    if (apart) insert_like(entry(n / 2, trailing), items, rest.n);
    return {items, trailing > 0 ? memory : nullptr, range.present, true};
  }

 private:
  struct Range {
    std::uint64_t low = missing_key, high = 0, any_bits = 0;
    std::uint32_t present = 0;

    KOKKOS_FORCEINLINE_FUNCTION static Range join(Range const& a, Range const& b) {
      return {min(a.low, b.low), max(a.high, b.high), a.any_bits | b.any_bits,
              a.present + b.present};
    }
  };

  /// A guess, from a few items.
  KOKKOS_FORCEINLINE_FUNCTION bool is_dominant(std::uint64_t key) const {
    int equal = 0;
    for (int i = 0; i < 8; ++i) equal += memory[Index{n} * (2 * i + 1) / 16] == key;
    return equal >= 6;
  }

  /// Returns their number.
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t list_others(std::uint64_t key,
                                                        std::uint64_t* items) const {
    std::uint32_t count = 0;
    for (std::uint32_t i = 0; i < n; ++i) {
      items[count] = i;
      count += memory[i] != key;
    }
    return count;
  }

  /// Puts all the items that have the key of this entry among the sorted others.
  KOKKOS_FORCEINLINE_FUNCTION void insert_like(std::uint64_t entry, std::uint64_t* items,
                                               std::uint32_t others) const {
    auto const key_of = [&](std::uint64_t item) {
      return memory[static_cast<std::uint32_t>(item)];
    };
    std::uint64_t const key = key_of(entry);
    std::uint32_t place = others;
    for (; place > 0 && key_of(items[place - 1]) > key; --place)
      items[place - 1 + (n - others)] = items[place - 1];
    for (std::uint32_t i = 0; i < n; ++i) {
      if (memory[i] == key) items[place++] = entry >> 32 << 32 | i;
    }
  }

  template <class KeyOf>
  KOKKOS_FORCEINLINE_FUNCTION Range read_keys(KeyOf const& key_of) const {
    Range range;
    load_then_use(team.rank(), n, threads, key_of,
                  [&, keys = memory](std::uint32_t i, std::uint64_t key) {
                    std::uint64_t const known = key == missing_key ? 0 : key;
                    range = Range::join(range, {key, known, known, key != missing_key});
                    keys[i] = key;
                  });
    return team.reduce(range, reinterpret_cast<Range*>(scratch),
                       [](Range const& a, Range const& b) { return Range::join(a, b); });
  }

  /// Each sorting thread has a chunk of the items and its own counters. The number of counters is
  /// fixed, so fewer threads can use longer digits.
  KOKKOS_FORCEINLINE_FUNCTION void sort_bits(std::uint64_t*& items, std::uint64_t*& spare,
                                             int bits) const {
    if (n <= (threads > 1 ? 320 : 48)) {
      place_by_counting(items, spare);
      return swap(items, spare);
    }
    int const sorters = threads == 1 ? 1 : min(threads, 1 << (bit_width(n / 8 | 1) - 1));
    int const longest = min(bit_width(counters / sorters) - 1, max(8, bit_width(n)));
    auto const passes = static_cast<int>(ceil_div(bits, longest));
    auto const digit_bits = static_cast<int>(ceil_div(bits, passes));
    for (int shift = 0; shift < bits; shift += digit_bits) {
      move(items, spare, 32 + shift, 1 << min(digit_bits, bits - shift), sorters);
      swap(items, spare);
    }
  }

  /// For a few items, one quadratic pass beats several with their counters and barriers.
  KOKKOS_FORCEINLINE_FUNCTION void place_by_counting(std::uint64_t const* from,
                                                     std::uint64_t* to) const {
    auto* const keys = reinterpret_cast<std::uint64_t*>(scratch);
    team.each(n, [&](std::uint32_t i) { keys[i] = from[i] >> 32 << 32 | i; });
    team.barrier();
    team.each(n, [&](std::uint32_t i) {
      std::uint64_t const own = keys[i], item = from[i];
      std::uint32_t place = 0;
      for (std::uint32_t j = 0; j < n; ++j) place += keys[j] < own;
      to[place] = item;
    });
    team.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void move(std::uint64_t const* from, std::uint64_t* to, int shift,
                                        int digits, int sorters) const {
    auto* const next = reinterpret_cast<std::uint32_t*>(scratch);  // [digit, sorter]
    auto const chunk = static_cast<std::uint32_t>(ceil_div(n, sorters));
    std::uint32_t const begin = team.rank() < sorters ? min(n, team.rank() * chunk) : n;
    std::uint32_t const end = min(n, begin + chunk);
    auto const each_item = [&](auto const& visit) {
      load_then_use(
          begin, end, 1, [&](std::uint32_t i) { return from[i]; },
          [&](std::uint32_t, std::uint64_t item) {
            visit(item,
                  next[(static_cast<int>(item >> shift) & (digits - 1)) * sorters + team.rank()]);
          });
    };

    team.each(digits * sorters, [&](int i) { next[i] = 0; });
    team.barrier();
    each_item([](std::uint64_t, std::uint32_t& count) { ++count; });
    team.barrier();
    counts_to_places(next, digits * sorters);
    team.barrier();
    each_item([&](std::uint64_t item, std::uint32_t& place) { to[place++] = item; });
    team.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void counts_to_places(std::uint32_t* counts, int size) const {
    int const share = static_cast<int>(ceil_div(size, threads)) | 1;  // odd, against bank conflicts
    int const begin = team.rank() * share, end = min(size, begin + share);
    std::uint32_t own = 0, all = 0;
    for (int i = begin; threads > 1 && i < end; ++i) own += counts[i];
    std::uint32_t place = team.exclusive_sum(own, all);
    for (int i = begin; i < end; ++i) {
      std::uint32_t const count = counts[i];
      counts[i] = place;
      place += count;
    }
  }
};

}  // namespace kernos::detail::forest

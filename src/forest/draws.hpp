#pragma once

// Every random choice of a fit: the bootstrap draws, and each node's order of the features.
// Changing any of them changes the model that a seed gives.
//
// The bits come from the counter-based generator Philox (Salmon, Moraes, Dror and Shaw 2011). A
// draw depends only on the seed, the tree and the draw's number, and a node's key only on its
// parent's key and its side. Any thread or rank can thus compute them, and the out-of-bag score can
// repeat the draws instead of storing them.

#include <cstdint>

#include "core/parallel/team.hpp"
#include "core/random.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {

/// The bits for a tree's bootstrap draws 2 * pair and 2 * pair + 1.
KOKKOS_INLINE_FUNCTION RandomBits bootstrap_bits(std::uint64_t seed, Index tree, Index pair) {
  return philox(seed, pair, 2 * tree);
}

KOKKOS_INLINE_FUNCTION std::uint64_t root_key(std::uint64_t seed, Index tree) {
  return philox(seed, 0, 2 * tree + 1).low;
}

/// The keys of the left and the right child.
KOKKOS_INLINE_FUNCTION RandomBits child_keys(std::uint64_t key) { return philox(key, 0, 0); }

/// A random permutation of n <= 2^30 items that a key selects, computed without storing it. A
/// Feistel network permutes a range whose size is a power of four, and is applied again until the
/// result is below n (cycle walking). That ends, because the cycle leads back to its start.
struct Shuffle {
  std::uint64_t key;
  int n, half = max(2, (bit_width(n - 1) + 1) / 2);

  /// One pass through the network.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t step(std::uint64_t x) const {
    std::uint64_t left = x >> half, right = x & ((std::uint64_t{1} << half) - 1);
    for (std::uint64_t round = 0; round < 6; ++round) {
      std::uint64_t mixed = (key + (round << 16 | right)) * 0x9E3779B97F4A7C15;
      mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9;
      left ^= mixed >> (64 - half);
      swap(left, right);
    }
    return left << half | right;
  }

  /// A random rotation evens out how often each item comes at each place.
  KOKKOS_FORCEINLINE_FUNCTION int rotated(std::uint64_t x) const {
    auto const sum = static_cast<int>(x + below(key, n));
    return sum < n ? sum : sum - n;
  }
};

/// Element `place` of the permutation.
KOKKOS_INLINE_FUNCTION int shuffled(std::uint64_t key, int place, int n) {
  Shuffle const shuffle{key, n};
  auto x = static_cast<std::uint64_t>(place);
  do {
    x = shuffle.step(x);
  } while (x >= static_cast<std::uint64_t>(n));
  return shuffle.rotated(x);
}

/// The `count` elements from `first` on, which are at most Most. Their walks go in step, so that a
/// CPU overlaps them and does not branch on their lengths.
template <int Most>
KOKKOS_FORCEINLINE_FUNCTION void shuffle_range(std::uint64_t key, int first, int count, int n,
                                               int* items) {
  constexpr int pack = 8;
  static_assert(Most % pack == 0);
  Shuffle const shuffle{key, n};
  std::uint64_t x[Most];
  int owner[Most];
  for (int i = 0; i < Most; ++i) {
    x[i] = first + i;
    owner[i] = i;
  }
  while (count > 0) {
    for (int i = 0; i < (count + pack - 1) / pack * pack; ++i) x[i] = shuffle.step(x[i]);
    int left = 0;
    for (int i = 0; i < count; ++i) {
      std::uint64_t const own = x[i];
      items[owner[i]] = shuffle.rotated(min<std::uint64_t>(own, n));
      owner[left] = owner[i];
      x[left] = own;
      left += own >= static_cast<std::uint64_t>(n);
    }
    count = left;
  }
}

/// The top half of a 128-bit product.
KOKKOS_INLINE_FUNCTION std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t low = 0xFFFFFFFF;
  std::uint64_t const middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (((a & low) * (b >> 32) + (middle & low)) >> 32);
}

/// How the trees draw their rows.
struct Bootstrap {
  std::uint64_t seed = 0;
  Index draws = 0, rows = 0;
  Index const* weight_before = nullptr;  // [rows + 1], as whole numbers; none if all weigh the same

  KOKKOS_FORCEINLINE_FUNCTION Index row_of(std::uint64_t bits) const {
    if (weight_before == nullptr) return below(bits, static_cast<std::uint32_t>(rows));
    auto const point = static_cast<Index>(multiply_high(bits, weight_before[rows]));
    // Without a branch, so that the searches of successive draws overlap.
    Index row = 0;
    for (Index span = rows; span > 1; span -= span / 2)
      row += span / 2 & -Index{weight_before[row + span / 2] <= point};
    return row;
  }

  /// The teams that share a tree's draws.
  template <class E>
  KOKKOS_FUNCTION Index parts() const {
    return ceil_div(draws, 2 * Index{Tuning<E>::pairs_per_team});
  }

  /// Calls visit(row) for one part of a tree's draws, on any of the team's threads.
  template <class E, int Threads, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_draw(Team<E, Threads>& team, Index tree, Index part,
                                             Visit const& visit) const {
    Index const first = part * Tuning<E>::pairs_per_team;
    team.each(min<Index>(Tuning<E>::pairs_per_team, ceil_div(draws, 2) - first), [&](Index i) {
      Index const pair = first + i;
      auto const bits = bootstrap_bits(seed, tree, pair);
      visit(row_of(bits.low));
      if (2 * pair + 1 < draws) visit(row_of(bits.high));
    });
  }
};

}  // namespace kernos::detail::forest

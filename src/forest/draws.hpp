#pragma once

// Every random choice of a forest. Changing one changes the models that a seed gives.

#include <cstdint>

#include "core/numbers.hpp"
#include "core/random.hpp"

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

/// The feature at a place in a node's own random order of n. A Feistel network permutes the next
/// power of four, and is repeated until it lands below n, so no thread stores an order.
KOKKOS_INLINE_FUNCTION int feature_at(std::uint64_t key, int place, int n) {
  int const half = greater(2, (bit_width(n - 1) + 1) / 2);
  auto x = static_cast<std::uint32_t>(place);
  do {
    std::uint32_t left = x >> half, right = x & ((1U << half) - 1);
    for (std::uint64_t round = 0; round < 6; ++round) {
      std::uint64_t mixed = (key + (round << 16 | right)) * 0x9E3779B97F4A7C15;
      mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9;
      left ^= static_cast<std::uint32_t>(mixed >> (64 - half));
      exchange_values(left, right);
    }
    x = left << half | right;
  } while (x >= static_cast<std::uint32_t>(n));
  // A random rotation makes each place exactly uniform.
  auto const rotated = static_cast<int>(x + below(key, n));
  return rotated < n ? rotated : rotated - n;
}

}  // namespace kernos::detail::forest

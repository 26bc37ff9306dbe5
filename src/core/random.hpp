#pragma once

// Counter-based random numbers: a draw depends on its key and counter alone, never on the thread.

#include <cstdint>

#include <Kokkos_Macros.hpp>

namespace kernos::detail {

struct RandomBits {
  std::uint64_t low, high;
};

/// Philox4x32-10 (Salmon et al., SC11). The counter's words 0 and 1 are `low`, lowest first.
KOKKOS_INLINE_FUNCTION RandomBits philox(std::uint64_t key, std::uint64_t low, std::uint64_t high) {
  using Word = std::uint32_t;
  Word c[4] = {Word(low), Word(low >> 32), Word(high), Word(high >> 32)};
  Word k[2] = {Word(key), Word(key >> 32)};
  for (int round = 0; round < 10; ++round) {
    std::uint64_t const first = std::uint64_t{0xD2511F53} * c[0];
    std::uint64_t const second = std::uint64_t{0xCD9E8D57} * c[2];
    c[0] = Word(second >> 32) ^ c[1] ^ k[0];
    c[1] = Word(second);
    c[2] = Word(first >> 32) ^ c[3] ^ k[1];
    c[3] = Word(first);
    k[0] += 0x9E3779B9;
    k[1] += 0xBB67AE85;
  }
  return {c[0] | std::uint64_t{c[1]} << 32, c[2] | std::uint64_t{c[3]} << 32};
}

/// Maps 64 random bits to [0, 1).
KOKKOS_INLINE_FUNCTION double uniform_of(std::uint64_t bits) {
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

/// Maps 64 random bits to [0, n): the top of their product with n.
KOKKOS_INLINE_FUNCTION std::uint32_t below(std::uint64_t bits, std::uint32_t n) {
  return static_cast<std::uint32_t>(((bits >> 32) * n + ((bits & 0xFFFFFFFF) * n >> 32)) >> 32);
}

}  // namespace kernos::detail

#pragma once

// Which code protects each byte of a packet (ETSI EN 300 706).

#include <cstdint>

#include "core/numbers.hpp"

namespace kernos::detail::vbi {

enum class Code { hamming, parity, full };

/// The Hamming 8/4 codeword of a value below 16.
KOKKOS_INLINE_FUNCTION constexpr std::uint8_t hamming_encode(int value) {
  std::uint64_t const codewords = value < 8 ? 0x2F3873645E490215 : 0xEAFDB6A19B8CC7D0;
  return static_cast<std::uint8_t>(codewords >> 8 * (value % 8));
}

/// The value whose codeword is at most one bit away, or 15 if there is none.
KOKKOS_INLINE_FUNCTION int hamming_decode(std::uint8_t byte) {
  int value = 0;
  while (value < 15 && popcount(byte ^ hamming_encode(value)) > 1) ++value;
  return value;
}

struct Address {
  int magazine;  // 0 stands for 8
  int row, designation;
};

KOKKOS_INLINE_FUNCTION Address address_of(std::uint8_t const* packet) {
  int const low = hamming_decode(packet[0]);
  return {low % 8, low / 8 + 2 * hamming_decode(packet[1]), hamming_decode(packet[2])};
}

/// For bytes 2 to 41.
KOKKOS_INLINE_FUNCTION Code code_of(Address const& address, int byte, bool eight_bit) {
  if (address.row == 0) return byte < 10 ? Code::hamming : Code::parity;
  if (address.row <= 25) return eight_bit ? Code::full : Code::parity;
  if (byte == 2) return Code::hamming;
  if (address.row == 27 && address.designation < 4) return byte < 40 ? Code::hamming : Code::full;
  if (address.row != 30 || address.magazine != 0) return Code::full;
  if (byte >= 22) return Code::parity;
  return byte < 9 || address.designation / 2 == 1 ? Code::hamming : Code::full;
}

}  // namespace kernos::detail::vbi

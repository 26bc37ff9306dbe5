#pragma once

#include "core/numbers.hpp"

namespace kernos::detail {

/// Spreads the low 32 bits to every second place, or the low 21 to every third.
KOKKOS_INLINE_FUNCTION std::uint64_t spread_bits(std::uint64_t x, int dims) {
  if (dims == 2) {
    x = (x | x << 16) & 0x0000FFFF0000FFFF;
    x = (x | x << 8) & 0x00FF00FF00FF00FF;
    x = (x | x << 4) & 0x0F0F0F0F0F0F0F0F;
    x = (x | x << 2) & 0x3333333333333333;
    return (x | x << 1) & 0x5555555555555555;
  }
  x = (x | x << 32) & 0x001F00000000FFFF;
  x = (x | x << 16) & 0x001F0000FF0000FF;
  x = (x | x << 8) & 0x100F00F00F00F00F;
  x = (x | x << 4) & 0x10C30C30C30C30C3;
  return (x | x << 2) & 0x1249249249249249;
}

/// A cell's place along the Morton (Z-order) curve, in 2 or 3 dimensions: the bits of
/// coordinate(0), coordinate(1), ... interleaved, with the first lowest.
template <class Coordinate>
KOKKOS_FORCEINLINE_FUNCTION std::uint64_t morton_code(int dims, Coordinate const& coordinate) {
  auto const along = [&](int d) { return spread_bits(coordinate(d), dims) << d; };
  return along(0) | along(1) | (dims == 3 ? along(2) : 0);
}

}  // namespace kernos::detail

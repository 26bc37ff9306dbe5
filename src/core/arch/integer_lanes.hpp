#pragma once

// Operations on 32-bit lanes that hold two shorts or four bytes. Each is a few instructions on
// x86 and Arm, which compilers do not find by themselves, and all are exact.

#include "core/arch/masks.hpp"

namespace kernos::detail {

#if KERNOS_SIMD_BYTES == 64 && defined(__AVX512VNNI__)
#define KERNOS_INTEGER_BYTES 64
#elif KERNOS_SIMD_BYTES >= 32
#define KERNOS_INTEGER_BYTES 32
#elif KERNOS_NEON
#define KERNOS_INTEGER_BYTES 16
#else
#define KERNOS_INTEGER_BYTES 0
#endif

/// The lanes that these operations take at once on a CPU.
inline constexpr int integer_width = max(1, KERNOS_INTEGER_BYTES / 4);
using Words = Lanes<std::int32_t, integer_width>;

/// sum + a.low * b.low + a.high * b.high, of signed shorts.
template <class V>
KOKKOS_FORCEINLINE_FUNCTION V add_short_products(V sum, V a, V b) {
  if constexpr (is_single_lane<V>) {
    return sum + static_cast<std::int16_t>(a) * static_cast<std::int16_t>(b) +
           (a >> 16) * (b >> 16);
  } else {
#if KERNOS_INTEGER_BYTES == 64
    KERNOS_X86_ACCUMULATE("vpdpwssd", sum, a, b);
    return sum;
#elif KERNOS_INTEGER_BYTES == 32
    V products;
    KERNOS_X86_BINARY("vpmaddwd", products, a, b);
    return sum + products;
#elif KERNOS_NEON
    V low, high, products;
    asm("smull %0.4s, %1.4h, %2.4h" : "=w"(low) : "w"(a), "w"(b));
    asm("smull2 %0.4s, %1.8h, %2.8h" : "=w"(high) : "w"(a), "w"(b));
    asm("addp %0.4s, %1.4s, %2.4s" : "=w"(products) : "w"(low), "w"(high));
    return sum + products;
#endif
  }
}

inline Lanes<float, integer_width> to_floats(Words words) {
  Lanes<float, integer_width> floats{};
#if KERNOS_INTEGER_BYTES >= 32
  KERNOS_X86_UNARY("vcvtdq2ps", floats, words);
#else
  for (int l = 0; l < integer_width; ++l) set_lane(floats, l, static_cast<float>(lane(words, l)));
#endif
  return floats;
}

/// Lanes 0, 2, 4, ... of a and then of b; or with Odd, lanes 1, 3, 5, ...
template <bool Odd, class V>
KOKKOS_FORCEINLINE_FUNCTION V alternate_lanes(V a, V b) {
  if constexpr (is_single_lane<V>) {
    return Odd ? b : a;
  } else {
#if KERNOS_INTEGER_BYTES == 64
    V const places = V{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30} + int{Odd};
    KERNOS_X86_ACCUMULATE("vpermt2d", a, places, b);
    return a;
#elif KERNOS_INTEGER_BYTES == 32
    constexpr int within_halves = Odd ? 0xDD : 0x88, swap_middle_quarters = 0xD8;
    V mixed, lanes;
    asm("vshufps %3, %2, %1, %0" : "=v"(mixed) : "v"(a), KERNOS_SOURCE(b), "n"(within_halves));
    asm("vpermq %2, %1, %0" : "=v"(lanes) : "v"(mixed), "n"(swap_middle_quarters));
    return lanes;
#elif KERNOS_NEON
    V lanes;
    asm("uzp%c3 %0.4s, %1.4s, %2.4s" : "=w"(lanes) : "w"(a), "w"(b), "n"(Odd ? 2 : 1));
    return lanes;
#endif
  }
}

/// sum + the four products of a's unsigned bytes and b's signed ones.
inline Words add_byte_products(Words sum, Words a, Words b) {
#if KERNOS_INTEGER_BYTES == 64
  KERNOS_X86_ACCUMULATE("vpdpbusd", sum, a, b);
  return sum;
#elif KERNOS_INTEGER_BYTES == 32
  using Shorts = Lanes<std::int16_t, 2 * integer_width>;
  sum = add_short_products(sum, a & 0x00FF00FF, Words(Shorts(b) << 8 >> 8));
  return add_short_products(sum, a >> 8 & 0x00FF00FF, Words(Shorts(b) >> 8));
#elif KERNOS_NEON
  using Shorts = Lanes<std::int16_t, 2 * integer_width>;  // which hold any product of two bytes
  asm("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"((Shorts(a) & 255) * (Shorts(b) << 8 >> 8)));
  asm("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"((Shorts(a) >> 8 & 255) * (Shorts(b) >> 8)));
  return sum;
#else
  for (int shift = 0; shift < 32; shift += 8)
    sum += (a >> shift & 255) * static_cast<std::int8_t>(b >> shift);
  return sum;
#endif
}

/// sum + the squares of how far x's four bytes lie outside [low, high], each taken as at most 127.
inline Words add_squared_gaps(Words sum, Words x, Words low, Words high) {
#if KERNOS_INTEGER_BYTES >= 32
  Words below, above, gap;
  KERNOS_X86_BINARY("vpsubusb", below, low, x);
  KERNOS_X86_BINARY("vpsubusb", above, x, high);
  KERNOS_X86_BINARY("vpminub", gap, below | above, broadcast<Words>(0x7F7F7F7F));
#endif
#if KERNOS_INTEGER_BYTES == 64
  return add_byte_products(sum, gap, gap);
#elif KERNOS_INTEGER_BYTES == 32
  Words pairs;
  KERNOS_X86_BINARY("vpmaddubsw", pairs, gap, gap);
  return add_short_products(sum, pairs, broadcast<Words>(0x00010001));
#elif KERNOS_NEON
  Words below, above, gap, first, second, pairs;
  asm("uqsub %0.16b, %1.16b, %2.16b" : "=w"(below) : "w"(low), "w"(x));
  asm("uqsub %0.16b, %1.16b, %2.16b" : "=w"(above) : "w"(x), "w"(high));
  asm("umin %0.16b, %1.16b, %2.16b" : "=w"(gap) : "w"(below | above), "w"(Words{} + 0x7F7F7F7F));
  asm("umull %0.8h, %1.8b, %1.8b" : "=w"(first) : "w"(gap));
  asm("umull2 %0.8h, %1.16b, %1.16b" : "=w"(second) : "w"(gap));
  asm("addp %0.8h, %1.8h, %2.8h" : "=w"(pairs) : "w"(first), "w"(second));
  asm("uadalp %0.4s, %1.8h" : "+w"(sum) : "w"(pairs));
  return sum;
#else
  for (int shift = 0; shift < 32; shift += 8) {
    int const value = x >> shift & 255;
    sum += square(clamp(max((low >> shift & 255) - value, value - (high >> shift & 255)), 0, 127));
  }
  return sum;
#endif
}

/// A bit for each lane in which a <= b.
inline unsigned lanes_at_most(Words a, Words b) {
#if KERNOS_INTEGER_BYTES == 64
  std::uint16_t bits;
  asm("vpcmpled %2, %1, %0" : "=k"(bits) : "v"(a), KERNOS_SOURCE(b));
  return bits;
#elif KERNOS_INTEGER_BYTES == 32
  unsigned above;
  asm("vmovmskps %1, %0" : "=r"(above) : "x"(a > b));
  return above ^ 0xFF;
#elif KERNOS_NEON
  Words bits;
  asm("addv %s0, %1.4s" : "=w"(bits) : "w"((a <= b) & Words{1, 2, 4, 8}));
  return bits[0];
#else
  return a <= b;
#endif
}

/// Writes the lanes whose bits are set, one after another. May write a whole vector.
inline void store_chosen(std::int32_t* to, Words values, unsigned chosen) {
#if KERNOS_INTEGER_BYTES == 64
  Words packed;
  asm("vpcompressd %1, %0%{%2%}%{z%}"
      : "=v"(packed)
      : "v"(values), "Yk"(static_cast<std::uint16_t>(chosen)));
  store(to, packed);
#else
  for (int l = 0; l < integer_width; ++l) {
    *to = lane(values, l);
    to += chosen >> l & 1;
  }
#endif
}

}  // namespace kernos::detail

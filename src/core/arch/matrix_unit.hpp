#pragma once

// Products of small matrices on a GPU's matrix units, by a sub-group of 32 lanes.
//
// The operands are blocks of 8 rows by 32 bytes. Lane l holds a fragment of each: bytes 8 (l % 4)
// to 8 (l % 4) + 7 of row l / 4. The product of two blocks is the 8 x 8 dot products of their rows.
// Lane l holds two of them: row l / 4 of the first block, with rows 2 (l % 4) and 2 (l % 4) + 1 of
// the second.

#include <cmath>

#include "core/arch/simd.hpp"
#include "core/arch/sub_group.hpp"

namespace kernos::detail {

/// Whether the GPU that Kokkos was built for multiplies doubles faster in blocks than one by one.
#if defined(KOKKOS_ARCH_AMPERE80) || defined(KOKKOS_ARCH_HOPPER90) || \
    defined(KOKKOS_ARCH_BLACKWELL100)
inline constexpr bool has_float64_matrix_units = true;
#else
inline constexpr bool has_float64_matrix_units = false;
#endif

/// A finite IEEE binary16 number.
struct Half {
  std::uint16_t bits;

  /// One of the nearest, for |x| up to 65504.
  KOKKOS_FORCEINLINE_FUNCTION static Half of(float x) {
    Half half{};
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
#else
    auto const shifted = reinterpret_bits<std::uint32_t>(x * 0x1p-112F);
    half.bits = (shifted >> 16 & 0x8000) | ((shifted + 0x1000) >> 13 & 0x7FFF);
#endif
    return half;
  }

  KOKKOS_FORCEINLINE_FUNCTION float value() const {
#ifdef __CUDA_ARCH__
    float x = 0;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
#else
    return reinterpret_bits<float>((bits & 0x8000U) << 16 | (bits & 0x7FFFU) << 13) * 0x1p112F;
#endif
  }
};

/// Four Halfs or one double.
template <class Element>
struct alignas(8) Fragment {
  static constexpr int size = 8 / sizeof(Element);
  using Sum = std::conditional_t<size == 1, double, float>;

  std::conditional_t<size == 1, double, std::uint64_t> bits;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator[]([[maybe_unused]] int i) const {
    if constexpr (size == 1) {
      return bits;
    } else {
      return Half{static_cast<std::uint16_t>(bits >> 16 * i)}.value();
    }
  }

  /// sum + the dot product with another fragment.
  KOKKOS_FORCEINLINE_FUNCTION Sum add_dot(Fragment other, Sum sum) const {
    KERNOS_UNROLL
    for (int i = 0; i < size; ++i) sum = std::fma((*this)[i], other[i], sum);
    return sum;
  }
};

/// A lane's fragments of two blocks, in the order that the instruction wants its registers: the
/// words of the two take turns.
template <class Element>
struct alignas(16) FragmentPair {
  using Word = std::conditional_t<sizeof(Element) == 8, double, std::uint32_t>;
  static constexpr int word_size = sizeof(Word) / sizeof(Element);

  Word words[16 / sizeof(Word)];

  /// Where the pair has element i of one of its fragments.
  KOKKOS_FORCEINLINE_FUNCTION static int place_of(int which, int i) {
    return i / word_size * 2 * word_size + which * word_size + i % word_size;
  }

  /// The first fragment for 0, and else the second.
  KOKKOS_FORCEINLINE_FUNCTION Fragment<Element> operator[](int which) const {
    Word const first = which == 0 ? words[0] : words[1];
    if constexpr (word_size == 1) {
      return {first};
    } else {
      return {first | std::uint64_t{which == 0 ? words[2] : words[3]} << 32};
    }
  }
};

inline constexpr int block_rows = 8, fragments_per_row = 4;

/// The portable twin of add_block_products.
template <class Element, class Sum, int R, int C>
KOKKOS_FORCEINLINE_FUNCTION void add_block_products_by_lanes(
    SubGroup<32> const& lanes, FragmentPair<Element> const (&a)[R / 2],
    Fragment<Element> const (&b)[C], Sum (&sums)[R][C][2]) {
  for (int part = 0; part < fragments_per_row; ++part) {
    auto const of_row = [&](Fragment<Element> own, int row) {
      return Fragment<Element>{lanes.shuffle(own.bits, row * fragments_per_row + part)};
    };
    Fragment<Element> left[R];
    KERNOS_UNROLL
    for (int r = 0; r < R; ++r) left[r] = of_row(a[r / 2][r % 2], lanes.lane() / 4);
    KERNOS_UNROLL
    for (int i = 0; i < 2 * C; ++i) {
      auto const right = of_row(b[i / 2], lanes.lane() % 4 * 2 + i % 2);
      KERNOS_UNROLL
      for (int r = 0; r < R; ++r)
        sums[r][i / 2][i % 2] = left[r].add_dot(right, sums[r][i / 2][i % 2]);
    }
  }
}

/// Adds the product of the blocks a[r / 2][r % 2] and b[c] to sums[r][c]. The order and rounding of
/// the additions are the hardware's. With Halfs the products are exact, and each addition is off by
/// less than 2^-23 of the largest term, since NVIDIA's units truncate.
template <class Element, class Sum, int R, int C>
KOKKOS_FORCEINLINE_FUNCTION void add_block_products([[maybe_unused]] SubGroup<32> const& lanes,
                                                    FragmentPair<Element> const (&a)[R / 2],
                                                    Fragment<Element> const (&b)[C],
                                                    Sum (&sums)[R][C][2]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  KERNOS_UNROLL
  for (int i = 0; i < R / 2 * C; ++i) {
    int const r = i % (R / 2) * 2, c = i / (R / 2);
    Sum(&top)[2] = sums[r][c], (&bottom)[2] = sums[r + 1][c];
    auto const& left = a[r / 2].words;
    if constexpr (std::is_same_v<Element, Half>) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
          "{%8, %9}, {%0, %1, %2, %3};"
          : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
          : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]),
            "r"(static_cast<unsigned>(b[c].bits)), "r"(static_cast<unsigned>(b[c].bits >> 32)));
    } else {
#if __CUDA_ARCH__ >= 900
      asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
          "{%0, %1, %2, %3};"
#else
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};\n"
          "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
          : "+d"(top[0]), "+d"(top[1]), "+d"(bottom[0]), "+d"(bottom[1])
          : "d"(left[0]), "d"(left[1]), "d"(b[c].bits));
    }
  }
#else
  add_block_products_by_lanes(lanes, a, b, sums);
#endif
}

}  // namespace kernos::detail

#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <kernos/detail/kokkos_compat.hpp>

namespace kernos::detail {

using Index = std::int64_t;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = 3.14159265358979323846;

// By value, unlike std::min and std::max, so that kernels may pass constants and SIMD vectors.
// If either is NaN, min and max return b.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T square(T x) {
  return x * x;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr void swap(T& a, T& b) noexcept {
  T const kept = a;
  a = b;
  b = kept;
}

KOKKOS_FORCEINLINE_FUNCTION constexpr Index ceil_div(Index n, Index d) { return (n + d - 1) / d; }
KOKKOS_FORCEINLINE_FUNCTION constexpr Index round_up(Index n, Index d) {
  return ceil_div(n, d) * d;
}
KOKKOS_FORCEINLINE_FUNCTION int bit_width(std::uint64_t n) { return 64 - countl_zero(n); }
KOKKOS_FORCEINLINE_FUNCTION constexpr bool is_nan(double x) { return x != x; }
KOKKOS_FORCEINLINE_FUNCTION constexpr bool is_finite(double x) {
  return x > -infinity && x < infinity;
}

template <class To, class From>
KOKKOS_FORCEINLINE_FUNCTION To reinterpret_bits(From const& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

/// An integer that orders as the number does, for radix sorts and atomic minima.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION BitsOf<Real> to_ordered(Real x) {
  constexpr auto sign = BitsOf<Real>{1} << (8 * sizeof(Real) - 1);
  auto const bits = reinterpret_bits<BitsOf<Real>>(x + Real{0});  // the sum turns -0 into +0
  return bits & sign ? ~bits : bits | sign;
}

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real from_ordered(BitsOf<Real> bits) {
  constexpr auto sign = BitsOf<Real>{1} << (8 * sizeof(Real) - 1);
  return reinterpret_bits<Real>(bits & sign ? bits ^ sign : ~bits);
}

/// The first i in [begin, end) at which the predicate is false, or end; it must be false from there
/// on.
template <class I, class Predicate>
KOKKOS_FORCEINLINE_FUNCTION I partition_index(I begin, I end, Predicate const& predicate) {
  while (begin < end) {
    I const middle = begin + (end - begin) / 2;
    if (predicate(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace kernos::detail

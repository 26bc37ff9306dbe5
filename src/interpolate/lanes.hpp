#pragma once

// What a search asks of all its SIMD lanes at once. On a GPU there is one lane.

#include <utility>

#include "core/arch/masks.hpp"

namespace kernos::detail::interpolate {

template <int W>
using Reals = Lanes<double, W>;

/// A choice of integers that the compiler cannot turn into a branch.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T either(bool first, T a, T b) {
  return b ^ ((a ^ b) & -static_cast<T>(first));
}

KOKKOS_FORCEINLINE_FUNCTION double only_if(bool wanted, double x) {
  return reinterpret_bits<double>(either<Index>(wanted, reinterpret_bits<Index>(x), 0));
}

template <int Stride, std::size_t... Lane>
KOKKOS_FORCEINLINE_FUNCTION Reals<sizeof...(Lane)> load_every(
    double const* from, std::index_sequence<Lane...> /*lanes*/) {
  return Reals<sizeof...(Lane)>{from[Lane * Stride]...};
}

template <int W>
KOKKOS_FORCEINLINE_FUNCTION void store_as_float(float* to, Reals<W> lanes) {
  for (int l = 0; l < W; ++l) to[l] = static_cast<float>(lane(lanes, l));
}

template <int W>
KOKKOS_FORCEINLINE_FUNCTION Lanes<float, W> magnitude(Lanes<float, W> lanes) {
  if constexpr (W == 1) {
    return fabsf(lanes);
  } else {
    return reinterpret_bits<Lanes<float, W>>(reinterpret_bits<Lanes<std::int32_t, W>>(lanes) &
                                             0x7FFFFFFF);
  }
}

}  // namespace kernos::detail::interpolate

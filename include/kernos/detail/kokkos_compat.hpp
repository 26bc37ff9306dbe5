#pragma once

// Every test of the Kokkos version is in this file.

#include <bit>
#include <cstdint>
#include <string>

#include <Kokkos_Core.hpp>

namespace kernos::detail {

inline constexpr bool spmv_takes_instance = KOKKOS_VERSION >= 40200;

#if KOKKOS_VERSION >= 40100
inline constexpr char const* kokkos_threads_flag = "--kokkos-num-threads=";

template <class E>
void fence(E const& exec, std::string const& label) {
  exec.fence(label);
}

KOKKOS_FORCEINLINE_FUNCTION int popcount(std::uint64_t bits) {
  return Kokkos::Experimental::popcount_builtin(bits);
}

KOKKOS_FORCEINLINE_FUNCTION int countr_zero(std::uint64_t bits) {
  return Kokkos::Experimental::countr_zero_builtin(bits);
}

KOKKOS_FORCEINLINE_FUNCTION int countl_zero(std::uint64_t bits) {
  return Kokkos::Experimental::countl_zero_builtin(bits);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T load_relaxed(T* from) {
  return Kokkos::atomic_load(from);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION void store_relaxed(T* to, T value) {
  Kokkos::atomic_store(to, value);
}
#else  // host back ends only
inline constexpr char const* kokkos_threads_flag =
    KOKKOS_VERSION >= 30700 ? "--kokkos-num-threads=" : "--kokkos-threads=";

template <class E>
void fence(E const& exec, std::string const& /*label*/) {
  exec.fence();
}

inline int popcount(std::uint64_t bits) { return std::popcount(bits); }
inline int countr_zero(std::uint64_t bits) { return std::countr_zero(bits); }
inline int countl_zero(std::uint64_t bits) { return std::countl_zero(bits); }

template <class T>
T load_relaxed(T* from) {
  return __atomic_load_n(from, __ATOMIC_RELAXED);
}

template <class T>
void store_relaxed(T* to, T value) {
  __atomic_store_n(to, value, __ATOMIC_RELAXED);
}
#endif

}  // namespace kernos::detail

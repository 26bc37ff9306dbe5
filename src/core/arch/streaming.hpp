#pragma once

// A CPU's stores that bypass its cache. Where it has none, these are plain stores.

#include "core/arch/simd.hpp"

#if KERNOS_SIMD_BYTES > 0
namespace kernos::detail {

/// As store(), to an address that is aligned to 16 bytes.
template <class T, class V>
[[gnu::always_inline]] inline void stream(T* to, V const& lanes) {
  KOKKOS_ASSERT(sizeof lanes < 16 || reinterpret_cast<std::uintptr_t>(to) % 16 == 0);
#if KERNOS_SIMD_BYTES >= 32
  if constexpr (sizeof lanes >= 16) {
    constexpr int per_piece = 16 / sizeof(T);
    for (std::size_t i = 0; i < sizeof lanes / sizeof(T); i += per_piece) {
      asm("vmovntdq %1, %0"
          : "=m"(*reinterpret_cast<Lanes<T, per_piece>*>(to + i))
          : "v"(load<per_piece>(reinterpret_cast<T const*>(&lanes) + i)));
    }
    return;
  }
#endif
  store(to, lanes);
}

/// Lets other threads see what this one has streamed.
inline void finish_streaming() {
#if KERNOS_SIMD_BYTES >= 32
  asm volatile("sfence" ::: "memory");
#endif
}

}  // namespace kernos::detail
#endif

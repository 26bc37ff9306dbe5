#pragma once

// Copies to a team's scratch memory that go on while the thread works, and pass through no
// register. Where a GPU has no such instruction, each is done at once.

#include "core/arch/simd.hpp"

namespace kernos::detail {

/// Of 16 aligned bytes.
KOKKOS_FORCEINLINE_FUNCTION void start_copy(void const* from, void* to_scratch) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(to_scratch))),
               "l"(from)
               : "memory");
#else
  using Bytes = Packet<std::uint32_t, 4>;
  *static_cast<Bytes*>(to_scratch) = *static_cast<Bytes const*>(from);
#endif
}

/// Makes a group of the copies that this thread has started since the last call.
KOKKOS_FORCEINLINE_FUNCTION void group_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but this thread's latest groups. Other threads see the copies after a barrier.
template <int Latest>
KOKKOS_FORCEINLINE_FUNCTION void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Latest) : "memory");
#endif
}

}  // namespace kernos::detail

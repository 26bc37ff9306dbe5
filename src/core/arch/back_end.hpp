#pragma once

// What differs between CPUs and GPUs, and between the GPUs' vendors. Kokkos's own macros tell which
// vendor a build is for.

#include <Kokkos_Core.hpp>

#include "core/arch/target.hpp"

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP)
#define KERNOS_HAS_GPU 1
#else
#define KERNOS_HAS_GPU 0
#endif

// A large step of a kernel. A CPU compiles it apart, with all the registers to itself; a GPU wants
// it inside the kernel.
#if KERNOS_SIMD_BYTES == 0
#define KERNOS_STEP KOKKOS_FORCEINLINE_FUNCTION
#else
#define KERNOS_STEP KOKKOS_FUNCTION __attribute__((noinline))
#endif

namespace kernos::detail {

template <class E>
inline constexpr bool is_gpu = !Kokkos::SpaceAccessibility<E, Kokkos::HostSpace>::accessible;

/// Tile sizes and thread mappings are the only things chosen by back end.
template <class E>
constexpr int cpu_or_gpu(int cpu, int gpu) {
  return is_gpu<E> ? gpu : cpu;
}

// A wave is the threads that a GPU runs as one: NVIDIA's warp, or AMD's wavefront.
//
// LaunchBounds leaves the registers for `Resident` teams of `Threads` to share a multiprocessor; 0
// asks for nothing. HIP's second bound instead counts waves on each of a compute unit's four SIMDs.
#ifdef KOKKOS_ENABLE_HIP
inline constexpr int wave_size = Kokkos::Impl::HIPTraits::WarpSize;

template <int Threads, int Resident>
using LaunchBounds = Kokkos::LaunchBounds<Threads, (Threads / wave_size * Resident + 3) / 4>;
#else
inline constexpr int wave_size = 32;

template <int Threads, int Resident>
using LaunchBounds = Kokkos::LaunchBounds<Threads, Resident>;
#endif

/// Waits for all the vector lanes of a team's thread, and lets each see what the others have
/// written. On a CPU the lanes are the steps of one loop, so there is nothing to wait for.
template <class Member>
KOKKOS_FORCEINLINE_FUNCTION void sub_group_barrier([[maybe_unused]] Member const& member) {
#if KERNOS_SIMD_BYTES == 0 && defined(KOKKOS_ENABLE_HIP)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#elif KERNOS_SIMD_BYTES == 0
  Kokkos::single(Kokkos::PerThread(member), [] {});  // __syncwarp, with the mask of these lanes
#endif
  asm volatile("" ::: "memory");
}

}  // namespace kernos::detail

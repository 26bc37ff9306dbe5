#pragma once

// What Kokkos does not tell of the GPUs, or gives under each vendor's own names.

#include <string>
#include <vector>

#include "core/arch/back_end.hpp"

namespace kernos::detail {

struct Gpus {
  char const* runtime = nullptr;  // null if this build needs no GPU
  int count = 0;
  std::string failure = {};  // in the runtime's words
};

/// Works before Kokkos has started, which aborts where there is no GPU.
inline Gpus find_gpus() {
  Gpus gpus;
#if defined(KOKKOS_ENABLE_CUDA)
  gpus.runtime = "CUDA";
  if (auto const status = cudaGetDeviceCount(&gpus.count); status != cudaSuccess)
    gpus = {gpus.runtime, 0, cudaGetErrorString(status)};
#elif defined(KOKKOS_ENABLE_HIP)
  gpus.runtime = "HIP";
  if (auto const status = hipGetDeviceCount(&gpus.count); status != hipSuccess)
    gpus = {gpus.runtime, 0, hipGetErrorString(status)};
#endif
  return gpus;
}

struct Gpu {
  int number = 0;
  std::string name = {}, bus_address = {};
};

/// The GPU of an instance; no name on a CPU.
template <class E>
Gpu gpu_of([[maybe_unused]] E const& exec) {
  [[maybe_unused]] auto const described = [](int number, auto const& gpu) {
    return Gpu{number, gpu.name,
               std::to_string(gpu.pciDomainID) + ":" + std::to_string(gpu.pciBusID) + ":" +
                   std::to_string(gpu.pciDeviceID)};
  };
  if constexpr (requires { exec.cuda_device(); }) {
    return described(exec.cuda_device(), exec.cuda_device_prop());
  } else if constexpr (requires { exec.hip_device(); }) {
    return described(exec.hip_device(), exec.hip_device_prop());
  } else {
    return {};
  }
}

/// The bytes that are free on the current GPU, or 0 if there is none.
inline std::size_t free_gpu_memory() {
  std::size_t free = 0;
  [[maybe_unused]] std::size_t total = 0;
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) free = 0;
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipMemGetInfo(&free, &total) != hipSuccess) free = 0;
#endif
  return free;
}

/// An instance whose copies overlap the kernels of `exec`. A CPU has no such thing.
template <class E>
E second_instance(E const& exec) {
  return exec;
}

#if KERNOS_HAS_GPU
using PinnedSpace = Kokkos::SharedHostPinnedSpace;

inline Kokkos::DefaultExecutionSpace second_instance(Kokkos::DefaultExecutionSpace const& exec) {
  return Kokkos::Experimental::partition_space(exec, std::vector<int>{1, 1})[1];
}
#else
using PinnedSpace = Kokkos::HostSpace;
#endif

}  // namespace kernos::detail

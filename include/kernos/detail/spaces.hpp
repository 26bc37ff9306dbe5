#pragma once

#include <type_traits>

#include <Kokkos_Core.hpp>

#ifdef KOKKOS_ENABLE_SERIAL
#define KERNOS_WITH_SERIAL(X) X(Kokkos::Serial)
#else
#define KERNOS_WITH_SERIAL(X)
#endif

#ifdef KOKKOS_ENABLE_OPENMP
#define KERNOS_WITH_OPENMP(X) X(Kokkos::OpenMP)
#else
#define KERNOS_WITH_OPENMP(X)
#endif

#if defined(KOKKOS_ENABLE_CUDA)
#define KERNOS_WITH_GPU(X) X(Kokkos::Cuda)
#elif defined(KOKKOS_ENABLE_HIP)
#define KERNOS_WITH_GPU(X) X(Kokkos::HIP)
#else
#define KERNOS_WITH_GPU(X)
#endif

/// Calls the macro X with each back end that the library is compiled for, the best one first.
#define KERNOS_FOR_EACH_SPACE(X) KERNOS_WITH_GPU(X) KERNOS_WITH_OPENMP(X) KERNOS_WITH_SERIAL(X)

namespace kernos {

#define KERNOS_IS_SPACE(Space) std::is_same_v<E, Space> ||
/// Serial, OpenMP, Cuda or HIP, as far as the Kokkos in use has them. A call takes an instance of
/// one, then its inputs, its outputs and its options, which may be left out. It blocks until its
/// result is complete, unless it says otherwise.
///
/// On a GPU, a call takes its working memory from Kernos's own stream-ordered pool, which keeps up
/// to 1/64 of the GPU's memory between calls. Copies of 4 MB or more to and from the host pass
/// through 64 MB of pinned memory, on the threads of the default host back end. Both are freed when
/// Kokkos is finalised.
template <class E>
concept ExecutionSpace = (KERNOS_FOR_EACH_SPACE(KERNOS_IS_SPACE) false);
#undef KERNOS_IS_SPACE

}  // namespace kernos

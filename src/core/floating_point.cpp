#include "core/floating_point.hpp"

#include <Kokkos_Core.hpp>

#include "core/arch/floating_point_modes.hpp"

#ifdef KOKKOS_ENABLE_OPENMP
#include <omp.h>
#endif

namespace kernos::detail {
namespace {

constexpr int reported = FE_ALL_EXCEPT & ~FE_INEXACT;

/// Threads inherit their creator's environment, so the workers are taken to have the caller's.
void set_on_all_threads(std::fenv_t const* environment) {
#ifdef KOKKOS_ENABLE_OPENMP
  if (omp_get_level() == 0) {
    int const kokkos_threads = Kokkos::is_initialized() ? Kokkos::OpenMP().concurrency() : 1;
    int const threads = std::max(kokkos_threads, omp_get_max_threads());
#pragma omp parallel num_threads(threads)
    std::fesetenv(environment);
  }
#endif
  std::fesetenv(environment);
}

}  // namespace

DefaultFloatingPoint::DefaultFloatingPoint() : raised_(std::fetestexcept(reported)) {
  if (has_default_floating_point_modes()) return;
  std::fenv_t callers{};
  std::fegetenv(&callers);
  callers_ = callers;  // a GPU's compiler crashes on emplace() with this type
  set_on_all_threads(FE_DFL_ENV);
}

DefaultFloatingPoint::~DefaultFloatingPoint() {
  if (callers_) {
    set_on_all_threads(&*callers_);
  } else if (int const added = std::fetestexcept(reported) & ~raised_; added != 0) {
    std::feclearexcept(added);
  }
}

}  // namespace kernos::detail

#include "io/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>

#include <omp.h>

namespace kernos::io {

int host_threads() { return omp_get_max_threads(); }

// Threads of our own would inherit the one core to which OpenMP may have bound the caller.
void in_parallel(std::int64_t count, int threads, std::function<void(std::int64_t)> const& work) {
  std::exception_ptr failure;
  std::atomic<std::int64_t> failed_at = count;
#pragma omp parallel for schedule(dynamic) num_threads(std::max(threads, 1)) if (count > 1)
  for (std::int64_t i = 0; i < count; ++i) {
    try {
      if (i < failed_at) work(i);
    } catch (...) {
#pragma omp critical(kernos_io_failure)
      if (i < failed_at) failed_at = i, failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernos::io

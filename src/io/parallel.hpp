#pragma once

#include <cstdint>
#include <functional>

namespace kernos::io {

/// The threads that this process may use on the host, whichever back end computes.
int host_threads();

/// Calls work(0) to work(count - 1) on up to that many threads. If calls throw, the exception of
/// the earliest is passed on, so that a message does not depend on the threads.
void in_parallel(std::int64_t count, int threads, std::function<void(std::int64_t)> const& work);

}  // namespace kernos::io

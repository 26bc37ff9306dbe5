#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <thread>

#include <sys/types.h>

namespace kernos::bindings {

/// Kokkos, and the one thread that calls it: OpenMP under Kokkos 3 serves no other, and Python's
/// main thread stays free to see Ctrl-C. Whatever holds Kokkos's memory also holds this.
class KokkosThread {
 public:
  /// Long work calls this between its steps, and so is ended by an exception after Ctrl-C.
  using Poll = std::function<void()>;

  /// Starts it if need be. Like run(), it needs the GIL.
  static std::shared_ptr<KokkosThread> get();
  /// For when the interpreter has ended. Waits for the work of any daemon thread, which would
  /// otherwise outlive the libraries that it calls, and lets the thread end with its last user.
  static void release();

  KokkosThread();
  KokkosThread(KokkosThread const&) = delete;
  KokkosThread& operator=(KokkosThread const&) = delete;
  ~KokkosThread();

  /// Waits for work(poll) without the GIL.
  void run(std::function<void(Poll const&)> const& work);

 private:
  std::future<void> submit(std::function<void()> work);
  void serve();
  void stop();

  struct Queue {
    std::mutex mutex;
    std::condition_variable filled;
    std::deque<std::packaged_task<void()>> tasks;  // an invalid one ends the thread
    std::thread thread;
  };

  pid_t process_;
  bool owns_kokkos_ = false;
  std::unique_ptr<Queue> queue_;
};

}  // namespace kernos::bindings

#pragma once

#include <functional>
#include <memory>
#include <thread>

#include <sys/types.h>

namespace kernos::bindings {

class Tasks;

/// Kokkos, and the one thread that calls it: OpenMP under Kokkos 3 serves no other, and Python's
/// main thread stays free to see Ctrl-C. Whatever holds Kokkos's memory also holds this.
class KokkosThread {
 public:
  /// Long work calls this between its steps, and so is ended by an exception after Ctrl-C. Any
  /// argument runs meanwhile on the caller's thread, with the GIL; it may raise, or call Kernos.
  using Poll = std::function<void(std::function<void()> const& in_python)>;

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
  void stop();

  pid_t process_;
  bool owns_kokkos_ = false;
  std::unique_ptr<Tasks> tasks_;
  std::unique_ptr<std::thread> thread_;
};

}  // namespace kernos::bindings

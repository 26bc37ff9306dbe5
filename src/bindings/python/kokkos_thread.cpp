#include "bindings/python/kokkos_thread.hpp"

#include <utility>

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "core/check.hpp"
#include "core/start.hpp"

namespace kernos::bindings {
namespace {

std::shared_ptr<KokkosThread> current;
std::atomic<bool> exiting = false;

/// Once the interpreter is ending, Python before 3.14 ends a daemon thread that asks for the GIL by
/// unwinding its stack. That would abort, or free the arrays of a running kernel. This makes the
/// thread wait for ever instead, as later versions do.
void take_gil(PyThreadState* state) {
  struct HangIfUnwound {
    bool is_unwinding = true;
    ~HangIfUnwound() {
      while (is_unwinding) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.is_unwinding = false;
}

}  // namespace

std::shared_ptr<KokkosThread> KokkosThread::get() {
  if (!current) current = std::make_shared<KokkosThread>();
  return current;
}

void KokkosThread::release() {
  exiting = true;
  if (current.use_count() > 1 && current->process_ == getpid()) {
    // A daemon thread's objects are never freed, so Kokkos need not wait for them.
    current->submit([] { current->stop(); }).wait();
    nanobind::set_leak_warnings(false);
  }
  current = nullptr;
}

KokkosThread::KokkosThread() : process_(getpid()), queue_(std::make_unique<Queue>()) {
  queue_->thread = std::thread([this] { serve(); });
}

KokkosThread::~KokkosThread() {
  // A forked process has no such thread, and must not wait for it.
  if (getpid() != process_) {
    [[maybe_unused]] auto* const abandoned = queue_.release();
    return;
  }
  submit([this] { stop(); });
  submit({});
  queue_->thread.join();
}

void KokkosThread::stop() {
  if (std::exchange(owns_kokkos_, false)) detail::stop_kokkos();
}

void KokkosThread::serve() {
  for (;;) {
    std::unique_lock lock(queue_->mutex);
    queue_->filled.wait(lock, [&] { return !queue_->tasks.empty(); });
    auto task = std::move(queue_->tasks.front());
    queue_->tasks.pop_front();
    lock.unlock();
    if (!task.valid()) return;
    task();
  }
}

std::future<void> KokkosThread::submit(std::function<void()> work) {
  std::packaged_task<void()> task;
  if (work) task = std::packaged_task<void()>(std::move(work));
  auto done = task.valid() ? task.get_future() : std::future<void>();
  std::scoped_lock const lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  queue_->filled.notify_one();
  return done;
}

void KokkosThread::run(std::function<void(Poll const&)> const& work) {
  detail::require<Error>(
      getpid() == process_,
      "kernos: this process was forked after a call, and OpenMP and GPUs do not survive a fork; "
      "start the workers with multiprocessing.get_context('spawn') or 'forkserver', or before the "
      "first call");
  std::atomic<bool> interrupted = false;
  auto done = submit([&] {
    owns_kokkos_ |= detail::start_kokkos();
    work([&] { detail::require<Error>(!interrupted && !exiting, "kernos: interrupted"); });
  });
  auto const has_ended = [&] {
    PyThreadState* const state = PyEval_SaveThread();
    auto const status = done.wait_for(std::chrono::milliseconds(50));
    take_gil(state);
    return status == std::future_status::ready;
  };
  while (!has_ended()) {
    if (!interrupted && PyErr_CheckSignals() != 0) interrupted = true;
  }
  if (interrupted) throw nanobind::python_error();
  done.get();
}

}  // namespace kernos::bindings

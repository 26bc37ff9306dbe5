#include "bindings/python/kokkos_thread.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <optional>
#include <utility>

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "core/check.hpp"
#include "core/start.hpp"

namespace kernos::bindings {

/// Work that other threads hand to one.
class Tasks {
 public:
  using Task = std::packaged_task<void()>;

  std::future<void> submit(std::function<void()> work) {
    Task task(std::move(work));
    auto done = task.get_future();
    push(std::move(task));
    return done;
  }

  /// Hands over an invalid task, which is the last.
  void close() { push({}); }

  std::optional<Task> next(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    if (!filled_.wait_for(lock, patience, [&] { return !tasks_.empty(); })) return {};
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  /// Runs the tasks that wait() returns, up to the last.
  template <class Wait>
  static void serve(Wait const& wait) {
    for (;;) {
      std::optional<Task> task = wait();
      if (!task) continue;
      if (!task->valid()) return;
      (*task)();
    }
  }

 private:
  void push(Task task) {
    std::scoped_lock const lock(mutex_);
    tasks_.push_back(std::move(task));
    filled_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Task> tasks_;
};

namespace {

constexpr std::chrono::milliseconds poll_interval(50);

std::shared_ptr<KokkosThread> current;
std::atomic<bool> exiting = false;
/// While this thread runs a callback, Kokkos's thread takes tasks only from here.
thread_local Tasks* callback_tasks = nullptr;

/// Once the interpreter is ending, Python before 3.14 ends a daemon thread that asks for the GIL by
/// unwinding its stack. That would abort, or free the arrays of a running kernel. This makes the
/// thread wait for ever instead, as later versions do.
template <class Work>
void hang_if_unwound(Work const& work) {
  struct Guard {
    bool is_unwinding = true;
    ~Guard() {
      while (is_unwinding) pause();
    }
  } guard;
  work();
  guard.is_unwinding = false;
}

/// Has the caller's thread run `in_python`, and serves its calls meanwhile. An exception stays set
/// on that thread, as a signal's does.
void call_back(Tasks& caller, std::function<void()> const& in_python,
               std::atomic<bool>& interrupted) {
  Tasks nested;
  caller.submit([&] {
    Tasks* const outer = std::exchange(callback_tasks, &nested);
    hang_if_unwound([&] {
      try {
        if (!interrupted) in_python();
      } catch (nanobind::python_error& error) {
        error.restore();
        interrupted = true;
      } catch (std::exception const& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
        interrupted = true;
      }
    });
    callback_tasks = outer;
    nested.close();
  });
  Tasks::serve([&] { return exiting ? Tasks::Task() : nested.next(poll_interval); });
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
    current->tasks_->submit([] { current->stop(); }).wait();
    nanobind::set_leak_warnings(false);
  }
  current = nullptr;
}

KokkosThread::KokkosThread()
    : process_(getpid()),
      tasks_(std::make_unique<Tasks>()),
      thread_(std::make_unique<std::thread>(
          [this] { Tasks::serve([this] { return tasks_->next(std::chrono::hours(1)); }); })) {}

KokkosThread::~KokkosThread() {
  // A forked process has no such thread, and must not wait for it.
  if (getpid() != process_) {
    [[maybe_unused]] auto const abandoned = std::pair(tasks_.release(), thread_.release());
    return;
  }
  tasks_->submit([this] { stop(); });
  tasks_->close();
  thread_->join();
}

void KokkosThread::stop() {
  if (std::exchange(owns_kokkos_, false)) detail::stop_kokkos();
}

void KokkosThread::run(std::function<void(Poll const&)> const& work) {
  detail::require<Error>(
      getpid() == process_,
      "kernos: this process was forked after a call, and OpenMP and GPUs do not survive a fork; "
      "start the workers with multiprocessing.get_context('spawn') or 'forkserver', or before the "
      "first call");
  std::atomic<bool> interrupted = false;
  std::exception_ptr failure;
  Tasks own;
  (callback_tasks ? *callback_tasks : *tasks_).submit([&] {
    try {
      owns_kokkos_ |= detail::start_kokkos();
      work([&](std::function<void()> const& in_python) {
        if (in_python) call_back(own, in_python, interrupted);
        detail::require<Error>(!interrupted && !exiting, "kernos: interrupted");
      });
    } catch (...) {
      failure = std::current_exception();
    }
    own.close();
  });
  Tasks::serve([&] {
    PyThreadState* const state = PyEval_SaveThread();
    auto task = own.next(poll_interval);
    hang_if_unwound([&] { PyEval_RestoreThread(state); });
    if (!task && !interrupted && PyErr_CheckSignals() != 0) interrupted = true;
    return task;
  });
  if (interrupted) throw nanobind::python_error();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernos::bindings

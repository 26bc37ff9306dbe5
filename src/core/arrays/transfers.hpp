#pragma once

// Host arrays for a back end that may be a GPU. This header includes no Kokkos.

#include <functional>

#include "core/arrays/array.hpp"

namespace kernos::detail {

/// Gives host arrays as a back end sees them: themselves on a CPU, and on a GPU copies, which last
/// as long as this does. Every call blocks.
class Transfers {
 public:
  /// For arrays that are in place already.
  Transfers() = default;
  template <class E>
  static Transfers to(E const& exec);

  ArrayRef in(ArrayRef array);
  /// The array's elements must be adjacent, in any order of the axes.
  ArrayRef out(ArrayRef array);
  /// Fills the arrays that out() was given.
  void fetch_outputs();
  /// A row-major array of the back end, in host memory.
  Array to_host(ArrayRef const& array) const;
  void release() { copies_.clear(); }

 private:
  struct Copy {
    std::shared_ptr<void> memory;
    ArrayRef output;
  };

  std::function<std::shared_ptr<void>(std::int64_t bytes)> allocate_;
  std::function<void(void const* from, std::int64_t bytes, void* to, bool to_host)> transfer_;
  std::vector<Copy> copies_;
};

/// Two buffers of a back end, of which a second thread fills one while kernels read the other. On a
/// GPU the bytes pass through pinned memory, and are copied on an instance of their own.
class Staging {
 public:
  template <class E>
  static std::unique_ptr<Staging> on(E const& exec, std::int64_t bytes);
  virtual ~Staging() = default;

  virtual std::byte const* data(int buffer) const = 0;
  /// Where the host puts the bytes for that buffer.
  virtual std::byte* entry(int buffer) const = 0;
  /// Sends on the bytes [begin, end) of the entry, without waiting.
  virtual void send(int buffer, std::int64_t begin, std::int64_t end) const = 0;
  virtual void wait() const = 0;
};

}  // namespace kernos::detail

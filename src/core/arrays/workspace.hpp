#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/parallel/launch.hpp"

namespace kernos::detail {

/// Uninitialised memory that only `exec` uses, and that is let go before the public call returns.
/// A GPU takes it from a stream-ordered pool, which costs microseconds and stalls no stream.
/// Throws a DataError, with the size, if the memory cannot hold it.
template <class E>
std::shared_ptr<void> allocate_for_call(E const& exec, std::string_view name, Index bytes);

/// How long a workspace lives. One for a call takes its memory from allocate_for_call.
enum class Lifetime { kept, call };

/// Owns memory of one back end, so that kernels can be given plain pointers, which are the same
/// types on all. Its named buffers are reused, so that a repeated call allocates nothing.
class Workspace {
 public:
  Workspace() = default;
  explicit Workspace(Lifetime lifetime) : lifetime_(lifetime) {}

  /// Keeps a View alive for as long as the workspace lives.
  template <class V>
  typename V::value_type* keep(V const& view) {
    kept_.push_back(std::make_shared<V>(view));
    return view.data();
  }

  /// Has the first buffers cut from one block, as far as that goes: on a GPU each allocation costs
  /// as much as a kernel. Does nothing once there are buffers.
  template <class E>
  void expect(E const& exec, char const* name, Index bytes) {
    if (buffers_.empty()) unused_ = new_block(exec, name, bytes);
  }

  /// Room for n elements, uninitialised. It replaces what was last taken under that name, which
  /// must be a literal.
  template <class T, class E>
  T* take(E const& exec, std::string_view name, Index n) {
    Block& buffer = buffer_named(name);
    Index const bytes = n * static_cast<Index>(sizeof(T));
    if (Index const cut = round_up(bytes, alignment); buffer.bytes < bytes && cut < unused_.bytes) {
      buffer = {unused_.view, unused_.data, cut};
      unused_.data += cut;
      unused_.bytes -= cut;
    } else if (buffer.bytes < bytes) {
      // Sizes drift from call to call, so a buffer that has to grow gets room to spare.
      Index const spare = buffer.bytes == 0 ? 0 : bytes / 8;
      buffer = {};
      buffer = new_block(exec, name, bytes + spare);
    }
    return reinterpret_cast<T*>(buffer.data);
  }

  template <class T, class E>
  T* take_filled(E const& exec, std::string_view name, Index n, T value = {}) {
    T* const data = take<T>(exec, name, n);
    fill(exec, data, n, value);
    return data;
  }

  /// A second set of names, for a step that runs the same code on other data.
  Workspace& nested() {
    if (!nested_) nested_ = std::make_unique<Workspace>(lifetime_);
    return *nested_;
  }

 private:
  static constexpr Index alignment = 256;

  struct Block {
    std::shared_ptr<void> view;
    std::byte* data = nullptr;
    Index bytes = 0;
  };

  Block& buffer_named(std::string_view name);

  template <class E>
  Block new_block(E const& exec, std::string_view name, Index bytes) const {
    if (lifetime_ == Lifetime::call) {
      auto const memory = allocate_for_call(exec, name, bytes);
      return {memory, static_cast<std::byte*>(memory.get()), bytes};
    }
    auto const view = allocate<std::byte>(exec, std::string(name), bytes);
    return {std::make_shared<Vector<std::byte, E>>(view), view.data(), bytes};
  }

  Lifetime lifetime_ = Lifetime::kept;
  Block unused_;
  std::vector<std::pair<std::string_view, Block>> buffers_;
  std::vector<std::shared_ptr<void>> kept_;
  std::unique_ptr<Workspace> nested_;
};

}  // namespace kernos::detail

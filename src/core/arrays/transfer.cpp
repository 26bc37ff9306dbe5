#include <cstring>

#include "core/arch/gpus.hpp"
#include "core/arrays/transfers.hpp"
#include "core/parallel/launch.hpp"

namespace kernos::detail {
namespace {

struct CopyChunks {
  static constexpr Index chunk = 1 << 16;

  std::byte const* from;
  std::byte* to;
  Index bytes;

  void operator()(Index i) const {
    std::memcpy(to + i * chunk, from + i * chunk, min(chunk, bytes - i * chunk));
  }
};

template <class E>
class StagingOn : public Staging {
 public:
  StagingOn(E const& exec, Index bytes)
      : copier_(second_instance(exec)),
        buffers_{allocate<std::byte>(exec, "kernos::staging", bytes),
                 allocate<std::byte>(exec, "kernos::staging", bytes)} {
    if (is_gpu<E>)
      pinned_ =
          Pinned(Kokkos::view_alloc(Kokkos::WithoutInitializing, "kernos::staging::pinned"), bytes);
    fence(exec, "kernos::staging");
  }

  std::byte const* data(int buffer) const override { return buffers_[buffer].data(); }
  std::byte* entry(int buffer) const override {
    return is_gpu<E> ? pinned_.data() : buffers_[buffer].data();
  }

  void send([[maybe_unused]] int buffer, [[maybe_unused]] Index begin,
            [[maybe_unused]] Index end) const override {
    if constexpr (is_gpu<E>)
      Kokkos::deep_copy(copier_, slice(buffers_[buffer], begin, end), slice(pinned_, begin, end));
  }

  void wait() const override {
    if (is_gpu<E>) fence(copier_, "kernos::staging");
  }

 private:
  using Pinned = Kokkos::View<std::byte*, PinnedSpace>;

  E copier_;
  Pinned pinned_;
  Vector<std::byte, E> buffers_[2];
};

}  // namespace

template <class E>
void transfer(E const& exec, void const* from, Index bytes, void* to, Towards direction) {
  auto const* const source = static_cast<std::byte const*>(from);
  auto* const target = static_cast<std::byte*>(to);
  if constexpr (!is_gpu<E>) {
    // Kokkos would copy on the default host instance, not on the caller's.
    CopyChunks const copy{source, target, bytes};
    if (bytes > copy.chunk) {
      for_each(exec, "kernos::transfer", ceil_div(bytes, copy.chunk), copy);
    } else if (bytes > 0) {
      fence(exec, "kernos::transfer");
      copy(0);
    }
  } else if (direction == Towards::host) {
    Kokkos::deep_copy(exec, Kokkos::View<std::byte*, Kokkos::HostSpace>(target, bytes),
                      Vector<std::byte const, E>(source, bytes));
  } else {
    Kokkos::deep_copy(exec, Vector<std::byte, E>(target, bytes),
                      Kokkos::View<std::byte const*, Kokkos::HostSpace>(source, bytes));
  }
  fence(exec, "kernos::transfer");
}

template <class E>
Transfers Transfers::to(E const& exec) {
  Transfers transfers;
  transfers.transfer_ = [exec](void const* from, Index bytes, void* to, bool to_host) {
    transfer(exec, from, bytes, to, to_host ? Towards::host : Towards::device);
  };
  if (!is_gpu<E>) return transfers;
  transfers.allocate_ = [exec](Index bytes) {
    auto const view = std::make_shared<Vector<std::byte, E>>(
        allocate<std::byte>(exec, "kernos::transfer", bytes));
    return std::shared_ptr<void>(view, view->data());
  };
  return transfers;
}

ArrayRef Transfers::in(ArrayRef array) {
  if (!allocate_ || !array.given()) return array;
  Index const bytes = bytes_spanned(array);
  void* const copy = copies_.emplace_back(Copy{allocate_(bytes), {}}).memory.get();
  transfer_(array.data, bytes, copy, false);
  array.data = copy;
  return array;
}

ArrayRef Transfers::out(ArrayRef array) {
  if (!allocate_ || !array.given()) return array;
  Index const bytes = bytes_spanned(array);
  require<DataError>(
      bytes == array.size() * static_cast<Index>(size_of(array.type)),
      "kernos: an output on the host must have adjacent elements for a GPU to fill it");
  array.data = copies_.emplace_back(Copy{allocate_(bytes), array}).memory.get();
  return array;
}

void Transfers::fetch_outputs() {
  for (auto const& [memory, output] : copies_) {
    if (output.given()) transfer_(memory.get(), bytes_spanned(output), output.data, true);
  }
}

Array Transfers::to_host(ArrayRef const& array) const {
  Array host(array.type, shape_of(array));
  transfer_(array.data, bytes_spanned(array), host.data(), true);
  return host;
}

template <class E>
std::unique_ptr<Staging> Staging::on(E const& exec, Index bytes) {
  return std::make_unique<StagingOn<E>>(exec, bytes);
}

#define KERNOS_INSTANTIATE(E)                                           \
  template void transfer(E const&, void const*, Index, void*, Towards); \
  template Transfers Transfers::to(E const&);                           \
  template std::unique_ptr<Staging> Staging::on(E const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

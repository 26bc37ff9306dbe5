#include "core/arrays/workspace.hpp"

#include <map>
#include <mutex>
#include <new>

#include "core/arch/gpu_memory.hpp"

namespace kernos::detail {
namespace {

/// Owns what a pool gave, if anything, and shows it to Kokkos Tools as a View would.
template <class E, class Free>
std::shared_ptr<void> owner_of(void* data, std::string_view name, Index bytes, Free free) {
  if (data == nullptr) return nullptr;
  if (!Kokkos::Tools::profileLibraryLoaded()) return {data, free};
  auto const space = Kokkos::Tools::make_space_handle(E::memory_space::name());
  std::string const label(name);
  Kokkos::Tools::allocateData(space, label, data, bytes);
  return {data, [=](void* taken) {
            Kokkos::Tools::deallocateData(space, label, taken, bytes);
            free(taken);
          }};
}

/// A CPU's allocator is a pool already. A View would cost a small call more than its work.
template <class E>
std::shared_ptr<void> from_pool(E const& /*exec*/, std::string_view name, Index bytes) {
  constexpr Index most_bytes = 1 << 20;
  constexpr std::size_t alignment = 64;
  if (bytes < 0 || bytes > most_bytes) return nullptr;
  // Aligned by hand, since malloc's aligned blocks miss its fast path.
  auto* const block = new (std::nothrow) std::byte[bytes + alignment];
  if (block == nullptr) return nullptr;
  return owner_of<E>(block + -reinterpret_cast<std::uintptr_t>(block) % alignment, name, bytes,
                     [block](void*) { delete[] block; });
}

#if KERNOS_HAS_GPU
using Space = MemoryPool::Space;

MemoryPool const& pool_of(Space const& exec) {
  static std::mutex mutex;
  // Emptied when Kokkos ends; a program that exits without that leaves them to the driver.
  static auto& pools = *new std::map<int, MemoryPool>;
  std::scoped_lock const lock(mutex);
  if (pools.empty()) Kokkos::push_finalize_hook([] { pools.clear(); });
  int const gpu = gpu_of(exec).number;
  return pools.try_emplace(gpu, gpu).first->second;
}

std::shared_ptr<void> from_pool(Space const& exec, std::string_view name, Index bytes) {
  return owner_of<Space>(bytes > 0 ? pool_of(exec).allocate(exec, bytes) : nullptr, name, bytes,
                         [exec](void* taken) { MemoryPool::deallocate(exec, taken); });
}
#endif

}  // namespace

template <class E>
std::shared_ptr<void> allocate_for_call(E const& exec, std::string_view name, Index bytes) {
  if (auto pooled = from_pool(exec, name, bytes)) return pooled;
  auto const view =
      std::make_shared<Vector<std::byte, E>>(allocate<std::byte>(exec, std::string(name), bytes));
  return {view, view->data()};
}

/// A tree of names would cost a small call an allocation for each.
Workspace::Block& Workspace::buffer_named(std::string_view name) {
  constexpr std::size_t usual_buffers = 12;
  for (auto& [own, buffer] : buffers_) {
    if (own == name) return buffer;
  }
  buffers_.reserve(usual_buffers);
  return buffers_.emplace_back(name, Block{}).second;
}

#define KERNOS_INSTANTIATE(E) \
  template std::shared_ptr<void> allocate_for_call(E const&, std::string_view, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

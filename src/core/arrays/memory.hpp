#pragma once

// Allocation and copies, all named and all on the caller's instance.

#include <string>
#include <vector>

#include <kernos/detail/kokkos_compat.hpp>
#include <kernos/detail/views.hpp>

#include "core/arch/back_end.hpp"
#include "core/arrays/huge_pages.hpp"
#include "core/check.hpp"
#include "core/numbers.hpp"

namespace kernos::detail {

/// E is an execution space or a memory space.
template <class T, class E>
using Vector = Kokkos::View<T*, typename E::memory_space>;

template <class V>
KOKKOS_FORCEINLINE_FUNCTION Index length(V const& vector) {
  return static_cast<Index>(vector.size());
}

/// The elements [begin, end), sharing the memory.
template <class V>
V slice(V const& vector, Index begin, Index end) {
  KOKKOS_ASSERT(0 <= begin && begin <= end && end <= length(vector));
  return V(vector, std::pair<Index, Index>(begin, end));
}

/// An uninitialised View. Throws a DataError, with the size, if the memory cannot hold it.
template <class V, class E, class... Extents>
V allocate_view(E const& exec, std::string const& name, Extents... extents) {
  using Memory = typename V::memory_space;
  double const bytes = (double{sizeof(typename V::value_type)} * ... * double(extents));
  if (bytes < 0 || bytes > 0x1p60) refuse_memory(name, bytes, Memory::name());
  try {
    V view(Kokkos::view_alloc(exec, Kokkos::WithoutInitializing, name), extents...);
    if (std::is_same_v<Memory, Kokkos::HostSpace>)
      prefer_huge_pages(view.data(), static_cast<std::size_t>(bytes));
    return view;
  } catch (std::exception const&) {
    refuse_memory(name, bytes, Memory::name());
  }
}

template <class T, class E>
Vector<T, E> allocate(E const& exec, std::string const& name, Index n) {
  return allocate_view<Vector<T, E>>(exec, name, n);
}

enum class Towards { host, device };

/// Copies between the host and the memory of E. Blocks.
template <class E>
void transfer(E const& exec, void const* from, Index bytes, void* to, Towards direction);

template <class E, class T>
void download(E const& exec, T const* from, Index n, T* to) {
  transfer(exec, from, n * Index{sizeof(T)}, to, Towards::host);
}

template <class E, class V>
auto to_host(E const& exec, V const& vector) {
  std::vector<typename V::non_const_value_type> host(vector.size());
  download(exec, vector.data(), length(vector), host.data());
  return host;
}

template <class E, class V>
auto read_element(E const& exec, V const& vector, Index i) {
  KOKKOS_ASSERT(0 <= i && i < length(vector));
  typename V::non_const_value_type value{};
  download(exec, vector.data() + i, 1, &value);
  return value;
}

/// A copy of n host elements in the memory of E. Blocks.
template <class E, class T>
Vector<T, E> upload(E const& exec, std::string const& name, T const* from, Index n) {
  auto const vector = allocate<T>(exec, name, n);
  transfer(exec, from, n * Index{sizeof(T)}, vector.data(), Towards::device);
  return vector;
}

template <class E, class T>
Vector<T, E> upload(E const& exec, std::string const& name, std::vector<T> const& from) {
  return upload(exec, name, from.data(), static_cast<Index>(from.size()));
}

}  // namespace kernos::detail

#pragma once

// Allocation, copies and flat launches, all named and all on the caller's instance.

#include <string>
#include <vector>

#include <kernos/detail/kokkos_compat.hpp>
#include <kernos/detail/views.hpp>

#include "core/check.hpp"
#include "core/numbers.hpp"

namespace kernos::detail {

template <class E>
inline constexpr bool is_gpu = !Kokkos::SpaceAccessibility<E, Kokkos::HostSpace>::accessible;

/// Tile sizes and thread mappings are the only things chosen by back end.
template <class E>
constexpr int cpu_or_gpu(int cpu, int gpu) {
  return is_gpu<E> ? gpu : cpu;
}

template <class T, class E>
using Vector = Kokkos::View<T*, typename E::memory_space>;

template <class V>
KOKKOS_FORCEINLINE_FUNCTION Index length(V const& vector) {
  return static_cast<Index>(vector.size());
}

/// The elements [begin, end), sharing the memory.
template <class V>
V slice(V const& vector, Index begin, Index end) {
  return V(vector, std::pair<Index, Index>(begin, end));
}

/// The scope of a public call: checks that Kokkos is running and names a profiling region.
class Region {
 public:
  explicit Region(char const* name) {
    require<Error>(Kokkos::is_initialized(), name, ": Kokkos is not initialised");
    Kokkos::Profiling::pushRegion(name);
  }
  Region(Region const&) = delete;
  Region& operator=(Region const&) = delete;
  ~Region() { Kokkos::Profiling::popRegion(); }
};

template <class T, class E>
Vector<T, E> allocate(E const& exec, std::string const& name, Index n) {
  return Vector<T, E>(Kokkos::view_alloc(exec, Kokkos::WithoutInitializing, name), n);
}

/// Light-weight kernels take their arguments at the launch; on CUDA the others wait for a shared
/// constant buffer.
template <class Policy>
auto light_weight(Policy const& policy) {
  return Kokkos::Experimental::require(policy,
                                       Kokkos::Experimental::WorkItemProperty::HintLightWeight);
}

template <class E>
auto range(E const& exec, Index n) {
  return light_weight(Kokkos::RangePolicy<E, Kokkos::IndexType<Index>>(exec, 0, n));
}

template <class E, class Body>
void for_each(E const& exec, char const* name, Index n, Body const& body) {
  Kokkos::parallel_for(name, range(exec, n), body);
}

/// As for_each, for items whose cost varies widely.
template <class E, class Body>
void for_each_uneven(E const& exec, char const* name, Index n, Body const& body) {
  using Policy =
      Kokkos::RangePolicy<E, Kokkos::IndexType<Index>, Kokkos::Schedule<Kokkos::Dynamic>>;
  Kokkos::parallel_for(name, light_weight(Policy(exec, 0, n)), body);
}

/// The sum of term(i) over [0, n). Blocks.
template <class T, class E, class Term>
T sum_of(E const& exec, char const* name, Index n, Term const& term) {
  T total{};
  Kokkos::parallel_reduce(
      name, range(exec, n), KOKKOS_LAMBDA(Index i, T & sum) { sum += term(i); }, total);
  return total;
}

/// The least term(i) over [0, n), or the largest T if n is 0. Blocks.
template <class T, class E, class Term>
T min_of(E const& exec, char const* name, Index n, Term const& term) {
  T result{};
  Kokkos::parallel_reduce(
      name, range(exec, n),
      KOKKOS_LAMBDA(Index i, T & least) { least = lesser<T>(term(i), least); },
      Kokkos::Min<T>(result));
  return result;
}

/// The first i in [0, n) at which the predicate holds, or -1. Blocks.
template <class E, class Predicate>
Index find_first(E const& exec, char const* name, Index n, Predicate const& predicate) {
  auto const first = min_of<Index>(
      exec, name, n, KOKKOS_LAMBDA(Index i) { return predicate(i) ? i : n; });
  return first < n ? first : -1;
}

/// Calls use(i, sum of count(j) over j < i) for each i in [0, n), and returns the total. Blocks.
/// count(i) is evaluated more than once.
template <class E, class Count, class Use>
Index scan(E const& exec, char const* name, Index n, Count const& count, Use const& use) {
  Index total = 0;
  Kokkos::parallel_scan(
      name, range(exec, n),
      KOKKOS_LAMBDA(Index i, Index & before, bool last_pass) {
        Index const own = count(i);
        if (last_pass) use(i, before);
        before += own;
      },
      total);
  return total;
}

/// The n + 1 offsets of n lists of count(i) items, and their total.
template <class E>
struct Offsets {
  Vector<Index, E> begin;
  Index total = 0;
};

template <class E, class Count>
Offsets<E> offsets_of(E const& exec, char const* name, Index n, Count const& count) {
  auto const begin = allocate<Index>(exec, name, n + 1);
  Index const total = scan(
      exec, name, n + 1, KOKKOS_LAMBDA(Index i) { return i < n ? Index(count(i)) : Index{0}; },
      KOKKOS_LAMBDA(Index i, Index before) { begin(i) = before; });
  return {begin, total};
}

/// The i in [0, n) at which the predicate holds, in rising order. Blocks.
template <class T, class E, class Predicate>
Vector<T, E> indices_where(E const& exec, char const* name, Index n, Predicate const& predicate) {
  auto const count = KOKKOS_LAMBDA(Index i) { return Index{predicate(i) ? 1 : 0}; };
  auto const kept = allocate<T>(exec, name, sum_of<Index>(exec, name, n, count));
  scan(
      exec, name, n, count, KOKKOS_LAMBDA(Index i, Index before) {
        if (predicate(i)) kept(before) = static_cast<T>(i);
      });
  return kept;
}

/// The vector from(places(i)).
template <class E, class V, class Places>
auto gather(E const& exec, char const* name, V const& from, Places const& places)
    -> Vector<typename V::non_const_value_type, E> {
  auto const to = allocate<typename V::non_const_value_type>(exec, name, length(places));
  for_each(
      exec, name, length(to), KOKKOS_LAMBDA(Index i) { to(i) = from(places(i)); });
  return to;
}

template <class E, class V>
void fill(E const& exec, V const& vector, typename V::value_type value) {
  for_each(
      exec, "kernos::fill", length(vector), KOKKOS_LAMBDA(Index i) { vector(i) = value; });
}

template <class T, class E>
Vector<T, E> filled(E const& exec, std::string const& name, Index n, T value = {}) {
  auto const vector = allocate<T>(exec, name, n);
  fill(exec, vector, value);
  return vector;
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

#pragma once

// Flat launches, all named and all on the caller's instance.
//
// Headers use named functors. A GPU's compiler may keep a device lambda's state for each source
// file, so a lambda that two files instantiate alike crashes when the linker mixes their copies.

#include <exception>
#include <mutex>
#include <string>

#include "core/arrays/memory.hpp"
#include "core/floating_point.hpp"

namespace kernos::detail {

/// The scope of a public call: checks that Kokkos is running, names a profiling region, and sets
/// the caller's floating-point modes aside.
class Region {
 public:
  explicit Region(char const* name) {
    require<Error>(Kokkos::is_initialized(), name, ": Kokkos is not initialised");
    Kokkos::Profiling::pushRegion(name);
  }
  Region(Region const&) = delete;
  Region& operator=(Region const&) = delete;
  ~Region() { Kokkos::Profiling::popRegion(); }

 private:
  DefaultFloatingPoint arithmetic_;
};

/// Light-weight kernels take their arguments at the launch; on a GPU the others wait for a shared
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

/// In place of a launch's n: items that are known to be cheap. If they are few, a CPU runs them on
/// the calling thread, since waking the others would take longer.
struct Cheap {
  Index n;
  Index steps = 1;  // in each item, of a few nanoseconds each

  bool are_few() const { return n * steps <= 1 << 14; }
};

template <class E, class Body>
void for_each(E const& exec, char const* name, Index n, Body const& body) {
  if (is_gpu<E> || n > 0) Kokkos::parallel_for(name, range(exec, n), body);
}

template <class E, class Body>
void for_each(E const& exec, char const* name, Cheap items, Body const& body) {
  if constexpr (!is_gpu<E>) {
    if (items.are_few()) {
      for (Index i = 0; i < items.n; ++i) body(i);
      return;
    }
  }
  for_each(exec, name, items.n, body);
}

/// As for_each, for a body that may throw, on host threads: those of `exec`, or of the default host
/// back end if `exec` is a GPU. Blocks, and then rethrows one of the exceptions, since none can
/// leave a worker thread.
template <class E, class Items, class Body>
void for_each_on_host(E const& exec, char const* name, Items n, Body const& body) {
  if constexpr (is_gpu<E>) {
    for_each_on_host(Kokkos::DefaultHostExecutionSpace{}, name, n, body);
  } else {
    std::exception_ptr failure;
    std::mutex mutex;
    for_each(exec, name, n, [&](Index i) {
      try {
        body(i);
      } catch (...) {
        std::scoped_lock const lock(mutex);
        failure = std::current_exception();
      }
    });
    fence(exec, name);
    if (failure) std::rethrow_exception(failure);
  }
}

/// As for_each, for items whose cost varies widely.
template <class E, class Body>
void for_each_uneven(E const& exec, char const* name, Index n, Body const& body) {
  using Policy =
      Kokkos::RangePolicy<E, Kokkos::IndexType<Index>, Kokkos::Schedule<Kokkos::Dynamic>>;
  Kokkos::parallel_for(name, light_weight(Policy(exec, 0, n)), body);
}

template <class T, class Term>
struct SumKernel {
  Term term;
  KOKKOS_FUNCTION void operator()(Index i, T& sum) const { sum += term(i); }
};

/// The sum of term(i) over [0, n). Blocks. For reals, see totals.hpp: this order of summation
/// depends on the number of threads.
template <class T, class E, class Term>
T sum_of(E const& exec, char const* name, Index n, Term const& term) {
  T total{};
  Kokkos::parallel_reduce(name, range(exec, n), SumKernel<T, Term>{term}, total);
  return total;
}

template <class T, class E, class Term>
T sum_of(E const& exec, char const* name, Cheap items, Term const& term) {
  if constexpr (!is_gpu<E>) {
    if (items.are_few()) {
      T total{};
      for (Index i = 0; i < items.n; ++i) total += term(i);
      return total;
    }
  }
  return sum_of<T>(exec, name, items.n, term);
}

template <class T, class Term>
struct MinKernel {
  Term term;
  KOKKOS_FUNCTION void operator()(Index i, T& least) const { least = min<T>(term(i), least); }
};

/// The least term(i) over [0, n), or the largest T if n is 0. Blocks.
template <class T, class E, class Term>
T min_of(E const& exec, char const* name, Index n, Term const& term) {
  T result{};
  Kokkos::parallel_reduce(name, range(exec, n), MinKernel<T, Term>{term}, Kokkos::Min<T>(result));
  return result;
}

template <class T, class E, class Term>
T min_of(E const& exec, char const* name, Cheap items, Term const& term) {
  if constexpr (!is_gpu<E>) {
    if (items.are_few()) {
      T least = Kokkos::reduction_identity<T>::min();
      for (Index i = 0; i < items.n; ++i) least = min<T>(term(i), least);
      return least;
    }
  }
  return min_of<T>(exec, name, items.n, term);
}

template <class Predicate>
struct IndexIf {
  Predicate predicate;
  Index otherwise;
  KOKKOS_FUNCTION Index operator()(Index i) const { return predicate(i) ? i : otherwise; }
};

/// The first i in [0, n) at which a cheap predicate holds, or -1. Blocks.
template <class E, class Predicate>
Index find_first(E const& exec, char const* name, Index n, Predicate const& predicate) {
  auto const first = min_of<Index>(exec, name, Cheap{n}, IndexIf<Predicate>{predicate, n});
  return first < n ? first : -1;
}

template <class Count, class Use>
struct ScanKernel {
  Count count;
  Use use;

  KOKKOS_FUNCTION void operator()(Index i, Index& before, bool last_pass) const {
    Index const own = count(i);
    if (last_pass) use(i, before);
    before += own;
  }
};

/// Calls use(i, sum of count(j) over j < i) for each i in [0, n), and returns the total. Blocks.
/// count(i) is evaluated more than once.
template <class E, class Count, class Use>
Index scan(E const& exec, char const* name, Index n, Count const& count, Use const& use) {
  Index total = 0;
  Kokkos::parallel_scan(name, range(exec, n), ScanKernel<Count, Use>{count, use}, total);
  return total;
}

template <class E, class Count, class Use>
Index scan(E const& exec, char const* name, Cheap items, Count const& count, Use const& use) {
  if constexpr (!is_gpu<E>) {
    if (items.are_few()) {
      ScanKernel<Count, Use> const kernel{count, use};
      Index total = 0;
      for (Index i = 0; i < items.n; ++i) kernel(i, total, true);
      return total;
    }
  }
  return scan(exec, name, items.n, count, use);
}

/// The same with both in one object: steps(i) counts, and steps(i, before) uses.
template <class E, class Items, class Steps>
Index scan(E const& exec, char const* name, Items n, Steps const& steps) {
  return scan(exec, name, n, steps, steps);
}

/// The n + 1 offsets of n lists of count(i) items, and their total.
template <class E>
struct Offsets {
  Vector<Index, E> begin;
  Index total = 0;
};

template <class Count>
struct OffsetSteps {
  Count count;
  Index n;
  Index* begin;
  KOKKOS_FUNCTION Index operator()(Index i) const { return i < n ? Index(count(i)) : 0; }
  KOKKOS_FUNCTION void operator()(Index i, Index before) const { begin[i] = before; }
};

template <class E, class Count>
Offsets<E> offsets_of(E const& exec, char const* name, Index n, Count const& count) {
  auto const begin = allocate<Index>(exec, name, n + 1);
  return {begin, scan(exec, name, n + 1, OffsetSteps<Count>{count, n, begin.data()})};
}

template <class T, class Predicate>
struct KeepSteps {
  Predicate predicate;
  T* kept = nullptr;
  KOKKOS_FUNCTION Index operator()(Index i) const { return predicate(i) ? 1 : 0; }
  KOKKOS_FUNCTION void operator()(Index i, Index before) const {
    if (predicate(i)) kept[before] = static_cast<T>(i);
  }
};

/// The i in [0, n) at which a cheap predicate holds, in rising order. Blocks.
template <class T, class E, class Predicate>
Vector<T, E> indices_where(E const& exec, char const* name, Index n, Predicate const& predicate) {
  using Steps = KeepSteps<T, Predicate>;
  auto const kept = allocate<T>(exec, name, sum_of<Index>(exec, name, Cheap{n}, Steps{predicate}));
  scan(exec, name, Cheap{n}, Steps{predicate, kept.data()});
  return kept;
}

template <class V, class Places>
struct GatherKernel {
  V from;
  Places places;
  typename V::non_const_value_type* to;
  KOKKOS_FUNCTION void operator()(Index i) const { to[i] = from(places(i)); }
};

/// The vector from(places(i)).
template <class E, class V, class Places>
auto gather(E const& exec, char const* name, V const& from, Places const& places)
    -> Vector<typename V::non_const_value_type, E> {
  auto const to = allocate<typename V::non_const_value_type>(exec, name, length(places));
  for_each(exec, name, Cheap{length(to)}, GatherKernel<V, Places>{from, places, to.data()});
  return to;
}

template <class T>
struct FillKernel {
  T* data;
  T value;
  KOKKOS_FUNCTION void operator()(Index i) const { data[i] = value; }
};

template <class E, class T>
void fill(E const& exec, T* data, Index n, std::type_identity_t<T> value = {}) {
  for_each(exec, "kernos::fill", Cheap{n}, FillKernel<T>{data, value});
}

template <class E, class V>
void fill(E const& exec, V const& vector, typename V::value_type value) {
  fill(exec, vector.data(), length(vector), value);
}

template <class T, class E>
Vector<T, E> filled(E const& exec, std::string const& name, Index n, T value = {}) {
  auto const vector = allocate<T>(exec, name, n);
  fill(exec, vector, value);
  return vector;
}

}  // namespace kernos::detail

#pragma once

// What the steps of this job share about memory and sums.

#include <cstdint>

#include "core/huge_pages.hpp"
#include "core/launch.hpp"
#include "core/ranks.hpp"

namespace kernos::detail::tracts {

template <class T, class M>
using Array = Kokkos::View<T*, M>;

template <class M>
struct Segments {
  Array<std::uint32_t const, M> streamline, voxel;
  Array<std::uint16_t const, M> direction;
  Array<float const, M> length;
};

/// For arrays that grow with the problem.
template <class T, class E>
Vector<T, E> allocate_large(E const& exec, char const* name, Index n) {
  auto const vector = allocate<T>(exec, name, n);
  if (!is_gpu<E>) prefer_huge_pages(vector.data(), n * sizeof(T));
  return vector;
}

template <class From, class To>
struct Assign {
  From const* from;
  To* to;
  KOKKOS_FUNCTION void operator()(Index i) const { to[i] = static_cast<To>(from[i]); }
};

template <class E, class From, class To>
void assign(E const& exec, From const* from, Index n, To* to) {
  for_each(exec, "kernos::commit::assign", n, Assign<From, To>{from, to});
}

template <int N>
struct Totals {
  double at[N] = {};

  KOKKOS_FUNCTION double& operator[](int i) { return at[i]; }
  KOKKOS_FUNCTION double operator[](int i) const { return at[i]; }
  KOKKOS_FUNCTION void operator+=(Totals const& other) {
    for (int i = 0; i < N; ++i) at[i] += other.at[i];
  }
};

/// Calls add(i, totals) for each i in [0, n), in an order of summation that does not depend on the
/// number of threads. Blocks.
template <int N, class E, class Add>
Totals<N> totals_of(E const& exec, char const* name, Index n, Add const& add) {
  Totals<N> totals;
  if constexpr (is_gpu<E>) {
    Kokkos::parallel_reduce(name, range(exec, n), add, totals);
  } else {
    constexpr Index run = 2048;
    std::vector<Totals<N>> runs(ceil_div(n, run));
    for_each(exec, name, std::ssize(runs), [&](Index r) {
      Totals<N> own;
      for (Index i = r * run, end = lesser(n, i + run); i < end; ++i) add(i, own);
      runs[r] = own;
    });
    fence(exec, name);
    for (auto const& own : runs) totals += own;
  }
  return totals;
}

/// The same over all ranks.
template <int N, class E, class Add>
Totals<N> totals_of(E const& exec, Ranks& ranks, char const* name, Index n, Add const& add) {
  Totals<N> totals = totals_of<N>(exec, name, n, add);
  ranks.reduce(totals.at, N, Reduction::sum);
  return totals;
}

/// The greatest term(i) over [0, n), or 0 if that is greater. Blocks.
template <class E, class Term>
double greatest_of(E const& exec, char const* name, Index n, Term const& term) {
  return greater(0.0, -min_of<double>(
                          exec, name, n, KOKKOS_LAMBDA(Index i) { return -double(term(i)); }));
}

}  // namespace kernos::detail::tracts

#pragma once

// The array types that this job's files share, and a copy that converts between element types.

#include <cstdint>

#include "core/parallel/totals.hpp"

namespace kernos::detail::commit {

template <class T, class M>
using Array = Kokkos::View<T*, M>;

template <class M>
struct Segments {
  Array<std::uint32_t const, M> streamline, voxel;
  Array<std::uint16_t const, M> direction;
  Array<float const, M> length;
};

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

}  // namespace kernos::detail::commit

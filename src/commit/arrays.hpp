#pragma once

// Lists of segments, and a copy that converts between element types.

#include <cstdint>

#include "core/parallel/totals.hpp"

namespace kernos::detail::commit {

template <class M>
struct Segments {
  Vector<std::uint32_t const, M> streamline, voxel;
  Vector<std::uint16_t const, M> direction;
  Vector<float const, M> length;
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

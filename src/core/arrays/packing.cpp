#include "core/arrays/packing.hpp"

#include "core/arrays/scalars.hpp"

namespace kernos::detail {
namespace {

KOKKOS_INLINE_FUNCTION Index offset_of(ArrayRef const& array, Index logical) {
  Index offset = 0;
  for (int axis = array.rank - 1; axis > 0; --axis) {
    offset += logical % array.extent[axis] * array.stride[axis];
    logical /= array.extent[axis];
  }
  return offset + logical * array.stride[0];
}

template <class To>
struct Convert {
  ArrayRef from, to;
  bool adjacent;

  KOKKOS_FUNCTION void operator()(Index i) const {
    static_cast<To*>(to.data)[adjacent ? i : offset_of(to, i)] =
        element<To>(from, adjacent ? i : offset_of(from, i));
  }
};

/// A CPU copies a matrix in tiles, so that it uses whole cache lines in either order.
template <class T>
struct CopyTiles {
  static constexpr Index side = 32;
  ArrayRef from, to;

  Index across() const { return ceil_div(to.extent[1], side); }

  void operator()(Index tile) const {
    Index const row = tile / across() * side, column = tile % across() * side;
    Index const rows = min(side, to.extent[0] - row), columns = min(side, to.extent[1] - column);
    Index const from_step = from.stride[1], to_step = to.stride[1];
    for (Index i = row; i < row + rows; ++i) {
      auto const* const in =
          static_cast<T const*>(from.data) + i * from.stride[0] + column * from_step;
      auto* const out = static_cast<T*>(to.data) + i * to.stride[0] + column * to_step;
      for (Index j = 0; j < columns; ++j) out[j * to_step] = in[j * from_step];
    }
  }
};

template <class To>
struct Changes {
  ArrayRef values;
  KOKKOS_FUNCTION bool operator()(Index i) const {
    return static_cast<double>(element<To>(values, i)) != element<double>(values, i);
  }
};

}  // namespace

template <class E>
void copy(E const& exec, ArrayRef const& from, ArrayRef const& to) {
  KOKKOS_ASSERT(from.size() == to.size());
  bool const adjacent = from.row_major() && to.row_major();
  visit_scalar(to.type, [&](auto target) {
    if constexpr (!is_gpu<E>) {
      if (from.type == to.type && from.rank == 2 && to.rank == 2 &&
          from.extent[0] == to.extent[0]) {
        CopyTiles<decltype(target)> const tiles{from, to};
        Index const count = ceil_div(to.extent[0], tiles.side) * tiles.across();
        return for_each(exec, "kernos::copy", Cheap{count, tiles.side * tiles.side / 4}, tiles);
      }
    }
    for_each(exec, "kernos::copy", Cheap{to.size()}, Convert<decltype(target)>{from, to, adjacent});
  });
}

template <class E>
void require_fit(E const& exec, std::string const& name, ArrayRef const& values, ScalarType type) {
  if (holds(type, values.type)) return;
  Index bad = -1;
  visit_scalar(type, [&](auto target) {
    bad =
        find_first(exec, "kernos::check_output", values.size(), Changes<decltype(target)>{values});
  });
  if (bad < 0) return;
  alignas(8) std::array<std::byte, 8> stored{};
  Index const bytes = static_cast<Index>(size_of(values.type));
  transfer(exec, static_cast<std::byte const*>(values.data) + bad * bytes, bytes, stored.data(),
           Towards::host);
  throw DataError(concat(name, ": the output is ", to_string(type), ", which cannot hold ",
                         element<std::int64_t>({stored.data(), values.type}, 0),
                         "; use a wider type"));
}

template <class E>
Vector<std::int32_t const, E> packed_classes(E const& exec, char const* call, char const* name,
                                             ArrayRef const& array) {
  if (array.type != ScalarType::i32) {
    auto const codes = packed<double>(exec, "kernos::classes", array);
    Index const bad = find_first(
        exec, "kernos::check_classes", length(codes), KOKKOS_LAMBDA(Index i) {
          return !(codes(i) >= -0x1p31 && codes(i) < 0x1p31) ||
                 codes(i) != static_cast<std::int32_t>(codes(i));
        });
    if (bad >= 0) {
      throw DataError(concat(call, ": ", name, " has ", read_element(exec, codes, bad), " in row ",
                             bad, "; expected a whole number that fits 32 bits"));
    }
  }
  return packed<std::int32_t>(exec, "kernos::classes", array);
}

#define KERNOS_INSTANTIATE(E)                                                               \
  template void copy(E const&, ArrayRef const&, ArrayRef const&);                           \
  template void require_fit(E const&, std::string const&, ArrayRef const&, ScalarType);     \
  template Vector<std::int32_t const, E> packed_classes(E const&, char const*, char const*, \
                                                        ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

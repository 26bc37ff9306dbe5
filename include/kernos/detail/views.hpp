#pragma once

#include <type_traits>

#include <Kokkos_Core.hpp>

#include <kernos/detail/array_ref.hpp>
#include <kernos/detail/spaces.hpp>

namespace kernos {

/// A View of numbers, in any layout, whose memory the execution space E can reach. Every input is
/// one. Unless a call says otherwise, a View that is not row-major, or does not hold the type that
/// the call names, may cost a copy.
template <class V, class E>
concept ViewOn =
    Kokkos::is_view<V>::value && detail::Scalar<typename V::non_const_value_type> &&
    (static_cast<int>(V::rank) <= detail::ArrayRef::max_rank) &&
    static_cast<bool>(Kokkos::SpaceAccessibility<E, typename V::memory_space>::accessible);

/// A ViewOn whose elements are not const. Every output is one.
template <class V, class E>
concept OutputOn = ViewOn<V, E> && !std::is_const_v<typename V::value_type>;

namespace detail {

template <class V>
ArrayRef array_ref(V const& view) {
  using T = typename V::non_const_value_type;
  ArrayRef ref{const_cast<T*>(view.data()), scalar_type_of<T>(), static_cast<int>(V::rank)};
  for (int axis = 0; axis < ref.rank; ++axis) {
    ref.extent[axis] = static_cast<std::int64_t>(view.extent(axis));
    ref.stride[axis] = static_cast<std::int64_t>(view.stride(axis));
  }
  return ref;
}

/// A View to read, or nothing.
template <class E>
struct OptionalInput {
  OptionalInput() = default;
  template <ViewOn<E> V>
  OptionalInput(V const& view) : ref(array_ref(view)) {}  // NOLINT(google-explicit-constructor)
  explicit OptionalInput(ArrayRef const& array) : ref(array) {}

  ArrayRef ref;
};

/// A View to write to, or nothing.
template <class E>
struct OptionalOutput {
  OptionalOutput() = default;
  template <OutputOn<E> V>
  OptionalOutput(V const& view) : ref(array_ref(view)) {}  // NOLINT(google-explicit-constructor)

  ArrayRef ref;
};

/// How the library reaches what its public classes hold.
struct Access {
  template <class T>
  static auto const& state(T const& object) {
    return object.state_;
  }
};

}  // namespace detail
}  // namespace kernos

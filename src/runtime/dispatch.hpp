#pragma once

// From a back end to its execution space. Only this folder's sources include it.

#include "core/parallel/launch.hpp"
#include "runtime/backend.hpp"

namespace kernos::runtime {

/// Returns body(the back end's default instance).
template <class Body>
auto with_space(Backend const& backend, Body const& body) {
  require_started();
  int index = 0;
#define KERNOS_TRY(E) \
  if (backend.index == index++) return body(E{});
  KERNOS_FOR_EACH_SPACE(KERNOS_TRY)
#undef KERNOS_TRY
  throw Error("kernos: there is no back end " + backend.name);
}

/// An On<E> for the back end.
template <class Base, template <class> class On, class... Arguments>
std::unique_ptr<Base> make_on(Backend const& backend, Arguments&&... arguments) {
  return with_space(backend, [&]<class E>(E const&) -> std::unique_ptr<Base> {
    return std::make_unique<On<E>>(std::forward<Arguments>(arguments)...);
  });
}

/// What the C++ calls check when they are compiled.
inline void require_index(char const* call, char const* name, ArrayRef const& array) {
  detail::require<DataError>(array.type == ScalarType::i32 || array.type == ScalarType::i64, call,
                             ": ", name, " is ", to_string(array.type),
                             "; expected int32 or int64");
}

}  // namespace kernos::runtime

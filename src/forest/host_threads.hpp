#pragma once

#include "core/launch.hpp"

namespace kernos::detail::forest {

/// Calls body(tree) on the host, where a Forest lies: on the threads of `exec`, or beside a GPU on
/// those of the host's own back end. The body must not throw. Blocks.
template <class E, class Body>
void for_each_tree_on_host(E const& exec, char const* name, Index trees, Body const& body) {
  auto const run = [&](auto const& host) {
    for_each(host, name, trees, body);
    fence(host, name);
  };
  if constexpr (is_gpu<E>) {
    run(Kokkos::DefaultHostExecutionSpace{});
  } else {
    run(exec);
  }
}

}  // namespace kernos::detail::forest

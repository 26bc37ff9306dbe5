#pragma once

#include "label/runs.hpp"

namespace kernos::detail::labelling {

/// Disjoint sets of runs. The larger root always hangs under the smaller, so a set's root is its
/// first run whatever the order of the unions. `Shared` says that other threads work on it too.
template <bool Shared>
struct UnionFind {
  RunId* parents;
  RunId first = 0;  // the run that parents[0] describes

  KOKKOS_FORCEINLINE_FUNCTION RunId parent(RunId run) const {
    if constexpr (Shared) return load_relaxed(parents + (run - first));
    return parents[run - first];
  }

  KOKKOS_FORCEINLINE_FUNCTION void set_parent(RunId run, RunId to) const {
    if constexpr (Shared) {
      store_relaxed(parents + (run - first), to);
    } else {
      parents[run - first] = to;
    }
  }

  /// Halves the path on the way.
  KOKKOS_FORCEINLINE_FUNCTION RunId find(RunId run) const {
    RunId above = parent(run);
    for (RunId next = parent(above); next != above; next = parent(above)) {
      set_parent(run, next);
      run = next;
      above = parent(run);
    }
    return above;
  }

  KOKKOS_FORCEINLINE_FUNCTION void unite(RunId a, RunId b) const {
    while (true) {
      a = find(a);
      b = find(b);
      RunId const low = lesser(a, b);
      RunId const high = greater(a, b);
      if constexpr (Shared) {
        if (a == b || Kokkos::atomic_compare_exchange(parents + (high - first), high, low) == high)
          return;
      } else {
        set_parent(high, low);
        return;
      }
    }
  }
};

}  // namespace kernos::detail::labelling

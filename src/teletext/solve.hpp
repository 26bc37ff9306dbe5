#pragma once

#include <Kokkos_Macros.hpp>

namespace kernos::detail::teletext {

/// Stands for a team where the host runs a kernel's step.
struct OneThread {
  template <class Body>
  KOKKOS_FUNCTION void each(int n, Body const& body) const {
    for (int i = 0; i < n; ++i) body(i);
  }
  KOKKOS_FUNCTION void barrier() const {}
  KOKKOS_FUNCTION bool leader() const { return true; }
};

/// Solves N normal equations by Gauss-Jordan elimination. Each row ends in its right-hand side, and
/// the solution is left in that column. Callers add to the diagonal, which makes the matrix
/// positive definite, so no pivoting is needed.
template <int N, class Workers>
KOKKOS_FORCEINLINE_FUNCTION void solve(Workers const& team, double (*rows)[N + 1]) {
  for (int pivot = 0; pivot < N; ++pivot) {
    team.barrier();
    team.each(N, [&](int i) {
      if (i == pivot) return;
      double const factor = rows[i][pivot] / rows[pivot][pivot];
      for (int k = pivot + 1; k <= N; ++k) rows[i][k] -= factor * rows[pivot][k];
    });
  }
  team.barrier();
  team.each(N, [&](int i) { rows[i][N] /= rows[i][i]; });
  team.barrier();
}

}  // namespace kernos::detail::teletext

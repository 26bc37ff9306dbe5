#pragma once

#include <kernos/commit.hpp>

#include "commit/operator.hpp"

namespace kernos::detail::tracts {

template <class E>
struct Solution {
  Vector<double, E> x;
  int iterations;
  double objective;
  bool converged;
};

/// Minimises |A x - y|^2 / 2 over x >= 0 with COMMIT's own steps and stopping rules. It stops well
/// short of the optimum by default, so users' results depend on these very iterates.
template <class E>
Solution<E> solve_fista(E const& exec, Operator<E> const& a, Vector<double, E> const& y,
                        commit::FitOptions const& options);

}  // namespace kernos::detail::tracts

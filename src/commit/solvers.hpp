#pragma once

// The interface of the two solvers, and of the sequence of solves that makes a fit.

#include <functional>

#include "commit/loss.hpp"
#include "commit/noise_floor.hpp"
#include "commit/options.hpp"
#include "commit/penalty.hpp"

namespace kernos::detail::commit {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// One minimisation.
template <class E>
struct Task {
  Loss<E>& loss;
  PenaltiesOn<E> const& penalties;
  SolverOptions const& options;
  double tol_grad;            // in place of the options'
  Vector<double, E> guess;    // where to start; empty for 0
  SolverState const* resume;  // may be null
  /// Called after each iteration but the last, with a way to save the solver.
  std::function<void(Trace const&, std::function<SolverState()> const&)> report;

  Ranks& ranks() const { return loss.a.ranks(); }
};

template <class E>
struct Solved {
  Vector<double, E> x;
  double objective = 0;
  Trace trace;
};

/// FISTA with COMMIT's own steps and stopping rules. It stops well short of the optimum by default,
/// so users' results depend on these very iterates.
template <class E>
Solved<E> solve_fista(E const& exec, Task<E> const& task);

template <class E>
Solved<E> solve_converged(E const& exec, Task<E> const& task);

/// What the stages give for one lambda.
template <class E>
struct Outcome {
  Solution solution;
  Vector<double, E> x;
  Vector<float const, E> y;  // as the floor's correction and debiasing left it
};

/// The rows that choose lambda: their confidence, with 0 for those that are held out, and the
/// reverse.
template <class E>
struct Split {
  Vector<float const, E> training, held_out;
};

/// Runs every solve that resolved options ask for. Their lists are in the operator's numbering.
/// `split` is needed only if lambda is to be chosen.
template <class E>
void solve_stages(E const& exec, OperatorOn<E> const& a, Vector<float const, E> const& y,
                  Vector<float const, E> const& confidence, SolverOptions const& options,
                  Split<E> const& split, NoiseFloor<E> const& floor,
                  std::function<void(Outcome<E> const&)> const& deliver);

template <class E, class V>
void save_vector(E const& exec, V const& vector, SolverState& state) {
  auto const host = to_host(exec, vector);
  state.vectors.emplace_back(host.begin(), host.end());
}

template <class E>
void save_point(E const& exec, Point<E> const& point, SolverState& state) {
  save_vector(exec, point.x, state);
  save_vector(exec, point.gradient, state);
}

/// Throws unless a state has that many numbers, and at least that many vectors of the right length.
inline void check_state(SolverState const& state, std::size_t numbers, std::size_t vectors,
                        Index columns) {
  bool fits = state.numbers.size() == numbers && state.vectors.size() >= vectors;
  for (auto const& vector : state.vectors) fits = fits && std::ssize(vector) == columns;
  require<DataError>(fits, solver_call, ": the state to resume is not from this solver with ",
                     columns, " columns");
}

}  // namespace kernos::detail::commit

#pragma once

// The solves of a fit, one after another. The options and the data fix their order, so a checkpoint
// is a list with a state for each solve so far.

#include "commit/solvers.hpp"

namespace kernos::detail::commit {

/// Picks this rank's columns from a saved state. A state is saved in the column order of a run on
/// one rank, so that any number of ranks can resume it.
template <class M>
SolverState own_part(OperatorData<M> const& a, SolverState state) {
  if (a.ranks().size() == 1) return state;
  check_state(state, state.numbers.size(), 0, a.share.columns.all);
  for (auto& vector : state.vectors) {
    std::vector<double> own;
    own.reserve(a.columns());
    for (Index const j : a.share.columns.own) own.push_back(j < 0 ? 0 : vector[j]);
    vector = std::move(own);
  }
  return state;
}

/// Runs one solve after another. When resuming, it returns the saved result of each solve that had
/// finished, and continues the one that had not.
template <class E>
class Sequence {
 public:
  explicit Sequence(SolverOptions const& options) : options_(options) {}

  Solved<E> solve(Loss<E>& loss, PenaltiesOn<E> const& penalties,
                  Vector<double, E> const& guess = {}, double least_tol_grad = 0) {
    E const& exec = loss.exec;
    bool const resumes = count_ < std::ssize(options_.resume);
    auto const state = resumes ? own_part(loss.a, options_.resume[count_]) : SolverState{};
    auto const* const saved = resumes ? &state : nullptr;
    Solved<E> solved;
    if (saved != nullptr && !saved->trace.stop.empty()) {
      check_state(*saved, 1, 1, loss.a.columns());
      solved = {upload(exec, "kernos::commit::x", saved->vectors[0]), saved->numbers[0],
                saved->trace};
    } else {
      Task<E> const task{
          loss,
          penalties,
          options_,
          max(options_.tol_grad, least_tol_grad),
          guess,
          saved,
          [&](Trace const& trace, auto const& save) { report(exec, loss.a, trace, save); }};
      solved =
          options_.solver == Solver::fista ? solve_fista(exec, task) : solve_converged(exec, task);
    }
    ++count_;
    if (options_.progress) finished_.push_back(solved);
    return solved;
  }

  /// Fits the loss without penalty by Newton's steps, until one no longer moves, and makes its y
  /// the signal without the floor. Returns that fit, or the guess if there is no floor.
  Vector<double, E> remove_floor(NoiseFloor<E> const& floor, Loss<E>& loss,
                                 PenaltiesOn<E> const& signs, Vector<double, E> x) {
    // The first steps are far off, so they are solved roughly. The last leave one digit to the
    // solve that follows, and ask no more than a y in float can give.
    constexpr std::array rough{1e-3, 1e-4};
    constexpr std::size_t most_steps = 30;
    double const fine = max(10 * options_.tol_grad, 1e-8);
    if (!floor) return x;
    for (std::size_t step = length(x) > 0 ? 1 : 0;; ++step) {
      Loss<E> linear = length(x) > 0 ? floor.linearised(loss, x) : loss;
      bool const is_rough = step < rough.size();
      auto const solved = solve(linear, signs, x, is_rough ? max(rough[step], fine) : fine);
      x = solved.x;
      if (!is_rough && solved.trace.iterations() == 0) break;
      if (step + 1 < most_steps && (is_rough || solved.trace.converged())) continue;
      is_floor_settled_ = false;
      break;
    }
    loss.y = floor.corrected(loss, x);
    return x;
  }

  /// Says in the solution what became of the floor.
  void note_floor(NoiseFloor<E> const& floor, Solution& solution) const {
    solution.noise_sigma = floor.sigma();
    if (!is_floor_settled_) solution.trace.stop = "max_iter";
  }

 private:
  void report(E const& exec, OperatorOn<E> const& a, Trace const& trace,
              std::function<SolverState()> const& save) const {
    if (!options_.progress) return;
    auto const states = [&] {
      std::vector<SolverState> all;
      for (auto const& solved : finished_)
        save_vector(exec, solved.x,
                    all.emplace_back(SolverState{solved.trace, {solved.objective}}));
      all.push_back(save());
      for (auto& state : all) {
        for (auto& vector : state.vectors)
          vector = a.share.columns.whole(a.ranks(), std::move(vector));
      }
      return all;
    };
    options_.progress({count_, trace.iterations(), trace.objective.back(), states});
  }

  SolverOptions const& options_;
  int count_ = 0;
  bool is_floor_settled_ = true;
  std::vector<Solved<E>> finished_;
};

/// Flags the streamlines' columns that are 0 in x.
template <class E>
Vector<std::uint8_t, E> zero_columns(E const& exec, OperatorOn<E> const& a,
                                     Vector<double, E> const& x);

/// Chooses lambda, and fits what survives it to all rows. `loss` has their confidence.
template <class E>
Outcome<E> fit_with_chosen_lambda(Loss<E> const& loss, Split<E> const& split,
                                  NoiseFloor<E> const& floor, SolverOptions const& options,
                                  Vector<double, E> const& correlation,
                                  Vector<double, E> const& x0);

}  // namespace kernos::detail::commit

// Chooses the penalty's strength from signal that the fits have not seen.
//
// Lambda falls from 1 in steps of half a decade, and each fit to the training rows starts from the
// last. What survives it is fitted again without penalty, since shrunken weights would always
// favour a weaker one, and that fit predicts the held-out rows.
//
// The least held-out error is no guide. No tractogram matches its scan, and the held-out rows share
// the mismatch, so every false bundle lowers their error a little. The choice is therefore the
// greatest lambda that no smaller one beats, which takes two things:
//
// - Its error is lower by over one standard error (Breiman et al., Classification and Regression
//   Trees, 1984).
// - The survivors that it adds explain, for their size, a fair share of what the earlier ones do;
//   or else much of the error that is left.

#include <cmath>

#include "commit/held_out.hpp"

namespace kernos::detail::commit {
namespace {

constexpr int path_steps = 12;  // down to 1e-6
/// A bundle explains the square of its density, so this admits a quarter of the usual one.
constexpr double least_relative_gain = 1.0 / 16;
constexpr double most_rmse_ratio = 1.1;
/// The path ends when so many greater sets of survivors have failed to beat the choice.
constexpr int patience = 3;

/// The survivors of a lambda, and their debiased fit.
template <class E>
struct Candidate {
  Solution solution;
  Prediction<E> debiased;
  double size = 0;  // of the survivors
};

/// Removes the columns that are 0 in x. The size is the number of the others.
template <class E>
void keep_columns(E const& exec, OperatorOn<E> const& a, Vector<double, E> const& x,
                  Candidate<E>& candidate) {
  auto const removed = candidate.debiased.removed = zero_columns(exec, a, x);
  candidate.size = totals_of<1>(
      exec, a.ranks(), "kernos::commit::survivors", length(removed),
      KOKKOS_LAMBDA(Index j, Totals<1> & sum) { sum[0] += removed(j) == 0 ? 1 : 0; })[0];
}

/// Removes the groups that are 0 in x. Each of the others counts as the root of its number of
/// streamlines, as it does in the penalty. `of_all` has the group of every rank's streamlines.
template <class E>
void keep_groups(E const& exec, OperatorOn<E> const& a,
                 Groups<typename E::memory_space> const& groups,
                 std::vector<std::int32_t> const& of_all, Vector<double, E> const& x,
                 Candidate<E>& candidate) {
  auto const* const name = "kernos::commit::removed";
  auto const removed = candidate.debiased.removed =
      allocate<std::uint8_t>(exec, name, a.blocks[ic].columns());
  auto const norms = measure_groups(exec, a.ranks(), groups, x);
  auto const group = groups.group;
  for_each(
      exec, name, length(removed),
      KOKKOS_LAMBDA(Index j) { removed(j) = norms(group(j % length(group))) == 0; });
  auto const sizes = to_host(exec, norms);
  std::vector<double> members(sizes.size());
  for (int const g : of_all) members[g] += sizes[g] > 0 ? 1 : 0;
  for (double const count : members) candidate.size += std::sqrt(count);
}

template <class E>
bool are_equal(E const& exec, Ranks& ranks, Vector<std::uint8_t, E> const& a,
               Vector<std::uint8_t, E> const& b) {
  return ranks.max(find_first(
             exec, "kernos::commit::compare_survivors", length(a),
             KOKKOS_LAMBDA(Index j) { return a(j) != b(j); })) < 0;
}

template <class E>
Trial trial_of(E const& exec, OperatorOn<E> const& a, Candidate<E> const& candidate,
               Vector<float const, E> const& held_out) {
  auto const* const name = "kernos::commit::trial";
  auto const squares = candidate.debiased.squares, x = candidate.debiased.x;
  Index const items = a.blocks[ic].items, columns = a.blocks[ic].columns();
  auto const sums = totals_of<3>(
      exec, a.ranks(), name, max(length(held_out), items), KOKKOS_LAMBDA(Index i, Totals<3> & sum) {
        if (i < length(squares)) sum[0] += squares(i);
        if (i < length(held_out)) sum[1] += held_out(i);
        bool alive = false;
        for (Index j = i; i < items && j < columns; j += items) alive = alive || x(j) != 0;
        sum[2] += alive ? 1 : 0;
      });
  return {candidate.solution.lambda, std::sqrt(sums[0] / sums[1]),
          static_cast<std::int64_t>(sums[2])};
}

template <class E>
class Path {
 public:
  Path(Loss<E> const& loss, Split<E> const& split, NoiseFloor<E> const& floor,
       SolverOptions const& options, Vector<double, E> const& correlation,
       Vector<double, E> const& x0)
      : exec_(loss.exec),
        validation_{loss, split.held_out, floor, no_penalties<E>(loss.a, options),
                    Sequence<E>(options)},
        options_(options),
        correlation_(correlation),
        guess_(x0) {
    Loss<E>& training = validation_.training;
    training.confidence = split.training;
    auto const start = sequence().remove_floor(floor, training, validation_.signs, x0);
    if (has_groups(options.penalty) && options.adaptive)
      estimate_ = sequence().solve(training, validation_.signs, start, trial_tol_grad);
  }

  /// Returns whether a smaller lambda may do better.
  bool try_lambda(double lambda) {
    auto const& a = validation_.training.a;
    auto const penalties = make_penalties(exec_, a, options_, lambda, correlation_, estimate_.x);
    auto const solved =
        sequence().solve(validation_.training, penalties, warm(guess_), trial_tol_grad);
    guess_ = solved.x;
    Candidate<E> candidate;
    candidate.solution.objective = solved.objective;
    candidate.solution.lambda = lambda;
    candidate.solution.lambda_max = penalties.lambda_max;
    candidate.solution.trace = solved.trace;
    if (options_.penalty == Penalty::group_lasso) {
      keep_groups(exec_, a, penalties.levels.front(),
                  options_.subgroups.empty() ? options_.groups : options_.subgroups, solved.x,
                  candidate);
    } else {
      keep_columns(exec_, a, solved.x, candidate);
    }
    if (!penalties.levels.empty())
      candidate.solution.group_weights = penalties.levels.back().weights;
    candidate.debiased = debiased(candidate.debiased.removed);
    trials_.push_back(trial_of(exec_, a, candidate, validation_.held_out));
    candidates_.push_back(candidate);
    while (is_beaten(chosen_)) ++chosen_;
    int failures = 0;
    for (std::size_t i = chosen_ + 1; i < candidates_.size(); ++i)
      failures += candidates_[i].size > candidates_[i - 1].size ? 1 : 0;
    return failures < patience;
  }

  /// Fits the survivors of the chosen lambda with that loss.
  Outcome<E> finish(Loss<E> loss) {
    require<DataError>(candidates_[chosen_].size > 0, solver_call,
                       ": no streamlines predict the held-out signal better than the other "
                       "compartments do alone, so lambda cannot be chosen; give one, or fit "
                       "fewer zeppelins");
    Solution solution = candidates_[chosen_].solution;
    Prediction<E> best = candidates_[chosen_].debiased;
    if (options_.prune_compartments && options_.solver == Solver::converged)
      best = validation_.pruned(best, solution);
    loss.removed = best.removed;
    auto const start = sequence().remove_floor(validation_.floor, loss, validation_.signs, best.x);
    auto const solved = sequence().solve(loss, validation_.signs, warm(start));
    solution.objective = solved.objective;
    if (length(estimate_.x) > 0) solution.unpenalised = estimate_.trace;
    solution.debiased = solved.trace;
    solution.trials = trials_;
    sequence().note_floor(validation_.floor, solution);
    return {solution, solved.x, loss.y};
  }

 private:
  Sequence<E>& sequence() { return validation_.sequence; }

  /// FISTA stops early, so its results must not depend on the fits before them.
  Vector<double, E> warm(Vector<double, E> const& x) const {
    return options_.solver == Solver::converged ? x : Vector<double, E>();
  }

  bool beats(std::size_t later, std::size_t own) const {
    auto const gain = [&](std::size_t from, std::size_t to) {
      return square(trials_[from].rmse) - square(trials_[to].rmse);
    };
    auto const growth = [&](std::size_t from, std::size_t to) {
      return candidates_[to].size - candidates_[from].size;
    };
    bool const pays = gain(own, later) * growth(0, own) >=
                      least_relative_gain * gain(0, own) * growth(own, later);
    return (pays || growth(0, own) == 0 ||
            trials_[own].rmse > most_rmse_ratio * trials_[later].rmse) &&
           validation_.excess(candidates_[own].debiased, candidates_[later].debiased) > 1;
  }

  bool is_beaten(std::size_t own) const {
    for (std::size_t later = own + 1; later < candidates_.size(); ++later) {
      if (beats(later, own)) return true;
    }
    return false;
  }

  Prediction<E> debiased(Vector<std::uint8_t, E> const& removed) {
    if (candidates_.empty()) return validation_.fit(removed, warm(guess_));
    auto const& last = candidates_.back().debiased;
    if (are_equal(exec_, validation_.training.a.ranks(), last.removed, removed)) return last;
    return validation_.fit(removed, warm(last.x));
  }

  E exec_;
  Validation<E> validation_;
  SolverOptions const& options_;
  Vector<double, E> correlation_;
  Vector<double, E> guess_;
  Solved<E> estimate_;
  std::vector<Candidate<E>> candidates_;
  std::vector<Trial> trials_;
  std::size_t chosen_ = 0;
};

}  // namespace

template <class E>
Outcome<E> fit_with_chosen_lambda(Loss<E> const& loss, Split<E> const& split,
                                  NoiseFloor<E> const& floor, SolverOptions const& options,
                                  Vector<double, E> const& correlation,
                                  Vector<double, E> const& x0) {
  Path<E> path(loss, split, floor, options, correlation, x0);
  for (int step = 0; step <= path_steps; ++step) {
    // 1, 0.3, 0.1 and so on, as they would be typed.
    double const lambda = (step % 2 == 1 ? 3 : 1) / std::pow(10.0, std::ceil(step / 2.0));
    if (!path.try_lambda(lambda)) break;
  }
  return path.finish(loss);
}

#define KERNOS_INSTANTIATE(E)                                                            \
  template Outcome<E> fit_with_chosen_lambda(Loss<E> const&, Split<E> const&,            \
                                             NoiseFloor<E> const&, SolverOptions const&, \
                                             Vector<double, E> const&, Vector<double, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

// Runs the solves of a fit in order. A noise floor is removed first. An adaptive group lasso needs
// a solve without penalty, which gives the groups' weights. Each lambda then has a solve, followed
// by a second on the surviving streamlines if debiasing is on. Without a lambda, lambda_path.cpp
// takes over.

#include "commit/sequence.hpp"
#include "core/arrays/packing.hpp"

namespace kernos::detail::commit {
namespace {

/// Removes the streamlines' columns that a fit left at 0, and zeroes y where the rest give nothing.
template <class E>
void keep_survivors(E const& exec, Vector<double, E> const& x, Loss<E>& loss) {
  auto const removed = loss.removed = zero_columns(exec, loss.a, x);
  auto const survivors = allocate<float>(exec, "kernos::commit::survivors", length(x));
  for_each(
      exec, "kernos::commit::survivors", length(x), KOKKOS_LAMBDA(Index j) {
        bool const survives = j < length(removed) && removed(j) == 0;
        survivors(j) = survives ? static_cast<float>(std::abs(x(j))) : 0;
      });
  auto const y = loss.y;
  auto const kept = allocate<float>(exec, "kernos::commit::signal", length(y));
  run_sweep(exec, loss.a, Sweep<float>{.x = survivors.data(), .signal = kept.data()});
  for_each(
      exec, "kernos::commit::survivors_signal", length(y),
      KOKKOS_LAMBDA(Index i) { kept(i) = kept(i) != 0 ? y(i) : 0; });
  fence(exec, "kernos::commit::survivors");
  loss.y = kept;
}

/// This rank's part of x0, with 0 in place of what may not be negative.
template <class E>
Vector<double, E> starting_point(E const& exec, OperatorOn<E> const& a, PenaltiesOn<E> const& signs,
                                 std::vector<double> const& x0) {
  if (x0.empty()) return {};
  Index const columns = a.ranks().size() == 1 ? a.columns() : a.share.columns.all;
  require<DataError>(std::ssize(x0) == columns, solver_call, ": x0 has ", x0.size(),
                     " items; expected one for each of the ", columns, " columns");
  auto const x = upload(exec, "kernos::commit::x", own_part(a, {.vectors = {x0}}).vectors[0]);
  shrink(exec, signs, x, 1);
  return x;
}

template <class E>
Vector<float const, E> checked_rows(E const& exec, char const* name, ArrayRef const& array,
                                    Index rows, float least) {
  if (!array.given()) return {};
  require_shape(solver_call, name, array, {{rows}});
  auto const values = packed<float>(exec, "kernos::commit::rows", array);
  Index const bad = find_first(
      exec, "kernos::commit::check_rows", rows,
      KOKKOS_LAMBDA(Index i) { return !is_finite(values(i)) || values(i) < least; });
  if (bad < 0) return values;
  throw DataError(concat(solver_call, ": ", name, "(", bad, ") is ",
                         read_element(exec, values, bad), "; expected a finite number",
                         least == 0 ? " of 0 or more" : ""));
}

}  // namespace

template <class E>
Vector<std::uint8_t, E> zero_columns(E const& exec, OperatorOn<E> const& a,
                                     Vector<double, E> const& x) {
  auto const flags =
      allocate<std::uint8_t>(exec, "kernos::commit::removed", a.blocks[ic].columns());
  for_each(
      exec, "kernos::commit::zero_columns", length(flags),
      KOKKOS_LAMBDA(Index j) { flags(j) = std::abs(x(j)) < 1e-15; });
  return flags;
}

template <class E>
void solve_stages(E const& exec, OperatorOn<E> const& a, Vector<float const, E> const& y,
                  Vector<float const, E> const& confidence, SolverOptions const& options,
                  Split<E> const& split, NoiseFloor<E> const& floor,
                  std::function<void(Outcome<E> const&)> const& deliver) {
  Loss<E> loss(exec, a, options.precision);
  loss.y = y;
  Vector<double, E> correlation;  // COMMIT leaves the confidence out of it
  if (options.penalty != Penalty::none || options.lambda_ec > 0 || options.lambda_iso > 0) {
    correlation = allocate<double>(exec, "kernos::commit::correlation", a.columns());
    loss.evaluate({}, correlation);
  }
  loss.confidence = confidence;

  Sequence<E> sequence(options);
  auto const signs = no_penalties<E>(a, options);
  bool const adaptive = has_groups(options.penalty) && options.adaptive;
  auto const x0 = starting_point(exec, a, signs, options.x0);
  if (chooses_lambda(options))
    return deliver(fit_with_chosen_lambda(loss, split, floor, options, correlation, x0));
  // FISTA stops early, so its results must not depend on the fits before them.
  bool const starts_warm = options.solver == Solver::converged;
  auto guess = sequence.remove_floor(floor, loss, signs, x0);
  Solved<E> const estimate = adaptive ? sequence.solve(loss, signs, guess) : Solved<E>{};
  if (adaptive) guess = estimate.x;
  for (double const lambda : options.lambda.empty() ? std::vector{0.0} : options.lambda) {
    auto const penalties = make_penalties(exec, a, options, lambda, correlation, estimate.x);
    auto const solved = sequence.solve(loss, penalties, starts_warm ? guess : x0);
    guess = solved.x;
    Outcome<E> outcome{{solved.objective, lambda, penalties.lambda_max}, solved.x, loss.y};
    Solution& solution = outcome.solution;
    solution.trace = solved.trace;
    if (adaptive) solution.unpenalised = estimate.trace;
    if (!penalties.levels.empty()) solution.group_weights = penalties.levels.back().weights;
    if (options.debias) {
      Loss<E> reduced = loss;
      keep_survivors(exec, solved.x, reduced);
      auto const again = sequence.solve(reduced, signs, starts_warm ? guess : Vector<double, E>());
      solution.objective = again.objective;
      solution.debiased = again.trace;
      outcome.x = again.x;
      outcome.y = reduced.y;
    }
    sequence.note_floor(floor, solution);
    deliver(outcome);
  }
}

template <class E>
std::vector<Solution> solve(E const& exec, OperatorOn<E> const& a, ArrayRef const& y,
                            ArrayRef const& confidence, ArrayRef const& x,
                            SolverOptions const& given) {
  Region const region(solver_call);
  auto const options = resolved(given, false);
  require<OptionError>(!chooses_lambda(options), solver_call,
                       ": a penalty needs lambda, such as 0.001; only a Problem can choose it");
  require<OptionError>(options.noise != Noise::rician, solver_call,
                       ": only a Problem can correct for Rician noise");
  check_lists(options, a.blocks[ic].items);
  Index const balls = a.blocks[iso].items, n = a.columns();
  require<DataError>(options.iso_weights.empty() || std::ssize(options.iso_weights) == balls,
                     solver_call, ": iso_weights has ", options.iso_weights.size(),
                     " items; expected one for each of the ", balls, " ISO entries");
  Index const fits = max<Index>(1, std::ssize(options.lambda));
  require_shape(solver_call, "x", x, {fits == 1 && x.rank == 1 ? Shape{n} : Shape{fits, n}});
  require_real(solver_call, "x", x);

  PackedOutput<double, E> const output(exec, "kernos::commit::x", x);
  std::vector<Solution> solutions;
  solve_stages<E>(
      exec, a, checked_rows(exec, "y", y, a.rows(), std::numeric_limits<float>::lowest()),
      checked_rows(exec, "confidence", confidence, a.rows(), 0), options, {}, {},
      [&](Outcome<E> const& outcome) {
        assign(exec, outcome.x.data(), n, output.view.data() + n * std::ssize(solutions));
        fence(exec, "kernos::commit::solution");
        solutions.push_back(outcome.solution);
      });
  output.finish(exec);
  return solutions;
}

#define KERNOS_INSTANTIATE(E)                                                                      \
  template Vector<std::uint8_t, E> zero_columns(E const&, OperatorOn<E> const&,                    \
                                                Vector<double, E> const&);                         \
  template void solve_stages(E const&, OperatorOn<E> const&, Vector<float const, E> const&,        \
                             Vector<float const, E> const&, SolverOptions const&, Split<E> const&, \
                             NoiseFloor<E> const&, std::function<void(Outcome<E> const&)> const&); \
  template std::vector<Solution> solve(E const&, OperatorOn<E> const&, ArrayRef const&,            \
                                       ArrayRef const&, ArrayRef const&, SolverOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

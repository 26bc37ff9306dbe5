#include "commit/fista.hpp"

#include <cmath>
#include <utility>

#include "commit/problem.hpp"

namespace kernos::detail::tracts {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

template <class E>
struct Iterate {
  Vector<double, E> x, residual;  // A x - y
};

template <class E>
double norm2(E const& exec, Vector<double, E> const& v) {
  return sum_of<double>(
      exec, "kernos::commit::norm", length(v), KOKKOS_LAMBDA(Index i) { return square(v(i)); });
}

/// Fills the residual, and returns the objective.
template <class E>
double evaluate(E const& exec, Operator<E> const& a, Vector<double, E> const& y,
                Iterate<E> const& at) {
  auto const residual = at.residual;
  apply(exec, a, at.x, residual);
  return sum_of<double>(
             exec, "kernos::commit::residual", length(y),
             KOKKOS_LAMBDA(Index i) { return square(residual(i) -= y(i)); }) /
         2;
}

/// out = now + momentum (now - before); returns |out|^2.
template <class E>
double extrapolate(E const& exec, Vector<double, E> const& now, Vector<double, E> const& before,
                   double momentum, Vector<double, E> const& out) {
  return sum_of<double>(
      exec, "kernos::commit::extrapolate", length(out),
      KOKKOS_LAMBDA(Index i) { return square(out(i) = now(i) + momentum * (now(i) - before(i))); });
}

struct Move {
  double slope = 0, from_z2 = 0;  // g . (x - z) and |x - z|^2
  double change2 = 0, size2 = 0;  // |x - previous|^2 and |x|^2
};

/// The projected gradient step from z.
template <class E>
Move propose(E const& exec, Vector<double, E> const& z, Vector<double, E> const& gradient,
             double step, Vector<double, E> const& previous, Vector<double, E> const& x) {
  Move move;
  Kokkos::parallel_reduce(
      "kernos::commit::propose", range(exec, length(x)),
      KOKKOS_LAMBDA(Index i, double& slope, double& from_z2, double& change2, double& size2) {
        x(i) = greater(z(i) - step * gradient(i), 0.0);
        slope += gradient(i) * (x(i) - z(i));
        from_z2 += square(x(i) - z(i));
        change2 += square(x(i) - previous(i));
        size2 += square(x(i));
      },
      move.slope, move.from_z2, move.change2, move.size2);
  return move;
}

bool has_converged(double objective, double previous, Move const& move,
                   commit::FitOptions const& options) {
  double const gain = std::abs(objective - previous), change = std::sqrt(move.change2);
  return gain < epsilon || gain < options.tol_fun * objective || change < epsilon ||
         change < options.tol_x * (std::sqrt(move.size2) + epsilon);
}

}  // namespace

template <class E>
Solution<E> solve_fista(E const& exec, Operator<E> const& a, Vector<double, E> const& y,
                        commit::FitOptions const& options) {
  commit::SolverState state = options.resume != nullptr ? *options.resume : commit::SolverState{};
  require<DataError>(options.resume == nullptr || (std::ssize(state.x) == a.columns() &&
                                                   std::ssize(state.previous_x) == a.columns()),
                     fit_call, ": the state to resume has ", state.x.size(),
                     " coefficients; expected ", a.columns());
  auto const start_at = [&](std::vector<double> const& x) {
    return Iterate<E>{x.empty() ? filled<double>(exec, "kernos::commit::x", a.columns())
                                : upload(exec, "kernos::commit::x", x),
                      allocate<double>(exec, "kernos::commit::residual", a.rows())};
  };
  Iterate<E> now = start_at(state.x), before = start_at(state.previous_x), z = start_at({});
  auto const gradient = allocate<double>(exec, "kernos::commit::gradient", a.columns());
  evaluate(exec, a, y, before);
  state.objective = evaluate(exec, a, y, now);

  while (state.iteration < options.max_iter) {
    // The residual is linear in x, so extrapolating it saves a product.
    extrapolate(exec, now.x, before.x, state.momentum, z.x);
    double const at_z =
        extrapolate(exec, now.residual, before.residual, state.momentum, z.residual) / 2;
    apply_transpose(exec, a, z.residual, gradient);
    std::swap(now, before);
    if (state.iteration == 0) {
      apply(exec, a, gradient, now.residual);
      double const curvature = norm2(exec, now.residual);
      if (curvature == 0) return {before.x, 0, state.objective, true};
      state.step = 1.9 * norm2(exec, gradient) / curvature;
    }

    Move move;
    double const previous = state.objective;
    for (;; state.step *= 0.9) {
      move = propose(exec, z.x, gradient, state.step, before.x, now.x);
      state.objective = evaluate(exec, a, y, now);
      // The slack keeps rounding from shrinking the step for ever near the optimum.
      double const bound = at_z * (1 + 16 * epsilon) + move.slope + move.from_z2 / (2 * state.step);
      if (!(state.objective > bound) || move.from_z2 == 0) break;
    }
    ++state.iteration;
    if (has_converged(state.objective, previous, move, options))
      return {now.x, state.iteration, state.objective, true};

    double const t = (1 + std::sqrt(1 + 4 * square(state.t))) / 2;
    state.momentum = (state.t - 1) / t;
    state.t = t;
    if (!options.progress || state.iteration == options.max_iter) continue;
    options.progress(
        {state.iteration, state.objective, [&] {
           return commit::SolverState{
               state.iteration,      state.objective,        state.step, state.t, state.momentum,
               to_host(exec, now.x), to_host(exec, before.x)};
         }});
  }
  return {now.x, state.iteration, state.objective, false};
}

#define KERNOS_INSTANTIATE(E)                                                              \
  template Solution<E> solve_fista(E const&, Operator<E> const&, Vector<double, E> const&, \
                                   commit::FitOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts

// A projected quasi-Newton method for any of the penalties.
//
// A short proximal gradient step from x leads to p. The columns where p is 0 go to 0. On the
// others, L-BFGS seeks a root of (x - p) / step, which there is the gradient with the penalty's
// own. The loss is quadratic, so the line search needs no further product.
//
// The directions come from the two-loop recursion of Nocedal (Updating Quasi-Newton Matrices with
// Limited Storage, 1980). The penalty is convex, so x is optimal exactly when p = x, and the norm
// of (x - p) / step is the stopping test.
//
// Every step lowers the objective. At a fraction t of the way to a trial point, the objective has
// changed by at most t descent + t^2 curvature / 2, where `descent` is the loss's slope plus the
// penalty's change over the whole way. A trial is used only if its descent is negative. It is taken
// whole if it passes Armijo's test, and otherwise up to the minimum of that bound. The last trial
// is p itself, whose descent is negative unless x is optimal.

#include <cmath>
#include <deque>
#include <utility>

#include "commit/solvers.hpp"

namespace kernos::detail::commit {
namespace {

constexpr std::size_t memory = 6;  // more saves no iterations

/// A change of x, and the change of the gradient over it. They only shape the search direction,
/// which the line search then checks, so floats are precise enough.
template <class E>
struct Secant {
  Vector<float, E> move, change;
};

template <class E>
struct Search {
  Point<E> at;
  Vector<double, E> p;
  double penalty = 0, step = 0, gradient_at_0 = 0;
  std::deque<Secant<E>> secants;  // the newest first
};

template <class E>
SolverState save(E const& exec, Search<E> const& search, Trace const& trace) {
  SolverState state{trace, {search.at.loss, search.penalty, search.step, search.gradient_at_0}};
  save_point(exec, search.at, state);
  for (auto const& secant : search.secants) {
    save_vector(exec, secant.move, state);
    save_vector(exec, secant.change, state);
  }
  return state;
}

template <class E>
Search<E> load(E const& exec, SolverState const& state, Index columns) {
  check_state(state, 4, 2, columns);
  auto const& numbers = state.numbers;
  auto const& vectors = state.vectors;
  auto const* const name = "kernos::commit::x";
  Search<E> search{{upload(exec, name, vectors[0]), upload(exec, name, vectors[1]), numbers[0]},
                   {},
                   numbers[1],
                   numbers[2],
                   numbers[3],
                   {}};
  for (std::size_t i = 2; i + 1 < vectors.size(); i += 2) {
    search.secants.push_back(
        {upload(exec, name, std::vector<float>(vectors[i].begin(), vectors[i].end())),
         upload(exec, name, std::vector<float>(vectors[i + 1].begin(), vectors[i + 1].end()))});
  }
  return search;
}

template <class E>
Search<E> start(E const& exec, Task<E> const& task) {
  Search<E> search;
  Point<E>& at = search.at = task.loss.new_point();
  at.loss = task.loss.evaluate({}, at.gradient);
  search.gradient_at_0 = std::sqrt(squared_norm(exec, task.ranks(), at.gradient));
  search.step = task.loss.best_step(at.gradient);
  if (length(task.guess) == 0 || search.step == 0) return search;
  assign(exec, task.guess.data(), length(at.x), at.x.data());
  at.loss = task.loss.evaluate(at.x, at.gradient);
  search.penalty = penalty_at(exec, task.penalties, at.x);
  return search;
}

template <class E>
void proximal_step(E const& exec, PenaltiesOn<E> const& penalties, Point<E> const& at, double step,
                   Vector<double, E> const& p) {
  for_each(
      exec, "kernos::commit::descend", length(p),
      KOKKOS_LAMBDA(Index j) { p(j) = at.x(j) - step * at.gradient(j); });
  shrink(exec, penalties, p, step);
}

/// The Newton direction, negated, on the columns that are free.
template <class E>
struct Direction {
  Vector<double, E> q;
  Vector<std::uint8_t, E> free;
};

/// Starts the direction as the gradient. Returns the norm of the projected gradient.
template <class E>
double start_direction(E const& exec, Ranks& ranks, Vector<double, E> const& x,
                       Vector<double, E> const& p, double step, Direction<E> const& d) {
  return std::sqrt(totals_of<1>(
      exec, ranks, "kernos::commit::projected_gradient", length(x),
      KOKKOS_LAMBDA(Index j, Totals<1> & sum) {
        d.q(j) = (x(j) - p(j)) / step;
        d.free(j) = p(j) != 0;
        sum[0] += square(d.q(j));
      })[0]);
}

/// The pending update q = scale (q + factor term). It is fused into the next pass over q.
struct Update {
  float const* term = nullptr;
  double factor = 0, scale = 1;

  KOKKOS_FUNCTION double of(double q, Index j) const {
    return scale * (term == nullptr ? q : q + factor * term[j]);
  }
};

struct Dots {
  double move_change, move_move, change_change, move_q, change_q;
};

/// Applies the pending update to q, and returns the dot products over the free columns.
template <class E>
Dots update_and_measure(E const& exec, Ranks& ranks, Direction<E> const& d, Update const& update,
                        Secant<E> const& secant) {
  auto const sums = totals_of<5>(
      exec, ranks, "kernos::commit::two_loops", length(d.q),
      KOKKOS_LAMBDA(Index j, Totals<5> & sum) {
        double const free = d.free(j), q = d.q(j) = update.of(d.q(j), j);
        double const move = free * secant.move(j), change = free * secant.change(j);
        sum[0] += move * change;
        sum[1] += move * move;
        sum[2] += change * change;
        sum[3] += move * q;
        sum[4] += change * q;
      });
  return {sums[0], sums[1], sums[2], sums[3], sums[4]};
}

/// L-BFGS's two loops, without the secants that do not curve upwards on the free columns.
template <class E>
Update finish_direction(E const& exec, Ranks& ranks, Search<E> const& search,
                        Direction<E> const& d) {
  std::vector<std::pair<Secant<E>, double>> used;
  Update update;
  double scale = search.step;
  for (auto const& secant : search.secants) {
    Dots const dots = update_and_measure(exec, ranks, d, std::exchange(update, {}), secant);
    if (!(dots.move_change > 1e-10 * std::sqrt(dots.move_move * dots.change_change))) continue;
    if (used.empty()) scale = dots.move_change / dots.change_change;
    used.emplace_back(secant, dots.move_q / dots.move_change);
    update = {secant.change.data(), -used.back().second};
  }
  update.scale = scale;
  for (; !used.empty(); used.pop_back()) {
    auto const& [secant, factor] = used.back();
    Dots const dots = update_and_measure(exec, ranks, d, update, secant);
    update = {secant.move.data(), factor - dots.change_q / dots.move_change};
  }
  return update;
}

/// Sets x to that fraction of the Newton step, or to p if the fraction is 0. A column that would
/// cross a bound or the lasso's kink stops at 0. Returns the loss's slope towards x.
template <class E>
double propose(E const& exec, Ranks& ranks, ColumnRules const& rules, Point<E> const& at,
               Vector<double, E> const& p, Vector<double, E> const& q, Update const& update,
               double fraction, Vector<double, E> const& x) {
  return totals_of<1>(
      exec, ranks, "kernos::commit::propose", length(x), KOKKOS_LAMBDA(Index j, Totals<1> & sum) {
        double const newton = at.x(j) - fraction * update.of(q(j), j);
        bool const has_kink = !rules.may_be_negative(j) || rules.lasso_of(j) > 0;
        bool const stops = p(j) == 0 || (has_kink && (newton < 0) != (p(j) < 0));
        x(j) = fraction == 0 ? p(j) : stops ? 0 : newton;
        sum[0] += at.gradient(j) * (x(j) - at.x(j));
      })[0];
}

template <class E>
double curvature_between(E const& exec, Ranks& ranks, Point<E> const& from, Point<E> const& to) {
  return totals_of<1>(
      exec, ranks, "kernos::commit::curvature", length(to.x),
      KOKKOS_LAMBDA(Index j, Totals<1> & sum) {
        sum[0] += (to.x(j) - from.x(j)) * (to.gradient(j) - from.gradient(j));
      })[0];
}

/// Finds the next point and its penalty. Returns the fraction of the Newton step taken, or a
/// negative number if rounding hides every way down.
template <class E>
double take_step(E const& exec, Task<E> const& task, Search<E>& search, Direction<E> const& d,
                 Point<E>& next, int iteration) {
  Update const update = finish_direction(exec, task.ranks(), search, d);
  for (double const fraction : {1.0, 0.5, 0.25, 0.1, 0.03, 0.01, 0.0}) {
    double const slope = propose(exec, task.ranks(), task.penalties.rules, search.at, search.p, d.q,
                                 update, fraction, next.x);
    double const penalty = penalty_at(exec, task.penalties, next.x);
    // The penalty is convex, so this bounds the whole objective's slope.
    double const descent = slope + penalty - search.penalty;
    if (!(descent < 0)) continue;
    task.loss.evaluate_next(search.at, next, iteration);
    double const curvature = curvature_between(exec, task.ranks(), search.at, next);
    search.penalty = penalty;
    if (descent + curvature / 2 <= 1e-4 * descent) return fraction;
    shorten(exec, search.at, next, -descent / curvature, slope, curvature);
    search.penalty = penalty_at(exec, task.penalties, next.x);
    return fraction * -descent / curvature;
  }
  return -1;
}

template <class E>
void record(E const& exec, Secant<E> const& secant, Vector<double, E> const& x,
            Vector<double, E> const& p, Vector<double, E> const& next_x,
            Vector<double, E> const& next_p, double step) {
  for_each(
      exec, "kernos::commit::secant", length(x), KOKKOS_LAMBDA(Index j) {
        secant.move(j) = static_cast<float>(next_x(j) - x(j));
        secant.change(j) = static_cast<float>((next_x(j) - next_p(j) - (x(j) - p(j))) / step);
      });
}

/// Returns storage for the newest secant, which reuses the oldest once the history is full.
template <class E>
Secant<E> const& new_secant(E const& exec, std::deque<Secant<E>>& secants, Index columns) {
  if (secants.size() < memory) {
    return secants.emplace_front(
        Secant<E>{allocate<float>(exec, "kernos::commit::secant", columns),
                  allocate<float>(exec, "kernos::commit::secant", columns)});
  }
  secants.push_front(secants.back());
  secants.pop_back();
  return secants.front();
}

}  // namespace

template <class E>
Solved<E> solve_converged(E const& exec, Task<E> const& task) {
  Loss<E>& loss = task.loss;
  Index const n = loss.a.columns();
  Trace trace = task.resume != nullptr ? task.resume->trace : Trace{};
  loss.products = trace.products;
  Search<E> search = task.resume != nullptr ? load(exec, *task.resume, n) : start(exec, task);
  if (search.step == 0) return {search.at.x, search.at.loss, {{}, {}, loss.products, "precision"}};

  Point<E> next = loss.new_point();
  Direction<E> d{allocate<double>(exec, "kernos::commit::direction", n),
                 allocate<std::uint8_t>(exec, "kernos::commit::free", n)};
  search.p = allocate<double>(exec, "kernos::commit::x", n);
  proximal_step(exec, task.penalties, search.at, search.step, search.p);
  for (int const resumed_at = trace.iterations();;) {
    double const projected =
        start_direction(exec, task.ranks(), search.at.x, search.p, search.step, d);
    if (trace.iterations() >= max_iter_of(task.options)) trace.stop = "max_iter";
    if (projected <= task.options.tol_grad * search.gradient_at_0) trace.stop = "tol_grad";
    if (!trace.stop.empty()) break;
    trace.products = loss.products;
    if (trace.iterations() > resumed_at)
      task.report(trace, [&] { return save(exec, search, trace); });

    double const fraction = take_step(exec, task, search, d, next, trace.iterations() + 1);
    if (fraction < 0) {
      trace.stop = "precision";
      break;
    }
    proximal_step(exec, task.penalties, next, search.step, d.q);
    record(exec, new_secant(exec, search.secants, n), search.at.x, search.p, next.x, d.q,
           search.step);
    std::swap(search.at, next);
    std::swap(search.p, d.q);
    trace.objective.push_back(search.at.loss + search.penalty);
    trace.step.push_back(fraction);
  }
  // The result is p, because a shortened step leaves tiny values in x where p has exact zeros.
  double const objective = loss.evaluate(search.p, {}) + penalty_at(exec, task.penalties, search.p);
  trace.products = loss.products;
  return {search.p, objective, trace};
}

#define KERNOS_INSTANTIATE(E) template Solved<E> solve_converged(E const&, Task<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

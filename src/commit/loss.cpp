// Evaluates the loss and its gradient, with one sweep of the operator for both.
//
// Mixed precision updates them instead. With W the confidence, a move d changes the gradient g by
// A' W A d, and the loss by g.d + (A d).(W A d) / 2. Only the products with d are made in float, so
// their rounding errors scale with the move and not with x. The errors add up, so the point is
// evaluated afresh in double at the iterations 1, 4, 16 and so on, and whenever |g.d| reaches a
// quarter of the loss.

#include "commit/loss.hpp"

#include <bit>
#include <utility>

#include "commit/options.hpp"

namespace kernos::detail::commit {
namespace {

template <class V>
auto data_or_null(V const& vector) {
  return length(vector) > 0 ? vector.data() : nullptr;
}

/// Returns the loss's slope along the move.
template <class E>
double measure_move(E const& exec, Ranks& ranks, Point<E> const& from, Vector<double, E> const& to,
                    Vector<float, E> const& move) {
  return totals_of<1>(
      exec, ranks, "kernos::commit::move", length(to), KOKKOS_LAMBDA(Index j, Totals<1> & sum) {
        move(j) = static_cast<float>(to(j) - from.x(j));
        sum[0] += (to(j) - from.x(j)) * from.gradient(j);
      })[0];
}

template <class E>
void add_change(E const& exec, Vector<double, E> const& from, Vector<float, E> const& change,
                Vector<double, E> const& to) {
  for_each(
      exec, "kernos::commit::add_change", length(to),
      KOKKOS_LAMBDA(Index j) { to(j) = from(j) + change(j); });
}

template <class E>
double sum_of_all(E const& exec, Ranks& ranks, Vector<double, E> const& v) {
  return totals_of<1>(
      exec, ranks, "kernos::commit::loss", length(v),
      KOKKOS_LAMBDA(Index i, Totals<1> & sum) { sum[0] += v(i); })[0];
}

}  // namespace

template <class E>
void zero_where(E const& exec, Vector<std::uint8_t, E> const& flags, Vector<double, E> const& v) {
  for_each(
      exec, "kernos::commit::remove_columns", min(length(flags), length(v)),
      KOKKOS_LAMBDA(Index j) {
        if (flags(j) != 0) v(j) = 0;
      });
}

template <class E>
Loss<E>::Loss(E const& space, OperatorOn<E> const& matrix, Precision precision)
    : exec(space),
      a(matrix),
      squares_(allocate<double>(exec, "kernos::commit::squares", a.voxels)) {
  if (precision == Precision::float64) return;
  move_ = allocate<float>(exec, "kernos::commit::x", a.columns());
  change_ = allocate<float>(exec, "kernos::commit::gradient", a.columns());
}

template <class E>
Point<E> Loss<E>::new_point() const {
  Point<E> const point{allocate<double>(exec, "kernos::commit::x", a.columns()),
                       allocate<double>(exec, "kernos::commit::gradient", a.columns())};
  fill(exec, point.x, 0);
  fill(exec, point.gradient, 0);
  return point;
}

template <class E>
double Loss<E>::evaluate(Vector<double, E> const& x, Vector<double, E> const& gradient) {
  double const loss = evaluate(a, {.x = data_or_null(x), .gradient = data_or_null(gradient)});
  if (length(removed) > 0 && length(gradient) > 0) zero_where(exec, removed, gradient);
  return loss;
}

template <class E>
double Loss<E>::evaluate(OperatorOn<E> const& matrix, Sweep<double> sweep) {
  sweep.target = data_or_null(y);
  sweep.confidence = data_or_null(confidence);
  sweep.squares = squares_.data();
  run_sweep(exec, matrix, sweep);
  products += int{sweep.expands(ic)} + int{sweep.projects(ic)};
  double const loss = sum_of_all(exec, a.ranks(), squares_) / 2;
  require<DataError>(is_finite(loss), solver_call,
                     ": the squared error overflows; scale the signal down");
  return loss;
}

template <class E>
void Loss<E>::evaluate_next(Point<E> const& known, Point<E>& next, int iteration) {
  // Rounding errors grow with the moves since the last evaluation in double, so only small moves
  // are multiplied in float.
  auto const count = static_cast<unsigned>(iteration);
  bool const due = std::has_single_bit(count) && std::countr_zero(count) % 2 == 0;
  bool const fits_floats = known.loss > 1e-12 && known.loss < 1e24;
  double const slope = length(move_) > 0 && !due && fits_floats
                           ? measure_move(exec, a.ranks(), known, next.x, move_)
                           : infinity;
  if (!(std::abs(slope) < known.loss / 4)) {
    next.loss = evaluate(next.x, next.gradient);
    return;
  }
  run_sweep(exec, a,
            Sweep<float>{.x = move_.data(),
                         .confidence = data_or_null(confidence),
                         .squares = squares_.data(),
                         .gradient = change_.data()});
  add_change(exec, known.gradient, change_, next.gradient);
  if (length(removed) > 0) zero_where(exec, removed, next.gradient);
  products += 2;
  next.loss = max(0.0, known.loss + slope + sum_of_all(exec, a.ranks(), squares_) / 2);
}

template <class E>
double Loss<E>::best_step(Vector<double, E> const& gradient) {
  auto const target = std::exchange(y, {});
  double const curvature = 2 * evaluate(gradient, {});
  y = target;
  return curvature > 0 ? squared_norm(exec, a.ranks(), gradient) / curvature : 0;
}

template <class E>
double squared_norm(E const& exec, Ranks& ranks, Vector<double, E> const& v) {
  return totals_of<1>(
      exec, ranks, "kernos::commit::norm", length(v),
      KOKKOS_LAMBDA(Index i, Totals<1> & sum) { sum[0] += square(v(i)); })[0];
}

template <class E>
void shorten(E const& exec, Point<E> const& from, Point<E>& to, double fraction, double slope,
             double curvature) {
  for_each(
      exec, "kernos::commit::shorten", length(to.x), KOKKOS_LAMBDA(Index j) {
        to.x(j) = from.x(j) + fraction * (to.x(j) - from.x(j));
        to.gradient(j) = from.gradient(j) + fraction * (to.gradient(j) - from.gradient(j));
      });
  to.loss = max(0.0, from.loss + fraction * (slope + fraction * curvature / 2));
}

#define KERNOS_INSTANTIATE(E)                                                                   \
  template void zero_where(E const&, Vector<std::uint8_t, E> const&, Vector<double, E> const&); \
  template struct Loss<E>;                                                                      \
  template double squared_norm(E const&, Ranks&, Vector<double, E> const&);                     \
  template void shorten(E const&, Point<E> const&, Point<E>&, double, double, double);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

#include "commit/loss.hpp"

#include <utility>

#include "commit/options.hpp"

namespace kernos::detail::tracts {
namespace {

template <class V>
auto data_or_null(V const& vector) {
  return length(vector) > 0 ? vector.data() : nullptr;
}

template <class Real, class E>
void sweep_with(Loss<E> const& loss, Vector<Real, E> const& x, Vector<Real, E> const& gradient,
                Vector<double, E> const& squares) {
  run_sweep(loss.exec, loss.a,
            Sweep<Real>{.x = data_or_null(x),
                        .target = data_or_null(loss.y),
                        .confidence = data_or_null(loss.confidence),
                        .squares = squares.data(),
                        .gradient = data_or_null(gradient)});
}

template <class E>
double sum_of_all(E const& exec, Vector<double, E> const& v) {
  return totals_of<1>(
      exec, "kernos::commit::loss", length(v),
      KOKKOS_LAMBDA(Index i, Totals<1> & sum) { sum[0] += v(i); })[0];
}

template <class E>
void zero_where(E const& exec, Vector<std::uint8_t, E> const& flags, Vector<double, E> const& v) {
  for_each(
      exec, "kernos::commit::remove_columns", length(flags), KOKKOS_LAMBDA(Index j) {
        if (flags(j) != 0) v(j) = 0;
      });
}

}  // namespace

template <class E>
Loss<E>::Loss(E const& space, OperatorOn<E> const& matrix, commit::Precision precision)
    : exec(space),
      a(matrix),
      squares_(allocate<double>(exec, "kernos::commit::squares", a.voxels)) {
  if (precision == commit::Precision::float64) return;
  single_x_ = allocate_large<float>(exec, "kernos::commit::x", a.columns());
  single_gradient_ = allocate_large<float>(exec, "kernos::commit::gradient", a.columns());
}

template <class E>
Point<E> Loss<E>::new_point() const {
  Point<E> const point{allocate_large<double>(exec, "kernos::commit::x", a.columns()),
                       allocate_large<double>(exec, "kernos::commit::gradient", a.columns())};
  fill(exec, point.x, 0);
  fill(exec, point.gradient, 0);
  return point;
}

template <class E>
double Loss<E>::evaluate(Vector<double, E> const& x, Vector<double, E> const& gradient) {
  if (length(single_x_) == 0) {
    sweep_with<double>(*this, x, gradient, squares_);
  } else {
    assign(exec, x.data(), length(x), single_x_.data());
    sweep_with<float>(*this, slice(single_x_, 0, length(x)),
                      slice(single_gradient_, 0, length(gradient)), squares_);
    assign(exec, single_gradient_.data(), length(gradient), gradient.data());
  }
  if (length(removed) > 0 && length(gradient) > 0) zero_where(exec, removed, gradient);
  products += int{length(x) > 0} + int{length(gradient) > 0};
  double const loss = sum_of_all(exec, squares_) / 2;
  require<DataError>(is_finite(loss), solver_call,
                     ": the squared error overflows; scale the signal, or use float64");
  return loss;
}

template <class E>
double Loss<E>::best_step(Vector<double, E> const& gradient) {
  auto const target = std::exchange(y, {});
  double const curvature = 2 * evaluate(gradient, {});
  y = target;
  return curvature > 0 ? squared_norm(exec, gradient) / curvature : 0;
}

template <class E>
double squared_norm(E const& exec, Vector<double, E> const& v) {
  return totals_of<1>(
      exec, "kernos::commit::norm", length(v),
      KOKKOS_LAMBDA(Index i, Totals<1> & sum) { sum[0] += square(v(i)); })[0];
}

template <class E>
void shorten(E const& exec, Point<E> const& from, Point<E>& to, double share, double slope,
             double curvature) {
  for_each(
      exec, "kernos::commit::shorten", length(to.x), KOKKOS_LAMBDA(Index j) {
        to.x(j) = from.x(j) + share * (to.x(j) - from.x(j));
        to.gradient(j) = from.gradient(j) + share * (to.gradient(j) - from.gradient(j));
      });
  to.loss = greater(0.0, from.loss + share * (slope + share * curvature / 2));
}

#define KERNOS_INSTANTIATE(E)                                       \
  template struct Loss<E>;                                          \
  template double squared_norm(E const&, Vector<double, E> const&); \
  template void shorten(E const&, Point<E> const&, Point<E>&, double, double, double);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts

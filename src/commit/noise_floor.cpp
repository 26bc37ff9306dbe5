// With m the Rician mean, the fit's gradient is A' (m(A x) - y). The mean rises with the signal, so
// that is the gradient of a convex function, whose curvature in each sample is the slope of m. A
// Newton step is therefore a least-squares fit with those slopes as its confidence.
//
// Only the mean of the noise is used, and not its likelihood, because the mean is what biases the
// weights. It also still holds after interpolation and denoising, which narrow the distribution.

#include "commit/noise_floor.hpp"

#include <cmath>
#include <numbers>

namespace kernos::detail::commit {
namespace {

/// The table of lifts has so many steps to a sigma, up to a signal of `table_end` sigmas.
constexpr int table_steps = 64, table_end = 12;
/// The slope is 0 on the floor, where Newton's step would have no bound.
constexpr double least_slope = 0.1;

/// The Rician mean less the signal, both in sigmas. The mean is sqrt(pi / 2) times Kummer's
/// function M(-1/2, 1, -t) = exp(-t) M(3/2, 1, t), with t half of the signal's square.
double exact_lift(double signal) {
  double const t = signal * signal / 2;
  double sum = 0, term = 1;
  for (int k = 0; term > 1e-17 * sum; ++k) {
    sum += term;
    term *= (k + 1.5) * t / square(k + 1.0);
  }
  return std::sqrt(std::numbers::pi / 2) * std::exp(-t) * sum - signal;
}

struct Lift {
  double value, slope;  // the second is the mean's
};

template <class E>
struct LiftOf {
  Vector<double, E> table, signal;
  Vector<float const, E> divisor;
  double sigma;
  Index samples;

  KOKKOS_FUNCTION Lift operator()(Index row) const {
    double const by = divisor(row / samples);
    if (by == 0) return {0, 1};
    double const own_sigma = sigma / by, a = signal(row) / own_sigma;
    if (a < 0) return {own_sigma * table(0), 1};
    if (!(a < table_end)) return {own_sigma * (0.5 + 0.125 / (a * a)) / a, 1};
    int const cell = static_cast<int>(a * table_steps);
    double const rise = table(cell + 1) - table(cell);
    return {own_sigma * (table(cell) + (a * table_steps - cell) * rise), 1 + rise * table_steps};
  }
};

template <class E>
Vector<double, E> signal_of(Loss<E> const& loss, Vector<double, E> const& x) {
  auto const signal = allocate<double>(loss.exec, "kernos::commit::estimate", loss.a.rows());
  run_sweep(loss.exec, loss.a, Sweep<double>{.x = x.data(), .signal = signal.data()});
  return signal;
}

template <class E>
Vector<float, E> without_lift(E const& exec, LiftOf<E> const& lift_of,
                              Vector<float const, E> const& y) {
  auto const* const name = "kernos::commit::without_floor";
  auto const lowered = allocate<float>(exec, name, length(y));
  for_each(
      exec, name, length(y),
      KOKKOS_LAMBDA(Index i) { lowered(i) = static_cast<float>(y(i) - lift_of(i).value); });
  fence(exec, name);
  return lowered;
}

template <class E>
void linearise(E const& exec, LiftOf<E> const& lift_of, Vector<float const, E> const& y,
               Loss<E>& loss) {
  auto const* const name = "kernos::commit::linearise_floor";
  auto const target = allocate<float>(exec, name, length(y));
  auto const weights = allocate<float>(exec, name, length(y));
  auto const confidence = loss.confidence;
  for_each(
      exec, name, length(y), KOKKOS_LAMBDA(Index i) {
        Lift const lift = lift_of(i);
        double const signal = lift_of.signal(i);
        double const slope = lift.slope > least_slope ? lift.slope : least_slope;
        target(i) = static_cast<float>(signal + (y(i) - signal - lift.value) / slope);
        weights(i) = static_cast<float>(slope * (length(confidence) > 0 ? confidence(i) : 1));
      });
  fence(exec, name);
  loss.y = target;
  loss.confidence = weights;
}

}  // namespace

template <class E>
NoiseFloor<E>::NoiseFloor(E const& exec, double sigma, Vector<float const, E> const& divisor,
                          Vector<float const, E> const& y)
    : sigma_(sigma), divisor_(divisor), y_(y) {
  std::vector<double> lifts(table_steps * table_end + 1);
  for (std::size_t i = 0; i < lifts.size(); ++i)
    lifts[i] = exact_lift(static_cast<double>(i) / table_steps);
  lifts_ = upload(exec, "kernos::commit::lifts", lifts);
}

template <class E>
Vector<float const, E> NoiseFloor<E>::corrected(Loss<E> const& loss,
                                                Vector<double, E> const& x) const {
  if (!*this) return loss.y;
  return without_lift<E>(loss.exec, {lifts_, signal_of(loss, x), divisor_, sigma_, loss.a.samples},
                         y_);
}

template <class E>
Loss<E> NoiseFloor<E>::linearised(Loss<E> loss, Vector<double, E> const& x) const {
  linearise<E>(loss.exec, {lifts_, signal_of(loss, x), divisor_, sigma_, loss.a.samples}, y_, loss);
  return loss;
}

#define KERNOS_INSTANTIATE(E) template class NoiseFloor<E>;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

#pragma once

// Rician noise lifts the mean of a magnitude above its signal, to at least 1.25 sigma. Least
// squares would take that floor for more sticks. The fit therefore matches y to the Rician mean of
// A x: it seeks the x that is the least-squares solution for y less the lift at that very x.

#include "commit/loss.hpp"

namespace kernos::detail::commit {

template <class E>
class NoiseFloor {
 public:
  /// There is no floor.
  NoiseFloor() = default;
  /// `divisor` has what each voxel's values were divided by to give y, or 0 if they were zeroed.
  NoiseFloor(E const& exec, double sigma, Vector<float const, E> const& divisor,
             Vector<float const, E> const& y);

  explicit operator bool() const { return sigma_ > 0; }
  double sigma() const { return sigma_; }

  /// The measured signal less the lift at x, or the loss's own y if there is no floor.
  Vector<float const, E> corrected(Loss<E> const& loss, Vector<double, E> const& x) const;
  /// The weighted least squares whose optimum is Newton's step from x.
  Loss<E> linearised(Loss<E> loss, Vector<double, E> const& x) const;

 private:
  double sigma_ = 0;
  Vector<float const, E> divisor_, y_;
  Vector<double, E> lifts_;
};

}  // namespace kernos::detail::commit

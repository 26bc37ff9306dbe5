#pragma once

// Judges fits by the samples that they have not seen.

#include "commit/sequence.hpp"

namespace kernos::detail::commit {

/// These solves only say what survives, and by how much it misses.
inline constexpr double trial_tol_grad = 1e-5;

/// A fit to the training rows.
template <class E>
struct Prediction {
  Vector<std::uint8_t, E> removed;  // as in the loss
  Vector<double, E> x;
  Vector<double, E> squares;  // its held-out error in each voxel
};

template <class E>
struct Validation {
  Loss<E> training;
  Vector<float const, E> held_out;
  NoiseFloor<E> const& floor;
  PenaltiesOn<E> signs;
  Sequence<E> sequence;

  /// Fits the columns that are not removed, without penalty.
  Prediction<E> fit(Vector<std::uint8_t, E> const& removed, Vector<double, E> const& guess,
                    double tol_grad = trial_tol_grad);
  Vector<double, E> errors_of(Vector<double, E> const& x) const;
  /// By how many standard errors the first's errors exceed the second's. They are compared voxel by
  /// voxel, so the noise that they share cancels.
  double excess(Prediction<E> const& own, Prediction<E> const& other) const;

  /// Removes each table of zeppelins or balls without which the held-out rows are clearly better
  /// predicted, and lists it in the solution.
  Prediction<E> pruned(Prediction<E> best, Solution& solution);
};

}  // namespace kernos::detail::commit

// A compartment that the tissue does not have is no harmless extra. Its coefficients may not be
// negative, so they take up the noise of one sign only, and the streamlines make way for that in
// every voxel alike. A spare ball thus costs them a tenth of their weight at an SNR of 10.
//
// Such a table also makes the held-out error worse, which is how it is found. Each table is left
// out in turn, and the rest is fitted again. That fit is rough, which errs towards keeping it.

#include "commit/held_out.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace kernos::detail::commit {
namespace {

/// In standard errors.
constexpr double least_excess_to_prune = 2;
constexpr double rough_tol_grad = 1e-4;

/// Those flags, and one for each column of a table.
template <class E>
Vector<std::uint8_t, E> with_table(E const& exec, OperatorOn<E> const& a,
                                   Vector<std::uint8_t, E> const& removed, Kind kind, int table) {
  auto const flags = allocate<std::uint8_t>(exec, "kernos::commit::removed", a.columns());
  Index const items = a.blocks[kind].items, first = a.blocks[kind].first_column + table * items;
  for_each(
      exec, "kernos::commit::remove_table", length(flags), KOKKOS_LAMBDA(Index j) {
        flags(j) = (j >= first && j < first + items) || (j < length(removed) && removed(j) != 0);
      });
  return flags;
}

template <class E>
double excess_of(E const& exec, Ranks& ranks, Vector<double, E> const& own,
                 Vector<double, E> const& other) {
  auto const sums = totals_of<3>(
      exec, ranks, "kernos::commit::excess", length(own), KOKKOS_LAMBDA(Index v, Totals<3> & sum) {
        sum[0] += own(v) - other(v);
        sum[1] += square(own(v) - other(v));
        sum[2] += 1;
      });
  return sums[0] == 0 ? 0 : sums[0] / std::sqrt(max(sums[1] - square(sums[0]) / sums[2], 0.0));
}

}  // namespace

template <class E>
Prediction<E> Validation<E>::fit(Vector<std::uint8_t, E> const& removed,
                                 Vector<double, E> const& guess, double tol_grad) {
  Loss<E> reduced = training;
  reduced.removed = removed;
  auto const x = sequence.solve(reduced, signs, guess, tol_grad).x;
  return {removed, x, errors_of(x)};
}

template <class E>
Vector<double, E> Validation<E>::errors_of(Vector<double, E> const& x) const {
  auto const* const name = "kernos::commit::squares";
  auto const squares = allocate<double>(training.exec, name, training.a.voxels);
  auto const y = floor.corrected(training, x);
  run_sweep(training.exec, training.a,
            Sweep<double>{.x = x.data(),
                          .target = y.data(),
                          .confidence = held_out.data(),
                          .squares = squares.data()});
  fence(training.exec, name);
  return squares;
}

template <class E>
double Validation<E>::excess(Prediction<E> const& own, Prediction<E> const& other) const {
  return excess_of(training.exec, training.a.ranks(), own.squares, other.squares);
}

template <class E>
Prediction<E> Validation<E>::pruned(Prediction<E> best, Solution& solution) {
  auto const& a = training.a;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (Kind const kind : {ec, iso}) {
      auto& gone = kind == ec ? solution.pruned_ec : solution.pruned_iso;
      for (int table = 0; table < a.blocks[kind].tables; ++table) {
        if (std::ranges::count(gone, table) > 0) continue;
        auto const removed = with_table(training.exec, a, best.removed, kind, table);
        auto const without = fit(removed, best.x, rough_tol_grad);
        if (!(excess(best, without) > least_excess_to_prune)) continue;
        gone.insert(std::ranges::upper_bound(gone, table), table);
        best = fit(removed, without.x);
        has_changed = true;
      }
    }
  }
  return best;
}

#define KERNOS_INSTANTIATE(E) template struct Validation<E>;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

#include "commit/working_set.hpp"

namespace kernos::detail::commit {
namespace {

/// A restricted operator takes time to build, and memory beside the whole one. So it is made only
/// of this share of all streamlines or less, and made again for this share of its own.
constexpr double share_of_all = 0.4, share_of_set = 0.6;

/// `trial` is scratch.
template <class E>
Vector<double, E> wanted_streamlines(Loss<E> const& loss, PenaltiesOn<E> const& penalties,
                                     Point<E> const& point, double step, double margin,
                                     Vector<double, E> const& trial) {
  auto const* const name = "kernos::commit::wanted_streamlines";
  E const& exec = loss.exec;
  for_each(
      exec, name, length(trial),
      KOKKOS_LAMBDA(Index j) { trial(j) = point.x(j) - step * (point.gradient(j) - margin); });
  zero_where(exec, loss.removed, trial);
  shrink(exec, penalties, trial, step);
  auto const wanted = allocate<double>(exec, name, loss.a.blocks[ic].items);
  for_each(
      exec, name, length(wanted), KOKKOS_LAMBDA(Index f) {
        bool is_wanted = false;
        for (Index j = f; j < length(trial); j += length(wanted))
          is_wanted = is_wanted || trial(j) != 0 || point.x(j) != 0;
        wanted(f) = is_wanted ? 1 : 0;
      });
  return wanted;
}

template <class E>
void zero_outside(E const& exec, Vector<double, E> const& kept, Vector<double, E> const& gradient) {
  for_each(
      exec, "kernos::commit::zero_outside", length(gradient),
      KOKKOS_LAMBDA(Index j) { gradient(j) *= kept(j % length(kept)); });
}

}  // namespace

template <class E>
WorkingSet<E>::WorkingSet(Loss<E>& loss, PenaltiesOn<E> const& penalties)
    : loss_(loss),
      penalties_(penalties),
      locals_(local_columns(loss.exec, loss.a, loss.confidence, loss.removed)),
      signal_(allocate<double>(loss.exec, "kernos::commit::estimate", locals_ ? loss.a.rows() : 0)),
      move_(allocate<double>(loss.exec, "kernos::commit::x", loss.a.columns())) {}

template <class E>
void WorkingSet<E>::evaluate(Point<E>& point, bool all) {
  E const& exec = loss_.exec;
  OperatorOn<E> const& a = fewer_ && !all ? *fewer_ : loss_.a;
  Sweep<double> sweep{.x = point.x.data(), .gradient = point.gradient.data()};
  if (locals_) {
    // The streamlines are expanded before the local columns move, and projected after it.
    run_sweep(exec, a,
              Sweep<double>{.x = point.x.data(),
                            .target = loss_.y.data(),
                            .confidence = loss_.confidence.data(),
                            .signal = signal_.data(),
                            .gradient = point.gradient.data(),
                            .to_ic = false});
    loss_.products += 1;
    minimise_locally(exec, *locals_, penalties_.rules, point.gradient, point.x, move_);
    sweep.x = move_.data();
    sweep.given = signal_.data();
    sweep.from_ic = false;
  }
  point.loss = loss_.evaluate(a, sweep);
  zero_where(exec, loss_.removed, point.gradient);
}

template <class E>
void WorkingSet<E>::review(Point<E> const& point, double step, double margin, bool must) {
  E const& exec = loss_.exec;
  Ranks& ranks = loss_.a.ranks();
  Index const n = loss_.a.blocks[ic].columns();
  auto const wanted =
      wanted_streamlines(loss_, penalties_, point, step, margin, slice(move_, 0, n));
  double const count = squared_norm(exec, ranks, wanted);
  if (count > share_of_all * static_cast<double>(loss_.a.share.all_streamlines)) {
    if (must) keep({});
  } else if (must || !fewer_ || count < share_of_set * squared_norm(exec, ranks, kept_)) {
    keep(wanted);
  }
  if (fewer_) zero_outside(exec, kept_, slice(point.gradient, 0, n));
}

template <class E>
void WorkingSet<E>::keep(Vector<double, E> const& flags) {
  fence(loss_.exec, "kernos::commit::working_set");
  kept_ = flags;
  fewer_.reset();
  if (length(flags) > 0) fewer_ = restricted(loss_.exec, loss_.a, flags);
}

#define KERNOS_INSTANTIATE(E) template class WorkingSet<E>;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

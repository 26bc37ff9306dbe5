// Chooses the centre and the scale of rounding.hpp from a few patterns. Both are medians, so that
// outliers move neither. The distances among those patterns show repeats and tight clusters.

#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel/team.hpp"
#include "core/random.hpp"
#include "match/rounding.hpp"

namespace kernos::detail::match {
namespace {

/// One pattern from each of this many equal ranges.
constexpr int sampled = Frame::sampled_rows, pairs = sampled * (sampled - 1) / 2;

/// Rows of `pitch` doubles, padded with zeros.
template <class E>
struct Sample {
  using Group = SubGroup<sub_group_size<E>>;
  static constexpr int W = simd_width<double, E>;
  using Real = Lanes<double, W>;

  double* values;
  Index pitch;

  KOKKOS_FORCEINLINE_FUNCTION double* row(Index i) const { return values + i * pitch; }

  /// Of a - b, or of a if b is null.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_value(Group group, double const* a, double const* b,
                                              Visit const& visit) const {
    KERNOS_UNROLL_SOME
    for (Index d = group.lane() * W; d < pitch; d += Group::size * W)
      visit(b != nullptr ? load<W>(a + d) - load<W>(b + d) : load<W>(a + d));
  }

  KOKKOS_FUNCTION double shrunk_norm(Group group, double const* a, double const* b,
                                     double shrink) const {
    Real sum{};
    each_value(group, a, b, [&](Real x) { sum += square(x * shrink); });
    return std::sqrt(group.sum(sum_of_lanes<W>(sum)));
  }

  /// Without overflow.
  KOKKOS_FUNCTION double norm(Group group, double const* a, double const* b) const {
    Real least{};
    each_value(group, a, b, [&](Real x) { least = min(min(x, -x), least); });
    double const largest = -group.min(least_lane<W>(least));
    if (largest < 0x1p-1000 || largest == infinity) return largest;
    return largest * shrunk_norm(group, a, b, 1 / largest);
  }
};

template <class E>
struct ReadSample : Sample<E> {
  using Group = typename Sample<E>::Group;
  Problem problem;

  KOKKOS_FUNCTION void operator()(Group group, Index stratum) const {
    Index const count = problem.patterns.count;
    Index const begin = stratum * count / sampled, end = (stratum + 1) * count / sampled;
    Index const pattern = begin + philox(1, stratum, 0).low % max<Index>(1, end - begin);
    double* const own = this->row(stratum);
    if constexpr (is_gpu<E>) {
      constexpr int together = 8;
      for (int first = group.lane(); first < problem.window; first += together * Group::size) {
        double some[together];
        problem.patterns.read(pattern, first, Group::size, problem.window, some);
        for (int i = 0; i < together && first + i * Group::size < problem.window; ++i)
          own[first + i * Group::size] = some[i];
      }
    } else {
      problem.patterns.read(pattern, 0, problem.window, own);
    }
    group.each(this->pitch - problem.window, [&](Index d) { own[problem.window + d] = 0; });
    group.barrier();
    if (problem.measure != MatchMeasure::cosine) return;
    double const shrink = 1 / max(this->norm(group, own, nullptr), 0x1p-1000);
    group.each(this->pitch, [&](Index d) { own[d] *= shrink; });
  }
};

/// Tukey's ninther, taken three times over: the median of medians of medians, in each column.
template <class E>
struct ChooseColumn : Sample<E> {
  static constexpr int W = Sample<E>::W;
  using Real = typename Sample<E>::Real;
  int window;
  double *centre, *direction;

  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION Real remedian(Index first, Index d) const {
    if constexpr (N == 1) {
      Real const x = load<W>(this->row(first) + d);
      return x * 0 == 0 ? x : Real{};  // what is not finite is refused later
    } else {
      Real const a = remedian<N / 3>(first, d), b = remedian<N / 3>(first + sampled / N, d);
      return clamp(remedian<N / 3>(first + 2 * sampled / N, d), min(a, b), max(a, b));
    }
  }

  KOKKOS_FUNCTION void operator()(Index i) const {
    store(centre + i * W, remedian<sampled>(0, i * W));
    for (Index d = i * W; d < (i + 1) * W; ++d)
      direction[d] = d < window ? uniform_of(philox(0, d, 0).low) - 0.5 : 0;
  }
};

/// Each row's distance from the centre, the centre's norm, and then the distance of each pair.
template <class E>
struct MeasureSample : Sample<E> {
  double const* centre;
  double* lengths;

  KOKKOS_FUNCTION void operator()(typename Sample<E>::Group group, Index i) const {
    Index const pair = i - sampled - 1, one = pair % sampled;
    double const length =
        i < sampled    ? this->norm(group, this->row(i), centre)
        : i == sampled ? this->norm(group, centre, nullptr)
                       : this->shrunk_norm(group, this->row(one),
                                           this->row((one + 1 + pair / sampled) % sampled), 1);
    if (group.leader()) lengths[i] = length;
  }
};

template <class E, class Body>
void for_each_row(E const& exec, Index rows, Body const& body) {
  using Kernel = SubGroupKernel<E, Body>;
  for_each_team<Kernel::threads>(exec, "kernos::match::sample",
                                 Cheap{ceil_div(rows, Kernel::groups), body.pitch / 8}, 0,
                                 Kernel{body, rows});
}

/// Where most patterns are the centre itself, the others give it.
double typical_length(double const* lengths, double centre_norm) {
  std::vector<double> sizes;
  std::copy_if(lengths, lengths + sampled, std::back_inserter(sizes),
               [](double length) { return length > 0; });
  if (sizes.empty()) return centre_norm > 0 ? centre_norm : 1;
  std::ranges::sort(sizes);
  return sizes[(sizes.size() - 1) / 2];
}

}  // namespace

template <class E>
Frame choose_frame(E const& exec, Workspace& kept, Problem const& problem, bool compares_pairs) {
  std::array<double, sampled + 1 + pairs> lengths{};
  Index const pitch = round_up(problem.window, 16);
  Index const measured = sampled + 1 + (compares_pairs ? pairs : 0);
  Workspace spare(Lifetime::call);
  Sample<E> const sample{
      spare.take<double>(exec, "kernos::match::sample", sampled * pitch + measured), pitch};
  auto* const centre = kept.take<double>(exec, "kernos::match::frame", 2 * pitch);
  for_each_row(exec, sampled, ReadSample<E>{sample, problem});
  for_each(exec, "kernos::match::centre", Cheap{pitch / sample.W, sampled},
           ChooseColumn<E>{sample, problem.window, centre, centre + pitch});
  for_each_row(exec, measured, MeasureSample<E>{sample, centre, sample.row(sampled)});
  download(exec, sample.row(sampled), measured, lengths.data());

  double const typical = typical_length(lengths.data(), lengths[sampled]);
  Frame frame{centre, centre + pitch,
              std::ldexp(typical_norm / 2, -clamp(std::ilogb(typical), -400, 400)),
              lengths[sampled]};
  using F = Format<Narrow<E>>;
  double const blurred =
      4 * typical * std::sqrt(F::usual_rounding(problem.window) + F::sum_error(problem.window));
  for (Index i = sampled + 1; i < measured; ++i) {
    frame.has_repeats |= lengths[i] == 0;
    frame.has_clusters |= lengths[i] > 0 && lengths[i] < blurred;
  }
  return frame;
}

#define KERNOS_INSTANTIATE(E) \
  template Frame choose_frame(E const&, Workspace&, Problem const&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

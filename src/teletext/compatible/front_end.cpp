// Detection and lock by the rules of vhs-teletext, whose thresholds and tie rules must be kept to
// get its bytes. A line holds teletext if it rises from a dark floor and its spectrum has peaks at
// the multiples of the byte rate. Its start is found from the run-in's edge, and refined by the
// framing code and then by a template of the preamble.

#include "teletext/compatible/resample.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr auto lowest = static_cast<float>(-infinity);

/// Detection and lock on a resampled line. The team fills a list, and then each thread scans it.
template <class E>
struct Synchroniser : LineTeam<E> {
  using LineTeam<E>::W;
  using typename LineTeam<E>::Workers;
  using typename LineTeam<E>::Real;
  using typename LineTeam<E>::Whole;

  struct Range {
    Real low, high;
  };

  FrontEndPlan<E> const& plan;
  Workers const& team;
  Real const* line;
  Real* list;

  KOKKOS_FUNCTION static int list_size(LineGeometry const& shape) {
    return max(shape.pitch() - 350 * samples_per_bit, 0) + line_bits + spectrum_bins;
  }

  template <class Value>
  KOKKOS_FORCEINLINE_FUNCTION void fill(Real* to, int n, Value const& value) const {
    team.barrier();
    team.each(n, [&](int i) { to[i] = value(i); });
    team.barrier();
  }

  /// Lists n values, smoothed; they are mirrored at their ends.
  KOKKOS_FORCEINLINE_FUNCTION void smooth(Real const* values, int n) const {
    auto const mirrored = [&](int j) {
      while (j < 0 || j >= n) j = j < 0 ? -1 - j : 2 * n - 1 - j;
      return values[j];
    };
    fill(list, n, [&](int i) {
      Real sum = plan.gaussian(0) * values[i];
      for (int k = 1; k <= smoothing_reach; ++k)
        sum += plan.gaussian(k) * (mirrored(i - k) + mirrored(i + k));
      return sum;
    });
  }

  /// The least and the greatest of list[begin, end).
  KOKKOS_FORCEINLINE_FUNCTION Range bounds(int begin, int end) const {
    Real low = broadcast<Real>(-lowest), high = -low;
    for (int i = begin; i < end; ++i) {
      low = min(low, list[i]);
      high = max(high, list[i]);
    }
    return {low, high};
  }

  /// Each lane's own element; reading past either end repeats the end.
  KOKKOS_FORCEINLINE_FUNCTION Real pick(Real const* values, Whole const& place) const {
    Whole const inside = clamp(place, Whole{}, broadcast<Whole>(plan.geometry.pitch() - 1));
    float picked[W];
    for (int l = 0; l < W; ++l)
      picked[l] = reinterpret_cast<float const*>(values + lane(inside, l))[l];
    return load<W>(picked);
  }

  /// The strength of the first four multiples of the byte rate, in a spectrum scaled to 255.
  KOKKOS_FORCEINLINE_FUNCTION Real harmonics(Real const* magnitudes) const {
    smooth(magnitudes, spectrum_bins);
    auto const [low, high] = bounds(0, spectrum_bins);
    Real sum{};
    for (int k = 0; k < 28; ++k) sum += list[47 + k / 7 * 50 + k % 7] - low;
    return 255 * sum / (high > low ? high - low : broadcast<Real>(1.0F));
  }

  /// The level before the packet, or after it if the card starts too late to show one.
  KOKKOS_FORCEINLINE_FUNCTION Real floor() const {
    LineGeometry const& shape = plan.geometry;
    int const begin = shape.start_begin > 0 ? 0 : shape.start_end + packet_bits * samples_per_bit;
    int const n = shape.start_begin > 0 ? shape.start_begin : shape.pitch() - 4 - begin;
    smooth(line + begin, n);
    return bounds(0, n).high;
  }

  /// Where the running maximum of the start range rises fastest. Leaves its last value in `peak`.
  KOKKOS_FORCEINLINE_FUNCTION Whole edge(Real& peak) const {
    int const begin = plan.geometry.start_begin, n = plan.geometry.start_end - begin;
    smooth(line + begin, n);
    Real before = peak = list[0], steepest = broadcast<Real>(lowest);
    Whole best{};
    for (int i = 0; i < n; ++i) {
      Real const after = max(peak, list[min(i + 1, n - 1)]);
      Real const slope = (after - before) * (i == 0 || i + 1 == n ? 1.0F : 0.5F);
      best = slope > steepest ? broadcast<Whole>(begin + i) : best;
      steepest = max(steepest, slope);
      before = peak;
      peak = after;
    }
    return best;
  }

  /// bits[t] becomes the sum of the samples of a bit that starts at t.
  KOKKOS_FORCEINLINE_FUNCTION void sum_bits(Real* bits) const {
    int const pitch = plan.geometry.pitch();
    fill(bits, pitch, [&](int t) {
      Real const* const r = line + min(t, pitch - samples_per_bit);  // the tail is flat
      return ((r[0] + r[1]) + (r[2] + r[3])) + ((r[4] + r[5]) + (r[6] + r[7]));
    });
  }

  /// The framing code has three ones, with one zero before and two after.
  KOKKOS_FORCEINLINE_FUNCTION Whole framing(Real const* bits, Whole const& edge) const {
    Real most = broadcast<Real>(lowest);
    Whole best = edge;
    for (int t = max(plan.geometry.start_begin - 30, 8); t < plan.geometry.start_end + 20; ++t) {
      auto const bit = [&](int k) { return bits[t + samples_per_bit * k]; };
      Real const fit = bit(16) + bit(17) + bit(18) - bit(15) - bit(19) - bit(20);
      auto const better = (fit >= most) & (t >= edge - 30) & (t < edge + 20);
      best = better ? broadcast<Whole>(t) : best;
      most = better ? fit : most;
    }
    return best;
  }

  /// The start near `framing` at which the gradient is most like the template's.
  KOKKOS_FORCEINLINE_FUNCTION Whole fit_template(Whole const& framing) const {
    constexpr int shifts = 8, last = template_length - 1;
    fill(list, last + shifts, [&](int i) { return pick(line, framing + (i + 64 - shifts / 2)); });
    Real* const misfits = list + last + shifts;
    fill(misfits, shifts, [&](int shift) {
      auto const error = [&](int i) { return list[shift + i] - plan.preamble(i); };
      Real sum = square(error(1) - error(0)) + square(error(last) - error(last - 1));
      for (int i = 1; i < last; ++i) sum += square(0.5F * (error(i + 1) - error(i - 1)));
      return sum;
    });
    Real least = misfits[0];
    Whole best{};
    for (int shift = 1; shift < shifts; ++shift) {
      best = misfits[shift] < least ? broadcast<Whole>(shift) : best;
      least = min(least, misfits[shift]);
    }
    return framing + (best - shifts / 2);
  }

  /// Lists the level of each bit, so scaled that those in [begin, end) span 0 to 255.
  KOKKOS_FORCEINLINE_FUNCTION void levels(Real const* bits, Whole const& start, int begin,
                                          int end) const {
    fill(list, line_bits, [&](int k) { return pick(bits, start + samples_per_bit * k); });
    Range const range = bounds(begin, end);
    Real const gain =
        255 / (range.high > range.low ? range.high - range.low : broadcast<Real>(8.0F));
    fill(list, line_bits, [&](int k) { return (list[k] - range.low) * gain; });
  }
};

KOKKOS_FORCEINLINE_FUNCTION Verdict verdict_of(float peak, float floor, float harmonics) {
  if (peak < 64 || (floor <= 80 && peak < floor + 16)) return Verdict::blank;
  return floor > 80 ? Verdict::no_preamble : harmonics > 1000 ? Verdict::packet : Verdict::no_fit;
}

template <class E>
struct FrontEnd : LineTeam<E> {
  using LineTeam<E>::W;
  using typename LineTeam<E>::Workers;
  using typename LineTeam<E>::Real;
  using typename LineTeam<E>::Whole;

  FrontEndPlan<E> plan;
  FrontEndOptions options;
  Lines lines;
  LineLock* locks;
  float *levels, *resampled;

  KOKKOS_FUNCTION int scratch_size() const {
    return max(Resampler<E>::scratch_size(plan),
               plan.geometry.pitch() + Synchroniser<E>::list_size(plan.geometry));
  }

  std::size_t bytes() const {
    return scratch_bytes<Real>(Resampler<E>::line_size(plan)) + scratch_bytes<Real>(scratch_size());
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const first = team.item() * W;
    Real* const line = team.template scratch<Real>(Resampler<E>::line_size(plan));
    Real* const buffer = team.template scratch<Real>(scratch_size());
    Resampler<E> const resampler{{}, plan, team, line, buffer};
    resampler.resample(lines, first);
    if (resampled != nullptr) write_rows(team, line, plan.geometry.pitch(), resampled, first);

    // The list lies before the spectrum, and later before the sums of the bits.
    Synchroniser<E> const synchroniser{{}, plan, team, line, buffer};
    Real const harmonics = synchroniser.harmonics(resampler.spectrum()),
               floor = synchroniser.floor();
    Real peak;
    Whole const edge = synchroniser.edge(peak);
    Real* const bits = buffer + Synchroniser<E>::list_size(plan.geometry);
    synchroniser.sum_bits(bits);
    Whole const framing = synchroniser.framing(bits, edge);
    Whole const start = synchroniser.fit_template(framing) + options.extra_roll;
    synchroniser.levels(bits, start, options.slicing ? preamble_bits - 1 : 0,
                        options.slicing ? packet_bits : line_bits);
    write_rows(team, synchroniser.list, line_bits, levels, first);

    for (int l = 0; team.leader() && l < W && first + l < lines.count; ++l) {
      locks[first + l] = {lane(peak, l),
                          lane(floor, l),
                          lane(harmonics, l),
                          lane(edge, l),
                          lane(framing, l),
                          lane(start, l),
                          verdict_of(lane(peak, l), lane(floor, l), lane(harmonics, l))};
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void write_rows(Workers const& team, Real const* values, int n,
                                              float* rows, Index first) const {
    for (int l = 0; l < W && first + l < lines.count; ++l) {
      team.each(n, [&](int i) {
        rows[(first + l) * n + i] = reinterpret_cast<float const*>(values + i)[l];
      });
    }
  }
};

}  // namespace

template <class E>
void run_front_end(E const& exec, FrontEndPlan<E> const& plan, FrontEndOptions const& options,
                   Lines const& lines, LineLock* locks, float* levels, float* resampled) {
  constexpr char const* name = "kernos::teletext::front_end";
  FrontEnd<E> const kernel{{}, plan, options, lines, locks, levels, resampled};
  Index const teams = ceil_div(lines.count, FrontEnd<E>::W);
  if constexpr (is_gpu<E>) {
    if (kernel.bytes() <= portable_scratch_limit)
      return for_each_team<FrontEnd<E>::threads, 0>(exec, name, teams, kernel.bytes(), kernel);
  }
  for_each_team<FrontEnd<E>::threads, 1>(exec, name, teams, kernel.bytes(), kernel);
}

#define KERNOS_INSTANTIATE(E)                                                           \
  template void run_front_end(E const&, FrontEndPlan<E> const&, FrontEndOptions const&, \
                              Lines const&, LineLock*, float*, float*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::teletext

#include <array>
#include <cmath>

#include "teletext/lines.hpp"

namespace kernos::detail::vbi {
namespace {

constexpr int smoothing_reach = 16;
constexpr int template_length = 128;

/// vhs-teletext's measured mean of bits 8 to 23: the end of the run-in, and the framing code.
constexpr std::array<std::uint8_t, template_length> preamble{
    118, 118, 119, 120, 121, 121, 121, 121, 121, 120, 119, 119, 118, 118, 117, 117, 118, 118, 119,
    120, 121, 122, 122, 122, 122, 121, 120, 119, 118, 118, 117, 117, 117, 117, 118, 119, 120, 120,
    121, 121, 122, 122, 122, 122, 121, 121, 121, 121, 120, 120, 119, 118, 116, 115, 113, 110, 108,
    105, 104, 103, 104, 107, 112, 119, 128, 137, 147, 157, 166, 174, 179, 183, 184, 183, 181, 178,
    175, 171, 168, 166, 164, 163, 162, 160, 159, 156, 153, 147, 141, 133, 124, 114, 104, 96,  88,
    82,  78,  77,  79,  83,  90,  99,  108, 118, 127, 134, 140, 144, 146, 145, 141, 136, 128, 119,
    110, 100, 91,  83,  76,  69,  65,  61,  59,  57,  57,  57,  57,  58};

/// The central difference of n values, one-sided at the ends.
template <class Values>
KOKKOS_FORCEINLINE_FUNCTION double gradient(Values const& value, int i, int n) {
  int const before = greater(i - 1, 0), after = lesser(i + 1, n - 1);
  return (value(after) - value(before)) * (after - before == 2 ? 0.5 : 1.0);
}

template <class E>
struct Lock {
  LineBatch<E> batch;
  teletext::Mode mode;
  std::array<double, smoothing_reach + 1> gaussian;
  std::array<std::uint8_t, template_length> expected;

  /// A resampled line; reading past either end repeats the end.
  struct Line {
    float const* samples;
    int size;

    KOKKOS_FORCEINLINE_FUNCTION double operator()(int t) const {
      return samples[clamped(t, 0, size - 1)];
    }
    KOKKOS_FORCEINLINE_FUNCTION double bit(int start, int k) const {
      double sum = 0;
      for (int i = 0; i < samples_per_bit; ++i) sum += (*this)(start + samples_per_bit * k + i);
      return sum / samples_per_bit;
    }
  };

  /// Element i of n values, smoothed; the values are mirrored at their ends.
  KOKKOS_FORCEINLINE_FUNCTION double smoothed(float const* values, int n, int i) const {
    auto const mirrored = [&](int j) {
      while (j < 0 || j >= n) j = j < 0 ? -1 - j : 2 * n - 1 - j;
      return double{values[j]};
    };
    double sum = gaussian[0] * values[i];
    for (int k = 1; k <= smoothing_reach; ++k)
      sum += gaussian[k] * (mirrored(i - k) + mirrored(i + k));
    return sum;
  }

  /// The level before the packet, or after it if the card starts too late to show one.
  KOKKOS_FUNCTION double floor_of(Line const& line) const {
    LineGeometry const& shape = batch.geometry;
    int const begin = shape.start_begin > 0 ? 0 : shape.start_end + 360 * samples_per_bit;
    int const n = shape.start_begin > 0 ? shape.start_begin : line.size - 4 - begin;
    double most = -infinity;
    for (int i = 0; i < n; ++i) most = greater(most, smoothed(line.samples + begin, n, i));
    return most;
  }

  /// The strength of the first four multiples of the byte rate, in a spectrum scaled to 255.
  KOKKOS_FUNCTION double harmonics_of(float const* magnitudes) const {
    double low = infinity, high = -infinity, sum = 0;
    for (int k = 0; k < spectrum_bins; ++k) {
      double const value = smoothed(magnitudes, spectrum_bins, k);
      low = lesser(low, value);
      high = greater(high, value);
      if (k >= 47 && k < 204 && (k - 47) % 50 < 7) sum += value;
    }
    return 255 * (sum - 28 * low) / (high > low ? high - low : 1);
  }

  /// Where the running maximum of the start range rises fastest. Leaves its last value in `peak`.
  KOKKOS_FUNCTION int find_edge(Line const& line, double& peak) const {
    int const begin = batch.geometry.start_begin, n = batch.geometry.start_end - begin;
    double here = smoothed(line.samples + begin, n, 0), before = here, steepest = -infinity;
    int edge = 0;
    for (int i = 0; i < n; ++i) {
      double const after =
          i + 1 < n ? greater(here, smoothed(line.samples + begin, n, i + 1)) : here;
      double const slope = (after - before) * (i == 0 || i + 1 == n ? 1.0 : 0.5);
      if (slope > steepest) steepest = slope, edge = i;
      before = here;
      here = after;
    }
    peak = here;
    return begin + edge;
  }

  /// The framing code has three ones, with one zero before and two after.
  KOKKOS_FUNCTION static int find_framing(Line const& line, int edge) {
    double most = -infinity;
    int best = edge;
    for (int t = greater(edge - 30, 8); t < edge + 20; ++t) {
      double const fit = line.bit(t, 16) + line.bit(t, 17) + line.bit(t, 18) - line.bit(t, 15) -
                         line.bit(t, 19) - line.bit(t, 20);
      if (fit >= most) most = fit, best = t;
    }
    return best;
  }

  KOKKOS_FUNCTION int fit_template(Line const& line, int framing) const {
    double least = infinity;
    int best = framing;
    for (int t = framing - 4; t < framing + 4; ++t) {
      double misfit = 0;
      for (int i = 0; i < template_length; ++i) {
        misfit += square(
            gradient([&](int j) { return line(t + 64 + j) - expected[j]; }, i, template_length));
      }
      if (misfit < least) least = misfit, best = t;
    }
    return best;
  }

  KOKKOS_FUNCTION void write_levels(Line const& line, int start, float* levels) const {
    bool const slicing = mode == teletext::Mode::slice;
    int const begin = slicing ? 23 : 0, end = slicing ? 360 : line_bits;
    double low = infinity, high = -infinity;
    for (int k = begin; k < end; ++k) {
      levels[k] = static_cast<float>(line.bit(start, k));
      low = lesser<double>(low, levels[k]);
      high = greater<double>(high, levels[k]);
    }
    double const gain = 255 / (high > low ? high - low : 1);
    for (int k = begin; k < end; ++k) levels[k] = static_cast<float>((levels[k] - low) * gain);
  }

  KOKKOS_FUNCTION void operator()(Index i) const {
    Line const line{&batch.resampled(i * batch.geometry.pitch()), batch.geometry.pitch()};
    double peak = 0;
    int const edge = find_edge(line, peak);
    double const floor = floor_of(line),
                 harmonics = harmonics_of(&batch.magnitudes(i * spectrum_bins));
    LineLock result{static_cast<float>(peak),
                    static_cast<float>(floor),
                    static_cast<float>(harmonics),
                    -1,
                    -1,
                    -1};
    if (peak >= 64 && floor <= 80 && peak >= floor + 16 && harmonics > 1000) {
      result.edge = edge;
      result.framing = find_framing(line, edge);
      result.start = fit_template(line, result.framing);
      write_levels(line, result.start, &batch.levels(i * line_bits));
    }
    batch.locks(i) = result;
  }
};

}  // namespace

template <class E>
void lock(E const& exec, LineBatch<E> const& batch, teletext::Mode mode) {
  Lock<E> kernel{batch, mode, {}, preamble};
  double total = 0;
  for (int k = -smoothing_reach; k <= smoothing_reach; ++k) total += std::exp(-k * k / 32.0);
  for (int k = 0; k <= smoothing_reach; ++k) kernel.gaussian[k] = std::exp(-k * k / 32.0) / total;
  for_each(exec, "kernos::teletext::lock", batch.count, kernel);
}

#define KERNOS_INSTANTIATE(E) template void lock(E const&, LineBatch<E> const&, teletext::Mode);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::vbi

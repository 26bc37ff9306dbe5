// Computes a card's geometry and the filter weights that resample.hpp uses, on the host in float64.

#include <bit>
#include <cmath>

#include "teletext/compatible/front_end.hpp"

namespace kernos::detail::teletext {
namespace {

/// The mean of bits 8 to 23 that vhs-teletext measured.
constexpr std::array<std::uint8_t, template_length> mean_preamble{
    118, 118, 119, 120, 121, 121, 121, 121, 121, 120, 119, 119, 118, 118, 117, 117, 118, 118, 119,
    120, 121, 122, 122, 122, 122, 121, 120, 119, 118, 118, 117, 117, 117, 117, 118, 119, 120, 120,
    121, 121, 122, 122, 122, 122, 121, 121, 121, 121, 120, 120, 119, 118, 116, 115, 113, 110, 108,
    105, 104, 103, 104, 107, 112, 119, 128, 137, 147, 157, 166, 174, 179, 183, 184, 183, 181, 178,
    175, 171, 168, 166, 164, 163, 162, 160, 159, 156, 153, 147, 141, 133, 124, 114, 104, 96,  88,
    82,  78,  77,  79,  83,  90,  99,  108, 118, 127, 134, 140, 144, 146, 145, 141, 136, 128, 119,
    110, 100, 91,  83,  76,  69,  65,  61,  59,  57,  57,  57,  57,  58};

using Numbers = std::vector<Complex<double>>;

/// exp(2 pi i j turns) for j < count.
Numbers powers(double turns, int count) {
  Numbers values(count);
  for (int j = 0; j < count; ++j)
    values[j] = {std::cos(2 * pi * turns * j), std::sin(2 * pi * turns * j)};
  return values;
}

/// What a sample adds at the distance lag + 1/2, when a DFT of length `period` interpolates.
double halfway_weight(int lag, int period) {
  double const angle = pi * (lag + 0.5) / period;
  return (lag % 2 == 0 ? 1 : -1) / (period * (period % 2 == 0 ? std::tan(angle) : std::sin(angle)));
}

/// Those weights for lags in [-size, size), as a polynomial modulo x^size - i.
Numbers halfway_spectrum(int period, Numbers const& twist, Numbers const& roots) {
  auto const size = static_cast<int>(twist.size());
  Numbers kernel(size);
  for (int j = 0; j < size; ++j) {
    kernel[j] = twist[j] * Complex<double>{halfway_weight(j, period) / size,
                                           -halfway_weight(j - size, period) / size};
  }
  OneThread const thread;
  Fft<OneThread, double>{thread, roots.data()}.forward(kernel.data(), size, size);
  return kernel;
}

/// Corrections for the halo before the line, and then that after it. The convolution covers only
/// the lags in [-size, size), and gives the others the wrong weight.
template <int Halo>
std::vector<FilterRow<Halo>> wrapped_rows(LineGeometry const& shape, int size) {
  std::vector<FilterRow<Halo>> rows(2 * Halo);
  for (int i = 0; i < 2 * Halo; ++i) {
    int const output = i - Halo + (i < Halo ? 0 : shape.samples);
    rows[i].first = i < Halo ? shape.samples - Halo : 0;
    for (int tap = 0; tap < Halo; ++tap) {
      int const lag = output - rows[i].first - tap, alias = lag + (lag < 0 ? 2 : -2) * size;
      if (lag >= -size && lag < size) continue;
      rows[i].weight.at[tap] = static_cast<float>(halfway_weight(lag, shape.padded) +
                                                  halfway_weight(alias, shape.padded));
    }
  }
  return rows;
}

/// The "exponential of semicircle" window over (-1, 1), of Barnett, Magland and af Klinteberg
/// (2019).
double window(double x, double steepness) {
  return std::abs(x) < 1 ? std::exp(steepness * (std::sqrt(1 - x * x) - 1)) : 0;
}

/// Interpolates the line at twice its rate, where half the band is empty.
template <int Taps>
std::vector<FilterRow<Taps>> resampling_rows(LineGeometry const& shape, int halo) {
  std::vector<FilterRow<Taps>> rows(shape.resampled);
  for (int m = 0; m < shape.resampled; ++m) {
    double const place = 2 * (halo + static_cast<double>(m) * shape.padded / shape.stretched);
    rows[m].first = static_cast<int>(place) - Taps / 2 + 1;
    std::array<double, Taps> weights{};
    double total = 0;
    for (int tap = 0; tap < Taps; ++tap) {
      double const x = rows[m].first + tap - place;
      total += weights[tap] =
          window(2 * x / Taps, 15.4) * (x == 0 ? 1 : std::sin(pi * x) / (pi * x));
    }
    for (int tap = 0; tap < Taps; ++tap)
      rows[m].weight.at[tap] = static_cast<float>(weights[tap] / total);
  }
  return rows;
}

double spreading_weight(double cells) { return window(cells / 4, 18.4); }

template <int Taps>
std::vector<FilterRow<Taps>> spreading_rows(int points, int cells) {
  std::vector<FilterRow<Taps>> rows(cells);
  double const spacing = static_cast<double>(points) / cells;
  for (int m = 0; m < cells; ++m) {
    auto const first = static_cast<int>(std::ceil((m - 4) * spacing));
    rows[m].first = (first + points) % points;
    for (int tap = 0; tap < Taps; ++tap)
      rows[m].weight.at[tap] = static_cast<float>(spreading_weight((first + tap) / spacing - m));
  }
  return rows;
}

std::vector<float> bin_gains(int cells) {
  std::vector<float> gains(spectrum_bins);
  for (int k = 0; k < spectrum_bins; ++k) {
    double response = 0;
    for (int i = -32; i <= 32; ++i)
      response += spreading_weight(i / 8.0) * std::cos(2 * pi * k * i / 8 / cells) / 8;
    gains[k] = static_cast<float>(1 / response);
  }
  return gains;
}

std::vector<float> gaussian() {
  double total = 0;
  for (int k = -smoothing_reach; k <= smoothing_reach; ++k) total += std::exp(-k * k / 32.0);
  std::vector<float> weights(smoothing_reach + 1);
  for (int k = 0; k <= smoothing_reach; ++k)
    weights[k] = static_cast<float>(std::exp(-k * k / 32.0) / total);
  return weights;
}

std::vector<Complex<float>> rounded(Numbers const& values) {
  std::vector<Complex<float>> floats;
  floats.reserve(values.size());
  for (auto const& value : values)
    floats.push_back({static_cast<float>(value.re), static_cast<float>(value.im)});
  return floats;
}

}  // namespace

LineGeometry line_geometry(int samples, DeconvolveOptions const& options) {
  auto const scaled = [&](int n) { return n * (samples_per_bit * bit_rate) / options.sample_rate; };
  // Pad with zeros to the length that comes closest to a whole number of new samples.
  auto const misfit = [&](int n) { return std::abs(scaled(n) - std::round(scaled(n))); };
  int padded = samples;
  for (int n = samples; n < samples + 500; ++n) {
    if (misfit(n) < misfit(padded) - 1e-9) padded = n;
  }
  auto const stretched = static_cast<int>(std::lround(scaled(padded)));
  return {samples,
          padded,
          stretched,
          min(stretched, static_cast<int>(std::ceil(scaled(samples)))),
          static_cast<int>(scaled(options.line_start_begin)),
          static_cast<int>(std::ceil(scaled(options.line_start_end)))};
}

template <class E>
FrontEndPlan<E> plan_front_end(E const& exec, LineGeometry const& geometry) {
  using Plan = FrontEndPlan<E>;
  auto const size = static_cast<int>(std::bit_ceil(static_cast<unsigned>(geometry.samples)));
  Numbers const roots = powers(-1.0 / largest_fft, largest_fft), twist = powers(0.25 / size, size);
  auto const placed = [&](auto const& values) {
    return upload(exec, "kernos::teletext::plan", values);
  };
  return {geometry,
          size,
          placed(rounded(roots)),
          placed(rounded(twist)),
          placed(rounded(halfway_spectrum(geometry.padded, twist, roots))),
          placed(wrapped_rows<Plan::halo>(geometry, size)),
          placed(resampling_rows<Plan::resampling_taps>(geometry, Plan::halo)),
          placed(spreading_rows<Plan::spreading_taps>(geometry.differences(), Plan::grid_size)),
          placed(bin_gains(Plan::grid_size)),
          placed(gaussian()),
          placed(std::vector<float>(mean_preamble.begin(), mean_preamble.end()))};
}

#define KERNOS_INSTANTIATE(E) \
  template FrontEndPlan<E> plan_front_end(E const&, LineGeometry const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::teletext

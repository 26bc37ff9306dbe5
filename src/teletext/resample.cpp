#include <cmath>

#include "core/scalars.hpp"
#include "teletext/lines.hpp"

namespace kernos::detail::vbi {

LineGeometry line_geometry(Index samples, teletext::DeconvolveOptions const& options) {
  constexpr char const* call = "kernos::teletext::deconvolve_compatible";
  constexpr double bit_rate = 6937500;
  double const ratio = samples_per_bit * bit_rate / options.sample_rate;
  require<OptionError>(ratio > 1 && ratio <= samples_per_bit, call, ": sample_rate is ",
                       options.sample_rate,
                       "; expected at least 6937500 Hz and less than 55500000");
  auto const shortest = static_cast<Index>(std::ceil(360 * samples_per_bit / ratio));
  require<DataError>(samples >= shortest && samples <= 16384, call, ": a line has ", samples,
                     " samples; expected ", shortest, " (one packet) to 16384");
  require<OptionError>(
      0 <= options.line_start_begin && options.line_start_begin + 1 < options.line_start_end &&
          options.line_start_end <= samples - shortest + 32,
      call, ": the line start range is [", options.line_start_begin, ", ", options.line_start_end,
      "); expected two samples or more within [0, ", samples - shortest + 32, ")");

  // Pad with zeros to the length that comes closest to a whole number of new samples.
  auto const length = static_cast<int>(samples);
  auto const misfit = [&](int n) { return std::abs(n * ratio - std::round(n * ratio)); };
  int padded = length;
  for (int n = length; n < length + 500; ++n) {
    if (misfit(n) < misfit(padded) - 1e-9) padded = n;
  }
  auto const scaled = [&](int n) { return n * (samples_per_bit * bit_rate) / options.sample_rate; };
  auto const stretched = static_cast<int>(std::lround(scaled(padded)));
  return {length,
          padded,
          stretched,
          lesser(stretched, static_cast<int>(std::ceil(scaled(length)))),
          static_cast<int>(scaled(options.line_start_begin)),
          static_cast<int>(std::ceil(scaled(options.line_start_end)))};
}

template <class E>
LineBatch<E> make_line_batch(E const& exec, LineGeometry const& geometry, Index capacity) {
  int const bins = geometry.padded / 2 + 1;
  int const differences = lesser(3200, geometry.pitch()) - 1;
  return {geometry,
          plan_chirp_z(exec, geometry.samples, bins, geometry.padded, -1),
          plan_chirp_z(exec, bins, geometry.resampled, geometry.stretched, +1),
          plan_chirp_z(exec, differences, spectrum_bins, differences, -1),
          allocate<Complex<float>>(exec, "kernos::teletext::spectrum", capacity * bins),
          allocate<float>(exec, "kernos::teletext::resampled", capacity * geometry.pitch()),
          allocate<float>(exec, "kernos::teletext::magnitudes", capacity * spectrum_bins),
          allocate<LineLock>(exec, "kernos::teletext::locks", capacity),
          allocate<float>(exec, "kernos::teletext::levels", capacity * line_bits)};
}

template <class E>
void resample(E const& exec, LineBatch<E> const& batch, ArrayRef const& lines, Index first) {
  LineGeometry const shape = batch.geometry;
  Index const bins = batch.analysis.outputs, pitch = shape.pitch();
  auto const spectrum = batch.spectrum;
  auto const resampled = batch.resampled;
  auto const magnitudes = batch.magnitudes;
  float const gain =
      (lines.type == ScalarType::u16 ? 1.0F / 256 : 1.0F) / static_cast<float>(shape.padded);

  chirp_z(
      exec, "kernos::teletext::analyse", batch.analysis, batch.count,
      KOKKOS_LAMBDA(Index line, int n) {
        return Complex<float>{element<float>(lines, first + line, n), 0};
      },
      KOKKOS_LAMBDA(Index line, int k, Complex<float> y) {
        // The signal is real, so a bin stands for its mirror image too, unless it is its own.
        float const factor = k == 0 || 2 * k == shape.padded ? gain : 2 * gain;
        spectrum(line * bins + k) = {y.re * factor, y.im * factor};
      });
  chirp_z(
      exec, "kernos::teletext::synthesise", batch.synthesis, batch.count,
      KOKKOS_LAMBDA(Index line, int k) { return spectrum(line * bins + k); },
      KOKKOS_LAMBDA(Index line, int n, Complex<float> y) {
        resampled(line * pitch + n) = y.re;
        if (n + 1 < shape.resampled) return;
        for (int i = 1; i <= line_tail; ++i) resampled(line * pitch + n + i) = y.re;
      });
  chirp_z(
      exec, "kernos::teletext::harmonics", batch.harmonics, batch.count,
      KOKKOS_LAMBDA(Index line, int n) {
        return Complex<float>{resampled(line * pitch + n + 1) - resampled(line * pitch + n), 0};
      },
      KOKKOS_LAMBDA(Index line, int k, Complex<float> y) {
        magnitudes(line * spectrum_bins + k) = std::sqrt(square(y.re) + square(y.im));
      });
}

#define KERNOS_INSTANTIATE(E)                                                  \
  template LineBatch<E> make_line_batch(E const&, LineGeometry const&, Index); \
  template void resample(E const&, LineBatch<E> const&, ArrayRef const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::vbi

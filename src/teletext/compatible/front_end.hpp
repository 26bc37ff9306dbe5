#pragma once

// From samples to the level of each bit: resampling, detection and lock, with the results of
// vhs-teletext. It uses DFTs of lengths such as 16 x 139 and 7 x 457; these give the same sums, to
// float32's accuracy, from FFTs of powers of two and short filters.

#include "core/arch/simd.hpp"
#include "teletext/compatible/fft.hpp"
#include "teletext/engine.hpp"

namespace kernos::detail::teletext {

inline constexpr int samples_per_bit = 8;
/// The resampled line goes on this long with its last value.
inline constexpr int line_tail = 64;
inline constexpr int spectrum_bins = 256;
inline constexpr int smoothing_reach = 16;
inline constexpr int template_length = 128;

/// How a card's lines map to 8 samples a bit.
struct LineGeometry {
  int samples;            // as captured
  int padded, stretched;  // the lengths of the DFT and of its inverse
  int resampled;
  int start_begin, start_end;  // where the run-in may start, in resampled samples

  KOKKOS_FUNCTION int pitch() const { return resampled + line_tail; }
  /// The first differences whose spectrum shows the byte rate.
  KOKKOS_FUNCTION int differences() const { return min(3200, pitch()) - 1; }
};

LineGeometry line_geometry(int samples, DeconvolveOptions const& options);

/// One output of a filter: the sum of weight(i) input(first + i).
template <int Taps>
struct FilterRow {
  Packet<float, Taps> weight;
  int first;
};

/// The constants for a card. They are made on the host, in float64, so that every back end starts
/// from the same ones.
template <class E>
struct FrontEndPlan {
  /// The line at twice its rate goes this many samples past each end.
  static constexpr int halo = 6;
  static constexpr int resampling_taps = 20, spreading_taps = 28, grid_size = 4 * spectrum_bins;

  LineGeometry geometry;
  int fft_size;
  Vector<Complex<float>, E> roots;
  /// The values half way between samples are a convolution, for which a real FFT would need twice
  /// the line's length. Multiplying by `twist`, whose phase turns a quarter circle over the FFT's
  /// length, lets a complex FFT of half that length do it.
  Vector<Complex<float>, E> twist, halfway_spectrum;
  Vector<FilterRow<halo>, E> wrapped;  // mends the sums past the ends, which wrap round
  Vector<FilterRow<resampling_taps>, E> resampling;
  Vector<FilterRow<spreading_taps>, E> spreading;  // the differences onto a grid that suits an FFT
  Vector<float, E> bin_gains;                      // undo what spreading does to each bin
  Vector<float, E> gaussian;                       // [smoothing_reach + 1]
  Vector<float, E> preamble;                       // [template_length]
};

template <class E>
FrontEndPlan<E> plan_front_end(E const& exec, LineGeometry const& geometry);

/// What detection and lock found in a line.
struct LineLock {
  float peak, floor, harmonics;
  std::int32_t edge, framing, start;
  Verdict verdict;
};

struct FrontEndOptions {
  bool slicing = false;  // scale only the payload's bits
  int extra_roll = 0;
};

/// Fills `locks`, and for each line that holds teletext `levels` [line, line_bits]: the mean of
/// each bit, scaled to span 0 to 255. `resampled` [line, pitch] may be null.
template <class E>
void run_front_end(E const& exec, FrontEndPlan<E> const& plan, FrontEndOptions const& options,
                   Lines const& lines, LineLock* locks, float* levels, float* resampled = nullptr);

}  // namespace kernos::detail::teletext

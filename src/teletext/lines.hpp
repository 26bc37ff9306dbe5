#pragma once

// From samples to the level of each bit: resampling, detection and lock, as vhs-teletext does them.

#include <cstdint>

#include <kernos/teletext.hpp>

#include "teletext/chirp_z.hpp"

namespace kernos::detail::vbi {

inline constexpr int samples_per_bit = 8;
inline constexpr int line_bits = 368;
/// The resampled line goes on this long with its last value.
inline constexpr int line_tail = 64;
inline constexpr int spectrum_bins = 256;

/// How a card's lines map to 8 samples a bit.
struct LineGeometry {
  int samples;            // as captured
  int padded, stretched;  // the lengths of the two DFTs
  int resampled;
  int start_begin, start_end;  // where the run-in may start, in resampled samples

  KOKKOS_FUNCTION int pitch() const { return resampled + line_tail; }
};

/// Throws an OptionError if a packet cannot fit.
LineGeometry line_geometry(Index samples, teletext::DeconvolveOptions const& options);

/// What detection and lock found in a line.
struct LineLock {
  float peak, floor, harmonics;
  std::int32_t edge, framing, start;  // -1 in a rejected line

  KOKKOS_FUNCTION bool found() const { return start >= 0; }
};

/// Buffers and plans for a batch of lines.
template <class E>
struct LineBatch {
  LineGeometry geometry;
  ChirpZ<E> analysis, synthesis, harmonics;
  Vector<Complex<float>, E> spectrum;  // [line, analysis.outputs]
  Vector<float, E> resampled;          // [line, pitch]
  Vector<float, E> magnitudes;         // [line, spectrum_bins]
  Vector<LineLock, E> locks;
  Vector<float, E> levels;  // [line, line_bits]: the mean of each bit, scaled to span 0 to 255
  Index count = 0;
};

template <class E>
LineBatch<E> make_line_batch(E const& exec, LineGeometry const& geometry, Index capacity);

/// Fills `resampled` and `magnitudes` from batch.count rows of `lines`, starting at `first`.
template <class E>
void resample(E const& exec, LineBatch<E> const& batch, ArrayRef const& lines, Index first);

/// Fills `locks`, and the `levels` of the lines found. Slicing scales only the payload's bits.
template <class E>
void lock(E const& exec, LineBatch<E> const& batch, teletext::Mode mode);

}  // namespace kernos::detail::vbi

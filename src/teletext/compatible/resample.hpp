#pragma once

// The front end's two Fourier operations, whose lengths do not suit an FFT.
//
// Resampling by a zero-padded DFT is interpolation with a periodic sinc. An FFT convolution with
// that kernel gives the values half way between the samples. At twice its rate the line fills only
// half the band, so a short windowed sinc can interpolate the rest.
//
// The low bins of the spectrum are found as in a nonuniform FFT: the values are spread onto a grid
// of 1024 points, the grid is transformed, and each bin is divided by the response of the spreading
// kernel (Barnett, Magland and af Klinteberg 2019).

#include "core/parallel/team.hpp"
#include "teletext/compatible/front_end.hpp"
#include "teletext/tuning.hpp"

namespace kernos::detail::teletext {

/// A team takes one line on a GPU, and a line in each SIMD lane on a CPU.
template <class E>
struct LineTeam {
  static constexpr int threads = Tuning<E>::front_end_threads, W = simd_width<float, E>;
  using Workers = Team<E, threads>;
  using Real = Lanes<float, W>;
  using Whole = Lanes<std::int32_t, W>;
};

/// The transforms of a line. They work in two areas of scratch memory.
template <class E>
struct Resampler : LineTeam<E> {
  using Plan = FrontEndPlan<E>;
  using LineTeam<E>::W;
  using typename LineTeam<E>::Workers;
  using typename LineTeam<E>::Real;
  static constexpr int halo = Plan::halo;

  Plan const& plan;
  Workers const& team;
  Real *line, *scratch;

  KOKKOS_FUNCTION static int line_size(Plan const& plan) {
    return max(2 * plan.fft_size, plan.geometry.pitch());
  }
  KOKKOS_FUNCTION static int scratch_size(Plan const& plan) {
    LineGeometry const& shape = plan.geometry;
    return max(2 * (shape.samples + 2 * halo),
               2 * Plan::grid_size + shape.differences() + Plan::spreading_taps);
  }

  /// Leaves the lines from `first` in `line`, at 8 samples a bit.
  KOKKOS_FORCEINLINE_FUNCTION void resample(Lines const& lines, Index first) const {
    LineGeometry const& shape = plan.geometry;
    load_samples(lines, first);
    fill_halfway();
    team.each(shape.pitch(), [&](int m) {
      line[m] = apply(plan.resampling(min(m, shape.resampled - 1)), scratch);
    });
    team.barrier();
  }

  /// The magnitudes of the first bins of the spectrum of the line's differences, within `scratch`.
  KOKKOS_FORCEINLINE_FUNCTION Real const* spectrum() const {
    auto* const grid = reinterpret_cast<Complex<Real>*>(scratch);
    Real* const steps = scratch + 2 * Plan::grid_size;
    int const count = plan.geometry.differences();
    team.each(count + Plan::spreading_taps, [&](int i) {
      int const n = i < count ? i : i - count;
      steps[i] = line[n + 1] - line[n];
    });
    team.barrier();
    team.each(Plan::grid_size, [&](int m) { grid[m] = {apply(plan.spreading(m), steps), Real{}}; });
    team.barrier();
    fft().forward(grid, Plan::grid_size, Plan::grid_size);
    team.each(spectrum_bins, [&](int k) {
      int place = 0;
      for (int digit = 1; digit < Plan::grid_size; digit *= 4) place = 4 * place + k / digit % 4;
      steps[k] = plan.bin_gains(k) * map_lanes<W>(square(grid[place].re) + square(grid[place].im),
                                                  [](float x) { return std::sqrt(x); });
    });
    team.barrier();
    return steps;
  }

  KOKKOS_FORCEINLINE_FUNCTION Fft<Workers, float> fft() const { return {team, plan.roots.data()}; }

  /// The line at twice its rate lies in `scratch`.
  KOKKOS_FORCEINLINE_FUNCTION Real& sample(int n) const { return scratch[2 * (n + halo)]; }
  KOKKOS_FORCEINLINE_FUNCTION Real& halfway(int n) const { return scratch[2 * (n + halo) + 1]; }

  template <int Taps>
  KOKKOS_FORCEINLINE_FUNCTION static Real apply(FilterRow<Taps> const& row, Real const* input,
                                                int step = 1) {
    std::conditional_t<is_gpu<E>, Packet<float, Taps>, Packet<float, Taps> const&> const weight =
        row.weight;
    Real sums[2] = {};
    KERNOS_UNROLL
    for (int tap = 0; tap < Taps; ++tap)
      sums[tap % 2] += weight.at[tap] * input[(row.first + tap) * step];
    return sums[0] + sums[1];
  }

  KOKKOS_FORCEINLINE_FUNCTION void load_samples(Lines const& lines, Index first) const {
    LineGeometry const& shape = plan.geometry;
    constexpr int piece = Tuning<E>::line_piece;
    for (int begin = 0; begin < shape.samples; begin += piece) {
      for (int l = 0; l < W; ++l) {
        lines.with_line(min(first + l, lines.count - 1), [&](auto const& read) {
          team.each(min(piece, shape.samples - begin), [&](int i) {
            reinterpret_cast<float*>(&sample(begin + i))[l] = read(begin + i);
          });
        });
      }
    }
    team.barrier();
    // The DFT sees the padded line as periodic.
    team.each(2 * halo, [&](int i) {
      int const n = outside(i), same = (n + shape.padded) % shape.padded;
      sample(n) = same < shape.samples ? sample(same) : Real{};
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION int outside(int i) const {
    return i - halo + (i < halo ? 0 : plan.geometry.samples);
  }

  KOKKOS_FORCEINLINE_FUNCTION void fill_halfway() const {
    int const samples = plan.geometry.samples, size = plan.fft_size;
    auto* const z = reinterpret_cast<Complex<Real>*>(line);
    team.each(size, [&](int n) {
      Real const x = n < samples ? sample(n) : Real{};
      z[n] = {x * plan.twist(n).re, x * plan.twist(n).im};
    });
    team.barrier();
    fft().convolve(z, size, plan.halfway_spectrum.data(), Tuning<E>::line_piece);
    auto const sum_at = [&](int n) {
      Complex<Real> const both = z[n & (size - 1)] * plan.twist(n & (size - 1)).conjugate();
      return n < 0 ? -both.im : n < size ? both.re : both.im;
    };
    team.each(samples, [&](int n) { halfway(n) = sum_at(n); });
    team.each(2 * halo, [&](int i) {
      halfway(outside(i)) = sum_at(outside(i)) + apply(plan.wrapped(i), &sample(0), 2);
    });
    team.barrier();
  }
};

}  // namespace kernos::detail::teletext

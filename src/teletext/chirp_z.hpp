#pragma once

// Part of a DFT of any length, as a convolution done with power-of-two FFTs (Bluestein). Capture
// cards give lengths such as 16 x 139 and 7 x 457, which suit no ordinary FFT.

#include "core/simd.hpp"
#include "core/team.hpp"

namespace kernos::detail::vbi {

template <class T>
struct alignas(lesser<std::size_t>(2 * sizeof(T), 64)) Complex {
  T re, im;

  KOKKOS_FORCEINLINE_FUNCTION Complex operator+(Complex const& b) const {
    return {re + b.re, im + b.im};
  }
  KOKKOS_FORCEINLINE_FUNCTION Complex operator-(Complex const& b) const {
    return {re - b.re, im - b.im};
  }
  template <class U>
  KOKKOS_FORCEINLINE_FUNCTION Complex operator*(Complex<U> const& b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
  KOKKOS_FORCEINLINE_FUNCTION Complex conjugate() const { return {re, -im}; }
  KOKKOS_FORCEINLINE_FUNCTION Complex times_i() const { return {-im, re}; }
};

/// The points of each FFT: its work array fits a GPU's scratch memory.
inline constexpr int fft_size = 4096;

/// y[k] = sum over n < inputs of x[n] exp(sign 2 pi i n k / period), for k < outputs. Inputs and
/// outputs are cut into as many pieces as it takes for each pair to fit one FFT.
template <class E>
struct ChirpZ {
  int inputs, outputs;
  int input_piece, output_piece, input_pieces, output_pieces;
  Vector<Complex<float>, E> chirp;    // exp(sign pi i n^2 / period)
  Vector<Complex<float>, E> kernels;  // [output piece, input piece, fft_size], in the FFT's order
  Vector<Complex<float>, E> roots;    // exp(-2 pi i j / fft_size)
};

template <class E>
ChirpZ<E> plan_chirp_z(E const& exec, int inputs, int outputs, int period, int sign);

/// Radix 4 and in place. The spectrum is left in digit-reversed order, which a convolution can use
/// as it is.
template <class Workers, class T, class Root>
KOKKOS_FORCEINLINE_FUNCTION void forward_fft(Workers const& team, Complex<T>* x,
                                             Root const* roots) {
  for (int span = fft_size / 4; span >= 1; span /= 4) {
    team.each(fft_size / 4, [&](int i) {
      int const j = i & (span - 1), turn = j * (fft_size / 4 / span);
      Complex<T>* const at = x + (4 * (i - j) + j);
      Complex<T> const even_sum = at[0] + at[2 * span], even_step = at[0] - at[2 * span];
      Complex<T> const odd_sum = at[span] + at[3 * span],
                       odd_step = (at[span] - at[3 * span]).times_i();
      at[0] = even_sum + odd_sum;
      at[span] = (even_step - odd_step) * roots[turn];
      at[2 * span] = (even_sum - odd_sum) * roots[2 * turn];
      at[3 * span] = (even_step + odd_step) * roots[3 * turn];
    });
    team.barrier();
  }
}

/// Undoes forward_fft, but for a factor of fft_size.
template <class Workers, class T, class Root>
KOKKOS_FORCEINLINE_FUNCTION void inverse_fft(Workers const& team, Complex<T>* x,
                                             Root const* roots) {
  for (int span = 1; span < fft_size; span *= 4) {
    team.each(fft_size / 4, [&](int i) {
      int const j = i & (span - 1), turn = j * (fft_size / 4 / span);
      Complex<T>* const at = x + (4 * (i - j) + j);
      Complex<T> const a = at[0], b = at[span] * roots[turn].conjugate();
      Complex<T> const c = at[2 * span] * roots[2 * turn].conjugate(),
                       d = at[3 * span] * roots[3 * turn].conjugate();
      at[0] = (a + c) + (b + d);
      at[span] = (a - c) + (b - d).times_i();
      at[2 * span] = (a + c) - (b + d);
      at[3 * span] = (a - c) - (b - d).times_i();
    });
    team.barrier();
  }
}

/// A team transforms one line on a GPU, and a line in each SIMD lane on a CPU.
template <class E, class Read, class Write>
struct ChirpZKernel {
  static constexpr int threads = cpu_or_gpu<E>(1, 256);
  static constexpr int W = simd_width<float, E>;
  using Workers = Team<E, threads>;
  using Value = Complex<Lanes<float, W>>;

  ChirpZ<E> plan;
  Index lines;
  Read read;
  Write write;

  /// The work array, and the sums over the input pieces if there are several.
  std::size_t bytes() const {
    return scratch_bytes<Value>(fft_size + (plan.input_pieces > 1 ? plan.output_piece : 0));
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Value* const x = team.template scratch<Value>(fft_size);
    Value* const sums = x + fft_size;
    Index const first_line = team.item() / plan.output_pieces * W;
    auto const count = static_cast<int>(lesser<Index>(W, lines - first_line));
    auto const out = static_cast<int>(team.item() % plan.output_pieces);
    int const first_output = out * plan.output_piece;

    for (int in = 0; in < plan.input_pieces; ++in) {
      load_piece(team, x, first_line, count, in * plan.input_piece);
      convolve(team, x, &plan.kernels(Index{out * plan.input_pieces + in} * fft_size));
      team.each(lesser(plan.output_piece, plan.outputs - first_output), [&](int i) {
        Value const sum = in == 0 ? x[i] : x[i] + sums[i];
        if (in + 1 < plan.input_pieces) {
          sums[i] = sum;
          return;
        }
        Value const y = sum * plan.chirp(first_output + i);
        for (int l = 0; l < count; ++l)
          write(first_line + l, first_output + i, Complex<float>{lane(y.re, l), lane(y.im, l)});
      });
      team.barrier();
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void load_piece(Workers& team, Value* x, Index first_line, int count,
                                              int first_input) const {
    team.each(fft_size, [&](int i) {
      x[i] = Value{};
      int const n = first_input + i;
      if (i >= plan.input_piece || n >= plan.inputs) return;
      float re[W], im[W];
      for (int l = 0; l < W; ++l) {
        Complex<float> const given = read(first_line + lesser(l, count - 1), n);
        re[l] = given.re;
        im[l] = given.im;
      }
      x[i] = Value{load<W>(re), load<W>(im)} * plan.chirp(n);
    });
    team.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void convolve(Workers& team, Value* x,
                                            Complex<float> const* kernel) const {
    forward_fft(team, x, plan.roots.data());
    team.each(fft_size, [&](int i) { x[i] = x[i] * kernel[i]; });
    team.barrier();
    inverse_fft(team, x, plan.roots.data());
  }
};

/// Transforms read(line, n) and calls write(line, k, y[k]), for each line.
template <class E, class Read, class Write>
void chirp_z(E const& exec, char const* name, ChirpZ<E> const& plan, Index lines, Read const& read,
             Write const& write) {
  using Kernel = ChirpZKernel<E, Read, Write>;
  Kernel const kernel{plan, lines, read, write};
  for_each_team<Kernel::threads>(exec, name, ceil_div(lines, Kernel::W) * plan.output_pieces,
                                 kernel.bytes(), kernel);
}

}  // namespace kernos::detail::vbi

#pragma once

// In-place FFTs of a power of two, for a team. A spectrum is left in digit-reversed order, which a
// convolution can use as it is.

#include "core/numbers.hpp"

namespace kernos::detail::teletext {

template <class T>
struct alignas(min<std::size_t>(2 * sizeof(T), 64)) Complex {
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

inline constexpr int largest_fft = 4096;

template <class Workers, class Root>
struct Fft {
  Workers const& team;
  Complex<Root> const* roots;  // exp(-2 pi i j / largest_fft)

  /// Splits each run of `size` points of x until the runs have `until`, a power of 4, or fewer.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void forward(Complex<T>* x, int count, int size,
                                           int until = 1) const {
    for (; size > until; size /= is_power_of_4(size) ? 4 : 2) {
      if (is_power_of_4(size)) {
        pass<4>(x, count, size, [&](Complex<T>* at, int span, int twiddle) {
          Complex<T> const even_sum = at[0] + at[2 * span], even_step = at[0] - at[2 * span];
          Complex<T> const odd_sum = at[span] + at[3 * span],
                           odd_step = (at[span] - at[3 * span]).times_i();
          at[0] = even_sum + odd_sum;
          at[span] = (even_step - odd_step) * roots[twiddle];
          at[2 * span] = (even_sum - odd_sum) * roots[2 * twiddle];
          at[3 * span] = (even_step + odd_step) * roots[3 * twiddle];
        });
      } else {
        pass<2>(x, count, size, [&](Complex<T>* at, int span, int twiddle) {
          Complex<T> const a = at[0], b = at[span];
          at[0] = a + b;
          at[span] = (a - b) * roots[twiddle];
        });
      }
    }
  }

  /// Undoes forward(), but for a factor of size / until.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void inverse(Complex<T>* x, int count, int size,
                                           int until = 1) const {
    for (int run = 4 * until; run <= size; run *= 4) {
      pass<4>(x, count, run, [&](Complex<T>* at, int span, int twiddle) {
        Complex<T> const a = at[0], b = at[span] * roots[twiddle].conjugate();
        Complex<T> const c = at[2 * span] * roots[2 * twiddle].conjugate(),
                         d = at[3 * span] * roots[3 * twiddle].conjugate();
        at[0] = (a + c) + (b + d);
        at[span] = (a - c) + (b - d).times_i();
        at[2 * span] = (a + c) - (b + d);
        at[3 * span] = (a - c) - (b - d).times_i();
      });
    }
    if (size <= until || is_power_of_4(size)) return;
    pass<2>(x, count, size, [&](Complex<T>* at, int span, int twiddle) {
      Complex<T> const a = at[0], b = at[span] * roots[twiddle].conjugate();
      at[0] = a + b;
      at[span] = a - b;
    });
  }

  /// The cyclic convolution with a kernel, given as its spectrum. The inner passes take a `block`
  /// at a time, a power of 4 that fits a CPU's first cache.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void convolve(Complex<T>* x, int size, Complex<Root> const* spectrum,
                                            int block) const {
    int const part = min(block, size);
    forward(x, size, size, block);
    for (int first = 0; first < size; first += part) {
      forward(x + first, part, part);
      team.each(part, [&](int i) { x[first + i] = x[first + i] * spectrum[first + i]; });
      team.barrier();
      inverse(x + first, part, part);
    }
    inverse(x, size, size, block);
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool is_power_of_4(int size) { return (size & 0x5555) != 0; }

  template <int Radix, class T, class Butterfly>
  KOKKOS_FORCEINLINE_FUNCTION void pass(Complex<T>* x, int count, int size,
                                        Butterfly const& butterfly) const {
    int const span = size / Radix, step = largest_fft / size;
    team.each(count / Radix, [&](int i) {
      int const j = i & (span - 1);
      butterfly(x + (Radix * (i - j) + j), span, j * step);
    });
    team.barrier();
  }
};

}  // namespace kernos::detail::teletext

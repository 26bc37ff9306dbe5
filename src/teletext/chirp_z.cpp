#include "teletext/chirp_z.hpp"

#include <cmath>

namespace kernos::detail::vbi {
namespace {

struct OneThread {
  template <class Body>
  KOKKOS_FUNCTION void each(int n, Body const& body) const {
    for (int i = 0; i < n; ++i) body(i);
  }
  KOKKOS_FUNCTION void barrier() const {}
};

Complex<double> unit(double half_turns) {
  return {std::cos(pi * half_turns), std::sin(pi * half_turns)};
}

template <class E>
Vector<Complex<float>, E> upload_rounded(E const& exec,
                                         std::vector<Complex<double>> const& values) {
  std::vector<Complex<float>> rounded;
  rounded.reserve(values.size());
  for (auto const& value : values)
    rounded.push_back({static_cast<float>(value.re), static_cast<float>(value.im)});
  return upload(exec, "kernos::teletext::plan", rounded);
}

}  // namespace

// The plan depends on the card alone. It is made on the host, in float64, so that every back end
// starts from the same constants.
template <class E>
ChirpZ<E> plan_chirp_z(E const& exec, int inputs, int outputs, int period, int sign) {
  ChirpZ<E> plan{inputs, outputs, inputs, 0, 1, 0, {}, {}, {}};
  if (inputs <= fft_size - 256) {
    plan.output_piece = fft_size + 1 - inputs;
  } else {
    plan.output_piece = fft_size / 4;  // small enough for its sums to fit scratch memory too
    plan.input_piece = fft_size + 1 - plan.output_piece;
    plan.input_pieces = static_cast<int>(ceil_div(inputs, plan.input_piece));
  }
  plan.output_pieces = static_cast<int>(ceil_div(outputs, plan.output_piece));

  auto const chirp_at = [&](Index n) {
    return unit(sign * static_cast<double>(n * n % (2 * Index{period})) / period);
  };
  std::vector<Complex<double>> chirp(greater(inputs, outputs)), roots(fft_size), kernels;
  for (Index n = 0; n < std::ssize(chirp); ++n) chirp[n] = chirp_at(n);
  for (int j = 0; j < fft_size; ++j) roots[j] = unit(-2.0 * j / fft_size);

  // n k = (n^2 + k^2 - (k - n)^2) / 2 turns the sum into a convolution with the conjugate chirp.
  for (int out = 0; out < plan.output_pieces; ++out) {
    for (int in = 0; in < plan.input_pieces; ++in) {
      int const offset = out * plan.output_piece - in * plan.input_piece;
      for (int i = 0; i < fft_size; ++i) {
        int const lag = i < plan.output_piece ? i : i - fft_size;
        kernels.push_back(chirp_at(offset + lag).conjugate() * Complex<double>{1.0 / fft_size, 0});
      }
      forward_fft(OneThread{}, &kernels[kernels.size() - fft_size], roots.data());
    }
  }
  plan.chirp = upload_rounded(exec, chirp);
  plan.kernels = upload_rounded(exec, kernels);
  plan.roots = upload_rounded(exec, roots);
  return plan;
}

#define KERNOS_INSTANTIATE(E) template ChirpZ<E> plan_chirp_z(E const&, int, int, int, int);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::vbi

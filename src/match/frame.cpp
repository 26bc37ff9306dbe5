// Chooses the centre and the scale of rounding.hpp from a few patterns. Both are medians, so that
// outliers move neither.

#include <algorithm>
#include <array>

#include "core/random.hpp"
#include "match/rounding.hpp"

namespace kernos::detail::match {
namespace {

constexpr int rows = Frame::sampled_rows;

/// One pattern from each of 27 equal ranges, as [row, column].
template <class E>
std::vector<double> sample_of(E const& exec, Workspace& spare, Problem const& problem) {
  Rows const patterns = problem.patterns;
  Index const window = problem.window, n = rows * window;
  auto* const values = spare.take<double>(exec, "kernos::match::sample", n);
  for_each(
      exec, "kernos::match::sample", Cheap{n}, KOKKOS_LAMBDA(Index i) {
        Index const stratum = i / window, count = patterns.count;
        Index const row = (stratum * count + stratum * 1000003 % count) / rows;
        double const value = patterns(row, static_cast<int>(i % window));
        values[i] = is_finite(value) ? value : 0;
      });
  std::vector<double> sample(n);
  download(exec, values, n, sample.data());
  return sample;
}

/// Without overflow.
double norm_of(double const* row, int window) {
  double largest = 0, sum = 0;
  for (int d = 0; d < window; ++d) largest = max(largest, std::abs(row[d]));
  if (largest < 0x1p-1000 || largest == infinity) return largest;
  double const shrink = 1 / largest;
  for (int d = 0; d < window; ++d) sum += square(row[d] * shrink);
  return largest * std::sqrt(sum);
}

/// Tukey's ninther, taken three times over: the median of medians of medians, in each column.
std::vector<double> remedian(std::vector<double> values, int window) {
  for (Index n = Index{rows} / 3 * window; n >= window; n /= 3) {
    for (Index i = 0; i < n; ++i) {
      double const a = values[i], b = values[n + i];
      values[i] = clamp(values[2 * n + i], min(a, b), max(a, b));
    }
  }
  values.resize(window);
  return values;
}

}  // namespace

template <class E>
Frame choose_frame(E const& exec, Workspace& kept, Workspace& spare, Problem const& problem) {
  int const window = problem.window;
  auto sample = sample_of(exec, spare, problem);
  auto const row = [&](Index i) { return sample.data() + i * window; };
  for (int i = 0; i < rows && problem.measure == MatchMeasure::cosine; ++i) {
    double const norm = max(norm_of(row(i), window), 0x1p-1000);
    for (int d = 0; d < window; ++d) row(i)[d] /= norm;
  }
  auto columns = remedian(sample, window);

  // Where most patterns are the centre itself, the others give the scale.
  std::vector<double> norms;
  for (int i = 0; i < rows; ++i) {
    for (int d = 0; d < window; ++d) row(i)[d] -= columns[d];
    if (double const norm = norm_of(row(i), window); norm > 0) norms.push_back(norm);
  }
  double const centre_norm = norm_of(columns.data(), window);
  if (norms.empty()) norms.push_back(centre_norm > 0 ? centre_norm : 1);
  std::sort(norms.begin(), norms.end());
  int const exponent = clamp(std::ilogb(norms[(norms.size() - 1) / 2]), -400, 400);

  Index const padded = Frame::padded_columns(window);
  columns.resize(2 * padded);
  for (int d = 0; d < window; ++d)
    columns[padded + d] = static_cast<double>(philox(0, d, 0).low) * 0x1p-64;
  auto* const placed = kept.take<double>(exec, "kernos::match::frame", 2 * padded);
  transfer(exec, columns.data(), Frame::bytes(window), placed, Towards::device);
  return {placed, placed + padded, std::ldexp(typical_norm / 2, -exponent), centre_norm};
}

#define KERNOS_INSTANTIATE(E) \
  template Frame choose_frame(E const&, Workspace&, Workspace&, Problem const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

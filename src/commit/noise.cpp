// Estimates sigma from the redundancy of the volumes, and decides whether the noise is Rician.
//
// The voxels' signals span far fewer dimensions than there are volumes, so some combinations of the
// volumes hold nothing but noise. The inverse of the matrix of second moments picks those contrasts
// out. The voxels are dealt into folds, and each is measured with the contrasts of the others,
// since its own would also cancel some noise. A fit's residuals would not do, as they hold its
// mismatch.
//
// All this is done with the squares z of the values. Under Rician noise their variance is exactly
// 4 sigma^2 (E z - sigma^2), at any level of the signal, which gives a quadratic for sigma^2.
//
// The lowest values tell the two kinds of noise apart. Gaussian noise thins out steadily towards 0
// and goes on below it, while the density of a magnitude falls to 0 there.

#include "commit/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kernos::detail::commit {
namespace {

using Row = std::vector<double>;
using Matrix = std::vector<Row>;

/// Fewer volumes have too little redundancy.
constexpr std::size_t least_volumes = 12, most_volumes = 32, voxels_a_volume = 8;
constexpr std::size_t folds = 16;

double dot_of(Row const& a, Row const& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// The samples of the lowest b, whose signal is the smoothest and the furthest from the floor. Only
/// a quarter may be unweighted, because those also vary with the pulse.
std::vector<std::size_t> lowest_samples(std::vector<Sample> const& samples, std::size_t count) {
  std::vector<std::size_t> chosen;
  for (std::size_t s = 0, unweighted = 0; s < samples.size(); ++s) {
    if (samples[s].volume >= 0 && (samples[s].b > 0 || unweighted++ < count / 4))
      chosen.push_back(s);
  }
  // Rounding keeps a shell in the order of its acquisition, which spreads over the sphere.
  std::ranges::stable_sort(chosen, {}, [&](auto s) { return std::round(samples[s].b / 100); });
  chosen.resize(std::min(chosen.size(), count));
  return chosen;
}

/// By Gauss-Jordan elimination, which needs no pivoting as the matrix is positive definite.
Matrix inverse_of(Matrix m) {
  for (std::size_t k = 0; k < m.size(); ++k) {
    double const pivot = std::exchange(m[k][k], 1);
    for (double& item : m[k]) item /= pivot;
    for (std::size_t i = 0; i < m.size(); ++i) {
      if (i == k) continue;
      double const factor = std::exchange(m[i][k], 0);
      for (std::size_t j = 0; j < m.size(); ++j) m[i][j] -= factor * m[k][j];
    }
  }
  return m;
}

/// The squares [voxel, volume]. The weights make their noise about the same throughout.
struct Squares {
  Matrix z;
  Row volume_scale, voxel_weight;
};

Squares squares_of(std::vector<float> const& rows, std::size_t samples,
                   std::vector<std::size_t> const& chosen) {
  Squares squares{{}, Row(chosen.size()), {}};
  for (std::size_t first = 0; first < rows.size(); first += samples) {
    Row z;
    for (std::size_t const s : chosen) z.push_back(double{rows[first + s]} * rows[first + s]);
    if (double const size = dot_of(z, z); size == 0 || !std::isfinite(size)) continue;
    for (std::size_t i = 0; i < z.size(); ++i) squares.volume_scale[i] += z[i];
    squares.z.push_back(std::move(z));
  }
  Row inverse_sums = squares.volume_scale;
  for (double& sum : inverse_sums) sum = sum > 0 ? 1 / sum : 0;
  std::ranges::transform(inverse_sums, squares.volume_scale.begin(),
                         [](double inverse) { return std::sqrt(inverse); });
  for (Row const& z : squares.z) squares.voxel_weight.push_back(1 / dot_of(z, inverse_sums));
  if (squares.z.empty()) return squares;
  // A nearly black voxel, as at the edge of the field of view, must not outweigh the rest.
  Row sorted = squares.voxel_weight;
  std::ranges::sort(sorted);
  for (double& weight : squares.voxel_weight)
    weight = std::min(weight, 2 * sorted[sorted.size() / 2]);
  return squares;
}

Matrix moments_of(Squares const& squares, std::size_t fold) {
  std::size_t const n = squares.volume_scale.size();
  Matrix moments(n, Row(n));
  Row scaled(n);
  for (std::size_t v = fold; v < squares.z.size(); v += folds) {
    double const root = std::sqrt(squares.voxel_weight[v]);
    for (std::size_t i = 0; i < n; ++i)
      scaled[i] = root * squares.volume_scale[i] * squares.z[v][i];
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < n; ++j) moments[i][j] += scaled[i] * scaled[j];
    }
  }
  return moments;
}

/// From all folds but one. Squaring the inverse suppresses what is left of the signal.
Matrix contrasts_of(Squares const& squares, std::vector<Matrix> const& of_fold, std::size_t but) {
  constexpr double ridge = 1e-13;
  std::size_t const n = squares.volume_scale.size();
  Matrix moments(n, Row(n));
  double trace = 0;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t fold = 0; fold < folds; ++fold) {
      for (std::size_t j = 0; fold != but && j < n; ++j) moments[i][j] += of_fold[fold][i][j];
    }
    trace += moments[i][i];
  }
  for (std::size_t i = 0; i < n; ++i) {
    for (double& moment : moments[i]) moment /= trace;
    moments[i][i] += ridge;
  }
  Matrix const inverse = inverse_of(std::move(moments));
  Matrix contrasts(n, Row(n));
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j)
      contrasts[i][j] = dot_of(inverse[i], inverse[j]) * squares.volume_scale[j];
  }
  return contrasts;
}

/// A voxel's terms in: the mean of `spread` is 4 sigma^2 (`level` - sigma^2 `weight`).
struct Terms {
  double spread = 0, level = 0, weight = 0;
};

void measure(Squares const& squares, std::size_t fold, Matrix const& contrasts,
             std::vector<Terms>& terms) {
  Row shares(contrasts.size());
  for (Row const& contrast : contrasts) {
    for (std::size_t j = 0; j < shares.size(); ++j) shares[j] += contrast[j] * contrast[j];
  }
  double const total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (std::size_t v = fold; v < squares.z.size(); v += folds) {
    double const weight = std::pow(squares.voxel_weight[v], 2);  // as the spread is a square
    double spread = 0;
    for (Row const& contrast : contrasts) spread += std::pow(dot_of(contrast, squares.z[v]), 2);
    terms.push_back(
        {weight * spread / total, weight * dot_of(shares, squares.z[v]) / total, weight});
  }
}

double sigma_of(Squares const& squares) {
  constexpr double outlier = 10;  // times the median: a spike or a dropout
  std::vector<Matrix> moments(folds);
  for (std::size_t fold = 0; fold < folds; ++fold) moments[fold] = moments_of(squares, fold);
  std::vector<Terms> terms;
  for (std::size_t fold = 0; fold < folds; ++fold)
    measure(squares, fold, contrasts_of(squares, moments, fold), terms);
  auto const ratio = [](Terms const& own) { return own.level > 0 ? own.spread / own.level : 0; };
  std::ranges::stable_sort(terms, {}, ratio);
  double const limit = outlier * ratio(terms[terms.size() / 2]);
  Terms sum;
  for (Terms const& own : terms) {
    if (ratio(own) > limit) break;
    sum = {sum.spread + own.spread, sum.level + own.level, sum.weight + own.weight};
  }
  double const root = std::sqrt(std::max(sum.level * sum.level - sum.weight * sum.spread, 0.0));
  return sum.level > 0 ? std::sqrt(sum.spread / (sum.level + root) / 2) : 0;
}

/// Counts the values below sigma / 4, sigma and 2 sigma. Under Gaussian noise the ratio of the
/// first two is about that of the last two, whatever the signal. Under Rician noise they are at
/// most 0.078 and 0.46, and the first is under half of the second.
bool shows_floor(std::vector<float> const& rows, double sigma) {
  constexpr double most_lower = 0.15, most_upper = 0.55, most_of_upper = 0.6;
  constexpr double least_evidence = 30;  // the lowest count that Gaussian noise would give
  auto const below = [&](double limit) {
    return static_cast<double>(std::ranges::count_if(rows, [&](float y) { return y < limit; }));
  };
  double const middle = below(sigma);
  if (middle == 0) return false;
  double const lower = below(sigma / 4) / middle, upper = middle / below(2 * sigma);
  return middle * upper >= least_evidence && upper < most_upper &&
         lower < std::min(most_lower, most_of_upper * upper);
}

}  // namespace

NoiseEstimate estimate_noise(std::vector<float> const& rows, std::vector<Sample> const& samples) {
  std::size_t const voxels = rows.size() / samples.size();
  auto const chosen = lowest_samples(samples, std::min(most_volumes, voxels / voxels_a_volume));
  if (chosen.size() < least_volumes) return {};
  Squares const squares = squares_of(rows, samples.size(), chosen);
  if (squares.z.size() < voxels_a_volume * least_volumes) return {};
  double const sigma = sigma_of(squares);
  return {sigma, sigma > 0 && shows_floor(rows, sigma)};
}

}  // namespace kernos::detail::commit

// Gathers the fitted voxels' samples from the diffusion image and the confidence map, in the order
// of the operator's rows. It also checks the values, and normalises the signal by each voxel's mean
// unweighted sample. Before that, it finds the voxels whose signal cannot be used.

#include <algorithm>
#include <iterator>

#include "commit/problem.hpp"
#include "core/arrays/packing.hpp"

namespace kernos::detail::commit {
namespace {

/// Reads an image by voxel and sample. An image of one volume gives that value for every sample.
template <class E>
struct Samples {
  Vector<float const, E> image;
  Index voxels;
  Vector<int, E> volume_of_sample, unweighted;
  float for_nan, for_infinity;

  KOKKOS_FUNCTION float value(Index voxel, int volume) const {
    float const x = image(volume * voxels + voxel);
    return is_finite(x) ? x : is_nan(x) ? for_nan : for_infinity;
  }

  KOKKOS_FUNCTION float unweighted_mean(Index voxel) const {
    double sum = 0;
    for (Index i = 0; i < length(unweighted); ++i) sum += value(voxel, unweighted(i));
    return static_cast<float>(sum / static_cast<double>(length(unweighted)));
  }

  KOKKOS_FUNCTION float operator()(Index voxel, Index sample) const {
    if (length(image) == voxels) return value(voxel, 0);
    int const volume = volume_of_sample(sample);
    return volume < 0 ? unweighted_mean(voxel) : value(voxel, volume);
  }
};

template <class E>
Samples<E> samples_of(E const& exec, ArrayRef const& image, ImageGrid const& grid,
                      Acquisition const& acquisition, double for_nan, double for_infinity) {
  std::vector<int> volumes;
  volumes.reserve(acquisition.samples.size());
  for (auto const& sample : acquisition.samples) volumes.push_back(sample.volume);
  return {packed<float>(exec, "kernos::commit::image", image),
          grid.size[0] * grid.size[1] * grid.size[2],
          upload(exec, "kernos::commit::volumes", volumes),
          upload(exec, "kernos::commit::volumes", acquisition.unweighted),
          static_cast<float>(for_nan),
          static_cast<float>(for_infinity)};
}

template <class E>
Vector<float, E> gather_rows(E const& exec, Samples<E> const& samples,
                             Vector<std::uint32_t, E> const& voxels) {
  Index const n = length(samples.volume_of_sample);
  auto const rows = allocate<float>(exec, "kernos::commit::signal", length(voxels) * n);
  for_each(
      exec, "kernos::commit::gather_rows", length(voxels), KOKKOS_LAMBDA(Index v) {
        for (Index s = 0; s < n; ++s) rows(v * n + s) = samples(voxels(v), s);
      });
  fence(exec, "kernos::commit::gather_rows");
  return rows;
}

/// Throws at the first row that is not finite, or is below `least`.
template <class E>
void check_rows(E const& exec, Vector<float, E> const& rows, double least, ImageGrid const& grid,
                Vector<std::uint32_t, E> const& voxels, char const* name, char const* expected) {
  Index const bad = find_first(
      exec, "kernos::commit::check_signal", length(rows),
      KOKKOS_LAMBDA(Index i) { return !is_finite(rows(i)) || rows(i) < least; });
  if (bad < 0) return;
  Index const voxel = read_element(exec, voxels, bad / (length(rows) / length(voxels)));
  throw DataError(concat(problem_call, ": ", name, " is ", read_element(exec, rows, bad),
                         " in voxel (", voxel % grid.size[0], ", ",
                         voxel / grid.size[0] % grid.size[1], ", ",
                         voxel / grid.size[0] / grid.size[1], "); expected ", expected));
}

template <class E>
double mean_positive_b0(E const& exec, Samples<E> const& samples) {
  auto const sums = totals_of<2>(
      exec, "kernos::commit::mean_b0", samples.voxels, KOKKOS_LAMBDA(Index v, Totals<2> & sum) {
        double const mean = samples.unweighted_mean(v);
        if (mean > 0 && is_finite(mean)) {
          sum[0] += mean;
          sum[1] += 1;
        }
      });
  return sums[1] > 0 ? sums[0] / sums[1] : 0;
}

template <class E>
Samples<E> signal_samples(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                          Acquisition const& acquisition, ModelOptions const& options) {
  return samples_of(exec, dwi, grid, acquisition, options.replace_bad_voxels.value_or(not_a_number),
                    options.replace_bad_voxels.value_or(infinity));
}

/// A voxel's unweighted mean must be above this.
template <class E>
double b0_floor(E const& exec, Samples<E> const& samples, ModelOptions const& options) {
  return length(samples.unweighted) > 0 && options.b0_min_signal > 0
             ? options.b0_min_signal * mean_positive_b0(exec, samples)
             : 0;
}

/// A voxel's unweighted mean, and its greatest weighted sample over that.
struct Level {
  bool is_usable = false;
  float b0 = 0, most = 0;
};

/// Judges a voxel by its own samples. Diffusion only attenuates, so where the weighted exceed the
/// unweighted on average, the signal is noise or an artefact.
template <class E>
struct LevelOf {
  static constexpr double least_share = 0.25;  // of the unweighted mean, in each of those volumes
  Samples<E> samples;
  Vector<int, E> weighted;  // those volumes
  double floor;
  bool attenuates;

  KOKKOS_FUNCTION Level operator()(Index voxel) const {
    if (length(weighted) == 0) return {is_finite(samples(voxel, 0))};
    double sum = 0;
    float most = 0;
    for (Index i = 0; i < length(weighted); ++i) {
      float const value = samples.value(voxel, weighted(i));
      sum += value;
      most = max(most, std::abs(value));
    }
    if (!is_finite(sum) || most == 0) return {};
    if (length(samples.unweighted) == 0) return {true};
    float const b0 = samples.unweighted_mean(voxel);
    if (!is_finite(b0) || b0 <= floor) return {};
    for (Index i = 0; i < length(samples.unweighted); ++i) {
      if (samples.value(voxel, samples.unweighted(i)) < least_share * b0) return {};
    }
    if (!attenuates) return {true};
    return {sum <= b0 * static_cast<double>(length(weighted)), b0, most / b0};
  }
};

/// Judges the voxels against each other. Noise lifts a weighted sample somewhat above the
/// unweighted, and the usual voxel shows by how much. Tissues and coils change the unweighted
/// signal severalfold, but a spike by far more.
std::vector<std::uint8_t> without_outliers(std::vector<Level> const& levels) {
  constexpr float least_limit = 1.25, over_usual_most = 2, over_usual_b0 = 20;
  std::vector<Level> usable;
  std::ranges::copy_if(levels, std::back_inserter(usable), &Level::is_usable);
  auto const median = [&](float Level::*member) {
    auto const middle = usable.begin() + std::ssize(usable) / 2;
    std::ranges::nth_element(usable, middle, {}, member);
    return usable.empty() ? 0 : *middle.*member;
  };
  float const most = max(least_limit, over_usual_most * median(&Level::most));
  float const b0 = over_usual_b0 * median(&Level::b0);
  std::vector<std::uint8_t> flags(levels.size());
  std::ranges::transform(levels, flags.begin(), [&](Level const& own) {
    return own.is_usable && own.most <= most && own.b0 <= b0;
  });
  return flags;
}

}  // namespace

template <class E>
std::vector<std::uint8_t> usable_voxels(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                                        std::vector<std::uint8_t> const& wanted,
                                        Acquisition const& acquisition, ModelOptions const& options,
                                        bool attenuates) {
  auto const* const name = "kernos::commit::usable_voxels";
  std::vector<int> weighted;
  for (auto const& sample : acquisition.samples) {
    if (sample.b > 0) weighted.push_back(sample.volume);
  }
  auto const samples = signal_samples(exec, dwi, grid, acquisition, options);
  LevelOf<E> const level_of{samples, upload(exec, name, weighted), b0_floor(exec, samples, options),
                            attenuates};
  auto const flags = upload(exec, name, wanted);
  auto const levels = allocate<Level>(exec, name, length(flags));
  for_each(
      exec, name, length(flags),
      KOKKOS_LAMBDA(Index v) { levels(v) = flags(v) != 0 ? level_of(v) : Level{}; });
  return without_outliers(to_host(exec, levels));
}

template <class E>
Signal<E> read_signal(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                      Vector<std::uint32_t, E> const& voxels, Acquisition const& acquisition,
                      ModelOptions const& options) {
  auto const samples = signal_samples(exec, dwi, grid, acquisition, options);
  auto const y = gather_rows(exec, samples, voxels);
  check_rows(exec, y, -infinity, grid, voxels, "dwi",
             "a number in every fitted voxel, or replace_bad_voxels");

  bool const normalize = options.normalize_signal && !acquisition.unweighted.empty(),
             demean = options.demean;
  double const floor = normalize ? b0_floor(exec, samples, options) : 0;
  Index const n = std::ssize(acquisition.samples);
  auto const divisor = allocate<float>(exec, "kernos::commit::unweighted_mean", length(voxels));
  for_each(
      exec, "kernos::commit::normalize_signal", length(voxels), KOKKOS_LAMBDA(Index v) {
        float const b0 = normalize ? samples.unweighted_mean(voxels(v)) : 1;
        divisor(v) = b0 > floor ? b0 : 0;
        float* const own = &y(v * n);
        double sum = 0;
        for (Index s = 0; s < n; ++s) sum += own[s] = b0 > floor ? own[s] / b0 : 0;
        for (Index s = 0; demean && s < n; ++s)
          own[s] -= static_cast<float>(sum / static_cast<double>(n));
      });
  fence(exec, "kernos::commit::normalize_signal");
  return {y, divisor};
}

template <class E>
NoiseEstimate read_noise(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                         std::vector<std::uint32_t> const& voxels, Acquisition const& acquisition,
                         ModelOptions const& options) {
  std::vector<std::uint32_t> some(min(voxels.size(), most_noise_voxels));
  for (std::size_t i = 0; i < some.size(); ++i) some[i] = voxels[i * voxels.size() / some.size()];
  auto const rows = gather_rows(exec, signal_samples(exec, dwi, grid, acquisition, options),
                                upload(exec, "kernos::commit::voxels", some));
  return estimate_noise(to_host(exec, rows), acquisition.samples);
}

template <class E>
Vector<float, E> read_confidence(E const& exec, Ranks& ranks, ArrayRef const& map,
                                 ImageGrid const& grid, Vector<std::uint32_t, E> const& voxels,
                                 Acquisition const& acquisition, bool rescale) {
  auto const weights =
      gather_rows(exec, samples_of(exec, map, grid, acquisition, 0, infinity), voxels);
  check_rows(exec, weights, rescale ? -infinity : 0, grid, voxels, "confidence",
             "a finite number, and 0 or more without rescale_confidence");
  auto const low = ranks.min(min_of<float>(
      exec, "kernos::commit::least_confidence", length(weights),
      KOKKOS_LAMBDA(Index i) { return weights(i); }));
  double const range = ranks.max(max_of(
      exec, "kernos::commit::most_confidence", length(weights),
      KOKKOS_LAMBDA(Index i) { return double{weights(i)} - low; }));
  if (range == 0) return {};
  for_each(
      exec, "kernos::commit::rescale_confidence", rescale ? length(weights) : 0,
      KOKKOS_LAMBDA(Index i) {
        weights(i) = static_cast<float>((double{weights(i)} - low) / range);
      });
  return weights;
}

#define KERNOS_INSTANTIATE(E)                                                                      \
  template std::vector<std::uint8_t> usable_voxels(E const&, ArrayRef const&, ImageGrid const&,    \
                                                   std::vector<std::uint8_t> const&,               \
                                                   Acquisition const&, ModelOptions const&, bool); \
  template NoiseEstimate read_noise(E const&, ArrayRef const&, ImageGrid const&,                   \
                                    std::vector<std::uint32_t> const&, Acquisition const&,         \
                                    ModelOptions const&);                                          \
  template Signal<E> read_signal(E const&, ArrayRef const&, ImageGrid const&,                      \
                                 Vector<std::uint32_t, E> const&, Acquisition const&,              \
                                 ModelOptions const&);                                             \
  template Vector<float, E> read_confidence(E const&, Ranks&, ArrayRef const&, ImageGrid const&,   \
                                            Vector<std::uint32_t, E> const&, Acquisition const&,   \
                                            bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

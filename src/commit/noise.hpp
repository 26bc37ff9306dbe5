#pragma once

// The noise of a scan, judged from its own values and without any model of the tissue.

#include <optional>

#include "commit/responses.hpp"

namespace kernos::detail::commit {

/// More voxels than this would not improve the estimate.
inline constexpr std::size_t most_noise_voxels = 8192;

struct NoiseEstimate {
  std::optional<double> sigma;  // in the image's units; nothing if there are too few values
  bool has_floor = false;       // whether the lowest values are those of a magnitude image
};

/// `rows` is [voxel, sample], as the image has them.
NoiseEstimate estimate_noise(std::vector<float> const& rows, std::vector<Sample> const& samples);

}  // namespace kernos::detail::commit

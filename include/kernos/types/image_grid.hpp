#pragma once

#include <array>
#include <cstdint>

namespace kernos {

/// A flag for each of three axes.
using AxisFlags = std::array<bool, 3>;
/// A length along each of three axes.
using AxisSizes = std::array<double, 3>;

/// Where the voxels of an image lie. Arrays on it have the shape [z, y, x], as NIfTI stores them.
struct ImageGrid {
  std::array<std::int64_t, 3> size{};         ///< The voxels along x, y and z.
  std::array<double, 3> voxel_size{1, 1, 1};  ///< In mm.
  /// Three rows of four, from a voxel's index (its centre) to world mm.
  std::array<double, 12> affine{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};
};

}  // namespace kernos

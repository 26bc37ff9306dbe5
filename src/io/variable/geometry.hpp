#pragma once

// Where an image's cells lie in the world, and how large they are.

#include "io/variable/variable.hpp"

namespace kernos::io {

/// From the indices of a cell to its centre.
struct WorldTransform {
  /// For each of x, y and perhaps z, its step along each axis and its value at the first cell.
  std::vector<double> affine;
  /// For each index of an uneven axis: what stands for it in the affine, and the next step.
  std::array<std::vector<double>, 3> coordinates = {};
};

/// Of an image with up to three axes. The affine is empty if it has no place, or if each cell has a
/// position of its own.
WorldTransform world_transform_of(Description const& about);

/// The axis of even longitudes that go once round the globe, perhaps with the first one repeated.
std::optional<std::size_t> axis_round_the_globe(Description const& about);

/// In a volume with a pixel size, an axis in space whose step the file does not give.
std::optional<std::size_t> axis_without_step(Description const& about,
                                             std::optional<int> slice_axis = {});

/// On a grid of longitudes and latitudes, the cells' areas in square metres, on a sphere of the
/// Earth's mean radius. They have the length 1 along each axis along which they do not vary.
std::optional<Variable> cell_areas_of(Variable const& image);

}  // namespace kernos::io

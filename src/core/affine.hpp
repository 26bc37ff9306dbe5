#pragma once

// Maps of 3-space, as three rows of four.

#include <array>
#include <cmath>
#include <span>
#include <string>

#include <kernos/types/image_grid.hpp>

namespace kernos::detail {

using Affine = std::array<double, 12>;

/// x -> scale * x + shift, axis by axis.
constexpr Affine scaling(std::array<double, 3> const& scale, double shift) {
  return {scale[0], 0, 0, shift, 0, scale[1], 0, shift, 0, 0, scale[2], shift};
}

inline constexpr Affine identity_affine = scaling({1, 1, 1}, 0);

/// First `inner`, then `outer`.
inline Affine compose(Affine const& outer, Affine const& inner) {
  Affine result{};
  for (int i = 0; i < 12; ++i) {
    int const row = i / 4 * 4, column = i % 4;
    for (int k = 0; k < 3; ++k) result[i] += outer[row + k] * inner[4 * k + column];
    if (column == 3) result[i] += outer[i];
  }
  return result;
}

/// Maps each x, y and z in place.
template <class Real>
void move_points(Affine const& m, std::span<Real> points) {
  for (std::size_t i = 0; m != identity_affine && i < points.size(); i += 3) {
    std::array const p{points[i], points[i + 1], points[i + 2]};
    for (int d = 0; d < 3; ++d)
      points[i + d] = static_cast<Real>(m[4 * d] * p[0] + m[4 * d + 1] * p[1] +
                                        m[4 * d + 2] * p[2] + m[4 * d + 3]);
  }
}

inline double cofactor(Affine const& m, int row, int column) {
  auto const at = [&](int i, int j) { return m[4 * ((row + i) % 3) + (column + j) % 3]; };
  return at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
}

inline double determinant(Affine const& m) {
  return m[0] * cofactor(m, 0, 0) + m[1] * cofactor(m, 0, 1) + m[2] * cofactor(m, 0, 2);
}

inline bool is_invertible(Affine const& m) {
  return std::isnormal(determinant(m)) && std::isfinite(m[3] + m[7] + m[11]);
}

inline Affine inverse(Affine const& m) {
  Affine result{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      result[4 * row + column] = cofactor(m, column, row) / determinant(m);
      result[4 * row + 3] -= result[4 * row + column] * m[4 * column + 3];
    }
  }
  return result;
}

/// The world's direction of an axis, as a unit vector.
inline std::array<double, 3> axis_of(Affine const& m, int axis) {
  double const norm = std::hypot(m[axis], m[4 + axis], m[8 + axis]);
  return {m[axis] / norm, m[4 + axis] / norm, m[8 + axis] / norm};
}

/// Within a micrometre, which allows for headers that store floats or quaternions.
inline bool nearly_equal(Affine const& a, Affine const& b) {
  for (int i = 0; i < 12; ++i) {
    if (!(std::abs(a[i] - b[i]) <= 1e-3)) return false;
  }
  return true;
}

/// As many, and as large.
inline bool same_voxels(ImageGrid const& a, ImageGrid const& b) {
  return a.size == b.size && nearly_equal(scaling(a.voxel_size, 0), scaling(b.voxel_size, 0));
}

/// Such as "has ...; expected the grid of NAME, ...", or nothing if they agree. Without `placed`,
/// the affine does not count.
std::string describe_difference(ImageGrid const& grid, std::string const& name,
                                ImageGrid const& expected, bool placed);

}  // namespace kernos::detail

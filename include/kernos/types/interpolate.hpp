#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace kernos {

/// Regular cells. Each member lists x, y and, in 3D, z. Cell i of an axis lies at
/// origin + (first + i + 0.5) * step, and arrays have the shape [ny, nx] or [nz, ny, nx].
struct Grid {
  std::vector<double> origin;
  std::vector<double> step;
  std::vector<std::int64_t> size;
  /// Makes this a part of a larger grid, with the very same coordinates. Empty means zeros.
  std::vector<std::int64_t> first{};
};

/// As targets: the sources themselves, each without its own index among its neighbours.
struct LeaveOneOut {};

/// Distances are arcs of great circles, in the unit of the radius.
struct Sphere {
  double radius = 6371008.8;  ///< the Earth's mean, in metres
};

/// Sources rank by (squared distance, index), and the first k within the radius are taken.
struct NeighborOptions {
  int k = 12;
  double radius = std::numeric_limits<double>::infinity();
  int max_per_quadrant = 0;  ///< only so many of each quadrant round a target rank; 0 is all
};

struct InterpolateOptions {
  int k = 12;  ///< 0 takes every source within the radius
  double radius = std::numeric_limits<double>::infinity();
  /// A neighbour weighs 1 / (distance^2 + smoothing^2)^(power / 2).
  double power = 2;
  double smoothing = 0;
  int min_count = 0;         ///< a target with fewer neighbours gets no data
  int max_per_quadrant = 0;  ///< only so many of each quadrant round a target rank; 0 is all
  int min_per_quadrant = 0;  ///< a quadrant with fewer within the radius gives no data
  /// A source whose distance^2 + smoothing^2 is below this gives its value outright.
  double hit_tolerance = 1e-13;
  /// Marks missing inputs, as NaN does, and targets without a result. For classes NaN means that
  /// no input is missing, and such targets get the lowest int32.
  double nodata = std::numeric_limits<double>::quiet_NaN();
};

/// Of predicted - measured, over the `count` points that have both; NaN if there are none.
struct PredictionErrors {
  double rmse, mae, bias;
  std::int64_t count;
};

/// Every k, of 1 or more, is tried with every power.
struct IdwSweep {
  std::vector<int> k;
  std::vector<double> power;
};

}  // namespace kernos

#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include <kernos/detail/option.hpp>

namespace kernos {

/// A regular grid of cells. Each member lists x, y and, in 3D, z. Arrays on it have the shape
/// [ny, nx] or [nz, ny, nx]. Cell i of an axis lies at `origin + (first + i + 0.5) * step`.
struct Grid {
  std::vector<double> origin;      ///< The outer corner of cell 0.
  std::vector<double> step;        ///< From one cell to the next.
  std::vector<std::int64_t> size;  ///< The number of cells.
  /// Makes this a part of a larger grid, with exactly the same coordinates, for working in batches.
  /// Empty means zeros.
  std::vector<std::int64_t> first{};

  bool operator==(Grid const&) const = default;
};

/// Makes the sources themselves the targets, each without itself among its neighbours.
struct LeaveOneOut {};

/// Distances are arcs of great circles, in the unit of the radius.
struct Sphere {
  double radius = 6371008.8;  ///< By default the Earth's mean radius, in metres.
};

/// Space that repeats. Each source counts once, at its nearest image, and may lie in any copy of
/// the box.
struct PeriodicBox {
  /// The period along x, y and in 3D z, or one for all. An axis with 0 does not repeat.
  std::vector<double> boxsize;
};

/// How distances are measured: by default in flat space without bounds.
struct Metric {
  // NOLINTBEGIN(google-explicit-constructor)
  Metric() = default;
  /// Measures on a sphere.
  Metric(Sphere const& on) : sphere(on) {}
  /// Measures on the sphere if there is one, and else in flat space.
  Metric(std::optional<Sphere> const& on) : sphere(on) {}
  /// Measures in flat space.
  Metric(std::nullopt_t /*flat*/) {}
  /// Measures in a periodic box.
  Metric(PeriodicBox const& box) : boxsize(box.boxsize) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<Sphere> sphere;  ///< The sphere, if there is one.
  std::vector<double> boxsize;   ///< As PeriodicBox::boxsize; empty if space does not repeat.
};

/// How the neighbours' values make a target's.
enum class Weighting {
  idw,     ///< Their inverse-distance mean.
  linear,  ///< The plane that fits them best under those weights; `idw` if they are degenerate.
};

/// The options of a search. Sources rank by their squared distance and then by their index, and the
/// first k within the radius are taken.
struct NeighborOptions {
  KERNOS_OPTION(int, k, 12, "Neighbours to list", .least = 1);
  KERNOS_OPTION(double, radius, detail::unlimited, "The farthest that a neighbour may be",
                .least = 0, .most = detail::unlimited);
  KERNOS_OPTION(int, max_per_quadrant, 0, "The most neighbours from one quadrant; 0 is any number",
                .least = 0);
};

/// The options of an interpolation. Neighbours rank as in NeighborOptions, and each has the weight
/// `1 / (distance^2 + smoothing^2)^(power / 2)`.
struct InterpolateOptions {
  KERNOS_OPTION(int, k, 12, "Neighbours to take; 0 is all within the radius", .least = 0);
  KERNOS_OPTION(double, radius, detail::unlimited, "The farthest that a neighbour may be",
                .least = 0, .most = detail::unlimited);
  KERNOS_OPTION(double, power, 2, "Weights fall as distance to this power", .least = 0);
  KERNOS_OPTION(double, smoothing, 0, "A length added to each distance, in quadrature", .least = 0);
  KERNOS_OPTION(int, min_count, 0, "Fewer neighbours give no data", .least = 0);
  KERNOS_OPTION(int, max_per_quadrant, 0, "The most neighbours from one quadrant; 0 is any number",
                .least = 0);
  KERNOS_OPTION(int, min_per_quadrant, 0, "A quadrant with fewer within the radius gives no data",
                .least = 0);
  /// The default is there only to keep the weights finite, and so suits any unit.
  KERNOS_OPTION(double, hit_tolerance, 1e-100,
                "A source whose distance^2 + smoothing^2 is below this gives its value outright",
                .least = 1e-100, .most = detail::unlimited);
  /// For classes NaN means that no input is missing, and a target without a result then gets the
  /// lowest int32.
  KERNOS_OPTION(double, nodata, std::numeric_limits<double>::quiet_NaN(),
                "Marks missing inputs, as NaN does, and targets without a result",
                .checked = false);
  KERNOS_OPTION(
      std::optional<double>, output_nodata, {},
      "Marks targets without a result, and leaves inputs of this value alone (default: nodata)",
      .checked = false);
};

/// Statistics of `predicted - measured`. They are NaN if no point has both.
struct PredictionErrors {
  double rmse,         ///< The root of the mean square.
      mae,             ///< The mean of the absolute values.
      bias;            ///< The mean.
  std::int64_t count;  ///< The number of points that have both.
};

/// What cross_validate() tries: every k with every power.
struct IdwSweep {
  std::vector<int> k;         ///< The numbers of neighbours, each 1 or more.
  std::vector<double> power;  ///< The powers.
};

/// Returns the north-up grid of square cells that covers a box, whose corners are given as x, y and
/// in 3D z. Throws OptionError for a resolution that is not positive or gives more than
/// `max_cells`, and DataError for an empty box.
Grid covering_grid(std::vector<double> const& low, std::vector<double> const& high,
                   double resolution, double max_cells = 1e10);

}  // namespace kernos

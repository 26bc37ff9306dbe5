#pragma once

// Where the sources and targets of a run lie.

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// The options that say where the targets are.
struct TargetOptions {
  Grid grid;
  std::optional<double> resolution;
  std::string like, points;
  bool leave_one_out = false, fill = false;
  double max_cells = 1e10;

  void declare(Options& options);
  /// Checks what it can before the sources are read.
  void check() const;
  bool may_be_grid() const { return points.empty(); }
  /// May give the sources the reference system of a raster that the targets are like.
  Targets place(io::PointCloud& sources, Extent const& extent,
                io::PointRequest const& request) const;
};

/// Throws if the sources cannot be longitudes and latitudes.
void check_sphere(io::PointCloud const& sources, Extent const& extent);

bool looks_like_degrees(io::PointCloud const& sources, Extent const& extent);

}  // namespace kernos::cli::interpolate

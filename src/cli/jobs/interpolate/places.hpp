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
  /// May give the sources the reference system of the targets' file. `holders` are the ranks that
  /// have a part of the sources each.
  Targets place(io::PointCloud& sources, Extent const& extent, io::PointRequest const& request,
                bool on_plane, Ranks& holders) const;
};

}  // namespace kernos::cli::interpolate

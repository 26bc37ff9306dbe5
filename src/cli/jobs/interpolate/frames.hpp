#pragma once

// Brings sources and targets into one frame, which is the sources', and chooses how to measure in
// it.

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

inline bool is_earth(Sphere const& sphere) { return sphere.radius == Sphere{}.radius; }

struct FrameOptions {
  std::string crs;
  std::optional<std::int64_t> epsg;
  bool on_sphere = false, on_plane = false;
  Sphere sphere;

  void declare(Options& options);
  /// Checks what it can before the sources are read, and returns the system that the user gave.
  io::Crs check() const;

  /// Gives the sources that system, unless their file contradicts it.
  void settle_crs(io::PointCloud& sources, io::Crs const& given, Extent const& extent) const;
  /// Once the targets have had their say on the system.
  std::optional<Sphere> sphere_for(Job const& job, Extent const& extent) const;
};

/// For targets from the file `name`, which have their layout: sets their grid or their points.
/// Either side lends its system to the other if that has none. Throws if they are plainly not in
/// one place.
void bring_together(io::PointCloud& sources, Extent const& extent, Targets& targets,
                    std::string const& name);

}  // namespace kernos::cli::interpolate

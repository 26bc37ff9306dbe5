#pragma once

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// A job's sources, indexed on a back end.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Fills those of the strip's arrays that are given. Collective, if the sources are a part.
  virtual void solve(Strip const& strip) const = 0;
  /// Of leave-one-out values.
  virtual std::vector<PredictionErrors> errors(Array const& predicted) const = 0;
  virtual std::vector<PredictionErrors> sweep(IdwSweep const& settings) const = 0;
};

/// The job must outlive it.
std::unique_ptr<Engine> start_engine(std::string const& backend, Job const& job, Ranks& ranks);

/// Throws what the library would for these options, and needs no Kokkos to be running.
void check_options(Method method, InterpolateOptions const& options);

/// The same for a grid. Returns the shape of its arrays.
Shape check_grid(Grid const& grid, int dims);

}  // namespace kernos::cli::interpolate

#pragma once

#include "cli/jobs/interpolate/engine.hpp"

namespace kernos::cli::interpolate {

/// Computes a job's result strip by strip, so that it may exceed memory. Ranks take the strips in
/// turn.
class Strips {
 public:
  using Sink = std::function<void(Strip const&)>;

  Strips(Run& run, Job const& job, Engine const& engine) : run_(run), job_(job), engine_(engine) {}

  /// Hands over this rank's strips. All ranks get equally many, at least one; some may be empty.
  void each_own(Sink const& sink);
  /// Hands rank 0 the strips of all ranks, in order.
  void each(Sink const& sink);
  /// Computes one block of it.
  Strip solve(Shape const& start, Shape const& shape);

  /// The shape of the arrays for a block of targets.
  Shape with_own_axes(Shape targets, std::int64_t fields, std::int64_t k) const;

  /// Arrays of the right kinds for a block of targets.
  Strip room_for(Shape const& start, Shape const& shape) const;

  /// Targets whose first field got no data, or whose list is empty.
  std::int64_t empty_targets = 0;
  /// For leave-one-out: each field's errors, or the share of the classes that came out right.
  std::vector<PredictionErrors> errors;
  std::optional<double> accuracy;

 private:
  void keep_valid_cells(Strip const& strip) const;
  void tally(Strip const& strip);

  Run& run_;
  Job const& job_;
  Engine const& engine_;
};

}  // namespace kernos::cli::interpolate

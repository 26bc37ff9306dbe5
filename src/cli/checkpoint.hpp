#pragma once

#include "cli/run.hpp"

namespace kernos::cli {

/// The work that a long job has done, with the options and the checksums of the inputs that it came
/// from.
class Checkpoint {
 public:
  /// Checks the file before the work starts. Without --checkpoint, this object does nothing.
  explicit Checkpoint(Run& run);

  bool enabled() const { return !file_.empty(); }

  /// Calls load(state) if there is something to resume. Refuses other options or inputs.
  void resume(std::function<void(io::Hdf5 const&)> const& load);

  /// Calls save(state) if a checkpoint is due.
  void offer(std::function<void(io::Hdf5 const&)> const& save);

 private:
  Run& run_;
  io::Path file_;
  std::map<std::string, std::string> origin_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace kernos::cli

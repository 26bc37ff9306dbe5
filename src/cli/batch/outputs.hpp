#pragma once

#include <set>

#include "cli/batch/output.hpp"

namespace kernos::cli {

/// The files that a run writes. They take their places together, and none replaces an input.
class Outputs {
 public:
  /// `inputs` must include all that they draw on. A rank that does not `own` the files gets only
  /// their names.
  Outputs(std::vector<io::Location> inputs, bool force, bool own);

  /// Throws if the file is an input, or another output.
  void claim(io::Location const& output);
  /// Adds to the inputs, and throws if one of these is an output already.
  void protect(std::vector<io::Path> const& files);
  Output& add(io::Location const& location);
  /// The folder is made if need be, and removed again on failure.
  Output& add_in_folder(io::Path const& folder, std::string const& name);

  void flush(int threads) const;
  /// Renames them all, once they are flushed.
  void take_places() const;

 private:
  Output& add(io::Location const& location, Output::Place place);

  std::vector<io::Location> inputs_;
  bool force_, own_;
  std::set<io::Path> claimed_, folders_;
  std::list<Output> newest_first_;  // so that a folder is empty before the one that made it goes
};

}  // namespace kernos::cli

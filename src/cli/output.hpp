#pragma once

#include <functional>
#include <optional>

#include "cli/output_lock.hpp"
#include "io/hdf5.hpp"

namespace kernos::cli {

/// Removes the unfinished outputs when a signal ends the program.
void clean_up_on_signals();

/// A result file: checked at once, written beside its place, and renamed by commit().
class Output {
 public:
  /// With `new_folder`, the file's folder is made if need be, and removed again on failure.
  Output(io::Location location, bool force, bool new_folder = false);
  /// The name alone, on a rank that does not own the file.
  explicit Output(io::Location location) : location_(std::move(location)) {}
  Output(Output const&) = delete;
  Output& operator=(Output const&) = delete;
  ~Output();

  io::Location const& location() const { return location_; }
  bool is_hdf5() const { return io::has_hdf5_extension(location_.file); }
  io::PendingFile const& file() const { return *pending_; }

  /// Calls fill(group). A named group is added to a copy of the file, if that exists.
  void write_hdf5(std::function<void(io::Hdf5 const&)> const& fill) const;
  /// The same, to add to what has been written.
  void amend_hdf5(std::function<void(io::Hdf5 const&)> const& fill) const;
  void commit() { pending_->commit(); }

 private:
  /// Removes them again if they stay empty.
  struct MadeFolders {
    std::vector<io::Path> innermost_first;
    ~MadeFolders();
  };

  io::Location location_;
  MadeFolders made_;
  std::optional<OutputLock> lock_;
  std::unique_ptr<io::PendingFile> pending_;
};

}  // namespace kernos::cli

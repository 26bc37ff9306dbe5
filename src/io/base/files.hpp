#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "io/base/names.hpp"

namespace kernos::io {

using Path = std::filesystem::path;

/// Throws a FileError that begins with the file's name, unless the condition holds.
template <class... Parts>
void require_in(Path const& file, bool condition, Parts const&... parts) {
  if (!condition) throw FileError(concat(file.string(), ": ", parts...));
}

/// Calls a reader, and puts the file's name before an error about its content that lacks it.
template <class Read>
auto naming_file(Path const& file, Read const& read) {
  try {
    return read();
  } catch (FileError const&) {
    throw;
  } catch (OptionError const&) {
    throw;
  } catch (MemoryError const& error) {
    throw MemoryError(concat(file.string(), ": ", error.what()));
  } catch (Error const& error) {
    throw FileError(concat(file.string(), ": ", without_call(error.what())));
  }
}

/// In lower case, with the dot; ".nii.gz" counts as one.
std::string extension_of(Path const& file);

/// Whether an output of that name is a folder.
inline bool is_store(Path const& file) { return extension_of(file) == ".zarr"; }

/// Opens for binary reading, or says why it cannot.
std::ifstream open_input(Path const& file);

std::string read_file(Path const& file);

/// The file that a symbolic link names, whether it exists or not; any other file is itself.
Path behind_links(Path file);

/// Makes the names in a folder outlast a power cut, where the file system can.
void flush_folder(Path const& folder);

/// A file that is written under another name beside its place, and vanishes unless committed. It
/// replaces what a link names, not the link, and keeps the old file's permissions. A Zarr store is
/// a folder instead.
class PendingFile {
 public:
  explicit PendingFile(Path target);
  PendingFile(PendingFile const&) = delete;
  PendingFile& operator=(PendingFile const&) = delete;
  ~PendingFile();

  Path const& path() const { return temporary_; }
  Path const& target() const { return target_; }
  void write(std::string const& content) const;
  /// Takes the disk space for the file's present length, so that a full disk shows now.
  void reserve_space() const;
  /// Flushes the file to the disk and renames it.
  void commit() const;
  /// Its two steps, for files that take their places together.
  void flush() const;
  void take_place() const;
  /// As take_place(), but returns false instead of replacing a file.
  bool take_free_place() const;

 private:
  Path target_, place_, temporary_;
};

}  // namespace kernos::io

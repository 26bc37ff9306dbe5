#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "io/array.hpp"

namespace kernos::io {

using Path = std::filesystem::path;

/// Throws a FileError that begins with the file's name, unless the condition holds.
template <class... Parts>
void require_in(Path const& file, bool condition, Parts const&... parts) {
  if (!condition) throw FileError(concat(file.string(), ": ", parts...));
}

/// Calls a reader, and puts the file's name before an Error that lacks it, such as that of an Array
/// too large for memory.
template <class Read>
auto naming_file(Path const& file, Read const& read) {
  try {
    return read();
  } catch (FileError const&) {
    throw;
  } catch (Error const& error) {
    throw FileError(concat(file.string(), ": ", error.what()));
  }
}

std::string lower_case(std::string text);

/// In lower case, with the dot; ".nii.gz" counts as one.
std::string extension_of(Path const& file);

/// Opens for binary reading, or says why it cannot.
std::ifstream open_input(Path const& file);

std::string read_file(Path const& file);

/// A file that is written under another name beside its place, and vanishes unless committed.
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
  void commit();

 private:
  Path target_, temporary_;
};

}  // namespace kernos::io

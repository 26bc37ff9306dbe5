#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/share.hpp"
#include "io/files.hpp"

namespace kernos::io {

/// A file, and perhaps an object in it: "FILE.h5:/path".
struct Location {
  Path file;
  std::string path;  // empty if none was named

  static Location parse(std::string const& text);
};

bool has_hdf5_extension(Path const& file);

struct DatasetInfo {
  std::string path;
  Shape shape;
  std::optional<ScalarType> type;  // none unless it holds numbers
};

/// A group or a dataset of an open HDF5 file. Every fault is a FileError that names the place.
class Hdf5 {
 public:
  static Hdf5 open(Path const& file);
  static Hdf5 open(Location const& location) {
    return open(location.file).at(location.path.empty() ? "/" : location.path);
  }
  /// Messages name the pending file's target. With `keep`, it starts as a copy of that.
  static Hdf5 create(PendingFile const& file, bool keep = false);
  /// Opens a file to write more into it. `access` is an HDF5 property list.
  static Hdf5 amend(Path const& file, Path const& shown_name, std::int64_t access = 0);

  /// As "FILE:/path".
  std::string name() const;
  bool has(std::string const& path) const;
  Hdf5 at(std::string const& path) const;
  bool is_dataset() const;
  DatasetInfo info() const;
  /// All the datasets at or below this object.
  std::vector<DatasetInfo> datasets() const;

  /// The whole dataset, in its own type unless one is given.
  Array read(std::optional<ScalarType> type = {}) const;

  template <class T>
  std::vector<T> read_vector(std::string const& path) const {
    auto const array = at(path).read(detail::scalar_type_of<T>());
    return {array.template as<T>().begin(), array.template as<T>().end()};
  }

  /// Those elements of a dataset, which lie from `start` on.
  Array read_block(Shape const& start, Shape const& shape, ScalarType type) const;
  /// Those along its first axis, in its own type unless one is given.
  Array read_rows(detail::Interval rows, std::optional<ScalarType> type = {}) const;
  /// Whether this is a dataset of strings, of fixed or variable length.
  bool holds_text() const;
  std::vector<std::string> read_text() const;
  Hdf5 write_text(std::string const& path, std::vector<std::string> const& texts) const;

  std::vector<std::string> attribute_names() const;
  /// Numbers or text; lists of text come joined by commas.
  std::optional<Value> attribute(std::string const& key) const;
  /// An attribute that must be one number.
  double number(std::string const& key) const;

  /// Replaces whatever is at the path.
  Hdf5 create_group(std::string const& path) const;
  Hdf5 write(std::string const& path, ArrayRef const& array) const;

  template <class T>
  Hdf5 write(std::string const& path, std::vector<T> const& values) const {
    return write(path, detail::row_major_ref(values.data(), {std::ssize(values)}));
  }

  /// A dataset that write_block() is to fill.
  Hdf5 create_dataset(std::string const& path, ScalarType type, Shape const& shape) const;
  /// Writes a row-major array of this dataset's rank into it, from the element at `start`.
  void write_block(Shape const& start, ArrayRef const& block) const;

  void set(std::string const& key, Value const& value) const;

  /// Says what the group holds, and by which versions of the format and of Kernos.
  void stamp(std::string const& format, std::int64_t version) const;
  /// Refuses other content, and versions newer than `newest`.
  void require_format(std::string const& format, std::int64_t newest) const;

  /// Reports a full disk, which closing a file would hide.
  void flush() const;

 private:
  using Id = std::shared_ptr<std::int64_t>;
  Hdf5(Id id, Path file, std::string path)
      : id_(std::move(id)), file_(std::move(file)), path_(std::move(path)) {}
  Hdf5 child(std::int64_t id, std::string const& path, char const* failure) const;

  Id id_;
  Path file_;
  std::string path_;
};

/// The dataset that "FILE.h5:/path" names. If that is a group, or no path is given, it is the only
/// dataset of numbers there whose rank lies in [min_rank, max_rank].
Hdf5 find_dataset(std::string const& location, int min_rank, int max_rank);

}  // namespace kernos::io

#pragma once

// What the HDF5 sources share of its C interface.

#include <functional>
#include <mutex>

#include <hdf5.h>

#include "io/hdf5/hdf5.hpp"

namespace kernos::io {

static_assert(std::is_same_v<hid_t, std::int64_t>, "HDF5 1.10 or later is needed");

/// Owns any HDF5 identifier.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle const&) = delete;
  Handle& operator=(Handle const&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

/// Access properties that also serve where the file cannot be locked; see hdf5_locks.hpp.
struct FileAccess : Handle {
  explicit FileAccess(Path const& file);
};

/// UTF-8 of any length.
struct TextType : Handle {
  TextType() : Handle(H5Tcopy(H5T_C_S1)) {
    H5Tset_size(*this, H5T_VARIABLE);
    H5Tset_cset(*this, H5T_CSET_UTF8);
  }
};

/// Strings of a stored type, which read(buffer) is to fetch.
std::vector<std::string> read_strings(hid_t type, std::size_t count,
                                      std::function<void(void*)> const& read);

/// Held round every call. HDF5 is seldom built to be thread-safe, so this lets in one thread at a
/// time. It also keeps HDF5 from printing errors, and then gives the host code its handler back.
class LibraryCalls {
 public:
  LibraryCalls() {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  LibraryCalls(LibraryCalls const&) = delete;
  LibraryCalls& operator=(LibraryCalls const&) = delete;
  ~LibraryCalls() { H5Eset_auto2(H5E_DEFAULT, handler_, data_); }

 private:
  static inline std::recursive_mutex mutex;
  std::lock_guard<std::recursive_mutex> lock_{mutex};
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
};

/// Where a block lies in memory, and in its dataset.
struct Selection {
  Selection(hid_t dataset, Shape const& start, Shape const& shape);

  std::vector<hsize_t> extents;
  Handle memory, stored;
};

struct Filter {
  H5Z_filter_t id;
  std::string name;
};

/// Those in a dataset's creation properties, in the order that they were applied.
std::vector<Filter> filters_of(hid_t layout);

Shape stored_shape(hid_t dataset);

/// The size of an object's file.
hsize_t file_bytes(hid_t object);

/// The descriptor of an object's file if it was opened in that mode with the plain driver, or -1.
/// On a file of several ranks it would be collective.
int descriptor_of(hid_t object, unsigned mode);

/// Throws a FileError with HDF5's own reason if the status is negative.
void check_hdf5(std::int64_t status, std::string const& place, char const* failure);

hid_t native_type(ScalarType type);

/// Whether it is the bool of h5py or PyTables.
bool is_flag(hid_t stored);

/// The type in which a stored one is read; none unless it is a number or an enumeration.
std::optional<ScalarType> scalar_type(hid_t stored);

}  // namespace kernos::io

#include "io/hdf5/hdf5_locks.hpp"

#include <cerrno>
#include <cstdlib>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/hdf5/hdf5_handles.hpp"

namespace kernos::io {
namespace {

bool is_replaced = false;

enum class Lock { free, held, unsupported };

Lock try_lock(Path const& file) {
  int const descriptor = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return Lock::free;  // HDF5 will give the reason
  int const error = flock(descriptor, LOCK_SH | LOCK_NB) == 0 ? 0 : errno;
  close(descriptor);
  return error == 0 ? Lock::free : error == EWOULDBLOCK ? Lock::held : Lock::unsupported;
}

}  // namespace

FileAccess::FileAccess([[maybe_unused]] Path const& file) : Handle(H5Pcreate(H5P_FILE_ACCESS)) {
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  if (!is_replaced && try_lock(file) == Lock::unsupported) H5Pset_file_locking(*this, false, true);
#endif
}

void replace_hdf5_locks() {
  char const* const variable = "HDF5_USE_FILE_LOCKING";
  if (std::getenv(variable) == nullptr) is_replaced = setenv(variable, "FALSE", 0) == 0;
}

void require_no_writer(Path const& file) {
  require_in(file, !is_replaced || try_lock(file) != Lock::held,
             "cannot be read as HDF5: another program has it open for writing; close it there");
}

}  // namespace kernos::io

#include "io/base/lazy_library.hpp"

#include <dlfcn.h>

#include "io/base/files.hpp"

namespace kernos::io {

LazyLibrary::LazyLibrary(std::string title, char const* file)
    : title_(std::move(title)), handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
  // On another machine, the loader's own search may find it.
  if (handle_ == nullptr) handle_ = dlopen(Path(file).filename().c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle_ == nullptr)
    throw Error(concat(title_, " is needed, but cannot be loaded: ", dlerror()));
}

void* LazyLibrary::symbol(char const* name) const {
  void* const found = dlsym(handle_, name);
  require<Error>(found != nullptr, "the ", title_, " that was loaded lacks ", name);
  return found;
}

}  // namespace kernos::io

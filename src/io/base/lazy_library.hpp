#pragma once

// GDAL and netCDF bring a hundred shared libraries, which take several times as long to load as
// the rest of a small job. So they are not linked, but opened when a file first needs them.

#include <string>

namespace kernos::io {

class LazyLibrary {
 public:
  /// Throws an Error if the file that the build found cannot be loaded.
  LazyLibrary(std::string title, char const* file);

  void* symbol(char const* name) const;

 private:
  std::string title_;
  void* handle_;
};

}  // namespace kernos::io

/// A function of the LazyLibrary that `library()` returns, with the type that its header declares.
#define KERNOS_FROM(library, function)                                        \
  ([] {                                                                       \
    static auto const found =                                                 \
        reinterpret_cast<decltype(&::function)>(library().symbol(#function)); \
    return found;                                                             \
  }())

#pragma once

#include <string>

#include <kernos/config.hpp>

namespace kernos {

/// Of the library that is linked. config.hpp has the same for the headers, as macros.
struct BuildInfo {
  std::string version;
  std::string commit;   ///< when it was configured; empty outside a git checkout
  std::string options;  ///< those of CMake that were on, such as "IO+MPI+TIFF"
  std::string kokkos_version;
};

BuildInfo build_info();

}  // namespace kernos

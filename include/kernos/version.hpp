#pragma once

#include <string>

#include <kernos/config.hpp>

namespace kernos {

/// How the linked library was built. `kernos/config.hpp` says the same of the headers, in macros.
struct BuildInfo {
  std::string version;         ///< Kernos's version, as major.minor.patch.
  std::string commit;          ///< The commit that was configured; empty outside a git checkout.
  std::string options;         ///< The CMake options that were on, such as "IO+MPI+TIFF".
  std::string kokkos_version;  ///< The version of Kokkos.
};

/// Describes the library that is linked.
BuildInfo build_info();

}  // namespace kernos

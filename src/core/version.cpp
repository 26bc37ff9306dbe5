#include <kernos/version.hpp>

namespace kernos {

BuildInfo build_info() {
  return {KERNOS_VERSION, KERNOS_BUILD_COMMIT, KERNOS_BUILD_OPTIONS, KERNOS_BUILD_KOKKOS};
}

}  // namespace kernos

cmake_minimum_required(VERSION 3.22)
project(Kernos VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Labelling, interpolation, matching, forests and tractography on Kokkos")

include(CMakeDependentOption)
option(Kernos_ENABLE_IO "Build Kernos::io, which needs HDF5" ON)
cmake_dependent_option(Kernos_ENABLE_NIFTI "Read NIfTI images" ON Kernos_ENABLE_IO OFF)
cmake_dependent_option(Kernos_ENABLE_PNG "Write PNG pictures" ON Kernos_ENABLE_IO OFF)
cmake_dependent_option(Kernos_ENABLE_COMMAND "Build the kernos command" ON Kernos_ENABLE_IO OFF)
option(Kernos_STATIC_FORMATS "Link HDF5 and the other format libraries statically" OFF)
option(Kernos_ENABLE_TESTS "Build the tests" OFF)
cmake_dependent_option(Kernos_ENABLE_BENCHMARKS "Build the benchmarks" OFF Kernos_ENABLE_IO OFF)
cmake_dependent_option(Kernos_ENABLE_PEERS "Build the nanoflann peer" OFF Kernos_ENABLE_BENCHMARKS OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Kokkos REQUIRED)
find_package(KokkosKernels REQUIRED)
if((Kokkos_ENABLE_CUDA OR Kokkos_ENABLE_HIP) AND Kokkos_VERSION VERSION_LESS 4.3)
  message(FATAL_ERROR "GPU builds need Kokkos 4.3 or later, but ${Kokkos_VERSION} was found")
endif()

if(Kernos_ENABLE_IO)
  enable_language(C)  # FindHDF5 fails without it
endif()

include(src/cmake/Settings.cmake)
add_subdirectory(src)
if(Kernos_ENABLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(Kernos_ENABLE_BENCHMARKS)
  add_subdirectory(perf)
endif()

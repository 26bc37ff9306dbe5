find_package(benchmark REQUIRED)

add_executable(kernos_benchmarks benchmarks.cpp
  commit_benchmarks.cpp forest_benchmarks.cpp interpolate_benchmarks.cpp label_benchmarks.cpp
  match_benchmarks.cpp)
kernos_kernel_settings(kernos_benchmarks)
target_link_libraries(kernos_benchmarks PRIVATE Kernos::io Kernos::kernos benchmark::benchmark)

if(Kernos_ENABLE_PEERS)
  find_path(NANOFLANN_INCLUDE_DIR nanoflann.hpp REQUIRED)
  add_library(nanoflann_peer MODULE nanoflann_peer.cpp)
  target_compile_features(nanoflann_peer PRIVATE cxx_std_20)
  target_include_directories(nanoflann_peer SYSTEM PRIVATE ${NANOFLANN_INCLUDE_DIR})
  set_target_properties(nanoflann_peer PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

if(Kernos_ENABLE_PEERS AND Kernos_ENABLE_PYTHON AND Kernos_ENABLE_C)
  add_library(call_cost MODULE call_cost.cpp)
  kernos_kernel_settings(call_cost)
  target_link_libraries(call_cost PRIVATE Kernos::kernos Kernos::c)
  target_link_options(call_cost PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(call_cost PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

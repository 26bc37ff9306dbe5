# What every target of the project shares: the language, the warnings and the private headers.
function(kernos_common_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # A fused multiply-add rounds differently, and back ends must agree to the bit. Kernels that
  # can afford one ask for it by name.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno)
endfunction()

# For a target whose sources include no Kokkos. They stay away from nvcc, which cannot compile fmt.
function(kernos_settings target)
  kernos_common_settings(${target})
  if(CMAKE_CXX_COMPILER MATCHES "nvcc_wrapper$")
    target_compile_options(${target} PRIVATE --host-only)
  endif()
endfunction()

# For a target whose sources include Kokkos and so may pass through nvcc.
function(kernos_kernel_settings target)
  kernos_common_settings(${target})
  if(Kokkos_ENABLE_CUDA AND Kokkos_CXX_COMPILER_ID STREQUAL "NVIDIA")
    target_compile_options(${target} PRIVATE --fmad=false --expt-relaxed-constexpr)
  endif()
endfunction()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/PkgConfig.cmake)

set(Kernos_INSTALL_CMAKEDIR ${CMAKE_INSTALL_LIBDIR}/cmake/Kernos)
set(Kernos_ORIGIN $ORIGIN)
if(APPLE)
  set(Kernos_ORIGIN @loader_path)
endif()

# Makes a library Kernos::<component>, here and in the installed package.
function(kernos_install target component)
  add_library(Kernos::${component} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${component}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH ${Kernos_ORIGIN} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT Kernos-${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT Kernos-${component} NAMESPACE Kernos:: DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  set_property(GLOBAL APPEND PROPERTY Kernos_COMPONENTS ${component})
endfunction()

# The Kokkos that ./quickstart builds is static and lies in the build tree, so an install takes a
# copy of it. Any other Kokkos stays where its owner put it.
macro(kernos_locate_kokkos)
  set(kokkos_dir "${Kokkos_DIR}")
  set(kokkos_kernels_dir "${KokkosKernels_DIR}")
  cmake_path(SET prefix NORMALIZE "${Kokkos_DIR}/../../..")
  string(REGEX REPLACE "/$" "" prefix "${prefix}")
  if(EXISTS "${prefix}/built-for-kernos")
    set(Kernos_BUNDLED_KOKKOS "${prefix}")
    install(DIRECTORY "${prefix}/" DESTINATION ${CMAKE_INSTALL_LIBDIR}/kernos/kokkos
      USE_SOURCE_PERMISSIONS)
    foreach(variable kokkos_dir kokkos_kernels_dir)
      string(REPLACE "${prefix}" "\${CMAKE_CURRENT_LIST_DIR}/../../kernos/kokkos"
        ${variable} "${${variable}}")
    endforeach()
  endif()
endmacro()

# After the last kernos_install().
function(kernos_install_package)
  kernos_locate_kokkos()
  get_property(Kernos_COMPONENTS GLOBAL PROPERTY Kernos_COMPONENTS)
  configure_package_config_file(src/cmake/KernosConfig.cmake.in KernosConfig.cmake
    INSTALL_DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  write_basic_package_version_file(KernosConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/KernosConfig.cmake ${PROJECT_BINARY_DIR}/KernosConfigVersion.cmake
    src/cmake/KernosKokkos.cmake DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  if(Kernos_ENABLE_C AND PROJECT_IS_TOP_LEVEL)
    kernos_install_pkg_config()
  endif()
  install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
  install(FILES LICENSE README.md CHANGELOG.md CITATION.cff TYPE DOC)
  install(DIRECTORY docs examples inputs TYPE DOC)
endfunction()

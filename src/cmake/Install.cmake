include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(Kernos_INSTALL_CMAKEDIR ${CMAKE_INSTALL_LIBDIR}/cmake/Kernos)

# Makes a library Kernos::<component>, here and in the installed package.
function(kernos_install target component)
  add_library(Kernos::${component} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${component}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} EXPORT Kernos-${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT Kernos-${component} NAMESPACE Kernos:: DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  set_property(GLOBAL APPEND PROPERTY Kernos_COMPONENTS ${component})
endfunction()

# After the last kernos_install().
function(kernos_install_package)
  get_property(Kernos_COMPONENTS GLOBAL PROPERTY Kernos_COMPONENTS)
  configure_package_config_file(src/cmake/KernosConfig.cmake.in KernosConfig.cmake
    INSTALL_DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  write_basic_package_version_file(KernosConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/KernosConfig.cmake ${PROJECT_BINARY_DIR}/KernosConfigVersion.cmake
    DESTINATION ${Kernos_INSTALL_CMAKEDIR})
  install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
  install(FILES LICENSE README.md TYPE DOC)
  install(DIRECTORY docs inputs TYPE DOC)
endfunction()

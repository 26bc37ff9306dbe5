if(Kernos_STATIC_FORMATS)
  set(HDF5_USE_STATIC_LIBRARIES ON)
  set(ZLIB_USE_STATIC_LIBS ON)
  list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_STATIC_LIBRARY_SUFFIX})
endif()
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)

add_library(kernos_io
  array.cpp capture.cpp files.cpp forest_model.cpp hdf5.cpp hdf5_attributes.cpp nifti.cpp
  pattern_set.cpp picture.cpp point_cloud.cpp scheme.cpp tck.cpp weights.cpp)
add_library(Kernos::io ALIAS kernos_io)
kernos_settings(kernos_io)
# These sources include no Kokkos, and taking its flags would send them through nvcc.
target_link_libraries(kernos_io INTERFACE $<LINK_ONLY:kernos> PRIVATE HDF5::HDF5 fmt::fmt-header-only)

if(Kernos_ENABLE_NIFTI)
  # Debian's CMake package for this library names wrong paths.
  find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
  find_library(NIFTI_LIBRARY nifti2 REQUIRED)
  find_library(ZNZ_LIBRARY znz REQUIRED)
  target_include_directories(kernos_io SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
  target_compile_definitions(kernos_io PRIVATE HAVE_ZLIB)
  target_link_libraries(kernos_io PRIVATE ${NIFTI_LIBRARY} ${ZNZ_LIBRARY} ZLIB::ZLIB)
endif()
if(Kernos_ENABLE_PNG)
  find_package(PNG REQUIRED)
  target_link_libraries(kernos_io PRIVATE PNG::PNG)
endif()

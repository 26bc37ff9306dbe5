find_package(OpenMP REQUIRED COMPONENTS CXX)
if(Kernos_STATIC_FORMATS)
  set(HDF5_USE_STATIC_LIBRARIES ON)
  set(ZLIB_USE_STATIC_LIBS ON)
  list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_STATIC_LIBRARY_SUFFIX})
endif()
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
if(Kernos_STATIC_FORMATS)
  # FindHDF5 names a static libm, which cannot join a shared C library, and omits what libsz needs.
  get_target_property(hdf5_libraries HDF5::HDF5 INTERFACE_LINK_LIBRARIES)
  list(FILTER hdf5_libraries EXCLUDE REGEX "/libm\\.a$")
  if(hdf5_libraries MATCHES "/libsz\\.a")
    find_library(AEC_LIBRARY aec REQUIRED)
    list(APPEND hdf5_libraries ${AEC_LIBRARY})
  endif()
  set_target_properties(HDF5::HDF5 PROPERTIES INTERFACE_LINK_LIBRARIES "${hdf5_libraries}")
endif()
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)

add_library(kernos_io
  absent_formats.cpp array.cpp capture.cpp columns.cpp crs.cpp csv_writer.cpp files.cpp
  forest_model.cpp hdf5.cpp hdf5_attributes.cpp image_file.cpp las.cpp mapped_file.cpp npy.cpp
  parallel.cpp pattern_set.cpp picture.cpp point_cloud.cpp raw_numbers.cpp scheme.cpp table.cpp
  table_layout.cpp table_numbers.cpp tck.cpp weights.cpp)
target_sources(kernos_io PRIVATE
  channel_model.cpp input_stream.cpp packets.cpp page_html.cpp screen.cpp subtitles.cpp)
add_library(Kernos::io ALIAS kernos_io)
target_sources(kernos_io PRIVATE chart.cpp commit_dictionary.cpp commit_folder.cpp groups.cpp
  number_rows.cpp tractogram.cpp trk.cpp)
kernos_settings(kernos_io)
# These sources include no Kokkos, and taking its flags would send them through nvcc.
target_link_libraries(kernos_io INTERFACE $<LINK_ONLY:kernos>
  PRIVATE HDF5::HDF5 fmt::fmt-header-only OpenMP::OpenMP_CXX)

find_package(nlohmann_json REQUIRED)
target_sources(kernos_io PRIVATE bar_chart.cpp forest_export.cpp hdf5_text.cpp treelite.cpp)
target_link_libraries(kernos_io PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
if(Kernos_ENABLE_ONNX)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
  target_sources(kernos_io PRIVATE onnx.cpp)
  target_include_directories(kernos_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endif()
if(Kernos_ENABLE_NIFTI)
  # Debian's CMake package for this library names wrong paths.
  find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
  find_library(NIFTI_LIBRARY nifti2 REQUIRED)
  find_library(ZNZ_LIBRARY znz REQUIRED)
  target_sources(kernos_io PRIVATE nifti_read.cpp nifti_write.cpp)
  target_include_directories(kernos_io SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
  target_compile_definitions(kernos_io PRIVATE HAVE_ZLIB)
  target_link_libraries(kernos_io PRIVATE ${NIFTI_LIBRARY} ${ZNZ_LIBRARY} ZLIB::ZLIB)
endif()
if(Kernos_ENABLE_PNG)
  find_package(PNG REQUIRED)
  target_sources(kernos_io PRIVATE png.cpp)
  target_link_libraries(kernos_io PRIVATE PNG::PNG)
endif()
if(Kernos_ENABLE_TIFF)
  # Only pkg-config knows which codecs a static libtiff needs.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(TIFF REQUIRED libtiff-4>=4.5 libdeflate)
  set(tiff_libraries ${TIFF_LINK_LIBRARIES})
  if(Kernos_STATIC_FORMATS)
    set(tiff_libraries)
    list(REMOVE_ITEM TIFF_STATIC_LIBRARIES m pthread)  # these belong with the shared C library
    foreach(name IN LISTS TIFF_STATIC_LIBRARIES)
      find_library(TIFF_ARCHIVE_${name} lib${name}.a HINTS ${TIFF_STATIC_LIBRARY_DIRS} REQUIRED)
      list(APPEND tiff_libraries ${TIFF_ARCHIVE_${name}})
    endforeach()
  endif()
  target_sources(kernos_io PRIVATE geotiff_read.cpp geotiff_write.cpp
    tiff_description.cpp tiff_file.cpp tiff_read_page.cpp tiff_stack.cpp tiff_write_page.cpp)
  target_include_directories(kernos_io SYSTEM PRIVATE ${TIFF_INCLUDE_DIRS})
  target_link_libraries(kernos_io PRIVATE ${tiff_libraries})
endif()

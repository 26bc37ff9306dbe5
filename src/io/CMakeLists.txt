find_package(OpenMP REQUIRED COMPONENTS CXX)
if(Kernos_STATIC_FORMATS)
  set(HDF5_USE_STATIC_LIBRARIES ON)
  set(ZLIB_USE_STATIC_LIBS ON)
  list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_STATIC_LIBRARY_SUFFIX})
endif()
if(NOT DEFINED HDF5_PREFER_PARALLEL)
  set(HDF5_PREFER_PARALLEL ${Kernos_ENABLE_MPI})
endif()
# FindHDF5 fails if this is undefined, as it stays where the library is called hdf5_mpich or the like.
if(NOT DEFINED HDF5_C_LIBRARY_hdf5)
  set(HDF5_C_LIBRARY_hdf5 NOTFOUND)
endif()
find_package(HDF5 1.10.3 REQUIRED COMPONENTS C)
get_target_property(hdf5_libraries HDF5::HDF5 INTERFACE_LINK_LIBRARIES)
if(Kernos_STATIC_FORMATS)
  # FindHDF5 names a static libm, which cannot join a shared C library, and omits what libsz needs.
  list(FILTER hdf5_libraries EXCLUDE REGEX "/libm\\.a$")
  if(hdf5_libraries MATCHES "/libsz\\.a")
    find_library(AEC_LIBRARY aec REQUIRED)
    list(APPEND hdf5_libraries ${AEC_LIBRARY})
  endif()
  set_target_properties(HDF5::HDF5 PROPERTIES INTERFACE_LINK_LIBRARIES "${hdf5_libraries}")
endif()
# An HDF5 that CMake built gives targets, not files.
foreach(library IN LISTS hdf5_libraries)
  if(TARGET ${library})
    get_target_property(file ${library} LOCATION)
    list(TRANSFORM hdf5_libraries REPLACE "^${library}$" ${file})
  endif()
endforeach()
if(HDF5_IS_PARALLEL)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  target_link_libraries(HDF5::HDF5 INTERFACE MPI::MPI_CXX)
  list(APPEND hdf5_libraries ${MPI_CXX_LIBRARIES})
elseif(Kernos_ENABLE_MPI)
  message(NOTICE "Kernos: this HDF5 is serial, so rank 0 will write for the other ranks")
endif()
find_package(ZLIB REQUIRED)

add_library(kernos_io
  absent_formats.cpp checkpoint_file.cpp inputs.cpp
  base/boxes.cpp base/bulk.cpp base/chunks.cpp base/codecs.cpp base/deflate.cpp base/files.cpp
  base/input_stream.cpp base/lazy_library.cpp base/mapped_file.cpp base/packing.cpp base/parallel.cpp
  base/gzip_stream.cpp base/raw_numbers.cpp base/scratch_file.cpp base/signatures.cpp
  cf/cf_read.cpp cf/cf_values.cpp cf/cf_write.cpp cf/units.cpp
  forest/dataset.cpp forest/features.cpp forest/forest_export.cpp forest/forest_model.cpp forest/treelite.cpp
  forest/doubts.cpp forest/labelled_cells.cpp
  geo/crs.cpp geo/las.cpp geo/point_cloud.cpp geo/point_group.cpp geo/point_tables.cpp geo/point_tiles.cpp
  geo/reprojected_centres.cpp
  hdf5/hdf5.cpp hdf5/hdf5_attributes.cpp hdf5/hdf5_conventions.cpp hdf5/hdf5_direct.cpp hdf5/hdf5_filters.cpp
  hdf5/hdf5_handles.cpp hdf5/hdf5_links.cpp hdf5/hdf5_locks.cpp hdf5/hdf5_read.cpp
  hdf5/hdf5_shared.cpp hdf5/hdf5_text.cpp hdf5/hdf5_variable.cpp
  image/image_file.cpp image/mrc.cpp image/npy.cpp image/slices.cpp
  plot/bar_chart.cpp plot/canvas.cpp plot/chart.cpp plot/picture.cpp
  table/columns.cpp table/csv_writer.cpp table/number_rows.cpp table/table.cpp
  table/table_layout.cpp table/table_numbers.cpp table/table_source.cpp
  teletext/capture.cpp teletext/channel_model.cpp teletext/editor_link.cpp teletext/flac.cpp
  teletext/font.cpp teletext/packets.cpp teletext/page_html.cpp teletext/page_picture.cpp
  teletext/page_text.cpp teletext/pattern_set.cpp teletext/site.cpp teletext/subtitles.cpp
  teletext/tbc_side_file.cpp teletext/tti_read.cpp teletext/tti_write.cpp
  tractography/commit_dictionary.cpp tractography/commit_folder.cpp tractography/groups.cpp
  tractography/scheme.cpp tractography/tck.cpp tractography/tractogram.cpp tractography/trk.cpp
  tractography/mif.cpp tractography/reference_grid.cpp tractography/weights.cpp
  variable/alignment.cpp variable/geometry.cpp variable/cells.cpp variable/fields.cpp variable/formats.cpp variable/read_ahead.cpp variable/selection.cpp
  variable/coordinates.cpp variable/variable.cpp
  zarr/zarr_array.cpp zarr/zarr_read.cpp zarr/zarr_write.cpp)
kernos_install(kernos_io io)
kernos_settings(kernos_io)
kernos_precompile(kernos_io <fmt/format.h>)
# These sources include no Kokkos, and taking its flags would send them through nvcc.
target_link_libraries(kernos_io INTERFACE $<LINK_ONLY:kernos>)

# An installed Kernos names the files that it was built with. A project that links it then gets the
# same serial or parallel HDF5, and needs no C compiler to find it.
function(kernos_io_uses target)
  target_link_libraries(kernos_io PRIVATE $<BUILD_INTERFACE:${target}>)
  list(REMOVE_ITEM ARGN optimized debug)
  set_property(GLOBAL APPEND PROPERTY Kernos_FORMAT_LIBRARIES ${ARGN})
  if(NOT BUILD_SHARED_LIBS)
    list(TRANSFORM ARGN REPLACE ".+" "$<INSTALL_INTERFACE:\\0>")
    target_link_libraries(kernos_io INTERFACE ${ARGN})
  endif()
endfunction()
# For files that have no target. pkg-config names them all too.
function(kernos_io_links)
  target_link_libraries(kernos_io PRIVATE ${ARGN})
  set_property(GLOBAL APPEND PROPERTY Kernos_FORMAT_LIBRARIES ${ARGN})
endfunction()

# For a library that is found by a header and its name alone.
function(kernos_io_finds name header library)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN} REQUIRED)
  find_library(${name}_LIBRARY ${library} REQUIRED)
  target_include_directories(kernos_io SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  kernos_io_links(${${name}_LIBRARY})
endfunction()
# For one that is not linked, but opened when it is needed; see base/lazy_library.hpp.
function(kernos_io_opens name header library)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library} REQUIRED)
  set(CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_SHARED_LIBRARY_SUFFIX})
  find_library(${name}_LIBRARY ${library} REQUIRED)
  # Under the name that outlasts an update of the library.
  file(REAL_PATH ${${name}_LIBRARY} file)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" stable ${file})
  if(EXISTS ${stable})
    set(file ${stable})
  endif()
  target_include_directories(kernos_io SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  kernos_define_path(kernos_io ${name}_FILE ${file})
endfunction()

kernos_io_uses(HDF5::HDF5 ${hdf5_libraries})
if(Kernos_STATIC_FORMATS)
  kernos_io_uses(fmt::fmt-header-only)
else()
  get_target_property(fmt_library fmt::fmt LOCATION)
  kernos_io_uses(fmt::fmt ${fmt_library})
endif()
kernos_io_uses(OpenMP::OpenMP_CXX ${OpenMP_CXX_LIBRARIES})

find_package(nlohmann_json REQUIRED)
kernos_io_uses(nlohmann_json::nlohmann_json)
if(Kernos_ENABLE_FLAC)
  kernos_io_finds(FLAC FLAC/stream_decoder.h FLAC)
  if(Kernos_STATIC_FORMATS)
    kernos_io_finds(OGG ogg/ogg.h ogg)
  endif()
  set_property(SOURCE teletext/flac.cpp PROPERTY COMPILE_DEFINITIONS KERNOS_READS_FLAC)
endif()
if(Kernos_ENABLE_SQLITE)
  kernos_io_finds(SQLITE sqlite3.h sqlite3)
  set_property(SOURCE teletext/tbc_side_file.cpp PROPERTY COMPILE_DEFINITIONS KERNOS_READS_SQLITE)
endif()
if(Kernos_ENABLE_ONNX)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
  target_sources(kernos_io PRIVATE forest/onnx.cpp)
  target_include_directories(kernos_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endif()
if(Kernos_ENABLE_NIFTI)
  # Debian's CMake package for this library names wrong paths.
  kernos_io_finds(NIFTI nifti2_io.h nifti2 nifti)
  kernos_io_finds(ZNZ znzlib.h znz nifti)
  target_sources(kernos_io PRIVATE image/nifti_read.cpp image/nifti_write.cpp)
  target_compile_definitions(kernos_io PRIVATE HAVE_ZLIB)
endif()
if(Kernos_ENABLE_PNG)
  find_package(PNG REQUIRED)
  target_sources(kernos_io PRIVATE image/png.cpp)
  kernos_io_uses(PNG::PNG ${PNG_LIBRARIES})
endif()
if(Kernos_ENABLE_TIFF)
  # Only pkg-config knows which codecs a static libtiff needs.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(TIFF REQUIRED libtiff-4>=4.5)
  set(tiff_libraries ${TIFF_LINK_LIBRARIES})
  if(Kernos_STATIC_FORMATS)
    set(tiff_libraries)
    list(REMOVE_ITEM TIFF_STATIC_LIBRARIES m pthread)  # these belong with the shared C library
    foreach(name IN LISTS TIFF_STATIC_LIBRARIES)
      find_library(TIFF_ARCHIVE_${name} lib${name}.a HINTS ${TIFF_STATIC_LIBRARY_DIRS} REQUIRED)
      list(APPEND tiff_libraries ${TIFF_ARCHIVE_${name}})
    endforeach()
  endif()
  target_sources(kernos_io PRIVATE geo/geotiff_write.cpp image/ome_xml.cpp image/tiff_description.cpp
    image/tiff_file.cpp image/tiff_read.cpp image/tiff_read_page.cpp image/tiff_write.cpp image/tiff_write_page.cpp)
  target_include_directories(kernos_io SYSTEM PRIVATE ${TIFF_INCLUDE_DIRS})
  kernos_io_links(${tiff_libraries})
endif()
if(Kernos_ENABLE_GDAL)
  kernos_io_opens(GDAL gdal.h gdal)
  target_sources(kernos_io PRIVATE geo/crs_gdal.cpp geo/gdal.cpp geo/gdal_raster.cpp geo/geotiff_gdal.cpp geo/point_layer.cpp)
endif()
if(Kernos_ENABLE_GDAL OR Kernos_ENABLE_TIFF)
  kernos_io_finds(PUGIXML pugixml.hpp pugixml)
endif()
if(Kernos_ENABLE_NETCDF)
  kernos_io_opens(NETCDF netcdf.h netcdf)
  target_sources(kernos_io PRIVATE cf/netcdf_read.cpp cf/netcdf_writer.cpp)
endif()
if(Kernos_ENABLE_LAZ)
  find_path(LASZIP_INCLUDE_DIR laszip/laszip_api.h REQUIRED)
  find_library(LASZIP_LIBRARY laszip REQUIRED)
  # LASzip 3.5 includes its own headers without their folder.
  target_include_directories(kernos_io SYSTEM PRIVATE ${LASZIP_INCLUDE_DIR} ${LASZIP_INCLUDE_DIR}/laszip)
  if(LASZIP_LIBRARY MATCHES "\\.a$" AND NOT BUILD_SHARED_LIBS)
    # The one that ./quickstart builds lies in the build tree, so an install takes a copy.
    install(FILES ${LASZIP_LIBRARY} TYPE LIB RENAME libkernos_laszip.a)
    target_link_libraries(kernos_io PRIVATE $<BUILD_INTERFACE:${LASZIP_LIBRARY}>
      INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/libkernos_laszip.a>)
    set_property(GLOBAL APPEND PROPERTY Kernos_FORMAT_LIBRARIES kernos_laszip)
  else()
    kernos_io_links(${LASZIP_LIBRARY})
  endif()
  target_sources(kernos_io PRIVATE geo/laz.cpp)
endif()
if(Kernos_ENABLE_CODECS)
  kernos_io_finds(ZSTD zstd.h zstd)
  kernos_io_finds(LZF lzf.h lzf liblzf)
  kernos_io_finds(MINIZIP minizip/unzip.h minizip)
  target_sources(kernos_io PRIVATE tractography/trx.cpp)
endif()
kernos_io_finds(DEFLATE libdeflate.h deflate)
kernos_io_finds(ISAL isa-l/igzip_lib.h isal)
if(Kernos_ENABLE_CODECS)
  # A static Blosc would need each of the compressors that it was built with.
  list(REMOVE_ITEM CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_STATIC_LIBRARY_SUFFIX})
  kernos_io_finds(BLOSC blosc.h blosc)
endif()
target_link_libraries(kernos_io PRIVATE ${CMAKE_DL_LIBS})
kernos_io_uses(ZLIB::ZLIB ${ZLIB_LIBRARIES})

find_package(CLI11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(nlohmann_json REQUIRED)
# Used as headers alone, so that the command needs no shared library for it.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

# nvcc cannot compile these libraries, so the files that use them stay apart from Kokkos.
add_library(kernos_frontend OBJECT
  app/command_line.cpp app/config_file.cpp app/each_input.cpp app/info.cpp app/main.cpp app/options.cpp
  app/progress.cpp app/run.cpp
  batch/blocks.cpp batch/checkpoint.cpp batch/cluster.cpp batch/input_watch.cpp batch/memory.cpp
  batch/output.cpp batch/output_lock.cpp batch/outputs.cpp batch/signals.cpp batch/threads.cpp
  demo/arrays.cpp demo/demo.cpp demo/teletext.cpp
  jobs/forest/fit.cpp jobs/forest/limits.cpp jobs/forest/model.cpp jobs/forest/own_trees.cpp jobs/forest/predict.cpp
  jobs/forest/stream.cpp jobs/forest/writers.cpp
  jobs/interpolate/command.cpp jobs/interpolate/doubts.cpp jobs/interpolate/frames.cpp jobs/interpolate/layers.cpp
  jobs/interpolate/limits.cpp jobs/interpolate/places.cpp jobs/interpolate/reach.cpp jobs/interpolate/sweep.cpp
  jobs/interpolate/write_arrays.cpp jobs/interpolate/write_maps.cpp jobs/interpolate/write_table.cpp
  jobs/label/measure.cpp jobs/label/measuring.cpp jobs/label/selecting.cpp jobs/label/series.cpp
  jobs/label/agreement.cpp jobs/label/tracking.cpp
  jobs/label/command.cpp jobs/label/files.cpp jobs/match.cpp
  jobs/teletext/archive.cpp jobs/teletext/decoder.cpp jobs/teletext/deconvolve.cpp jobs/teletext/job.cpp
  jobs/teletext/page_files.cpp jobs/teletext/pages.cpp jobs/teletext/simulate.cpp jobs/teletext/squash.cpp
  jobs/teletext/train.cpp)
kernos_settings(kernos_frontend)
kernos_precompile(kernos_frontend <fmt/format.h>)
target_include_directories(kernos_frontend SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
target_link_libraries(kernos_frontend PRIVATE
  CLI11::CLI11 nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  $<IF:$<BOOL:${Kernos_STATIC_FORMATS}>,fmt::fmt-header-only,fmt::fmt>)

add_executable(kernos_command $<TARGET_OBJECTS:kernos_runtime> $<TARGET_OBJECTS:kernos_runtime_files>)
set_target_properties(kernos_command PROPERTIES OUTPUT_NAME kernos
  INSTALL_RPATH ${Kernos_ORIGIN}/../${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS kernos_command)
kernos_kernel_settings(kernos_command)
kernos_load_driver_lazily(kernos_command)

target_link_libraries(kernos_command PRIVATE kernos_frontend Kernos::io Kernos::kernos)
if(Kernos_ENABLE_COMMIT)
  target_sources(kernos_frontend PRIVATE demo/tractography.cpp jobs/commit/commands.cpp
    jobs/commit/gradients.cpp jobs/commit/inputs.cpp jobs/commit/results.cpp jobs/commit/solving.cpp
    jobs/commit/source.cpp jobs/commit/tables.cpp)
  
endif()
if(Kernos_ENABLE_MPI)
  target_link_libraries(kernos_frontend PRIVATE MPI::MPI_CXX)
  target_link_libraries(kernos_command PRIVATE Kernos::mpi)
endif()

find_package(GTest REQUIRED)

add_executable(kernos_tests unit/main.cpp unit/arch_test.cpp
  unit/core_test.cpp unit/forest_test.cpp unit/interpolate_test.cpp unit/short_steps_test.cpp
  unit/contributing_test.cpp unit/forest_pitfalls_test.cpp unit/interpolate_pitfalls_test.cpp
  unit/interpolate_awkward_test.cpp unit/interpolate_maps_test.cpp unit/forest_kinds_test.cpp
  unit/forest_sparse_test.cpp
  unit/guest_test.cpp unit/label_test.cpp unit/label_measure_test.cpp unit/match_test.cpp
  unit/label_tracking_test.cpp unit/one_shape_test.cpp unit/teletext_test.cpp)
kernos_kernel_settings(kernos_tests)
kernos_precompile(kernos_tests <Kokkos_Core.hpp> <gtest/gtest.h> <random>)
target_link_libraries(kernos_tests PRIVATE Kernos::kernos GTest::gtest)
set(examples first label interpolate match forest host_code)
set(recorded unit/teletext_recorded_test.cpp)
if(Kernos_ENABLE_COMMIT)
  target_sources(kernos_tests PRIVATE unit/commit_test.cpp)
  list(APPEND examples commit)
  list(APPEND recorded unit/commit_recorded_test.cpp)
endif()
if(Kernos_ENABLE_IO)
  target_sources(kernos_tests PRIVATE unit/io_test.cpp ${recorded})
  set_source_files_properties(${recorded} PROPERTIES
    COMPILE_DEFINITIONS KERNOS_DEFAULT_DATA="${PROJECT_SOURCE_DIR}/../shared/data")
  target_link_libraries(kernos_tests PRIVATE Kernos::io)

  # Apart from the others, so that these need no Kokkos and no GPU.
  find_package(ZLIB REQUIRED)
  add_executable(kernos_file_tests
    unit/boxes_test.cpp unit/geo_file_test.cpp unit/image_file_test.cpp unit/inputs_test.cpp unit/options_test.cpp
    unit/read_ahead_test.cpp unit/table_test.cpp unit/text_file_test.cpp)
  kernos_settings(kernos_file_tests)
  target_link_libraries(kernos_file_tests PRIVATE Kernos::io GTest::gtest_main ZLIB::ZLIB)
  add_test(NAME files COMMAND kernos_file_tests)
endif()

add_executable(kernos_digest unit/digest.cpp)
kernos_kernel_settings(kernos_digest)
target_link_libraries(kernos_digest PRIVATE Kernos::kernos GTest::gtest)

# No result may depend on the number of threads.
foreach(threads 1 3)
  add_test(NAME unit_${threads}_threads COMMAND kernos_tests)
  set_tests_properties(unit_${threads}_threads PROPERTIES
    ENVIRONMENT "OMP_NUM_THREADS=${threads};OMP_PROC_BIND=false;OMP_WAIT_POLICY=passive")
endforeach()

# The manual's examples, which check their own results.
foreach(example IN LISTS examples)
  add_executable(example_${example} ../examples/${example}.cpp)
  target_link_libraries(example_${example} PRIVATE Kernos::kernos)
  add_test(NAME example_${example} COMMAND example_${example})
endforeach()

if(Kernos_ENABLE_C)
  add_executable(example_c ../examples/host_code.c)
  add_executable(kernos_c_tests unit/c_test.cpp)
  set_target_properties(example_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
  target_compile_options(example_c PRIVATE -Wall -Wextra -pedantic)
  target_link_libraries(example_c PRIVATE Kernos::c)
  kernos_settings(kernos_c_tests)
  target_link_libraries(kernos_c_tests PRIVATE Kernos::c kernos_linked GTest::gtest_main)
  add_test(NAME example_c COMMAND example_c)
  add_test(NAME c_interface COMMAND kernos_c_tests)
endif()
if(Kernos_ENABLE_FORTRAN)
  foreach(source ../examples/host_code unit/fortran_test)
    get_filename_component(name ${source} NAME)
    add_executable(fortran_${name} ${source}.f90)
    target_link_libraries(fortran_${name} PRIVATE Kernos::fortran)
    add_test(NAME fortran_${name} COMMAND fortran_${name})
  endforeach()
  set_target_properties(fortran_fortran_test PROPERTIES Fortran_PREPROCESS ON)
endif()

if(Kernos_ENABLE_MPI)
  add_executable(kernos_mpi_tests mpi/main.cpp mpi/interpolate_test.cpp mpi/jobs_test.cpp mpi/label_test.cpp
    mpi/measure_test.cpp)
  kernos_kernel_settings(kernos_mpi_tests)
  target_link_libraries(kernos_mpi_tests PRIVATE Kernos::mpi GTest::gtest)
  foreach(example cluster droplets)
    add_executable(example_${example} ../examples/${example}.cpp)
    target_link_libraries(example_${example} PRIVATE Kernos::mpi)
  endforeach()

  # Open MPI wants leave to run as root, and to start more ranks than there are cores.
  set(on_one_host OMP_NUM_THREADS=1 OMP_PROC_BIND=false OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_odls_base_sigkill_timeout=0)
  set(launch ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
  add_test(NAME example_cluster COMMAND ${launch} 3 $<TARGET_FILE:example_cluster>)
  set_tests_properties(example_cluster PROPERTIES ENVIRONMENT "${on_one_host}")
  foreach(ranks 1 2 3 4)
    add_test(NAME unit_${ranks}_ranks COMMAND ${launch} ${ranks} $<TARGET_FILE:kernos_mpi_tests>)
    set_tests_properties(unit_${ranks}_ranks PROPERTIES ENVIRONMENT "${on_one_host}" TIMEOUT 600)
  endforeach()
  if(Kernos_ENABLE_FORTRAN)
    find_package(MPI REQUIRED COMPONENTS Fortran)
    add_executable(fortran_mpi_test mpi/fortran_test.f90)
    target_link_libraries(fortran_mpi_test PRIVATE Kernos::fortran Kernos::c_mpi MPI::MPI_Fortran)
    add_executable(fortran_droplets ../examples/droplets.f90)
    target_link_libraries(fortran_droplets PRIVATE Kernos::fortran Kernos::c_mpi MPI::MPI_Fortran)
    add_test(NAME fortran_on_ranks COMMAND ${launch} 3 $<TARGET_FILE:fortran_mpi_test>)
    set_tests_properties(fortran_on_ranks PROPERTIES ENVIRONMENT "${on_one_host}" TIMEOUT 600)
  endif()
endif()

find_program(Kernos_TEST_PYTHON python3 REQUIRED DOC "A Python with pytest, h5py, SciPy and scikit-image")
set(pytest ${Kernos_TEST_PYTHON} -B -m pytest)
add_test(NAME packaging COMMAND ${pytest} --build=${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/packaging)
add_subdirectory(fuzz)
if(Kernos_ENABLE_PYTHON)
  add_test(NAME python COMMAND ${pytest} --kernos=${PROJECT_BINARY_DIR}/bin/kernos ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  if(Kernos_ENABLE_MPI)
    add_test(NAME python_on_ranks
      COMMAND ${launch} 3 ${pytest} --exitfirst ${CMAKE_CURRENT_SOURCE_DIR}/mpi/python_on_ranks.py)
    set_tests_properties(python_on_ranks PROPERTIES TIMEOUT 600
      ENVIRONMENT "${on_one_host};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  endif()
endif()

if(Kernos_ENABLE_COMMAND)
  add_executable(example_teletext ../examples/teletext.cpp)
  target_link_libraries(example_teletext PRIVATE Kernos::kernos)
  add_test(NAME example_tape COMMAND kernos_command teletext simulate -o tape.vbi --force)
  add_test(NAME example_teletext COMMAND example_teletext tape.vbi)
  set_tests_properties(example_tape PROPERTIES FIXTURES_SETUP tape)
  set_tests_properties(example_teletext PROPERTIES FIXTURES_REQUIRED tape)

  list(APPEND pytest --kernos=$<TARGET_FILE:kernos_command>)
  if(Kernos_ENABLE_FORTRAN)
    add_executable(fortran_predict ../examples/predict.f90)
    target_link_libraries(fortran_predict PRIVATE Kernos::fortran)
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/xor.csv "a,b,answer\n0,0,same\n0,1,other\n1,0,other\n1,1,same\n")
    add_test(NAME example_model
      COMMAND kernos_command forest fit xor.csv --target answer --no-bootstrap -o xor.h5 --force)
    add_test(NAME fortran_predict COMMAND fortran_predict xor.h5)
    set_tests_properties(example_model PROPERTIES FIXTURES_SETUP model)
    set_tests_properties(fortran_predict PROPERTIES FIXTURES_REQUIRED model
      PASS_REGULAR_EXPRESSION "row 1 has class 1 same\nrow 2 has class 0 other")
  endif()
  add_test(NAME command COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  add_test(NAME reference_data COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/reference)
  # On a busy machine, threads that spin make a small fit take minutes.
  set_tests_properties(command reference_data PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  set_tests_properties(reference_data PROPERTIES SKIP_REGULAR_EXPRESSION "no reference data at")
  if(Kernos_ENABLE_MPI)
    add_test(NAME command_on_ranks
      COMMAND ${pytest} --mpiexec=${MPIEXEC_EXECUTABLE} --build=${PROJECT_BINARY_DIR}
        ${CMAKE_CURRENT_SOURCE_DIR}/mpi)
    set_tests_properties(command_on_ranks PROPERTIES ENVIRONMENT "${on_one_host}")
  endif()
endif()

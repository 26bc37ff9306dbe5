find_package(GTest REQUIRED)

add_executable(kernos_tests unit/main.cpp
  unit/commit_test.cpp unit/core_test.cpp unit/forest_test.cpp unit/interpolate_test.cpp
  unit/interpolate_pitfalls_test.cpp
  unit/label_test.cpp unit/label_measure_test.cpp unit/match_test.cpp unit/teletext_test.cpp)
kernos_kernel_settings(kernos_tests)
target_link_libraries(kernos_tests PRIVATE Kernos::kernos GTest::gtest)
if(Kernos_ENABLE_IO)
  target_sources(kernos_tests PRIVATE unit/io_test.cpp)
  target_link_libraries(kernos_tests PRIVATE Kernos::io)
  target_sources(kernos_tests PRIVATE unit/commit_recorded_test.cpp)
  set_source_files_properties(unit/commit_recorded_test.cpp PROPERTIES
    COMPILE_DEFINITIONS KERNOS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

  # Apart from the others, so that these need no Kokkos and no GPU.
  find_package(ZLIB REQUIRED)
  add_executable(kernos_file_tests
    unit/geo_file_test.cpp unit/image_file_test.cpp unit/table_test.cpp)
  kernos_settings(kernos_file_tests)
  target_link_libraries(kernos_file_tests PRIVATE Kernos::io GTest::gtest_main ZLIB::ZLIB)
  add_test(NAME files COMMAND kernos_file_tests)
endif()

# No result may depend on the number of threads.
foreach(threads 1 3)
  add_test(NAME unit_${threads}_threads COMMAND kernos_tests)
  set_tests_properties(unit_${threads}_threads PROPERTIES
    ENVIRONMENT "OMP_NUM_THREADS=${threads};OMP_PROC_BIND=false;OMP_WAIT_POLICY=passive")
endforeach()

# The manual's examples, which check their own results.
foreach(example label interpolate commit)
  add_executable(example_${example} examples/${example}.cpp)
  target_link_libraries(example_${example} PRIVATE Kernos::kernos)
  add_test(NAME example_${example} COMMAND example_${example})
endforeach()

if(Kernos_ENABLE_COMMAND)
  find_program(Kernos_TEST_PYTHON python3 REQUIRED DOC "A Python with pytest, h5py, SciPy and scikit-image")
  set(pytest ${Kernos_TEST_PYTHON} -B -m pytest --kernos=$<TARGET_FILE:kernos_command>)
  add_test(NAME command COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  add_test(NAME reference_data COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/reference)
  set_tests_properties(reference_data PROPERTIES SKIP_REGULAR_EXPRESSION "no reference data at")
endif()

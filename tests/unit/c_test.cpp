// The C interface's refusals. fortran_test.f90 has every call's result.

#include <array>
#include <string>

#include <gtest/gtest.h>

#include <kernos/config.hpp>
#include <kernos/kernos.h>

namespace {

void expect_refusal(int status, int expected, std::string const& text) {
  EXPECT_EQ(status, expected) << text;
  EXPECT_NE(std::string(kernos_last_error()).find(text), std::string::npos) << kernos_last_error();
}

std::array<double, 6> numbers{0, 1, 1, 0, 2, 2}, reals{};
std::array<std::int32_t, 6> wholes{};
kernos_array const table{numbers.data(), KERNOS_FLOAT64, KERNOS_HOST, 2, {3, 2}, {}};
kernos_array const labels{wholes.data(), KERNOS_INT32, KERNOS_HOST, 2, {3, 2}, {}};
kernos_array const classes{wholes.data(), KERNOS_INT32, KERNOS_HOST, 1, {3}, {}};
kernos_array const column{reals.data(), KERNOS_FLOAT64, KERNOS_HOST, 1, {3}, {}};

void refuse_bad_arrays() {
  auto const refuses = [](std::string const& text, auto const& change) {
    kernos_array bad = labels;
    change(bad);
    expect_refusal(kernos_label(&table, &bad, nullptr, nullptr), KERNOS_DATA_ERROR, text);
  };
  refuses("labels has the type 10", [](auto& a) { a.type = 10; });
  refuses("labels has the rank 5", [](auto& a) { a.rank = 5; });
  refuses("labels has the device -1", [](auto& a) { a.device = -1; });
  refuses("labels is on a CUDA GPU, but image is on the host",
          [](auto& a) { a.device = KERNOS_CUDA; });
  refuses("labels has a null", [](auto& a) { a.data = nullptr; });
  refuses("labels has a negative", [](auto& a) { a.extent[0] = -3; });
  refuses("labels is 2 x 2", [](auto& a) { a.extent[0] = 2; });
  refuses("labels are float32", [](auto& a) { a.type = KERNOS_FLOAT32; });
  expect_refusal(kernos_label(nullptr, &labels, nullptr, nullptr), KERNOS_DATA_ERROR,
                 "image is null");
  expect_refusal(kernos_match(&table, &table, &column, &column, nullptr), KERNOS_DATA_ERROR,
                 "index is float64");
  expect_refusal(kernos_interpolate_grid(&table, &column, nullptr, nullptr, &table, nullptr),
                 KERNOS_DATA_ERROR, "origin is null");
  expect_refusal(kernos_forest_predict(nullptr, &table, &classes, nullptr), KERNOS_DATA_ERROR,
                 "forest is null");
  expect_refusal(kernos_operator_apply(nullptr, &column, &column), KERNOS_DATA_ERROR,
                 "the operator is null");
}

// Kokkos starts only once, so this is one test.
TEST(CInterface, RefusesWhatItCannotDoFromBeforeItsStartToAfterItsEnd) {
  EXPECT_STREQ(kernos_version(), KERNOS_VERSION);
  expect_refusal(kernos_label(&table, &labels, nullptr, nullptr), KERNOS_FAILURE,
                 "not initialised");
  ASSERT_EQ(kernos_initialize(), KERNOS_OK);
  ASSERT_EQ(kernos_initialize(), KERNOS_OK);
  refuse_bad_arrays();

  kernos_forest* forest = nullptr;
  auto options = kernos_forest_defaults();
  options.max_bins = 1;
  expect_refusal(kernos_forest_fit(&table, &classes, nullptr, &forest, &options),
                 KERNOS_OPTION_ERROR, "max_bins is 1");
  ASSERT_EQ(kernos_forest_fit(&table, &classes, nullptr, &forest, nullptr), KERNOS_OK);
  expect_refusal(kernos_finalize(), KERNOS_FAILURE, "have not been freed");
  kernos_forest_free(forest);
  EXPECT_EQ(kernos_finalize(), KERNOS_OK);
  expect_refusal(kernos_initialize(), KERNOS_FAILURE, "cannot start again");
}

}  // namespace

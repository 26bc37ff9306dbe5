// The C interface's refusals. fortran_test.f90 has every call's result.

#include <array>
#include <string>

#include <gtest/gtest.h>

#include <kernos/config.hpp>
#include <kernos/kernos.h>
#include <kernos/types/commit.hpp>
#include <kernos/types/interpolate.hpp>
#include <kernos/types/label.hpp>
#include <kernos/types/label_tracking.hpp>
#include <kernos/types/match.hpp>

#include "forest/options.hpp"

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
  expect_refusal(kernos_match(&table, &table, &column, &classes, nullptr), KERNOS_DATA_ERROR,
                 "index is float64");
  expect_refusal(kernos_interpolate_grid(&table, &column, nullptr, nullptr, &labels, nullptr),
                 KERNOS_DATA_ERROR, "origin is null");
  expect_refusal(kernos_interpolate(&table, &column, &table, &column, nullptr), KERNOS_DATA_ERROR,
                 "result shares its memory with values");
  kernos_array huge = table, huge_labels = labels;
  huge.extent[0] = huge_labels.extent[0] = huge.extent[1] = huge_labels.extent[1] = 1 << 26;
  expect_refusal(kernos_label(&huge, &huge_labels, nullptr, nullptr), KERNOS_MEMORY_ERROR,
                 "out of memory");
  expect_refusal(kernos_forest_predict(nullptr, &table, &classes, nullptr), KERNOS_DATA_ERROR,
                 "forest is null");
  expect_refusal(kernos_operator_apply(nullptr, &classes, &column), KERNOS_DATA_ERROR,
                 "the operator is null");
}

/// Gives a call each row of a table by itself, with the row's default or else with a plain value.
template <class Options>
void takes_each_option(std::function<int(kernos_options const*)> const& call) {
  Options defaults;
  for (auto const& row : kernos::detail::options_of(defaults)) {
    kernos_options options{};
    auto const text = row.get() ? kernos::detail::to_string(*row.get()) : "1";
    ASSERT_EQ(kernos_set_text(&options, row.about.name, text.c_str()), KERNOS_OK);
    if (call(&options) != KERNOS_OK) {
      EXPECT_EQ(std::string(kernos_last_error()).find("not one of its options"), std::string::npos)
          << row.about.name;
    }
    ASSERT_EQ(kernos_set_text(&options, row.about.name, "1,2;nonsense"), KERNOS_OK);
    expect_refusal(call(&options), KERNOS_OPTION_ERROR, row.about.name);
    kernos_options_free(&options);
  }
}

void leave_out_what_is_masked() {
  std::array<std::uint8_t, 6> marks{0, 0, 0, 0, 0, 1};
  kernos_array const missing{marks.data(), KERNOS_UINT8, KERNOS_HOST, 2, {3, 2}, {}};
  kernos_components* regions = nullptr;
  ASSERT_EQ(kernos_components_create(&regions), KERNOS_OK);
  ASSERT_EQ(kernos_components_find_masked(regions, &table, &missing, nullptr, nullptr), KERNOS_OK);
  ASSERT_EQ(kernos_components_paint(regions, &labels), KERNOS_OK);
  EXPECT_EQ(wholes, (std::array<std::int32_t, 6>{0, 1, 1, 0, 2, 0}));
  expect_refusal(kernos_components_find_masked(regions, &table, &classes, nullptr, nullptr),
                 KERNOS_DATA_ERROR, "missing");
  kernos_components_free(regions);
}

void take_every_option() {
  takes_each_option<kernos::LabelOptions>(
      [](auto* given) { return kernos_label(&table, &labels, nullptr, given); });
  kernos_components* regions = nullptr;
  ASSERT_EQ(kernos_components_create(&regions), KERNOS_OK);
  expect_refusal(kernos_components_paint(regions, &labels), KERNOS_FAILURE, "has not been called");
  ASSERT_EQ(kernos_components_find(regions, &table, nullptr, nullptr), KERNOS_OK);
  takes_each_option<kernos::MeasureOptions>(
      [&](auto* given) { return kernos_components_measure(regions, nullptr, nullptr, given); });
  ASSERT_EQ(kernos_components_measure(regions, nullptr, nullptr, nullptr), KERNOS_OK);
  expect_refusal(kernos_components_column(regions, "size", &column), KERNOS_OPTION_ERROR,
                 "gave area, bbox_min");
  kernos_array two = classes;
  two.extent[0] = 2;
  EXPECT_EQ(kernos_components_column(regions, "area", &two), KERNOS_OK);
  two.rank = 2;
  two.extent[1] = 2;
  expect_refusal(kernos_components_column(regions, "centroid", &two), KERNOS_DATA_ERROR,
                 "int32 cannot hold");
  takes_each_option<kernos::RegionOptions>(
      [&](auto* given) { return kernos_components_assign(regions, &labels, nullptr, given); });
  kernos_components_free(regions);

  takes_each_option<kernos::TrackOptions>([](auto* given) {
    kernos_tracker* tracker = nullptr;
    int const status = kernos_tracker_create(&tracker, given);
    kernos_tracker_free(tracker);
    return status;
  });
  takes_each_option<kernos::InterpolateOptions>(
      [](auto* given) { return kernos_interpolate(&table, &classes, &table, &column, given); });
  kernos_index* index = nullptr;
  ASSERT_EQ(kernos_index_create(&table, &index, nullptr), KERNOS_OK);
  takes_each_option<kernos::NeighborOptions>(
      [&](auto* given) { return kernos_index_query(index, &table, &classes, &column, given); });
  kernos_index_free(index);
  takes_each_option<kernos::MatchOptions>(
      [](auto* given) { return kernos_match(&table, &table, &classes, &column, given); });
  takes_each_option<kernos::ForestOptions>([](auto* given) {
    kernos_forest* forest = nullptr;
    int const status = kernos_forest_fit(&table, &classes, nullptr, &forest, given);
    kernos_forest_free(forest);
    return status;
  });
#if KERNOS_ENABLE_COMMIT
  std::array<std::int32_t, 3> voxels{0, 1, 2};
  kernos_array const entries{voxels.data(), KERNOS_INT32, KERNOS_HOST, 1, {3}, {}};
  kernos_array const one{&numbers[1], KERNOS_FLOAT64, KERNOS_HOST, 3, {1, 1, 1}, {}};
  kernos_operator_arrays arrays{};
  arrays.streamlines = arrays.voxels = 3;
  arrays.ic_streamline = arrays.ic_voxel = arrays.ic_length = &entries;
  arrays.ic_tables = &one;
  kernos_operator* a = nullptr;
  ASSERT_EQ(kernos_operator_create(&arrays, &a), KERNOS_OK) << kernos_last_error();
  takes_each_option<kernos::commit::SolverOptions>(
      [&](auto* given) { return kernos_operator_solve(a, &entries, nullptr, &column, given); });
  kernos_operator_free(a);
#endif
}

// Kokkos starts only once, so this is one test.
TEST(CInterface, RefusesWhatItCannotDoFromBeforeItsStartToAfterItsEnd) {
  EXPECT_STREQ(kernos_version(), KERNOS_VERSION);
  expect_refusal(kernos_label(&table, &labels, nullptr, nullptr), KERNOS_FAILURE,
                 "not initialised");
  ASSERT_EQ(kernos_initialize(), KERNOS_OK);
  ASSERT_EQ(kernos_initialize(), KERNOS_OK);
  refuse_bad_arrays();
  leave_out_what_is_masked();
  take_every_option();

  kernos_forest* forest = nullptr;
  expect_refusal(kernos_forest_load("no such model.h5", &forest), KERNOS_FILE_ERROR,
                 "no such model.h5");
  kernos_options options{};
  ASSERT_EQ(kernos_set_integer(&options, "trees", 1), KERNOS_OK);
  expect_refusal(kernos_forest_fit(&table, &classes, nullptr, &forest, &options),
                 KERNOS_OPTION_ERROR,
                 "'trees' is not one of its options, which are task, n_estimators");
  kernos_options_free(&options);
  ASSERT_EQ(kernos_set_integer(&options, "max_bins", 1), KERNOS_OK);
  expect_refusal(kernos_forest_fit(&table, &classes, nullptr, &forest, &options),
                 KERNOS_OPTION_ERROR, "max_bins is 1");
  kernos_options_free(&options);
  ASSERT_EQ(kernos_forest_fit(&table, &classes, nullptr, &forest, nullptr), KERNOS_OK);
  expect_refusal(kernos_finalize(), KERNOS_FAILURE, "have not been freed");
  kernos_forest_free(forest);
  EXPECT_EQ(kernos_finalize(), KERNOS_OK);
  expect_refusal(kernos_initialize(), KERNOS_FAILURE, "cannot start again");
}

}  // namespace

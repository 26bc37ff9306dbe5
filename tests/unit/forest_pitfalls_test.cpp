// Inputs on which other forests have gone wrong.

#include <limits>

#include "plain_forest.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(ForestPitfall);

constexpr auto regression = ForestTask::regression;

/// Whether every kind of search parts two values, and prediction then does too.
template <class E, class T>
testing::AssertionResult parts(T low, T high) {
  for (int const rows : {2, 200}) {
    Table table{1, {}, {}};
    for (int row = 0; row < rows; ++row)
      table.values.push_back(row % 2 == 0 ? low : high), table.targets.push_back(row % 2);
    for (auto const splitter : {Splitter::binned, Splitter::exact}) {
      auto const forest =
          fit<E, T>(table, {.n_estimators = 1, .splitter = splitter, .bootstrap = false});
      double const threshold = forest.trees[0].threshold[0];
      if (forest.trees[0].feature.size() != 3 || !(low <= threshold && threshold < high) ||
          predict<E, T>(forest, table) != table.targets)
        return testing::AssertionFailure() << low << " and " << high << " in " << rows << " rows";
    }
  }
  return testing::AssertionSuccess();
}

#ifdef KOKKOS_ENABLE_SERIAL
using Reference = Kokkos::Serial;
#else
using Reference = Kokkos::DefaultHostExecutionSpace;
#endif

TYPED_TEST(ForestPitfall, EveryBackEndAndThreadCountGivesTheSameBits) {
  Random random(3);
  auto table = random_table(random, cases(18000), 6, 100000, 5, 0.01);
  for (int i = 0; i < 12; ++i) {
    auto const criterion =
        std::array{Criterion::gini, Criterion::entropy, Criterion::squared_error}[i / 4];
    if (i == 8) {
      for (double& target : table.targets) target += random.uniform();
    }
    table.weights.resize(i % 4 == 0 ? 0 : table.rows());
    for (double& weight : table.weights) weight = std::exp(3 * random.uniform());
    ForestOptions const options{.task = i >= 8 ? regression : ForestTask::classification,
                                .n_estimators = 2,
                                .criterion = criterion,
                                .splitter = i % 2 == 0 ? Splitter::binned : Splitter::exact,
                                .max_depth = 14,
                                .max_features = 2,
                                .bootstrap = i % 4 < 2};
    auto const forest = fit<TypeParam, float>(table, options);
    ASSERT_TRUE((forest == fit<Reference, float>(table, options))) << "case " << i;
    EXPECT_EQ(predict<TypeParam>(forest, table), predict<Reference>(forest, table));
    if (i % 8 == 0) {
      EXPECT_EQ(fit_and_score<TypeParam>(table, options).score,
                fit_and_score<Reference>(table, options).score);
    }
  }
}

TYPED_TEST(ForestPitfall, TinyDifferencesAreSplit) {
  EXPECT_TRUE(parts<TypeParam>(0.0F, 1e-7F));
  EXPECT_TRUE(parts<TypeParam>(0.0F, std::numeric_limits<float>::denorm_min()));
  EXPECT_TRUE(parts<TypeParam>(-std::numeric_limits<double>::denorm_min(), 0.0));
  EXPECT_TRUE(parts<TypeParam>(std::nextafter(1.0, 0.0), 1.0));
}

TYPED_TEST(ForestPitfall, TheLargestFeaturesGetAFiniteThreshold) {
  constexpr float single = std::numeric_limits<float>::max();
  constexpr double largest = std::numeric_limits<double>::max();
  EXPECT_TRUE(parts<TypeParam>(std::nextafter(single, 0.0F), single));
  EXPECT_TRUE(parts<TypeParam>(-single, single));
  EXPECT_TRUE(parts<TypeParam>(std::nextafter(largest, 0.0), largest));
  EXPECT_TRUE(parts<TypeParam>(-largest, largest));
}

TYPED_TEST(ForestPitfall, AThresholdIsRoundedDownForFloats) {
  // Half way between these, the nearest float is the upper one.
  float const low = std::nextafter(1.0F, 2.0F);
  EXPECT_TRUE(parts<TypeParam>(low, std::nextafter(low, 2.0F)));
}

TYPED_TEST(ForestPitfall, TheTwoZerosAreOneValue) {
  Table table{1, {}, {}};
  for (int row = 0; row < 200; ++row)
    table.values.push_back(row % 2 == 0 ? 0.0 : -0.0), table.targets.push_back(row % 2);
  for (auto const splitter : {Splitter::binned, Splitter::exact})
    EXPECT_EQ(
        fit<TypeParam>(table, {.n_estimators = 1, .splitter = splitter}).trees[0].feature.size(),
        1U);
}

TYPED_TEST(ForestPitfall, ScaledTargetsGiveTheSameTree) {
  Random random(1);
  auto table = random_table(random, 600, 3, 100000, 5, 0);
  for (double& target : table.targets) target += random.uniform();
  ForestOptions const options{.task = regression, .n_estimators = 1};
  auto const usual = fit<TypeParam>(table, options);
  for (double const factor : {0x1p-1000, 1e-12, 0x1p1020}) {
    auto scaled = table;
    for (double& target : scaled.targets) target *= factor;
    auto const forest = fit<TypeParam>(scaled, options);
    auto values = forest.trees[0].leaf_value;
    for (double& value : values) value /= factor;
    EXPECT_TRUE(have_same_splits(forest.trees[0], usual.trees[0])) << factor;
    EXPECT_TRUE(are_near(values, usual.trees[0].leaf_value, 1e-12));
    EXPECT_TRUE(are_near(impurity_importance(forest), impurity_importance(usual), 1e-9));
  }
}

TYPED_TEST(ForestPitfall, AnOutlierDoesNotEraseTheOtherTargets) {
  Random random(2);
  auto table = random_table(random, 300, 2, 1000000, 5, 0);
  for (double& target : table.targets) target = 1e-9 * random.uniform();
  table.targets[100] = 1e200;
  EXPECT_EQ(predict<TypeParam>(
                fit<TypeParam>(table, {.task = regression, .n_estimators = 1, .bootstrap = false}),
                table),
            table.targets);
}

TYPED_TEST(ForestPitfall, MoreBinsThanRowsGiveABinToEachValue) {
  Random random(4);
  auto const table = random_table(random, 120, 4, 1000000, 3, 0);
  EXPECT_TRUE(fit<TypeParam>(table, {.n_estimators = 5}) ==
              fit<TypeParam>(table, {.n_estimators = 5, .splitter = Splitter::exact}));
}

TYPED_TEST(ForestPitfall, RandomLabelsScoreAtChanceOutOfBag) {
  Random random(5);
  auto table = random_table(random, 2000, 4, 100000, 1, 0);
  for (double& target : table.targets) target = random.below(2);
  EXPECT_NEAR(
      fit_and_score<TypeParam>(table, {.n_estimators = 25, .class_weight = {.balanced = true}})
          .score,
      0.5, 0.04);
}

TYPED_TEST(ForestPitfall, RowsThatEveryTreeDrewAreLeftOut) {
  Table table{1, {}, {}};
  for (int row = 0; row < 100; ++row)
    table.values.push_back(row % 2), table.targets.push_back(row % 2);
  auto const lone_tree = fit_and_score<TypeParam>(table, {.n_estimators = 1});
  EXPECT_NEAR(lone_tree.rows_left_out, 63, 12);
  EXPECT_EQ(lone_tree.score, 1);

  table.weights.assign(100, 1);
  table.weights[7] = 50;
  auto const heavy = fit_and_score<TypeParam>(table, {.n_estimators = 40});
  EXPECT_TRUE(std::isnan(heavy.prediction[7]));
  EXPECT_EQ(heavy.rows_left_out, 1);
  EXPECT_EQ(heavy.score, 1);
  EXPECT_TRUE(std::isnan(fit_and_score<TypeParam>({1, {0}, {0}}, {}).score));
}

TYPED_TEST(ForestPitfall, ClassesWithGapsScoreAsThoseFromZero) {
  Random random(6);
  auto const gaps = random_table(random, 400, 4, 50, 4, 0);
  auto from_zero = gaps;
  for (double& target : from_zero.targets) target = (target + 5) / 3;
  double const score = fit_and_score<TypeParam>(gaps, {.n_estimators = 15}).score;
  EXPECT_GT(score, 0.3);
  EXPECT_EQ(score, fit_and_score<TypeParam>(from_zero, {.n_estimators = 15}).score);
}

TYPED_TEST(ForestPitfall, ATiedVoteGoesToTheLowestClass) {
  Table const table{1, {0, 0, 0, 0, 0}, {9, 4, 9, 4, 1}};
  EXPECT_EQ(
      predict<TypeParam>(fit<TypeParam>(table, {.n_estimators = 3, .bootstrap = false}), table),
      std::vector<double>(5, 4));
}

TYPED_TEST(ForestPitfall, ASplitThatGainsNothingIsStillMade) {
  Table const table{2, {0, 0, 0, 1, 1, 0, 1, 1}, {0, 1, 1, 0}};
  EXPECT_EQ(
      predict<TypeParam>(fit<TypeParam>(table, {.n_estimators = 1, .bootstrap = false}), table),
      table.targets);
  auto const stump = fit<TypeParam>(table, {.n_estimators = 1, .max_depth = 1, .bootstrap = false});
  EXPECT_EQ(impurity_importance(stump), std::vector<double>(2, 0));
}

}  // namespace
}  // namespace kernos::test

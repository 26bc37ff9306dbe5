#include <numeric>

#include "plain_forest.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(RandomForest);

constexpr auto regression = ForestTask::regression;

std::vector<double> eighths(Random& random, Index rows) {
  std::vector<double> weights(rows, 1);
  for (Index row = 1; row < rows; ++row)
    weights[row] = random.one_of({0.0, 0.125, 1.0, 1.0, 2.5, 7.0});
  return weights;
}

testing::AssertionResult is_plain_tree(Forest forest, Table const& table,
                                       ForestOptions const& options, int number) {
  PlainTree plain(table, options, number);
  auto const tree = forest.trees[number];
  if (!have_same_splits(tree, plain.tree)) return testing::AssertionFailure() << "other splits";
  if (tree.leaf_begin != plain.tree.leaf_begin || tree.leaf_class != plain.tree.leaf_class)
    return testing::AssertionFailure() << "other classes";
  if (auto const values = are_near(tree.leaf_value, plain.tree.leaf_value, 1e-12); !values)
    return values;
  double const gain = std::accumulate(plain.gains.begin(), plain.gains.end(), 0.0);
  if (gain < 1e-6) return testing::AssertionSuccess();
  for (double& share : plain.gains) share /= gain;
  forest.trees = {tree};
  return are_near(impurity_importance(forest), plain.gains, 1e-9);
}

TYPED_TEST(RandomForest, EqualsThePlainTree) {
  for (int seed = 0; seed < cases(260); ++seed) {
    Random random(seed);
    bool const exact = seed % 3 == 0;
    int const columns = random.one_of({1, 3, 10, 21});
    auto table =
        random_table(random, random.one_of({1, 2, 40, 64, 65, 150, 300}), columns,
                     exact ? random.one_of({2, 9, 1 << 20}) : random.one_of({1, 2, 9, 9, 255}),
                     random.one_of({1, 2, 3, 7, 90}), random.one_of({0.0, 0.0, 0.2}));
    // Doubles that differ only in their last bits.
    for (double& value : table.values) value += seed % 12 == 3 ? random.below(3) * 0x1p-34 : 0;
    if (random.below(3) == 0) table.weights = eighths(random, table.rows());
    auto const criterion =
        random.one_of({Criterion::gini, Criterion::entropy, Criterion::squared_error});
    ForestOptions options{
        .task = criterion == Criterion::squared_error ? regression : ForestTask::classification,
        .n_estimators = 2,
        .criterion = criterion,
        .splitter = exact ? Splitter::exact : Splitter::binned,
        .max_depth = random.one_of({-1, -1, 3}),
        .max_features = 1 + random.below(columns) * random.below(2),
        .min_samples_split = random.one_of({2, 2, 9}),
        .min_samples_leaf = random.one_of({1, 1, 4, 30}),
        .bootstrap = random.below(2) > 0,
        .seed = random.bits()};
    // A scale changes the last bits of an entropy, and so its ties; the next test has that case.
    if (criterion == Criterion::entropy && !options.bootstrap) table.weights.clear();
    if (options.bootstrap) options.max_samples = random.one_of({0, 0, 7, 500});
    auto const forest =
        (seed % 2 == 0 ? fit<TypeParam, float> : fit<TypeParam, double>)(table, options);
    ASSERT_TRUE(is_plain_tree(forest, table, options, 1)) << "seed " << seed;
  }
}

/// Wide tables keep their bins by column, and a CPU searches sparse ones through their entries.
TYPED_TEST(RandomForest, EqualsThePlainTreeOnWideAndSparseTables) {
  for (int seed = 0; seed < cases(48); ++seed) {
    Random random(seed);
    int const columns = random.one_of({40, 300}), sparsity = random.one_of({1, 6, 50, 50});
    auto table = random_table(random, random.one_of({70, 260}), columns, random.one_of({3, 25}),
                              random.one_of({2, 9}), seed % 8 == 0 ? 0.01 : 0);
    for (Index i = 0; i < std::ssize(table.values); ++i) {
      if (i % columns > 0 && random.below(sparsity) > 0) table.values[i] = 0;
    }
    auto const criterion = Criterion(seed % 3);
    if (criterion != Criterion::entropy && random.below(2) == 0)
      table.weights = eighths(random, table.rows());
    ForestOptions const options{
        .task = criterion == Criterion::squared_error ? regression : ForestTask::classification,
        .n_estimators = 1,
        .criterion = criterion,
        .splitter = random.one_of({Splitter::exact, Splitter::binned}),
        .max_features = random.one_of({1, 6, 20}),
        .min_samples_leaf = random.one_of({1, 1, 3}),
        .bootstrap = random.below(2) > 0,
        .seed = random.bits()};
    auto const forest =
        (seed % 2 == 0 ? fit<TypeParam, float> : fit<TypeParam, double>)(table, options);
    ASSERT_TRUE(is_plain_tree(forest, table, options, 0)) << "seed " << seed;
  }
}

/// Teams share the large nodes of a lone tree, on a GPU or on several threads. With exact splits
/// they do not, and here the bins lose nothing.
TYPED_TEST(RandomForest, SharedNodesAreSplitAsOthers) {
  for (int seed = 0; seed < cases(12); ++seed) {
    Random random(seed);
    auto table = random_table(random, 90000, 11, random.one_of({2, 200}), random.one_of({2, 7, 55}),
                              seed % 4 == 1 ? 0.02 : 0);
    if (seed % 2 == 0) table.weights = eighths(random, table.rows());
    auto const criterion = Criterion(seed % 3);
    ForestOptions options{
        .task = criterion == Criterion::squared_error ? regression : ForestTask::classification,
        .n_estimators = 1,
        .criterion = criterion,
        .max_depth = 3,
        .max_features = random.one_of({1, 3, 11}),
        .min_samples_leaf = random.one_of({1, 2, 30000}),
        .bootstrap = seed % 4 == 3};
    auto const shared = fit<TypeParam, float>(table, options);
    options.splitter = Splitter::exact;
    EXPECT_TRUE((shared == fit<TypeParam, float>(table, options))) << "seed " << seed;
  }
}

TYPED_TEST(RandomForest, EqualsThePlainTreeOnRealWeightsAndTargetsThatCannotTie) {
  Random random(5);
  for (auto const criterion : {Criterion::gini, Criterion::entropy, Criterion::squared_error}) {
    for (auto const splitter : {Splitter::binned, Splitter::exact}) {
      auto table = random_table(random, 500, 1, 200, 4, 0.1);
      bool const numbers = criterion == Criterion::squared_error;
      for (double& target : table.targets) {
        table.weights.push_back(0.01 + random.uniform());
        target += numbers ? random.uniform() : 0;
      }
      ForestOptions const options{.task = numbers ? regression : ForestTask::classification,
                                  .n_estimators = 1,
                                  .criterion = criterion,
                                  .splitter = splitter,
                                  .max_features = 1,
                                  .min_samples_leaf = 5,
                                  .bootstrap = false};
      EXPECT_TRUE(is_plain_tree(fit<TypeParam>(table, options), table, options, 0));
    }
  }
}

TYPED_TEST(RandomForest, TriesTheRootOfTheFeaturesRoundedDownOrAllInRegression) {
  Random random(12);
  auto const table = random_table(random, 200, 8, 1000, 3, 0);
  auto const trying = [&](ForestTask task, int features) {
    return fit<TypeParam>(table, {.task = task, .n_estimators = 2, .max_features = features});
  };
  EXPECT_TRUE(trying(ForestTask::classification, 0) == trying(ForestTask::classification, 2));
  EXPECT_TRUE(trying(regression, 0) == trying(regression, 8));
}

TYPED_TEST(RandomForest, TakesThousandsOfClasses) {
  Random random(1);
  auto const table = random_table(random, cases(7000), 2, 30, 100000, 0.05);
  for (auto const splitter : {Splitter::binned, Splitter::exact}) {
    ForestOptions const options{.n_estimators = 1,
                                .splitter = splitter,
                                .max_depth = 2,
                                .max_features = 2,
                                .bootstrap = false};
    auto const forest = fit<TypeParam>(table, options);
    EXPECT_GT(std::ssize(forest.classes), cases(6000));
    EXPECT_TRUE(is_plain_tree(forest, table, options, 0));
  }
}

TYPED_TEST(RandomForest, FindsTheOneUsefulColumnOfAHundredThousand) {
  int const rows = 70, columns = cases(100000), useful = columns - 2;
  Table table{columns, std::vector<double>(Index{rows} * columns), {}};
  for (int row = 0; row < rows; ++row) {
    table.values[row * columns + useful] = row;
    table.targets.push_back(row < 30);
  }
  auto const forest =
      fit<TypeParam, float>(table, {.n_estimators = 1, .max_bins = 7, .bootstrap = false});
  EXPECT_EQ(impurity_importance(forest)[useful], 1);
  EXPECT_EQ(predict<TypeParam>(forest, table), table.targets);
}

TYPED_TEST(RandomForest, GrowsAndWalksAVeryDeepTree) {
  Table table{1, {}, {}};
  int const rows = cases(3000);
  for (int row = 0; row < rows; ++row)
    table.values.push_back(row), table.targets.push_back(row % 2);
  auto const forest =
      fit<TypeParam>(table, {.n_estimators = 1, .splitter = Splitter::exact, .bootstrap = false});
  // Each split takes off the first row.
  EXPECT_EQ(forest.trees[0].threshold[2L * (rows - 2)], rows - 1.5);
  EXPECT_EQ(predict<TypeParam>(forest, table), table.targets);
}

TYPED_TEST(RandomForest, BothSplittersAgreeOnLargeNodesWhenValuesFitTheBins) {
  Random random(6);
  auto const table = random_table(random, cases(40000), 4, 255, 3, 0.02);
  for (auto const task : {ForestTask::classification, regression}) {
    ForestOptions options{.task = task, .n_estimators = 1, .min_samples_split = 60};
    auto const binned = fit<TypeParam, float>(table, options);
    options.splitter = Splitter::exact;
    EXPECT_TRUE((binned == fit<TypeParam, float>(table, options)));
  }
}

TYPED_TEST(RandomForest, BinsHaveEqualRowsAndThresholdsLieBetweenThem) {
  Table table{1, {}, {}};
  for (int row = 0; row < 1000; ++row)
    table.values.push_back(row * row), table.targets.push_back(row < 260);
  auto const forest = fit<TypeParam>(table, {.n_estimators = 1, .max_bins = 4, .bootstrap = false});
  EXPECT_EQ(forest.trees[0].threshold[0], (249 * 249 + 250 * 250) / 2.0);
}

TYPED_TEST(RandomForest, FindsRareValuesThatASampleMisses) {
  Table table{1, std::vector<double>(200000), std::vector<double>(200000)};
  for (Index i = 1; i <= 20; ++i)
    table.values[9973 * i] = static_cast<double>(i), table.targets[9973 * i] = i % 2 == 0 ? 0 : 1;
  ForestOptions const options{
      .n_estimators = 1, .max_depth = 1, .max_features = 1, .bootstrap = false};
  EXPECT_EQ(fit<TypeParam>(table, options).trees[0].threshold[0], 0.5);
}

TYPED_TEST(RandomForest, PartsRowsThatShareEveryBin) {
  Random random(2);
  auto const table = random_table(random, 700, 2, 1000000, 3, 0);
  EXPECT_EQ(
      predict<TypeParam>(
          fit<TypeParam>(table, {.n_estimators = 1, .max_bins = 2, .bootstrap = false}), table),
      table.targets);
}

TYPED_TEST(RandomForest, RowsWithoutWeightDoNotExist) {
  Random random(7);
  auto table = random_table(random, 2000, 3, 100000, 3, 0.01);
  table.weights = eighths(random, table.rows());
  Table kept{3, {}, {}};
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.weights[row] == 0) continue;
    for (int column = 0; column < 3; ++column) kept.values.push_back(table(row, column));
    kept.targets.push_back(table.targets[row]);
    kept.weights.push_back(table.weights[row]);
  }
  for (bool const bootstrap : {false, true}) {
    ForestOptions const options{
        .n_estimators = 1, .bootstrap = bootstrap, .max_samples = bootstrap ? 1500 : 0};
    EXPECT_TRUE(fit<TypeParam>(table, options) == fit<TypeParam>(kept, options));
  }
}

TYPED_TEST(RandomForest, ClassWeightsMultiplySampleWeights) {
  Table const table{1, {0, 0, 0, 0, 0}, {4, 4, 4, 8, 9}, {1, 2, 3, 1e-30, 0}};
  auto const shares = [&](ClassWeight const& weight) {
    return fit<TypeParam>(table, {.n_estimators = 1, .bootstrap = false, .class_weight = weight})
        .trees[0]
        .leaf_value;
  };
  EXPECT_TRUE(are_near(shares({.balanced = true}), {0.5, 0.5}, 1e-12));
  EXPECT_TRUE(are_near(shares({.of_class = {{8, 2e30}}}), {0.75, 0.25}, 1e-12));
}

TYPED_TEST(RandomForest, RangesOfTreesJoinAndTheWorkspaceChangesNothing) {
  Random random(3);
  auto const table = random_table(random, 1000, 6, 100000, 5, 0.01);
  auto const first = fit<TypeParam>(table, {.n_estimators = 2, .seed = 9});
  int batches = 0;
  auto const rest = fit<TypeParam>(table, {.n_estimators = 7,
                                           .seed = 9,
                                           .first_tree = 2,
                                           .workspace_bytes = 250000,
                                           .progress = [&](Forest const&) { ++batches; }});
  EXPECT_GE(batches, 3);
  EXPECT_TRUE(join_forests(first, rest) == fit<TypeParam>(table, {.n_estimators = 7, .seed = 9}));
  EXPECT_TRUE(fails_with<DataError>("begins with tree 0; expected tree 7",
                                    [&] { join_forests(rest, first); }));
  EXPECT_TRUE(fails_with<DataError>(
      "differ", [&] { join_forests(fit<TypeParam>(table, {.n_estimators = 2}), rest); }));
}

/// On a GPU, the spare workspace decides how many of a root's features are searched side by side.
TYPED_TEST(RandomForest, ExactTreesAreTheSameInAnyWorkspace) {
  for (int const classes : {0, 3, 40}) {
    Random random(classes);
    auto const table = random_table(random, 1100 + cases(1500), 4, 60, std::max(classes, 3), 0.02);
    ForestOptions options{.task = classes == 0 ? regression : ForestTask::classification,
                          .n_estimators = 1,
                          .splitter = Splitter::exact,
                          .max_depth = 2,
                          .max_features = 3,
                          .bootstrap = false};
    auto const ample = fit<TypeParam>(table, options);
    EXPECT_TRUE(is_plain_tree(ample, table, options, 0));
    options.workspace_bytes = 190 * table.rows();
    EXPECT_TRUE(ample == fit<TypeParam>(table, options));
  }
}

TYPED_TEST(RandomForest, KeepsWithinItsWorkspace) {
  namespace tools = Kokkos::Tools::Experimental;
  static Index held = 0, peak = 0;
  held = peak = 0;
  Random random(3);
  Placed<TypeParam, float> const on(random_table(random, 5000, 40, 100000, 5, 0));
  constexpr Index workspace = 2000000;
  tools::set_allocate_data_callback([](auto, char const* name, void const*, std::uint64_t bytes) {
    if (std::string_view(name).starts_with("kernos"))
      peak = std::max(peak, held += static_cast<Index>(bytes));
  });
  tools::set_deallocate_data_callback([](auto, char const* name, void const*, std::uint64_t bytes) {
    if (std::string_view(name).starts_with("kernos")) held -= static_cast<Index>(bytes);
  });
  fit_forest(TypeParam{}, on.view, on.targets.flat,
             {.n_estimators = 8, .max_depth = 8, .workspace_bytes = workspace});
  tools::set_allocate_data_callback(nullptr);
  tools::set_deallocate_data_callback(nullptr);
  EXPECT_GT(peak, workspace / 2);
  EXPECT_LT(peak, workspace + 5000L * (40 + 40));
}

TYPED_TEST(RandomForest, ReadsAnyLayoutAndType) {
  Random random(8);
  auto table = random_table(random, 400, 5, 1000, 3, 0);
  for (double& value : table.values) value *= 4;
  Buffer<float, TypeParam> const columns(
      transposed(std::vector<float>(table.values.begin(), table.values.end()), 400));
  Buffer<int, TypeParam> const labels(std::vector<int>(table.targets.begin(), table.targets.end()));
  auto const forest = fit<TypeParam, std::int16_t>(table, {.n_estimators = 2});
  EXPECT_TRUE(forest ==
              fit_forest(TypeParam{}, columns.left_view(400, 5), labels.flat, {.n_estimators = 2}));
  EXPECT_EQ((predict<TypeParam, std::int16_t>(forest, table)), predict<TypeParam>(forest, table));
}

TYPED_TEST(RandomForest, PredictsAsAPlainWalkDoes) {
  constexpr Index rows = 301, trees = 7;
  Random random(4);
  for (auto const task : {ForestTask::classification, regression}) {
    auto const forest =
        fit<TypeParam>(random_table(random, 500, 5, 1000, 4, 0.05),
                       {.task = task, .n_estimators = trees, .min_samples_leaf = 3});
    auto const table = random_table(random, rows, 5, 1000, 4, 0.2);
    Index const width = detail::outputs_of(forest);
    std::vector<double> means(rows * width), spreads(rows * width), answers;
    std::vector<int> leaves;
    for (Index row = 0; row < rows; ++row) {
      for (int tree = 0; tree < trees; ++tree)
        leaves.push_back(plain_leaf(forest.trees[tree], table, row));
      for (Index c = 0, at = row * width; c < width; ++c, ++at) {
        for (int tree = 0; tree < trees; ++tree)
          means[at] += plain_vote(forest, tree, table, row)[c];
        means[at] /= trees;
        for (int tree = 0; tree < trees; ++tree)
          spreads[at] += std::pow(plain_vote(forest, tree, table, row)[c] - means[at], 2) / trees;
        spreads[at] = std::sqrt(spreads[at]);
      }
      auto const own = means.begin() + row * width;
      answers.push_back(
          task == regression ? *own : forest.classes[std::max_element(own, own + width) - own]);
    }

    TypeParam const exec;
    ForestPredictor const predictor(exec, forest);
    Buffer<float, TypeParam> const columns(
        transposed(std::vector<float>(table.values.begin(), table.values.end()), rows));
    auto const view = columns.left_view(rows, 5);
    Buffer<double, TypeParam> const probability(rows * width), spread(rows * width);
    Buffer<int, TypeParam> const classes(rows), nodes(rows * trees);
    predictor.leaves(exec, view, nodes.view(rows, trees));
    EXPECT_EQ(nodes.host(), leaves);
    EXPECT_EQ(predict<TypeParam>(forest, table), answers);
    if (task == regression) {
      predictor.spread(exec, view, spread.flat);
    } else {
      predictor.spread(exec, view, spread.view(rows, width));
      predictor.predict(exec, view, classes.flat, probability.view(rows, width));
      EXPECT_EQ(probability.host(), means);
      EXPECT_EQ(classes.host(), std::vector<int>(answers.begin(), answers.end()));
    }
    EXPECT_TRUE(are_near(spread.host(), spreads, 1e-7));
  }
}

/// A GPU gives each of a few rows a team, and each of many a thread.
TYPED_TEST(RandomForest, ARowsAnswerDoesNotDependOnHowManyComeWithIt) {
  Random random(6);
  for (auto const task : {ForestTask::classification, regression}) {
    auto const forest = fit<TypeParam>(random_table(random, 60, 3, 1000, 4, 0.05),
                                       {.task = task, .n_estimators = 70, .min_samples_leaf = 3});
    ForestPredictor const predictor(TypeParam{}, forest);
    Buffer<double, TypeParam> const table(random_table(random, 9000, 3, 1000, 4, 0.2).values);
    Index const width = detail::outputs_of(forest);
    auto const spreads = [&](Index rows) {
      Buffer<double, TypeParam> const spread(rows * width);
      task == regression
          ? predictor.spread(TypeParam{}, table.view(rows, 3), spread.flat)
          : predictor.spread(TypeParam{}, table.view(rows, 3), spread.view(rows, width));
      auto all = spread.host();
      all.resize(50 * width);
      return all;
    };
    EXPECT_EQ(spreads(50), spreads(9000));
  }
}

TYPED_TEST(RandomForest, OutOfBagRowsGetTheTreesThatDidNotDrawThem) {
  Random random(9);
  auto table = random_table(random, 200, 4, 1000, 3, 0.05);
  table.weights = eighths(random, table.rows());
  Placed<TypeParam> const on(table);
  for (auto const task : {ForestTask::classification, regression}) {
    ForestOptions options{.task = task, .n_estimators = 6, .seed = 3, .first_tree = 2};
    auto const forest = fit<TypeParam>(table, options);
    std::vector<double> expected;
    double rows = 0, hits = 0, sum = 0, squares = 0, errors = 0;
    for (Index row = 0; row < table.rows(); ++row) {
      std::vector<double> votes(detail::outputs_of(forest));
      double voters = 0;
      for (int tree = 0; tree < 4; ++tree) {
        if (plain_weights(table, options, 2 + tree)[row] > 0) continue;
        auto const vote = plain_vote(forest, tree, table, row);
        std::transform(vote.begin(), vote.end(), votes.begin(), votes.begin(), std::plus<>());
        ++voters;
      }
      auto const best = std::max_element(votes.begin(), votes.end()) - votes.begin();
      expected.push_back(voters == 0          ? not_a_number
                         : task == regression ? votes[0] / voters
                                              : forest.classes[best]);
      if (voters == 0) continue;
      double const truth = table.targets[row];
      ++rows, hits += expected[row] == truth, sum += truth, squares += truth * truth;
      errors += std::pow(expected[row] - truth, 2);
    }
    options.workspace_bytes = 2000;  // several batches of rows
    auto const oob =
        out_of_bag(TypeParam{}, forest, on.view, on.targets.flat, on.weights.flat, options);
    EXPECT_TRUE(are_near(oob.prediction, expected, 0));
    EXPECT_EQ(oob.rows_left_out, 200 - rows);
    EXPECT_NEAR(oob.score,
                task == regression ? 1 - errors / (squares - sum * sum / rows) : hits / rows,
                1e-12);
  }
}

TYPED_TEST(RandomForest, SoManyClassesThatTheirProbabilitiesComeInBatchesScoreAlike) {
  Table table{1, {}, {}};
  for (int row = 0; row < 6000; ++row) table.targets.push_back(row % 2000);
  table.values = table.targets;
  ForestOptions const options{.n_estimators = 1, .splitter = Splitter::exact};
  auto expected = predict<TypeParam>(fit<TypeParam>(table, options), table);
  auto const counts = plain_weights(table, options, 0);
  for (Index row = 0; row < table.rows(); ++row) {
    if (counts[row] == 0) continue;
    EXPECT_EQ(expected[row], table.targets[row]);
    expected[row] = not_a_number;
  }
  EXPECT_TRUE(are_near(fit_and_score<TypeParam>(table, options).prediction, expected, 0));
}

TYPED_TEST(RandomForest, SpreadsAndLeavesAreTheSameInEveryBatch) {
  constexpr Index classes = 2000, rows = 4400, trees = 3;
  Table table{1, {}, {}};
  for (Index row = 0; row < rows; ++row) table.targets.push_back(static_cast<int>(row % classes));
  table.values = table.targets;
  ForestPredictor const predictor(TypeParam{}, fit<TypeParam>(table, {.n_estimators = trees}));
  Placed<TypeParam> const on(table);
  Buffer<double, TypeParam> const spread(rows * classes);
  Buffer<int, TypeParam> const leaves(rows * trees);
  predictor.spread(TypeParam{}, on.view, spread.view(rows, classes));
  predictor.leaves(TypeParam{}, on.view, leaves.view(rows, trees));
  auto const repeats = [](auto const& list, Index period) {
    return std::equal(list.begin() + period, list.end(), list.begin());
  };
  EXPECT_TRUE(repeats(spread.host(), classes * classes));
  EXPECT_TRUE(repeats(leaves.host(), classes * trees));
}

TYPED_TEST(RandomForest, TheSeedChoosesTheShuffles) {
  Random random(13);
  auto const table = random_table(random, 300, 3, 1000, 3, 0);
  Placed<TypeParam> const on(table);
  auto const forest = fit<TypeParam>(table, {.n_estimators = 2});
  auto const falls = [&](std::uint64_t seed) {
    return permutation_importance(TypeParam{}, forest, on.view, on.targets.flat, {.seed = seed})
        .mean;
  };
  EXPECT_EQ(falls(1), falls(1));
  EXPECT_NE(falls(1), falls(2));
}

TYPED_TEST(RandomForest, ShufflingCostsWhatAColumnWasWorth) {
  Random random(10);
  Table table{3, {}, {}};
  for (int row = 0; row < 2000; ++row) {
    table.values.insert(table.values.end(), {random.uniform(), row % 2 * 1.0, 7});
    table.targets.push_back(row % 2);
  }
  Placed<TypeParam> const on(table);
  for (auto const task : {ForestTask::classification, regression}) {
    auto const forest = fit<TypeParam>(table, {.task = task, .n_estimators = 3, .max_features = 3});
    auto const result =
        permutation_importance(TypeParam{}, forest, on.view, on.targets.flat, {.n_repeats = 30});
    // Half of the rows then go wrong, give or take 1 / (2 sqrt(2000)); R² counts each four times.
    double const unit = task == regression ? 4 : 1;
    EXPECT_EQ(result.score, 1);
    EXPECT_TRUE(are_near(result.mean, {0, 0.5 * unit, 0}, 0.008 * unit));
    EXPECT_TRUE(are_near(result.deviation, {0, 0.011 * unit, 0}, 0.005 * unit));
  }
}

TYPED_TEST(RandomForest, RefusesBadArguments) {
  using E = TypeParam;
  Table const table{2, {0, 1, 2, 3}, {0, 1}};
  auto const bad_data = [](std::string const& text, Table const& data,
                           ForestOptions const& options = {}) {
    return fails_with<DataError>(text, [&] { fit<E>(data, options); });
  };
  EXPECT_TRUE(bad_data("row 1, column 0", {2, {0, 1, -infinity, 3}, {0, 1}}));
  EXPECT_TRUE(bad_data("table is 0 x 2", {2, {}, {}}));
  EXPECT_TRUE(bad_data("targets has 0.5 in row 1", {2, table.values, {0, 0.5}}));
  EXPECT_TRUE(bad_data("targets has nan in row 0", {2, table.values, {not_a_number, 1}}));
  EXPECT_TRUE(
      bad_data("targets has inf in row 1", {2, table.values, {0, infinity}}, {.task = regression}));
  EXPECT_TRUE(bad_data("sample_weight has -1 in row 1", {2, table.values, {0, 1}, {1, -1}}));
  EXPECT_TRUE(
      bad_data("sample_weight has nan in row 0", {2, table.values, {0, 1}, {not_a_number, 1}}));
  EXPECT_TRUE(bad_data("every row's weight is zero", {2, table.values, {0, 1}, {0, 0}}));
  EXPECT_TRUE(bad_data("sample_weight is 1; expected 2", {2, table.values, {0, 1}, {1}}));
  for (auto const& bad : std::vector<std::pair<char const*, ForestOptions>>{
           {"max_features is 3", {.max_features = 3}},
           {"gini or entropy", {.criterion = Criterion::squared_error}},
           {"class_weight is given", {.task = regression, .class_weight = {.balanced = true}}},
           {"the class 5, which no row has", {.class_weight = {.of_class = {{5, 2}}}}},
           {"needs at least", {.workspace_bytes = 100}},
           {"need the bootstrap", {.bootstrap = false}}}) {
    EXPECT_TRUE(fails_with<OptionError>(bad.first, [&] { fit_and_score<E>(table, bad.second); }));
  }
  auto const forest = fit<E>(table, {.n_estimators = 1, .bootstrap = false});
  EXPECT_TRUE(fails_with<DataError>("table is 4 x 1; expected 4 x 2", [&] {
    predict<E>(forest, {1, table.values, {0, 0, 0, 0}});
  }));
}

TYPED_TEST(RandomForest, RefusesEveryChangeOfALinkOrAnOffset) {
  Random random(11);
  auto const table = random_table(random, 30, 3, 9, 3, 0);
  auto const sound = fit<TypeParam>(table, {.n_estimators = 1, .max_depth = 3});
  for (auto const member : {&DecisionTree::right, &DecisionTree::leaf_begin, &DecisionTree::feature,
                            &DecisionTree::leaf_class, &DecisionTree::gain_feature}) {
    for (std::size_t i = 0; i < (sound.trees[0].*member).size(); ++i) {
      if (member == &DecisionTree::right && sound.trees[0].feature[i] < 0) continue;
      for (int const change : {-(1 << 30), -4, 3, 1 << 30}) {
        auto forest = sound;
        int& value = (forest.trees[0].*member)[i] += change;
        if (member == &DecisionTree::feature && value >= -1 && value < 3) continue;
        EXPECT_TRUE(fails_with<DataError>("tree 0 of the forest",
                                          [&] { predict<TypeParam>(forest, table); }));
      }
    }
  }
}

TEST(FeatureOrder, IsAPermutationWithEveryPairAboutEquallyLikely) {
  Random random(1);
  for (int const n : {1, 2, 5, 17, 54, 1000}) {
    std::set<int> seen;
    for (int place = 0; place < n; ++place) seen.insert(draws::shuffled(n, place, n));
    EXPECT_EQ(std::ssize(seen), n);
    EXPECT_EQ(*seen.rbegin(), n - 1);
  }
  for (int const n : {5, 16}) {
    std::map<std::pair<int, int>, int> pairs;
    for (int trial = 0; trial < 2000 * n * (n - 1); ++trial) {
      auto const key = random.bits();
      ++pairs[{draws::shuffled(key, 0, n), draws::shuffled(key, 1, n)}];
    }
    for (auto const& [pair, count] : pairs) EXPECT_NEAR(count, 2000, 200) << n << " features";
  }
}

TEST(EntropyTerm, IsAccurate) {
  for (Index c = 1; c < Index{1} << 52; c += 1 + c / 7) {
    double const exact = static_cast<double>(c) * std::log2(c);
    EXPECT_NEAR(draws::entropy_term(static_cast<double>(c)), exact, 1e-15 * exact);
  }
}

}  // namespace
}  // namespace kernos::test

// Forests beyond plain trees: categories, several outputs, constraints, quantiles and the view.

#include <numeric>

#include "plain_forest.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(ForestKinds);

constexpr auto regression = ForestTask::regression;
using Rows = std::vector<Index>;

/// Column 0 has codes of categories, `step` apart. Column 1 has 12 values, and column 2 any.
Table mixed_table(Random& random, int rows, int levels, int step, int outputs, double missing) {
  Table table{3, {}, {}, {}, outputs};
  for (int row = 0; row < rows; ++row) {
    int const level = random.below(levels), count = random.below(12);
    for (double const value : {1.0 * level * step, 1.0 * count, random.below(200) / 7.0})
      table.values.push_back(random.uniform() < missing ? not_a_number : value);
    for (int k = 0; k < outputs; ++k) {
      int const mean = level * (k + 3) % 5 + count / (k + 3);
      table.targets.push_back((mean + 3 * random.uniform()) * (k + 1));
    }
  }
  return table;
}

/// Checks each node of a tree that tried all features against every split that it could have made.
class Referee {
 public:
  Referee(Forest const& forest, Table const& table, ForestOptions const& options)
      : forest_(forest),
        tree_(forest.trees[0]),
        table_(table),
        options_(options),
        weights_(plain_weights(table, options, 0)) {
    Rows rows;
    for (Index row = 0; row < table.rows(); ++row) {
      if (weights_[row] > 0) rows.push_back(row);
    }
    root_weight_ = sums_of(rows).back();
    check(0, rows, 0);
  }

 private:
  /// Of each class or output, and last the weight.
  std::vector<double> sums_of(Rows const& rows) const {
    std::vector<double> sums(detail::outputs_of(forest_) + 1);
    for (Index const row : rows) {
      for (Index k = 0; k + 1 < std::ssize(sums); ++k) {
        sums[k] +=
            weights_[row] * (forest_.classes.empty() ? table_.targets[row * table_.outputs + k]
                                                     : table_.targets[row] == forest_.classes[k]);
      }
      sums.back() += weights_[row];
    }
    return sums;
  }

  double purity(Rows const& rows) const {
    auto const sums = sums_of(rows);
    double total = 0;
    for (std::size_t k = 0; k + 1 < sums.size(); ++k) {
      double const mean = sums[k] / sums.back();
      total += sums[k] * (options_.criterion == Criterion::poisson ? std::log(mean) : mean);
    }
    return total;
  }

  template <class GoesLeft>
  std::array<Rows, 2> sides_of(Rows const& rows, int feature, GoesLeft const& is_left) const {
    std::array<Rows, 2> sides;
    for (Index const row : rows) sides[is_left(table_(row, feature)) ? 0 : 1].push_back(row);
    return sides;
  }

  double score(std::array<Rows, 2> const& sides) const {
    for (auto const& side : sides) {
      if (side.empty() || sums_of(side).back() < options_.min_weight_fraction_leaf * root_weight_)
        return -infinity;
    }
    return purity(sides[0]) + purity(sides[1]);
  }

  double best_score(Rows const& rows, int feature) const {
    std::map<double, int> ranks;
    for (Index const row : rows) {
      if (!std::isnan(table_(row, feature))) ranks[table_(row, feature)] = 0;
    }
    int count = 0;
    for (auto& entry : ranks) entry.second = count++;
    bool const by_sets = std::ranges::count(options_.categorical_features, feature) > 0;
    double best = -infinity;
    for (int choice = 0; choice < 2 * (by_sets ? 1 << count : count); ++choice) {
      best = std::max(best, score(sides_of(rows, feature, [&](double x) {
                        if (std::isnan(x)) return choice % 2 == 1;
                        return by_sets ? (choice / 2 >> ranks[x] & 1) != 0 : ranks[x] <= choice / 2;
                      })));
    }
    return best;
  }

  void check(int node, Rows const& rows, int depth) const {
    double best = -infinity;
    for (int feature = 0; feature < table_.columns && depth != options_.max_depth; ++feature)
      best = std::max(best, best_score(rows, feature));
    double const own = purity(rows), tolerance = 1e-9 * (1 + std::abs(own));
    double const least_gain = options_.min_impurity_decrease * root_weight_ * table_.outputs;
    if (tree_.feature[node] < 0) {
      EXPECT_LE(best - own, least_gain + tolerance) << "leaf " << node;
      auto means = sums_of(rows);
      for (double& sum : means) sum /= means.back();
      means.pop_back();
      EXPECT_TRUE(are_near(plain_vote(forest_, 0, table_, rows[0]), means, 1e-9));
      return;
    }
    auto const sides =
        sides_of(rows, tree_.feature[node], [&](double x) { return goes_left(tree_, node, x); });
    ASSERT_NEAR(score(sides), best, tolerance) << "split " << node;
    EXPECT_GE(best - own, least_gain - tolerance);
    check(node + 1, sides[0], depth + 1);
    check(tree_.right[node], sides[1], depth + 1);
  }

  Forest const& forest_;
  DecisionTree const& tree_;
  Table const& table_;
  ForestOptions const& options_;
  std::vector<double> weights_;
  double root_weight_ = 0;
};

ForestOptions one_tree(Random& random) {
  return {.task = regression,
          .n_estimators = 1,
          .splitter = random.one_of({Splitter::binned, Splitter::exact}),
          .max_depth = random.one_of({-1, 3}),
          .max_features = 3,
          .bootstrap = random.below(2) > 0,
          .seed = random.bits()};
}

TYPED_TEST(ForestKinds, CategoriesAreSplitIntoTheBestOfAllSets) {
  for (int seed = 0; seed < cases(24); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    auto table =
        mixed_table(random, random.one_of({30, 200}), 6, random.one_of({1, 40, 100000}), 1, 0);
    auto options = one_tree(random);
    options.categorical_features = {0};
    if (seed % 3 == 1) options.criterion = Criterion::poisson;
    if (seed % 3 == 2) {
      options.task = ForestTask::classification;
      for (double& target : table.targets) target = target > 5;
    }
    Referee(fit<TypeParam, float>(table, options), table, options);
  }
}

TYPED_TEST(ForestKinds, EachSplitIsTheBestForAllOutputsWithinTheLimits) {
  for (int seed = 0; seed < cases(36); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    auto table = mixed_table(random, random.one_of({2, 30, 150}), 6, 1,
                             random.one_of({1, 1, 2, 7, 11}), random.one_of({0.0, 0.1}));
    for (Index row = 0; seed % 4 == 0 && row < table.rows(); ++row)
      table.weights.push_back(random.one_of({0.125, 1.0, 2.5}));
    auto options = one_tree(random);
    options.min_weight_fraction_leaf = random.one_of({0.0, 0.0613});
    if (seed % 3 == 0) {
      options.criterion = Criterion::poisson;
    } else {
      options.min_impurity_decrease = random.one_of({0.0, 0.05});
    }
    Referee(fit<TypeParam>(table, options), table, options);
  }
}

TYPED_TEST(ForestKinds, ThousandsOfLevelsWithGapsAndManyClassesAreAllToldApart) {
  Random random(1);
  Table table{1, {}, {}};
  for (int row = 0; row < cases(9000); ++row) {
    int const level = random.below(3000);
    table.values.push_back(level % 50 == 0 ? not_a_number : 7 * level);
    table.targets.push_back(level % 50 == 0 ? 9 : level * level % 7);
  }
  auto const forest =
      fit<TypeParam>(table, {.n_estimators = 2, .bootstrap = false, .categorical_features = {0}});
  EXPECT_EQ(predict<TypeParam>(forest, table), table.targets);
  EXPECT_LT(forest.trees[0].feature.size(), 20U);
  table.values[3] = 0.5;
  EXPECT_TRUE(fails_with<DataError>("no code of a category in row 3, column 0",
                                    [&] { fit<TypeParam>(table, {.categorical_features = {0}}); }));
}

TYPED_TEST(ForestKinds, TheBatchAndTheWorkspaceChangeNoTree) {
  Random random(2);
  for (int const outputs : {1, 9}) {
    auto const table = mixed_table(random, 3000, 90, 1, outputs, 0.05);
    ForestOptions options{.task = regression,
                          .n_estimators = 3,
                          .min_samples_leaf = 2,
                          .max_leaf_nodes = 200,
                          .categorical_features = {0}};
    auto const whole = fit<TypeParam>(table, options);
    EXPECT_EQ(whole.trees[2].feature.size(), 399U);
    options.first_tree = 2;
    EXPECT_TRUE(fit<TypeParam>(table, options).trees[0] == whole.trees[2]);
  }
}

template <class E, class Rows>
std::vector<double> through_the_view(ForestView const forest, Rows const& table, bool all_means) {
  Index const width = all_means ? forest.n_means() : 1, rows = table.extent(0);
  Buffer<double, E> const result(rows * width);
  double* const out = result.flat.data();
  detail::for_each(
      E{}, "kernos::test::view", rows, KOKKOS_LAMBDA(Index i) {
        auto const row = Kokkos::subview(table, i, Kokkos::ALL);
        all_means ? forest.predict(row, out + i * width) : void(out[i] = forest.predict(row));
      });
  return result.host();
}

TYPED_TEST(ForestKinds, TheBatchCallAndTheViewInAKernelHaveThePlainWalksBits) {
  Random random(3);
  for (int const outputs : {0, 1, 10}) {  // 0 for classes
    // Sets are then one word, several, or lists.
    int const step = outputs == 10 ? 50 : 1;
    auto table =
        mixed_table(random, 600, outputs == 0 ? 60 : 100, step, std::max(outputs, 1), 0.05);
    for (double& target : table.targets) target = outputs == 0 ? std::floor(2 * target) : target;
    auto const forest =
        fit<TypeParam>(table, {.task = outputs > 0 ? regression : ForestTask::classification,
                               .n_estimators = 5,
                               .min_samples_leaf = 3,
                               .categorical_features = {0}});
    table = mixed_table(random, 300, 130, step, 1, 0.1);
    for (int row = 0;
         double const no_code : {-1.0, -0.25, 2.5, 0x1p23 + 1, -0x1p52, 1e30, infinity})
      table.values[3 * row++] = no_code;
    for (double& value : table.values) value = static_cast<float>(value);
    Index const rows = table.rows(), width = detail::outputs_of(forest);
    std::vector<double> means(rows * width), best(rows);
    for (Index row = 0; row < rows; ++row) {
      double* const own = &means[row * width];
      for (int tree = 0; tree < 5; ++tree)
        std::transform(own, own + width, plain_vote(forest, tree, table, row).begin(), own,
                       std::plus());
      for (Index k = 0; k < width; ++k) own[k] /= 5;
      best[row] = outputs > 0 ? own[0] : forest.classes[std::max_element(own, own + width) - own];
    }

    TypeParam const exec;
    ForestPredictor const predictor(exec, forest);
    Placed<TypeParam, float> const narrow(table);
    Placed<TypeParam> const wide(table);
    Buffer<double, TypeParam> const batch(rows * width), classes(rows);
    outputs > 0 ? predictor.predict(exec, narrow.view, batch.view(rows, width))
                : predictor.predict(exec, narrow.view, classes.flat, batch.view(rows, width));
    EXPECT_EQ(batch.host(), means);
    EXPECT_EQ(through_the_view<TypeParam>(predictor.view(), narrow.view, true), means);
    EXPECT_EQ(through_the_view<TypeParam>(predictor.view(), wide.view, false), best);
  }
}

TYPED_TEST(ForestKinds, PredictionsFollowMonotonicConstraints) {
  Random random(4);
  for (auto const task : {ForestTask::classification, regression}) {
    auto table = mixed_table(random, 900, 9, 1, 1, 0);
    for (double& target : table.targets) target = task == regression ? target : target > 5;
    auto const forest =
        fit<TypeParam>(table, {.task = task, .n_estimators = 3, .monotonic_cst = {0, 1, -1}});
    double total_rise = 0;
    for (int const feature : {1, 2}) {
      auto higher = table;
      for (Index row = 0; row < table.rows(); ++row) {
        higher.values[3 * row + feature] += feature == 1 ? 2 : -2;
        double const rise =
            plain_vote(forest, 1, higher, row).back() - plain_vote(forest, 1, table, row).back();
        ASSERT_GE(rise, 0);
        total_rise += rise;
      }
    }
    EXPECT_GT(total_rise, 50);
  }
}

TYPED_TEST(ForestKinds, QuantilesAreThoseOfTheTargetsGivenTheRow) {
  Random random(5);
  Table table{1, {}, {}, {}, 2};
  for (int row = 0; row < 4000; ++row) {
    table.values.push_back(row % 2);
    table.targets.insert(table.targets.end(),
                         {random.uniform() * (1 + row % 2), -random.uniform()});
  }
  TypeParam const exec;
  Buffer<double, TypeParam> const rows({0, 1}), found(12);
  ForestPredictor const predictor(
      exec, fit<TypeParam>(table, {.task = regression, .n_estimators = cases(1000)}));
  predictor.predict_quantiles(exec, rows.view(2, 1), {0.5, 0.1, 0.9}, found.view(2, 2, 3));
  EXPECT_TRUE(are_near(found.host(),
                       {0.5, 0.1, 0.9, -0.5, -0.9, -0.1, 1, 0.2, 1.8, -0.5, -0.9, -0.1},
                       3 / std::sqrt(cases(1000))));
  EXPECT_TRUE(fails_with<OptionError>("quantiles has 95", [&] {
    predictor.predict_quantiles(exec, rows.view(2, 1), {95}, found.view(2, 2, 1));
  }));
}

/// Without pooled leaves, half of the targets lie outside.
TYPED_TEST(ForestKinds, TheIntervalsOfFullTreesCoverNewTargets) {
  Random random(8);
  auto const draw = [&](int rows) {
    Table table{1, {}, {}};
    for (int row = 0; row < rows; ++row) {
      table.values.push_back(random.uniform());
      table.targets.push_back(5 * table.values.back() + random.uniform());
    }
    return table;
  };
  TypeParam const exec;
  ForestPredictor const predictor(exec, fit<TypeParam>(draw(2000), {.task = regression}));
  Table const fresh = draw(1000);
  Buffer<double, TypeParam> const found(2000);
  predictor.predict_quantiles(exec, Placed<TypeParam>(fresh).view, {0.05, 0.95},
                              found.view(1000, 2));
  auto const ends = found.host();
  int covered = 0;
  for (Index row = 0; row < 1000; ++row)
    covered += ends[2 * row] <= fresh.targets[row] && fresh.targets[row] <= ends[2 * row + 1];
  EXPECT_NEAR(covered, 900, 70);
}

TYPED_TEST(ForestKinds, OutOfBagImportanceIsTheRiseOfATreesError) {
  Random random(6);
  Table table{3, {}, {}};
  for (int row = 0; row < 3000; ++row) {
    table.values.insert(table.values.end(), {random.uniform(), row % 2 * 1.0, 7});
    table.targets.push_back(10 * (row % 2));
  }
  Placed<TypeParam> const on(table);
  for (auto const task : {ForestTask::classification, regression}) {
    ForestOptions const options{.task = task, .n_estimators = 30, .max_features = 3};
    auto const oob =
        out_of_bag(TypeParam{}, fit<TypeParam>(table, options), on.view, on.targets.flat, options,
                   {.probability = task != regression, .importance = true});
    double const unit = task == regression ? 100 : 1;  // of a wrong answer, which half then get
    EXPECT_TRUE(are_near(oob.importance, {0, unit / 2, 0}, unit / 100));
    if (task == regression) continue;
    EXPECT_TRUE(are_near({&oob.probability[0], &oob.probability[4]}, {1, 0, 0, 1}, 0));
  }
}

TYPED_TEST(ForestKinds, EachTreesSampleCanBeBalanced) {
  Table table{1, std::vector<double>(300), {}};
  for (int row = 0; row < 300; ++row) table.targets.push_back(row < 30);
  for (auto const& tree :
       fit<TypeParam>(table, {.n_estimators = 3, .class_weight = {.balanced_subsample = true}})
           .trees)
    EXPECT_TRUE(are_near(tree.leaf_value, {0.5, 0.5}, 1e-12));
}

/// The target steps at a value that few rows exceed, or within the few that are not saturated.
TYPED_TEST(ForestKinds, BinsResolveTailsAndWhatSaturationLeaves) {
  Random random(7);
  for (bool const saturated : {false, true}) {
    Table table{1, {}, {}};
    for (int row = 0; row < 40000; ++row) {
      double const x = random.uniform();
      table.values.push_back(saturated ? std::min(x, 0.02) : x);
      table.targets.push_back(saturated ? x > 0.007 && x < 0.009 : x > 0.9992);
    }
    auto const found = predict<TypeParam>(
        fit<TypeParam>(table, {.n_estimators = 1, .min_samples_leaf = 5, .bootstrap = false}),
        table);
    EXPECT_LE(std::inner_product(found.begin(), found.end(), table.targets.begin(), 0, std::plus(),
                                 std::not_equal_to()),
              4);
  }
}

/// The rare rows lie in a narrow band in the middle, and a tree has only two splits for it.
TYPED_TEST(ForestKinds, BinsAreFineWhereRareTargetsGather) {
  Random random(8);
  for (auto const task : {ForestTask::classification, regression}) {
    Table table{1, {}, {}};
    for (int row = 0; row < 20000; ++row) {
      double const x = random.uniform();
      table.values.push_back(x);
      table.targets.push_back(x > 0.4 && x < 0.403);
    }
    auto const forest = fit<TypeParam>(
        table, {.task = task, .n_estimators = 1, .max_depth = 2, .bootstrap = false});
    auto const found = predict<TypeParam>(forest, table);
    EXPECT_LE(std::inner_product(found.begin(), found.end(), table.targets.begin(), 0.0,
                                 std::plus(), [](double a, double b) { return std::abs(a - b); }),
              0.5);
  }
}

}  // namespace
}  // namespace kernos::test

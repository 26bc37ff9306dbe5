#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <kernos/forest.hpp>

#include "forest/score.hpp"
#include "support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(RandomForest);

using detail::infinity;
using detail::not_a_number;
namespace draws = detail::forest;

struct Table {
  int columns;
  std::vector<double> values;
  std::vector<int> labels;

  Index rows() const { return std::ssize(labels); }
  double operator()(Index row, int column) const { return values[row * columns + column]; }
};

/// The definition: at each node, try every threshold of each feature by counting.
class PlainTree {
 public:
  PlainTree(Table const& table, ForestOptions const& options, int number)
      : table_(table), options_(options), weights_(table.rows(), options.bootstrap ? 0 : 1) {
    for (Index j = 0; options.bootstrap && j < table.rows(); ++j) {
      auto const bits = draws::bootstrap_bits(options.seed, number, j / 2);
      ++weights_[detail::below(j % 2 == 0 ? bits.low : bits.high, table.rows())];
    }
    Rows rows;
    for (Index row = 0; row < table.rows(); ++row) {
      if (weights_[row] > 0) rows.push_back(row);
    }
    classes_.insert(table.labels.begin(), table.labels.end());
    tree.leaf_begin.push_back(0);
    grow(rows, draws::root_key(options.seed, number), 0);
  }

  DecisionTree tree;

 private:
  using Rows = std::vector<Index>;
  struct Split {
    double score = -infinity, threshold = 0;
    int feature = -1;
    bool missing_left = false;
    Rows left, right;
  };

  std::map<int, Index> class_weights(Rows const& rows) const {
    std::map<int, Index> sums;
    for (Index const row : rows) sums[table_.labels[row]] += weights_[row];
    return sums;
  }

  double purity(Rows const& rows) const {
    bool const gini = options_.criterion == Criterion::gini;
    Index total = 0;
    double sum = 0;
    for (auto const& [label, c] : class_weights(rows))
      total += c, sum += gini ? static_cast<double>(c * c) : draws::entropy_term(c);
    return gini ? sum / static_cast<double>(total) : sum - draws::entropy_term(total);
  }

  /// Returns whether the feature varies.
  bool try_feature(Rows const& rows, int feature, Split& best) const {
    std::set<double> values;
    bool missing = false;
    for (Index const row : rows)
      std::isnan(table_(row, feature)) ? void(missing = true)
                                       : void(values.insert(table_(row, feature)));
    for (auto low = values.begin(); low != values.end(); ++low) {
      bool const last = std::next(low) == values.end();
      for (bool const missing_left : {false, true}) {
        if (missing_left && (last || !missing)) continue;
        Split split{0, last ? infinity : *low / 2 + *std::next(low) / 2, feature, missing_left, {},
                    {}};
        for (Index const row : rows)
          (table_(row, feature) <= *low || (std::isnan(table_(row, feature)) && missing_left)
               ? split.left
               : split.right)
              .push_back(row);
        if (std::min(std::ssize(split.left), std::ssize(split.right)) < options_.min_samples_leaf)
          continue;
        if (!missing) split.missing_left = split.left.size() > split.right.size();
        split.score = purity(split.left) + purity(split.right);
        if (split.score > best.score) best = split;
      }
    }
    return values.size() + missing > 1;
  }

  void grow(Rows const& rows, std::uint64_t key, int depth) {
    Split best;
    auto const sums = class_weights(rows);
    if (sums.size() > 1 && depth != options_.max_depth &&
        std::ssize(rows) >= options_.min_samples_split) {
      bool varied = false;
      for (int place = 0; place < table_.columns && (place < options_.max_features || !varied);
           ++place) {
        varied |= try_feature(rows, draws::feature_at(key, place, table_.columns), best);
      }
    }
    std::size_t const node = tree.feature.size();
    tree.feature.push_back(best.feature);
    tree.threshold.push_back(best.threshold);
    tree.missing_left.push_back(best.missing_left);
    tree.right.push_back(-1);
    for (auto const& [label, weight] : best.feature < 0 ? sums : decltype(sums){}) {
      tree.leaf_class.push_back(
          static_cast<int>(std::distance(classes_.begin(), classes_.find(label))));
      tree.leaf_weight.push_back(static_cast<double>(weight));
    }
    tree.leaf_begin.push_back(static_cast<int>(tree.leaf_class.size()));
    if (best.feature < 0) return;
    grow(best.left, draws::child_keys(key).low, depth + 1);
    tree.right[node] = static_cast<int>(tree.feature.size());
    grow(best.right, draws::child_keys(key).high, depth + 1);
  }

  Table const& table_;
  ForestOptions const& options_;
  std::vector<int> weights_;
  std::set<int> classes_;
};

/// With `levels` values in a column; some columns are mostly constant.
Table random_table(Random& random, int rows, int columns, int levels, int classes, double missing) {
  Table table{columns, {}, {}};
  for (int row = 0; row < rows; ++row) {
    int const label = random.below(classes);
    table.labels.push_back(3 * label - 5);
    for (int column = 0; column < columns; ++column) {
      int const level = column % 3 == 2
                            ? random.below(40) == 0
                            : (random.below(levels) / (1 + label % 2) + label * column) % levels;
      table.values.push_back(random.uniform() < missing ? not_a_number : level * 0.25 - 3);
    }
  }
  return table;
}

template <class E, class T = double>
Forest fit(Table const& table, ForestOptions const& options) {
  Buffer<T, E> const values(std::vector<T>(table.values.begin(), table.values.end()));
  return fit_forest(E{}, values.view(table.rows(), table.columns),
                    Buffer<int, E>(table.labels).flat, options);
}

template <class E>
std::vector<int> predict(Forest const& forest, Table const& table) {
  Buffer<int, E> const classes(table.rows());
  ForestPredictor(E{}, forest)
      .predict(E{}, Buffer<double, E>(table.values).view(table.rows(), table.columns),
               classes.flat);
  return classes.host();
}

TYPED_TEST(RandomForest, EqualsThePlainTreeWhenValuesFitTheBins) {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    int const columns = random.one_of({1, 3, 10, 21});
    auto const table = random_table(
        random, random.one_of({1, 2, 40, 64, 65, 300}), columns, random.one_of({1, 2, 9, 9, 255}),
        random.one_of({1, 2, 3, 7, 90}), random.one_of({0.0, 0.0, 0.2}));
    ForestOptions const options{.n_estimators = 2,
                                .criterion = random.one_of({Criterion::gini, Criterion::entropy}),
                                .max_depth = random.one_of({-1, -1, 3}),
                                .max_features = 1 + random.below(columns) * random.below(2),
                                .min_samples_split = random.one_of({2, 2, 9}),
                                .min_samples_leaf = random.one_of({1, 1, 4, 30}),
                                .bootstrap = random.below(3) > 0,
                                .seed = random.bits()};
    auto const forest =
        (seed % 2 == 0 ? fit<TypeParam, float> : fit<TypeParam, double>)(table, options);
    for (int tree = 0; tree < 2; ++tree)
      ASSERT_TRUE(forest.trees[tree] == PlainTree(table, options, tree).tree)
          << "seed " << seed << ", tree " << tree;
  }
}

TYPED_TEST(RandomForest, EqualsThePlainTreeWithMoreClassesThanAHistogramHolds) {
  Random random(1);
  auto const table = random_table(random, 3000, 2, 255, 100000, 0.05);
  ForestOptions const options{
      .n_estimators = 1, .max_depth = 1, .max_features = 2, .bootstrap = false};
  EXPECT_TRUE(fit<TypeParam>(table, options).trees[0] == PlainTree(table, options, 0).tree);
}

TYPED_TEST(RandomForest, FindsRareValuesThatASampleMisses) {
  Table table{1, std::vector<double>(200000), std::vector<int>(200000)};
  for (Index i = 1; i <= 20; ++i)
    table.values[9973 * i] = static_cast<double>(i), table.labels[9973 * i] = i % 2 == 0 ? 0 : 1;
  ForestOptions const options{
      .n_estimators = 1, .max_depth = 1, .max_features = 1, .bootstrap = false};
  EXPECT_EQ(fit<TypeParam>(table, options).trees[0].threshold[0], 0.5);
}

TYPED_TEST(RandomForest, PartsRowsThatShareEveryBin) {
  Random random(2);
  auto const table = random_table(random, 700, 2, 1000000, 3, 0);
  EXPECT_EQ(
      predict<TypeParam>(
          fit<TypeParam>(table, {.n_estimators = 1, .bootstrap = false, .max_bins = 2}), table),
      table.labels);
}

TYPED_TEST(RandomForest, IsTheSameOnEveryBackEndAndInRanges) {
  Random random(3);
  auto const table = random_table(random, 40000, 12, 100000, 5, 0.01);
  for (auto const criterion : {Criterion::gini, Criterion::entropy}) {
    auto forest = fit<TypeParam, float>(table, {.n_estimators = 1, .criterion = criterion});
    auto const rest =
        fit<TypeParam, float>(table, {.n_estimators = 3, .criterion = criterion, .first_tree = 1});
    forest.trees.insert(forest.trees.end(), rest.trees.begin(), rest.trees.end());
    EXPECT_TRUE(forest == fit<Kokkos::DefaultHostExecutionSpace>(
                              table, {.n_estimators = 3, .criterion = criterion}));
  }
}

TYPED_TEST(RandomForest, PredictsAsAPlainWalkDoes) {
  Random random(4);
  auto const forest = fit<TypeParam>(random_table(random, 500, 5, 1000, 4, 0.05),
                                     {.n_estimators = 7, .min_samples_leaf = 3});
  auto const table = random_table(random, 301, 5, 1000, 4, 0.2);
  Buffer<double, TypeParam> const probability(301L * 4);
  Buffer<int, TypeParam> const prediction(301);
  Buffer<float, TypeParam> const columns(
      transposed(std::vector<float>(table.values.begin(), table.values.end()), 301));
  ForestPredictor(TypeParam{}, forest)
      .predict(TypeParam{}, columns.left_view(301, 5), prediction.flat, probability.view(301, 4));

  std::vector<double> shares(301L * 4);
  std::vector<int> winners;
  for (Index row = 0; row < 301; ++row) {
    auto const own = shares.begin() + 4 * row;
    for (auto const& tree : forest.trees) {
      int node = 0;
      while (tree.feature[node] >= 0) {
        double const x = table(row, tree.feature[node]);
        node = (std::isnan(x) ? tree.missing_left[node] != 0 : x <= tree.threshold[node])
                   ? node + 1
                   : tree.right[node];
      }
      double total = 0;
      for (int i = tree.leaf_begin[node]; i < tree.leaf_begin[node + 1]; ++i)
        total += tree.leaf_weight[i];
      for (int i = tree.leaf_begin[node]; i < tree.leaf_begin[node + 1]; ++i)
        own[tree.leaf_class[i]] += tree.leaf_weight[i] / total;
    }
    for (int c = 0; c < 4; ++c) own[c] /= 7;
    winners.push_back(forest.classes[std::max_element(own, own + 4) - own]);
  }
  EXPECT_EQ(probability.host(), shares);
  EXPECT_EQ(prediction.host(), winners);
  EXPECT_EQ(predict<TypeParam>(forest, table), winners);
}

TYPED_TEST(RandomForest, KeepsNeighbouringFloatsApart) {
  for (float const low : {0.0F, 1.0000001F, 3.4e38F}) {
    Buffer<float, TypeParam> const values({low, std::nextafter(low, 3.402e38F)});
    Buffer<int, TypeParam> const labels({4, 9}), prediction(2);
    auto const forest = fit_forest(TypeParam{}, values.view(2, 1), labels.flat,
                                   {.n_estimators = 1, .bootstrap = false});
    ForestPredictor(TypeParam{}, forest).predict(TypeParam{}, values.view(2, 1), prediction.flat);
    EXPECT_EQ(prediction.host(), labels.host()) << low;
  }
}

TYPED_TEST(RandomForest, RefusesBadArguments) {
  Table const table{2, {0, 1, 2, 3}, {0, 1}};
  EXPECT_TRUE(fails_with<DataError>("row 1, column 0", [] {
    fit<TypeParam>({2, {0, 1, -infinity, 3}, {0, 1}}, {});
  }));
  EXPECT_TRUE(fails_with<DataError>("table is 0 x 2", [] { fit<TypeParam>({2, {}, {}}, {}); }));
  EXPECT_TRUE(fails_with<OptionError>("max_features is 3",
                                      [&] { fit<TypeParam>(table, {.max_features = 3}); }));
  auto forest = fit<TypeParam>(table, {.n_estimators = 1, .bootstrap = false});
  EXPECT_TRUE(fails_with<DataError>("table is 4 x 1; expected 4 x 2", [&] {
    predict<TypeParam>(forest, {1, table.values, {0, 0, 0, 0}});
  }));
  forest.trees[0].right[0] = 0;
  EXPECT_TRUE(
      fails_with<DataError>("not in pre-order", [&] { predict<TypeParam>(forest, table); }));
}

TEST(FeatureOrder, IsAPermutationWithEveryPairAboutEquallyLikely) {
  Random random(1);
  for (int const n : {1, 2, 5, 17, 54, 1000}) {
    std::set<int> seen;
    for (int place = 0; place < n; ++place) seen.insert(draws::feature_at(n, place, n));
    EXPECT_EQ(std::ssize(seen), n);
    EXPECT_EQ(*seen.rbegin(), n - 1);
  }
  for (int const n : {5, 16}) {
    std::map<std::pair<int, int>, int> pairs;
    for (int trial = 0; trial < 2000 * n * (n - 1); ++trial) {
      auto const key = random.bits();
      ++pairs[{draws::feature_at(key, 0, n), draws::feature_at(key, 1, n)}];
    }
    for (auto const& [pair, count] : pairs) EXPECT_NEAR(count, 2000, 200) << n << " features";
  }
}

TEST(EntropyTerm, IsAccurate) {
  for (Index c = 1; c < 1 << 30; c += 1 + c / 7) {
    double const exact = static_cast<double>(c) * std::log2(c);
    EXPECT_NEAR(draws::entropy_term(c), exact, 1e-15 * exact);
  }
}

}  // namespace
}  // namespace kernos::test

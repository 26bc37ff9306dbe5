// Tables of compressed sparse rows give the forests and predictions of the dense tables.

#include "plain_forest.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(ForestSparse);

constexpr auto regression = ForestTask::regression;

struct Rows {
  std::vector<Index> begin{0};
  std::vector<std::int32_t> columns;
  std::vector<double> values;

  /// It stores some of the zeros too.
  explicit Rows(Table const& table) {
    for (Index row = 0; row < table.rows(); ++row) {
      for (int column = 0; column < table.columns; ++column) {
        if (table(row, column) == 0 && (row + column) % 97 != 0) continue;
        columns.push_back(column);
        values.push_back(table(row, column));
      }
      begin.push_back(std::ssize(values));
    }
  }
};

template <class E>
struct PlacedRows {
  PlacedRows(Rows const& rows, Index width)
      : begin(rows.begin),
        columns(rows.columns),
        values(rows.values),
        ref(detail::array_ref(begin.flat), detail::array_ref(columns.flat),
            detail::array_ref(values.flat), width) {}

  Buffer<Index, E> begin;
  Buffer<std::int32_t, E> columns;
  Buffer<double, E> values;
  detail::TableRef ref;
};

/// Column 0 has no zeros, and column 1 few. Some targets are rare, and row 0 has no weight.
Table sparse_table(Random& random, int rows, int columns, int outputs) {
  int const levels = random.one_of({2, 30, 5000}), lowest = random.one_of({1, -levels / 2});
  Table table{columns, {}, {}, std::vector<double>(rows, 1), outputs};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      bool const stored = random.below(column == 1 ? 2 : column % 2 == 0 ? 25 : 400) == 0;
      table.values.push_back(column == 0 ? 0.5 + random.below(levels)
                             : stored    ? lowest + random.below(levels)
                                         : 0);
    }
    for (int k = 0; k < outputs; ++k)
      table.targets.push_back(random.below(50) == 0 ? 40 : random.below(2) + (table(row, 1) > 0));
  }
  table.weights[0] = 0;
  return table;
}

TYPED_TEST(ForestSparse, TheForestIsThatOfTheDenseSearches) {
  for (int seed = 0; seed < cases(60); ++seed) {
    Random random(seed);
    int const kind = seed % 6, outputs = kind == 5 ? random.one_of({3, 9}) : 1;
    auto table = sparse_table(random, random.one_of({9, 150, 1200}), 120, outputs);
    ForestOptions options{.task = kind < 2 ? ForestTask::classification : regression,
                          .n_estimators = 2,
                          .criterion = Criterion(kind < 4 ? kind : 2),
                          .splitter = random.one_of({Splitter::binned, Splitter::exact}),
                          .max_bins = random.one_of({3, 20, 70}),
                          .max_features = random.one_of({1, 11, 120}),
                          .min_samples_leaf = random.one_of({1, 1, 4}),
                          .bootstrap = random.below(2) > 0,
                          .seed = random.bits()};
    for (int j = 0; kind == 4 && j < table.columns; ++j)
      options.monotonic_cst.push_back(random.below(3) - 1);
    PlacedRows<TypeParam> const rows(Rows(table), table.columns);
    Placed<TypeParam> const dense(table);
    auto const forest =
        detail::fit_forest(TypeParam{},
                           {rows.ref, detail::array_ref(dense.targets.view(table.rows(), outputs)),
                            detail::array_ref(dense.weights.flat)},
                           options);
    ASSERT_TRUE(forest == fit<TypeParam>(table, options)) << "seed " << seed;
    table.values[0] = not_a_number;  // switches the sparse search off
    ASSERT_TRUE(forest == fit<TypeParam>(table, options)) << "seed " << seed;
  }
}

TYPED_TEST(ForestSparse, RowsReachTheLeavesOfTheDenseRows) {
  for (int seed = 0; seed < cases(6); ++seed) {
    Random random(seed);
    auto table = sparse_table(random, 200, seed == 0 ? 20000 : 300, 1);
    ForestOptions options{.task = seed % 2 == 0 ? regression : ForestTask::classification,
                          .n_estimators = 4,
                          .max_features = 100};
    for (Index row = 0; row < table.rows(); ++row) {
      table.values[row * table.columns + 1] = random.below(5);
      if (row % 9 == 0) table.values[row * table.columns + 2] = not_a_number;
    }
    if (seed % 3 == 1) options.categorical_features = {1};
    auto const forest = fit<TypeParam>(table, options);
    PlacedRows<TypeParam> const rows(Rows(table), table.columns);
    Buffer<double, TypeParam> const found(table.rows());
    detail::predict(TypeParam{}, detail::lay_out_forest(TypeParam{}, forest), rows.ref,
                    {detail::array_ref(found.flat)});
    EXPECT_EQ(found.host(), predict<TypeParam>(forest, table)) << "seed " << seed;
  }
}

TYPED_TEST(ForestSparse, MalformedRowsAreRefused) {
  Table const table{3, {1, 0, 0, 0, 2, 3}, {0, 1}};
  Buffer<double, TypeParam> const targets(table.targets);
  auto const refuses = [&](char const* message, auto const& spoil) {
    Rows rows(table);
    spoil(rows);
    PlacedRows<TypeParam> const placed(rows, 3);
    return fails_with<DataError>(message, [&] {
      detail::fit_forest(TypeParam{}, {placed.ref, detail::array_ref(targets.flat)}, {});
    });
  };
  EXPECT_TRUE(refuses("malformed in row 0", [](Rows& rows) { rows.columns[0] = -1; }));
  EXPECT_TRUE(refuses("malformed in row 1", [](Rows& rows) { rows.columns[2] = 3; }));
  EXPECT_TRUE(refuses("malformed in row 1", [](Rows& rows) { rows.columns[2] = 1; }));
  EXPECT_TRUE(refuses("malformed in row 1", [](Rows& rows) { rows.begin[2] = 4; }));
  EXPECT_TRUE(
      refuses("infinite in row 1, column 2", [](Rows& rows) { rows.values[2] = infinity; }));
}

}  // namespace
}  // namespace kernos::test

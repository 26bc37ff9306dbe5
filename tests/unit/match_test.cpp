#include <cmath>
#include <numeric>

#include <kernos/match.hpp>

#include "support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(Match);

/// The manual's definition, negated for the products so that the least is the best.
template <class T>
double cost_of(T const* query, T const* pattern, MatchOptions const& options) {
  auto const sum_of = [&](auto const& term) {
    double sum = 0;
    for (int d = options.start; d < options.end; ++d)
      sum += term(static_cast<double>(query[d]), static_cast<double>(pattern[d]));
    return sum;
  };
  if (options.measure == MatchMeasure::squared_distance)
    return sum_of([](double q, double p) { return detail::square(q - p); });
  double const product = sum_of([](double q, double p) { return q * p; });
  if (options.measure == MatchMeasure::inner_product)
    return std::isnan(product) ? detail::infinity : -product;
  double const query_squares = sum_of([](double q, double) { return q * q; });
  double const squares = query_squares * sum_of([](double, double p) { return p * p; });
  if (query_squares == 0) return detail::not_a_number;
  return squares > 0 ? -std::clamp(product / std::sqrt(squares), -1.0, 1.0) : 0;
}

/// Compares with the definition: every cost in float64, and the first k of the least.
template <class E, class T>
void check(std::vector<T> const& patterns, std::vector<T> const& queries, int width,
           MatchOptions const& options, bool keeps = false) {
  Index const n = std::ssize(patterns) / width, step = options.stride > 0 ? options.stride : width;
  Index const m = count_slices(std::ssize(queries), width, step), k = options.k;
  Buffer<T, E> const table(patterns), asked(queries);
  Buffer<Index, E> const index(m * k);
  Buffer<double, E> const distance(m * k);
  if (keeps) {
    Matcher(E{}, table.view(n, width), options)
        .match(E{}, asked.view(m, width), index.view(m, k), distance.view(m, k));
  } else if (options.stride > 0) {
    match(E{}, table.view(n, width), asked.flat, index.view(m, k), distance.view(m, k), options);
  } else {
    match(E{}, table.view(n, width), asked.view(m, width), index.view(m, k), distance.view(m, k),
          options);
  }
  auto const indices = index.host();
  auto const distances = distance.host();
  double const sign = options.measure == MatchMeasure::squared_distance ? 1 : -1;
  std::vector<std::pair<double, Index>> all(n);
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j)
      all[j] = {cost_of(&queries[i * step], &patterns[j * width], options), j};
    if (std::isnan(all[0].first)) {
      ASSERT_EQ(indices[i * k + k - 1], -1);
      continue;
    }
    std::partial_sort(all.begin(), all.begin() + k, all.end());
    for (Index j = 0; j < k; ++j) {
      ASSERT_EQ(std::pair(sign * distances[i * k + j], indices[i * k + j]), all[j])
          << "place " << j << " of " << k << ", query " << i << " of " << m << ", " << n << " x "
          << width << ", measure " << static_cast<int>(options.measure);
    }
  }
}

MatchMeasure any_measure(Random& random) { return static_cast<MatchMeasure>(random.below(3)); }

template <class E, class T>
void check_random(Random& random, double offset, double scale) {
  int const width = random.one_of({1, 3, 8, 14, 19, 24, 25, 70}),
            levels = random.one_of({2, 5, 250});
  bool const whole = random.below(2) == 0;  // whole numbers give many ties
  auto const draw = [&](Index count) {
    std::vector<T> values(count);
    for (T& value : values)
      value = static_cast<T>(offset +
                             scale * (whole ? random.below(levels) : levels * random.uniform()));
    return values;
  };
  int const start = random.below(2) * random.below(width), stride = random.one_of({0, 0, 1, 8});
  Index const queries = random.one_of({0, 1, 7, 49, 8200}),
              patterns = random.one_of({1, 15, 17, queries > 100 ? 140 : 3000});
  check<E>(draw(patterns * width), draw(queries * (stride > 0 ? stride : width)), width,
           {start, width - random.below(2) * random.below(width - start), stride});
}

TYPED_TEST(Match, EqualsBruteForce) {
  Random random(1);
  for (int trial = 0; trial < cases(40); ++trial) {
    check_random<TypeParam, std::uint8_t>(random, 0, 1);
    check_random<TypeParam, float>(random, random.one_of({0.0, 10000.0}),
                                   random.one_of({1.0, 0.01}));
    check_random<TypeParam, double>(random, random.one_of({0.0, 1e9}),
                                    random.one_of({1.0, 1e-6, 1e-170, 1e100, 1e160}));
  }
}

/// Rows of the kinds that strain a filter in low precision.
class AwkwardRows {
 public:
  AwkwardRows(Random& random, int width)
      : random_(random),
        width_(width),
        kind_(random.below(8)),
        offset_(random.one_of({0.0, 0.0, 3.0, 1e5})) {}

  std::vector<double> draw(int count, double noise) {
    std::vector<double> values;
    for (int row = 0; row < count; ++row) {
      double const place = random_.uniform(), size = size_of_row();
      Random of_cluster(random_.below(5));
      for (int d = 0; d < width_; ++d) {
        double const own = random_.uniform() - 0.5, shared = of_cluster.uniform();
        double const value = kind_ == 0   ? std::exp(-(1 + place / 10) * d / width_)
                             : kind_ == 1 ? shared + 1e-5 * own
                             : kind_ == 2 ? (place < 0.9 ? shared : own)
                             : kind_ == 3 ? std::floor(own + 0.6)
                                          : own;
        values.push_back(offset_ + size * value + noise * (random_.uniform() - 0.5));
      }
    }
    return values;
  }

 private:
  double size_of_row() {
    if (kind_ == 4 && random_.below(50) == 0) return random_.one_of({0.0, 1e-9, 300.0, 1e4, 1e30});
    return kind_ == 5 ? std::pow(10, 8 * random_.uniform()) : 1;
  }

  Random& random_;
  int width_, kind_;
  double offset_;
};

TYPED_TEST(Match, TheBestKByAnyMeasureEqualBruteForce) {
  Random random(6);
  for (int trial = 0; trial < cases(200); ++trial) {
    int const width = random.one_of({1, 2, 15, 16, 17, 40, 130, 600});
    int const count = random.one_of({1, 5, 70, 300, width < 100 ? 9000 : 1100});
    int const k = std::min(count, random.one_of({1, 1, 1, 2, 9, 70, 128, 129}));
    AwkwardRows rows(random, width);
    auto const patterns = rows.draw(count, 0);
    auto const queries = rows.draw(random.one_of({1, 2, 9, 20, count < 500 ? 300 : 70}),
                                   random.one_of({0.0, 0.0, 1e-3}));
    SCOPED_TRACE(trial);
    check<TypeParam>(patterns, queries, width, {0, width, 0, k, any_measure(random)},
                     trial % 2 == 0);
  }
}

/// Enough queries have clustered patterns sorted. Whole numbers give ties, within a cluster and
/// among its repeats, which must still go to the lowest index of the caller's.
TYPED_TEST(Match, SortingTheClustersLosesNothing) {
  Random random(11);
  for (int trial = 0; trial < cases(18); ++trial) {
    int const width = random.one_of({2, 12, 50}), clusters = random.one_of({2, 7});
    auto const draw = [&](int count) {
      std::vector<float> values;
      for (int row = 0; row < count; ++row) {
        Random of_cluster(random.below(clusters));
        for (int d = 0; d < width; ++d)
          values.push_back(static_cast<float>(of_cluster.below(100000) + random.below(4)));
      }
      return values;
    };
    bool const prunes = trial % 6 == 0;
    SCOPED_TRACE(trial);
    check<TypeParam>(
        draw(prunes ? 2500 : 6000), draw(prunes ? 2000 : 130), width,
        {0, width, 0, prunes ? 1 : random.one_of({1, 5, 150}), MatchMeasure(trial % 3)},
        trial % 2 == 1);
  }
}

/// A GPU first gives each of so many short queries a single thread.
TYPED_TEST(Match, ManyShortQueriesEqualBruteForce) {
  Random random(9);
  for (int trial = 0; trial < cases(10); ++trial) {
    int const width = random.one_of({1, 5, 16});
    AwkwardRows rows(random, width);
    auto const patterns = rows.draw(random.one_of({1, 70, 500}), 0);
    check<TypeParam>(patterns, rows.draw(17000, 1e-3), width, {0, width}, trial % 2 == 0);
  }
}

/// A CPU first measures only the pattern with the least bound, if the patterns are few.
TYPED_TEST(Match, FewPatternsEqualBruteForceByAnyMeasure) {
  Random random(12);
  for (int trial = 0; trial < cases(150); ++trial) {
    int const width = random.one_of({1, 3, 8, 33, 200});
    AwkwardRows rows(random, width);
    auto const patterns = rows.draw(random.one_of({1, 2, 9, 130}), 0);
    auto const queries = rows.draw(random.one_of({3, 31, 600}), random.one_of({0.0, 1e-3}));
    SCOPED_TRACE(trial);
    check<TypeParam>(patterns, queries, width, {0, width, 0, 1, any_measure(random)},
                     trial % 4 == 0);
  }
}

/// A CPU measures every pair if the queries are few or k is large, and its threads share the
/// patterns. A query without a match sends the call back to the filter.
TYPED_TEST(Match, FewQueriesAndLongListsEqualBruteForce) {
  Random random(13);
  for (int trial = 0; trial < cases(120); ++trial) {
    int const width = random.one_of({1, 7, 64, 70}), count = random.one_of({3, 33, 150, 2500});
    int const k = std::min(count, random.one_of({1, 2, 40, 128}));
    AwkwardRows rows(random, width);
    auto const floats = [&](int n) {
      auto const values = rows.draw(n, 0);
      return std::vector<float>(values.begin(), values.end());
    };
    auto const patterns = floats(count);
    auto queries = floats(random.one_of({1, 5, count < 500 ? 100 : 13}));
    if (trial % 7 == 0) std::fill_n(queries.rbegin(), width, 0);
    SCOPED_TRACE(trial);
    check<TypeParam>(patterns, queries, width, {0, width, 0, k, any_measure(random)},
                     trial % 3 == 0);
  }
}

/// Every value is rounded the same way, so the errors add up instead of cancelling.
TYPED_TEST(Match, TheBoundAllowsForRoundingThatAllGoesOneWay) {
  constexpr int width = 64;
  Random random(7);
  for (int trial = 0; trial < 12; ++trial) {
    std::vector<double> patterns(std::size_t{2000} * width), queries;
    for (int row = 0; row < 2000; row += 10)
      std::fill_n(&patterns[std::size_t{1} * row * width], width, 1 + 3e-3 * random.uniform());
    for (int row = 0; row < 100; ++row)
      queries.insert(queries.end(), width, 1 + 3e-3 * random.uniform());
    check<TypeParam>(patterns, queries, width,
                     {0, width, 0, 1 + trial % 3, MatchMeasure(trial % 2)});
  }
}

TYPED_TEST(Match, ProductsMayOverflowOrVanish) {
  Random random(8);
  for (int trial = 0; trial < 30; ++trial) {
    auto const draw = [&](int count) {
      double const size = random.one_of({1e-200, 1e-130, 1.0, 1e130, 1e200});
      std::vector<double> values(count);
      for (double& value : values) value = size * (random.uniform() - 0.5);
      return values;
    };
    check<TypeParam>(draw(3 * 900), draw(3 * random.one_of({5, 60})), 3,
                     {0, 3, 0, 1 + trial % 2, MatchMeasure::inner_product});
  }
}

TYPED_TEST(Match, TheCosineHoldsAtAnySize) {
  Buffer<double, TypeParam> const patterns({0, 0, 3e-200, 4e-200, -1e300, 0}),
      queries({6e250, 8e250, -5e-324, 0, 0, 0}), cosine(9);
  Buffer<int, TypeParam> const index(9);
  match(TypeParam{}, patterns.view(3, 2), queries.view(3, 2), index.view(3, 3), cosine.view(3, 3),
        {.k = 3, .measure = MatchMeasure::cosine});
  EXPECT_EQ(index.host(), (std::vector{1, 0, 2, 2, 0, 1, -1, -1, -1}));
  std::vector<double> const expected{1, 0, -0.6, 1, 0, -0.6}, found = cosine.host();
  for (int i = 0; i < 6; ++i) EXPECT_NEAR(found[i], expected[i], 1e-15);
  EXPECT_TRUE(std::isnan(found[8]));
}

/// Tables and batches large enough for CPUs to prune: smooth patterns, as a channel makes them,
/// with repeats, and queries near them, far from them and outside their range.
template <class E, class T>
void check_pruned(Random& random, double offset, double scale, bool whole) {
  int const width = random.one_of({1, 4, 7, 14, 19, 32}), count = random.one_of({2049, 2300, 4097});
  std::vector<T> patterns, queries;
  auto const held = [&](double value) {
    if (std::is_integral_v<T>) value = detail::clamp(value, 0.0, 255.0);
    return static_cast<T>(offset + scale * (whole ? std::round(value) : value));
  };
  std::vector<double> levels;
  for (int j = 0; j < count; ++j) {
    std::uint64_t const bits = random.bits() % random.one_of({64UL, 1UL << 40});
    for (int d = 0; d < width; ++d) levels.push_back(10 + 77.3 * detail::popcount(bits >> d & 7));
  }
  for (double const level : levels) patterns.push_back(held(level));
  for (int i = 0; i < 2001; ++i) {
    int const near = random.below(count), noise = random.one_of({0, 1, 40, 40, 150, 3000});
    for (int d = 0; d < width; ++d)
      queries.push_back(held(levels[near * width + d] + noise * (random.uniform() - 0.5)));
  }
  check<E>(patterns, queries, width, {0, width});
}

TYPED_TEST(Match, PruningLosesNothing) {
  Random random(3);
  for (int trial = 0; trial < 5; ++trial) {
    check_pruned<TypeParam, std::uint8_t>(random, 0, 1, true);
    check_pruned<TypeParam, float>(random, random.one_of({0.0, 10000.0}), 0.3, trial % 2 == 0);
    check_pruned<TypeParam, double>(random, 0, random.one_of({1e-170, 1e-30, 7.0, 1e160}), false);
  }
}

/// Pruning rounds the patterns to bytes, which here puts the farther of two onto the query.
TYPED_TEST(Match, PruningAllowsForItsRounding) {
  constexpr int width = 32, pairs = 1100;
  Random random(5);
  std::vector<double> patterns(width, 0), queries;
  patterns.insert(patterns.end(), width, 255);
  for (int i = 0; i < pairs * width; ++i) queries.push_back(random.below(250));
  for (int i = 0; i < pairs * width; ++i) patterns.push_back(queries[i] + 0.49);
  for (int i = 0; i < pairs * width; ++i) patterns.push_back(queries[i] + 0.51 * (i % 2));
  for (int i = 0; i < 2000 * width; ++i) queries.push_back(queries[i]);
  check<TypeParam>(patterns, queries, width, {0, width});
}

TYPED_TEST(Match, AMatcherKeepsItsPatternsAndServesAnyBatch) {
  TypeParam const exec;
  std::vector<double> ramp(2 * 600L);
  std::iota(ramp.begin(), ramp.end(), 0);
  Buffer<double, TypeParam> const patterns(ramp),
      signal({-9, 5.2, 1199, detail::not_a_number, 1e300});
  Matcher const matcher(exec, patterns.view(600, 2), {.start = 1, .stride = 1});
  detail::fill(exec, patterns.flat, 0);
  for (Index const count : {4, 0, 1}) {
    Buffer<int, TypeParam> const index(count);
    Buffer<float, TypeParam> const distance(count);
    matcher.match(exec, detail::slice(signal.flat, 0, count + 1), index.flat, distance.flat);
    std::vector expected{2, 599, -1, 0};
    expected.resize(count);
    EXPECT_EQ(index.host(), expected);
  }
}

/// Queries far outside the patterns' range are left by the pruning, and filtered in batches.
TYPED_TEST(Match, RepeatedQueriesGetTheSameAnswerInEveryBatch) {
  constexpr Index width = 32, distinct = 11, count = 7000 * distinct;
  Random random(4);
  std::vector<float> patterns(2049 * width), queries;
  for (float& value : patterns) value = static_cast<float>(random.below(256));
  queries.assign(patterns.end() - width, patterns.end());
  for (Index i = width; i < count * width; ++i) {
    queries.push_back(i < distinct * width ? static_cast<float>(random.below(9000) - 4500)
                                           : queries[i - distinct * width]);
  }
  Buffer<float, TypeParam> const table(patterns), asked(queries);
  auto const nearest = [&](Index n) {
    Buffer<int, TypeParam> const index(n);
    Buffer<double, TypeParam> const distance(n);
    match(TypeParam{}, table.view(2049, width), asked.view(n, width), index.flat, distance.flat);
    return index.host();
  };
  auto const few = nearest(distinct), all = nearest(count);
  EXPECT_EQ(few[0], 2048);
  for (Index i = 0; i < count; ++i) ASSERT_EQ(all[i], few[i % distinct]) << "query " << i;
}

/// A CPU reads several rows at once, in ways that depend on the type and the order.
template <class E, class T>
void check_both_orders(Random& random) {
  int const width = random.one_of({3, 9, 101}), n = random.one_of({5, 131, 300}),
            m = random.one_of({7, 150});
  std::vector<T> patterns(Index{n} * width), queries(Index{m} * width);
  for (auto* const values : {&patterns, &queries}) {
    for (T& value : *values) value = static_cast<T>(random.bits() >> random.one_of({0, 40}));
  }
  MatchOptions const options{0, width, 0, 3, any_measure(random)};
  check<E>(patterns, queries, width, options);
  Buffer<int, E> const by_row(m * 3L), by_column(m * 3L);
  Buffer<double, E> const distance(m * 3L);
  match(E{}, Buffer<T, E>(patterns).view(n, width), Buffer<T, E>(queries).view(m, width),
        by_row.view(m, 3), distance.view(m, 3), options);
  match(E{}, Buffer<T, E>(transposed(patterns, n)).left_view(n, width),
        Buffer<T, E>(transposed(queries, m)).left_view(m, width), by_column.view(m, 3),
        distance.view(m, 3), options);
  EXPECT_EQ(by_column.host(), by_row.host());
}

TYPED_TEST(Match, IntegersOfAnyWidthEqualBruteForce) {
  Random random(12);
  for (int trial = 0; trial < cases(8); ++trial) {
    check_both_orders<TypeParam, std::int8_t>(random);
    check_both_orders<TypeParam, std::uint16_t>(random);
    check_both_orders<TypeParam, std::int32_t>(random);
    check_both_orders<TypeParam, std::uint64_t>(random);
  }
}

TYPED_TEST(Match, FortransOrderGivesTheSameAnswers) {
  Random random(10);
  for (int trial = 0; trial < cases(16); ++trial) {
    int const width = random.one_of({3, 40}), n = random.one_of({21, 700}),
              m = random.one_of({2, 50});
    AwkwardRows rows(random, width);
    auto const patterns = rows.draw(n, 0), queries = rows.draw(m, 0);
    MatchOptions const options{.start = 1, .measure = any_measure(random)};
    using Reals = Buffer<double, TypeParam>;
    Buffer<int, TypeParam> const by_row(m), by_column(m);
    Reals const distance(m);
    match(TypeParam{}, Reals(patterns).view(n, width), Reals(queries).view(m, width), by_row.flat,
          distance.flat, options);
    match(TypeParam{}, Reals(transposed(patterns, n)).left_view(n, width),
          Reals(transposed(queries, m)).left_view(m, width), by_column.flat, distance.flat,
          options);
    EXPECT_EQ(by_column.host(), by_row.host());
  }
}

TYPED_TEST(Match, ASignalMayBeOneChannelOfSeveral) {
  Buffer<double, TypeParam> const patterns({0, 1, 2, 3, 4, 5}),
      channels({4, 9, 5, 9, 0, 9, 1, 9, 2, 9, 3, 9}), distance(3);
  Buffer<int, TypeParam> const index(3);
  match(TypeParam{}, patterns.view(3, 2), Kokkos::subview(channels.view(6, 2), Kokkos::ALL, 0),
        index.flat, distance.flat, {.stride = 2});
  EXPECT_EQ(index.host(), (std::vector{2, 0, 1}));
  EXPECT_EQ(distance.host(), (std::vector<double>{0, 0, 0}));
}

TYPED_TEST(Match, ResolvesWhatFloat32Cannot) {
  Random random(2);
  std::vector<double> patterns{-1e6, 1e6}, queries{1e30, -1e300};
  for (int i = 0; i < 500; ++i) patterns.push_back(1000 + 1e-6 * random.uniform());
  for (int i = 0; i < 8200; ++i) queries.push_back(1000 + 1e-6 * random.uniform());
  check<TypeParam>(patterns, queries, 1, {0, 1});
}

TYPED_TEST(Match, AQueryThatIsNotFiniteHasNoMatch) {
  Buffer<double, TypeParam> const patterns({0, 0, 5, 5}),
      queries({4, detail::not_a_number, detail::infinity, 0, 4, 4}), distance(3);
  Buffer<int, TypeParam> const index(3);
  match(TypeParam{}, patterns.view(2, 2), queries.view(3, 2), index.flat, distance.flat);
  EXPECT_EQ(index.host(), (std::vector{-1, -1, 1}));
  EXPECT_TRUE(std::isnan(distance.host()[0]));
}

TYPED_TEST(Match, RefusesBadArguments) {
  Buffer<double, TypeParam> const values({0, 1, 2, detail::not_a_number}), distance(1);
  Buffer<int, TypeParam> const index(1);
  auto const with = [&](Index patterns, Index width, MatchOptions const& options) {
    return [=] {
      match(TypeParam{}, values.view(patterns, 2), values.view(1, width), index.flat, distance.flat,
            options);
    };
  };
  EXPECT_TRUE(fails_with<DataError>("patterns is 0 x 2", with(0, 2, {})));
  EXPECT_TRUE(fails_with<DataError>("pattern 1 is not finite in column 1", with(2, 2, {})));
  EXPECT_TRUE(fails_with<DataError>("queries is 1 x 3; expected 1 x 2", with(1, 3, {})));
  EXPECT_TRUE(fails_with<OptionError>("the window is [1, 1)", with(1, 2, {1, 1})));
  EXPECT_TRUE(fails_with<OptionError>("k is 2; expected at most 1", with(1, 2, {.k = 2})));
}

}  // namespace
}  // namespace kernos::test

// Inputs on which other tools have gone wrong, named by their trackers' entries. Those about cost
// are large enough that a quadratic search would not end; perf/ times them. The command's tests
// have gdal#1317 on files, and the warning of reverse-geocoder#8.

#include <cstdlib>
#include <numeric>

#include "interpolate_support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(InterpolatePitfalls);

std::vector<double> random_numbers(Index count, double scale, std::uint64_t seed) {
  Random random(seed);
  std::vector<double> numbers(count);
  for (double& x : numbers) x = scale * random.uniform();
  return numbers;
}

/// Compares every `step`-th target of a large survey with the definition.
void check_some_lists(Survey survey, Answers const& all, Index step) {
  Answers some;
  std::vector<double> const targets = std::exchange(survey.targets, {});
  Index const k = survey.options.k;
  for (Index t = 0; 2 * t < std::ssize(targets); t += step) {
    survey.targets.insert(survey.targets.end(), &targets[2 * t], &targets[2 * t] + 2);
    some.index.insert(some.index.end(), &all.index[t * k], &all.index[t * k] + k);
    some.distance.insert(some.distance.end(), &all.distance[t * k], &all.distance[t * k] + k);
  }
  check_lists(survey, some);
}

// scipy#19029, MPAS-Model#630
TYPED_TEST(InterpolatePitfalls, EquidistantSourcesRankByIndex) {
  Survey const survey{.points = {3, 4, 9, 9, -4, 3, 0, -5, 5, 0, -3, -4, 4, 3},
                      .targets = {0, 0},
                      .options = {.k = 4}};
  EXPECT_EQ(Solver<TypeParam>(survey).lists().index, (std::vector<Index>{0, 2, 3, 4}));
}

// gdal#7241, QGIS#43286
TYPED_TEST(InterpolatePitfalls, ANullIsNotZero) {
  Survey survey{.points = {0, 0, 2, 0, 0, 2, 2, 2, 1, 1}, .values = {10, 10, 10, 10, not_a_number}};
  survey.use_grid({{-0.25, -0.25}, {0.5, 0.5}, {5, 5}});
  for (double const value : Solver<TypeParam>(survey).means().values) EXPECT_DOUBLE_EQ(value, 10);
}

// gdal#7957, terra#1186
TYPED_TEST(InterpolatePitfalls, AWideRadiusStillGivesTheNearest) {
  Survey survey{.points = random_numbers(1600, 40, 1), .options = {.k = 5, .radius = 30}};
  survey.use_grid({{0, 40}, {1, -1}, {40, 40}});
  check_lists(survey, Solver<TypeParam>(survey).lists());
}

// terra#1509, geotrellis#606
TYPED_TEST(InterpolatePitfalls, ARadiusIsADiscOnEveryPath) {
  for (int const count : {100, 101}) {
    for (int const k : {0, 12, 50, 200}) {
      Survey survey{.points = {0, 0}, .options = {.k = k, .radius = 5}};
      for (int i = 1; i < count; ++i) survey.points.insert(survey.points.end(), {100.0 + i, 0});
      survey.values.assign(count, 1);
      survey.use_grid({{-8.5, -8.5}, {1, 1}, {17, 17}});
      auto const counts = Solver<TypeParam>(survey).means().count;
      for (Index t = 0; t < survey.count(); ++t)
        ASSERT_EQ(counts[t], std::hypot(survey.targets[2 * t], survey.targets[2 * t + 1]) < 5.001);
    }
  }
}

// scipy#14527, scipy#18206
TYPED_TEST(InterpolatePitfalls, PointsThatAreNotFiniteAreDroppedButKeepTheirNumbers) {
  Survey const survey{.points = {not_a_number, 0, 0, -infinity, 1, 1, not_a_number, not_a_number},
                      .targets = {0, 0, not_a_number, 0},
                      .options = {.k = 2}};
  EXPECT_EQ(Solver<TypeParam>(survey).lists().index, (std::vector<Index>{2, -1, -1, -1}));
}

// scipy#6444, cgal#3077
TYPED_TEST(InterpolatePitfalls, CopiesOfOnePointGiveTheLowestIndices) {
  Survey survey{.points = std::vector<double>(400000, 7.5), .options = {.k = 3}};
  survey.use_grid({{0, 0}, {0.05, 0.05}, {300, 300}});
  Solver<TypeParam> const solver(survey);
  auto index = solver.lists().index;
  for (Index i = 0; i < std::ssize(index); ++i) ASSERT_EQ(index[i], i % 3);
  survey.use_own_points();
  index = solver.lists().index;
  for (Index i = 0; i < std::ssize(index); ++i) ASSERT_EQ(index[i], i % 3 + (i % 3 >= i / 3));
}

// pykdtree#116, gstat#10, nanoflann#32
TYPED_TEST(InterpolatePitfalls, TooFewSourcesGiveNoDataOrPadding) {
  Survey survey{.targets = {1, 0, 9, 0}, .options = {.k = 3, .radius = 2, .nodata = -1}};
  EXPECT_EQ(Solver<TypeParam>(survey).means().values, (std::vector<double>{-1, -1}));
  survey.points = {0, 0}, survey.values = {6};
  Solver<TypeParam> const solver(survey);
  EXPECT_EQ(solver.means().values, (std::vector<double>{6, -1}));
  EXPECT_EQ(solver.lists().index, (std::vector<Index>{0, -1, -1, -1, -1, -1}));
  EXPECT_EQ(solver.lists().distance[2], infinity);
}

// pykdtree#38
TYPED_TEST(InterpolatePitfalls, ABatchMayLiePastResult2To32) {
  Survey survey{.points = random_numbers(2000, 25000, 2), .options = {.k = 32}};
  survey.use_grid({{0, 0}, {1, 1}, {500, 2}, {24500, 19998}});  // the end of 5e8 cells
  Solver<TypeParam> const solver(survey);
  check_lists(survey, solver.lists());
  survey.use_grid({{0, 0}, {0x1p-20, 1}, {500, 2}, {Index{1} << 34, 7}});
  check_lists(survey, solver.lists());
}

TYPED_TEST(InterpolatePitfalls, OneCallMayHaveOver2To32Results) {
  char const* const large = std::getenv("KERNOS_LARGE_TESTS");
  if (large == nullptr || std::string(large) != TypeParam::name())
    GTEST_SKIP() << "needs 70 GB; set KERNOS_LARGE_TESTS=" << TypeParam::name();
  constexpr Index side = 11600, results = side * side * 32;
  static_assert(results > Index{1} << 32);
  Survey survey{.points = random_numbers(2000, side, 2), .options = {.k = 32}};
  auto const index = detail::allocate<Index>(TypeParam{}, "index", results);
  auto const dist2 = detail::allocate<double>(TypeParam{}, "dist2", results);
  using Space = typename TypeParam::memory_space;
  nearest_neighbors(
      TypeParam{}, Buffer<double, TypeParam>(survey.points).view(1000, 2),
      Grid{{0, 0}, {1, 1}, {side, side}},
      Kokkos::View<Index**, Kokkos::LayoutRight, Space>(index.data(), side * side, 32),
      Kokkos::View<double**, Kokkos::LayoutRight, Space>(dist2.data(), side * side, 32), {.k = 32});
  for (Index const row : {Index{0}, side - 1}) {
    survey.use_grid({{0, 0}, {1, 1}, {side, 1}, {0, row}});
    auto const of_row = [&](auto const& all) {
      return detail::to_host(TypeParam{},
                             detail::slice(all, row * side * 32, (row + 1) * side * 32));
    };
    check_lists(survey, {.distance = of_row(dist2), .index = of_row(index)});
  }
}

// ArborX#637
TYPED_TEST(InterpolatePitfalls, AnOutlierDoesNotFlattenTheTree) {
  Survey survey{.points = random_numbers(200000, 1e-3, 3), .options = {.k = 4}};
  survey.targets = survey.points;
  survey.points.insert(survey.points.end(), {1e9, -1e9});
  check_some_lists(survey, Solver<TypeParam>(survey).lists(), 2003);
}

// gdal#1317, PDAL#2412
TYPED_TEST(InterpolatePitfalls, ARasterSurvivesAsPoints) {
  Grid const cells{{-84.33041666666666, 36.64958333333333}, {1.0 / 1200, -1.0 / 1200}, {50, 40}};
  Survey survey{.points = centres_of(cells), .values = random_numbers(2000, 900, 4)};
  survey.use_grid(cells);
  EXPECT_EQ(Solver<TypeParam>(survey).means().values, survey.values);
  survey.use_raster(cells);
  EXPECT_EQ(Solver<TypeParam>(survey).means().values, survey.values);
}

// pyresample#113
TYPED_TEST(InterpolatePitfalls, SourcesOutsideTheGridCount) {
  Survey survey{.points = {-0.1, 0.5, 2.5, 0.5}, .values = {1, 2}, .options = {.k = 1}};
  survey.use_grid({{0, 0}, {1, 1}, {3, 1}});
  EXPECT_EQ(Solver<TypeParam>(survey).means().values, (std::vector<double>{1, 2, 2}));
}

// reverse-geocoder#8
TYPED_TEST(InterpolatePitfalls, TheSphereHasNoSeamAndNoPole) {
  Survey const survey{.points = {170, 0, -179, 0, 0, 80, 180, 89},
                      .targets = {179, 0, 0, 88},
                      .sphere = Sphere{180 / detail::pi},
                      .options = {.k = 1}};
  auto const lists = Solver<TypeParam>(survey).lists();
  EXPECT_EQ(lists.index, (std::vector<Index>{1, 3}));
  EXPECT_NEAR(lists.distance[0], 4, 1e-12);
  EXPECT_NEAR(lists.distance[1], 9, 1e-12);
}

// gmtsar#198
TYPED_TEST(InterpolatePitfalls, AWideGapIsCrossed) {
  for (double const gap : {1e3, 1e6, 1e9}) {
    Survey survey{.points = random_numbers(100000, 500, 5)};
    survey.use_grid({{gap, -gap / 3}, {1, 1}, {200, 200}});
    check_some_lists(survey, Solver<TypeParam>(survey).lists(), 997);
    survey.use_raster({{0, 0}, {2, 2}, {250, 200}});
    check_some_lists(survey, Solver<TypeParam>(survey).lists(), 997);
  }
}

// gdal_grid's own, where it loses precision or overflows
TYPED_TEST(InterpolatePitfalls, LargeCoordinatesAndPowersKeepTheirPrecision) {
  Survey survey{
      .points = {0.25, 9e6, 0.5, 9e6 + 0.5, 0, 9e6 - 1}, .values = {1, 2, 4}, .targets = {0, 9e6}};
  EXPECT_DOUBLE_EQ(Solver<TypeParam>(survey).means().values[0], (16 + 2 * 2 + 4) / 19.0);
  survey.points = {1000, 9e6, 2000, 9e6, 3000, 9e6}, survey.options.power = 120;
  EXPECT_DOUBLE_EQ(Solver<TypeParam>(survey).means().values[0], 1);
}

}  // namespace
}  // namespace kernos::test

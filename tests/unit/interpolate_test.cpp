#include <algorithm>
#include <cmath>
#include <map>

#include <kernos/interpolate.hpp>

#include "support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(Interpolate);

using detail::infinity;
using detail::not_a_number;
using Ranked = std::vector<std::pair<double, Index>>;
constexpr int no_class = -7;

struct Case {
  int dims;
  std::vector<double> points, values, targets;  // two fields; the second has gaps
  std::vector<int> classes;
  Grid grid;  // empty for scattered targets
  InterpolateOptions options;

  Index sources() const { return std::ssize(classes); }
  Index count() const { return std::ssize(targets) / dims; }

  /// The definition: rank every usable source.
  template <class Usable>
  Ranked neighbors(Index target, Usable const& usable) const {
    Ranked ranked;
    for (Index i = 0; i < sources(); ++i) {
      double d2 = 0;
      for (int d = 0; d < dims; ++d)
        d2 += detail::square(points[i * dims + d] - targets[target * dims + d]);
      if (std::isfinite(d2) && d2 <= options.radius * options.radius && usable(i))
        ranked.emplace_back(d2, i);
    }
    auto const taken =
        options.k > 0 ? std::min<Index>(options.k, std::ssize(ranked)) : std::ssize(ranked);
    std::partial_sort(ranked.begin(), ranked.begin() + taken, ranked.end());
    ranked.resize(taken);
    return ranked;
  }

  double r2(double d2) const { return d2 + options.smoothing * options.smoothing; }
  bool hit(Ranked const& ranked) const { return !ranked.empty() && r2(ranked[0].first) < 1e-13; }
  bool too_few(Ranked const& ranked) const {
    return std::ssize(ranked) < std::max(options.min_count, 1);
  }
  double weight(Ranked const& ranked, double d2) const {
    return std::pow(r2(ranked[0].first) / r2(d2), options.power / 2);
  }

  double mean(Ranked const& ranked, int field) const {
    if (hit(ranked)) return values[2 * ranked[0].second + field];
    if (too_few(ranked)) return no_class;
    double total = 0, sum = 0;
    for (auto const& [d2, i] : ranked)
      total += weight(ranked, d2), sum += weight(ranked, d2) * values[2 * i + field];
    return sum / total;
  }

  int vote(Ranked const& ranked) const {
    if (hit(ranked)) return classes[ranked[0].second];
    if (too_few(ranked)) return no_class;
    std::map<int, double> totals;
    double most = 0;
    for (auto const& [d2, i] : ranked)
      most = std::max(most, totals[classes[i]] += weight(ranked, d2));
    return classes[std::find_if(ranked.begin(), ranked.end(), [&](auto const& n) {
                     return totals[classes[n.second]] >= (1 - 1e-9) * most;
                   })->second];
  }
};

void place_targets(Case& c, Random& random) {
  if (random.below(2) == 0) {
    c.targets.resize(Index{random.one_of({0, 1, 70, 600})} * c.dims);
    for (double& x : c.targets)
      x = random.below(300) == 0 ? not_a_number
          : random.below(2) == 0 ? random.below(24)
                                 : 30 * random.uniform() - 3;
    return;
  }
  Index cells = 1;
  for (int d = 0; d < c.dims; ++d) {
    c.grid.step.push_back(random.one_of({1.0, 0.5, -0.3, 0.1}));
    c.grid.origin.push_back(c.grid.step[d] < 0 ? 12 : random.one_of({-0.5, 3.0}));
    cells *= c.grid.size.emplace_back(random.one_of({1, 7, c.dims == 2 ? 37 : 11}));
  }
  for (Index cell = 0; cell < cells; ++cell) {
    for (Index d = 0, rest = cell; d < c.dims; rest /= c.grid.size[d++]) {
      c.targets.push_back(c.grid.origin[d] +
                          (static_cast<double>(rest % c.grid.size[d]) + 0.5) * c.grid.step[d]);
    }
  }
}

Case random_case(Random& random) {
  enum Kind { uniform, lattice, cluster, piles, outlier };
  Case c{2 + random.below(2), {}, {}, {}, {}, {}, {}};
  auto const kind = random.one_of({uniform, lattice, cluster, piles, outlier});
  for (int i = random.one_of({0, 1, 9, 200, 2500}); i > 0; --i) {
    for (int d = 0; d < c.dims; ++d) {
      double const u = random.uniform();
      double const x = kind == lattice   ? std::floor(24 * u)
                       : kind == cluster ? 5 + std::pow(u, 12) * 19
                       : kind == piles   ? 8 * std::floor(2 * u)
                                         : 24 * u;
      c.points.push_back(kind == outlier && i == 1 ? 1e15 : random.below(500) == 0 ? infinity : x);
    }
    c.values.insert(
        c.values.end(),
        {random.uniform(), random.one_of({1.0, 2.0, 3.0, 4.0, not_a_number, double{no_class}})});
    c.classes.push_back(random.one_of({-2000000000, 3, 4, 900, no_class}));
  }
  place_targets(c, random);
  int const k = random.one_of({0, 1, 3, 8, 11, 12, 16, 20, 32, 50});
  c.options = {.k = k,
               .radius = random.one_of({infinity, infinity, 5.0, 1.0}),
               .power = random.one_of({0.0, 1.0, 2.0, 2.0, 3.5}),
               .smoothing = random.one_of({0.0, 0.0, 0.7}),
               .min_count = random.below(k + 1) * random.below(2),
               .nodata = no_class};
  return c;
}

template <class E, class Targets>
void check_lists(Case const& c, Targets const& targets) {
  int const k = c.options.k;
  Buffer<Index, E> const index(c.count() * k);
  Buffer<double, E> const dist2(c.count() * k), points(c.points);
  nearest_neighbors(E{}, points.view(c.sources(), c.dims), targets, index.view(c.count(), k),
                    dist2.view(c.count(), k), {k, c.options.radius});
  auto const indices = index.host();
  auto const distances = dist2.host();
  for (Index t = 0; t < c.count(); ++t) {
    auto expected = c.neighbors(t, [](Index) { return true; });
    expected.resize(k, {infinity, -1});
    for (int j = 0; j < k; ++j)
      ASSERT_EQ(std::pair(distances[t * k + j], indices[t * k + j]), expected[j]) << "target " << t;
  }
}

template <class E, class Targets>
void check_blends(Case const& c, Targets const& targets) {
  Index const m = c.count();
  Buffer<double, E> const points(c.points), values(c.values), result(2 * m);
  Buffer<int, E> const classes(c.classes), count(2 * m), winner(m), voters(m);
  interpolate_idw(E{}, points.view(c.sources(), c.dims), values.view(c.sources(), 2), targets,
                  result.view(2, m), count.view(2, m), c.options);
  interpolate_majority(E{}, points.view(c.sources(), c.dims), classes.flat, targets, winner.flat,
                       voters.flat, c.options);
  auto const means = result.host();
  auto const counts = count.host(), winners = winner.host(), votes = voters.host();
  for (Index t = 0; t < m; ++t) {
    for (int field = 0; field < 2; ++field) {
      auto const ranked = c.neighbors(t, [&](Index i) { return c.values[2 * i + field] >= 0; });
      ASSERT_EQ(counts[field * m + t], std::ssize(ranked)) << "target " << t;
      ASSERT_NEAR(means[field * m + t], c.mean(ranked, field), 4e-12) << "target " << t;
    }
    auto const ranked = c.neighbors(t, [&](Index i) { return c.classes[i] != no_class; });
    ASSERT_EQ(votes[t], std::ssize(ranked)) << "target " << t;
    ASSERT_EQ(winners[t], c.vote(ranked)) << "target " << t;
  }
}

TYPED_TEST(Interpolate, EqualsBruteForce) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Case const c = random_case(random);
    auto const check = [&](auto const& targets) {
      if (c.options.k > 0) check_lists<TypeParam>(c, targets);
      check_blends<TypeParam>(c, targets);
    };
    Buffer<double, TypeParam> const scattered(c.targets);
    c.grid.size.empty() ? check(scattered.view(c.count(), c.dims)) : check(c.grid);
  }
}

TYPED_TEST(Interpolate, ValuesDoNotDependOnHowTargetsAreGrouped) {
  Random random(5);
  std::vector<double> sources(2 * 5000L), heights(5000), cells;
  for (double& x : sources) x = 100 * random.uniform();
  for (double& z : heights) z = random.uniform();
  for (int row = 0; row < 100; row += 33) cells.insert(cells.end(), {row + 0.5, row + 0.5});
  Buffer<double, TypeParam> const points(sources), values(heights), few(cells), map(100L * 100),
      diagonal(4);
  interpolate_idw(TypeParam{}, points.view(5000, 2), values.flat, Grid{{0, 0}, {1, 1}, {100, 100}},
                  map.view(100, 100));
  interpolate_idw(TypeParam{}, points.view(5000, 2), values.flat, few.view(4, 2), diagonal.flat);
  for (Index i = 0; i < 4; ++i) EXPECT_EQ(diagonal.host()[i], map.host()[33 * i * 101]);
}

TYPED_TEST(Interpolate, RefusesBadArguments) {
  Buffer<double, TypeParam> const points({0, 0, 1, 1}), values({1, 2.5}), result(4);
  Grid const grid{{0, 0}, {1, 1}, {2, 2}};
  auto const idw = [&](Grid const& targets, InterpolateOptions const& options) {
    return [=] {
      interpolate_idw(TypeParam{}, points.view(2, 2), values.flat, targets, result.flat, options);
    };
  };
  EXPECT_TRUE(fails_with<OptionError>("min_count is 5", idw(grid, {.k = 4, .min_count = 5})));
  EXPECT_TRUE(fails_with<OptionError>("power is -1", idw(grid, {.power = -1})));
  EXPECT_TRUE(fails_with<OptionError>("radius is nan", idw(grid, {.radius = not_a_number})));
  EXPECT_TRUE(fails_with<OptionError>("step 0", idw({{0, 0}, {1, 0}, {2, 2}}, {})));
  EXPECT_TRUE(
      fails_with<DataError>("result is 4; expected 2 x 3", idw({{0, 0}, {1, 1}, {3, 2}}, {})));
  EXPECT_TRUE(fails_with<DataError>("2.5 in row 1", [&] {
    interpolate_majority(TypeParam{}, points.view(2, 2), values.flat, grid, result.flat);
  }));
}

}  // namespace
}  // namespace kernos::test

#include <cmath>

#include "parts.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(PartitionedSources);

/// Even, in a few tight clumps, or on a lattice with many ties.
std::vector<double> scatter(Random& random, Index n, Index dims) {
  int const kind = random.below(3);
  std::vector<double> points(n * dims);
  for (Index i = 0; i < n * dims; ++i) {
    points[i] = kind == 0   ? 80 * random.uniform()
                : kind == 1 ? static_cast<double>(i / dims % 3 * 35) + random.uniform()
                            : 10.0 * random.below(8);
    if (random.below(200) == 0) points[i] = std::nan("");
  }
  return points;
}

template <class E>
struct Case {
  explicit Case(int seed) : random(seed) {
    options.k = random.one_of({1, 5, 12, 40});
    options.radius = random.one_of({options.radius, options.radius, sphere ? 2e6 : 15.0});
    if (dims == 2 && !sphere && random.below(5) == 0) options.max_per_quadrant = 2;
    options.nodata = -1;
    // Missing values make the search reach further.
    for (auto& value : known) value = random.below(3) == 0 ? -1 : random.below(5);
  }

  template <class Targets>
  void compare(Targets const& targets, Index m) {
    E const exec;
    Index const k = options.k;
    Buffer<double, E> const all(points), own_points(rows_of(points, own, dims));
    NeighborIndex const index(exec, all.view(n, dims), sphere);
    mpi::Part const part(own_points.view(own.size(), dims), sphere);
    Buffer<double, E> const values(known), own_values(rows_of(known, own, 2));
    auto const shaped = [&](auto const& buffer, auto... last) {
      if constexpr (std::is_same_v<Targets, Grid>) {
        return buffer.view(targets.size[1], targets.size[0], last...);
      } else if constexpr (sizeof...(last) > 0) {
        return buffer.view(m, last...);
      } else {
        return buffer.flat;
      }
    };
    auto const by_field = [&](auto const& buffer) {
      if constexpr (std::is_same_v<Targets, Grid>) {
        return buffer.view(2, targets.size[1], targets.size[0]);
      } else {
        return buffer.view(2, m);
      }
    };

    Buffer<Index, E> const ours(m * k), theirs(m * k);
    Buffer<double, E> const near(m * k), expected_near(m * k), means(2 * m), expected(2 * m);
    NeighborOptions const lists{options.k, options.radius, options.max_per_quadrant};
    nearest_neighbors(exec, index, targets, shaped(theirs, k), shaped(expected_near, k), lists);
    mpi::nearest_neighbors(comm, exec, part, targets, shaped(ours, k), shaped(near, k), lists);
    EXPECT_EQ(ours.host(), theirs.host());
    EXPECT_TRUE(same_bits(near.host(), expected_near.host()));

    interpolate_idw(exec, index, values.view(n, 2), targets, by_field(expected), options);
    mpi::interpolate_idw(comm, exec, part, own_values.view(own.size(), 2), targets, by_field(means),
                         options);
    EXPECT_TRUE(same_bits(means.host(), expected.host()));
    mpi::interpolate_idw(comm, exec, index, values.view(n, 2), targets, by_field(means), options);
    EXPECT_TRUE(same_bits(means.host(), expected.host()));

    std::vector<int> const codes(known.begin(), known.begin() + n);
    Buffer<int, E> const classes(codes), own_classes(rows_of(codes, own)), votes(m), right(m);
    interpolate_majority(exec, index, classes.flat, targets, shaped(right), options);
    mpi::interpolate_majority(comm, exec, part, own_classes.flat, targets, shaped(votes), options);
    EXPECT_EQ(votes.host(), right.host());
  }

  mpi::Communicator comm = world();
  Random random;
  Index n = random.one_of({3, 60, 900, 5000}), dims = random.one_of({2, 2, 3});
  std::optional<Sphere> sphere =
      dims == 2 && random.below(4) == 0 ? std::optional(Sphere{}) : std::nullopt;
  std::vector<double> points = scatter(random, n, dims), known = std::vector<double>(2 * n);
  detail::Interval own = own_part(comm, random, n);
  InterpolateOptions options;
};

TYPED_TEST(PartitionedSources, GiveTheBitsOfOneRank) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Case<TypeParam> one(seed);
    auto const points = scatter(one.random, 200, one.dims);
    auto const own = own_part(one.comm, one.random, 200);
    Buffer<double, TypeParam> const targets(rows_of(points, own, one.dims));
    one.compare(targets.view(own.size(), one.dims), own.size());
    if (one.dims == 3) continue;
    Grid const rows = one.comm.share_of({{-5, 85}, {2.5, -2}, {37, one.random.one_of({2, 45})}});
    one.compare(rows, rows.size[0] * rows.size[1]);
  }
}

}  // namespace
}  // namespace kernos::test

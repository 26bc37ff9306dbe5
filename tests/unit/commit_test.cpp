// The whole job is compared with a dense NumPy rendering in tests/cli/test_commit.py.

#include <cmath>
#include <numeric>

#include <kernos/commit.hpp>

#include "commit/problem.hpp"
#include "support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(Commit);

constexpr ImageGrid grid{{6, 5, 4}, {2, 1, 1.5}, {0, -1, 0, 7, 2, 0, 0, -3, 0, 0, 1.5, 1}};
constexpr Index voxels = 6L * 5 * 4, streamlines = 60, points_each = 5;

template <class E>
struct Phantom {
  Index volumes;
  std::vector<double> points;
  Buffer<double, E> scheme, dwi, peaks;
  Buffer<Index, E> offsets;

  explicit Phantom(Index n_volumes, Random random = Random(1))
      : volumes(n_volumes),
        scheme(gradients(random, n_volumes)),
        dwi(noise(random, n_volumes * voxels, 0.1)),
        peaks(noise(random, 6 * voxels, -0.5)),
        offsets(every_fifth()) {
    for (Index i = 0; i < streamlines * points_each; ++i) {
      double const x = 5 * random.uniform(), y = 4 * random.uniform(), z = 3 * random.uniform();
      points.insert(points.end(), {7 - y, 2 * x - 3, 1.5 * z + 1});
    }
  }

  static std::vector<double> noise(Random& random, Index n, double low) {
    std::vector<double> values(n);
    for (double& value : values) value = low + random.uniform();
    return values;
  }

  static std::vector<double> gradients(Random& random, Index n) {
    auto rows = noise(random, 4 * n, -0.5);
    for (Index s = 0; s < n; ++s) rows[4 * s + 3] = s == 0 ? 0 : 1500;
    return rows;
  }

  static std::vector<Index> every_fifth() {
    std::vector<Index> values;
    for (Index i = 0; i <= streamlines; ++i) values.push_back(i * points_each);
    return values;
  }

  auto problem() const {
    auto dictionary = detail::start_dictionary(E{}, grid, {}, {});
    detail::add_streamlines(
        E{}, dictionary,
        detail::array_ref(Buffer<double, E>(points).view(streamlines * points_each, 3)),
        detail::array_ref(offsets.flat));
    return detail::tracts::make_problem(
        E{}, dictionary, detail::array_ref(dwi.view(volumes, 4, 5, 6)),
        detail::array_ref(scheme.view(volumes, 4)), detail::array_ref(peaks.view(6, 4, 5, 6)),
        {.d_perp = {3e-4, 6e-4}, .d_iso = {1e-3, 3e-3}});
  }

  /// Adds the streamlines in batches of that size.
  std::vector<double> weights(Index batch, commit::FitOptions const& options) const {
    commit::Dictionary dictionary(E{}, grid);
    Buffer<double, E> const all(points), result(streamlines);
    for (Index first = 0; first < streamlines; first += batch) {
      dictionary.add(E{}, all.view(streamlines * points_each, 3),
                     detail::slice(offsets.flat, first, first + batch + 1));
    }
    dictionary.fit(E{}, dwi.view(volumes, 4, 5, 6), scheme.view(volumes, 4), peaks.view(6, 4, 5, 6),
                   result.flat, options);
    return result.host();
  }
};

TYPED_TEST(Commit, SegmentLengthsAddUp) {
  Phantom<TypeParam> const phantom(3);
  auto const problem = phantom.problem();
  auto const begin = detail::to_host(TypeParam{}, problem.a.to_streamlines.row_begin);
  auto const lengths = detail::to_host(TypeParam{}, problem.a.to_streamlines.value),
             norms = detail::to_host(TypeParam{}, problem.norms);
  ASSERT_EQ(std::ssize(begin), streamlines + 1);
  for (Index f = 0; f < streamlines; ++f) {
    double expected = 0;
    for (double const* p = &phantom.points[3 * f * points_each];
         p < &phantom.points[3 * (f * points_each + 4)]; p += 3) {
      expected += std::hypot(p[3] - p[0], p[4] - p[1], p[5] - p[2]);
    }
    EXPECT_NEAR(norms[f] * std::accumulate(&lengths[begin[f]], lengths.data() + begin[f + 1], 0.0),
                expected, 3e-3);
  }
}

TYPED_TEST(Commit, TheTransposeIsExactInFloat64) {
  Random random(2);
  for (Index const volumes : {1, 7, 16, 65, 131}) {
    auto const a = Phantom<TypeParam>(volumes).problem().a;
    auto const x = Phantom<TypeParam>::noise(random, a.columns(), 0),
               y = Phantom<TypeParam>::noise(random, a.rows(), 0);
    Buffer<double, TypeParam> const ax(a.rows()), aty(a.columns());
    detail::tracts::apply(TypeParam{}, a, Buffer<double, TypeParam>(x).flat, ax.flat);
    detail::tracts::apply_transpose(TypeParam{}, a, Buffer<double, TypeParam>(y).flat, aty.flat);
    double const forward = std::inner_product(y.begin(), y.end(), ax.host().begin(), 0.0);
    EXPECT_GT(forward, 1);
    EXPECT_NEAR(std::inner_product(x.begin(), x.end(), aty.host().begin(), 0.0), forward,
                1e-13 * forward)
        << volumes << " volumes";
  }
}

TYPED_TEST(Commit, BatchesAndResumingChangeNothing) {
  Phantom<TypeParam> const phantom(20);
  commit::SolverState state;
  auto const keep_state = [&](commit::Progress const& now) {
    state = now.iteration == 9 ? now.state() : state;
  };
  auto const whole =
      phantom.weights(streamlines, {.max_iter = 25, .tol_fun = 0, .progress = keep_state});
  EXPECT_GT(*std::max_element(whole.begin(), whole.end()), 0);
  ASSERT_EQ(state.iteration, 9);
  EXPECT_EQ(phantom.weights(4, {.max_iter = 25, .tol_fun = 0, .resume = &state}), whole);
}

TYPED_TEST(Commit, ABlankImageGivesZeroWeights) {
  Phantom<TypeParam> const phantom(5);
  Kokkos::deep_copy(phantom.dwi.flat, 0);
  EXPECT_EQ(phantom.weights(streamlines, {}), std::vector<double>(streamlines));
}

TYPED_TEST(Commit, RefusesBadArguments) {
  Phantom<TypeParam> phantom(5);
  EXPECT_TRUE(fails_with<OptionError>("a diffusivity is 1.7",
                                      [&] { phantom.weights(streamlines, {.d_par = 1.7}); }));
  EXPECT_TRUE(fails_with<DataError>("cannot be inverted", [] {
    commit::Dictionary(TypeParam{}, ImageGrid{{1, 1, 1}, {1, 1, 1}, {}});
  }));
  EXPECT_TRUE(fails_with<DataError>("offsets(1) is out of order", [&] {
    commit::Dictionary(TypeParam{}, grid)
        .add(TypeParam{}, phantom.dwi.view(2, 3), phantom.offsets.flat);
  }));
  Kokkos::deep_copy(phantom.dwi.flat, detail::not_a_number);
  EXPECT_TRUE(fails_with<DataError>("dwi is not finite in voxel",
                                    [&] { phantom.weights(streamlines, {}); }));
  for (double& x : phantom.points) x += 1e30;
  EXPECT_TRUE(fails_with<DataError>("none of the 60 streamlines was kept",
                                    [&] { phantom.weights(streamlines, {}); }));
}

}  // namespace
}  // namespace kernos::test

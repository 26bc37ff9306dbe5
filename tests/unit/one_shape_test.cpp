// Each job has a call and an object to keep, which agree. Any object may be named by its execution
// space.

#include <kernos/kernos.hpp>

#include "support.hpp"

namespace kernos::test {

KERNOS_TEST_SUITE(OneShape);

TYPED_TEST(OneShape, ObjectsTakeTheInstanceFirst) {
  using E = TypeParam;
  E const exec;
  Buffer<double, E> const points({0, 0, 1, 0, 0, 1, 5, 5}), values({1, 2, 3, 4}), once(4), again(4);
  Components components(exec);
  EXPECT_EQ(components.find(exec, points.view(4, 2), {.mode = LabelMode::binary}), 1);

  NeighborIndex<E> const index(exec, points.view(4, 2));
  interpolate_idw(exec, index, values.flat, LeaveOneOut{}, once.flat, {.k = 1});
  IdwWeights<E>(exec, index, LeaveOneOut{}, {.k = 1}).apply(exec, values.flat, again.flat);
  EXPECT_EQ(once.host(), (std::vector<double>{2, 1, 1, 2}));
  EXPECT_EQ(again.host(), once.host());
}

TYPED_TEST(OneShape, AForestPredictsInOneCallWithItsExtras) {
  using E = TypeParam;
  E const exec;
  Buffer<float, E> const table({0, 1, 2, 3});
  Buffer<int, E> const classes({4, 4, 9, 9}), found(4), leaves(8), kept_leaves(8);
  Buffer<double, E> const probability(8);
  auto const forest = fit_forest(exec, table.view(4, 1), classes.flat,
                                 {.n_estimators = 2,
                                  .max_features = CountOrShare::Rule::all,
                                  .min_samples_leaf = CountOrShare::part(0.3),
                                  .bootstrap = false});
  predict(exec, forest, table.view(4, 1), found.flat,
          {.probability = probability.view(4, 2), .leaves = leaves.view(4, 2)});
  ForestPredictor<E>(exec, forest).leaves(exec, table.view(4, 1), kept_leaves.view(4, 2));
  EXPECT_EQ(found.host(), classes.host());
  EXPECT_EQ(probability.host(), (std::vector<double>{1, 0, 1, 0, 0, 1, 0, 1}));
  EXPECT_EQ(leaves.host(), kept_leaves.host());
}

TYPED_TEST(OneShape, NoOutputWrapsAWholeNumber) {
  using E = TypeParam;
  E const exec;
  Buffer<float, E> const points({0, 0, 5, 5});
  Buffer<int, E> const classes({7, 300});
  Buffer<std::uint8_t, E> const bytes(2);
  Buffer<std::int16_t, E> const shorts(2);
  auto const table = points.view(2, 2);
  EXPECT_TRUE(fails_with<DataError>("uint8, which cannot hold 300", [&] {
    interpolate_majority(exec, table, classes.flat, table, bytes.flat);
  }));
  auto const forest =
      fit_forest(exec, table, classes.flat, {.n_estimators = 1, .bootstrap = false});
  EXPECT_TRUE(fails_with<DataError>("uint8, which cannot hold 300",
                                    [&] { predict(exec, forest, table, bytes.flat); }));
  EXPECT_EQ(bytes.host(), (std::vector<std::uint8_t>{77, 77}));
  predict(exec, forest, table, shorts.flat);
  EXPECT_EQ(shorts.host(), (std::vector<std::int16_t>{7, 300}));
}

TYPED_TEST(OneShape, TeletextHasItsCallsToo) {
  using E = TypeParam;
  Buffer<std::uint8_t, E> const lines(2048), packets(42), verdicts(1);
  auto const summary =
      teletext::deconvolve(E{}, lines.view(1, 2048), packets.view(1, 42), verdicts.flat);
  EXPECT_EQ(summary.count(teletext::Verdict::blank), 1);
  EXPECT_TRUE(teletext::squash(packets.host()).empty());
}

#if KERNOS_ENABLE_COMMIT
TYPED_TEST(OneShape, CommitFitsInOneCallWithTheCallersResponsesAndFromAStart) {
  using E = TypeParam;
  E const exec;
  Buffer<float, E> const points({-0.5, 0, 0, 1.5, 0, 0}), dwi({6, 6, 3, 3}),
      scheme({0, 0, 0, 0, 1, 0, 0, 1000});
  commit::Dictionary<E> dictionary(exec, {.size = {2, 1, 1}}, {}, {.directions = {1, 0, 0}});
  dictionary.add(exec, points.view(2, 3), Buffer<int, E>({0, 2}).flat);
  EXPECT_EQ(dictionary.directions(exec), (std::vector<double>{1, 0, 0}));
  Buffer<double, E> const responses({2, 1});
  commit::Scan<E> const scan{.dwi = dwi.view(2, 1, 1, 2),
                             .scheme = scheme.view(2, 4),
                             .ic_responses = responses.view(1, 1, 2)};
  commit::ModelOptions const model{
      .d_perp = {}, .d_iso = std::vector<double>(), .normalize_signal = false};
  for (auto const solver : {commit::Solver::fista, commit::Solver::converged}) {
    auto const first = commit::fit(exec, dictionary, scan, model,
                                   {.solver = solver, .max_iter = 500, .tol_fun = 0})
                           .front();
    EXPECT_NEAR(first.weights[0], 3, 1e-4);
    auto const next =
        commit::fit(exec, dictionary, scan, model, {.solver = solver, .max_iter = 1, .x0 = first.x})
            .front();
    EXPECT_NEAR(next.weights[0], 3, 1e-4);
  }
  EXPECT_TRUE(fails_with<DataError>("x0 has 2 items", [&] {
    commit::fit(exec, dictionary, scan, model, {.x0 = {1, 1}});
  }));
}
#endif

}  // namespace kernos::test

// With few patterns, a CPU would spend longer on a query's bounds than the filter did. So the
// filter first keeps only the pattern with the least bound, and the next bound. That pattern is
// measured here, with a query in each SIMD lane. Mostly the next bound is beyond its cost, and the
// search of refine.cpp is then needless.

#include "core/parallel/team.hpp"
#include "match/bvh.hpp"
#include "match/measures.hpp"
#include "match/refine.hpp"

namespace kernos::detail::match {
namespace {

template <class E>
struct ClearLanes {
  static constexpr int W = simd_width<double, E>, chunk = Tuning<E>::measured_columns;
  static constexpr int queries_per_item = 128;

  Problem problem;
  double const* shrinks;
  Batch<E, Narrow<E>> batch;
  Answers answers;

  void operator()(Index item) const {
    Index const end = min((item + 1) * queries_per_item, batch.range.count);
    for (Index first = item * queries_per_item; first < end; first += W) {
      auto const costs = measure(first);
      for (int l = 0; l < W && first + l < end; ++l) answer(first + l, lane(costs, l));
    }
  }

  /// Lanes past the last query repeat it.
  Lanes<double, W> measure(Index first) const {
    Index queries[W], patterns[W];
    MeasureSums<W> sums;
    for (int l = 0; l < W; ++l) {
      Index const i = min(first + l, batch.range.count - 1);
      queries[l] = batch.range.number(i);
      patterns[l] = batch.favourites[i].pattern;
      if (problem.measure != MatchMeasure::cosine) continue;
      set_lane(sums.query_shrink, l, batch.limits[i].shrink);
      set_lane(sums.pattern_shrink, l, shrinks != nullptr ? shrinks[patterns[l]] : 1);
    }
    for (int column = 0; column < problem.window; column += chunk) {
      int const n = min(chunk, problem.window - column);
      alignas(64) double own[chunk * W], other[chunk * W];
      batch.range.rows.read_columns(queries, column, n, chunk, own);
      problem.patterns.read_columns(patterns, column, n, chunk, other);
      with_measure(problem.measure, [&](auto measure) {
        for (Index d = 0; d < n; ++d)
          sums.add(measure, load<W>(own + d * W), load<W>(other + d * W));
      });
    }
    return sums.cost(problem.measure);
  }

  void answer(Index i, double cost) const {
    QueryLimit const limit = batch.limits[i];
    Favourite const favourite = batch.favourites[i];
    bool const is_clear = limit.gain > 0 && limit.offset < infinity &&
                          favourite.runner_up > limit.for_cost<float>(cost, problem.window);
    Index const query = batch.range.number(i);
    answers.index[query] = is_clear ? problem.index_of(favourite.pattern) : unresolved;
    if (answers.distance != nullptr)
      answers.distance[query] = measure_of_cost(problem.measure, cost);
  }
};

}  // namespace

template <class E>
void answer_favourites(E const& exec, Problem const& problem, double const* shrinks,
                       Batch<E, Narrow<E>> const& batch, Answers const& answers) {
  using Kernel = ClearLanes<E>;
  for_each_on_host(exec, "kernos::match::clear_queries",
                   Cheap{ceil_div(batch.range.count, Kernel::queries_per_item),
                         Index{Kernel::queries_per_item} * (problem.window + 16) / Kernel::W},
                   Kernel{problem, shrinks, batch, answers});
}

#define KERNOS_INSTANTIATE(E)                                              \
  template void answer_favourites(E const&, Problem const&, double const*, \
                                  Batch<E, Narrow<E>> const&, Answers const&);
KERNOS_FOR_EACH_CPU_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

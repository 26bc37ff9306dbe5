#pragma once

#include "core/arch/simd.hpp"
#include "match/pattern_table.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {

/// The filter's result for one query.
struct BestTwoScores {
  float least, runner_up;  // the least scores of the best tile and of all the others
  std::int32_t tile;
  float margin;  // NaN if the query is not finite
};

/// A batch of centred and scaled queries, in the groups that one team takes.
template <class E>
struct QueryBatch {
  static constexpr int threads = Tuning<E>::filter_threads;
  static constexpr int W = simd_width<float, E>;
  static constexpr int per_thread = Tuning<E>::filter_queries_per_lane;
  static constexpr int group = Tuning<E>::filter_queries_per_team;

  Index first = 0, count = 0;
  int terms = 0;
  Vector<float, E> values;  // [group, term, query]
  Vector<BestTwoScores, E> best_two;

  KOKKOS_FUNCTION float* values_of(Index query) const {
    return &values(query / group * terms * group + query % group);
  }
};

/// Scores every query of the batch against every pattern, and keeps only its best two scores.
template <class E>
void run_filter(E const& exec, PatternTable<E> const& table, QueryBatch<E> const& batch);

}  // namespace kernos::detail::match

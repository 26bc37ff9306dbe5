#pragma once

// Measures patterns, and keeps the best k for one query.
//
// The definition adds the terms in column order, which no lanes can share. So a few patterns are
// copied side by side, a chunk of columns at a time, and each lane then adds up one pattern's
// terms.

#include <cmath>

#include "core/arch/sub_group.hpp"
#include "match/candidates.hpp"
#include "match/measures.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {

template <class E>
class BestPatterns {
 public:
  using Group = SubGroup<sub_group_size<E>>;
  static constexpr int together = 8, W = simd_width<double, E>;
  static constexpr int chunk = Tuning<E>::measured_columns, loads = chunk / 32;  // by a GPU's lane

  struct Scratch {
    double patterns[together / W][Tuning<E>::measured_pitch * W];  // [vector, column, lane]
    double query[Tuning<E>::held_query_columns], costs[together];
    std::int32_t waiting[together];
  };

  /// The further scratch memory that a query needs, in Candidates.
  KOKKOS_FORCEINLINE_FUNCTION static int list_size(int k) {
    if (k == 1 || k > Tuning<E>::longest_sorted_list) return 0;
    return is_gpu<E> ? k : CandidateBuffer::room_for(k);
  }

  /// For the cosine, the rows are multiplied by these powers of two. Null stands for ones.
  struct Shrinks {
    double query;
    double const* patterns;
  };

  KOKKOS_FORCEINLINE_FUNCTION BestPatterns(Group group, Scratch& scratch, Candidate* list,
                                           Problem const& problem, Rows const& queries, Index query,
                                           Shrinks shrinks, Answers const& answers)
      : group_(group),
        scratch_(scratch),
        problem_(problem),
        queries_(queries),
        query_(query),
        shrinks_(shrinks),
        list_{list, problem.k},
        heap_{{answers.index + query * problem.k,
               answers.distance != nullptr ? answers.distance + query * problem.k : nullptr}} {
    if (uses_heap()) answer_with([](int) { return Candidate{}; });
  }

  /// No less than that of the k-th best pattern so far, and equal to it after settle().
  KOKKOS_FORCEINLINE_FUNCTION double worst_cost() const { return worst_.cost; }

  /// Returns whether it is time to measure().
  KOKKOS_FORCEINLINE_FUNCTION bool add(std::int32_t pattern) {
    if (group_.leader()) scratch_.waiting[waiting_] = pattern;
    return ++waiting_ == together;
  }

  KOKKOS_FORCEINLINE_FUNCTION void measure() {
    if (waiting_ == 0) return;
    group_.barrier();
    if constexpr (is_gpu<E>) {
      find_costs<1, 1>();
    } else if (waiting_ == 1) {
      find_costs<1, 1>();
    } else {
      waiting_ <= W ? find_costs<1, W>() : find_costs<together / W, W>();
    }
    holds_query_ = problem_.window <= Tuning<E>::held_query_columns;
    for (int c = 0; c < waiting_; ++c) {
      if (scratch_.costs[c] <= worst_.cost)
        consider({scratch_.costs[c], problem_.index_of(scratch_.waiting[c])});
    }
    waiting_ = 0;
    group_.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void settle() {
    if constexpr (!is_gpu<E>) {
      if (list_.is_settled) return;
      list_.settle();
      worst_ = list_.worst;
    }
  }

  /// Sorts the best, and turns their costs back into the measure.
  KOKKOS_FORCEINLINE_FUNCTION void finish() const {
    if (uses_heap() && group_.leader()) heap_.sort(problem_.k);
    group_.barrier();
    answer_with([&](int i) {
      Candidate best = problem_.k == 1 ? worst_ : uses_heap() ? heap_.at(i) : list_.at[i];
      best.cost = measure_of_cost(problem_.measure, best.cost);
      return best;
    });
  }

  template <class Answer>
  KOKKOS_FORCEINLINE_FUNCTION void answer_with(Answer const& answer) const {
    group_.each(problem_.k, [&](int i) { heap_.put(i, answer(i)); });
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION bool uses_heap() const {
    return problem_.k > Tuning<E>::longest_sorted_list;
  }

  /// Places past the last repeat it.
  KOKKOS_FORCEINLINE_FUNCTION std::int32_t waiting(int place) const {
    return scratch_.waiting[min(place, waiting_ - 1)];
  }

  KOKKOS_FORCEINLINE_FUNCTION void consider(Candidate const candidate) {
    if (!candidate.beats(worst_)) return;
    int const k = problem_.k;
    if (k == 1) {
      worst_ = candidate;
    } else if (uses_heap()) {
      group_.barrier();
      if (group_.leader()) heap_.replace_top(candidate, k);
      group_.barrier();
      worst_ = heap_.at(0);
    } else if constexpr (is_gpu<E>) {
      list_.insert(group_, candidate);
      if (list_.size == k) worst_ = list_.at[k - 1];
    } else {
      list_.offer(candidate);
      worst_ = list_.worst;
    }
  }

  /// Returns n columns of the query, from `first`.
  KOKKOS_FORCEINLINE_FUNCTION double const* copy_query(int first, int n) const {
    double* const to =
        scratch_.query + (problem_.window <= Tuning<E>::held_query_columns ? first : 0);
    if (holds_query_) return to;
    if constexpr (is_gpu<E>) {
      double own[loads];
      queries_.read(query_, first + group_.lane(), Group::size, first + n, own);
      KERNOS_UNROLL
      for (int i = 0; i < loads; ++i) to[group_.lane() + i * Group::size] = own[i];
    } else {
      queries_.read(query_, first, n, to);
    }
    return to;
  }

  /// The same of the waiting patterns, into vectors of L.
  template <int L>
  KOKKOS_FORCEINLINE_FUNCTION void copy_patterns(int first, int n) const {
    constexpr int rows = is_gpu<E> ? 4 : L;
    KERNOS_NO_UNROLL
    for (int c = 0; c < waiting_; c += rows) {
      Index numbers[rows];
      for (int r = 0; r < rows; ++r) numbers[r] = waiting(c + r);
      if constexpr (is_gpu<E>) {
        int const lane = group_.lane();
        double values[rows][loads];
        problem_.patterns.read(numbers, waiting_ - c, first + lane, Group::size, first + n, values);
        KERNOS_UNROLL
        for (int i = 0; i < rows * loads; ++i) {
          if (c + i / loads < waiting_)
            scratch_.patterns[c + i / loads][lane + i % loads * Group::size] =
                values[i / loads][i % loads];
        }
      } else if constexpr (L == 1) {
        problem_.patterns.read(numbers[0], first, n, scratch_.patterns[0]);
      } else {
        problem_.patterns.read_columns(numbers, first, n, chunk, scratch_.patterns[c / L]);
      }
    }
  }

  /// Adds n columns to the N vectors of L patterns that a thread has.
  template <int N, int L>
  KERNOS_STEP void add_chunk(double const* query, int n, MeasureSums<L> (&so_far)[N]) const {
    auto const* const own = scratch_.patterns + min(group_.lane(), waiting_ - 1);
    MeasureSums<L> sums[N];
    for (int v = 0; v < N; ++v) sums[v] = so_far[v];
    with_measure(problem_.measure, [&](auto measure) {
      for (int i = 0; measure.value == MatchMeasure::cosine && i < N * L; ++i) {
        set_lane(sums[i / L].query_shrink, i % L, shrinks_.query);
        set_lane(sums[i / L].pattern_shrink, i % L,
                 shrinks_.patterns != nullptr ? shrinks_.patterns[waiting(group_.lane() + i)] : 1);
      }
      KERNOS_UNROLL_SOME
      for (int d = 0; d < n; ++d) {
        KERNOS_UNROLL
        for (int v = 0; v < N; ++v)
          sums[v].add(measure, broadcast<Lanes<double, L>>(query[d]), load<L>(own[v] + d * L));
      }
    });
    for (int v = 0; v < N; ++v) so_far[v] = sums[v];
  }

  template <int N, int L>
  KERNOS_STEP void find_costs() const {
    MeasureSums<L> sums[N];
    for (int first = 0; first < problem_.window; first += chunk) {
      int const n = min(chunk, problem_.window - first);
      double const* const query = copy_query(first, n);
      copy_patterns<L>(first, n);
      group_.barrier();
      add_chunk(query, n, sums);
      group_.barrier();
    }
    for (int v = 0; v < N && group_.lane() < together; ++v)
      store(scratch_.costs + group_.lane() + v * L, sums[v].cost(problem_.measure));
    group_.barrier();
  }

  Group group_;
  Scratch& scratch_;
  Problem const& problem_;
  Rows const& queries_;
  Index query_;
  Shrinks shrinks_;
  std::conditional_t<is_gpu<E>, CandidateList, CandidateBuffer> list_;
  CandidateHeap heap_;
  Candidate worst_;
  int waiting_ = 0;
  bool holds_query_ = false;
};

}  // namespace kernos::detail::match

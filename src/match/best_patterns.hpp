#pragma once

// Measures patterns as the manual defines it, and keeps the best k for one query.
//
// The definition adds the terms in column order, which no lane can share. So the lanes compute the
// terms of a few patterns together, and then each adds up one pattern's. A CPU interleaves those
// sums instead.

#include <cmath>

#include "core/arch/sub_group.hpp"
#include "match/rows.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {

/// Costs rise as patterns get worse. Ties go to the lowest index.
struct Candidate {
  double cost = infinity;
  std::int32_t index = std::numeric_limits<std::int32_t>::max();

  KOKKOS_FORCEINLINE_FUNCTION bool beats(Candidate const& other) const {
    return cost < other.cost || (cost == other.cost && index < other.index);
  }
};

/// A binary heap of k candidates with the worst on top, in a query's row of the answers.
struct CandidateHeap {
  Answers row;

  KOKKOS_FORCEINLINE_FUNCTION Candidate at(int i) const { return {row.distance[i], row.index[i]}; }
  KOKKOS_FORCEINLINE_FUNCTION void put(int i, Candidate const& candidate) const {
    row.index[i] = candidate.index;
    if (row.distance != nullptr) row.distance[i] = candidate.cost;
  }

  KOKKOS_FORCEINLINE_FUNCTION void replace_top(Candidate const& candidate, int size) const {
    int place = 0;
    for (int child = 1; child < size; child = 2 * place + 1) {
      child += at(child).beats(at(min(child + 1, size - 1)));
      if (!candidate.beats(at(child))) break;
      put(place, at(child));
      place = child;
    }
    put(place, candidate);
  }

  KOKKOS_FORCEINLINE_FUNCTION void sort(int size) const {
    while (--size > 0) {
      Candidate const last = at(size);
      put(size, at(0));
      replace_top(last, size);
    }
  }
};

template <class E>
class BestPatterns {
 public:
  using Group = SubGroup<sub_group_size<E>>;
  static constexpr int together = 8;
  static constexpr int chunk = Tuning<E>::measured_columns, loads = chunk / 32;  // by a GPU's lane

  struct Scratch {
    double terms[together][Tuning<E>::term_pitch];
    double query[Tuning<E>::copied_query_columns], sums[together], products[together];
    std::int32_t waiting[together];
  };

  /// For the cosine, the rows are multiplied by these powers of two.
  struct Shrinks {
    double query;
    double const* patterns;
  };

  KOKKOS_FORCEINLINE_FUNCTION BestPatterns(Group group, Scratch& scratch, Problem const& problem,
                                           Rows const& queries, Index query, Shrinks shrinks,
                                           Answers const& answers)
      : group_(group),
        scratch_(scratch),
        problem_(problem),
        queries_(queries),
        query_(query),
        shrinks_(shrinks),
        heap_{{answers.index + query * problem.k,
               answers.distance != nullptr ? answers.distance + query * problem.k : nullptr}} {
    if (problem.k > 1) answer_with([](int) { return Candidate{}; });
  }

  /// Of the k-th best pattern so far; infinite until there are k.
  KOKKOS_FORCEINLINE_FUNCTION double worst_cost() const { return worst_.cost; }

  /// Returns whether it is time to measure().
  KOKKOS_FORCEINLINE_FUNCTION bool add(std::int32_t pattern) {
    if (group_.leader()) scratch_.waiting[waiting_] = pattern;
    return ++waiting_ == together;
  }

  KOKKOS_FORCEINLINE_FUNCTION void measure() {
    if (waiting_ == 0) return;
    group_.barrier();
    bool const cosine = problem_.measure == MatchMeasure::cosine;
    Term const last = !cosine               ? Term::measure
                      : query_squares_ == 0 ? Term::query_square
                                            : Term::pattern_square;
    for (auto term = static_cast<int>(last); term >= 0; --term) {
      add_up(Term(term));
      if (Term(term) == Term::query_square) query_squares_ = scratch_.sums[0];
      if (Term(term) == Term::pattern_square)
        group_.each(waiting_,
                    [&](int c) { scratch_.products[c] = scratch_.sums[c] * query_squares_; });
    }
    for (int c = 0; c < waiting_; ++c) consider({cost_of(c), scratch_.waiting[c]});
    waiting_ = 0;
    group_.barrier();
  }

  /// Sorts the best, and turns their costs back into the measure.
  KOKKOS_FORCEINLINE_FUNCTION void finish() const {
    if (problem_.k > 1 && group_.leader()) heap_.sort(problem_.k);
    group_.barrier();
    answer_with([&](int i) {
      Candidate best = problem_.k > 1 ? heap_.at(i) : worst_;
      if (problem_.measure != MatchMeasure::squared_distance) best.cost = 0 - best.cost;
      return best;
    });
  }

  template <class Answer>
  KOKKOS_FORCEINLINE_FUNCTION void answer_with(Answer const& answer) const {
    group_.each(problem_.k, [&](int i) { heap_.put(i, answer(i)); });
  }

 private:
  enum class Term { measure, pattern_square, query_square };

  KOKKOS_FORCEINLINE_FUNCTION double cost_of(int c) const {
    double const sum = scratch_.sums[c];
    if (problem_.measure == MatchMeasure::squared_distance) return sum;
    if (problem_.measure == MatchMeasure::inner_product) return is_nan(sum) ? infinity : -sum;
    double const squares = scratch_.products[c];
    return squares > 0 ? -clamp(sum / std::sqrt(squares), -1.0, 1.0) : 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void consider(Candidate candidate) {
    if (!candidate.beats(worst_)) return;
    if (problem_.k > 1) {
      group_.barrier();
      if (group_.leader()) heap_.replace_top(candidate, problem_.k);
      group_.barrier();
      candidate = heap_.at(0);
    }
    worst_ = candidate;
  }

  KOKKOS_FORCEINLINE_FUNCTION double term_of(Term term, double q, double p, double shrink) const {
    if (problem_.measure == MatchMeasure::squared_distance) return square(q - p);
    q *= shrinks_.query;
    p *= shrink;
    return term == Term::measure ? q * p : square(term == Term::query_square ? q : p);
  }

  /// The terms of the waiting patterns, in n columns from `first`.
  KOKKOS_FORCEINLINE_FUNCTION void compute_terms(Term term, int first, int n) const {
    int const lane = group_.lane();
    double own[loads], values[loads];
    if constexpr (is_gpu<E>) {
      queries_.read(query_, first + lane, Group::size, first + n, own);
    } else {
      queries_.read(query_, first, n, scratch_.query);
    }
    for (int c = 0; c < waiting_; ++c) {
      std::int32_t const pattern = scratch_.waiting[c];
      double const shrink = shrinks_.patterns != nullptr ? shrinks_.patterns[pattern] : 1;
      double* const terms = scratch_.terms[c];
      if constexpr (is_gpu<E>) {
        problem_.patterns.read(pattern, first + lane, Group::size, first + n, values);
        KERNOS_UNROLL
        for (int i = 0; i < loads; ++i)
          terms[lane + i * Group::size] = term_of(term, own[i], values[i], shrink);
      } else {
        problem_.patterns.read(pattern, first, n, terms);
        for (int d = 0; d < n; ++d) terms[d] = term_of(term, scratch_.query[d], terms[d], shrink);
      }
    }
  }

  /// Gives each waiting pattern's sum. A lane has N of them.
  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION void add_up_in(Term term) const {
    double sums[N] = {};
    int const lane = group_.lane();
    for (int first = 0; first < problem_.window; first += chunk) {
      int const n = min(chunk, problem_.window - first);
      compute_terms(term, first, n);
      group_.barrier();
      double const* rows[N];
      for (int i = 0; i < N; ++i) rows[i] = scratch_.terms[min(lane + i, waiting_ - 1)];
      for (int d = 0; d < n; ++d) {
        KERNOS_UNROLL
        for (int i = 0; i < N; ++i) sums[i] += rows[i][d];
      }
      group_.barrier();
    }
    for (int i = 0; i < N && lane < together; ++i) scratch_.sums[lane + i] = sums[i];
    group_.barrier();
  }

  KERNOS_STEP void add_up(Term term) const {
    if constexpr (!is_gpu<E>) {
      if (waiting_ > 1) return add_up_in<together>(term);
    }
    add_up_in<1>(term);
  }

  Group group_;
  Scratch& scratch_;
  Problem const& problem_;
  Rows const& queries_;
  Index query_;
  Shrinks shrinks_;
  CandidateHeap heap_;
  Candidate worst_;
  int waiting_ = 0;
  double query_squares_ = 0;
};

}  // namespace kernos::detail::match

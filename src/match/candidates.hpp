#pragma once

// The best k patterns of one query so far: if k is small, a sorted list on a GPU and a buffer on a
// CPU; and otherwise a heap.

#include "core/arch/simd.hpp"
#include "match/rows.hpp"

namespace kernos::detail::match {

/// Costs rise as patterns get worse. Ties go to the lowest index.
struct Candidate {
  double cost = infinity;
  std::int32_t index = std::numeric_limits<std::int32_t>::max();

  KOKKOS_FORCEINLINE_FUNCTION bool beats(Candidate const& other) const {
    return cost == other.cost ? index < other.index : cost < other.cost;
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

/// Up to k candidates from the best on, in the scratch memory of a sub-group.
struct CandidateList {
  Candidate* at;
  int k, size = 0;

  /// A full list drops its last, which the candidate must beat.
  template <class Group>
  KOKKOS_FORCEINLINE_FUNCTION void insert(Group group, Candidate const candidate) {
    size = min(size + 1, k);
    unsigned staying = 0;
    for (int i = size - 1 - group.lane(); staying == 0; i -= Group::size) {
      Candidate const before = i > 0 ? at[i - 1] : Candidate{};
      bool const moves = i > 0 && candidate.beats(before);
      staying = group.ballot(!moves);
      group.barrier();
      if (moves) {
        at[i] = before;
      } else if (group.rank_in(staying) == 0) {
        at[i] = candidate;
      }
    }
    group.barrier();
  }
};

/// The same for a CPU, which would mispredict the end of each insertion. It gathers candidates, and
/// sorts them when it is full or is asked to.
struct CandidateBuffer {
  static constexpr int W = max(KERNOS_SIMD_BYTES / int{sizeof(float)}, 1), multiple = 16;
  Candidate* at;  // sorted once it is settled
  int k, size = 0;
  bool is_settled = true;
  Candidate worst{};  // the k-th best, when it was last settled

  KOKKOS_FORCEINLINE_FUNCTION static int capacity_for(int k) {
    return (2 * k + multiple) & -multiple;
  }
  /// In Candidates: for those gathered, for their sorted copy, and for their keys and ranks.
  KOKKOS_FORCEINLINE_FUNCTION static int room_for(int k) { return capacity_for(k) * 11 / 4; }

  KOKKOS_FORCEINLINE_FUNCTION void offer(Candidate const candidate) {
    if (!candidate.beats(worst)) return;
    if (k == 1) {
      size = 1;
      at[0] = worst = candidate;
      return;
    }
    at[size++] = candidate;
    is_settled = false;
    if (size == capacity_for(k)) settle();
  }

  /// Counting the lower costs in float32 sorts nearly all, without a branch. Insertion does the
  /// rest.
  KERNOS_STEP void settle() {
    if (is_settled) return;
    int const n = size, capacity = capacity_for(k);
    Candidate* const sorted = at + capacity;
    auto* const keys = reinterpret_cast<float*>(sorted + capacity);
    auto* const ranks = reinterpret_cast<std::int32_t*>(keys + capacity);
    std::int32_t* const taken = ranks + capacity;
    for (int i = 0; i < n; ++i) keys[i] = static_cast<float>(at[i].cost);
    for (int i = n; i % W != 0; ++i) keys[i] = 0;
    for (int i = 0; i < n; i += W) {
      auto const own = load<W>(keys + i);
      Lanes<std::int32_t, W> lower{};
      KERNOS_UNROLL_SOME
      for (int j = 0; j < n; ++j) lower = keys[j] < own ? lower + 1 : lower;
      store(ranks + i, lower);
      store(taken + i, Lanes<std::int32_t, W>{});
    }
    for (int i = 0; i < n; ++i) {
      int const first = ranks[i];
      int place = first + taken[first]++;
      for (; place > first && at[i].beats(sorted[place - 1]); --place)
        sorted[place] = sorted[place - 1];
      sorted[place] = at[i];
    }
    size = min(n, k);
    memcpy(at, sorted, size * sizeof(Candidate));
    if (size == k) worst = at[k - 1];
    is_settled = true;
  }
};

}  // namespace kernos::detail::match

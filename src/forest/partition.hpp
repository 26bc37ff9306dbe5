#pragma once

// Applies a large node's split: partitions its samples into the other of two buffers, and finds the
// threshold or the set.
//
// The partition is not stable. That does not affect the tree, because all sums are exact
// (scale.hpp) and ties are broken by a fixed rule (score.hpp).

#include "forest/level_table.hpp"
#include "forest/sparse_search.hpp"

namespace kernos::detail::forest {

/// The samples for the left and for the right, counted in one word so that one scan serves both.
struct SideCounts {
  KOKKOS_FUNCTION static std::uint32_t one(std::uint32_t on_right) { return 1U << 16 * on_right; }
  KOKKOS_FUNCTION static std::uint32_t left(std::uint32_t both) { return both & 0xFFFF; }
  KOKKOS_FUNCTION static std::uint32_t right(std::uint32_t both) { return both >> 16; }
};

/// What a pass over the samples learns of the values beside a split.
struct Boundary {
  double last_left, first_right;
  bool has_missing;

  KOKKOS_FUNCTION AppliedSplit applied(int feature, Choice const& choice,
                                       std::uint32_t left_size) const {
    return {feature, threshold_between(last_left, first_right), has_missing, choice.missing_left,
            left_size};
  }
};

template <class E, class Workers>
struct Partition {
  static constexpr int threads = Workers::size;

  Workers& team;
  Growth const& growth;

  template <class Node>
  KOKKOS_FORCEINLINE_FUNCTION AppliedSplit apply(Node const& node, Choice const& choice,
                                                 SparseScratch const& sparse) const {
    if constexpr (!is_gpu<E>) {
      if (growth.sparse.given()) return SparseSearch(growth, node, sparse).apply(choice);
    }
    int const feature = growth.feature_at(node.task, choice.place);
    if (growth.categories.has(feature)) return apply_set(node, feature, choice);
    std::uint32_t left_size = 0;
    LargeNode const& samples = node;
    Boundary const boundary = test_samples(samples, feature, choice, [&](auto const& goes_left) {
      left_size = move_all(node, goes_left);
    });
    return boundary.applied(feature, choice, left_size);
  }

  template <class Node>
  KERNOS_STEP AppliedSplit apply_set(Node const& node, int feature, Choice const choice) const {
    LevelTable<E, Workers> const levels(team, growth, node.task, feature);
    levels.fill(node);
    std::uint64_t own = 0, all = 0;  // the samples up to the limit, and above it in the high half
    team.each(node.task.size, [&](std::uint32_t i) {
      own += (levels.key(i) <= choice.last_left) +
             (std::uint64_t{levels.key(i) > choice.last_left} << 32);
    });
    team.exclusive_sum(own, all);
    auto const lower = static_cast<std::uint32_t>(all),
               upper = static_cast<std::uint32_t>(all >> 32);
    std::uint32_t const missing = node.task.size - lower - upper;
    bool const flip =
        upper > 0 && 2 * (lower + (choice.missing_left ? missing : 0)) > node.task.size;
    // Parting the missing values from the others takes no set.
    double const threshold =
        upper > 0 ? static_cast<double>(levels.store_set(choice.last_left, flip)) : infinity;
    std::uint32_t const left_size = move_all(node, [&](std::uint32_t i) {
      double const key = levels.key(i);
      return ((key <= choice.last_left) | (is_nan(key) & choice.missing_left)) != flip;
    });
    return {feature, threshold, missing > 0, choice.missing_left != flip, left_size};
  }

  template <class GoesLeft>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t move_all(LargeNode const& node,
                                                     GoesLeft const& goes_left) const {
    return move(node, growth.samples_of(node.task, node.task.depth + 1), 0, node.task.size,
                goes_left);
  }

  /// Calls pass(goes_left), which must ask goes_left(i) of every sample.
  template <class Pass>
  KOKKOS_FORCEINLINE_FUNCTION Boundary test_samples(LargeNode const node, int feature,
                                                    Choice const& choice, Pass const& pass) const {
    bool const missing_left = choice.missing_left;
    int missing = 0;
    double last_value = choice.last_left, next_value = infinity;
    if (!choice.by_value) {
      std::uint8_t const* const bins = &growth.bins.at(0, feature);
      Index const stride = growth.bins.row_stride;
      auto const last_bin = static_cast<int>(choice.last_left);
      int next_bin = missing_bin;
      pass([&](std::uint32_t i) {
        if constexpr (!is_gpu<E>) prefetch(bins + node.row_ahead_of(i) * stride);
        int const bin = bins[node.samples[i].row * stride];
        missing |= bin == missing_bin;
        next_bin = min(next_bin, bin | (-int{bin <= last_bin} & missing_bin));
        return (bin <= last_bin) | ((bin == missing_bin) & missing_left);
      });
      last_value = growth.bins.high(feature, last_bin);
      if (next_bin != missing_bin) next_value = growth.bins.low(feature, next_bin);
    } else {
      Features const table = growth.features;
      std::uint64_t const last_key = to_ordered(last_value);
      std::uint64_t next_key = to_ordered(infinity);
      pass([&](std::uint32_t i) {
        if constexpr (!is_gpu<E>) prefetch(table.address(node.row_ahead_of(i), feature));
        double const value = table(node.samples[i].row, feature);
        std::uint64_t const key = to_ordered(value) | -std::uint64_t{is_nan(value)};
        missing |= is_nan(value);
        next_key = min(next_key, key | -std::uint64_t{key <= last_key});
        return (key <= last_key) | (is_nan(value) & missing_left);
      });
      next_value = from_ordered<double>(next_key);
    }
    return {last_value, team.min(next_value), growth.any_missing && team.min(-missing) < 0};
  }

  /// Moves the samples to `out`: those for the left up from `lefts`, and the others down from
  /// before `rights`. Returns the place after the last on the left.
  template <class GoesLeft>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t move(LargeNode const node, Sample* out,
                                                 std::uint32_t lefts, std::uint32_t rights,
                                                 GoesLeft const& goes_left) const {
    constexpr int per_thread = Tuning<E>::partition_rows_per_thread;
    Sample const* const in = node.samples;
    std::uint32_t const n = node.task.size;
    for (std::uint32_t first = team.rank(); first - team.rank() < n;
         first += threads * per_thread) {
      std::uint32_t sides = 0, own = 0, all = 0;
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        std::uint32_t const i = first + j * threads;
        if (i >= n) continue;
        std::uint32_t const right = !goes_left(i);
        sides |= right << j;
        own += SideCounts::one(right);
      }
      std::uint32_t const before = team.exclusive_sum(own, all);
      std::uint32_t to_left = lefts + SideCounts::left(before),
                    to_right = rights - 1 - SideCounts::right(before);
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        if (first + j * threads >= n) continue;
        std::uint32_t const right = sides >> j & 1;
        out[to_left + (-right & (to_right - to_left))] = in[first + j * threads];
        to_left += 1 - right;
        to_right -= right;
      }
      lefts += SideCounts::left(all);
      rights -= SideCounts::right(all);
    }
    KOKKOS_ASSERT(lefts <= rights);
    return lefts;
  }
};

/// Calls split(task, pass_on) for a node, and on a CPU for its large descendants that fit the
/// cache, or for all those of a sparse table. All other children are queued, in any order.
template <class E, class Split>
KOKKOS_FORCEINLINE_FUNCTION void split_downwards(Growth const& growth, Queues const& next,
                                                 Task task, Split const& split) {
  std::uint32_t const kept_rows = !is_gpu<E> && growth.sparse.given() ? ~0U : Tuning<E>::kept_rows;
  // The smaller child goes first, so the stack grows by one only when the node's size halves.
  Task stack[Tuning<E>::kept_rows > 0 ? 32 : 1];
  int pending = 0;
  auto const pass_on = [&](Task const& child) {
    if (child.size > next.small_rows && child.size <= kept_rows) {
      KOKKOS_ASSERT(pending < static_cast<int>(sizeof stack / sizeof *stack));
      stack[pending++] = child;
    } else {
      next.add(growth, child);
    }
  };
  for (;; task = stack[--pending]) {
    split(task, [&](Children children) {
      if (children.left.size < children.right.size) swap(children.left, children.right);
      pass_on(children.left);
      pass_on(children.right);
    });
    if (pending == 0) return;
  }
}

}  // namespace kernos::detail::forest

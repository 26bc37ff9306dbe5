#pragma once

// Histogram-based split search, as in LightGBM (Ke et al. 2017). One pass over a node's samples
// adds their sums into a histogram for each of up to eight features. A prefix sum over the bins
// then gives the left side of every candidate, and the right side is the node's total less that.
//
// The counters hold whole numbers that add exactly (scale.hpp), so the order of the atomic
// additions does not matter.

#include "forest/large_node.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {

/// Searches a group of features through one histogram [bin, sum, feature] in scratch memory. Its
/// counters are 32-bit integers if the sums are counts, and otherwise doubles.
template <class E, class Workers, class Counter>
struct HistogramSearch {
  static constexpr bool counts = std::is_integral_v<Counter>;
  static constexpr int W = simd_width<double, E>, counter_lanes = simd_width<Counter, E>;
  using Real = Lanes<double, W>;

  Workers& team;
  Growth const& growth;
  LargeNode const& node;
  ScratchBuffer scratch;
  int* features;
  int group = 0, pitch = 0;

  /// Fits the group to the scratch buffer; false if not even one pack of lanes fits.
  KOKKOS_FORCEINLINE_FUNCTION bool fit() {
    int const sums = node.sums.count + (growth.rules.min_samples_leaf > 1);
    int const per_bin = static_cast<int>(scratch.bytes / sizeof(Counter)) / (growth.bins.used + 1);
    int const wanted = static_cast<int>(round_up(min(feature_group, growth.rules.max_features), W));
    group = min(per_bin / counter_lanes * counter_lanes / sums, wanted) / W * W;
    pitch = static_cast<int>(round_up(Index{sums} * group, counter_lanes));
    return group > 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Choice operator()(int begin, int end) const {
    team.each(end - begin, [&](int g) { features[g] = growth.feature_at(node.task, begin + g); });
    team.each((growth.bins.used + 1) * pitch, [out = scratch.as<Counter>()](int i) { out[i] = 0; });
    team.barrier();
    count(end - begin);
    team.barrier();
    accumulate();
    team.barrier();
    Choice const own = with_criterion(growth.scoring, [&](auto by) {
      constexpr Criterion criterion = decltype(by)::value;
      if constexpr (counts && criterion == Criterion::squared_error) {
        return Choice{};
      } else {
        return score<criterion>(begin, end);
      }
    });
    team.barrier();
    return own.of_team(team, scratch.data);
  }

  /// Missing values fall into a spare bin after the last.
  KERNOS_STEP void count(int n_features) const {
    // Copies, because the compiler must assume that the counters alias every member.
    int column[feature_group];
    for (int g = 0; g < feature_group; ++g) column[g] = features[g < n_features ? g : 0];
    std::uint8_t const* const bins = growth.bins.of;
    Index const width = growth.features.columns;
    int const spare = growth.bins.used, step = pitch, lanes = group;
    bool const with_rows = growth.rules.min_samples_leaf > 1;
    bool const regression = growth.scoring.regression();
    LargeNode const here = node;
    Counter* const histogram = scratch.as<Counter>();

    team.each(here.task.size, [&](std::uint32_t i) {
      if constexpr (!is_gpu<E>) prefetch_row(bins + here.row_ahead_of(i) * width, width, column);
      Sample const sample = here.samples[i];
      std::uint8_t const* const row = bins + sample.row * width;
      int offset[feature_group];
      KERNOS_UNROLL
      for (int g = 0; g < feature_group; ++g)
        offset[g] = min<int>(row[column[g]], spare) * step + g;
      auto const add = [&](int sum, Counter value) {
        KERNOS_UNROLL
        for (int g = 0; g < feature_group; ++g) {
          if (g < n_features) team.fetch_add(histogram[sum * lanes + offset[g]], value);
        }
      };
      if constexpr (counts) {
        add(here.sum_of_class[sample.code()], sample.count);
      } else if (regression) {
        here.contribute<Criterion::squared_error>(sample, add);
      } else {
        here.contribute<Criterion::gini>(sample, add);
      }
      if (with_rows) add(here.sums.count, 1);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_row(std::uint8_t const* row, Index width,
                                                       int const* column) {
    if (width <= 64) {
      prefetch(row);
      prefetch(row + width - 1);
    } else {
      for (int g = 0; g < feature_group; ++g) prefetch(row + column[g]);
    }
  }

  /// Afterwards each bin holds the sums at or below it.
  KOKKOS_FORCEINLINE_FUNCTION void accumulate() const {
    int const bins = growth.bins.used, step = pitch;
    team.each(step / counter_lanes, [&](int pack) {
      Lanes<Counter, counter_lanes> sum{};
      Counter* at = scratch.as<Counter>() + pack * counter_lanes;
      for (int bin = 0; bin < bins; ++bin, at += step) store(at, sum += load<counter_lanes>(at));
    });
  }

  /// An empty bin scores as the one before it, which wins the tie.
  template <Criterion By>
  KOKKOS_FORCEINLINE_FUNCTION Choice score(int begin, int end) const {
    constexpr int together = By == Criterion::entropy ? 1 : Tuning<E>::splits_together;
    int const bins = growth.bins.used;
    auto const packs = static_cast<int>(ceil_div(end - begin, W));
    int const shares = max(1, Workers::size / packs);
    Choice choice;
    team.each(shares * packs, [&](int item) {
      int const first_lane = item % packs * W;
      auto const at_or_below = [&](int bin, int c) {
        Counter const* const at = scratch.as<Counter>() + bin * pitch + c * group + first_lane;
        if constexpr (counts) {
          return load_as_double<W>(at);
        } else {
          return load<W>(at);
        }
      };
      auto const missing_of = [&](int c) {
        return (c < node.sums.count ? node.sums.of[c] : node.sums.rows) - at_or_below(bins - 1, c);
      };
      LaneSearch<By, W, together> lanes{node.sums, growth.rules.min_samples_leaf, growth.scoring,
                                        growth.any_missing};
      for (int first = item / packs * together; first < bins; first += shares * together) {
        Real limits[together];
        for (int i = 0; i < together; ++i)
          limits[i] = broadcast<Real>(static_cast<double>(first + i));
        auto const left_of = [&](int c, Real* sums) {
          for (int i = 0; i < together; ++i) sums[i] = at_or_below(min(first + i, bins - 1), c);
        };
        lanes.consider(limits, left_of, missing_of);
      }
      lanes.join_into(choice, begin + first_lane, end);
    });
    return choice;
  }
};

}  // namespace kernos::detail::forest

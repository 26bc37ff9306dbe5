#pragma once

#include "core/team.hpp"
#include "forest/score.hpp"

namespace kernos::detail::forest {

/// A large node, with its classes numbered from 0 without gaps.
struct LargeNode {
  Task task;
  Sample const* samples;
  NodeClasses classes;
  std::int32_t const* local_code;
};

/// Searches a group of features through one histogram [bin, class, feature] in scratch memory.
template <class E, class Workers>
struct HistogramSearch {
  static constexpr int W = simd_width<double, E>, W32 = simd_width<std::int32_t, E>;
  using Real = Lanes<double, W>;

  Workers& team;
  Growth<E> const& growth;
  LargeNode const& node;
  std::int32_t* counters;
  int* features;
  Choice* choices;
  int group = 0, pitch = 0;

  /// Fits the group to the room there is; false if not even one pack of lanes fits.
  KOKKOS_FORCEINLINE_FUNCTION bool fit(Index capacity) {
    int const columns = node.classes.count + (growth.rules.min_samples_leaf > 1);
    Index const room = capacity / (growth.bins.used + 1) / W32 * W32 / columns;
    group = static_cast<int>(
        lesser(room, round_up(lesser(feature_group, growth.rules.max_features), W)) / W * W);
    pitch = static_cast<int>(round_up(Index{columns} * group, W32));
    return group > 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Choice operator()(int begin, int end) const {
    team.each(end - begin, [&](int g) {
      features[g] = feature_at(node.task.key, begin + g, static_cast<int>(growth.features.columns));
    });
    team.each((growth.bins.used + 1) * pitch, [out = counters](int i) { out[i] = 0; });
    team.barrier();
    count(end - begin);
    team.barrier();
    accumulate();
    team.barrier();
    return team.reduce(score(begin, end), choices,
                       [](Choice const& a, Choice const& b) { return Choice::join(a, b); });
  }

  /// Missing values fall into a spare bin after the last.
  KOKKOS_FORCEINLINE_FUNCTION void count(int n_features) const {
    // Copies, because the compiler must assume that the counters alias every member.
    int column[feature_group];
    for (int g = 0; g < feature_group; ++g) column[g] = g < n_features ? features[g] : 0;
    std::uint8_t const* const bins = growth.bins.of.data();
    Index const width = growth.features.columns;
    int const spare = growth.bins.used, step = pitch, lanes = group;
    int const rows_column = growth.rules.min_samples_leaf > 1 ? node.classes.count * group : 0;
    LargeNode const here = node;
    std::int32_t* const histogram = counters;

    team.each(here.task.size, [&](std::uint32_t i) {
      if constexpr (!is_gpu<E>) {
        std::uint8_t const* const ahead =
            bins + here.samples[lesser(i + 16, here.task.size - 1)].row * width;
        prefetch(ahead);
        prefetch(ahead + width - 1);
      }
      Sample const sample = here.samples[i];
      std::uint8_t const* const row = bins + sample.row * width;
      std::int32_t* const own = histogram + here.local_code[sample.code] * lanes;
      int offset[feature_group];
      KERNOS_UNROLL
      for (int g = 0; g < feature_group; ++g)
        offset[g] = lesser<int>(row[column[g]], spare) * step + g;
      KERNOS_UNROLL
      for (int g = 0; g < feature_group; ++g) {
        if (g < n_features) team.fetch_add(own[offset[g]], sample.weight);
      }
      if (rows_column == 0) return;
      KERNOS_UNROLL
      for (int g = 0; g < feature_group; ++g) {
        if (g < n_features) team.fetch_add(histogram[rows_column + offset[g]], 1);
      }
    });
  }

  /// Afterwards each bin holds the weight at or below it.
  KOKKOS_FORCEINLINE_FUNCTION void accumulate() const {
    int const bins = growth.bins.used, step = pitch;
    team.each(step / W32, [&](int pack) {
      Lanes<std::int32_t, W32> sum{};
      std::int32_t* at = counters + pack * W32;
      for (int bin = 0; bin < bins; ++bin, at += step) store(at, sum += load<W32>(at));
    });
  }

  /// An empty bin scores as the one before it, which wins the tie.
  KOKKOS_FORCEINLINE_FUNCTION Choice score(int begin, int end) const {
    constexpr int together = cpu_or_gpu<E>(W >= 8 ? 4 : 2, 1);
    int const bins = growth.bins.used;
    auto const packs = static_cast<int>(ceil_div(end - begin, W));
    int const shares = greater(1, Workers::size / packs);
    Choice choice;
    team.each(shares * packs, [&](int item) {
      int const first_lane = item % packs * W;
      auto const at_or_below = [&](int bin, int c) {
        return load_as_double<W>(counters + bin * pitch + c * group + first_lane);
      };
      auto const missing_of = [&](int c) {
        return static_cast<double>(c < node.classes.count ? node.classes.weights[c]
                                                          : node.classes.rows) -
               at_or_below(bins - 1, c);
      };
      LaneSearch<W, together> lanes{node.classes, growth.rules.min_samples_leaf,
                                    growth.entropy_terms.data(), growth.bins.any_missing};
      for (int first = item / packs * together; first < bins; first += shares * together) {
        Real limits[together];
        for (int i = 0; i < together; ++i)
          limits[i] = broadcast<Real>(static_cast<double>(first + i));
        auto const left_of = [&](int c, Real* weights) {
          for (int i = 0; i < together; ++i)
            weights[i] = at_or_below(lesser(first + i, bins - 1), c);
        };
        lanes.consider(limits, left_of, missing_of);
      }
      lanes.join_into(choice, begin + first_lane, end);
    });
    return choice;
  }
};

}  // namespace kernos::detail::forest

#pragma once

// Histogram-based split search, as in LightGBM (Ke et al. 2017). One pass over a node's samples
// adds their sums into a histogram for each of up to eight features. A prefix sum over the bins
// then gives the left side of every candidate, and the right side is the node's total less that.
//
// The counters hold whole numbers that add exactly (scale.hpp), so the order of the atomic
// additions does not matter.

#include "core/arch/scratch_atomics.hpp"
#include "forest/level_histogram.hpp"
#include "forest/team_sort.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {

/// A histogram's counters: 32 bits if the sums are counts. A GPU has no fast atomic addition of
/// doubles in scratch memory, so its other counters are integers too.
template <class E, bool Counts>
using CounterOn = std::conditional_t<Counts, std::int32_t,
                                     std::conditional_t<is_gpu<E>, unsigned long long, double>>;

/// The shape [bin, sum, feature] of the histogram of a group of features.
template <class E, class Counter>
struct HistogramShape {
  static constexpr int W = simd_width<double, E>, counter_lanes = simd_width<Counter, E>;
  int group = 0, pitch = 0, bins = 0;

  /// For a node with that many sums.
  KOKKOS_FORCEINLINE_FUNCTION static HistogramShape of(Growth const& growth, int sums, int group) {
    sums += growth.rules.min_samples_leaf > 1;
    auto const pitch = static_cast<int>(round_up(Index{sums} * group, counter_lanes));
    // On a GPU the pitch is odd, so that the bins lie in different banks.
    return {group, is_gpu<E> ? pitch | 1 : pitch, growth.bins.used + 1};
  }

  KOKKOS_FORCEINLINE_FUNCTION static int widest_group(Growth const& growth) {
    return static_cast<int>(round_up(min(feature_group, growth.rules.max_features), W));
  }

  KOKKOS_FORCEINLINE_FUNCTION static HistogramShape largest(Growth const& growth) {
    return of(growth, max(growth.classes, 2), widest_group(growth));
  }

  /// The widest that fits; its group is 0 if not even one pack of lanes does.
  KOKKOS_FORCEINLINE_FUNCTION static HistogramShape within(Growth const& growth, int sums,
                                                           Index bytes) {
    int group = widest_group(growth);
    while (group > 0 && of(growth, sums, group).bytes() > bytes) group -= W;
    return of(growth, sums, group);
  }

  KOKKOS_FORCEINLINE_FUNCTION Index bytes() const { return Index{bins} * pitch * sizeof(Counter); }
};

/// Searches a group of features through one histogram.
template <class E, class Workers, class Counter>
struct HistogramSearch {
  static constexpr bool counts = sizeof(Counter) == sizeof(std::int32_t);
  static constexpr int W = simd_width<double, E>, counter_lanes = simd_width<Counter, E>;
  using Real = Lanes<double, W>;

  Workers& team;
  Growth const& growth;
  LargeNode const& node;
  HistogramShape<E, Counter> shape;
  Counter* counters;
  void* spare;  // scratch memory for a Choice from each thread; it may be the counters

  KOKKOS_FORCEINLINE_FUNCTION Choice operator()(int begin, int end) const {
    clear();
    count(begin, end);
    team.barrier();
    if constexpr (!is_gpu<E>) {
      if (growth.categories.given()) {
        Choice const by_levels = choose_levels(begin, end);
        return Choice::join(by_levels, choose(begin, end));
      }
    }
    return choose(begin, end);
  }

  /// Among the categories whose levels have a bin each. Those count as spanning.
  KERNOS_STEP Choice choose_levels(int begin, int end) const {
    Choice choice;
    for (int g = 0; g < end - begin; ++g) {
      int const feature = growth.feature_at(node.task, begin + g);
      auto const sum_of = [&, own = counters + g](int bin, int c) {
        return static_cast<double>(own[bin * shape.pitch + c * shape.group]);
      };
      LevelHistogram levels(growth, node, sum_of);
      if (!growth.categories.has(feature) || !levels.order_levels(feature)) continue;
      choice = Choice::join(choice, with_criterion(growth.scoring, [&](auto by) {
                              return levels.template sweep<decltype(by)::value>(begin + g);
                            }));
      choice.spanning |= 1U << g;
    }
    return choice;
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear() const {
    team.each(shape.bins * shape.pitch, [out = counters](int i) { out[i] = 0; });
    team.barrier();
  }

  /// Among the features that were counted.
  KOKKOS_FORCEINLINE_FUNCTION Choice choose(int begin, int end) const {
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
    return own.of_team(team, spare);
  }

  /// A CPU's thread takes all the features of a sample. On a GPU neighbouring threads take one
  /// each, so that they read the same row and never meet in a counter. Missing values fall into a
  /// spare bin after the last.
  KERNOS_STEP void count(int begin, int end) const {
    constexpr int own = Tuning<E>::counted_features_per_thread;
    static_assert(is_gpu<E> ? own == 1 : own == feature_group);
    int const teammates = is_gpu<E> ? end - begin : 1, first = team.rank() % teammates;
    // Copies, because the compiler must assume that the counters alias every member.
    std::uint8_t const* column[own] = {};
    for (int g = 0; g < own; ++g)
      column[g] = g < end - begin
                      ? &growth.bins.at(0, growth.feature_at(node.task, begin + first + g))
                      : column[0];
    std::uint8_t const* const bins = growth.bins.of;
    Index const stride = growth.bins.row_stride;
    int const spare_bin = growth.bins.used, step = shape.pitch, lanes = shape.group;
    bool const with_rows = growth.rules.min_samples_leaf > 1;
    bool const regression = growth.scoring.regression();
    LargeNode const here = node;
    Counter* const histogram = counters + first;

    struct Binned {
      Sample sample;
      int bin[own];
    };
    auto const read = [&](std::uint32_t i) {
      Binned item{here.samples[i], {}};
      KERNOS_UNROLL
      for (int g = 0; g < own; ++g) item.bin[g] = column[g][item.sample.row * stride];
      return item;
    };
    auto const use = [&](std::uint32_t, Binned const& item) {
      auto const add = [&](int sum, auto value) {
        KERNOS_UNROLL
        for (int g = 0; g < own; ++g) {
          if (g < end - begin)
            add_to(histogram[sum * lanes + min(item.bin[g], spare_bin) * step + g], value);
        }
      };
      if constexpr (counts) {
        add(here.sum_of_class[item.sample.code()], item.sample.count);
      } else if (regression) {
        here.contribute<Criterion::squared_error>(item.sample, add);
      } else {
        here.contribute<Criterion::gini>(item.sample, add);
      }
      if (with_rows) add(here.sums.count, 1);
    };
    if constexpr (is_gpu<E>) {
      int const together = Workers::size / teammates;
      if (team.rank() < together * teammates)
        load_then_use(team.rank() / teammates, here.task.size, together, read, use);
    } else {
      for (std::uint32_t i = 0; i < here.task.size; ++i) {
        if (stride > 1) prefetch_row(bins, here.row_ahead_of(i) * stride, stride, column);
        use(i, read(i));
      }
    }
  }

  /// Adds a whole number. The low half of a long counter tells the thread that overflows it to
  /// carry.
  template <class Number>
  KOKKOS_FORCEINLINE_FUNCTION void add_to(Counter& counter, Number value) const {
    if constexpr (std::is_same_v<Counter, unsigned long long>) {
      auto const bits = reinterpret_bits<std::uint64_t>(value + 0x1p52);
      auto* const halves = reinterpret_cast<std::uint32_t*>(&counter);
      auto const low = static_cast<std::uint32_t>(bits);
      std::uint32_t const high = (bits >> 32 & 0xFFFFF) + (scratch_add(halves, low) > ~low);
      if (high != 0) scratch_add(halves + 1, high);
    } else if constexpr (is_gpu<E>) {
      scratch_add(reinterpret_cast<std::uint32_t*>(&counter), static_cast<std::uint32_t>(value));
    } else {
      team.fetch_add(counter, static_cast<Counter>(value));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_row(std::uint8_t const* bins, Index row,
                                                       Index width,
                                                       std::uint8_t const* const* column) {
    if (width <= 64) {
      prefetch(bins + row);
      prefetch(bins + row + width - 1);
    } else {
      for (int g = 0; g < feature_group; ++g) prefetch(column[g] + row);
    }
  }

  /// Afterwards each bin holds the sums at or below it. If there are threads to spare, each sums a
  /// run of the bins, and then adds the runs before it.
  KOKKOS_FORCEINLINE_FUNCTION void accumulate() const {
    int const bins = growth.bins.used, step = shape.pitch, packs = step / counter_lanes;
    int const runs = clamp(Workers::size / packs, 1, 16), length = (bins + runs - 1) / runs;
    team.each(runs * packs, [&](int item) {
      int const first = item / packs * length, last = min(first + length, bins);
      Lanes<Counter, counter_lanes> sum{};
      Counter* at = counters + first * step + item % packs * counter_lanes;
      for (int bin = first; bin < last; ++bin, at += step)
        store(at, sum += load<counter_lanes>(at));
    });
    if constexpr (Workers::size > 1) {
      if (runs == 1) return;
      int const first = min(team.rank() / packs * length, bins);
      Counter* const column = counters + team.rank() % packs;
      Counter before = 0;
      team.barrier();
      for (int bin = length - 1; bin < first; bin += length) before += column[bin * step];
      team.barrier();
      for (int bin = first; bin < min(first + length, bins); ++bin) column[bin * step] += before;
    }
  }

  /// An empty bin scores as the one before it, which wins the tie. Categories are left out.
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
        Counter const* const at = counters + bin * shape.pitch + c * shape.group + first_lane;
        if constexpr (std::is_integral_v<Counter>) {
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
      unsigned spanning = lanes.spanning_lanes();
      for (int l = 0; growth.categories.given() && l < min(W, end - begin - first_lane); ++l) {
        if (!growth.categories.has(growth.feature_at(node.task, begin + first_lane + l))) continue;
        set_lane(lanes.best.score, l, -infinity);
        spanning &= ~(1U << l);
      }
      lanes.best.join_into(choice, begin + first_lane, end);
      choice.spanning |= spanning << first_lane;
    });
    return choice;
  }
};

}  // namespace kernos::detail::forest

// A team takes a node of more than 64 rows: it searches the bins, and parts the samples while they
// are still in the cache.

#include "forest/sorted_search.hpp"

namespace kernos::detail::forest {
namespace {

template <class E>
struct SplitLargeNode {
  static constexpr int threads = cpu_or_gpu<E>(1, 256);
  using Workers = Team<E, threads>;

  Growth<E> growth;
  Level<E> level, next;
  Index counters;  // the room for a histogram

  struct Shared {
    int classes, features[feature_group];
    Choice choice;
  };

  std::size_t bytes() const {
    return 2 * scratch_bytes<std::int32_t>(growth.classes) + scratch_bytes<Shared>(1) +
           scratch_bytes<Choice>(threads) + scratch_bytes<std::int32_t>(counters);
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    auto* const weights = team.template scratch<std::int32_t>(growth.classes);
    auto* const local_code = team.template scratch<std::int32_t>(growth.classes);
    Shared& shared = *team.template scratch<Shared>(1);
    auto* const choices = team.template scratch<Choice>(threads);
    auto* const histogram = team.template scratch<std::int32_t>(counters);
    Task const task = level.tasks(team.item());
    LargeNode node{task,
                   growth.samples_of(task, task.depth),
                   {0, weights, static_cast<int>(task.size)},
                   local_code};
    node.classes.count = count_classes(team, node, weights, local_code, shared.classes);

    Choice choice;
    bool binned = true;
    if (growth.rules.may_split(task, node.classes.count)) {
      HistogramSearch<E, Workers> search{team, growth, node, histogram, shared.features, choices};
      bool const fits = search.fit(counters);
      if (fits) choice = choose_split(growth.rules.max_features, features(), search.group, search);
      for (int exact = fits ? 1 : 0; exact <= 1 && !choice.found(); ++exact) {
        binned = exact == 0;
        choice = search_sorted(team, node, histogram, binned, shared.choice);
      }
    }
    if (choice.found()) {
      split(team, node, choice, binned);
    } else if (team.leader()) {
      Sample* entry = growth.put_leaf(task, node.classes.count);
      for (int code = 0; code < growth.classes; ++code) {
        if (local_code[code] >= 0) *entry++ = {0, weights[local_code[code]], code};
      }
    }
  }

  KOKKOS_FUNCTION int features() const { return static_cast<int>(growth.features.columns); }

  KOKKOS_FORCEINLINE_FUNCTION int count_classes(Workers& team, LargeNode const& node,
                                                std::int32_t* weights, std::int32_t* local_code,
                                                int& present) const {
    team.each(growth.classes, [&](int code) { weights[code] = 0; });
    team.barrier();
    team.each(node.task.size, [&](std::uint32_t i) {
      team.fetch_add(weights[node.samples[i].code], node.samples[i].weight);
    });
    team.barrier();
    if (team.leader()) {
      present = 0;
      for (int code = 0; code < growth.classes; ++code) {
        local_code[code] = weights[code] > 0 ? present : -1;
        if (weights[code] > 0) weights[present++] = weights[code];
      }
    }
    team.barrier();
    return present;
  }

  KOKKOS_FUNCTION Choice search_sorted(Workers& team, LargeNode const& node, std::int32_t* left,
                                       bool binned, Choice& shared) const {
    team.barrier();
    if (team.leader()) {
      shared = choose_split(
          growth.rules.max_features, features(), 1,
          SortedSearch<E>{growth, node, growth.samples_of(node.task, node.task.depth + 1), left,
                          binned});
    }
    team.barrier();
    return shared;
  }

  KOKKOS_FORCEINLINE_FUNCTION void split(Workers& team, LargeNode const& node, Choice const& choice,
                                         bool binned) const {
    int const feature = feature_at(node.task.key, choice.place, features());
    std::uint8_t const* const bins = growth.bins.of.data() + feature;
    Index const width = growth.features.columns;
    auto const last_bin = static_cast<int>(binned ? choice.last_left : 0);
    int next_bin = missing_bin, largest_bin = 0;
    double next_value = infinity;

    std::uint32_t const left_size = partition(team, node, [&](std::uint32_t row) {
      int const bin = bins[row * width];
      largest_bin = greater(largest_bin, bin);
      bool const left_as_missing = (bin == missing_bin) & choice.missing_left;
      if (binned) {
        next_bin = lesser(next_bin, bin | (-int{bin <= last_bin} & missing_bin));
        return (bin <= last_bin) | left_as_missing;
      }
      double const value = growth.features(row, feature);
      if (value > choice.last_left) next_value = lesser(value, next_value);
      return (value <= choice.last_left) | left_as_missing;
    });

    Index const first_bin = Index{feature} * 256;
    if (next_bin != missing_bin) next_value = growth.bins.low(first_bin + next_bin);
    next_value = team.min(next_value);
    bool const has_missing = growth.bins.any_missing && -team.min(-largest_bin) == missing_bin;
    if (!team.leader()) return;
    double const threshold = threshold_between(
        binned ? growth.bins.high(first_bin + last_bin) : choice.last_left, next_value);
    Task left{}, right{};
    growth.put_split(node.task, feature, threshold, has_missing, choice.missing_left, left_size,
                     left, right);
    next.add(left);
    next.add(right);
  }

  /// Fills the other buffer from both ends; no result depends on the order within a node.
  template <class GoesLeft>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t partition(Workers& team, LargeNode const& node,
                                                      GoesLeft const& goes_left) const {
    constexpr int per_thread = cpu_or_gpu<E>(1, 8);
    Sample const* const in = node.samples;
    Sample* const out = growth.samples_of(node.task, node.task.depth + 1);
    std::uint32_t const n = node.task.size;
    std::uint32_t lefts = 0, rights = 0;
    for (std::uint32_t first = team.rank(); first - team.rank() < n;
         first += threads * per_thread) {
      // The low half of `own` counts this thread's samples for the left, the high half for the
      // right.
      std::uint32_t sides = 0, own = 0, all = 0;
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        if (first + j * threads >= n) continue;
        std::uint32_t const right = !goes_left(in[first + j * threads].row);
        sides |= right << j;
        own += 1U << 16 * right;
      }
      std::uint32_t const before = team.exclusive_sum(own, all);
      std::uint32_t to_left = lefts + (before & 0xFFFF), to_right = n - 1 - rights - (before >> 16);
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        if (first + j * threads >= n) continue;
        std::uint32_t const right = sides >> j & 1;
        out[to_left + (-right & (to_right - to_left))] = in[first + j * threads];
        to_left += 1 - right;
        to_right -= right;
      }
      lefts += all & 0xFFFF;
      rights += all >> 16;
    }
    return lefts;
  }
};

}  // namespace

template <class E>
void split_large_nodes(E const& exec, Growth<E> const& growth, Level<E> const& level, Index n,
                       Level<E> const& next) {
  using Kernel = SplitLargeNode<E>;
  Index const per_feature =
      (growth.bins.used + 1) * round_up(growth.classes + 1, simd_width<std::int32_t, E>);
  Kernel kernel{growth, level, next, 0};
  auto const fast_room =
      (static_cast<Index>(portable_scratch_limit) - static_cast<Index>(kernel.bytes())) / 4;
  if (is_gpu<E> && per_feature <= fast_room) {
    kernel.counters = lesser(fast_room, per_feature * feature_group);
    for_each_team<Kernel::threads>(exec, "kernos::forest::large_nodes", n, kernel.bytes(), kernel);
  } else {
    kernel.counters = greater<Index>(
        growth.classes, lesser<Index>(per_feature * feature_group, 1 << cpu_or_gpu<E>(21, 19)));
    for_each_team<Kernel::threads, 1>(exec, "kernos::forest::large_nodes", n, kernel.bytes(),
                                      kernel);
  }
}

#define KERNOS_INSTANTIATE(E)                                                         \
  template void split_large_nodes(E const&, Growth<E> const&, Level<E> const&, Index, \
                                  Level<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

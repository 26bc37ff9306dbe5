// Splits the nodes of more than 64 rows, with one team for each node. The team sums the node's
// targets, searches for the best split with histograms or by sorting, and partitions the samples
// into the other of two buffers. On a CPU it goes on with children that fit its cache; all other
// children are queued.
//
// The partition is not stable, and the queues fill in any order. Neither affects the tree, because
// all sums are exact (scale.hpp) and ties are broken by a fixed rule (score.hpp).

#include "forest/feature_parallel_search.hpp"
#include "forest/histogram_search.hpp"
#include "forest/sorted_search.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

/// The kind of histogram that a kernel is compiled with. Leaving the others out saves registers on
/// a GPU.
enum class Histograms { none, of_counts, of_reals };

/// The samples for the left and for the right, counted in one word so that one scan serves both.
struct SideCounts {
  KOKKOS_FUNCTION static std::uint32_t one(std::uint32_t on_right) { return 1U << 16 * on_right; }
  KOKKOS_FUNCTION static std::uint32_t left(std::uint32_t both) { return both & 0xFFFF; }
  KOKKOS_FUNCTION static std::uint32_t right(std::uint32_t both) { return both >> 16; }
};

template <class E, Histograms Kind, int Width>
struct SplitLargeNode {
  static constexpr int threads = Width;
  static constexpr std::uint32_t kept_rows = Tuning<E>::kept_rows;
  using Workers = Team<E, threads>;

  Growth growth;
  Task const* tasks;
  Queues next;
  std::byte* class_tables;  // for each team, if its scratch memory cannot hold them
  Index buffer_bytes = 0;
  FeatureParallelSearch feature_parallel{};

  struct Scratch {
    double* sums;
    std::int32_t* sum_of_class;
    int* features;
    ScratchBuffer buffer;
  };

  KOKKOS_FUNCTION Index sums() const { return round_up(max(growth.classes, 2), 2); }
  KOKKOS_FUNCTION Index own_table_bytes() const {
    return class_tables != nullptr ? 0 : bytes_per_class * sums();
  }

  std::size_t bytes() const {
    return scratch_bytes<std::byte>(own_table_bytes()) + scratch_bytes<int>(feature_group) +
           scratch_bytes<std::byte>(buffer_bytes);
  }

  KOKKOS_FORCEINLINE_FUNCTION Scratch scratch_of(Workers& team) const {
    std::byte* tables = team.template scratch<std::byte>(own_table_bytes());
    if (class_tables != nullptr) tables = class_tables + team.item() * bytes_per_class * sums();
    return {reinterpret_cast<double*>(tables),
            reinterpret_cast<std::int32_t*>(tables + sizeof(double) * sums()),
            team.template scratch<int>(feature_group),
            {team.template scratch<std::byte>(buffer_bytes), buffer_bytes}};
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Scratch const scratch = scratch_of(team);
    // The smaller child goes first, so the stack grows by one only when the node's size halves.
    Task stack[kept_rows > 0 ? 32 : 1];
    int pending = 0;
    auto const pass_on = [&](Task const& child) {
      if (child.size > exact_node_rows && child.size <= kept_rows) {
        KOKKOS_ASSERT(pending < static_cast<int>(sizeof stack / sizeof *stack));
        stack[pending++] = child;
      } else {
        next.add(growth, child);
      }
    };
    for (Task task = tasks[team.item()];; task = stack[--pending]) {
      process(team, scratch, task, [&](Children children) {
        if (children.left.size < children.right.size) swap(children.left, children.right);
        pass_on(children.left);
        pass_on(children.right);
      });
      if (pending == 0) return;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION LargeNode summed(Workers& team, Scratch const& scratch,
                                               Task const& task) const {
    LargeNode node{task,
                   growth.samples_of(task, task.depth),
                   {},
                   {2, scratch.sums, static_cast<int>(task.size)},
                   scratch.sum_of_class};
    if (!growth.counts()) node.scale = scale_of(team, node, scratch.buffer);
    growth.scoring.regression() ? sum_targets(team, node, scratch)
                                : sum_classes(team, node, scratch);
    return node;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool needs_search(LargeNode const& node) const {
    bool const mixed =
        growth.scoring.regression() ? node.scale.low < node.scale.high : node.sums.count > 1;
    return mixed && growth.rules.may_split(node.task);
  }

  template <class PassOn>
  KOKKOS_FORCEINLINE_FUNCTION void process(Workers& team, Scratch const& scratch, Task const& task,
                                           PassOn const& pass_on) const {
    LargeNode const node = summed(team, scratch, task);
    Choice choice;
    bool binned = Kind != Histograms::none;
    if (needs_search(node)) choice = search(team, node, scratch, binned);
    if (!choice.found()) return put_leaf(team, node);
    AppliedSplit const applied = apply_split(team, node, choice, binned);
    if (team.leader()) pass_on(growth.put_split(task, node.sums, node.scale, choice, applied));
  }

  KOKKOS_FORCEINLINE_FUNCTION Scale scale_of(Workers& team, LargeNode const& node,
                                             ScratchBuffer buffer) const {
    Extremes own;
    team.each(node.task.size,
              [&](std::uint32_t i) { own.add(node.samples[i], growth.row_weights); });
    auto const join = [](Extremes const& a, Extremes const& b) { return Extremes::join(a, b); };
    return Scale::of(team.reduce(own, buffer.as<Extremes>(), join), node.task.size,
                     growth.row_weights);
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum_targets(Workers& team, LargeNode const& node,
                                               Scratch const& scratch) const {
    using Pair = Packet<double, 2>;
    Pair own{};
    team.each(node.task.size, [&](std::uint32_t i) {
      node.contribute<Criterion::squared_error>(node.samples[i],
                                                [&](int c, double value) { own.at[c] += value; });
    });
    Pair const all = team.reduce(own, scratch.buffer.template as<Pair>(), [](Pair a, Pair b) {
      return Pair{{a.at[0] + b.at[0], a.at[1] + b.at[1]}};
    });
    if (team.leader()) {
      scratch.sums[0] = all.at[0];
      scratch.sums[1] = all.at[1];
    }
    team.barrier();
  }

  /// Numbers the classes that the node has without gaps, and sums their weights.
  KOKKOS_FORCEINLINE_FUNCTION void sum_classes(Workers& team, LargeNode& node,
                                               Scratch const& scratch) const {
    std::int32_t* const table = scratch.sum_of_class;  // first counts each class's draws
    team.each(growth.classes, [&](int code) { table[code] = 0; });
    team.barrier();
    team.each(node.task.size, [&, samples = node.samples](std::uint32_t i) {
      team.fetch_add(table[samples[i].code()], samples[i].count);
    });
    team.barrier();
    int present = 0;
    for (int code = team.rank(); code - team.rank() < growth.classes; code += threads) {
      int const draws = code < growth.classes ? table[code] : 0;
      int more = 0;
      int const place = present + team.exclusive_sum(int{draws > 0}, more);
      present += more;
      if (code < growth.classes) table[code] = draws > 0 ? place : -1;
      if (draws > 0) scratch.sums[place] = growth.counts() ? draws : 0;
    }
    node.sums.count = present;
    team.barrier();
    if (growth.counts()) return;
    team.each(node.task.size, [&](std::uint32_t i) {
      node.contribute<Criterion::gini>(
          node.samples[i], [&](int c, double value) { team.fetch_add(scratch.sums[c], value); });
    });
    team.barrier();
  }

  /// A node that its bins cannot split is searched by value, and `binned` is then false.
  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, LargeNode const& node,
                                            Scratch const& scratch, bool& binned) const {
    int const max_features = growth.rules.max_features;
    Choice choice;
    bool searched = false;
    if constexpr (Kind != Histograms::none) {
      using Counter = std::conditional_t<Kind == Histograms::of_counts, std::int32_t, double>;
      HistogramSearch<E, Workers, Counter> histogram{team, growth, node, scratch.buffer,
                                                     scratch.features};
      searched = histogram_pays(node) && histogram.fit();
      if (searched)
        choice = choose_split(max_features, growth.columns(), histogram.group, histogram);
    }
    for (;; searched = true) {
      if (searched && (choice.found() || !binned || growth.bins.lossless)) return choice;
      if (searched) binned = false;
      SortedSearch<E, Workers> const sorted{
          team, growth, node, scratch.buffer, binned, growth.free_words_of(node.task)};
      choice = choose_split(max_features, growth.columns(), 1, [&](int place, int end) {
        Choice const known = feature_parallel.found(team.item(), place);
        return Kind == Histograms::none && known.place != FeatureParallelSearch::unsearched
                   ? known
                   : sorted(place, end);
      });
    }
  }

  KOKKOS_FUNCTION bool histogram_pays(LargeNode const& node) const {
    return Index{growth.bins.used} * node.sums.count <=
           Tuning<E>::most_counters_per_row * Index{node.task.size};
  }

  KOKKOS_FORCEINLINE_FUNCTION void put_leaf(Workers& team, LargeNode const& node) const {
    NodeSums const& sums = node.sums;
    team.barrier();
    if (growth.scoring.regression()) {
      if (team.leader()) growth.put_entry(node.task, 0, 0, node.scale.mean(sums.of[0], sums.of[1]));
    } else {
      double const weight = sums.class_weight();
      team.each(growth.classes, [&](int code) {
        int const place = node.sum_of_class[code];
        if (place >= 0) growth.put_entry(node.task, place, code, sums.of[place] / weight);
      });
    }
    if (team.leader()) growth.put_leaf(node.task, growth.scoring.regression() ? 1 : sums.count);
  }

  /// Moves the samples to their sides, and finds the threshold on the way.
  KOKKOS_FORCEINLINE_FUNCTION AppliedSplit apply_split(Workers& team, LargeNode const& node,
                                                       Choice const& choice, bool binned) const {
    int const feature = growth.feature_at(node.task, choice.place);
    bool const missing_left = choice.missing_left;
    int missing = 0;
    double last_value = choice.last_left, next_value = infinity;
    std::uint32_t left_size = 0;
    if (binned) {
      std::uint8_t const* const bins = growth.bins.of + feature;
      Index const width = growth.features.columns;
      auto const last_bin = static_cast<int>(choice.last_left);
      int next_bin = missing_bin;
      left_size = partition(team, node, [&](Index row, Index ahead) {
        prefetch(bins + ahead * width);
        int const bin = bins[row * width];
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
      left_size = partition(team, node, [&](Index row, Index ahead) {
        prefetch(table.address(ahead, feature));
        double const value = table(row, feature);
        std::uint64_t const key = to_ordered(value) | -std::uint64_t{is_nan(value)};
        missing |= is_nan(value);
        next_key = min(next_key, key | -std::uint64_t{key <= last_key});
        return (key <= last_key) | (is_nan(value) & missing_left);
      });
      next_value = from_ordered<double>(next_key);
    }
    return {feature, threshold_between(last_value, team.min(next_value)),
            growth.any_missing && team.min(-missing) < 0, left_size};
  }

  /// Fills the other buffer from both ends; no result depends on the order within a node.
  template <class GoesLeft>
  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t partition(Workers& team, LargeNode const node,
                                                      GoesLeft const& goes_left) const {
    constexpr int per_thread = Tuning<E>::partition_rows_per_thread;
    Sample const* const in = node.samples;
    Sample* const out = growth.samples_of(node.task, node.task.depth + 1);
    std::uint32_t const n = node.task.size;
    std::uint32_t lefts = 0, rights = 0;
    for (std::uint32_t first = team.rank(); first - team.rank() < n;
         first += threads * per_thread) {
      std::uint32_t sides = 0, own = 0, all = 0;
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        std::uint32_t const i = first + j * threads;
        if (i >= n) continue;
        std::uint32_t const right = !goes_left(in[i].row, node.row_ahead_of(i));
        sides |= right << j;
        own += SideCounts::one(right);
      }
      std::uint32_t const before = team.exclusive_sum(own, all);
      std::uint32_t to_left = lefts + SideCounts::left(before),
                    to_right = n - 1 - rights - SideCounts::right(before);
      KERNOS_UNROLL
      for (int j = 0; j < per_thread; ++j) {
        if (first + j * threads >= n) continue;
        std::uint32_t const right = sides >> j & 1;
        out[to_left + (-right & (to_right - to_left))] = in[first + j * threads];
        to_left += 1 - right;
        to_right -= right;
      }
      lefts += SideCounts::left(all);
      rights += SideCounts::right(all);
    }
    KOKKOS_ASSERT(lefts + rights == n);
    return lefts;
  }
};

/// Searches one feature of one node. The first feature's team sorts in the node's own slots.
template <class E>
struct SearchOneFeature {
  using Split = SplitLargeNode<E, Histograms::none, Tuning<E>::wide_team>;
  using Search = SortedSearch<E, typename Split::Workers>;
  Split split;

  KOKKOS_FUNCTION void operator()(typename Split::Workers& team) const {
    FeatureParallelSearch const& feature_parallel = split.feature_parallel;
    auto const place = static_cast<int>(team.item() / feature_parallel.nodes);
    auto const scratch = split.scratch_of(team);
    LargeNode const node =
        split.summed(team, scratch, split.tasks[team.item() % feature_parallel.nodes]);
    if (!split.needs_search(node)) return;
    std::uint64_t* const words =
        place == 0
            ? split.growth.free_words_of(node.task)
            : feature_parallel.take(
                  team, Search::words_per_row(node.sums.count, scratch.buffer) * node.task.size);
    Choice choice{.place = FeatureParallelSearch::unsearched};
    if (words != nullptr)
      choice = Search{team, split.growth, node, scratch.buffer, false, words}(place, place + 1);
    if (team.leader()) feature_parallel.choices[team.item()] = choice;
  }
};

template <Histograms Kind, class E, int Width = Tuning<E>::wide_team>
void launch(E const& exec, Growth const& growth, Level const& level, Queues const& next,
            std::byte* class_tables) {
  using Kernel = SplitLargeNode<E, Kind, Width>;
  Kernel kernel{growth, level.tasks, next, class_tables};
  if constexpr (is_gpu<E>) {
    kernel.buffer_bytes = Kind == Histograms::none
                              ? TeamSort<typename Kernel::Workers>::scratch_size
                              : portable_scratch_limit - kernel.bytes();
  } else {
    kernel.buffer_bytes = 1 << 20;
  }
  constexpr int resident = Tuning<E>::resident_threads / Width;
  if constexpr (is_gpu<E> && Kind == Histograms::none && Width == Tuning<E>::wide_team) {
    if (class_tables == nullptr)
      kernel.feature_parallel = FeatureParallelSearch::within(
          exec, level.spare, level.spare_words, level.size, growth.rules.max_features);
    for_each_team<Width, 0, resident>(
        exec, "kernos::forest::feature_parallel",
        kernel.feature_parallel.nodes * kernel.feature_parallel.features, kernel.bytes(),
        SearchOneFeature<E>{kernel});
  }
  for_each_team<Width, 0, resident>(exec, "kernos::forest::large_nodes", level.size, kernel.bytes(),
                                    kernel);
}

}  // namespace

template <class E>
void split_large_nodes(E const& exec, Workspace& workspace, Growth const& growth,
                       Level const& level, Index at_once, Queues const& next) {
  Index const table_bytes = bytes_of_class_tables<E>(growth.classes);
  std::byte* tables = nullptr;
  if (table_bytes > 0) {
    tables = workspace.take<std::byte>(exec, "kernos::forest::class_tables", at_once * table_bytes);
  }
  auto const run = level.narrow                ? launch<Histograms::none, E, Tuning<E>::narrow_team>
                   : growth.bins.of == nullptr ? launch<Histograms::none, E>
                   : growth.counts()           ? launch<Histograms::of_counts, E>
                                               : launch<Histograms::of_reals, E>;
  for (Index first = 0; first < level.size; first += at_once) {
    Level part = level;
    part.tasks += first;
    part.size = min(at_once, level.size - first);
    run(exec, growth, part, next, tables);
  }
}

#define KERNOS_INSTANTIATE(E)                                                               \
  template void split_large_nodes(E const&, Workspace&, Growth const&, Level const&, Index, \
                                  Queues const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

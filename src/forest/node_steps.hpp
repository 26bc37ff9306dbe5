#pragma once

// The steps that a team takes on a large node, or on its piece of one: it sums the targets,
// searches for the best split, or makes it a leaf.

#include "forest/feature_parallel_search.hpp"
#include "forest/histogram_search.hpp"
#include "forest/partition.hpp"
#include "forest/sorted_search.hpp"

namespace kernos::detail::forest {

/// The kind of histogram that a kernel is compiled with. Leaving the others out saves registers on
/// a GPU.
enum class Histograms { none, of_counts, of_reals };

template <class E, Histograms Kind, int Width>
struct NodeSteps {
  static constexpr int threads = Width;
  using Workers = Team<E, threads>;
  using Counter = CounterOn<E, Kind == Histograms::of_counts>;
  using Shape = HistogramShape<E, Counter>;
  using Histogram = HistogramSearch<E, Workers, Counter>;

  Growth growth;
  std::byte* class_tables = nullptr;  // for each team, if its scratch memory cannot hold them
  Index buffer_bytes = 0;
  FeatureParallelSearch feature_parallel{};

  struct Scratch {
    double* sums;
    std::int32_t* sum_of_class;
    ScratchBuffer buffer;
    SparseScratch sparse;
  };

  KOKKOS_FUNCTION Index sums() const { return round_up(max(growth.classes, 2), 2); }
  KOKKOS_FUNCTION Index own_table_bytes() const {
    return class_tables != nullptr ? 0 : bytes_per_class * sums();
  }

  std::size_t bytes() const {
    return scratch_bytes<std::byte>(own_table_bytes()) + scratch_bytes<std::byte>(buffer_bytes) +
           SparseScratch::bytes(growth);
  }

  /// A GPU takes no more than it can use, since the rest serves as cache or holds other teams.
  void size_buffer() {
    Index const sorting = TeamSort<Workers>::scratch_size, limit = portable_scratch_limit - bytes();
    Index const counting =
        Kind == Histograms::none ? 0 : min(limit, Shape::largest(growth).bytes());
    buffer_bytes = is_gpu<E> ? max(sorting, counting) : 1 << 20;
  }

  KOKKOS_FORCEINLINE_FUNCTION Scratch scratch_of(Workers& team) const {
    std::byte* tables = team.template scratch<std::byte>(own_table_bytes());
    if (class_tables != nullptr) tables = class_tables + team.item() * bytes_per_class * sums();
    return {reinterpret_cast<double*>(tables),
            reinterpret_cast<std::int32_t*>(tables + sizeof(double) * sums()),
            {team.template scratch<std::byte>(buffer_bytes), buffer_bytes},
            SparseScratch::of(team, growth)};
  }

  /// With neither its scale nor its sums.
  KOKKOS_FORCEINLINE_FUNCTION LargeNode node_of(Scratch const& scratch, Task const& task) const {
    return {task,
            growth.samples_of(task, task.depth),
            {},
            {2, scratch.sums, static_cast<int>(task.size)},
            scratch.sum_of_class};
  }

  KOKKOS_FORCEINLINE_FUNCTION LargeNode summed(Workers& team, Scratch const& scratch,
                                               Task const& task) const {
    LargeNode node = node_of(scratch, task);
    if (!growth.counts())
      node.scale =
          Scale::of(extremes_of(team, node, scratch.buffer), task.size, growth.row_weights);
    node.sums.least_weight = growth.rules.min_weight_leaf * node.scale.weight_scale;
    sum(team, node, scratch);
    return node;
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum(Workers& team, LargeNode& node,
                                       Scratch const& scratch) const {
    growth.scoring.regression() ? sum_targets(team, node, scratch)
                                : sum_classes(team, node, scratch);
  }

  KOKKOS_FORCEINLINE_FUNCTION bool needs_search(LargeNode const& node) const {
    bool const mixed =
        growth.scoring.regression() ? node.scale.low < node.scale.high : node.sums.count > 1;
    return mixed && growth.rules.may_split(node.task);
  }

  KOKKOS_FORCEINLINE_FUNCTION Extremes extremes_of(Workers& team, LargeNode const& node,
                                                   ScratchBuffer buffer) const {
    Extremes own;
    team.each(node.task.size,
              [&](std::uint32_t i) { own.add(node.samples[i], growth.row_weights); });
    auto const join = [](Extremes const& a, Extremes const& b) { return Extremes::join(a, b); };
    return team.reduce(own, buffer.as<Extremes>(), join);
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

  /// Numbers the classes that have any weight without gaps, and lists their weights.
  template <class WeightOf>
  KOKKOS_FORCEINLINE_FUNCTION void number_classes(Workers& team, LargeNode& node,
                                                  Scratch const& scratch,
                                                  WeightOf const& weight_of) const {
    // One sub-group does it, and tells the others through the buffer.
    if (SubGroup<sub_group_size<E>> const group(team.rank()); team.rank() < group.size) {
      int present = 0;
      for (int code = group.lane(); code - group.lane() < growth.classes; code += group.size) {
        double const weight = code < growth.classes ? weight_of(code) : 0;
        unsigned const lanes = group.ballot(weight > 0);
        int const place = present + group.rank_in(lanes);
        present += popcount(lanes);
        if (code < growth.classes) scratch.sum_of_class[code] = weight > 0 ? place : -1;
        if (weight > 0) scratch.sums[place] = weight;
      }
      if (group.leader()) *scratch.buffer.template as<int>() = present;
    }
    team.barrier();
    node.sums.count = *scratch.buffer.template as<int>();
    team.barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum_classes(Workers& team, LargeNode& node,
                                               Scratch const& scratch) const {
    std::int32_t* const table = scratch.sum_of_class;  // first counts each class's draws
    team.each(growth.classes, [&](int code) { table[code] = 0; });
    team.barrier();
    team.each(node.task.size, [&, samples = node.samples](std::uint32_t i) {
      team.fetch_add(table[samples[i].code()], samples[i].count);
    });
    team.barrier();
    number_classes(team, node, scratch, [&](int code) { return table[code]; });
    if (growth.counts()) return;
    team.each(node.sums.count, [&](int c) { scratch.sums[c] = 0; });
    team.barrier();
    team.each(node.task.size, [&](std::uint32_t i) {
      node.contribute<Criterion::gini>(
          node.samples[i], [&](int c, double value) { team.fetch_add(scratch.sums[c], value); });
    });
    team.barrier();
  }

  /// A node that its bins cannot split is searched by value.
  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, LargeNode const& node,
                                            Scratch const& scratch, bool binned) const {
    if constexpr (!is_gpu<E> && Kind == Histograms::none) {
      if (growth.sparse.given()) return SparseSearch(growth, node, scratch.sparse).choose();
    }
    for (;; binned = false) {
      Shape const shape = Kind != Histograms::none && binned ? shape_for(node) : Shape{};
      Choice const choice =
          choose_split(growth.rules.max_features, growth.columns(), max(shape.group, 1),
                       [&](int begin, int end) {
                         return search_group(team, node, scratch, shape, binned, begin, end);
                       });
      if (choice.found() || !binned || growth.bins.lossless) return choice;
    }
  }

  /// The same by histograms alone. Returns false if that would not be the same.
  KOKKOS_FORCEINLINE_FUNCTION bool search_unsorted(Workers& team, LargeNode const& node,
                                                   Scratch const& scratch, Choice& choice) const {
    Shape const shape = shape_for(node);
    if (shape.group == 0) return false;
    bool is_settled = true;
    choice = choose_split(
        growth.rules.max_features, growth.columns(), shape.group, [&](int begin, int end) {
          Choice const counted = histogram(team, node, scratch, shape)(begin, end);
          is_settled &= unsettled(node, counted, begin, end) == 0;
          return counted;
        });
    return is_settled && (choice.found() || growth.bins.lossless);
  }

  KOKKOS_FORCEINLINE_FUNCTION Histogram histogram(Workers& team, LargeNode const& node,
                                                  Scratch const& scratch, Shape shape) const {
    return {team, growth, node, shape, scratch.buffer.template as<Counter>(), scratch.buffer.data};
  }

  /// With a histogram if it has a shape, and by sorting for the features which that does not
  /// settle.
  KOKKOS_FORCEINLINE_FUNCTION Choice search_group(Workers& team, LargeNode const& node,
                                                  Scratch const& scratch, Shape const& shape,
                                                  bool binned, int begin, int end) const {
    Choice choice;
    if constexpr (Kind != Histograms::none) {
      if (shape.group > 0) choice = histogram(team, node, scratch, shape)(begin, end);
    } else {
      Choice const known = feature_parallel.found(team.item(), begin);
      if (known.place != FeatureParallelSearch::unsearched) return known;
    }
    SortedSearch<E, Workers> const sorted{team,
                                          growth,
                                          node,
                                          scratch.buffer,
                                          binned && shape.group == 0,
                                          growth.free_words_of(node.task)};
    unsigned places = shape.group > 0 ? unsettled(node, choice, begin, end) : 1;
    for (; places != 0; places &= places - 1)
      choice = Choice::join(choice, sorted(begin + countr_zero(std::uint64_t{places}), end));
    return choice;
  }

  /// A bit for each feature of a histogram that is a category left unsearched, or lies within one
  /// coarse bin.
  KOKKOS_FORCEINLINE_FUNCTION unsigned unsettled(LargeNode const& node, Choice const& counted,
                                                 int begin, int end) const {
    if (growth.bins.lossless && !growth.categories.given()) return 0;
    unsigned places = 0;
    for (unsigned narrow = ((1U << (end - begin)) - 1) & ~unsigned{counted.spanning}; narrow != 0;
         narrow &= narrow - 1) {
      int const g = countr_zero(std::uint64_t{narrow}),
                feature = growth.feature_at(node.task, begin + g);
      if (growth.categories.has(feature) ||
          growth.bins.is_coarse(feature, growth.bins.at(node.samples[0].row, feature)))
        places |= 1U << g;
    }
    return places;
  }

  /// Its group is 0 if sorting costs less.
  KOKKOS_FORCEINLINE_FUNCTION Shape shape_for(LargeNode const& node) const {
    bool const pays = Index{growth.bins.used} * node.sums.count <=
                      Tuning<E>::most_counters_per_row * Index{node.task.size};
    return pays ? Shape::within(growth, node.sums.count, buffer_bytes) : Shape{};
  }

  KOKKOS_FORCEINLINE_FUNCTION void put_leaf(Workers& team, LargeNode const& node,
                                            Scratch const& scratch) const {
    NodeSums const& sums = node.sums;
    team.barrier();
    if (growth.scoring.regression()) {
      bool const mixed = node.scale.low < node.scale.high;
      std::uint32_t const row = mixed ? draw_row(team, node, scratch.buffer) : 0;
      if (!team.leader()) return;
      growth.put_entry(node.task, 0, row, node.scale.mean(sums.of[0], sums.of[1]));
      return growth.put_leaf(node.task, 1, sums.of[0] / node.scale.weight_scale, mixed);
    }
    double const weight = sums.class_weight();
    team.each(growth.classes, [&](int code) {
      int const place = node.sum_of_class[code];
      if (place >= 0) growth.put_entry(node.task, place, code, sums.of[place] / weight);
    });
    if (team.leader()) growth.put_leaf(node.task, sums.count, weight / node.scale.weight_scale);
  }
};

}  // namespace kernos::detail::forest

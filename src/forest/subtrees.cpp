// Grows the whole subtree below a node of at most 64 rows, in one team and with exact splits. The
// samples are copied to scratch memory once, and each descendant is a 64-bit mask over them.
//
// Instead of sorting, the search tries each row's value as the largest on the left, and sums the
// rows at or below it. That is quadratic, but it vectorises over the features and does not branch
// on the values. It scores the same candidates as a sorted sweep: equal values only repeat a
// candidate, and one with an empty side is rejected. Where each value has its own bin, the bins
// stand for the values, and are themselves the candidates if they are fewer than the rows.

#include "core/parallel/team.hpp"
#include "forest/growth.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

template <class E, Criterion By>
struct GrowSubtree {
  static constexpr bool regression = By == Criterion::squared_error;
  static constexpr int threads = Tuning<E>::subtree_threads;
  static constexpr int W = simd_width<double, E>, packs = feature_group / W;
  static constexpr int together =
      By == Criterion::entropy ? Tuning<E>::entropy_splits_together : Tuning<E>::splits_together;
  static constexpr int max_rows = exact_node_rows;
  using Workers = Team<E, threads>;
  using Real = Lanes<double, W>;
  using Search = LaneSearch<By, W, together>;

  struct Pending {
    Task task;
    std::uint64_t members;
  };

  struct Scratch {
    double values[max_rows][feature_group];
    double weights[max_rows], weighted_targets[regression ? max_rows : 1];
    std::uint32_t rows[max_rows];
    Sample samples[max_rows];  // by class
    double sums[regression ? 2 : max_rows];
    std::int32_t class_code[max_rows];
    std::uint8_t class_begin[max_rows + 1];
    int sum_count, features[feature_group];
    Scale scale;
    // The smaller child goes first, so the stack grows by one only when the node's size halves.
    Pending node, stack[8];
    int pending;
    Choice choices[threads];

    KOKKOS_FUNCTION NodeSums node_sums() const {
      return {sum_count, sums, static_cast<int>(node.task.size)};
    }
  };

  Growth growth;
  std::uint32_t const* slots;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Scratch& s = *team.template scratch<Scratch>(1);
    Task const root = growth.waiting_in(slots[team.item()]);
    KOKKOS_ASSERT(0 < root.size && root.size <= max_rows);
    load_samples(team, s, root);
    if (team.leader()) {
      s.stack[0] = {root, ~std::uint64_t{0} >> (max_rows - root.size)};
      s.pending = 1;
    }
    while (true) {
      team.barrier();
      if (team.leader()) next_node(s);
      team.barrier();
      if (s.sum_count == 0) return;
      // Whatever separates two rows has the same score, so the first feature that does so wins.
      Choice const choice = choose_split(
          s.node.task.size == 2 ? 1 : growth.rules.max_features, growth.columns(), feature_group,
          [&](int begin, int end) { return search(team, s, begin, end); });
      if (team.leader()) choice.found() ? split(s, choice) : put_leaf(s);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void load_samples(Workers& team, Scratch& s, Task const& root) const {
    Sample const* const given = growth.samples_of(root, root.depth);
    auto const n = static_cast<int>(root.size);
    team.each(n, [&](int i) {
      if (!regression) s.class_code[i] = given[i].code() * max_rows + i;
      if constexpr (!is_gpu<E>) prefetch_row(given[i].row);
    });
    team.barrier();
    team.each(n, [&](int i) {
      int place = regression ? i : 0;
      for (int j = 0; !regression && j < n; ++j) place += s.class_code[j] < s.class_code[i];
      s.samples[place] = given[i];
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch_row(Index row) const {
    Features const& table = growth.features;
    if (table.column_stride != 1 || table.columns > 256) return;
    for (Index column = 0; column < table.columns; column += table.is_float ? 16 : 8)
      prefetch(table.address(row, column));
    prefetch(table.address(row, table.columns - 1));
  }

  /// Pops nodes and writes them as leaves until one needs a search. Sets sum_count to 0 if the
  /// stack runs out.
  KOKKOS_FORCEINLINE_FUNCTION void next_node(Scratch& s) const {
    while (s.pending > 0) {
      s.node = s.stack[--s.pending];
      s.scale = growth.counts() ? Scale{} : scale_of(s);
      bool const mixed = regression ? list_targets(s) : list_classes(s);
      if (mixed && growth.rules.may_split(s.node.task)) return;
      put_leaf(s);
    }
    s.sum_count = 0;
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION static void each_member(Scratch const& s, Visit const& visit) {
    int i = 0;
    for (std::uint64_t members = s.node.members; members != 0; members &= members - 1)
      visit(i++, countr_zero(members));
  }

  KOKKOS_FORCEINLINE_FUNCTION Scale scale_of(Scratch const& s) const {
    Extremes extremes;
    each_member(s, [&](int, int member) { extremes.add(s.samples[member], growth.row_weights); });
    return Scale::of(extremes, s.node.task.size, growth.row_weights);
  }

  // These two list and sum the node's rows, and return whether their targets differ.

  KOKKOS_FORCEINLINE_FUNCTION static bool list_classes(Scratch& s) {
    Scale const scale = s.scale;
    int last = -1, code = -1;
    double sum = 0;
    each_member(s, [&](int i, int member) {
      Sample const sample = s.samples[member];
      double const weight = scale.weight(sample);
      int const same = sample.code() == code;
      last += 1 - same;
      s.sums[last] = sum = same * sum + weight;
      s.class_code[last] = code = sample.code();
      s.rows[i] = sample.row;
      s.weights[i] = weight;
      s.class_begin[last + 1] = static_cast<std::uint8_t>(i + 1);
    });
    s.class_begin[0] = 0;
    s.sum_count = last + 1;
    return last > 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool list_targets(Scratch& s) {
    Scale const scale = s.scale;
    double weight = 0, weighted_target = 0;
    each_member(s, [&](int i, int member) {
      Sample const sample = s.samples[member];
      s.rows[i] = sample.row;
      weight += s.weights[i] = scale.weight(sample);
      weighted_target += s.weighted_targets[i] = scale.weighted_target(sample, s.weights[i]);
    });
    s.sums[0] = weight;
    s.sums[1] = weighted_target;
    s.sum_count = 2;
    return scale.low < scale.high;
  }

  KOKKOS_FORCEINLINE_FUNCTION void put_leaf(Scratch const& s) const {
    Task const& task = s.node.task;
    growth.put_leaf(task, regression ? 1 : s.sum_count);
    if (regression) {
      growth.put_entry(task, 0, 0, s.scale.mean(s.sums[0], s.sums[1]));
    } else {
      double const weight = s.node_sums().class_weight();
      for (int c = 0; c < s.sum_count; ++c)
        growth.put_entry(task, c, s.class_code[c], s.sums[c] / weight);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, Scratch& s, int begin, int end) const {
    auto const n = static_cast<int>(s.node.task.size);
    team.each(feature_group, [&](int g) {
      s.features[g] = begin + g < end ? growth.feature_at(s.node.task, begin + g) : 0;
    });
    team.barrier();
    Features const& table = growth.features;
    if (Bins const& bins = growth.bins; bins.lossless) {
      gather(team, s, bins.of, bins.row_stride, bins.column_stride);
    } else if (table.is_float) {
      gather(team, s, table.at<float>(0, 0), table.row_stride, table.column_stride);
    } else {
      gather(team, s, table.at<double>(0, 0), table.row_stride, table.column_stride);
    }
    int const candidates = growth.bins.lossless ? min(n, growth.bins.used) : n;
    team.barrier();

    constexpr int shares = max(1, threads / packs);
    Choice choice;
    team.each(shares * packs, [&](int item) {
      int const first_lane = item % packs * W;
      if (begin + first_lane >= end) return;
      Search lanes{s.node_sums(), growth.rules.min_samples_leaf, growth.scoring,
                   growth.any_missing};
      for (int i = item / packs * together; i < candidates; i += shares * together)
        consider(s, lanes, i, first_lane, candidates < n);
      lanes.join_into(choice, begin + first_lane, end);
    });
    return choice.of_team(team, s.choices);
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static void gather(Workers& team, Scratch& s, T const* table,
                                                 Index stride, Index column_stride) {
    auto const n = static_cast<int>(s.node.task.size);
    constexpr int per_thread = is_gpu<E> ? 1 : feature_group,
                  teammates = feature_group / per_thread;
    int const first = team.rank() % teammates * per_thread;
    T const* column[per_thread];
    for (int g = 0; g < per_thread; ++g) column[g] = table + s.features[first + g] * column_stride;
    team.each(n * teammates, [&](int item) {
      int const i = item / teammates;
      Index const offset = s.rows[i] * stride;
      for (int g = 0; g < per_thread; ++g) {
        T const value = column[g][offset];
        bool const missing = std::is_integral_v<T> && value == missing_bin;
        s.values[i][first + g] = missing ? not_a_number : value;
      }
    });
  }

  /// Tries the values of the rows from `first`, or else the bins from there, as the largest on the
  /// left.
  KOKKOS_FORCEINLINE_FUNCTION static void consider(Scratch const& s, Search& lanes, int first,
                                                   int first_lane, bool by_bin) {
    int const n = lanes.node.rows;
    Real limits[together];
    for (int i = 0; i < together; ++i)
      limits[i] = by_bin ? broadcast<Real>(static_cast<double>(first + i))
                         : load<W>(&s.values[min(first + i, n - 1)][first_lane]);
    auto const each_row = [&](int c, auto const& visit) {
      if (c == s.sum_count) {
        for (int j = 0; j < n; ++j) visit(load<W>(&s.values[j][first_lane]), 1.0);
      } else {
        double const* const parts = regression && c == 1 ? s.weighted_targets : s.weights;
        int const end = regression ? n : s.class_begin[c + 1];
        for (int j = regression ? 0 : s.class_begin[c]; j < end; ++j)
          visit(load<W>(&s.values[j][first_lane]), parts[j]);
      }
    };
    auto const left_of = [&](int c, Real* sums) {
      for (int i = 0; i < together; ++i) sums[i] = Real{};
      each_row(c, [&](Real value, double part) {
        for (int i = 0; i < together; ++i)
          add_where(value <= limits[i], sums[i], broadcast<Real>(part));
      });
    };
    auto const missing_of = [&](int c) {
      Real sum{};
      each_row(c, [&](Real value, double part) { sum = value <= infinity ? sum : sum + part; });
      return sum;
    };
    lanes.consider(limits, left_of, missing_of);
  }

  KOKKOS_FORCEINLINE_FUNCTION void split(Scratch& s, Choice choice) const {
    int const feature = growth.feature_at(s.node.task, choice.place);
    if (growth.bins.lossless)
      choice.last_left = growth.bins.high(feature, static_cast<int>(choice.last_left));
    std::uint64_t at_most = 0, missing = 0, next_key = to_ordered(infinity);
    each_member(s, [&](int i, int member) {
      double const value = growth.features(s.rows[i], feature);
      at_most |= std::uint64_t{value <= choice.last_left} << member;
      missing |= std::uint64_t{is_nan(value)} << member;
      next_key = min(next_key, to_ordered(value) | (std::uint64_t{value > choice.last_left} - 1));
    });
    std::uint64_t const left = choice.missing_left ? at_most | missing : at_most;
    auto const children = growth.put_split(
        s.node.task, growth.gain_of(s.node_sums(), s.scale, choice),
        {feature, threshold_between(choice.last_left, from_ordered<double>(next_key)), missing != 0,
         choice.missing_left, static_cast<std::uint32_t>(popcount(left))});
    int const left_on_top = children.left.size < children.right.size;
    KOKKOS_ASSERT(s.pending + 2 <= static_cast<int>(sizeof s.stack / sizeof *s.stack));
    s.stack[s.pending + left_on_top] = {children.left, left};
    s.stack[s.pending + 1 - left_on_top] = {children.right, s.node.members & ~left};
    s.pending += 2;
  }
};

template <Criterion By, class E>
void launch(E const& exec, Growth const& growth, std::uint32_t const* slots, Index n) {
  using Kernel = GrowSubtree<E, By>;
  for_each_team<Kernel::threads>(exec, "kernos::forest::subtrees", n,
                                 scratch_bytes<typename Kernel::Scratch>(1), Kernel{growth, slots});
}

}  // namespace

template <class E>
void grow_subtrees(E const& exec, Growth const& growth, std::uint32_t const* slots, Index n) {
  switch (growth.scoring.criterion) {
    case Criterion::gini:
      return launch<Criterion::gini>(exec, growth, slots, n);
    case Criterion::entropy:
      return launch<Criterion::entropy>(exec, growth, slots, n);
    case Criterion::squared_error:
      return launch<Criterion::squared_error>(exec, growth, slots, n);
  }
}

#define KERNOS_INSTANTIATE(E) \
  template void grow_subtrees(E const&, Growth const&, std::uint32_t const*, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

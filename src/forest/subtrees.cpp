// Grows the whole subtree below a node of at most 64 rows, in one team and with exact splits. The
// samples are copied to scratch memory once, and each descendant is a 64-bit mask over them.
//
// Instead of sorting, the search tries each row's value as the largest on the left, and sums the
// rows at or below it. That is quadratic, but it vectorises over the features and does not branch
// on the values. It scores the same candidates as a sorted sweep: equal values only repeat a
// candidate, and one with an empty side is rejected. Where each value has its own bin, the bins
// stand for the values, and are themselves the candidates if they are fewer than the rows. The keys
// of their levels stand for the values of a category (categories.hpp).

#include "core/parallel/team.hpp"
#include "forest/growth.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

template <class E, Criterion By, Needs Limit>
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
    int sum_count, features[feature_group], first_place, end_place;
    Scale scale;
    // The smaller child goes first, so the stack grows by one only when the node's size halves.
    Pending node, stack[8];
    int pending;
    Choice choices[threads];

    KOKKOS_FUNCTION NodeSums node_sums(Rules const& rules) const {
      return {sum_count, sums, static_cast<int>(node.task.size),
              rules.min_weight_leaf * scale.weight_scale};
    }
  };

  using Keys = double[max_rows][feature_group];

  Growth growth;
  std::uint32_t const* slots;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    if constexpr (Limit == Needs::all) {
      run(team);
    } else {
      auto limited = *this;
      limited.growth.limit_to(Limit);
      limited.run(team);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void run(Workers& team) const {
    Scratch& s = *team.template scratch<Scratch>(1);
    Keys* const keys = team.template scratch<Keys>(growth.categories.given() ? 1 : 0);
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
          [&](int begin, int end) { return search(team, s, keys, begin, end); });
      bool const splits = growth.accepts(s.node_sums(growth.rules), s.scale, choice);
      int const feature = splits ? growth.feature_at(s.node.task, choice.place) : 0;
      if (splits) load_chosen(team, s, keys, feature, choice.place);
      team.barrier();
      if (team.leader()) splits ? split(s, feature, choice) : put_leaf(s);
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
    if (regression) {
      bool const mixed = s.scale.low < s.scale.high;
      DrawnRow drawn;
      for (std::uint32_t i = 0; mixed && i < task.size; ++i)
        drawn.add(task.key, s.rows[i], s.weights[i]);
      growth.put_leaf(task, 1, s.sums[0] / s.scale.weight_scale, mixed);
      growth.put_entry(task, 0, drawn.row, s.scale.mean(s.sums[0], s.sums[1]));
    } else {
      double const weight = s.node_sums(growth.rules).class_weight();
      growth.put_leaf(task, s.sum_count, growth.counts() ? weight : weight / s.scale.weight_scale);
      for (int c = 0; c < s.sum_count; ++c)
        growth.put_entry(task, c, s.class_code[c], s.sums[c] / weight);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION bool reads_bins() const {
    return growth.bins.lossless && !growth.categories.given();
  }

  /// Brings the values of the features at these places.
  KOKKOS_FORCEINLINE_FUNCTION void load_group(Workers& team, Scratch& s, Keys* keys, int begin,
                                              int end) const {
    if (team.leader()) {
      s.first_place = begin;
      s.end_place = end;
    }
    team.each(feature_group, [&](int g) {
      s.features[g] = begin + g < end ? growth.feature_at(s.node.task, begin + g) : 0;
    });
    team.barrier();
    Features const& table = growth.features;
    if (Bins const& bins = growth.bins; reads_bins()) {
      gather(team, s, bins.of, bins.row_stride, bins.column_stride);
    } else if (table.is_float) {
      gather(team, s, table.at<float>(0, 0), table.row_stride, table.column_stride);
    } else {
      gather(team, s, table.at<double>(0, 0), table.row_stride, table.column_stride);
    }
    team.barrier();
    if (growth.categories.given()) order_levels(team, s, *keys, end - begin);
  }

  /// Brings the values of the feature that splits the node into the first lane; or sees that a lane
  /// has the keys of its levels.
  KOKKOS_FORCEINLINE_FUNCTION void load_chosen(Workers& team, Scratch& s, Keys* keys, int feature,
                                               int place) const {
    if (!growth.categories.has(feature)) {
      team.each(s.node.task.size,
                [&](std::uint32_t i) { s.values[i][0] = growth.features(s.rows[i], feature); });
    } else if (place < s.first_place || place >= s.end_place) {
      reload(team, s, keys, place);
    }
  }

  KERNOS_STEP void reload(Workers& team, Scratch& s, Keys* keys, int place) const {
    team.barrier();
    load_group(team, s, keys, place, place + 1);
  }

  /// Replaces the codes of categories by the keys of their levels.
  KERNOS_STEP void order_levels(Workers& team, Scratch& s, Keys& keys, int lanes) const {
    auto const n = static_cast<int>(s.node.task.size);
    double is_category[feature_group];
    unsigned wanted_packs = 0;
    for (int g = 0; g < feature_group; ++g) {
      is_category[g] = g < lanes && growth.categories.has(s.features[g]);
      wanted_packs |= unsigned{is_category[g] > 0} << g / W;
    }
    if (wanted_packs == 0) return;
    int const by = regression ? 0 : ordering_choice(s.node.task.key, s.sum_count);
    int const first = regression ? 0 : s.class_begin[by],
              end = regression ? n : s.class_begin[by + 1];
    double const* const terms = regression ? s.weighted_targets : s.weights;
    double const unit = regression ? s.scale.span() : 1;
    auto const each_pack = [&](auto const& visit) {
      team.each(n * packs, [&](int item) {
        if ((wanted_packs >> item % packs & 1) != 0) visit(item / packs, item % packs * W);
      });
      team.barrier();
    };
    each_pack([&](int i, int g) {
      Real const code = load<W>(&s.values[i][g]);
      Real weight{}, sum{};
      for (int j = 0; j < n; ++j)
        add_where(load<W>(&s.values[j][g]) == code, weight, broadcast<Real>(s.weights[j]));
      for (int j = first; j < end; ++j)
        add_where(load<W>(&s.values[j][g]) == code, sum, broadcast<Real>(terms[j]));
      Real const key = level_key<Real>(sum / (weight * unit), code);
      store(&keys[i][g], load<W>(is_category + g) > 0.0 ? key : code);
    });
    each_pack([&](int i, int g) { store(&s.values[i][g], load<W>(&keys[i][g])); });
  }

  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, Scratch& s, Keys* keys, int begin,
                                            int end) const {
    load_group(team, s, keys, begin, end);
    auto const n = static_cast<int>(s.node.task.size);
    int const candidates = reads_bins() ? min(n, growth.bins.used) : n;
    constexpr int shares = max(1, threads / packs);
    Choice choice;
    team.each(shares * packs, [&](int item) {
      int const first_lane = item % packs * W;
      if (begin + first_lane >= end) return;
      Search lanes{s.node_sums(growth.rules), growth.rules.min_samples_leaf, growth.scoring,
                   growth.any_missing};
      for (int i = item / packs * together; i < candidates; i += shares * together)
        consider(s, lanes, i, first_lane, candidates < n);
      lanes.best.join_into(choice, begin + first_lane, end);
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

  /// Makes a set of these samples' levels, and returns its place.
  KOKKOS_FORCEINLINE_FUNCTION Index store_set(Scratch const& s, int feature,
                                              std::uint64_t members) const {
    Index const first = growth.categories.add_set(popcount(members));
    for (std::int32_t* out = growth.categories.sets + first; members != 0; members &= members - 1)
      *out++ =
          static_cast<std::int32_t>(growth.features(s.samples[countr_zero(members)].row, feature));
    return first;
  }

  KOKKOS_FORCEINLINE_FUNCTION void split(Scratch& s, int feature, Choice choice) const {
    if (reads_bins())
      choice.last_left = growth.bins.high(feature, static_cast<int>(choice.last_left));
    bool const by_levels = growth.categories.has(feature);
    std::uint64_t at_most = 0, missing = 0, next_key = to_ordered(infinity);
    each_member(s, [&](int i, int member) {
      double const value = s.values[i][by_levels ? choice.place - s.first_place : 0];
      at_most |= std::uint64_t{value <= choice.last_left} << member;
      missing |= std::uint64_t{is_nan(value)} << member;
      next_key = min(next_key, to_ordered(value) | (std::uint64_t{value > choice.last_left} - 1));
    });
    std::uint64_t left = choice.missing_left ? at_most | missing : at_most;
    double threshold = threshold_between(choice.last_left, from_ordered<double>(next_key));
    if (by_levels && threshold < infinity) {
      bool const flip = 2 * popcount(left) > static_cast<int>(s.node.task.size);
      left = flip ? s.node.members & ~left : left;
      choice.missing_left ^= flip;
      threshold = static_cast<double>(store_set(s, feature, left & ~missing));
    }
    auto const children =
        growth.put_split(s.node.task, growth.gain_of(s.node_sums(growth.rules), s.scale, choice),
                         {feature, threshold, missing != 0, choice.missing_left,
                          static_cast<std::uint32_t>(popcount(left))});
    int const left_on_top = children.left.size < children.right.size;
    KOKKOS_ASSERT(s.pending + 2 <= static_cast<int>(sizeof s.stack / sizeof *s.stack));
    s.stack[s.pending + left_on_top] = {children.left, left};
    s.stack[s.pending + 1 - left_on_top] = {children.right, s.node.members & ~left};
    s.pending += 2;
  }
};

template <Criterion By, Needs Limit, class E>
void launch_for(E const& exec, Growth const& growth, std::uint32_t const* slots, Index n) {
  using Kernel = GrowSubtree<E, By, Limit>;
  std::size_t const bytes = scratch_bytes<typename Kernel::Scratch>(1) +
                            scratch_bytes<typename Kernel::Keys>(growth.categories.given() ? 1 : 0);
  constexpr int resident = Limit == Needs::all ? 0 : Tuning<E>::resident_threads / Kernel::threads;
  for_each_team<Kernel::threads, 0, resident>(exec, "kernos::forest::subtrees", n, bytes,
                                              Kernel{growth, slots});
}

template <Criterion By, class E>
void launch(E const& exec, Growth const& growth, std::uint32_t const* slots, Index n) {
  if constexpr (is_gpu<E> && By != Criterion::entropy) {
    if (growth.needs() == Needs::least) return launch_for<By, Needs::least>(exec, growth, slots, n);
    if (growth.needs() == Needs::usual) return launch_for<By, Needs::usual>(exec, growth, slots, n);
  }
  launch_for<By, Needs::all>(exec, growth, slots, n);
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
    case Criterion::poisson:  // vector_nodes.cpp leaves no subtrees
      return;
  }
}

#define KERNOS_INSTANTIATE(E) \
  template void grow_subtrees(E const&, Growth const&, std::uint32_t const*, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

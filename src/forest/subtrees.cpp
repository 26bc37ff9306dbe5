// A node of at most 64 rows is a bit mask over its subtree's samples. Comparing every value with
// every other gives all the candidates' class weights without a sort, and without a branch.

#include "core/team.hpp"
#include "forest/score.hpp"

namespace kernos::detail::forest {
namespace {

template <class E>
struct GrowSubtree {
  static constexpr int threads = cpu_or_gpu<E>(1, 32);
  static constexpr int W = simd_width<double, E>, packs = feature_group / W;
  static constexpr int together =
      cpu_or_gpu<E>(W >= 8 ? 4 : 2, 1);  // candidates, as the registers allow
  static constexpr int max_rows = exact_node_rows;
  using Workers = Team<E, threads>;
  using Real = Lanes<double, W>;

  struct Pending {
    Task task;
    std::uint64_t members;
  };

  struct Scratch {
    double values[max_rows][feature_group];
    double weights[max_rows];
    std::uint32_t rows[max_rows];
    Sample samples[max_rows];  // by class
    std::int32_t class_code[max_rows], class_weight[max_rows], class_begin[max_rows + 1];
    int classes, features[feature_group];
    Pending node, stack[8];  // the smaller child goes first, so 64 rows need no more
    int pending;
    Choice choices[threads];
  };

  Growth<E> growth;
  Level<E> level;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Scratch& s = *team.template scratch<Scratch>(1);
    Task const root = level.small(team.item());
    load_samples(team, s, root);
    if (team.leader()) {
      s.stack[0] = {root, ~std::uint64_t{0} >> (max_rows - root.size)};
      s.pending = 1;
    }
    while (true) {
      team.barrier();
      if (team.leader()) next_node(s);
      team.barrier();
      if (s.classes == 0) return;
      Choice const choice = choose_split(
          growth.rules.max_features, static_cast<int>(growth.features.columns), feature_group,
          [&](int begin, int end) { return search(team, s, begin, end); });
      if (team.leader()) choice.found() ? split(s, choice) : put_leaf(s);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void load_samples(Workers& team, Scratch& s, Task const& root) const {
    Sample const* const given = growth.samples_of(root, root.depth);
    auto const n = static_cast<int>(root.size);
    team.each(n, [&](int i) {
      s.class_code[i] = given[i].code * max_rows + i;
      prefetch_row(given[i].row);
    });
    team.barrier();
    team.each(n, [&](int i) {
      int place = 0;
      for (int j = 0; j < n; ++j) place += s.class_code[j] < s.class_code[i];
      s.samples[place] = given[i];
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void prefetch_row(Index row) const {
    Features<E> const& table = growth.features;
    Index const bytes = table.columns * (table.is_float() ? 4 : 8);
    if (is_gpu<E> || bytes > 1024) return;
    auto const* const data = table.is_float() ? reinterpret_cast<char const*>(table.floats.data())
                                              : reinterpret_cast<char const*>(table.doubles.data());
    for (Index offset = 0; offset < bytes; offset += 64) prefetch(data + row * bytes + offset);
    prefetch(data + (row + 1) * bytes - 1);
  }

  /// Finishes leaves until a node needs a search, and lists its rows. Leaves no classes if none is
  /// left.
  KOKKOS_FORCEINLINE_FUNCTION void next_node(Scratch& s) const {
    while (s.pending > 0) {
      s.node = s.stack[--s.pending];
      int n = 0, last = -1, code = -1, weight = 0;
      for (std::uint64_t members = s.node.members; members != 0; members &= members - 1) {
        Sample const sample = s.samples[countr_zero(members)];
        last += sample.code != code;
        weight = (sample.code == code ? weight : 0) + sample.weight;
        s.class_code[last] = code = sample.code;
        s.class_weight[last] = weight;
        s.rows[n] = sample.row;
        s.weights[n] = sample.weight;
        s.class_begin[last + 1] = ++n;
      }
      s.class_begin[0] = 0;
      s.classes = last + 1;
      if (growth.rules.may_split(s.node.task, s.classes)) return;
      put_leaf(s);
    }
    s.classes = 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void put_leaf(Scratch const& s) const {
    Sample* const entries = growth.put_leaf(s.node.task, s.classes);
    for (int c = 0; c < s.classes; ++c) entries[c] = {0, s.class_weight[c], s.class_code[c]};
  }

  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, Scratch& s, int begin, int end) const {
    auto const n = static_cast<int>(s.node.task.size);
    Features<E> const& table = growth.features;
    team.each(feature_group, [&](int g) {
      s.features[g] = begin + g < end
                          ? feature_at(s.node.task.key, begin + g, static_cast<int>(table.columns))
                          : 0;
    });
    team.barrier();
    table.is_float() ? gather(team, s, n, table.floats.data())
                     : gather(team, s, n, table.doubles.data());
    team.barrier();

    constexpr int shares = greater(1, threads / packs);
    Choice choice;
    team.each(shares * packs, [&](int item) {
      int const first_lane = item % packs * W;
      if (begin + first_lane >= end) return;
      LaneSearch<W, together> lanes{{s.classes, s.class_weight, n},
                                    growth.rules.min_samples_leaf,
                                    growth.entropy_terms.data(),
                                    growth.bins.any_missing};
      for (int i = item / packs * together; i < n; i += shares * together)
        consider(s, lanes, i, first_lane);
      lanes.join_into(choice, begin + first_lane, end);
    });
    return team.reduce(choice, s.choices,
                       [](Choice const& a, Choice const& b) { return Choice::join(a, b); });
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void gather(Workers& team, Scratch& s, int n, T const* table) const {
    constexpr int per_item = cpu_or_gpu<E>(feature_group, 1),
                  items_per_row = feature_group / per_item;
    Index const columns = growth.features.columns;
    team.each(n * items_per_row, [&](int item) {
      int const i = item / items_per_row, first = item % items_per_row * per_item;
      T const* const row = table + s.rows[i] * columns;
      for (int g = first; g < first + per_item; ++g) s.values[i][g] = row[s.features[g]];
    });
  }

  /// Tries the values of the rows from `first` as the largest on the left.
  KOKKOS_FORCEINLINE_FUNCTION static void consider(Scratch const& s, LaneSearch<W, together>& lanes,
                                                   int first, int first_lane) {
    int const n = lanes.node.rows;
    Real limits[together];
    for (int i = 0; i < together; ++i)
      limits[i] = load<W>(&s.values[lesser(first + i, n - 1)][first_lane]);
    auto const each_row = [&](int c, auto const& visit) {
      if (c == s.classes) {
        for (int j = 0; j < n; ++j) visit(load<W>(&s.values[j][first_lane]), 1.0);
      } else {
        for (int j = s.class_begin[c]; j < s.class_begin[c + 1]; ++j)
          visit(load<W>(&s.values[j][first_lane]), s.weights[j]);
      }
    };
    auto const left_of = [&](int c, Real* sums) {
      for (int i = 0; i < together; ++i) sums[i] = Real{};
      each_row(c, [&](Real value, double weight) {
        for (int i = 0; i < together; ++i)
          sums[i] = value <= limits[i] ? sums[i] + weight : sums[i];
      });
    };
    auto const missing_of = [&](int c) {
      Real sum{};
      each_row(c, [&](Real value, double weight) { sum = value <= infinity ? sum : sum + weight; });
      return sum;
    };
    lanes.consider(limits, left_of, missing_of);
  }

  KOKKOS_FORCEINLINE_FUNCTION void split(Scratch& s, Choice const& choice) const {
    int const feature =
        feature_at(s.node.task.key, choice.place, static_cast<int>(growth.features.columns));
    std::uint64_t at_most = 0, missing = 0;
    double next_value = infinity;
    int i = 0;
    for (std::uint64_t members = s.node.members; members != 0; members &= members - 1) {
      double const value = growth.features(s.rows[i++], feature);
      at_most |= std::uint64_t{value <= choice.last_left} << countr_zero(members);
      missing |= std::uint64_t{is_nan(value)} << countr_zero(members);
      next_value = lesser(value > choice.last_left ? value : infinity, next_value);
    }
    Pending left{{}, choice.missing_left ? at_most | missing : at_most},
        right{{}, s.node.members & ~left.members};
    growth.put_split(s.node.task, feature, threshold_between(choice.last_left, next_value),
                     missing != 0, choice.missing_left, popcount(left.members), left.task,
                     right.task);
    int const left_on_top = left.task.size < right.task.size;
    s.stack[s.pending + left_on_top] = left;
    s.stack[s.pending + 1 - left_on_top] = right;
    s.pending += 2;
  }
};

}  // namespace

template <class E>
void grow_subtrees(E const& exec, Growth<E> const& growth, Level<E> const& level, Index n) {
  using Kernel = GrowSubtree<E>;
  for_each_team<Kernel::threads>(exec, "kernos::forest::subtrees", n,
                                 scratch_bytes<typename Kernel::Scratch>(1), Kernel{growth, level});
}

#define KERNOS_INSTANTIATE(E) \
  template void grow_subtrees(E const&, Growth<E> const&, Level<E> const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

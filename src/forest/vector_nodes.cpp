// Splits the nodes of a fit with several outputs, the Poisson criterion or monotonic constraints,
// with one team for each node of any size. It sorts and sweeps as for any large node, over rows of
// terms (vector_sweep.hpp). A CPU searches a few outputs without sorting (vector_lanes.hpp).
//
// Constraints are scikit-learn's: a split on a constrained feature must order its children's means,
// and the middle between those then bounds all the leaves on either side.

#include "forest/partition.hpp"
#include "forest/sorted_search.hpp"
#include "forest/vector_lanes.hpp"

namespace kernos::detail::forest {
namespace {

template <class E, int Width>
struct SplitVectorNode {
  static constexpr int W = simd_width<double, E>;
  /// Beside the fit's largest target; the scale of a smaller one would overflow.
  static constexpr double least_distance = 0x1p-900;
  using Workers = Team<E, Width>;
  using Node = VectorNode<W>;
  static_assert(is_gpu<E> || VectorLanes<W>::scratch_size >= TeamSort<Workers>::scratch_size);

  struct Scratch {
    double *totals, *origins;
    ScratchBuffer buffer;
    SparseScratch sparse;
  };

  Growth growth;
  Task const* tasks;
  Queues next;

  KOKKOS_FUNCTION int width() const { return growth.vectors.width; }

  /// Room for a sort or a histogram, and for the sums of at least one sweeper.
  KOKKOS_FUNCTION Index buffer_bytes() const {
    Index const sums = Index{sizeof(double)} * (width() + 1);
    return max<Index>(is_gpu<E> ? TeamSort<Workers>::scratch_size : VectorLanes<W>::scratch_size,
                      clamp<Index>(sums * Width, sums, 1 << 20));
  }

  std::size_t bytes() const {
    return 2 * scratch_bytes<double>(width() + 1) + scratch_bytes<std::byte>(buffer_bytes()) +
           SparseScratch::bytes(growth);
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Scratch const scratch{team.template scratch<double>(width() + 1),
                          team.template scratch<double>(width() + 1),
                          {team.template scratch<std::byte>(buffer_bytes()), buffer_bytes()},
                          SparseScratch::of(team, growth)};
    split_downwards<E>(
        growth, next, tasks[team.item()],
        [&](Task const& task, auto const& pass_on) { process(team, scratch, task, pass_on); });
  }

  template <class PassOn>
  KOKKOS_FORCEINLINE_FUNCTION void process(Workers& team, Scratch const& scratch, Task const& task,
                                           PassOn const& pass_on) const {
    Node node = node_of(scratch, task);
    bool const mixed = measure(team, scratch, node);
    Choice choice;
    if (mixed && growth.rules.may_split(task)) {
      fill_terms(team, scratch, node);
      choice = search(team, scratch, node);
    }
    double const gain = choice.found() ? gain_of(node, choice) : -1;
    if (gain < growth.rules.min_gain) return put_leaf(team, scratch, node, mixed);
    AppliedSplit const applied =
        Partition<E, Workers>{team, growth}.apply(node, choice, scratch.sparse);
    if (growth.vectors.bounds != nullptr) pass_bounds(team, scratch, node, applied);
    if (team.leader()) pass_on(growth.put_split(task, gain, applied));
  }

  KOKKOS_FORCEINLINE_FUNCTION Node node_of(Scratch const& scratch, Task const& task) const {
    Bounds const* const bounds = growth.vectors.bounds;
    return {{task,
             growth.samples_of(task, task.depth),
             {},
             {width() + 1, scratch.totals, static_cast<int>(task.size)},
             nullptr},
            growth.vectors.terms_of(task.begin),
            0,
            bounds != nullptr ? bounds[task.slot] : Bounds{-infinity, infinity},
            0,
            0};
  }

  /// A row's target for an output or a class, in the unit of the bounds.
  KOKKOS_FORCEINLINE_FUNCTION double target(Index row, int k) const {
    if (growth.classes > 0) return growth.targets[row] == k ? growth.target_shrink : 0;
    return growth.targets[row * width() + k] * growth.target_shrink;
  }

  /// Calls visit(k, targets) for a row's outputs, W at a time while there are so many.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_target(Index row, Visit const& visit) const {
    int k = 0;
    for (; growth.classes == 0 && k + W <= width(); k += W)
      visit(k, load<W>(growth.targets + row * width() + k) * growth.target_shrink);
    for (; k < width(); ++k) visit(k, target(row, k));
  }

  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION static Real load_like(Real, double const* from) {
    constexpr int lanes = is_single_lane<Real> ? 1 : W;
    return load<lanes>(from);
  }

  /// Finds the node's scale, and returns whether its targets differ. The origins are the targets of
  /// its first row in the table, which no order of the samples changes; or 0, for logarithms.
  KERNOS_STEP bool measure(Workers& team, Scratch const& scratch, Node& node) const {
    std::uint32_t first = ~0U;
    team.each(node.task.size, [&](std::uint32_t i) { first = min(first, node.samples[i].row); });
    node.first_row = first = team.min(first);
    team.each(width(), [&](int k) { scratch.origins[k] = target(first, k); });
    team.barrier();
    Extremes own;
    Lanes<double, W> wide{};
    double narrow = 0;
    team.each(node.task.size, [&](std::uint32_t i) {
      Sample const sample{node.samples[i].row, node.samples[i].count, 0};
      own.add(sample, growth.row_weights);
      each_target(sample.row, [&](int k, auto targets) {
        auto const away = targets - load_like(targets, scratch.origins + k);
        if constexpr (is_single_lane<decltype(targets)>) {
          narrow = max(max(away, -away), narrow);
        } else {
          wide = max(max(away, -away), wide);
        }
      });
    });
    own.high = max(narrow, -least_lane<W>(-wide));
    auto const join = [](Extremes const& a, Extremes const& b) { return Extremes::join(a, b); };
    Extremes all = team.reduce(own, scratch.buffer.template as<Extremes>(), join);
    bool const mixed = all.high > least_distance;
    if (takes_logarithms(growth.scoring)) all.high += move_origins_to_zero(team, scratch);
    node.scale = Scale::of(all, node.task.size, growth.row_weights);
    node.span = node.scale.span();
    node.scale.target_scale *= node.scale.shrink;
    node.origin = scratch.origins[width() - 1];
    node.sums.least_weight = growth.rules.min_weight_leaf * node.scale.weight_scale;
    return mixed;
  }

  /// Returns the largest of them.
  KOKKOS_FORCEINLINE_FUNCTION double move_origins_to_zero(Workers& team,
                                                          Scratch const& scratch) const {
    double largest = 0;
    team.each(width(), [&](int k) {
      largest = max(scratch.origins[k], largest);
      scratch.origins[k] = 0;
    });
    return -team.min(-largest);
  }

  KERNOS_STEP void fill_terms(Workers& team, Scratch const& scratch, Node const node) const {
    team.each(width() + 1, [&](int k) { scratch.totals[k] = 0; });
    team.barrier();
    team.each(node.task.size, [&](std::uint32_t i) {
      double* const terms = node.terms_of(i);
      double const weight = terms[0] = node.scale.weight(node.samples[i]);
      each_target(node.samples[i].row, [&](int k, auto targets) {
        auto const away = targets - load_like(targets, scratch.origins + k);
        store(terms + 1 + k, signed_whole(away * node.scale.target_scale * weight));
      });
      if constexpr (Width == 1) {
        VectorSweep<W>::add(node, terms, scratch.totals);
      } else {
        for (int k = 0; k <= width(); ++k) team.fetch_add(scratch.totals[k], terms[k]);
      }
    });
    team.barrier();
  }

  /// A node that its bins cannot split is searched by value.
  KOKKOS_FORCEINLINE_FUNCTION Choice search(Workers& team, Scratch const& scratch,
                                            Node const& node) const {
    if constexpr (!is_gpu<E>) {
      if (growth.sparse.given()) return SparseSearch(growth, node, scratch.sparse).choose();
    }
    Bins const& bins = growth.bins;
    // Whatever separates two rows has the same score, so the first feature that does so wins.
    bool const pair = node.task.size == 2 && growth.vectors.signs == nullptr;
    for (bool binned = bins.lossless || (bins.of != nullptr && node.task.size > exact_node_rows);;
         binned = false) {
      SortedSearch<E, Workers, Node> const sorted{
          team, growth, node, scratch.buffer, binned, growth.free_words_of(node.task)};
      bool const in_lanes =
          !is_gpu<E> && width() < outputs_together && (binned || node.task.size <= exact_node_rows);
      Choice const choice =
          choose_split(pair ? 1 : growth.rules.max_features, growth.columns(), in_lanes ? W : 1,
                       [&](int begin, int end) {
                         if constexpr (!is_gpu<E>) {
                           if (in_lanes)
                             return VectorLanes<W>(growth, node,
                                                   scratch.buffer.template as<double>(), begin, end)
                                 .choose(sorted);
                         }
                         return sorted(begin, end);
                       });
      if (choice.found() || !binned || bins.lossless) return choice;
    }
  }

  /// In the unit of Growth::gain_of.
  KOKKOS_FORCEINLINE_FUNCTION double gain_of(Node const& node, Choice const& choice) const {
    bool const logarithms = takes_logarithms(growth.scoring);
    double const* const sums = node.sums.of;
    double purity = 0;
    for (int k = 1; k <= width(); ++k)
      purity += logarithms ? log_purity(sums[0], sums[k]) : square(sums[k]);
    double const unit = node.scale.target_scale * (growth.classes > 0 ? growth.target_shrink : 1);
    double const gain = max(0.0, choice.score - (logarithms ? purity : purity / sums[0]));
    return gain / node.scale.weight_scale / unit / (logarithms ? 1 : unit);
  }

  /// The samples have been partitioned.
  KOKKOS_FORCEINLINE_FUNCTION void pass_bounds(Workers& team, Scratch const& scratch,
                                               Node const& node,
                                               AppliedSplit const& applied) const {
    Bounds left = node.bounds, right = node.bounds;
    if (int const sign = growth.vectors.signs[applied.feature]; sign != 0) {
      using Pair = Packet<double, 2>;
      Sample const* const moved = growth.samples_of(node.task, node.task.depth + 1);
      Pair own{};
      team.barrier();
      team.each(applied.left_size, [&](std::uint32_t i) {
        double const weight = node.scale.weight(moved[i]);
        double const away = target(moved[i].row, width() - 1) - node.origin;
        own.at[0] += weight;
        own.at[1] += signed_whole(away * node.scale.target_scale * weight);
      });
      Pair const lower = team.reduce(own, scratch.buffer.template as<Pair>(), [](Pair a, Pair b) {
        return Pair{{a.at[0] + b.at[0], a.at[1] + b.at[1]}};
      });
      double const* const all = node.sums.of;
      double const middle = node.mean(lower.at[0], lower.at[1]) / 2 +
                            node.mean(all[0] - lower.at[0], all[width()] - lower.at[1]) / 2;
      (sign > 0 ? left : right).high = (sign > 0 ? right : left).low = middle;
    }
    if (!team.leader()) return;
    growth.vectors.bounds[node.task.slot + 1] = left;
    growth.vectors.bounds[node.task.slot + 2 * applied.left_size] = right;
  }

  /// On a scale of the output's own, which may be far from the others'. For classes, the share of
  /// k.
  KOKKOS_FORCEINLINE_FUNCTION double mean_of(Node const& node, int k) const {
    auto const sample_at = [&](std::uint32_t i) {
      Sample const& sample = node.samples[i];
      double const value =
          growth.classes > 0 ? sample.target == k : growth.targets[Index{sample.row} * width() + k];
      return Sample{sample.row, sample.count, value};
    };
    Extremes extremes;
    for (std::uint32_t i = 0; i < node.task.size; ++i)
      extremes.add(sample_at(i), growth.row_weights);
    Scale const scale = Scale::of(extremes, node.task.size, growth.row_weights);
    double weight = 0, sum = 0;
    for (std::uint32_t i = 0; i < node.task.size; ++i) {
      weight += scale.weight(node.samples[i]);
      sum += scale.weighted_target(sample_at(i), scale.weight(node.samples[i]));
    }
    return scale.mean(weight, sum);
  }

  /// Of two classes it keeps the second's share, which list_both_classes completes.
  KERNOS_STEP void put_leaf(Workers& team, Scratch const& scratch, Node const& node,
                            bool mixed) const {
    double own = 0, weight = 0;
    team.each(node.task.size, [&](std::uint32_t i) { own += node.scale.weight(node.samples[i]); });
    team.exclusive_sum(own, weight);
    weight /= node.scale.weight_scale;
    std::uint32_t const row =
        mixed && growth.classes == 0 ? draw_row(team, node, scratch.buffer) : 0;
    double* const means = node.terms;
    double const* const only = growth.targets + Index{node.first_row} * growth.outputs;
    team.each(growth.outputs, [&](int k) {
      means[k] = mixed ? mean_of(node, growth.classes > 0 ? 1 : k) : only[k] + 0.0;
    });
    team.barrier();
    if (!team.leader()) return;
    double const mean = clamp(means[0], node.bounds.low / growth.target_shrink,
                              node.bounds.high / growth.target_shrink);
    growth.put_leaf(node.task, 1, weight, growth.classes == 0 && mixed);
    growth.put_entry(node.task, 0, row, mean);
  }
};

template <class E, int Width>
void launch(E const& exec, Growth const& growth, Level const& level, Queues const& next) {
  SplitVectorNode<E, Width> const kernel{growth, level.tasks, next};
  for_each_team<Width, 1>(exec, "kernos::forest::vector_nodes", level.size, kernel.bytes(), kernel);
}

}  // namespace

template <class E>
void split_vector_nodes(E const& exec, Growth const& growth, Level const& level,
                        Queues const& next) {
  (level.by == Splitters::narrow_team ? launch<E, Tuning<E>::narrow_team>
                                      : launch<E, Tuning<E>::wide_team>)(exec, growth, level, next);
}

#define KERNOS_INSTANTIATE(E) \
  template void split_vector_nodes(E const&, Growth const&, Level const&, Queues const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

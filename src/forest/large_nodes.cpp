// Splits the nodes of more than 64 rows, with one team for each node. On a CPU the team goes on
// with children that fit its cache. All other children are queued, in any order.
//
// On a GPU, a fit with the usual needs (growth.hpp) first gets a plain kernel. If that has
// histograms it does not sort, and leaves the few nodes that need a sort to the full kernel.

#include "forest/node_steps.hpp"

namespace kernos::detail::forest {
namespace {

template <class E, Histograms Kind, int Width, bool Plain>
struct SplitLargeNode : NodeSteps<E, Kind, Width> {
  using Steps = NodeSteps<E, Kind, Width>;
  using Steps::growth;
  using Workers = typename Steps::Workers;
  using Scratch = typename Steps::Scratch;

  Task const* tasks;
  Queues next;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    if constexpr (Plain) {
      auto plain = *this;
      if (Kind == Histograms::of_counts) plain.growth.row_weights = nullptr;
      if (Kind == Histograms::of_counts) plain.growth.classes = max(1, growth.classes);
      plain.growth.limit_to(Needs::usual);
      plain.run(team);
    } else {
      run(team);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void run(Workers& team) const {
    if (is_gpu<E> && !Plain && growth.is_put(tasks[team.item()])) return;
    Scratch const scratch = this->scratch_of(team);
    split_downwards<E>(
        growth, next, tasks[team.item()],
        [&](Task const& task, auto const& pass_on) { process(team, scratch, task, pass_on); });
  }

  template <class PassOn>
  KOKKOS_FORCEINLINE_FUNCTION void process(Workers& team, Scratch const& scratch, Task const& task,
                                           PassOn const& pass_on) const {
    LargeNode const node = this->summed(team, scratch, task);
    Choice choice;
    bool const binned = Kind != Histograms::none && task.size > exact_node_rows;
    if (this->needs_search(node)) {
      if constexpr (Plain && Kind != Histograms::none) {
        if (!binned || !this->search_unsorted(team, node, scratch, choice)) return;
        choice.by_value = false;  // as it is already
      } else {
        choice = this->search(team, node, scratch, binned);
      }
    }
    if (!growth.accepts(node.sums, node.scale, choice)) return this->put_leaf(team, node, scratch);
    AppliedSplit const applied =
        Partition<E, Workers>{team, growth}.apply(node, choice, scratch.sparse);
    if (team.leader())
      pass_on(growth.put_split(task, growth.gain_of(node.sums, node.scale, choice), applied));
  }
};

/// Searches one feature of one node. The first feature's team sorts in the node's own slots.
template <class E>
struct SearchOneFeature {
  using Split = SplitLargeNode<E, Histograms::none, Tuning<E>::wide_team, false>;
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

template <Histograms Kind, class E, int Width, bool Plain>
void launch_kernel(E const& exec, Growth const& growth, Level const& level, Queues const& next,
                   std::byte* class_tables) {
  using Kernel = SplitLargeNode<E, Kind, Width, Plain>;
  Kernel kernel{{growth, class_tables}, level.tasks, next};
  kernel.size_buffer();
  constexpr int resident = Tuning<E>::resident_threads / Width;
  if constexpr (is_gpu<E> && Kind == Histograms::none && Width == Tuning<E>::wide_team) {
    if (class_tables == nullptr)
      kernel.feature_parallel = FeatureParallelSearch::within(
          exec, level.spare, level.spare_words, level.size, growth.rules.max_features);
    for_each_team<Width, 0, resident>(
        exec, "kernos::forest::feature_parallel",
        kernel.feature_parallel.nodes * kernel.feature_parallel.features, kernel.bytes(),
        SearchOneFeature<E>{{kernel, level.tasks, next}});
  }
  for_each_team<Width, 0, resident>(exec, "kernos::forest::large_nodes", level.size, kernel.bytes(),
                                    kernel);
}

template <Histograms Kind, class E, int Width = Tuning<E>::wide_team>
void launch(E const& exec, Growth const& growth, Level const& level, Queues const& next,
            std::byte* class_tables) {
  if constexpr (is_gpu<E>) {
    if (growth.needs() != Needs::all) {
      launch_kernel<Kind, E, Width, true>(exec, growth, level, next, class_tables);
      if (Kind == Histograms::none) return;
    }
  }
  launch_kernel<Kind, E, Width, false>(exec, growth, level, next, class_tables);
}

}  // namespace

template <class E>
Index rows_for_narrow_teams(Growth const& growth) {
  bool const suits = growth.bins.of == nullptr || growth.vectors.given() ||
                     (growth.counts() && HistogramShape<E, std::int32_t>::largest(growth).bytes() <=
                                             Tuning<E>::narrow_team_bytes);
  return is_gpu<E> && suits ? Tuning<E>::narrow_team_rows : 0;
}

template <class E>
void split_large_nodes(E const& exec, Workspace& workspace, Growth const& growth,
                       Level const& level, Index at_once, Queues const& next) {
  Index const table_bytes = bytes_of_class_tables<E>(growth.classes);
  std::byte* tables = nullptr;
  if (table_bytes > 0) {
    tables = workspace.take<std::byte>(exec, "kernos::forest::class_tables", at_once * table_bytes);
  }
  constexpr int narrow_team = Tuning<E>::narrow_team;
  bool const narrow = level.by == Splitters::narrow_team;
  auto run = narrow ? launch<Histograms::none, E, narrow_team> : launch<Histograms::none, E>;
  if (growth.bins.of != nullptr) {
    run = narrow            ? launch<Histograms::of_counts, E, narrow_team>
          : growth.counts() ? launch<Histograms::of_counts, E>
                            : launch<Histograms::of_reals, E>;
  }
  for (Index first = 0; first < level.size; first += at_once) {
    Level part = level;
    part.tasks += first;
    part.size = min(at_once, level.size - first);
    run(exec, growth, part, next, tables);
  }
}

#define KERNOS_INSTANTIATE(E)                                                               \
  template Index rows_for_narrow_teams<E>(Growth const&);                                   \
  template void split_large_nodes(E const&, Workspace&, Growth const&, Level const&, Index, \
                                  Queues const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

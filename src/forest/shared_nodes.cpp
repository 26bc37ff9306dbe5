// Splits the nodes near the roots, which are too few to keep the processor busy with a team each.
// Each node is cut into pieces, and each step of node_steps.hpp becomes a launch, in which a team
// takes a piece and adds what it finds to the node's totals. The totals are whole numbers, so their
// order does not matter, and the split is the one that a single team would find.
//
// The totals and histograms lie in the node's own slots, which are unused until it is split.

#include "forest/node_steps.hpp"

namespace kernos::detail::forest {
namespace {

/// About how many pieces of work even out the load.
template <class E>
Index teams_to_fill(E const& exec) {
  return is_gpu<E> ? 2048 : 4 * exec.concurrency();
}

struct Piece {
  std::uint32_t node, first;
};

/// What the steps pass on about a node. Extremes are kept as to_ordered gives them.
struct SharedNode {
  std::uint64_t low, high, max_weight, draws, first_right;
  Choice choice;
  double gain, last_left;
  std::uint32_t lefts, rights;
  int has_missing;
};

template <class E, Histograms Kind>
struct SplitShared : NodeSteps<E, Kind, Tuning<E>::wide_team> {
  using Steps = NodeSteps<E, Kind, Tuning<E>::wide_team>;
  using Steps::growth;
  using Workers = typename Steps::Workers;
  using Scratch = typename Steps::Scratch;
  using Counter = typename Steps::Counter;
  using Shape = typename Steps::Shape;
  using Histogram = typename Steps::Histogram;
  static constexpr std::uint32_t piece_rows = Tuning<E>::piece_rows;
  static constexpr Index choice_words = sizeof(Choice) / sizeof(std::uint64_t);

  Task const* tasks = nullptr;
  Piece const* pieces = nullptr;
  SharedNode* shared = nullptr;
  int group = 0, groups = 0;  // of features
  bool in_scratch = false;    // whether a team counts there first
  Index group_words = 0;      // a Choice and a histogram

  explicit SplitShared(Growth const& of_batch) : Steps{of_batch} {
    this->size_buffer();
    Shape shape = Shape::within(growth, max(growth.classes, 2), this->buffer_bytes);
    in_scratch = shape.group > 0;
    if (shape.group == 0) shape = Shape::largest(growth);
    group = shape.group;
    groups = static_cast<int>(ceil_div(growth.rules.max_features, group));
    group_words = choice_words + ceil_div(shape.bytes(), sizeof(std::uint64_t));
  }

  KOKKOS_FUNCTION Index words() const { return this->sums() + groups * group_words; }

  /// The weight of each class by its code, or the two sums of a regression.
  KOKKOS_FUNCTION double* totals_of(Task const& task) const {
    return reinterpret_cast<double*>(growth.free_words_of(task));
  }

  KOKKOS_FUNCTION Choice* choice_of(Task const& task, int which) const {
    return reinterpret_cast<Choice*>(growth.free_words_of(task) + this->sums() +
                                     which * group_words);
  }

  KOKKOS_FORCEINLINE_FUNCTION LargeNode scaled(Scratch const& scratch, Index number) const {
    LargeNode node = this->node_of(scratch, tasks[number]);
    if (growth.counts()) return node;
    SharedNode const& own = shared[number];
    node.scale = Scale::of({from_ordered<double>(own.low), from_ordered<double>(own.high),
                            from_ordered<double>(own.max_weight), static_cast<double>(own.draws)},
                           node.task.size, growth.row_weights);
    return node;
  }

  KOKKOS_FORCEINLINE_FUNCTION LargeNode whole(Workers& team, Scratch const& scratch,
                                              Index number) const {
    LargeNode node = scaled(scratch, number);
    node.sums.least_weight = growth.rules.min_weight_leaf * node.scale.weight_scale;
    double const* const totals = totals_of(node.task);
    if (growth.scoring.regression()) {
      team.each(2, [&](int c) { scratch.sums[c] = totals[c]; });
      team.barrier();
    } else {
      this->number_classes(team, node, scratch, [&](int code) { return totals[code]; });
    }
    return node;
  }

  KOKKOS_FORCEINLINE_FUNCTION static LargeNode piece_of(LargeNode node, Piece piece) {
    node.samples += piece.first;
    node.task.size = min(piece_rows, node.task.size - piece.first);
    return node;
  }

  KOKKOS_FORCEINLINE_FUNCTION Histogram histogram_of(Workers& team, Scratch const& scratch,
                                                     LargeNode const& node, int which) const {
    return {team,
            growth,
            node,
            Shape::of(growth, node.sums.count, group),
            reinterpret_cast<Counter*>(choice_of(node.task, which) + 1),
            scratch.buffer.data};
  }

  KOKKOS_FUNCTION int end_of(int which) const {
    return min((which + 1) * group, growth.rules.max_features);
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear(Workers& team) const {
    Index const number = team.item() / groups, which = team.item() % groups;
    Index const begin = which == 0 ? 0 : this->sums() + which * group_words;
    std::uint64_t* const words = growth.free_words_of(tasks[number]) + begin;
    team.each(this->sums() + (which + 1) * group_words - begin, [&](Index i) { words[i] = 0; });
    std::uint64_t const highest = to_ordered(infinity);
    if (which == 0 && team.leader())
      shared[number] = {highest, 0, 0, 0, highest, {}, 0, 0, 0, 0, 0};
  }

  KOKKOS_FORCEINLINE_FUNCTION void measure(Workers& team, Scratch const& scratch) const {
    Piece const piece = pieces[team.item()];
    Extremes const found = this->extremes_of(
        team, piece_of(this->node_of(scratch, tasks[piece.node]), piece), scratch.buffer);
    if (!team.leader()) return;
    SharedNode& own = shared[piece.node];
    Kokkos::atomic_fetch_min(&own.low, to_ordered(found.low));
    Kokkos::atomic_fetch_max(&own.high, to_ordered(found.high));
    Kokkos::atomic_fetch_max(&own.max_weight, to_ordered(found.max_weight));
    Kokkos::atomic_add(&own.draws, static_cast<std::uint64_t>(found.draws));
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum(Workers& team, Scratch const& scratch) const {
    Piece const piece = pieces[team.item()];
    LargeNode node = piece_of(scaled(scratch, piece.node), piece);
    Steps::sum(team, node, scratch);
    bool const regression = growth.scoring.regression();
    team.each(regression ? 2 : growth.classes, [&](int code) {
      int const place = regression ? code : scratch.sum_of_class[code];
      if (place >= 0) Kokkos::atomic_add(totals_of(node.task) + code, scratch.sums[place]);
    });
  }

  /// Neighbouring teams take the same samples, so that the cache serves all but one.
  KOKKOS_FORCEINLINE_FUNCTION void count(Workers& team, Scratch const& scratch) const {
    Piece const piece = pieces[team.item() / groups];
    auto const which = static_cast<int>(team.item() % groups);
    LargeNode const all = whole(team, scratch, piece.node), node = piece_of(all, piece);
    if (!this->needs_search(all)) return;
    Histogram histogram = histogram_of(team, scratch, node, which);
    Counter* const totals = histogram.counters;
    if (!in_scratch) return histogram.count(which * group, end_of(which));
    histogram.counters = scratch.buffer.template as<Counter>();
    histogram.clear();
    histogram.count(which * group, end_of(which));
    team.barrier();
    team.each(histogram.shape.bins * histogram.shape.pitch, [&](int i) {
      if (histogram.counters[i] != 0) Kokkos::atomic_add(totals + i, histogram.counters[i]);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION void score(Workers& team, Scratch const& scratch) const {
    auto const which = static_cast<int>(team.item() % groups);
    LargeNode const node = whole(team, scratch, team.item() / groups);
    if (!this->needs_search(node)) return;
    Choice const best =
        histogram_of(team, scratch, node, which).choose(which * group, end_of(which));
    if (team.leader()) *choice_of(node.task, which) = best;
  }

  /// In the rare case that these features give no split, or that one of them lies within a bin, one
  /// team searches on.
  KOKKOS_FORCEINLINE_FUNCTION void choose(Workers& team, Scratch const& scratch) const {
    LargeNode const node = whole(team, scratch, team.item());
    Choice choice;
    if (this->needs_search(node)) {
      int settled = 1;
      team.each(groups, [&](int which) {
        Choice const counted = *choice_of(node.task, which);
        settled &= this->unsettled(node, counted, which * group, end_of(which)) == 0;
        choice = Choice::join(choice, counted);
      });
      choice = choice.of_team(team, scratch.buffer.data);
      if (team.min(settled) == 0 || !choice.found())
        choice = this->search(team, node, scratch, true);
    }
    if (!growth.accepts(node.sums, node.scale, choice)) return this->put_leaf(team, node, scratch);
    if (!team.leader()) return;
    SharedNode& own = shared[team.item()];
    own.choice = choice;
    own.gain = growth.gain_of(node.sums, node.scale, choice);
  }

  /// A piece first counts its two sides, and so claims its places in the other buffer.
  KOKKOS_FORCEINLINE_FUNCTION void move(Workers& team, Scratch const& scratch) const {
    Piece const piece = pieces[team.item()];
    SharedNode& own = shared[piece.node];
    Choice const choice = own.choice;
    if (!choice.found()) return;
    Task const task = tasks[piece.node];
    LargeNode const node = piece_of(this->node_of(scratch, task), piece);
    auto* const places = scratch.buffer.template as<std::uint32_t>();
    auto* const on_left = reinterpret_cast<bool*>(places + 2);
    std::uint32_t counted = 0, lefts = 0;
    Partition<E, Workers> const partition{team, growth};
    Boundary const boundary = partition.test_samples(
        node, growth.feature_at(task, choice.place), choice, [&](auto const& goes_left) {
          load_then_use(team.rank(), node.task.size, Workers::size, goes_left,
                        [&](std::uint32_t i, bool left) { counted += on_left[i] = left; });
        });
    team.exclusive_sum(counted, lefts);
    if (team.leader()) {
      places[0] = Kokkos::atomic_fetch_add(&own.lefts, lefts);
      places[1] = task.size - Kokkos::atomic_fetch_add(&own.rights, node.task.size - lefts);
      Kokkos::atomic_fetch_min(&own.first_right, to_ordered(boundary.first_right));
      if (boundary.has_missing) Kokkos::atomic_fetch_max(&own.has_missing, 1);
      if (piece.first == 0) own.last_left = boundary.last_left;
    }
    team.barrier();
    partition.move(node, growth.samples_of(task, task.depth + 1), places[0], places[1],
                   [&](std::uint32_t i) { return on_left[i]; });
  }
};

enum class Step { clear, measure, sum, count, score, choose, move };

template <class Split, Step Which>
struct RunStep {
  Split split;

  KOKKOS_FUNCTION void operator()(typename Split::Workers& team) const {
    auto const scratch = split.scratch_of(team);
    if constexpr (Which == Step::clear) split.clear(team);
    if constexpr (Which == Step::measure) split.measure(team, scratch);
    if constexpr (Which == Step::sum) split.sum(team, scratch);
    if constexpr (Which == Step::count) split.count(team, scratch);
    if constexpr (Which == Step::score) split.score(team, scratch);
    if constexpr (Which == Step::choose) split.choose(team, scratch);
    if constexpr (Which == Step::move) split.move(team, scratch);
  }
};

template <Step Which, class E, class Split>
void run(E const& exec, char const* name, Index teams, Split split) {
  constexpr int threads = Split::threads;
  // The light steps need room only for a reduction or a piece's sides, and more of their teams then
  // fit.
  constexpr bool light = Which != Step::count && Which != Step::choose;
  if (light) split.buffer_bytes = max<Index>(threads * sizeof(Choice), Split::piece_rows + 8);
  constexpr int resident =
      (light && Which != Step::score ? 1280 : Tuning<E>::resident_threads) / threads;
  for_each_team<threads, 0, resident>(exec, name, teams, split.bytes(),
                                      RunStep<Split, Which>{split});
}

template <class E>
void finish(E const& exec, Growth const& growth, Level const& level, SharedNode const* shared,
            Queues const& next) {
  for_each(
      exec, "kernos::forest::finish_shared", Cheap{level.size}, KOKKOS_LAMBDA(Index number) {
        SharedNode const& own = shared[number];
        if (!own.choice.found()) return;
        Task const task = level.tasks[number];
        Boundary const boundary{own.last_left, from_ordered<double>(own.first_right),
                                own.has_missing != 0};
        Children const children = growth.put_split(
            task, own.gain,
            boundary.applied(growth.feature_at(task, own.choice.place), own.choice, own.lefts));
        next.add(growth, children.left);
        next.add(growth, children.right);
      });
}

template <Histograms Kind, class E>
void split_level(E const& exec, Workspace& workspace, Growth const& growth, Level const& level,
                 Queues const& next) {
  SplitShared<E, Kind> split(growth);
  std::vector<Task> tasks(level.size);
  download(exec, level.tasks, level.size, tasks.data());
  std::vector<Piece> pieces;
  for (std::uint32_t node = 0; node < level.size; ++node) {
    for (std::uint32_t first = 0; first < tasks[node].size; first += split.piece_rows)
      pieces.push_back({node, first});
  }
  // With room for the later levels, so that they need not allocate.
  Index const n = std::ssize(pieces), nodes = level.size;
  auto* const placed = workspace.take<Piece>(
      exec, "kernos::forest::pieces", n + teams_to_fill(exec) - min(nodes, teams_to_fill(exec)));
  transfer(exec, pieces.data(), n * sizeof(Piece), placed, Towards::device);
  split.tasks = level.tasks;
  split.pieces = placed;
  split.shared = workspace.take<SharedNode>(exec, "kernos::forest::shared_nodes",
                                            max(nodes, teams_to_fill(exec)));

  run<Step::clear>(exec, "kernos::forest::clear_shared", nodes * split.groups, split);
  if (!growth.counts()) run<Step::measure>(exec, "kernos::forest::measure_shared", n, split);
  run<Step::sum>(exec, "kernos::forest::sum_shared", n, split);
  run<Step::count>(exec, "kernos::forest::count_shared", n * split.groups, split);
  run<Step::score>(exec, "kernos::forest::score_shared", nodes * split.groups, split);
  run<Step::choose>(exec, "kernos::forest::choose_shared", nodes, split);
  run<Step::move>(exec, "kernos::forest::move_shared", n, split);
  finish(exec, growth, level, split.shared, next);
}

}  // namespace

template <class E>
Index rows_for_sharing(E const& exec, Growth const& growth, Index trees) {
  bool const enough_trees = !is_gpu<E> && trees >= exec.concurrency();
  if (growth.bins.of == nullptr || growth.categories.given() || growth.vectors.given() ||
      growth.classes > Tuning<E>::most_shared_classes || enough_trees)
    return max_rows;
  Index const words = growth.counts() ? SplitShared<E, Histograms::of_counts>(growth).words()
                                      : SplitShared<E, Histograms::of_reals>(growth).words();
  Index const least = max<Index>(2 * Tuning<E>::piece_rows, words / 6 + 1);  // see free_words_of
  return clamp(trees * growth.tree_samples / teams_to_fill(exec), min(least, max_rows), max_rows);
}

template <class E>
void split_shared_nodes(E const& exec, Workspace& workspace, Growth const& growth,
                        Level const& level, Queues const& next) {
  (growth.counts() ? split_level<Histograms::of_counts, E>
                   : split_level<Histograms::of_reals, E>)(exec, workspace, growth, level, next);
}

#define KERNOS_INSTANTIATE(E)                                                         \
  template Index rows_for_sharing(E const&, Growth const&, Index);                    \
  template void split_shared_nodes(E const&, Workspace&, Growth const&, Level const&, \
                                   Queues const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest

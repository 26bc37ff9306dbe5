// Remap on many ranks. Each rank keeps the rows of its own targets, as a distributed sparse matrix
// does, and the values of their sources come to it as ghosts.
//
// To make the table, a rank imports the points that may be its targets' neighbours
// (partitioned_sources.cpp). It then asks their owners for only those that some row holds.
//
// A step packs the values, takes one roll call, exchanges the ghosts and applies the table. The
// roll call also tells whether any rank has another number of fields than before, or a missing
// value. Only then do the ranks talk more: to compare those numbers, or to search past the gaps.

#include <kernos/detail/partitioned_sources.hpp>

#include "core/arch/racing.hpp"
#include "core/arrays/packing.hpp"
#include "interpolate/send_lists.hpp"
#include "interpolate/weight_table.hpp"

namespace kernos::detail {

using namespace interpolate;

namespace {

using Word = std::uint32_t;
constexpr char const* call = "kernos::Remap";

/// A rank's buffer has a row of fields for each ghost, then for each of its own sources that its
/// table holds, and then for each source that it sends. Ghosts come and go in rank order.
struct GhostPlan {
  Counts in, out;
  Index ghosts = 0, own = 0;
  std::vector<Word> packed;  // the sources of the rows after the ghosts
};

/// Which of n sources the table holds.
template <class E>
std::vector<Word> held_sources(E const& exec, WeightTable const& table, Index n) {
  char const* const name = "kernos::interpolate::held";
  auto const held = filled<Word>(exec, name, n);
  for_each(
      exec, name, table.rows, KOKKOS_LAMBDA(Index row) {
        for (Index rank = 0; rank < table.size[row]; ++rank)
          racing_store(&held(table.source[table.start(row) + rank * table.interleaved]), Word{1});
      });
  return to_host(exec, held);
}

template <class E>
void renumber_sources(E const& exec, WeightTable const& table, std::vector<Word> const& numbers) {
  char const* const name = "kernos::interpolate::renumber";
  if (numbers.empty()) return;
  auto const number = upload(exec, name, numbers);
  for_each(
      exec, name, table.entries(),
      KOKKOS_LAMBDA(Index at) { table.source[at] = number(table.source[at]); });
  fence(exec, name);
}

/// Makes a table over the imported sources into one over the rows of the buffer. Collective.
template <class E>
GhostPlan plan_ghosts(E const& exec, Imports<E> const& imports, WeightTable const& table) {
  Route<E> const& route = imports.route;
  Ranks& ranks = route.ranks;
  Index const n = route.received();
  auto const held = held_sources(exec, table, n);
  auto const order = to_host(exec, imports.order);
  std::vector<Word> source_of(n), rows(n), numbers(n), asked;  // the first two by arrival
  for (Index i = 0; i < n; ++i) source_of[order.empty() ? i : order[i]] = static_cast<Word>(i);
  ranks.exchange(to_host(exec, route.places).data(), route.out, rows.data(), route.in,
                 sizeof(Word));

  Counts first(ranks.size());
  std::exclusive_scan(route.in.begin(), route.in.end(), first.begin(), Index{0});
  Word next = 0;
  auto const take_from = [&](int rank, std::vector<Word>& list) {
    Word const before = next;
    for (Index at = first[rank]; at < first[rank] + route.in[rank]; ++at) {
      if (held[source_of[at]] == 0) continue;
      numbers[source_of[at]] = next++;
      list.push_back(rows[at]);
    }
    return Index{next - before};
  };
  GhostPlan plan;
  for (int rank = 0; rank < ranks.size(); ++rank)
    plan.in.push_back(rank != ranks.rank() ? take_from(rank, asked) : 0);
  plan.ghosts = next;
  plan.own = take_from(ranks.rank(), plan.packed);
  renumber_sources(exec, table, numbers);
  plan.out = ranks.alltoall(plan.in);
  plan.packed.resize(plan.own + sum_of_counts(plan.out));
  ranks.exchange(asked.data(), plan.in, plan.packed.data() + plan.own, plan.out, sizeof(Word));
  return plan;
}

/// Copies the fields of the sources listed into rows, or without a list only looks at all sources.
/// Returns 1 if a value is missing.
struct PackValues {
  Operands operands;
  Word const* sources = nullptr;
  double* rows = nullptr;

  KOKKOS_FUNCTION Index operator()(Index i) const {
    Index const source = sources != nullptr ? sources[i] : i;
    bool missed = false;
    for (int field = 0; field < operands.fields; ++field) {
      double const value = operands.values(source, field);
      bool const lacks = is_missing(value, operands.nodata);
      if (sources != nullptr) rows[i * operands.fields + field] = lacks ? not_a_number : value;
      missed |= lacks;
    }
    return missed;
  }
};

/// The same for one field of adjacent values and no code, W sources at a time. The list and the
/// rows are padded to a multiple of W.
template <int W>
struct PackPlainValues {
  static constexpr int per_item = W == 1 ? 1 : 1024;
  double const* values;
  Word const* sources;
  double* rows;
  Index count;

  KERNOS_STEP Index operator()(Index item) const {
    PackPlainValues const self = *this;  // which no row can alias
    Reals<W> magnitudes{};               // which only a NaN makes NaN
    for (Index i = item * per_item; i < min(self.count, (item + 1) * per_item); i += W) {
      Reals<W> const some = load_each<W>(self.values, self.sources + i, 1);
      store(self.rows + i, some);
      magnitudes += some * some;
    }
    return is_nan(sum_of_lanes<W>(magnitudes));
  }
};

std::vector<Message> messages_at(double const* rows, Counts const& counts, Index fields) {
  std::vector<Message> messages;
  for (int rank = 0; rank < std::ssize(counts); rows += counts[rank++] * fields) {
    if (counts[rank] > 0)
      messages.push_back({rank, rows, counts[rank] * fields * Index{sizeof(double)}});
  }
  return messages;
}

/// A copy that the workspace keeps, in the same type and shape.
template <class E>
ArrayRef kept_copy(E const& exec, char const* name, ArrayRef const& array, Workspace& memory) {
  if (!array.given()) return array;
  auto const bytes = array.size() * static_cast<Index>(size_of(array.type));
  auto const kept =
      row_major_ref(memory.take<std::byte>(exec, name, bytes), array.type, shape_of(array));
  if (bytes > 0) copy(exec, array, kept);
  return kept;
}

}  // namespace

template <class E>
struct PartitionedRemap<E>::State {
  static constexpr int W = simd_width<double, E>;
  Ranks& ranks;
  SourcePart own;
  Targets targets;
  InterpolateOptions options;
  Weighting weighting;
  Problem shapes = Problem(call, own.points, targets, Method::idw, options);  // never prepared
  Workspace memory = {};
  WeightTable table = {};
  GhostPlan plan = {};
  Vector<Word, E> packed = {};  // the plan's, padded with copies of the last

  // For the number of fields that the ranks last agreed on.
  int fields = 0;
  double* buffer = nullptr;
  std::vector<double> staged = {};  // on a GPU whose memory MPI cannot reach: ghosts, then sends
  std::vector<Message> sends = {}, receives = {};

  Blending blending() const {
    return weighting == Weighting::linear ? Blending::linear : Blending::idw;
  }
  bool stages() const { return is_gpu<E> && !ranks.device_buffers; }
  Index sent() const { return sum_of_counts(plan.out); }
  double* sent_rows() const { return buffer + (plan.ghosts + plan.own) * fields; }

  void search(E const& exec) {
    own.points = kept_copy(exec, "kernos::interpolate::points", own.points, memory);
    own.numbers = kept_copy(exec, "kernos::interpolate::numbers", own.numbers, memory);
    if (auto* const points = std::get_if<ArrayRef>(&targets))
      *points = kept_copy(exec, "kernos::interpolate::targets", *points, memory);
    auto const imports =
        PartitionedSources<E>(exec, ranks, own, blending(), options).imports_for(exec, targets);
    Index const dims = own.points.extent[1];
    auto const near = imports.fetch(
        exec, detail::packed<double>(exec, "kernos::interpolate::points", own.points).data(), dims);
    auto const index =
        index_sources(exec, row_major_ref(near.data(), {length(near) / dims, dims}), own.metric);
    Problem problem(call, index, targets, Method::idw, options, Lifetime::kept);
    problem.weighting = weighting;
    problem.prepare(exec);
    table = make_table(exec, problem, memory);
    plan = plan_ghosts(exec, imports, table);
    if (!plan.packed.empty())
      plan.packed.resize(round_up(std::ssize(plan.packed), W), plan.packed.back());
    packed = upload(exec, "kernos::interpolate::packed", std::exchange(plan.packed, {}));
    make_room(exec, 1);
  }

  void make_room(E const& exec, int count) {
    fields = -1;  // in case there is no room
    buffer = memory.take<double>(exec, "kernos::interpolate::ghosts",
                                 (plan.ghosts + length(packed)) * count);
    if (stages()) staged.resize((plan.ghosts + sent()) * count);
    fields = count;
    receives = messages_at(stages() ? staged.data() : buffer, plan.in, fields);
    sends = messages_at(stages() ? staged.data() + plan.ghosts * fields : sent_rows(), plan.out,
                        fields);
  }

  /// Returns whether a value that matters is missing. Blocks.
  bool pack(E const& exec, Operands const& operands) {
    char const* const name = "kernos::interpolate::pack_ghosts";
    using Plain = PackPlainValues<W>;
    Index const count = length(packed);
    double* const rows = buffer + plan.ghosts * fields;
    auto gaps = operands.is_plain()
                    ? sum_of<Index>(exec, name,
                                    Cheap{ceil_div(count, Plain::per_item), Plain::per_item / W},
                                    Plain{operands.values.data, packed.data(), rows, count})
                    : sum_of<Index>(exec, name, Cheap{count, fields},
                                    PackValues{operands, packed.data(), rows});
    if (options.min_per_quadrant > 0)
      gaps += sum_of<Index>(exec, name, Cheap{shapes.source_count, fields}, PackValues{operands});
    if (stages())
      download(exec, sent_rows(), sent() * fields, staged.data() + plan.ghosts * fields);
    return gaps > 0;
  }

  /// Must follow a roll call.
  void exchange_and_apply(E const& exec, Operands operands) {
    ranks.exchange_with_neighbors(sends, receives);
    if (stages()) {
      transfer(exec, staged.data(), plan.ghosts * fields * Index{sizeof(double)}, buffer,
               Towards::device);
    }
    operands.values = {buffer, fields};
    operands.nodata = not_a_number;
    apply_table(exec, table, operands);
  }

  void agree_on_fields(E const& exec, int count) {
    int bounds[2] = {count, -count};
    ranks.reduce(bounds, 2, Reduction::min);
    require<DataError>(bounds[0] == -bounds[1], call, ": values has from ", bounds[0], " to ",
                       -bounds[1], " fields; expected as many on every rank");
    if (count != fields) make_room(exec, count);
  }

  void search_past_gaps(E const& exec, ArrayRef const& values, Operands const& operands) const {
    SourcePart part = own;
    part.known = values;
    Shape shape{operands.targets};
    if (values.rank == 2) shape.insert(shape.begin(), fields);
    auto const searched = allocate<double>(exec, "kernos::interpolate::searched", product(shape));
    PartitionedSources<E>(exec, ranks, part, blending(), options)
        .solve_unmoved(exec, targets, row_major_ref(searched.data(), shape));
    mend_results(exec, operands, searched.data(), options.min_per_quadrant > 0);
    fence(exec, call);
  }

  void apply(E const& exec, ArrayRef const& values, ArrayRef const& result) {
    Operands operands;
    bool const is_unusual = ranks.any_of([&] {
      operands = operands_of(exec, shapes, values, result, memory);
      return operands.fields != fields || pack(exec, operands);
    });
    if (!is_unusual) {
      exchange_and_apply(exec, operands);
      return finish_results(exec, operands, result);
    }
    ranks.together([&] {
      agree_on_fields(exec, operands.fields);
      bool const has_gaps = ranks.any_of([&] { return pack(exec, operands); });
      exchange_and_apply(exec, operands);
      if (has_gaps) search_past_gaps(exec, values, operands);
      finish_results(exec, operands, result);
    });
  }
};

template <class E>
PartitionedRemap<E>::PartitionedRemap(E const& exec, Ranks& ranks, SourcePart const& own,
                                      Targets const& targets, InterpolateOptions const& options,
                                      Weighting weighting) {
  ranks.together([&] {
    Region const region(call);
    require<OptionError>(!std::holds_alternative<LeaveOneOut>(targets), call,
                         ": leave-one-out needs all the sources on one rank");
    if (ranks.size() == 1 && !own.numbers.given()) {
      alone_ = store_weights(exec, index_sources(exec, own.points, own.metric), targets, options,
                             weighting);
      return;
    }
    state_.reset(new State{ranks, own, targets, options, weighting});
    state_->search(exec);
  });
}

template <class E>
PartitionedRemap<E>::~PartitionedRemap() = default;

template <class E>
void PartitionedRemap<E>::apply(E const& exec, ArrayRef const& values, ArrayRef const& result) {
  if (alone_) return apply_weights(exec, *alone_, values, result);
  Region const region("kernos::Remap::apply");
  state_->apply(exec, values, result);
}

#define KERNOS_INSTANTIATE(E) template class PartitionedRemap<E>;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

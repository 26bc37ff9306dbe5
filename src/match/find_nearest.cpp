// The whole search, as steps that each answer the queries that they can: the BVH on a CPU, then the
// filter in 16 bits, and last the filter in float64. Every step decides by the same float64
// measure, so the answers do not depend on which one gave them.

#include "core/arrays/packing.hpp"
#include "match/duplicates.hpp"
#include "match/refine.hpp"
#include "match/searcher.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

/// Sorting the patterns into boxes pays from about this many queries on.
constexpr Index many_queries = 2000;
/// What a workspace may lose to the alignment of its buffers.
constexpr Index slack = 1 << 13;

/// The filter reads one step, and one panel of biases, past the last.
template <class E, class Element>
Rounded<E, Element> take_rounded(E const& exec, Workspace& memory, Index count, Index padded,
                                 int window) {
  using Table = Rounded<E, Element>;
  int const pitch = Table::pitch_for(window);
  return {count,
          padded,
          pitch,
          memory.take<Element>(exec, "kernos::match::rounded",
                               padded * pitch + Table::panel * Table::step_columns),
          memory.take<float>(exec, "kernos::match::units", is_gpu<E> ? 0 : padded),
          memory.take<typename Table::Score>(exec, "kernos::match::biases", padded + Table::panel)};
}

template <class E>
Rows copy_of(E const& exec, Workspace& memory, ArrayRef patterns, Problem const& problem) {
  patterns.data = const_cast<void*>(problem.patterns.data);
  patterns.extent[1] = problem.window;
  auto const* const room =
      memory.take<std::byte>(exec, "kernos::match::patterns",
                             patterns.size() * static_cast<Index>(size_of(patterns.type)));
  ArrayRef const own = row_major_ref(room, patterns.type, shape_of(patterns));
  copy(exec, patterns, own);
  return Rows::of(own);
}

template <class E>
void refuse_pattern(E const& exec, Problem const& problem, int start, int pattern) {
  Rows const patterns = problem.patterns;
  Index const column = find_first(
      exec, "kernos::match::find_fault", problem.window,
      KOKKOS_LAMBDA(Index d) { return !is_finite(patterns(pattern, static_cast<int>(d))); });
  throw DataError(
      concat("kernos::match: pattern ", pattern, " is not finite in column ", start + column));
}

/// Filters and refines the queries, a batch at a time. Returns whether any is left unresolved.
template <class E, class Element>
bool search(E const& exec, Searcher<E> const& searcher, Rounded<E, Element> const& patterns,
            QueryRange const& all, Answers const& answers) {
  using Table = Rounded<E, Element>;
  using Score = typename Table::Score;
  Problem const& problem = searcher.problem;
  int const pitch = bounds_pitch(searcher.tiles.count, problem.k);
  Index const bytes_per_query =
      Table::bytes_per_row(problem.window) + sizeof(QueryLimit) + pitch * sizeof(Score);
  Index const room = Index{Tuning<E>::batch_bytes} * (is_gpu<E> ? 1 : exec.concurrency());
  Index const fitting = max(room / bytes_per_query,
                            clamp<Index>((1 << 29) / bytes_per_query, 1, Tuning<E>::least_batch));
  Index const capacity = round_up(ceil_div(all.count, ceil_div(all.count, fitting)), Table::panel);

  Workspace memory;
  memory.expect(exec, "kernos::match::batch", capacity * bytes_per_query + slack);
  Batch<E, Element> batch{all,
                          take_rounded<E, Element>(exec, memory, 0, capacity, problem.window),
                          memory.take<QueryLimit>(exec, "kernos::match::limits", capacity),
                          memory.take<Score>(exec, "kernos::match::bounds", capacity * pitch),
                          pitch,
                          1};
  if (Format<Element>::is_half && capacity >= Tuning<E>::least_queries_for_threads &&
      problem.k == 1 && problem.window <= Table::step_columns &&
      problem.measure == MatchMeasure::squared_distance) {
    batch.query_stride = 1;
    batch.tile_stride = static_cast<int>(capacity);
  }
  int* const gave_up = Format<Element>::is_double
                           ? nullptr
                           : memory.take_filled<int>(exec, "kernos::match::gave_up", 1);
  for (QueryRange& range = batch.range; range.first < all.count; range.first += capacity) {
    batch.queries.count = range.count = min(capacity, all.count - range.first);
    batch.queries.padded = round_up(range.count, Table::panel);
    round_queries(exec, problem, searcher.frame, range, batch.queries, batch.limits);
    run_filter(exec, patterns, searcher.tiles, problem.window, batch);
    if constexpr (Format<Element>::is_half) {
      if (batch.is_by_tile())
        answer_clear_queries(exec, problem, patterns, searcher.tiles, batch, answers);
    }
    refine(exec, problem, patterns, searcher.shrinks, searcher.tiles, batch, answers, gave_up);
  }
  int left = 0;
  if (gave_up != nullptr) download(exec, gave_up, 1, &left);
  fence(exec, "kernos::match::search");
  return left != 0;
}

template <class E>
Vector<Index, E> unresolved_of(E const& exec, Index queries, int k, Answers answers) {
  return indices_where<Index>(
      exec, "kernos::match::unresolved", queries,
      KOKKOS_LAMBDA(Index i) { return answers.index[i * k] == unresolved; });
}

}  // namespace

template <class E>
Searcher<E> make_searcher(E const& exec, ArrayRef const& patterns, MatchOptions const& options,
                          Index queries) {
  Index const count = patterns.extent[0];
  int const window = options.end - options.start;
  Searcher<E> made;
  made.start = options.start;
  made.problem = {Rows::of(patterns).from_column(options.start), window, options.k,
                  options.measure};
  made.tiles = Tiles<E>::of(made.problem);
  Index const padded = made.tiles.padded_patterns();
  // In Fortran's order, measuring a pattern takes a cache line for each value.
  bool const scattered = patterns.stride[1] > 1 && 16 * queries * options.k > count;
  Index const copied =
      queries == any_queries || scattered ? count * window * size_of(patterns.type) : 0;
  Index const shrinks = options.measure == MatchMeasure::cosine ? count : 0;

  Workspace &kept = *(made.memory = std::make_shared<Workspace>()), spare;
  kept.expect(exec, "kernos::match::table",
              copied + padded * made.rounded.bytes_per_row(window) + shrinks * sizeof(double) +
                  Frame::bytes(window) + slack);
  spare.expect(exec, "kernos::match::preparing",
               Frame::sampled_rows * sizeof(double) * window + count * sizeof(std::uint32_t) +
                   bytes_of_dropping(count) + slack);
  if (copied > 0) made.problem.patterns = copy_of(exec, kept, patterns, made.problem);
  if (shrinks > 0) made.shrinks = kept.take<double>(exec, "kernos::match::shrinks", shrinks);
  made.frame = choose_frame(exec, kept, spare, made.problem);
  made.rounded = take_rounded<E, Narrow<E>>(exec, kept, count, padded, window);

  PatternNotes const notes{made.shrinks,
                           spare.take<std::uint32_t>(exec, "kernos::match::hashes", count),
                           spare.take_filled<int>(exec, "kernos::match::fault", 1, count)};
  round_patterns(exec, made.problem, made.frame, made.rounded, notes);
  int fault = 0;
  download(exec, notes.first_fault, 1, &fault);
  if (fault < count) refuse_pattern(exec, made.problem, options.start, fault);
  // Few queries gain less than the search for repeats costs.
  if (queries == any_queries || queries > 8)
    drop_duplicates(exec, spare, made.problem, notes.hash, made.rounded.bias);
  fence(exec, "kernos::match::make_searcher");

  // On a GPU, neighbouring threads would open different boxes.
  if constexpr (!is_gpu<E>) {
    if (queries == any_queries || queries >= many_queries)
      made.bvh = build_bvh(exec, made.problem, made.rounded.bias);
  }
  return made;
}

template <class E>
void find_nearest(E const& exec, Searcher<E> const& searcher, Rows const& queries,
                  Answers const& answers) {
  Problem const& problem = searcher.problem;
  QueryRange range{queries.from_column(searcher.start), nullptr, 0, queries.count};
  Vector<Index, E> left;
  auto const keep_unresolved = [&] {
    left = unresolved_of(exec, queries.count, problem.k, answers);
    range.chosen = left.data();
    range.count = length(left);
  };
  if constexpr (!is_gpu<E>) {
    if (searcher.bvh.nodes > 0 && range.count > 0) {
      search_bvh(exec, searcher.bvh, range.rows, answers);
      keep_unresolved();
    }
  }
  if (range.count == 0 || !search(exec, searcher, searcher.rounded, range, answers)) return;

  keep_unresolved();
  Workspace memory;
  auto const wide = take_rounded<E, double>(exec, memory, searcher.rounded.count,
                                            searcher.rounded.padded, problem.window);
  round_patterns(exec, problem, searcher.frame, wide, {.dropped = searcher.rounded.bias});
  search(exec, searcher, wide, range, answers);
}

#define KERNOS_INSTANTIATE(E)                                                                \
  template Searcher<E> make_searcher(E const&, ArrayRef const&, MatchOptions const&, Index); \
  template void find_nearest(E const&, Searcher<E> const&, Rows const&, Answers const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

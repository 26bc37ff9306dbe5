// The whole search, as steps that each answer the queries that they can: on a CPU the BVH or the
// favourites, then the filter in 16 bits, and last the filter in float64. Every step decides by the
// same float64 measure, so the answers do not depend on which one gave them.

#include "core/parallel/radix_sort.hpp"
#include "match/bounds.hpp"
#include "match/refine.hpp"
#include "match/searcher.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

/// Room for the first batch of the queries, and for any other.
template <class E, class Element>
Batch<E, Element> take_batch(E const& exec, Workspace& memory, Searcher<E> const& searcher,
                             QueryRange const& all, bool with_favourites = false) {
  using Table = Rounded<E, Element>;
  using Score = typename Table::Score;
  using T = Tuning<E>;
  Problem const& problem = searcher.problem;
  int const pitch = with_favourites ? 0 : bounds_pitch(searcher.tiles.count, problem.k);
  Index const bytes_per_query = Table::bytes_per_row(problem.window) + sizeof(QueryLimit) +
                                (with_favourites ? sizeof(Favourite) : pitch * sizeof(Score));
  Index const room = Index{T::batch_bytes} * (is_gpu<E> ? 1 : exec.concurrency());
  Index const fitting = max(room / bytes_per_query,
                            clamp<Index>(T::most_batch_bytes / bytes_per_query, 1, T::least_batch));
  Index const capacity = round_up(ceil_div(all.count, ceil_div(all.count, fitting)), Table::panel);

  memory.expect(exec, "kernos::match::batch", capacity * bytes_per_query + alignment_slack);
  Batch<E, Element> batch{all,
                          Table::take(exec, memory, 0, capacity, problem.window),
                          memory.take<QueryLimit>(exec, "kernos::match::limits", capacity),
                          memory.take<Score>(exec, "kernos::match::bounds", capacity * pitch),
                          pitch,
                          1};
  if (with_favourites)
    batch.favourites = memory.take<Favourite>(exec, "kernos::match::favourites", capacity);
  if (Format<Element>::is_half && capacity >= T::least_queries_for_threads && problem.k == 1 &&
      problem.window <= Table::step_columns && problem.measure == MatchMeasure::squared_distance) {
    batch.query_stride = 1;
    batch.tile_stride = static_cast<int>(capacity);
  }
  return batch;
}

/// Rounds and filters the queries, and calls finish(), a batch at a time.
template <class E, class Element, class Finish>
void filter_batches(E const& exec, Searcher<E> const& searcher, Rounded<E, Element> const& patterns,
                    Batch<E, Element>& batch, Finish const& finish) {
  Index const capacity = batch.queries.padded, count = batch.range.count;
  for (QueryRange& range = batch.range; range.first < count; range.first += capacity) {
    range.count = min(capacity, count - range.first);
    batch.queries.padded = round_up(range.count, patterns.panel);
    round_queries(exec, searcher.problem, searcher.frame, range, batch.queries, batch.limits);
    run_filter(exec, patterns, searcher.tiles, searcher.problem.window, batch);
    finish();
  }
}

template <class E, class Element>
void search(E const& exec, Searcher<E> const& searcher, Rounded<E, Element> const& patterns,
            QueryRange const& all, Answers const& answers, Deferral const& deferral) {
  Problem const& problem = searcher.problem;
  Workspace memory(Lifetime::call);
  auto batch = take_batch<E, Element>(exec, memory, searcher, all);
  batch.ranges = deferral.ranges;
  filter_batches(exec, searcher, patterns, batch, [&] {
    if constexpr (Format<Element>::is_half) {
      if (batch.is_by_tile())
        answer_clear_queries(exec, problem, patterns, searcher.tiles, batch, answers);
    }
    refine(exec, problem, patterns, searcher.shrinks, searcher.tiles, batch, answers, deferral);
  });
}

/// A CPU's short cuts. Returns false if none suits; else the others are marked as unresolved.
template <class E>
bool answer_easy_queries(E const& exec, Searcher<E> const& searcher, QueryRange const& all,
                         Answers const& answers) {
  using T = Tuning<E>;
  Problem const& problem = searcher.problem;
  if (searcher.bvh.nodes > 0) return search_bvh(exec, searcher.bvh, all.rows, answers), true;
  // The threads cannot share the patterns of a query.
  bool const fills_threads = all.count >= 32 * exec.concurrency() ||
                             (all.count > 2 && problem.patterns.count * problem.window <= 1 << 14);
  if (problem.k > 1 || problem.patterns.count > T::most_patterns_for_favourites ||
      searcher.frame.has_clusters || !fills_threads)
    return false;
  Workspace memory(Lifetime::call);
  auto batch = take_batch<E, Narrow<E>>(exec, memory, searcher, all, true);
  filter_batches(exec, searcher, searcher.rounded, batch,
                 [&] { answer_favourites(exec, problem, searcher.shrinks, batch, answers); });
  return true;
}

/// For `count` of the `queries`.
template <class E>
Deferral deferral_for(E const& exec, Workspace& memory, Searcher<E> const& searcher, Index queries,
                      Index count) {
  using T = Tuning<E>;
  auto const sharing = static_cast<float>(max<Index>(count, T::busy_queries));
  Index const to_round = searcher.wide.count > 0 ? 0 : searcher.rounded.count;
  memory.expect(exec, "kernos::match::deferral", queries * sizeof(TileRange) + alignment_slack);
  return {memory.take_filled<int>(exec, "kernos::match::deferred", 1),
          memory.take<TileRange>(exec, "kernos::match::ranges", queries),
          static_cast<float>(T::cost_of_rounding * to_round) / sharing,
          static_cast<float>(count) / sharing / T::cost_of_measuring};
}

template <class E>
Vector<Index, E> unresolved_of(E const& exec, Index queries, int k, Answers answers) {
  return indices_where<Index>(
      exec, "kernos::match::unresolved", queries,
      KOKKOS_LAMBDA(Index i) { return answers.index[i * k] == unresolved; });
}

/// So that the queries which share a block of the filter need the same tiles.
template <class E>
Vector<Index, E> sorted_by_range(E const& exec, Vector<Index, E> const& queries,
                                 TileRange const* ranges, int tiles) {
  char const* const name = "kernos::match::sort_queries";
  auto keys = allocate<std::uint32_t>(exec, name, length(queries));
  for_each(
      exec, name, Cheap{length(keys)},
      KOKKOS_LAMBDA(Index i) { keys(i) = ranges[queries(i)].begin / TileRange::multiple; });
  return gather(exec, name, queries,
                radix_sort(exec, keys, bit_width(tiles / TileRange::multiple)));
}

}  // namespace

template <class E>
void find_nearest(E const& exec, Searcher<E> const& searcher, Rows const& queries,
                  Answers const& answers) {
  QueryRange range{queries.from_column(searcher.start), nullptr, 0, queries.count};
  Vector<Index, E> left;
  if constexpr (!is_gpu<E>) {
    if (range.count > 0 && answer_easy_queries(exec, searcher, range, answers)) {
      left = unresolved_of(exec, queries.count, 1, answers);
      range = {range.rows, left.data(), 0, length(left)};
    }
  }
  if (range.count == 0) return;
  Workspace memory(Lifetime::call);
  Deferral const deferral = deferral_for(exec, memory, searcher, queries.count, range.count);
  search(exec, searcher, searcher.rounded, range, answers, deferral);
  int deferred = 0;
  download(exec, deferral.happened, 1, &deferred);
  if (deferred == 0) return;

  left = unresolved_of(exec, queries.count, searcher.problem.k, answers);
  if (searcher.problem.original != nullptr && length(left) < Index{1} << 32)
    left = sorted_by_range(exec, left, deferral.ranges, searcher.tiles.count);
  search(exec, searcher,
         searcher.wide.count > 0 ? searcher.wide : round_to_float64(exec, memory, searcher),
         {range.rows, left.data(), 0, length(left)}, answers, deferral);
  fence(exec, "kernos::match::find_nearest");
}

#define KERNOS_INSTANTIATE(E) \
  template void find_nearest(E const&, Searcher<E> const&, Rows const&, Answers const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

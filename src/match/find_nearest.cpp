// The whole search. On a CPU the BVH answers the queries that it can. The rest go through the
// filter in batches, and are then refined in float64: within the best tile if the runner-up's score
// is beyond the margin, and otherwise over the whole table, by a team for each such ambiguous
// query.
//
// A pattern is skipped only if its score exceeds another pattern's by more than the margin, so
// neither the nearest pattern nor one tied with it is ever skipped. Each thread visits its patterns
// in rising order and a team takes the lowest index among equals, so ties go to the lowest index.
// An atomic counter lists the ambiguous queries in any order, which is harmless because each writes
// only its own result.

#include "core/parallel/team.hpp"
#include "match/filter.hpp"
#include "match/searcher.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

constexpr std::int32_t no_pattern = std::numeric_limits<std::int32_t>::max();

struct Nearest {
  double distance = infinity;
  std::int32_t index = no_pattern;
  float least_score = static_cast<float>(infinity);
};

template <class E>
struct Refine {
  using Batch = QueryBatch<E>;
  static constexpr int threads = Tuning<E>::refine_threads;
  using Workers = Team<E, threads>;

  PatternTable<E> table;
  Queries<E> queries;
  Vector<Index, E> chosen;  // if not empty, only these queries are searched
  Batch batch;
  Vector<std::int32_t, E> index;
  Vector<double, E> distance;
  Vector<std::int32_t, E>
      ambiguous;  // their count, then the queries that the best tile leaves ambiguous

  KOKKOS_FUNCTION Index query_of(Index i) const {
    return chosen.data() ? chosen(batch.first + i) : batch.first + i;
  }

  /// Centres and scales a query. Its scores stay infinite, and so ambiguous, unless the filter
  /// runs.
  KOKKOS_FUNCTION void prepare(Index i) const {
    double norm2 = 0;
    bool finite = true;
    for (int d = 0; d < table.terms; ++d) {
      double value = 0;
      if (i < batch.count && d < table.window) {
        double const given = queries(query_of(i), table.start + d);
        finite &= is_finite(given);
        value = table.normalised(given, d);
      }
      batch.values_of(i)[Index{d} * Batch::group] = static_cast<float>(value);
      norm2 += square(value);
    }
    auto const unknown = static_cast<float>(infinity);
    batch.best_two(i) =
        BestTwoScores{unknown, unknown, 0,
                      finite ? table.margin(std::sqrt(norm2)) : static_cast<float>(not_a_number)};
    if (i == 0) ambiguous(0) = 0;
  }

  /// Scores a tile again, and measures the patterns that come within the margin of the least score.
  KOKKOS_FORCEINLINE_FUNCTION void search_tile(Index i, Index tile, float margin,
                                               Nearest& nearest) const {
    constexpr int W = simd_width<float, E>, vectors = tile_patterns / W;
    using Row = Packet<float, tile_patterns>;
    auto const* const rows =
        reinterpret_cast<Row const*>(&table.filter(tile * table.tile_floats()));
    Row scores = rows[table.terms];
    for (int d = 0; d < table.terms; ++d) {
      auto const value = broadcast<Lanes<float, W>>(batch.values_of(i)[Index{d} * Batch::group]);
      std::conditional_t<is_gpu<E>, Row, Row const&> const factors = rows[d];
      KERNOS_UNROLL
      for (int v = 0; v < vectors; ++v) {
        store(scores.at + v * W,
              multiply_add(value, load<W>(factors.at + v * W), load<W>(scores.at + v * W)));
      }
    }
    float const limit = nearest.least_score + margin;
    unsigned close = 0;
    KERNOS_UNROLL
    for (int p = 0; p < tile_patterns; ++p) close |= unsigned{!(scores.at[p] > limit)} << p;
    if (close == 0) return;
    KERNOS_UNROLL
    for (int p = 0; p < tile_patterns; ++p)
      nearest.least_score = min(scores.at[p], nearest.least_score);
    for (; close != 0; close &= close - 1) {
      Index const pattern = tile * tile_patterns + countr_zero(close);
      if (pattern >= table.count) return;
      double const d2 = table.exact_distance(
          pattern, [&](int d) { return queries(query_of(i), table.start + d); });
      if (d2 < nearest.distance || nearest.index == no_pattern) {
        nearest.distance = d2;
        nearest.index = static_cast<std::int32_t>(pattern);
      }
    }
  }

  KOKKOS_FUNCTION void put(Index i, std::int32_t pattern, double d2) const {
    index(query_of(i)) = pattern;
    if (distance.data()) distance(query_of(i)) = d2;
  }

  KOKKOS_FUNCTION void search_best_tile(Index i) const {
    BestTwoScores const best = batch.best_two(i);
    if (is_nan(best.margin)) return put(i, -1, not_a_number);
    if (best.runner_up > best.least + best.margin) {
      Nearest nearest{infinity, no_pattern, best.least};
      search_tile(i, best.tile, best.margin, nearest);
      if (nearest.distance < infinity) return put(i, nearest.index, nearest.distance);
    }
    ambiguous(1 + Kokkos::atomic_fetch_add(&ambiguous(0), 1)) = static_cast<std::int32_t>(i);
  }

  /// A team shares the whole table for one ambiguous query.
  KOKKOS_FUNCTION void search_all(Workers& team) const {
    Index const i = ambiguous(1 + team.item());
    BestTwoScores const best = batch.best_two(i);
    Nearest nearest{infinity, no_pattern, best.least};
    team.each(table.tiles, [&](Index tile) { search_tile(i, tile, best.margin, nearest); });
    double const least = team.min(nearest.distance);
    std::int32_t const first = team.min(nearest.distance == least ? nearest.index : no_pattern);
    // If even the least distance overflows, all are tied.
    if (team.leader()) put(i, least < infinity ? first : 0, least);
  }
};

template <class E>
void filter_and_refine(E const& exec, PatternTable<E> const& table, Queries<E> const& queries,
                       Vector<Index, E> const& chosen, Vector<std::int32_t, E> const& index,
                       Vector<double, E> const& distance) {
  Index const count = chosen.data() ? length(chosen) : queries.count;
  using Batch = QueryBatch<E>;
  using Workers = typename Refine<E>::Workers;
  constexpr Index batch_floats = Tuning<E>::batch_floats;
  Index const capacity = round_up(min(count, 1 + batch_floats / (table.terms + 5)), Batch::group);
  Refine<E> refine{table,
                   queries,
                   chosen,
                   Batch{0, 0, table.terms,
                         allocate<float>(exec, "kernos::match::queries", capacity * table.terms),
                         allocate<BestTwoScores>(exec, "kernos::match::best_two", capacity)},
                   index,
                   distance,
                   allocate<std::int32_t>(exec, "kernos::match::ambiguous", 1 + capacity)};

  for (Batch& batch = refine.batch; batch.first < count; batch.first += capacity) {
    batch.count = min(capacity, count - batch.first);
    for_each(
        exec, "kernos::match::prepare", round_up(batch.count, Batch::group),
        KOKKOS_LAMBDA(Index i) { refine.prepare(i); });
    if (batch.count >= Tuning<E>::least_filtered_queries) run_filter(exec, table, batch);
    for_each(
        exec, "kernos::match::search_best_tile", batch.count,
        KOKKOS_LAMBDA(Index i) { refine.search_best_tile(i); });
    for_each_team<Refine<E>::threads>(
        exec, "kernos::match::search_all", read_element(exec, refine.ambiguous, 0), 0,
        KOKKOS_LAMBDA(Workers & team) { refine.search_all(team); });
  }
  fence(exec, "kernos::match::find_nearest");
}

}  // namespace

template <class E>
Searcher<E> make_searcher(E const& exec, ArrayRef const& patterns, int start, int end,
                          [[maybe_unused]] Index queries) {
  Searcher<E> searcher{make_table(exec, patterns, start, end), {}};
  // On a GPU, neighbouring threads would open different boxes.
  if constexpr (!is_gpu<E>) {
    if (queries >= many_queries) searcher.bvh = build_bvh(exec, searcher.table);
  }
  return searcher;
}

template <class E>
void find_nearest(E const& exec, Searcher<E> const& searcher, Queries<E> const& queries,
                  Vector<std::int32_t, E> const& index, Vector<double, E> const& distance) {
  auto const is_left = KOKKOS_LAMBDA(Index i) { return index(i) == unresolved; };
  Vector<Index, E> left;
  if (searcher.bvh.nodes > 0 && queries.count > 0) {
    if constexpr (!is_gpu<E>)
      search_bvh(exec, searcher.bvh, searcher.table, queries, index.data(), distance.data());
    left = indices_where<Index>(exec, "kernos::match::unresolved", queries.count, is_left);
    if (length(left) == 0) return;
  }
  filter_and_refine(exec, searcher.table, queries, left, index, distance);
}

#define KERNOS_INSTANTIATE(E)                                                     \
  template Searcher<E> make_searcher(E const&, ArrayRef const&, int, int, Index); \
  template void find_nearest(E const&, Searcher<E> const&, Queries<E> const&,     \
                             Vector<std::int32_t, E> const&, Vector<double, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

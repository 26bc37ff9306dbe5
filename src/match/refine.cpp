// Decides among the patterns that the filter's lower bounds leave, with a sub-group for each query.
//
// The first pass takes k or a few more of the tiles with the least bounds, scores their patterns
// again one by one, and measures the most promising of each. The k-th best cost then limits the
// search: the second pass measures every other pattern whose bound is within it, and the limit
// falls as it goes. A pattern is skipped only if its bound shows that it costs more than k others,
// so neither the best patterns nor any tied with them are ever skipped.

#include "match/refine.hpp"

#include "core/arch/racing.hpp"
#include "core/parallel/team.hpp"
#include "match/best_patterns.hpp"
#include "match/bounds.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

template <class E, class Element>
struct Refine {
  using Score = typename Format<Element>::Score;
  using Best = BestPatterns<E>;
  using Group = typename Best::Group;
  using QueryBounds = Bounds<E, Score>;
  static constexpr int threads = Tuning<E>::refine_threads, groups = threads / Group::size;
  static constexpr bool may_defer = !Format<Element>::is_double;
  static constexpr auto unbounded = QueryBounds::unbounded;

  struct Scratch {
    typename Best::Scratch best;
    Score scores[Tiles<E>::most_size];  // of a tile's patterns
  };

  Problem problem;
  Rounded<E, Element> patterns;
  double const* shrinks;
  Tiles<E> tiles;
  Batch<E, Element> batch;
  Answers answers;
  Deferral deferral;
  Index queries_per_group;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Team<E, threads>& team) const {
    Group const group(team.rank());
    int const own = team.rank() / Group::size;
    Scratch& scratch = team.template scratch<Scratch>(groups)[own];
    auto* const list = team.template scratch<Candidate>(0) + own * Best::list_size(problem.k);
    Index const first = (team.item() * groups + own) * queries_per_group;
    Index const end = min(first + queries_per_group, batch.range.count);
    for (Index done = first; done < end; done += Group::size) {
      Index const i = done + group.lane();
      bool const open =
          i < end && (!batch.is_by_tile() || answers.index[batch.range.number(i)] == unresolved);
      for (unsigned lanes = group.ballot(open); lanes != 0; lanes &= lanes - 1)
        answer(group, scratch, list, done + countr_zero(lanes));
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void answer(Group group, Scratch& scratch, Candidate* list,
                                          Index i) const {
    QueryLimit const limit = batch.limits[i];
    Index const query = batch.range.number(i);
    Best best(group, scratch.best, list, problem, batch.range.rows, query, {limit.shrink, shrinks},
              answers);
    TileRange range = may_defer ? TileRange{0, tiles.count} : batch.ranges[query];
    if (is_nan(limit.offset)) {
      best.answer_with([](int) { return Candidate{not_a_number, -1}; });
    } else if (limit.gain == 0) {
      best.answer_with([](int place) { return Candidate{0, place}; });
    } else if ((!may_defer || limit.offset < infinity) && search(group, scratch, i, range, best)) {
      best.finish();
    } else {
      group.barrier();
      best.answer_with([](int) { return Candidate{0, unresolved}; });
      if (group.leader()) deferral.ranges[query] = range;
      racing_store(deferral.happened, 1);
    }
  }

  /// Returns false if it defers the query, and may then have narrowed its range.
  KOKKOS_FORCEINLINE_FUNCTION bool search(Group group, Scratch& scratch, Index i, TileRange& range,
                                          Best& best) const {
    int const first_tile = may_defer ? 0 : range.begin;
    QueryBounds const bounds{group, batch.bounds + i * batch.query_stride + first_tile,
                             batch.tile_stride, range.end - first_tile};
    bounds.pad();
    // The tiles of the first pass are those within `seed`, or for k of 1 `only` the first of them.
    auto const [seed, only, runner_up] =
        problem.k == 1 ? bounds.least_two()
                       : typename QueryBounds::LeastTwo{bounds.kth_least(problem.k), -1, 0};
    Score limit = unbounded, skipped = unbounded;  // the least bound that the first pass left
    float work = 0;                                // in patterns measured

    for (int pass = 0; pass < 2; ++pass) {
      bool const opens_more = pass == 1 && (only >= 0 ? runner_up <= limit : seed < limit);
      if (pass == 1 && !opens_more && skipped > limit) break;
      if (may_defer && opens_more && is_too_many(bounds, limit, range)) return false;
      int tile = -1, lone = opens_more ? -1 : only;
      typename QueryBounds::Scan scan{lone >= 0 ? bounds.count : 0};
      // One loop, with one call of measure(), since a GPU inlines it.
      for (std::uint64_t wanted = 0;;) {
        if (wanted == 0) {
          // Tiles of the first pass have nothing more to give once the limit is below `skipped`.
          Score const floor = pass == 1 && only < 0 && skipped > limit ? seed : Score(not_a_number);
          tile = lone >= 0 ? lone
                           : bounds.next_tile(floor, pass == 0 ? min(seed, limit) : limit, scan);
          lone = -1;
          if (tile >= 0) {
            Score const bound = bounds[tile];
            bool const seen = pass == 1 && (only >= 0 ? tile == only : bound <= seed);
            if (seen && skipped > limit) continue;
            tile += first_tile;
            Score const measured = max(Score{seed}, score_tile(group, scratch, i, tile, bound));
            wanted = patterns_where(group, scratch, tile, [&](Score score) {
              if (pass == 0) skipped = score > measured ? min(skipped, score) : skipped;
              return pass == 0 ? score <= measured : score <= limit && !(seen && score <= measured);
            });
            if (pass == 0) skipped = group.min(skipped);
            work += static_cast<float>(popcount(wanted) - 1) + work_of_tile();
            if (may_defer && work > budget(range.end - range.begin)) return false;
          }
        }
        bool full = tile < 0;
        for (; wanted != 0 && !full; wanted &= wanted - 1)
          full = best.add(tiles.pattern(tile, countr_zero(wanted)));
        if (!full) continue;
        best.measure();
        if (tile < 0) best.settle();
        limit = batch.limits[i].template for_cost<Score>(best.worst_cost(), problem.window);
        if (tile < 0) break;
      }
    }
    return true;
  }

  /// Of scoring it, and measuring one of its patterns.
  KOKKOS_FORCEINLINE_FUNCTION float work_of_tile() const {
    return 1 + static_cast<float>(tiles.size) / 4;
  }

  /// Beyond this much work, the filter in float64 over that many tiles is the faster.
  KOKKOS_FORCEINLINE_FUNCTION float budget(int count) const {
    return deferral.fixed_cost +
           deferral.cost_per_pattern * static_cast<float>(count * tiles.size) +
           (4.0F * problem.k + 16) * work_of_tile();
  }

  /// Whether the tiles within the limit are past the budget. If they are many, it finds their
  /// range.
  KOKKOS_FORCEINLINE_FUNCTION bool is_too_many(QueryBounds const& bounds, Score limit,
                                               TileRange& range) const {
    float const work = static_cast<float>(bounds.count_within(limit)) * work_of_tile();
    // Sorted patterns fill their tiles with candidates.
    float const most = problem.original != nullptr ? 4 * work : work;
    if (most <= budget(0)) return false;
    range = bounds.range_within(limit);
    return work > budget(range.end - range.begin);
  }

  /// Puts the bounds of a tile's patterns into the scratch memory, and returns the least.
  KOKKOS_FORCEINLINE_FUNCTION Score score_tile(Group group, Scratch& scratch, Index query, int tile,
                                               Score bound) const {
    if (tiles.size == 1) return scratch.scores[0] = bound;
    Score least = unbounded;
    int const sharing = max(1, Group::size >> countr_zero(unsigned(tiles.size)));
    int const shift = countr_zero(unsigned(sharing)), part = group.lane() & (sharing - 1);
    group.barrier();
    group.each(tiles.size * sharing, [&](int item) {
      int const pattern = tiles.pattern(tile, item >> shift);
      Score const score =
          patterns.bias[pattern] + group.sum(product(query, pattern, part, sharing), sharing);
      if (part == 0) scratch.scores[item >> shift] = score;
      least = min(least, score);
    });
    group.barrier();
    return group.min(least);
  }

  /// One of `parts` shares of the rounded rows' product.
  KOKKOS_FORCEINLINE_FUNCTION Score product(Index query, int pattern, [[maybe_unused]] int part,
                                            [[maybe_unused]] int parts) const {
    if constexpr (is_gpu<E>) {
      Score sum = 0;
      for (int step = part; step < patterns.pitch / patterns.step_columns; step += parts)
        sum = patterns.add_step(batch.queries.step_of_query(query, step), pattern, step, sum);
      return sum;
    } else {
      return patterns.product(batch.queries, query, pattern);
    }
  }

  /// A bit for each of the scored tile's patterns that exists and passes the test.
  template <class Test>
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t patterns_where(Group group, Scratch const& scratch,
                                                           int tile, Test const& test) const {
    std::uint64_t bits = 0;
    for (int first = 0; first < tiles.size; first += Group::size) {
      int const i = first + group.lane();
      bool const exists = i < tiles.size && tiles.pattern(tile, i) < patterns.count;
      bits |= std::uint64_t{group.ballot(exists && test(scratch.scores[i]))} << first;
    }
    return bits;
  }
};

}  // namespace

template <class E, class Element>
void refine(E const& exec, Problem const& problem, Rounded<E, Element> const& patterns,
            double const* shrinks, Tiles<E> const& tiles, Batch<E, Element> const& batch,
            Answers const& answers, Deferral const& deferral) {
  using Kernel = Refine<E, Element>;
  Index const count = batch.range.count;
  Index const steps = tiles.count / 8 + Index{problem.k} * problem.window * (2 + tiles.size / 8);
  Index const per_group = batch.is_by_tile() ? 32
                          : is_gpu<E>        ? clamp<Index>(count >> 15, 1, 4)
                                             : clamp<Index>((1 << 14) / steps, 1, 64);
  for_each_team<Kernel::threads>(
      exec, "kernos::match::refine",
      Cheap{ceil_div(count, per_group * Kernel::groups), steps * per_group},
      scratch_bytes<typename Kernel::Scratch>(Kernel::groups) +
          scratch_bytes<Candidate>(Kernel::groups * Kernel::Best::list_size(problem.k)),
      Kernel{problem, patterns, shrinks, tiles, batch, answers, deferral, per_group});
}

#define KERNOS_INSTANTIATE_FOR(E, Element)                                                  \
  template void refine(E const&, Problem const&, Rounded<E, Element> const&, double const*, \
                       Tiles<E> const&, Batch<E, Element> const&, Answers const&,           \
                       Deferral const&);
#define KERNOS_INSTANTIATE(E) KERNOS_INSTANTIATE_FOR(E, Narrow<E>) KERNOS_INSTANTIATE_FOR(E, double)
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

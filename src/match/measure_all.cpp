// A CPU measures every pair, in float64, where rounding the rows and refining would cost more: for
// few queries, for very few patterns, or for a k that takes a large share of them.
//
// A piece of work is a block of queries and a span of patterns. Each SIMD lane has a pattern, and
// the spans' best are merged at the end.

#include <atomic>

#include "core/parallel/team.hpp"
#include "match/candidates.hpp"
#include "match/measures.hpp"
#include "match/searcher.hpp"

namespace kernos::detail::match {
namespace {

template <class E>
struct MeasureAll {
  static constexpr int W = simd_width<double, E>, vectors = 4, rows = vectors * W;
  static constexpr int together = W >= 8 ? 4 : 2, block = 32, chunk = 64;
  using Real = Lanes<double, W>;
  using Sums = MeasureSums<W>;

  Problem problem;
  Rows queries;
  Index blocks, span;
  Answers answers;
  Candidate* of_spans;  // [query, span, k], if there are several
  std::atomic<bool>* gave_up;

  /// Of a block of queries and `rows` patterns.
  struct Tile {
    double columns[vectors][chunk * W];
    Real terms[block][vectors], squares[vectors];
  };

  Index spans() const { return ceil_div(problem.patterns.count, span); }
  Index held() const { return round_up(min<Index>(block, queries.count), together); }

  std::size_t bytes() const {
    return scratch_bytes<Tile>(1) + scratch_bytes<double>(held() * problem.window) +
           scratch_bytes<CandidateBuffer>(held()) +
           scratch_bytes<Candidate>(held() * CandidateBuffer::room_for(problem.k));
  }

  void operator()(Team<E, 1>& team) const {
    Index const first = team.item() % blocks * block, place = team.item() / blocks;
    auto const count = static_cast<int>(min<Index>(block, queries.count - first));
    Tile& tile = *team.template scratch<Tile>(1);
    auto* const own = team.template scratch<double>(held() * problem.window);
    auto* const best = team.template scratch<CandidateBuffer>(held());
    auto* const room = team.template scratch<Candidate>(0);
    double squares[block];
    for (Index q = 0; q < round_up(count, together); ++q) {
      double* const values = own + q * problem.window;
      queries.read(first + min<Index>(q, count - 1), 0, problem.window, values);
      best[q] = {room + q * CandidateBuffer::room_for(problem.k), problem.k};
    }
    for (Index q = 0; q < count; ++q) {
      MeasureSums<1> sums;
      for (int d = 0; d < problem.window; ++d)
        sums.add(product, own[q * problem.window + d], own[q * problem.window + d]);
      squares[q] = sums.terms;
      if (!is_finite(sums.terms) || (is_cosine() && sums.terms == 0)) return gave_up->store(true);
    }

    Index const end = min((place + 1) * span, problem.patterns.count);
    for (Index pattern = place * span; pattern < end; pattern += rows) {
      if (!add_up(tile, own, count, pattern, end)) return gave_up->store(true);
      for (int q = 0; q < count; ++q) offer(tile, q, squares[q], pattern, end, best[q]);
    }
    for (int q = 0; q < count; ++q) {
      best[q].settle();
      if (of_spans == nullptr) {
        answer(first + q, best[q]);
      } else {
        Candidate* const to = of_spans + ((first + q) * spans() + place) * problem.k;
        std::fill(std::copy_n(best[q].at, best[q].size, to), to + problem.k, Candidate{});
      }
    }
  }

  void merge(Index query, Candidate* room) const {
    CandidateBuffer best{room, problem.k};
    Index const all = spans() * problem.k;
    for (Index i = 0; i < all; ++i) best.offer(of_spans[query * all + i]);
    best.settle();
    answer(query, best);
  }

 private:
  static constexpr MeasureTag<MatchMeasure::inner_product> product{};

  bool is_cosine() const { return problem.measure == MatchMeasure::cosine; }

  /// Returns false if a pattern's squares are not finite.
  bool add_up(Tile& tile, double const* own, int count, Index first, Index end) const {
    Index numbers[vectors][W];
    for (int i = 0; i < rows; ++i) numbers[i / W][i % W] = min(first + i, end - 1);
    Index const ahead = problem.patterns.has_adjacent_rows() ? rows : chunk;
    Sums squares[vectors];
    for (int column = 0; column < problem.window; column += chunk) {
      int const n = min(chunk, problem.window - column);
      for (int v = 0; v < vectors; ++v)
        problem.patterns.read_columns(numbers[v], column, n, ahead, tile.columns[v]);
      for (Index d = 0; d < n; ++d) {
        KERNOS_UNROLL
        for (int v = 0; v < vectors; ++v) {
          Real const values = load<W>(tile.columns[v] + d * W);
          squares[v].add(product, values, values);
        }
      }
      for (Index q = 0; q < count; q += together) {
        double const* const some = own + q * problem.window + column;
        problem.measure == MatchMeasure::squared_distance
            ? add_chunk(MeasureTag<MatchMeasure::squared_distance>{}, tile, q, some, column, n)
            : add_chunk(product, tile, q, some, column, n);
      }
    }
    bool is_sound = true;
    for (int v = 0; v < vectors; ++v) {
      tile.squares[v] = squares[v].terms;
      is_sound &= !any(!(squares[v].terms < infinity));
    }
    return is_sound;
  }

  template <class Measure>
  [[gnu::noinline]] void add_chunk(Measure measure, Tile& tile, Index first, double const* own,
                                   int column, int n) const {
    Sums sums[together * vectors];
    KERNOS_UNROLL
    for (int i = 0; i < together * vectors; ++i)
      sums[i].terms = column > 0 ? tile.terms[first + i / vectors][i % vectors] : Real{};
    for (Index d = 0, pitch = problem.window; d < n; ++d) {
      KERNOS_UNROLL
      for (int i = 0; i < together * vectors; ++i) {
        sums[i].add(measure, broadcast<Real>(own[i / vectors * pitch + d]),
                    load<W>(tile.columns[i % vectors] + d * W));
      }
    }
    KERNOS_UNROLL
    for (int i = 0; i < together * vectors; ++i)
      tile.terms[first + i / vectors][i % vectors] = sums[i].terms;
  }

  void offer(Tile const& tile, int q, double query_squares, Index first, Index end,
             CandidateBuffer& best) const {
    double costs[rows];
    std::uint64_t within = 0;
    bool const loses_ties = problem.original == nullptr && best.worst.index < first;
    for (int v = 0; v < vectors; ++v) {
      Sums const sums{.terms = tile.terms[q][v],
                      .query_squares = broadcast<Real>(query_squares),
                      .pattern_squares = tile.squares[v]};
      Real const cost = sums.cost(problem.measure);
      store(costs + v * W, cost);
      auto const beats = loses_ties ? cost < best.worst.cost : cost <= best.worst.cost;
      within |= std::uint64_t{lane_bits(beats)} << v * W;
    }
    within &= ~(~std::uint64_t{0} << min<Index>(rows, end - first));
    for (; within != 0; within &= within - 1)
      best.offer({costs[countr_zero(within)], problem.index_of(first + countr_zero(within))});
  }

  void answer(Index query, CandidateBuffer const& best) const {
    for (int i = 0; i < problem.k; ++i) {
      answers.index[query * problem.k + i] = best.at[i].index;
      if (answers.distance != nullptr)
        answers.distance[query * problem.k + i] = measure_of_cost(problem.measure, best.at[i].cost);
    }
  }
};

/// The cosine of float64 needs the shrinks that rounding finds.
template <class E>
bool suits(Problem const& problem, Rows const& queries, bool is_rounded) {
  using T = Tuning<E>;
  bool const has_doubles =
      problem.patterns.type == ScalarType::f64 || queries.type == ScalarType::f64;
  if (queries.count == 0 || problem.k > T::longest_sorted_list || problem.window > 1 << 13 ||
      (problem.measure == MatchMeasure::cosine && has_doubles))
    return false;
  auto const n = static_cast<double>(problem.patterns.count),
             m = static_cast<double>(queries.count);
  double const per_pair = problem.measure == MatchMeasure::squared_distance ? 1.5 : 1;
  return n * (per_pair * m + T::pairs_for_reading) <=
         T::pairs_for_rounding * (m + (is_rounded ? 0 : n)) +
             T::pairs_for_refining * m * problem.k + T::terms_for_starting / (problem.window + 8.0);
}

}  // namespace

template <class E>
bool measure_all(E const& exec, Problem const& problem, Rows const& queries, Answers const& answers,
                 bool is_rounded) {
  using Kernel = MeasureAll<E>;
  if (!suits<E>(problem, queries, is_rounded)) return false;
  char const* const name = "kernos::match::measure_all";
  Index const count = problem.patterns.count, blocks = ceil_div(queries.count, Kernel::block);
  Index const steps =
      count * (problem.window + 8) * min<Index>(queries.count + 4, Kernel::block) / 16;
  Index const pieces = Cheap{blocks, steps}.are_few() ? 1 : exec.concurrency();
  std::atomic<bool> gave_up = false;
  Kernel kernel{
      problem, queries, blocks,  round_up(ceil_div(count, ceil_div(pieces, blocks)), Kernel::rows),
      answers, nullptr, &gave_up};
  Index const spans = kernel.spans();
  Workspace memory(Lifetime::call);
  if (spans > 1)
    kernel.of_spans = memory.take<Candidate>(exec, name, queries.count * spans * problem.k);
  for_each_team<1>(exec, name, Cheap{blocks * spans, steps / spans}, kernel.bytes(), kernel);
  if (spans > 1 && !gave_up) {
    for_each_team<1>(
        exec, name, Cheap{queries.count, 4 * spans * problem.k},
        scratch_bytes<Candidate>(CandidateBuffer::room_for(problem.k)),
        [&](Team<E, 1>& team) { kernel.merge(team.item(), team.template scratch<Candidate>(0)); });
  }
  fence(exec, name);
  return !gave_up;
}

#define KERNOS_INSTANTIATE(E) \
  template bool measure_all(E const&, Problem const&, Rows const&, Answers const&, bool);
KERNOS_FOR_EACH_CPU_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

// The filter: a tiled matrix product of the rounded queries and patterns, which keeps the least
// bound of each tile. A piece of work is a block of queries and a span of patterns, so that few
// queries fill the processor as well as many. Only the innermost loops differ: a GPU uses its
// matrix units, and a CPU has a query in each SIMD lane.

#include "match/filter.hpp"

#include <bit>
#include <tuple>

#include "core/parallel/team.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

constexpr int cpu_patterns_together = KERNOS_SIMD_BYTES == 64 ? 8 : 4;

template <class E, class Element>
struct Operands {
  Rounded<E, Element> patterns;
  Batch<E, Element> batch;
  int tile_size, window;
  Index block = 0, span = 0;  // the queries and patterns of a piece

  Index pieces() const { return blocks() * spans(); }
  KOKKOS_FUNCTION int blocks() const {
    return static_cast<int>(ceil_div(batch.range.count, block));
  }
  KOKKOS_FUNCTION int spans() const { return static_cast<int>(ceil_div(patterns.padded, span)); }

  /// Narrows [begin, end) to the patterns that any of n queries needs.
  template <class Group>
  KOKKOS_FORCEINLINE_FUNCTION void narrow(Group group, Index query, int n, Index& begin,
                                          Index& end) const {
    if (!Format<Element>::is_double) return;
    TileRange all{std::numeric_limits<int>::max(), 0};
    group.each(min<Index>(n, batch.range.count - query), [&](Index i) {
      TileRange const own = batch.ranges[batch.range.number(query + i)];
      all = {min(all.begin, own.begin), max(all.end, own.end)};
    });
    begin = max(begin, Index{group.min(all.begin)} * tile_size);
    end = min(end, Index{group.max(all.end)} * tile_size);
  }

  /// Cuts the patterns into spans of about `wanted`, or less if that would give too few pieces.
  void divide(Index wanted, Index multiple, Index least_pieces) {
    Index const parts = max(ceil_div(patterns.padded, wanted), ceil_div(least_pieces, blocks()));
    span = round_up(ceil_div(patterns.padded, parts), multiple);
  }
};

/// Each sub-group multiplies R blocks of queries by a panel of patterns at a time, in its
/// registers. It reads the fragments straight from the cache, which the team's sub-groups share, so
/// it needs no barrier. `Short` is for a window of one step, and tiles that span whole panels.
template <class E, class Element, bool Short>
struct OnMatrixUnits : Operands<E, Element> {
  using Score = typename Format<Element>::Score;
  using Part = Fragment<Element>;
  using Pair = FragmentPair<Element>;
  using Table = Rounded<E, Element>;
  static constexpr int threads = Tuning<E>::filter_threads, groups = threads / 32;
  static constexpr int panel = Table::panel, step_parts = panel * fragments_per_row;
  static constexpr int R = 32 / sizeof(Score), C = panel / block_rows, rows = R * block_rows;
  // Pieces that run at the same time share this many blocks, and so the second-level cache.
  static constexpr int blocks_together = 16;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Team<E, threads>& team) const {
    SubGroup<32> const lanes(team.rank());
    int const blocks = this->blocks(), spans = this->spans();
    auto const piece = static_cast<int>(team.item()), across = static_cast<int>(this->block) / rows;
    int const first_block = piece / (blocks_together * spans) * blocks_together;
    int const band = min(blocks_together, blocks - first_block), rest = piece - first_block * spans;
    int const group = team.rank() / 32, own = static_cast<int>(this->span) / (groups / across);
    int const query = ((first_block + rest % band) * across + group % across) * rows;
    Index begin = rest / band * this->span + group / across * own;
    Index end = min(begin + own, this->patterns.padded);
    if (query >= this->batch.range.count) return;
    this->narrow(lanes, query, rows, begin, end);
    score(lanes, query, begin, end);
  }

  template <class T, int N>
  KOKKOS_FORCEINLINE_FUNCTION static void fetch(T const* from, T (&to)[N]) {
    KERNOS_UNROLL
    for (int i = 0; i < N; ++i) to[i] = from[i * 32];
  }

  KOKKOS_FORCEINLINE_FUNCTION void score(SubGroup<32> const& lanes, int query, Index begin,
                                         Index end) const {
    Table const& patterns = this->patterns;
    int const lane = lanes.lane(), steps = patterns.pitch / Table::step_columns;
    int const query_stride = this->batch.query_stride, tile_stride = this->batch.tile_stride,
              tile_size = this->tile_size;
    auto const* const left = reinterpret_cast<Pair*>(this->batch.queries.at(query, 0)) + lane;
    auto const* right = reinterpret_cast<Part*>(patterns.at(begin, 0)) + lane;
    auto const* biases = reinterpret_cast<Packet<Score, 2>*>(patterns.bias + begin) + lane % 4;
    Score* out = this->batch.bounds + Index{query + lane / 4} * query_stride +
                 (begin / tile_size + lane % 4) * tile_stride;
    if (begin >= end) return;

    Score least[R];
    for (Score& bound : least) bound = static_cast<Score>(infinity);
    Pair a[R / 2];
    Part b[C];
    fetch(left, a);
    fetch(right, b);
    Packet<Score, 2> bias[C];
    auto const fetch_biases = [&] {
      KERNOS_UNROLL
      for (int c = 0; c < C; ++c) bias[c] = biases[c * fragments_per_row];
      biases += panel / 2;
    };
    fetch_biases();
    int seen = 0;  // of the current tile's patterns
    for (auto panels = static_cast<int>((end - begin) / panel); panels > 0; --panels) {
      Score sums[R][C][2];
      KERNOS_UNROLL
      for (int i = 0; i < 2 * R * C; ++i)
        sums[i / 2 % R][i / 2 / R][i % 2] = bias[i / 2 / R].at[i % 2];
      if constexpr (Short) fetch_biases();
      // The next step's fragments are on their way during each product. Panels follow each other,
      // and the table has a spare step and spare biases after its last.
      for (int step = 1; step <= (Short ? 1 : steps); ++step) {
        Pair next_a[R / 2];
        Part next_b[C];
        if constexpr (!Short) fetch(left + (step < steps ? step : 0) * (step_parts / 2), next_a);
        fetch(right += step_parts, next_b);
        add_block_products(lanes, a, b, sums);
        if constexpr (!Short) memcpy(a, next_a, sizeof a);
        memcpy(b, next_b, sizeof b);
      }
      if constexpr (!Short) fetch_biases();
      KERNOS_UNROLL
      for (int c = 0; c < C; ++c) {
        KERNOS_UNROLL
        for (int r = 0; r < R; ++r)
          least[r] = std::fmin(least[r], std::fmin(sums[r][c][0], sums[r][c][1]));
        seen += 2;
        if ((Short && c + 1 < C) || seen < tile_size) continue;
        KERNOS_UNROLL
        for (int r = 0; r < R; ++r) {
          out[r * block_rows * query_stride] = least[r];
          least[r] = static_cast<Score>(infinity);
        }
        out += fragments_per_row * tile_stride;
        seen = 0;
      }
    }
  }

  void launch(E const& exec) {
    Index const steps = this->patterns.pitch / Table::step_columns;
    // While the queries fit the cache, all the sub-groups can share the same patterns.
    int const across = steps <= 8 && this->batch.range.count > 4 * rows ? groups : 2;
    Index const multiple = groups / across * max(panel, fragments_per_row * this->tile_size);
    this->block = across * rows;
    this->divide(groups / across * panel * ceil_div(128, steps), multiple, 1024);
    for_each_team<threads, 0, Short ? 2 : 1>(exec, "kernos::match::filter", this->pieces(), 0,
                                             *this);
  }
};

/// A thread multiplies V vectors of queries by a few patterns at a time, in its registers. A word
/// is what a lane takes of a row at once: two shorts, or one real.
template <class E, class Element, int V>
struct InSimdLanes : Operands<E, Element> {
  using Score = typename Format<Element>::Score;
  static constexpr bool integers = Format<Element>::is_integer;
  using Word = std::conditional_t<integers, std::int32_t, Element>;
  static constexpr int W = integers ? integer_width : simd_width<Score, E>,
                       P = cpu_patterns_together;
  static constexpr int rows = V * W;
  using Sums = Lanes<Word, W>;
  using Scores = Lanes<Score, W>;

  int words() const { return integers ? (this->window + 1) / 2 : this->window; }

  static Word word_of(Element const* row, int word) {
    Word value;
    memcpy(&value, row + word * (integers ? 2 : 1), sizeof value);
    return value;
  }

  void operator()(Team<E, 1>& team) const {
    Index const first = team.item() % this->blocks() * this->block;
    Index const count = min(this->block, this->batch.range.count - first);
    Index begin = team.item() / this->blocks() * this->span;
    Index end = min(begin + this->span, this->patterns.padded);
    this->narrow(SubGroup<1>(0), first, static_cast<int>(count), begin, end);
    if (begin >= end) return;
    int const words = this->words();
    auto* const columns = team.template scratch<Word>(0);  // [group of rows, word, row]
    for (Index i = 0; i < round_up(count, rows); ++i) {
      Element const* const row = this->batch.queries.at(first + min(i, count - 1), 0);
      Word* const to = columns + i / rows * rows * words + i % rows;
      for (int word = 0; word < words; ++word) to[word * rows] = word_of(row, word);
    }
    if constexpr (!Format<Element>::is_double) {
      if (this->batch.favourites != nullptr) {
        for (Index i = 0; i < count; i += rows)
          find_favourites(columns + i * words, first + i,
                          static_cast<int>(min<Index>(rows, count - i)));
        return;
      }
    }
    Index const cached =
        round_up(ceil_div(Tuning<E>::cached_bytes, words * sizeof(Word)), max(P, this->tile_size));
    for (Index part = begin; part < end; part += cached) {
      for (Index i = 0; i < count; i += rows) {
        score(columns + i * words, first + i, static_cast<int>(min<Index>(rows, count - i)), part,
              min(part + cached, end));
      }
    }
  }

  /// Calls take(pattern, its bounds for the queries) for each pattern in turn.
  template <class Take>
  KOKKOS_FORCEINLINE_FUNCTION void each_bound(Word const* columns, Index query, int queries,
                                              Index begin, Index end, Take const& take) const {
    Rounded<E, Element> const patterns = this->patterns;
    Index const row_pitch = patterns.pitch;
    int const words = this->words();
    Scores units[V]{};
    for (int i = 0; integers && i < queries; ++i)
      set_lane(units[i / W], i % W, this->batch.queries.unit[query + i]);

    for (Index first = begin; first < end; first += P) {
      Element const* const row = patterns.at(first, 0);
      Sums sums[P][V] = {};
      for (int word = 0; word < words; ++word) {
        Sums values[V];
        KERNOS_UNROLL
        for (int v = 0; v < V; ++v) values[v] = in_register(load<W>(columns + word * rows + v * W));
        KERNOS_UNROLL
        for (int p = 0; p < P; ++p) {
          auto const factor = broadcast<Sums>(word_of(row + p * row_pitch, word));
          KERNOS_UNROLL
          for (int v = 0; v < V; ++v) {
            if constexpr (integers) {
              sums[p][v] = add_short_products(sums[p][v], values[v], factor);
            } else {
              sums[p][v] = multiply_add(values[v], factor, sums[p][v]);
            }
          }
        }
      }
      KERNOS_UNROLL
      for (int p = 0; p < P; ++p) {
        auto const bias = broadcast<Scores>(patterns.bias[first + p]);
        Scores bounds[V];
        KERNOS_UNROLL
        for (int v = 0; v < V; ++v) {
          if constexpr (integers) {
            auto const unit = broadcast<Scores>(patterns.unit[first + p]);
            bounds[v] = multiply_add(to_floats(sums[p][v]) * units[v], unit, bias);
          } else {
            bounds[v] = sums[p][v] + bias;
          }
        }
        take(first + p, bounds);
      }
    }
  }

  [[gnu::noinline]] void score(Word const* columns, Index query, int queries, Index begin,
                               Index end) const {
    Index const pitch = this->batch.query_stride, last_of_tile = this->tile_size - 1;
    this->narrow(SubGroup<1>(0), query, queries, begin, end);
    Score* out = this->batch.bounds + query * pitch + begin / this->tile_size;
    Scores least[V], finished[V][W]{};
    int tiles = 0;  // that are finished, and wait to be stored together
    for (Scores& bounds : least) bounds = broadcast<Scores>(static_cast<Score>(infinity));
    each_bound(columns, query, queries, begin, end, [&](Index pattern, Scores const* bounds) {
      KERNOS_UNROLL
      for (int v = 0; v < V; ++v) least[v] = min(least[v], bounds[v]);
      if ((~pattern & last_of_tile) != 0) return;
      KERNOS_UNROLL
      for (int v = 0; v < V; ++v) {
        finished[v][tiles] = least[v];
        least[v] = broadcast<Scores>(static_cast<Score>(infinity));
      }
      if (++tiles < W) return;
      store_tiles(finished, queries, out, pitch);
      out += W;
      tiles = 0;
    });
    for (int i = 0; i < queries; ++i) {
      for (int tile = 0; tile < tiles; ++tile)
        out[i * pitch + tile] = lane(finished[i / W][tile], i % W);
    }
  }

  [[gnu::noinline]] void find_favourites(Word const* columns, Index query, int queries) const {
    using Numbers = Lanes<std::int32_t, W>;
    Scores least[V], second[V];
    Numbers places[V]{};
    for (int v = 0; v < V; ++v)
      least[v] = second[v] = broadcast<Scores>(static_cast<Score>(infinity));
    each_bound(columns, query, queries, 0, this->patterns.padded,
               [&](Index pattern, Scores const* bounds) {
                 KERNOS_UNROLL
                 for (int v = 0; v < V; ++v) {
                   auto const is_less = bounds[v] < least[v];
                   second[v] = least_of(second[v], is_less ? least[v] : bounds[v]);
                   places[v] =
                       is_less ? broadcast<Numbers>(static_cast<std::int32_t>(pattern)) : places[v];
                   least[v] = least_of(least[v], bounds[v]);
                 }
               });
    Favourite found[rows];
    KERNOS_UNROLL
    for (int i = 0; i < rows; ++i)
      found[i] = {lane(places[i / W], i % W), lane(second[i / W], i % W)};
    std::copy_n(found, queries, this->batch.favourites + query);
  }

  [[gnu::noinline]] static void store_tiles(Scores const (&finished)[V][W], int queries, Score* out,
                                            Index pitch) {
    for (int v = 0; v < V; ++v) {
      Scores block[W];
      KERNOS_UNROLL
      for (int tile = 0; tile < W; ++tile) block[tile] = finished[v][tile];
      transpose(block);
      KERNOS_UNROLL
      for (int l = 0; l < W; ++l) {
        if (v * W + l < queries) store(out + (v * W + l) * pitch, block[l]);
      }
    }
  }

  void launch(E const& exec) {
    Index const count = this->batch.range.count, padded = this->patterns.padded;
    Index const bytes = words() * Index{sizeof(Word)};
    Index const threads = count * padded * bytes > 1 << 21 ? exec.concurrency() : 1;
    Index const largest = clamp<Index>(4 * Tuning<E>::cached_bytes / bytes, rows, 256);
    bool const is_whole = this->batch.favourites != nullptr;  // a piece has all the patterns
    Index const blocks = max(ceil_div(count, largest), is_whole ? threads : 1);
    this->block = round_up(ceil_div(count, blocks), rows);
    this->divide(padded, max(P, this->tile_size), threads > 1 && !is_whole ? 8 * threads : 1);
    for_each_alone(exec, "kernos::match::filter", this->pieces(), this->block * bytes, *this);
  }
};

/// With too few queries to fill the lanes, the lanes run along the rows.
template <class E, class Element>
struct AlongRows : Operands<E, Element> {
  using Score = typename Format<Element>::Score;

  void operator()(Team<E, 1>& team) const {
    auto const& [patterns, batch] = std::tie(this->patterns, this->batch);
    Index begin = team.item() * this->span, end = min(begin + this->span, patterns.padded);
    this->narrow(SubGroup<1>(0), 0, static_cast<int>(batch.range.count), begin, end);
    for (Index first = begin; first < end; first += this->tile_size) {
      for (Index query = 0; query < batch.range.count; ++query) {
        auto least = static_cast<Score>(infinity);
        for (Index j = first; j < first + this->tile_size; ++j)
          least = min(least, patterns.bias[j] + patterns.product(batch.queries, query, j));
        batch.bounds[query * batch.query_stride + first / this->tile_size] = least;
      }
    }
  }

  void launch(E const& exec) {
    Index const padded = this->patterns.padded;
    this->block = this->batch.range.count;
    this->divide(padded, this->tile_size, padded * this->window > 1 << 17 ? exec.concurrency() : 1);
    for_each_alone(exec, "kernos::match::filter", this->pieces(), 0, *this);
  }
};

}  // namespace

template <class E>
Tiles<E> Tiles<E>::of(Problem const& problem) {
  Index const patterns = problem.patterns.count;
  double const best =
      Tuning<E>::tile_factor * std::sqrt(double(patterns) / problem.k) / (problem.window + 32);
  auto const size =
      static_cast<int>(std::bit_floor(unsigned(clamp<double>(best, least_size, most_size))));
  int const together = is_gpu<E> ? Rounded<E, double>::panel : cpu_patterns_together;
  return {size, static_cast<int>(round_up(patterns, max(together, interleaved * size)) / size)};
}

template <class E, class Element>
void run_filter(E const& exec, Rounded<E, Element> const& patterns, Tiles<E> const& tiles,
                int window, Batch<E, Element> const& batch) {
  Operands<E, Element> const operands{patterns, batch, tiles.size, window};
  if constexpr (is_gpu<E>) {
    if constexpr (Format<Element>::is_half) {
      if (window <= patterns.step_columns && tiles.size * fragments_per_row >= patterns.panel)
        return OnMatrixUnits<E, Element, true>{operands}.launch(exec);
    }
    OnMatrixUnits<E, Element, false>{operands}.launch(exec);
  } else if (batch.favourites == nullptr &&
             2 * batch.range.count <= InSimdLanes<E, Element, 1>::rows &&
             window >= batch.range.count * Tuning<E>::least_window_along_rows) {
    AlongRows<E, Element>{operands}.launch(exec);
  } else if (batch.range.count <= InSimdLanes<E, Element, 1>::rows) {
    InSimdLanes<E, Element, 1>{operands}.launch(exec);
  } else {
    InSimdLanes<E, Element, 2>{operands}.launch(exec);
  }
}

#define KERNOS_INSTANTIATE_FOR(E, Element)                                             \
  template void run_filter(E const&, Rounded<E, Element> const&, Tiles<E> const&, int, \
                           Batch<E, Element> const&);
#define KERNOS_INSTANTIATE(E)                     \
  template Tiles<E> Tiles<E>::of(Problem const&); \
  KERNOS_INSTANTIATE_FOR(E, Narrow<E>) KERNOS_INSTANTIATE_FOR(E, double)
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

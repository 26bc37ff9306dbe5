// The float32 filter: a brute-force scan that scores every query against every pattern, blocked
// like a matrix product. It stores no scores but two for each query: the least, with its tile, and
// the least in any other tile. If these are more than the margin apart (see pattern_table.hpp), the
// nearest pattern must be in that tile.

#include "match/filter.hpp"

#include "core/parallel/team.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

/// Each lane or thread scores Q queries against P patterns at a time, like a matrix product that
/// keeps only minima. With Terms known, the queries stay in registers and the table passes through
/// scratch memory; with Terms = 0 both are read from the cache.
template <class E, int Terms>
struct Filter {
  using Batch = QueryBatch<E>;
  using Workers = Team<E, Batch::threads>;
  static constexpr int W = Batch::W, Q = Batch::per_thread;
  static constexpr int P = W >= 16 ? 8 : 4;
  static constexpr int staged_tiles = 8;
  static constexpr int staged_floats = Terms > 0 ? staged_tiles*(Terms + 1) * tile_patterns : 0;
  static constexpr int next_query = Batch::threads * W;
  using Real = Lanes<float, W>;
  using Four = Packet<float, 4>;

  PatternTable<E> table;
  Batch batch;

  struct Running {
    Real least[Q], runner_up[Q];
    Lanes<std::int32_t, W> tile[Q];
  };

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Workers& team) const {
    float* const staged = team.template scratch<float>(staged_floats);
    for (int offset = 0; offset < Batch::group; offset += Batch::threads * Q * W) {
      score_queries(team, team.item() * Batch::group + offset + team.rank() * W, staged);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void score_queries(Workers& team, Index first, float* staged) const {
    float const* const values = batch.values_of(first);
    auto const read = [&](int term, int q) {
      return load<W>(values + Index{term} * Batch::group + q * next_query);
    };
    Real held[max(Terms, 1)][Q];
    Running running;
    KERNOS_UNROLL
    for (int q = 0; q < Q; ++q) {
      running.least[q] = running.runner_up[q] = broadcast<Real>(static_cast<float>(infinity));
      running.tile[q] = Lanes<std::int32_t, W>{};
      KERNOS_UNROLL
      for (int term = 0; term < Terms; ++term) held[term][q] = read(term, q);
    }

    Index const tile_floats = Terms > 0 ? (Terms + 1) * tile_patterns : table.tile_floats();
    for (int begin = 0; begin < table.tiles; begin += staged_tiles) {
      auto const tiles = static_cast<int>(min<Index>(staged_tiles, table.tiles - begin));
      float const* const slab =
          stage(team, table.filter.data() + begin * tile_floats, tiles * tile_floats, staged);
      for (int t = 0; t < tiles; ++t) {
        score_tile(slab + t * tile_floats, begin + t, running, [&](int term, int q) {
          return Terms > 0 ? held[Terms > 0 ? term : 0][q] : read(term, q);
        });
      }
    }
    store_best_two(running, first);
  }

  /// Returns where the team is to read these floats of the table.
  KOKKOS_FORCEINLINE_FUNCTION static float const* stage(Workers& team, float const* slab,
                                                        Index floats, float* staged) {
    if constexpr (Terms == 0) return slab;
    team.barrier();
    team.each(static_cast<int>(floats / 4), [&](int i) {
      reinterpret_cast<Four*>(staged)[i] = reinterpret_cast<Four const*>(slab)[i];
    });
    team.barrier();
    return staged;
  }

  KOKKOS_FORCEINLINE_FUNCTION void store_best_two(Running const& running, Index first) const {
    KERNOS_UNROLL
    for (int q = 0; q < Q; ++q) {
      for (int l = 0; l < W; ++l) {
        BestTwoScores& best = batch.best_two(first + Index{q} * next_query + l);
        best.least = lane(running.least[q], l);
        best.runner_up = lane(running.runner_up[q], l);
        best.tile = lane(running.tile[q], l);
      }
    }
  }

  template <class Query>
  KOKKOS_FORCEINLINE_FUNCTION void score_tile(float const* tile, std::int32_t number,
                                              Running& running, Query const& query) const {
    int const terms = Terms > 0 ? Terms : table.terms;
    Real least[Q];
    KERNOS_UNROLL
    for (int first = 0; first < tile_patterns; first += P) {
      auto const row = [&](Index term) -> Packet<float, P> const& {
        return *reinterpret_cast<Packet<float, P> const*>(tile + term * tile_patterns + first);
      };
      Real score[Q][P];
      each_pair([&](int q, int p) { score[q][p] = broadcast<Real>(row(terms).at[p]); });
      auto const add_term = [&](int term) {
        std::conditional_t<is_gpu<E>, Packet<float, P>, Packet<float, P> const&> const factors =
            row(term);
        each_pair([&](int q, int p) {
          score[q][p] = multiply_add(query(term, q), broadcast<Real>(factors.at[p]), score[q][p]);
        });
      };
      KERNOS_UNROLL
      for (int term = 0; term < Terms; ++term) add_term(term);
      for (int term = Terms; term < terms; ++term) add_term(term);
      each_pair([&](int q, int p) {
        least[q] = first + p == 0 ? score[q][p] : least_of(score[q][p], least[q]);
      });
    }
    KERNOS_UNROLL
    for (int q = 0; q < Q; ++q) {
      running.runner_up[q] = least_of(running.runner_up[q], max(least[q], running.least[q]));
      running.tile[q] =
          least[q] < running.least[q] ? broadcast<Lanes<std::int32_t, W>>(number) : running.tile[q];
      running.least[q] = least_of(least[q], running.least[q]);
    }
  }

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION static void each_pair(Body const& body) {
    KERNOS_UNROLL
    for (int p = 0; p < P; ++p) {
      KERNOS_UNROLL
      for (int q = 0; q < Q; ++q) body(q, p);
    }
  }

  /// The minimum, in the form that is one instruction on each kind of processor. The forms treat
  /// NaN differently, but scores are NaN only where the margin is infinite.
  KOKKOS_FORCEINLINE_FUNCTION static Real least_of(Real a, Real b) {
    if constexpr (W == 1) {
      return std::fmin(a, b);
    } else {
      return min(a, b);
    }
  }
};

constexpr int max_held_terms = 24;

template <int Terms, class E>
void launch(E const& exec, PatternTable<E> const& table, QueryBatch<E> const& batch) {
  if constexpr (Terms > 0) {
    if (table.terms != Terms)
      return launch<(Terms < max_held_terms ? Terms + 2 : 0)>(exec, table, batch);
  }
  using Kernel = Filter<E, Terms>;
  for_each_team<QueryBatch<E>::threads>(
      exec, "kernos::match::filter", ceil_div(batch.count, QueryBatch<E>::group),
      scratch_bytes<float>(Kernel::staged_floats), Kernel{table, batch});
}

}  // namespace

template <class E>
void run_filter(E const& exec, PatternTable<E> const& table, QueryBatch<E> const& batch) {
  launch<Tuning<E>::least_held_terms>(exec, table, batch);
}

#define KERNOS_INSTANTIATE(E) \
  template void run_filter(E const&, PatternTable<E> const&, QueryBatch<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

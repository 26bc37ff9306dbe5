#include "core/integer_lanes.hpp"
#include "core/team.hpp"
#include "match/sieve.hpp"

namespace kernos::detail::matching {
namespace {

constexpr int W = integer_width;
constexpr std::int32_t largest = std::numeric_limits<std::int32_t>::max();
/// More near ties than this, and the filter decides faster.
constexpr int most_candidates = 48;

/// One thread's lists. Each has a tile to spare, since whole vectors are stored.
struct Lists {
  std::int32_t *node_gaps, *nodes;   // of all nodes; those to open next
  std::int32_t *leaf_gaps, *leaves;  // the leaves of opened nodes that may hold the answer
  std::int32_t *scored, *scores;     // the leaves scored, and their patterns' scores

  static Index list_size(Sieve const& sieve) { return (Index{sieve.nodes} + 2) * tile_patterns; }
  static std::size_t bytes(Sieve const& sieve) {
    return scratch_bytes<std::int32_t>(list_size(sieve) * (5 + tile_patterns));
  }

  Lists(Sieve const& sieve, std::int32_t* memory)
      : node_gaps(memory),
        nodes(node_gaps + list_size(sieve)),
        leaf_gaps(nodes + list_size(sieve)),
        leaves(leaf_gaps + list_size(sieve)),
        scored(leaves + list_size(sieve)),
        scores(scored + list_size(sieve)) {}
};

template <int N>
struct RoundedQuery {
  std::array<std::int32_t, N> words;
  int constant;   // what all its squared distances share
  float slack;    // how far rounding can move two distances apart
  bool in_range;  // finite, and not far outside the bytes' range
};

template <int N>
RoundedQuery<N> round_query(Sieve const& sieve, double const* query) {
  // In 32nds of a byte, as whole numbers, whose sums vectorise. NaN becomes the lower limit.
  constexpr int D = lesser(4, simd_width<double, Kokkos::DefaultHostExecutionSpace>), lift = 4096;
  using Real = Lanes<double, D>;
  double lifted[4 * N];
  for (int d = 0; d < 4 * N; d += D) {
    Real const value = (load<D>(query + d) - load<D>(&sieve.origin[d])) * (32 * sieve.scale) + lift;
    store(lifted + d, clamped(value, Real{}, broadcast<Real>(4.0 * lift)));
  }
  std::array<std::uint8_t, 4 * N> bytes{};
  int constant = 0, error = 0;
  for (int d = 0; d < 4 * N; ++d) {
    int const fine = static_cast<int>(lifted[d]) - lift, byte = clamped((fine + 16) >> 5, 0, 255);
    bytes[d] = static_cast<std::uint8_t>(byte);
    error += square(std::abs(fine - 32 * byte) + 1);
    constant += byte * (byte - 256);
  }
  return {reinterpret_bits<std::array<std::int32_t, N>>(bytes), constant,
          static_cast<float>(2 * (std::sqrt(error) / 32 + sieve.error) + 0.01), error < 1 << 22};
}

/// The search for one query. A gap is the squared distance to a box. It goes in waves, each a few
/// plain loops over lists, since a walk from box to box would mispredict at every step. All is
/// inlined, or the stores would force the members out of the registers.
template <int N>
class Search {
 public:
  [[gnu::always_inline]] Search(Sieve const& sieve, Lists const& lists)
      : lists_(lists),
        nodes_(sieve.nodes),
        node_boxes_(sieve.node_boxes.data()),
        leaf_boxes_(sieve.leaf_boxes.data()),
        leaf_bytes_(sieve.leaves.data()),
        patterns_(sieve.patterns.data()) {
    for (int l = 0; l < W; ++l) set_lane(counting_, l, l);
  }

  /// Returns false if the boxes prune too little to beat the filter.
  [[gnu::always_inline]] bool run(RoundedQuery<N> const& query) {
    for (int word = 0; word < N; ++word) query_[word] = broadcast<Words>(query.words[word]);
    constant_ = query.constant;
    slack_ = query.slack;
    best_ = broadcast<Words>(-largest);
    leaves_ = scored_ = 0;

    int const first = nearest_node() * tile_patterns;
    for (int l = 0; l < tile_patterns; l += W) store(lists_.scored + l, counting_ + first + l);
    score_up_to(tile_patterns);
    int done = -1;
    for (int const eighths : {3, 8}) {
      int const limit = reach_ * eighths / 8;
      open_nodes(done, limit);
      if (KERNOS_INTEGER_BYTES < 64 && leaves_ > nodes_ * tile_patterns / 2) return false;
      score_up_to(scored_ + choose(lists_.leaf_gaps, lists_.leaves, leaves_, done, limit,
                                   lists_.scored + scored_));
      done = greater(done, limit);
    }
    return true;
  }

  /// Lists the patterns that may be the nearest, and returns their number.
  [[gnu::always_inline]] int candidates(std::int32_t* found) const {
    auto const least = broadcast<Words>((constant_ - reach_) / 2 - 2);
    int count = 0;
    for (int i = 0; i < scored_ * tile_patterns; i += W) {
      for (unsigned close = lanes_at_most(least, load<W>(lists_.scores + i)); close != 0;
           close &= close - 1) {
        if (count == most_candidates) return count + 1;
        found[count++] = patterns_[lists_.scored[i / tile_patterns] * tile_patterns +
                                   i % tile_patterns + countr_zero(close)];
      }
    }
    return count;
  }

 private:
  /// To the boxes from i to i + W.
  [[gnu::always_inline]] Words gaps_to(std::int32_t const* boxes, std::size_t i) const {
    boxes += i / tile_patterns * 2 * N * tile_patterns + i % tile_patterns;
    Words sum{};
    for (int word = 0; word < N; ++word) {
      sum = add_squared_gaps(sum, query_[word], load<W>(boxes + 2 * word * tile_patterns),
                             load<W>(boxes + (2 * word + 1) * tile_patterns));
    }
    return sum;
  }

  /// Measures all nodes, and takes the nearest out of the list.
  [[gnu::always_inline]] int nearest_node() {
    auto const never = broadcast<Words>(largest);
    Words least = never;
    for (int i = 0; i < nodes_; i += W) {
      Words const measured = gaps_to(node_boxes_, i);
      Words const gaps = counting_ + i < nodes_ ? measured : never;
      store(lists_.node_gaps + i, gaps);
      least = lesser(least, (gaps >> 2 & 0x1FFFF) << 14 | (counting_ + i));
    }
    int const nearest = least_lane<W>(least) & 0x3FFF, i = nearest / W * W;
    store(lists_.node_gaps + i, counting_ + i == nearest ? never : load<W>(lists_.node_gaps + i));
    return nearest;
  }

  /// Lists the names, or without any the places, of the gaps in (above, limit]. Returns how many.
  [[gnu::always_inline]] int choose(std::int32_t const* gaps, std::int32_t const* names, int count,
                                    int above, int limit, std::int32_t* list) const {
    int size = 0;
    for (int i = 0; i < count; i += W) {
      Words const own = load<W>(gaps + i);
      unsigned const chosen = lanes_at_most(own, broadcast<Words>(limit)) &
                              lanes_at_most(broadcast<Words>(above + 1), own);
      store_chosen(list + size, names != nullptr ? load<W>(names + i) : counting_ + i, chosen);
      size += popcount(chosen);
    }
    return size;
  }

  [[gnu::always_inline]] void open_nodes(int above, int limit) {
    int const count = choose(lists_.node_gaps, nullptr, nodes_, above, limit, lists_.nodes);
    for (int n = 0; n < count; ++n) {
      for (int l = 0; l < tile_patterns; l += W) {
        int const leaf = lists_.nodes[n] * tile_patterns + l;
        Words const gaps = gaps_to(leaf_boxes_, leaf);
        unsigned const near = lanes_at_most(gaps, broadcast<Words>(reach_));
        store_chosen(lists_.leaf_gaps + leaves_, gaps, near);
        store_chosen(lists_.leaves + leaves_, counting_ + leaf, near);
        leaves_ += popcount(near);
      }
    }
    store(lists_.leaf_gaps + leaves_, broadcast<Words>(largest));
  }

  /// A pattern's squared distance is constant_ - 2 score, or one less.
  [[gnu::always_inline]] void score_up_to(int end) {
    for (; scored_ < end; ++scored_) {
      auto const* const leaf =
          leaf_bytes_ + Index{lists_.scored[scored_]} * (N + 1) * tile_patterns;
      for (int l = 0; l < tile_patterns; l += W) {
        Words score = load<W>(leaf + N * tile_patterns + l);
        for (int word = 0; word < N; ++word)
          score = add_byte_products(score, query_[word], load<W>(leaf + word * tile_patterns + l));
        store(lists_.scores + Index{scored_} * tile_patterns + l, score);
        best_ = greater(best_, score);
      }
    }
    auto const nearest = static_cast<float>(constant_ + 2 * least_lane<W>(-best_));
    reach_ = static_cast<int>(square(std::sqrt(nearest) + slack_)) + 1;
  }

  Words query_[N]{}, best_{}, counting_{};
  Lists lists_;
  int nodes_;
  std::int32_t const *node_boxes_, *leaf_boxes_, *leaf_bytes_, *patterns_;
  int constant_ = 0;
  float slack_ = 0;
  int reach_ = 0;  // no pattern at a greater squared distance, in bytes, can be the nearest
  int leaves_ = 0, scored_ = 0;
};

template <class E, int N>
struct SieveKernel {
  static constexpr int group = 256;

  Sieve const& sieve;
  PatternTable<E> const& table;
  Queries<E> const& queries;
  std::int32_t* index;
  double* distance;

  /// Each step takes the whole group, so that one query's slow sums overlap with the next's.
  void operator()(Team<E, 1>& team) const {
    Index const first = team.item() * group;
    auto const count = static_cast<int>(lesser<Index>(group, queries.count - first));
    double values[group][4 * N] = {};
    RoundedQuery<N> rounded[group];
    for (int i = 0; i < count; ++i) queries.read(first + i, table.start, table.window, values[i]);
    for (int i = 0; i < count; ++i) rounded[i] = round_query<N>(sieve, values[i]);

    Search<N> search(sieve, Lists(sieve, team.template scratch<std::int32_t>(0)));
    for (int i = 0; i < count; ++i) {
      std::int32_t found[most_candidates];
      int const size = rounded[i].in_range && search.run(rounded[i]) ? search.candidates(found) : 0;
      index[first + i] = size == 0 || size > most_candidates ? unsettled
                         : size == 1                         ? found[0]
                                                             : nearest_of(values[i], found, size);
    }
    for (int i = 0; distance != nullptr && i < count; ++i) {
      if (index[first + i] >= 0) distance[first + i] = measure(values[i], index[first + i]);
    }
  }

  double measure(double const* query, Index pattern) const {
    return table.exact_distance(pattern, [&](int d) { return query[d]; });
  }

  std::int32_t nearest_of(double const* query, std::int32_t const* found, int count) const {
    std::pair nearest{infinity, largest};
    for (int c = 0; c < count; ++c)
      nearest = std::min(nearest, {measure(query, found[c]), found[c]});
    return nearest.second;
  }
};

template <int N, class E>
void launch(E const& exec, Sieve const& sieve, PatternTable<E> const& table,
            Queries<E> const& queries, std::int32_t* index, double* distance) {
  if constexpr (4 * N < widest_sieve) {
    if (sieve.words > N) return launch<N + 1>(exec, sieve, table, queries, index, distance);
  }
  using Kernel = SieveKernel<E, N>;
  // Not through for_each_team, whose body must compile for a GPU too.
  using Worker = Team<E, 1>;
  Kernel const kernel{sieve, table, queries, index, distance};
  std::size_t const bytes = Lists::bytes(sieve) + scratch_alignment;
  typename Worker::Policy policy(exec, static_cast<int>(ceil_div(queries.count, Kernel::group)), 1);
  policy.set_scratch_size(1, Kokkos::PerTeam(bytes + scratch_alignment));
  policy.set_chunk_size(1);
  Kokkos::parallel_for("kernos::match::sieve", policy, [&](typename Worker::Member const& member) {
    Worker team(member, static_cast<char*>(member.team_scratch(1).get_shmem(bytes)));
    kernel(team);
  });
  fence(exec, "kernos::match::sieve");
}

}  // namespace

template <class E>
void run_sieve(E const& exec, Sieve const& sieve, PatternTable<E> const& table,
               Queries<E> const& queries, std::int32_t* index, double* distance) {
  launch<1>(exec, sieve, table, queries, index, distance);
}

#define KERNOS_INSTANTIATE(E)                                                                \
  template void run_sieve(E const&, Sieve const&, PatternTable<E> const&, Queries<E> const&, \
                          std::int32_t*, double*);
KERNOS_FOR_EACH_CPU_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::matching

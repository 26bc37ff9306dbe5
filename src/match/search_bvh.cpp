// Searches the quantised BVH; bvh.hpp derives the bound that it prunes with. A query first scores
// every leaf of its nearest node, which gives a first bound. It then scores the leaves within 3/8
// of that squared bound, which may tighten it, and last all the others within the bound.
//
// The distance to a box never exceeds that to a pattern in it, and the bound only shrinks, so every
// pattern within the final bound has been scored. A query is left to the filter if it is not
// finite, lies far outside the grid, has too many candidates, or is pruned too little to gain.

#include <algorithm>
#include <numeric>
#include <span>

#include "core/arch/integer_lanes.hpp"
#include "core/parallel/team.hpp"
#include "match/bvh.hpp"

namespace kernos::detail::match {
namespace {

constexpr int W = integer_width, least_group = 128;
constexpr std::int32_t largest = std::numeric_limits<std::int32_t>::max();
/// More near ties than this, and the filter decides faster.
constexpr int most_candidates = 48;

/// One thread's work lists. Each has room for an extra leaf, because whole vectors are stored.
struct Lists {
  std::int32_t* node_distances;
  std::int32_t *opened, *leaf_distances;  // nodes, and the distances to their leaves
  std::int32_t* scored;                   // leaves

  static Index list_size(QuantisedBvh const& bvh) { return (Index{bvh.nodes} + 2) * fan_out; }
  static std::size_t bytes(QuantisedBvh const& bvh) {
    return scratch_bytes<std::int32_t>(4 * list_size(bvh));
  }

  Lists(QuantisedBvh const& bvh, std::int32_t* memory)
      : node_distances(memory),
        opened(node_distances + list_size(bvh)),
        leaf_distances(opened + list_size(bvh)),
        scored(leaf_distances + list_size(bvh)) {}
};

template <int N>
struct RoundedQuery {
  std::array<std::int32_t, N> words;
  int constant;   // what all its squared distances share
  float slack;    // how far rounding can move two distances apart
  bool in_range;  // finite, and not far outside the bytes' range
};

template <int N>
RoundedQuery<N> round_query(QuantisedBvh const& bvh, double const* query) {
  // The query is taken in 32nds of a byte, as integers, so that the sums vectorise. NaN becomes the
  // lower limit, which is out of range.
  constexpr int D = min(4, simd_width<double, Kokkos::DefaultHostExecutionSpace>), bias = 4096;
  using Real = Lanes<double, D>;
  double biased[4 * N];
  for (int d = 0; d < 4 * N; d += D) {
    Real const value = (load<D>(query + d) - load<D>(&bvh.origin[d])) * (32 * bvh.scale) + bias;
    store(biased + d, clamp(value, Real{}, broadcast<Real>(4.0 * bias)));
  }
  std::array<std::uint8_t, 4 * N> bytes{};
  int constant = 0, error = 0;
  for (int d = 0; d < 4 * N; ++d) {
    int const fine = static_cast<int>(biased[d]) - bias, byte = clamp((fine + 16) >> 5, 0, 255);
    bytes[d] = static_cast<std::uint8_t>(byte);
    error += square(std::abs(fine - 32 * byte) + 1);
    constant += byte * (byte - 256);
  }
  return {reinterpret_bits<std::array<std::int32_t, N>>(bytes), constant,
          static_cast<float>(2 * (std::sqrt(error) / 32 + bvh.error) + 0.01), error < 1 << 22};
}

/// The search for one query. Distances are squared, and in bytes. It makes a few plain passes over
/// lists, because a depth-first traversal would mispredict a branch at every step. Everything is
/// inlined, or the stores would force the members out of the registers.
template <int N>
class Search {
 public:
  [[gnu::always_inline]] Search(QuantisedBvh const& bvh, Lists const& lists)
      : lists_(lists),
        nodes_(bvh.nodes),
        node_boxes_(bvh.node_boxes.data()),
        leaf_boxes_(bvh.leaf_boxes.data()),
        leaf_bytes_(bvh.leaves.data()),
        patterns_(bvh.patterns.data()) {
    for (int l = 0; l < W; ++l) set_lane(lane_ids_, l, l);
  }

  /// The node where the search should begin.
  [[gnu::always_inline]] int nearest_node(RoundedQuery<N> const& query) {
    set_query(query);
    auto least = broadcast<Words>(largest);
    for (int i = 0; i < nodes_; i += W) {
      Words const keys = (box_distances(node_boxes_, i) >> 2 & 0x1FFFF) << 14 | (lane_ids_ + i);
      least = min(least, lane_ids_ + i < nodes_ ? keys : least);
    }
    return least_lane<W>(least) & 0x3FFF;
  }

  /// Returns false if the boxes prune too little to beat the filter.
  [[gnu::always_inline]] bool run(RoundedQuery<N> const& query, int start_node) {
    set_query(query);
    best_ = runner_up_ = broadcast<Words>(-largest);
    opened_ = scored_ = 0;
    for (int l = 0; l < fan_out; l += W)
      store(lists_.scored + l, lane_ids_ + start_node * fan_out + l);
    score_up_to(fan_out);
    measure_other_nodes(start_node);
    int done = -1;
    for (int const eighths : {3, 8}) {
      int const limit = bound_ * eighths / 8;
      open_nodes(done, limit);
      int const end = choose_leaves(done, limit);
      if (KERNOS_INTEGER_BYTES < 64 && end > nodes_ * fan_out / 2) return false;
      score_up_to(end);
      done = max(done, limit);
    }
    return true;
  }

  /// Lists the patterns that may be the nearest, and returns their number.
  [[gnu::always_inline]] int candidates(std::int32_t* found) const {
    auto const least = broadcast<Words>((constant_ - bound_) / 2 - 2);
    int count = 0;
    auto const add = [&](Words scores, Words first_places) {
      std::int32_t places[W];
      store(places, first_places + lane_ids_);
      for (unsigned close = lanes_at_most(least, scores); close != 0; close &= close - 1)
        found[min(count++, most_candidates - 1)] = patterns_[places[countr_zero(close)]];
    };
    if (lanes_at_most(least, runner_up_) == 0) {
      add(best_, best_place_);
      return count;
    }
    // Each lane keeps only its best pattern. In the rare case that a lane had a second candidate,
    // the leaves are scored again.
    for (int i = 0; i < scored_ * fan_out && count <= most_candidates; i += W) {
      int const leaf = lists_.scored[i / fan_out], l = i % fan_out;
      add(scores_of(leaf, l), broadcast<Words>(leaf * fan_out + l));
    }
    return count;
  }

 private:
  [[gnu::always_inline]] void set_query(RoundedQuery<N> const& query) {
    for (int word = 0; word < N; ++word) query_[word] = broadcast<Words>(query.words[word]);
    constant_ = query.constant;
    slack_ = query.slack;
  }

  /// Lower bounds on the squared distances from the query to the W boxes from i on.
  [[gnu::always_inline]] Words box_distances(std::int32_t const* boxes, std::size_t i) const {
    boxes += i / fan_out * 2 * N * fan_out + i % fan_out;
    Words sum{};
    for (int word = 0; word < N; ++word) {
      sum = add_squared_gaps(sum, query_[word], load<W>(boxes + 2 * word * fan_out),
                             load<W>(boxes + (2 * word + 1) * fan_out));
    }
    return sum;
  }

  [[gnu::always_inline]] void measure_other_nodes(int start_node) {
    for (int i = 0; i < nodes_; i += W) {
      Words const node = lane_ids_ + i, distances = box_distances(node_boxes_, i);
      store(lists_.node_distances + i,
            ((node < nodes_) & (node != start_node)) ? distances : broadcast<Words>(largest));
    }
  }

  /// Lists the ids whose distances are in (above, limit], and returns how many they are.
  [[gnu::always_inline]] static int choose(Words distances, Words ids, int above, int limit,
                                           std::int32_t* list) {
    unsigned const chosen = lanes_at_most(distances, broadcast<Words>(limit)) &
                            lanes_at_most(broadcast<Words>(above + 1), distances);
    store_chosen(list, ids, chosen);
    return popcount(chosen);
  }

  [[gnu::always_inline]] void open_nodes(int above, int limit) {
    int end = opened_;
    for (int i = 0; i < nodes_; i += W)
      end += choose(load<W>(lists_.node_distances + i), lane_ids_ + i, above, limit,
                    lists_.opened + end);
    for (; opened_ < end; ++opened_) {
      for (int l = 0; l < fan_out; l += W) {
        store(lists_.leaf_distances + opened_ * fan_out + l,
              box_distances(leaf_boxes_, lists_.opened[opened_] * fan_out + l));
      }
    }
  }

  /// Adds to the leaves to be scored, and returns the list's new end.
  [[gnu::always_inline]] int choose_leaves(int above, int limit) const {
    int end = scored_;
    for (int n = 0; n < opened_; ++n) {
      for (int l = 0; l < fan_out; l += W) {
        end +=
            choose(load<W>(lists_.leaf_distances + n * fan_out + l),
                   lane_ids_ + (lists_.opened[n] * fan_out + l), above, limit, lists_.scored + end);
      }
    }
    return end;
  }

  /// The scores of a leaf's W patterns from l on; a higher score is nearer. The squared distance is
  /// constant_ - 2 score, or one less.
  [[gnu::always_inline]] Words scores_of(Index leaf, int l) const {
    auto const* const bytes = leaf_bytes_ + leaf * (N + 1) * fan_out + l;
    Words score = load<W>(bytes + N * fan_out);
    for (int word = 0; word < N; ++word)
      score = add_byte_products(score, query_[word], load<W>(bytes + word * fan_out));
    return score;
  }

  [[gnu::always_inline]] void score_up_to(int end) {
    KOKKOS_ASSERT(scored_ <= end && end <= (nodes_ + 1) * fan_out);
    for (int i = scored_; i < end; ++i) {
      int const leaf = lists_.scored[i];
      for (int l = 0; l < fan_out; l += W) {
        Words const score = scores_of(leaf, l);
        runner_up_ = max(runner_up_, min(score, best_));
        best_place_ = score > best_ ? broadcast<Words>(leaf * fan_out + l) : best_place_;
        best_ = max(best_, score);
      }
    }
    scored_ = end;
    auto const nearest = static_cast<float>(constant_ + 2 * least_lane<W>(-best_));
    bound_ = static_cast<int>(square(std::sqrt(nearest) + slack_)) + 1;
  }

  Words query_[N]{}, lane_ids_{};
  Words best_{}, runner_up_{}, best_place_{};  // of each lane
  Lists lists_;
  int nodes_;
  std::int32_t const *node_boxes_, *leaf_boxes_, *leaf_bytes_, *patterns_;
  int constant_ = 0;
  float slack_ = 0;
  int bound_ = 0;  // no pattern at a greater squared distance, in bytes, can be the nearest
  int opened_ = 0, scored_ = 0;
};

template <class E, int N>
struct BvhKernel {
  static constexpr int largest_group = 1024;

  QuantisedBvh const& bvh;
  Rows const& queries;
  Index begin, end;
  std::int32_t* index;
  double* distance;
  int group;

  /// Each step takes the whole group, so that one query's slow sums overlap with the next's.
  void operator()(Team<E, 1>& team) const {
    Index const first = begin + team.item() * group;
    auto const count = static_cast<int>(min<Index>(group, end - first));
    Search<N> search(bvh, Lists(bvh, team.template scratch<std::int32_t>(0)));
    RoundedQuery<N> rounded[largest_group];
    std::uint16_t start_node[largest_group], order[largest_group];
    each_query(first, count,
               [&](int i, double const* query) { rounded[i] = round_query<N>(bvh, query); });
    for (int i = 0; i < count; ++i) start_node[i] = search.nearest_node(rounded[i]);
    order_by_start_node(start_node, count, order);

    for (int const i : std::span(order, count)) {
      std::int32_t found[most_candidates];
      int const size = rounded[i].in_range && search.run(rounded[i], start_node[i])
                           ? search.candidates(found)
                           : 0;
      index[first + i] = size == 0 || size > most_candidates ? unresolved
                         : size == 1                         ? found[0]
                                                             : nearest_of(first + i, found, size);
    }
    if (distance == nullptr) return;
    each_query(first, count, [&](int i, double const* query) {
      if (index[first + i] >= 0) distance[first + i] = measure(query, index[first + i]);
    });
  }

  /// Reads a few at a time, since a vector load must wait for scalar stores just made.
  template <class Use>
  void each_query(Index first, int count, Use const& use) const {
    constexpr int few = 32;
    double values[few][4 * N] = {};
    for (int done = 0; done < count; done += few) {
      int const n = min(few, count - done);
      for (int i = 0; i < n; ++i) queries.read(first + done + i, 0, bvh.window, values[i]);
      for (int i = 0; i < n; ++i) use(done + i, values[i]);
    }
  }

  /// Queries from one part of the tree then follow each other, and find its leaves in the cache.
  void order_by_start_node(std::uint16_t const* start_node, int count, std::uint16_t* order) const {
    constexpr int part_bits = 6;
    int const shift = max(0, bit_width(bvh.nodes - 1) - part_bits);
    std::array<int, 1 << part_bits> next{};
    for (int i = 0; i < count; ++i) ++next[start_node[i] >> shift];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    for (int i = 0; i < count; ++i)
      order[next[start_node[i] >> shift]++] = static_cast<std::uint16_t>(i);
  }

  double measure(double const* query, Index pattern) const {
    double const* const values = &bvh.exact(pattern * bvh.window);
    double sum = 0;
    for (int d = 0; d < bvh.window; ++d) sum += square(query[d] - values[d]);
    return sum;
  }

  std::int32_t nearest_of(Index number, std::int32_t const* found, int count) const {
    double query[4 * N];
    queries.read(number, 0, bvh.window, query);
    std::pair nearest{infinity, largest};
    for (int c = 0; c < count; ++c)
      nearest = std::min(nearest, {measure(query, found[c]), found[c]});
    return nearest.second;
  }
};

template <int N, class E>
void launch(E const& exec, QuantisedBvh const& bvh, Rows const& queries, Index begin, Index end,
            Answers const& answers) {
  if constexpr (4 * N < max_bvh_columns) {
    if (bvh.words > N) return launch<N + 1>(exec, bvh, queries, begin, end, answers);
  }
  using Kernel = BvhKernel<E, N>;
  auto const group = static_cast<int>(
      clamp<Index>((end - begin) / (4 * exec.concurrency()), least_group, Kernel::largest_group));
  Kernel const kernel{bvh, queries, begin, end, answers.index, answers.distance, group};
  char const* const name = "kernos::match::bvh";
  for_each_alone(exec, name, ceil_div(end - begin, group), Lists::bytes(bvh), kernel);
  fence(exec, name);
}

}  // namespace

template <class E>
void search_bvh(E const& exec, QuantisedBvh const& bvh, Rows const& queries,
                Answers const& answers) {
  // If it fails on many of the first queries, it is not tried on the rest.
  Index const first = Index{2 * least_group} * exec.concurrency(),
              tried = queries.count > 4 * first ? first : 0;
  if (tried > 0) launch<1>(exec, bvh, queries, 0, tried, answers);
  if (3 * std::count(answers.index, answers.index + tried, unresolved) > tried) {
    fill(exec, answers.index + tried, queries.count - tried, unresolved);
  } else {
    launch<1>(exec, bvh, queries, tried, queries.count, answers);
  }
}

#define KERNOS_INSTANTIATE(E) \
  template void search_bvh(E const&, QuantisedBvh const&, Rows const&, Answers const&);
KERNOS_FOR_EACH_CPU_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

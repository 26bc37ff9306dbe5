// Builds the quantised BVH of bvh.hpp. It rounds the patterns to a grid of bytes, orders them by
// k-d splits, and stores the leaves and boxes so that a SIMD vector reads several at once. Each box
// is computed from the bytes that it holds, so the choice of splits affects only the speed.

#include <algorithm>
#include <bit>
#include <span>

#include "match/bvh.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

/// A search packs a node's number into 14 bits.
constexpr Index most_patterns = Index{node_patterns} << 14;

using Bytes = std::array<std::uint8_t, max_bvh_columns>;

struct Row {
  Bytes bytes;
  std::int32_t pattern;
};

struct Box {
  Bytes low, high{};

  Box() { low.fill(255); }

  void include(Bytes const bytes) {
    for (int d = 0; d < max_bvh_columns; ++d) {
      low[d] = min(low[d], bytes[d]);
      high[d] = max(high[d], bytes[d]);
    }
  }

  int squared_diagonal() const {
    int sum = 0;
    for (int d = 0; d < max_bvh_columns; ++d) sum += square(high[d] - low[d]);
    return sum;
  }
};

/// Chooses a grid whose spacing is a power of two, so that patterns that are bytes already are kept
/// exactly. Returns false if the range of the values does not suit.
bool choose_grid(QuantisedBvh& bvh, double const* exact, Index count, int window) {
  std::array<double, max_bvh_columns> low{}, high{};
  low.fill(infinity);
  high.fill(-infinity);
  for (Index j = 0; j < count; ++j) {
    for (int d = 0; d < window; ++d) {
      low[d] = min(low[d], exact[j * window + d]);
      high[d] = max(high[d], exact[j * window + d]);
    }
  }
  double spread = 0;
  for (int d = 0; d < window; ++d) spread = max(spread, high[d] - low[d]);
  // Beyond these, squares overflow or vanish, and tie where the true distances do not.
  if (spread < 0x1p-200 || spread > 0x1p200) return false;
  bvh.scale = std::ldexp(1.0, std::ilogb(255 / spread));
  for (int d = 0; d < window; ++d)
    bvh.origin[d] = low[d] - std::floor((255 - (high[d] - low[d]) * bvh.scale) / 2) / bvh.scale;
  return true;
}

Row rounded(QuantisedBvh& bvh, double const* pattern, int window, Index number) {
  Row row{{}, static_cast<std::int32_t>(number)};
  double error = 0;
  for (int d = 0; d < window; ++d) {
    double const value = (pattern[d] - bvh.origin[d]) * bvh.scale;
    row.bytes[d] = static_cast<std::uint8_t>(clamp(value + 0.5, 0.0, 255.0));
    error += square(value - row.bytes[d]);
  }
  bvh.error = max(bvh.error, std::sqrt(error));
  return row;
}

/// The column whose split leaves the smallest boxes, as a sample of the rows shows it. That prunes
/// a fifth to a half better than the column of most variance.
int best_column(std::span<Row const> rows, int window) {
  std::size_t const step = rows.size() / 128 | 1, taken = (rows.size() + step - 1) / step;
  std::array<std::size_t, max_bvh_columns> sums{};
  for (std::size_t i = 0; i < rows.size(); i += step) {
    for (int d = 0; d < max_bvh_columns; ++d) sums[d] += rows[i].bytes[d];
  }
  std::pair best{std::numeric_limits<int>::max(), 0};
  for (int d = 0; d < window; ++d) {
    std::array<Box, 2> sides;
    for (std::size_t i = 0; i < rows.size(); i += step)
      sides[rows[i].bytes[d] * taken > sums[d]].include(rows[i].bytes);
    best = std::min(best, {sides[0].squared_diagonal() + sides[1].squared_diagonal(), d});
  }
  return best.second;
}

/// Halves the rows again and again, at powers of two, until they are leaves.
template <class E>
void sort_into_tree(E const& exec, std::span<Row> rows, int window) {
  for (auto size = std::bit_ceil(rows.size()); size > fan_out; size /= 2) {
    for_each(exec, "kernos::match::split", ceil_div(std::ssize(rows), size), [=](Index i) {
      auto const part = rows.subspan(i * size, min(size, rows.size() - i * size));
      if (part.size() <= size / 2) return;
      int const column = best_column(part, window);
      std::ranges::nth_element(part, part.begin() + size / 2, {},
                               [column](Row const& row) { return row.bytes[column]; });
    });
  }
  fence(exec, "kernos::match::split");
}

std::int32_t word_of(Bytes const& bytes, int word) {
  std::int32_t four = 0;
  memcpy(&four, &bytes[4 * word], sizeof four);
  return four;
}

void store_box(QuantisedBvh::Table const& boxes, int words, Index number, Box const& box) {
  auto* const first = &boxes(number / fan_out * 2 * words * fan_out + number % fan_out);
  for (int word = 0; word < words; ++word) {
    first[2 * word * fan_out] = word_of(box.low, word);
    first[(2 * word + 1) * fan_out] = word_of(box.high, word);
  }
}

/// Places past the last row get a score that no search reaches.
void store_pattern(QuantisedBvh const& bvh, Index place, Row const& row, bool real) {
  auto* const first = &bvh.leaves(place / fan_out * (bvh.words + 1) * fan_out + place % fan_out);
  int norm2 = 0;
  for (int const value : row.bytes) norm2 += square(value);
  for (int word = 0; word < bvh.words; ++word)
    first[word * fan_out] = word_of(row.bytes, word) ^ static_cast<std::int32_t>(0x80808080);
  first[bvh.words * fan_out] = real ? -(norm2 + 1) / 2 : -(1 << 29);
  bvh.patterns(place) = row.pattern;
}

void store_node(QuantisedBvh const& bvh, std::span<Row const> rows, Index node) {
  Box whole;
  for (Index leaf = node * fan_out; leaf < (node + 1) * fan_out; ++leaf) {
    Box box;
    for (Index place = leaf * fan_out; place < (leaf + 1) * fan_out; ++place) {
      Row const& row = rows[min(place, std::ssize(rows) - 1)];
      store_pattern(bvh, place, row, place < std::ssize(rows));
      box.include(row.bytes);
    }
    store_box(bvh.leaf_boxes, bvh.words, leaf, box);
    whole.include(box.low);
    whole.include(box.high);
  }
  store_box(bvh.node_boxes, bvh.words, node, whole);
}

}  // namespace

template <class E>
QuantisedBvh build_bvh(E const& exec, Problem const& problem, float const* bias) {
  Index const all = problem.patterns.count;
  int const window = problem.window;
  if (all <= Tuning<E>::most_patterns_for_favourites || all > most_patterns ||
      window > max_bvh_columns || problem.k > 1 ||
      problem.measure != MatchMeasure::squared_distance)
    return {};
  QuantisedBvh bvh;
  bvh.window = window;
  bvh.exact = allocate<double>(exec, "kernos::match::patterns", all * window);
  auto const exact = [&](Index j) { return &bvh.exact(Index{problem.index_of(j)} * window); };
  for (Index j = 0; j < all; ++j) problem.patterns.read(j, 0, window, exact(j));
  if (!choose_grid(bvh, bvh.exact.data(), all, window)) return {};
  auto const storage = allocate<Row>(exec, "kernos::match::rows", all);
  Index count = 0;
  for (Index j = 0; j < all; ++j) {
    if (bias[j] < infinity) storage(count++) = rounded(bvh, exact(j), window, problem.index_of(j));
  }
  if (count < node_patterns) return {};
  std::span const rows(storage.data(), count);
  sort_into_tree(exec, rows, window);

  bvh.nodes = static_cast<int>(ceil_div(count, node_patterns));
  bvh.words = static_cast<int>(ceil_div(window, 4));
  Index const places = Index{bvh.nodes} * node_patterns;
  auto const words = [&](Index n) { return filled<std::int32_t>(exec, "kernos::match::bvh", n); };
  bvh.patterns = words(places);
  bvh.leaves = words(places * (bvh.words + 1));
  bvh.leaf_boxes = words(places / fan_out * 2 * bvh.words);
  bvh.node_boxes = words(round_up(bvh.nodes, fan_out) * 2 * bvh.words);
  for_each(exec, "kernos::match::store_nodes", bvh.nodes,
           [&](Index node) { store_node(bvh, rows, node); });
  fence(exec, "kernos::match::build_bvh");
  return bvh;
}

#define KERNOS_INSTANTIATE(E) \
  template QuantisedBvh build_bvh(E const&, Problem const&, float const*);
KERNOS_FOR_EACH_CPU_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match

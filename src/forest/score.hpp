#pragma once

// The one score routine, and the choice among candidates. Weights are whole numbers, and classes
// are added in rising order, so every search gives a split the same bits.

#include "core/simd.hpp"
#include "forest/growth.hpp"

namespace kernos::detail::forest {

/// Features are searched in groups of this many, one in each lane.
inline constexpr int feature_group = 8;

/// c log2(c) from the four basic operations: the vendors' logarithms differ in the last bit.
KOKKOS_INLINE_FUNCTION double entropy_term(Index c) {
  if (c == 0) return 0;
  int const exponent = bit_width(c + c / 2) - 1;
  double const mantissa =
      static_cast<double>(c) / static_cast<double>(Index{1} << exponent);  // 2/3 to 4/3
  double const z = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int k = 25; k >= 1; k -= 2) series = series * (z * z) + 1.0 / k;
  return static_cast<double>(c) * (exponent + 2.8853900817779268 * z * series);  // 2 / ln 2
}

/// The classes on one side of a split, for W splits at once.
template <int W>
struct Side {
  using Real = Lanes<double, W>;
  Real weight{}, sum{};

  KOKKOS_FORCEINLINE_FUNCTION static Real term(Real c, double const* entropy_terms) {
    if (entropy_terms == nullptr) return c * c;
    return map_lanes<W>(c, [=](double x) { return entropy_terms[static_cast<Index>(x)]; });
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(Real class_weight, double const* entropy_terms) {
    weight += class_weight;
    sum += term(class_weight, entropy_terms);
  }

  KOKKOS_FORCEINLINE_FUNCTION Real purity(double const* entropy_terms) const {
    return entropy_terms == nullptr ? sum / weight : sum - term(weight, entropy_terms);
  }
};

/// The best split seen, and the first feature seen that is not constant in the node.
struct Choice {
  static constexpr int none = std::numeric_limits<int>::max();

  double score = -infinity;
  double last_left = 0;  // the largest bin or value that goes left
  int place = none;      // of the feature, in the node's order
  bool missing_left = false;
  int first_varying = none;

  KOKKOS_FUNCTION bool found() const { return score > -infinity; }

  KOKKOS_FUNCTION static Choice join(Choice const& a, Choice const& b) {
    bool const first = a.score != b.score           ? a.score > b.score
                       : a.place != b.place         ? a.place < b.place
                       : a.last_left != b.last_left ? a.last_left < b.last_left
                                                    : !a.missing_left;
    Choice result = first ? a : b;
    result.first_varying = lesser(a.first_varying, b.first_varying);
    return result;
  }
};

/// The classes present in a node.
struct NodeClasses {
  int count;
  std::int32_t const* weights;
  int rows;
};

/// Scores candidates for W features at once, N candidates at a time.
template <int W, int N>
struct LaneSearch {
  using Real = Lanes<double, W>;

  NodeClasses node;
  int min_rows;
  double const* entropy_terms;
  bool any_missing;
  Real score = broadcast<Real>(-infinity), last_left{}, missing_left{}, varies{};

  /// left_of(c, weights) gives the weight of class c at or below each limit, and missing_of(c) its
  /// missing weight. Class node.count stands for the number of rows, and is asked for only if
  /// min_rows > 1.
  template <class LeftOf, class MissingOf>
  KOKKOS_FORCEINLINE_FUNCTION void consider(Real const* limits, LeftOf const& left_of,
                                            MissingOf const& missing_of) {
    consider_side<false>(limits, left_of, missing_of);
    if (any_missing) consider_side<true>(limits, left_of, missing_of);
  }

  template <bool MissingLeft, class LeftOf, class MissingOf>
  KOKKOS_FORCEINLINE_FUNCTION void consider_side(Real const* limits, LeftOf const& left_of,
                                                 MissingOf const& missing_of) {
    Side<W> left[N], right[N];
    Real weights[N] = {}, all_missing{};
    for (int c = 0; c < node.count; ++c) {
      left_of(c, weights);
      Real const missing = MissingLeft ? missing_of(c) : Real{};
      all_missing += missing;
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) {
        if constexpr (MissingLeft) weights[i] += missing;
        left[i].add(weights[i], entropy_terms);
        right[i].add(static_cast<double>(node.weights[c]) - weights[i], entropy_terms);
      }
    }
    if (min_rows > 1) left_of(node.count, weights);
    KERNOS_UNROLL
    for (int i = 0; i < N; ++i) {
      Real const rejected = broadcast<Real>(-infinity);
      Real candidate = left[i].purity(entropy_terms) + right[i].purity(entropy_terms);
      candidate =
          lesser(left[i].weight - all_missing, right[i].weight) > 0.0 ? candidate : rejected;
      if constexpr (!MissingLeft) varies = candidate > rejected ? broadcast<Real>(1.0) : varies;
      if (min_rows > 1) {
        Real const rows = MissingLeft ? weights[i] + missing_of(node.count) : weights[i];
        candidate =
            lesser(rows, static_cast<double>(node.rows) - rows) >= static_cast<double>(min_rows)
                ? candidate
                : rejected;
      }
      keep_if_better(candidate, limits[i], MissingLeft);
    }
  }

  /// Each limit must be tried with the missing values on the right first.
  KOKKOS_FORCEINLINE_FUNCTION void keep_if_better(Real candidate, Real limit, bool side) {
    auto const better = (candidate > score) | ((candidate == score) & (limit < last_left));
    last_left = better ? limit : last_left;
    missing_left = better ? broadcast<Real>(side ? 1.0 : 0.0) : missing_left;
    score = better ? candidate : score;
  }

  /// Joins the lanes, which hold the features from first_place on, into a choice.
  KOKKOS_FORCEINLINE_FUNCTION void join_into(Choice& choice, int first_place, int end_place) const {
    for (int l = 0; l < lesser(W, end_place - first_place); ++l) {
      int const place = first_place + l;
      choice = Choice::join(choice,
                            {lane(score, l), lane(last_left, l), place, lane(missing_left, l) > 0,
                             lane(varies, l) > 0 ? place : Choice::none});
    }
  }
};

/// Tries the first max_features of the node's order, or else the first feature that is not
/// constant. search(begin, end) gives the choice among at most `group` places.
template <class Search>
KOKKOS_FORCEINLINE_FUNCTION Choice choose_split(int max_features, int features, int group,
                                                Search const& search) {
  Choice choice;
  for (int begin = 0, limit = max_features; begin < limit;) {
    int const end = lesser(begin + group, limit);
    choice = Choice::join(choice, search(begin, end));
    bool const further = begin >= max_features;
    if (further && choice.first_varying != Choice::none && end - begin > 1) {
      // Only the first of them may compete, so search it again alone.
      begin = choice.first_varying;
      limit = begin + 1;
      choice = {};
      continue;
    }
    begin = end;
    if (begin == limit && choice.first_varying == Choice::none)
      limit = lesser(features, limit + group);
  }
  return choice;
}

}  // namespace kernos::detail::forest

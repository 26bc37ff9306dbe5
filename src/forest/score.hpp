#pragma once

// Scores candidate splits by CART's criteria (Breiman, Friedman, Olshen and Stone 1984), and
// chooses the best. A side's "purity" P is minus its weighted impurity, without the terms whose
// total over both sides is the same for every split. Maximising P(left) + P(right) therefore
// minimises the children's impurity. docs/forest.md gives the formulas.
//
// All searches score through Side, from exact sums and with the classes in rising order, so they
// give a split the same bits. Choice::join breaks ties by a total order, so the winner does not
// depend on how the candidates were divided among threads.

#include <kernos/types/forest.hpp>

#include "core/arch/simd.hpp"
#include "forest/scale.hpp"

namespace kernos::detail::forest {

/// Features are searched in groups of this many, one in each lane.
inline constexpr int feature_group = 8;

/// Computes log2(c) with the four basic operations, because the vendors' logarithms differ in the
/// last bit. For the mantissa m it uses the series of ln m = 2 atanh((m - 1) / (m + 1)).
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real binary_logarithm(Real c) {
  using Bits = Lanes<std::uint64_t, sizeof(Real) / sizeof(double)>;  // NOLINT(*-sizeof-*)
  constexpr std::uint64_t bias = 1023, bits_of_2_to_52 = (bias + 52) << 52;
  Bits const biased = reinterpret_bits<Bits>(1.5 * c) >> 52 & 0x7FF;
  Real const exponent = reinterpret_bits<Real>(biased | bits_of_2_to_52) - (0x1p52 + bias);
  Real const mantissa = c * reinterpret_bits<Real>((2 * bias - biased) << 52);  // 2/3 to 4/3
  Real const z = (mantissa - 1.0) / (mantissa + 1.0);
  Real series = broadcast<Real>(1.0 / 25);
  KERNOS_UNROLL
  for (int k = 23; k >= 1; k -= 2) series = series * (z * z) + 1.0 / k;
  return exponent + 2.8853900817779268 * z * series;  // 2 / ln 2
}

KOKKOS_INLINE_FUNCTION double entropy_term(double c) {
  return c == 0 ? 0 : c * binary_logarithm(c);
}

struct Scoring {
  Criterion criterion;
  double const* entropy_terms;  // for each weight, if weights are counts

  KOKKOS_FORCEINLINE_FUNCTION bool regression() const {
    return criterion == Criterion::squared_error;
  }

  template <int W>
  KOKKOS_FORCEINLINE_FUNCTION Lanes<double, W> entropy(Lanes<double, W> c) const {
    if (entropy_terms != nullptr)
      return map_lanes<W>(c, [&](double x) { return entropy_terms[static_cast<Index>(x)]; });
    return computed_entropy<W>(c);
  }

  /// Only real weights need it, so it stays out of the kernels' loops.
  template <int W>
  __attribute__((noinline)) KOKKOS_FUNCTION static Lanes<double, W> computed_entropy(
      Lanes<double, W> c) {
    return map_lanes<W>(c, [](double x) { return entropy_term(x); });
  }
};

/// One side of a split, for W splits at once. It is given the sums of NodeSums in their order.
template <Criterion By, int W>
struct Side {
  using Real = Lanes<double, W>;
  Real weight{}, sum{};

  KOKKOS_FORCEINLINE_FUNCTION void add(int place, Real value, Scoring const& scoring) {
    if (By == Criterion::squared_error) {
      weight = place == 0 ? value : weight;
      sum = value * value;
    } else {
      weight += value;
      sum += By == Criterion::gini ? value * value : scoring.entropy<W>(value);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Real purity(Scoring const& scoring) const {
    return By == Criterion::entropy ? sum - scoring.entropy<W>(weight) : sum / weight;
  }
};

template <Criterion By>
using CriterionTag = std::integral_constant<Criterion, By>;

/// Calls body(CriterionTag), which takes the choice out of the innermost loops.
template <class Body>
KOKKOS_FORCEINLINE_FUNCTION auto with_criterion(Scoring const& scoring, Body const& body) {
  if (scoring.criterion == Criterion::gini) return body(CriterionTag<Criterion::gini>{});
  if (scoring.criterion == Criterion::entropy) return body(CriterionTag<Criterion::entropy>{});
  return body(CriterionTag<Criterion::squared_error>{});
}

/// The weight of each class that a node has; or in regression, its weight and its weighted target
/// sum.
struct NodeSums {
  int count;
  double const* of;
  int rows;
  double least_weight = 0;  // of each side of a split

  template <Criterion By>
  KOKKOS_FORCEINLINE_FUNCTION int count_for() const {
    return By == Criterion::squared_error ? 2 : count;
  }

  KOKKOS_FUNCTION double purity(Scoring const& scoring) const {
    return with_criterion(scoring, [&](auto by) {
      Side<decltype(by)::value, 1> side;
      for (int c = 0; c < count; ++c) side.add(c, of[c], scoring);
      return side.purity(scoring);
    });
  }

  KOKKOS_FUNCTION double class_weight() const {
    double total = 0;
    for (int c = 0; c < count; ++c) total += of[c];
    return total;
  }
};

/// The two sides of a node, while a sweep moves its rows to the left.
template <Criterion By>
class SweptSums {
 public:
  /// `left` has the sums that begin there. `counts` says that all weights are counts of draws.
  KOKKOS_FORCEINLINE_FUNCTION SweptSums(NodeSums const& node, double* left, Scoring const& scoring,
                                        bool counts)
      : node_(node), left_(left), scoring_(scoring) {
    add_up();
    // With a total weight of at most 2^26, the sums of squared counts are at most 2^52 and so
    // exact. A step then needs to update only the square of its own class.
    stepwise_ = By == Criterion::gini && counts && lower_.weight + upper_.weight <= 0x1p26;
  }

  KOKKOS_FORCEINLINE_FUNCTION void move_left(int c, double value) {
    if (stepwise_) {
      lower_.sum += value * (2 * left_[c] + value);
      upper_.sum -= value * (2 * (node_.of[c] - left_[c]) - value);
      lower_.weight += value;
      upper_.weight -= value;
    }
    left_[c] += value;
  }

  KOKKOS_FORCEINLINE_FUNCTION double score() {
    if (!stepwise_) add_up();
    if (min(lower_.weight, upper_.weight) < node_.least_weight) return -infinity;
    return lower_.purity(scoring_) + upper_.purity(scoring_);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION void add_up() {
    lower_ = upper_ = {};
    for (int c = 0; c < node_.count_for<By>(); ++c) {
      lower_.add(c, left_[c], scoring_);
      upper_.add(c, node_.of[c] - left_[c], scoring_);
    }
  }

  NodeSums node_;
  double* left_;
  Scoring scoring_;
  Side<By, 1> lower_, upper_;
  bool stepwise_ = false;
};

/// The best split seen, and the first feature seen that is not constant in the node.
struct Choice {
  static constexpr int none = std::numeric_limits<int>::max();

  double score = -infinity;
  double last_left = 0;  // the largest bin, value or key of a level that goes left
  int place = none;      // of the feature, in the node's order
  bool missing_left = false;
  int first_varying = none;
  bool by_value = false;
  /// From a histogram: a bit for each of its features whose values lie in several bins.
  std::uint8_t spanning = 0;

  KOKKOS_FUNCTION bool found() const { return score > -infinity; }

  KOKKOS_FUNCTION static Choice join(Choice const& a, Choice const& b) {
    bool const first = a.score != b.score           ? a.score > b.score
                       : a.place != b.place         ? a.place < b.place
                       : a.by_value != b.by_value   ? a.by_value
                       : a.last_left != b.last_left ? a.last_left < b.last_left
                                                    : !a.missing_left;
    Choice result = first ? a : b;
    result.first_varying = min(a.first_varying, b.first_varying);
    result.spanning = a.spanning | b.spanning;
    return result;
  }

  /// The best of the threads' choices. `spare` is scratch memory with space for one Choice a
  /// thread.
  template <class Workers>
  KOKKOS_FORCEINLINE_FUNCTION Choice of_team(Workers& team, void* spare) const {
    return team.reduce(*this, static_cast<Choice*>(spare),
                       [](Choice const& a, Choice const& b) { return join(a, b); });
  }
};

/// The best split so far of each of W features.
template <int W>
struct LaneChoices {
  using Real = Lanes<double, W>;

  Real score = broadcast<Real>(-infinity), last_left{}, missing_left{}, varies{};
  Real parts_values{};  // as `varies`, apart from the missing ones; set only if there are any

  /// Each limit must be tried with the missing values on the right first.
  KOKKOS_FORCEINLINE_FUNCTION void keep_if_better(Real candidate, Real limit, bool side) {
    auto const better = (candidate > score) | ((candidate == score) & (limit < last_left));
    last_left = better ? limit : last_left;
    missing_left = better ? broadcast<Real>(side ? 1.0 : 0.0) : missing_left;
    score = better ? candidate : score;
  }

  /// Joins the lanes, which hold the features from first_place on, into a choice.
  KOKKOS_FORCEINLINE_FUNCTION void join_into(Choice& choice, int first_place, int end_place) const {
    int best = 0, first_varying = Choice::none;
    double best_score = -infinity;
    for (int l = min(W, end_place - first_place) - 1; l >= 0; --l) {
      best += (l - best) & -int{lane(score, l) >= best_score};
      best_score = max<double>(lane(score, l), best_score);
      first_varying = lane(varies, l) > 0 ? first_place + l : first_varying;
    }
    choice = Choice::join(choice, {best_score, lane(last_left, best), first_place + best,
                                   lane(missing_left, best) > 0, first_varying});
  }
};

/// Scores candidates for W features at once, N candidates at a time.
template <Criterion By, int W, int N>
struct LaneSearch {
  using Real = Lanes<double, W>;

  NodeSums node;
  int min_rows;
  Scoring scoring;
  bool any_missing;
  LaneChoices<W> best{};

  /// left_of(c, sums) gives sum c of the rows at or below each limit, and missing_of(c) that of the
  /// missing rows. Sum node.count is the number of rows, and is asked for only if min_rows > 1.
  template <class LeftOf, class MissingOf>
  KOKKOS_FORCEINLINE_FUNCTION void consider(Real const* limits, LeftOf const& left_of,
                                            MissingOf const& missing_of) {
    consider_side<false>(limits, left_of, missing_of);
    if (any_missing) consider_side<true>(limits, left_of, missing_of);
  }

  template <bool MissingLeft, class LeftOf, class MissingOf>
  KOKKOS_FORCEINLINE_FUNCTION void consider_side(Real const* limits, LeftOf const& left_of,
                                                 MissingOf const& missing_of) {
    Side<By, W> left[N], right[N];
    Real sums[N] = {}, missing_weight{};
    for (int c = 0; c < node.count_for<By>(); ++c) {
      left_of(c, sums);
      Real const missing = MissingLeft ? missing_of(c) : Real{};
      if (By != Criterion::squared_error || c == 0) missing_weight += missing;
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) {
        if constexpr (MissingLeft) sums[i] += missing;
        left[i].add(c, sums[i], scoring);
        right[i].add(c, node.of[c] - sums[i], scoring);
      }
    }
    if (min_rows > 1) left_of(node.count, sums);
    Real const missing_rows = MissingLeft && min_rows > 1 ? missing_of(node.count) : Real{};
    KERNOS_UNROLL
    for (int i = 0; i < N; ++i) {
      Real const rejected = broadcast<Real>(-infinity);
      Real candidate = left[i].purity(scoring) + right[i].purity(scoring);
      candidate =
          min(left[i].weight - missing_weight, right[i].weight) > 0.0 ? candidate : rejected;
      Real& seen = MissingLeft ? best.parts_values : best.varies;
      seen = candidate > rejected ? broadcast<Real>(1.0) : seen;
      if (node.least_weight > 0)
        candidate =
            min(left[i].weight, right[i].weight) >= node.least_weight ? candidate : rejected;
      if (min_rows > 1) {
        Real const rows = sums[i] + missing_rows;
        candidate =
            min(rows, static_cast<double>(node.rows) - rows) >= static_cast<double>(min_rows)
                ? candidate
                : rejected;
      }
      best.keep_if_better(candidate, limits[i], MissingLeft);
    }
  }

  /// A bit for each lane in which a limit has values on both sides.
  KOKKOS_FORCEINLINE_FUNCTION unsigned spanning_lanes() const {
    Real const parted = any_missing ? best.parts_values : best.varies;
    unsigned bits = 0;
    for (int l = 0; l < W; ++l) bits |= unsigned{lane(parted, l) > 0} << l;
    return bits;
  }
};

/// Tries the first max_features of the node's order, or else the first feature that is not
/// constant. search(begin, end) gives the choice among at most `group` places.
template <class Search>
KOKKOS_FORCEINLINE_FUNCTION Choice choose_split(int max_features, int features, int group,
                                                Search const& search) {
  Choice choice;
  for (int begin = 0, limit = max_features; begin < limit;) {
    int const end = min(begin + group, limit);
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
      limit = min(features, limit + group);
  }
  return choice;
}

}  // namespace kernos::detail::forest

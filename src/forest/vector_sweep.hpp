#pragma once

// A node whose targets are vectors, and the sweep that scores its splits.
//
// Each sample has a row of terms: its weight W, and for each output its weighted target S, as whole
// numbers on the node's scale (scale.hpp). A side's purity is the sum over the outputs of S²/W for
// squared error, or of S log(S/W) for the Poisson deviance. Classes are outputs of 0 or 1, for
// which those two are gini and entropy.

#include "forest/large_node.hpp"

namespace kernos::detail::forest {

template <int W>
class VectorSweep;

/// A sweep adds the squares of this many outputs side by side, whatever the width of the lanes.
inline constexpr int outputs_together = 8;

KOKKOS_INLINE_FUNCTION bool takes_logarithms(Scoring const& scoring) {
  return scoring.criterion == Criterion::poisson || scoring.criterion == Criterion::entropy;
}

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real log_purity(Real weight, Real sum) {
  return sum > 0.0 ? sum * binary_logarithm<Real>(sum / weight) : Real{};
}

/// Its sums are the totals of the terms. Its scale is that of the weights, and of the targets'
/// distance from an origin. W is the width of the processor's lanes.
template <int W>
struct VectorNode : LargeNode {
  double* terms;
  double origin;  // of the last output, which is the one that constraints bind
  Bounds bounds;
  double span;              // as Scale::span
  std::uint32_t first_row;  // in the table

  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION static auto with_sweep(Scoring const&, Body const& body) {
    return body(std::type_identity<VectorSweep<W>>{});
  }

  KOKKOS_FORCEINLINE_FUNCTION double* terms_of(std::uint32_t i) const {
    return terms + Index{i} * sums.count;
  }

  /// Of the last output, in the unit of the bounds.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION Real mean(Real weight, Real sum) const {
    return origin + sum / weight / scale.target_scale;
  }

  /// Of a split, or of one in each lane, whose left side has the sums left(k). `total` has the
  /// squares of the sums before `first`. The Poisson deviance allows no mean of 0, unless the node
  /// has it.
  template <class Real, class Left>
  KOKKOS_FORCEINLINE_FUNCTION Real score(Scoring const& scoring, Left const& left, int first,
                                         Real total) const {
    Real const lower = left(0), upper = sums.of[0] - lower, rejected = broadcast<Real>(-infinity);
    if (takes_logarithms(scoring)) {
      for (int k = 1; k < sums.count; ++k) {
        Real const a = left(k), b = sums.of[k] - a;
        total += log_purity(lower, a) + log_purity(upper, b);
        if (scoring.criterion == Criterion::poisson && sums.of[k] > 0)
          total = min(a, b) > 0.0 ? total : rejected;
      }
    } else {
      for (int k = first; k < sums.count; ++k)
        total += square<Real>(left(k)) * upper + square<Real>(sums.of[k] - left(k)) * lower;
      total /= lower * upper;
    }
    return min(lower, upper) < sums.least_weight ? rejected : total;
  }

  /// Rejects the score of a constrained feature unless both means lie within the node's bounds,
  /// and in the order that the sign asks for.
  template <class Real, class Left>
  KOKKOS_FORCEINLINE_FUNCTION Real constrained(Real score, Left const& left, Real sign) const {
    int const last = sums.count - 1;
    Real const a = mean<Real>(left(0), left(last)),
               b = mean<Real>(sums.of[0] - left(0), sums.of[last] - left(last));
    Real const rejected = broadcast<Real>(-infinity);
    Real kept = min(a, b) >= bounds.low ? score : rejected;
    kept = max(a, b) <= bounds.high ? kept : rejected;
    kept = (b - a) * sign >= 0.0 ? kept : rejected;
    return sign == 0.0 ? score : kept;
  }

  KOKKOS_FUNCTION int ordering(Growth const&) const {
    return 1 + ordering_choice(task.key, sums.count - 1);
  }
  KOKKOS_FUNCTION double ordering_unit(int) const { return span; }
  KOKKOS_FORCEINLINE_FUNCTION double ordering_term(std::uint32_t i, int by, double) const {
    return terms_of(i)[by];
  }
};

template <int W>
class VectorSweep {
 public:
  using Real = Lanes<double, W>;

  KOKKOS_FORCEINLINE_FUNCTION VectorSweep(Growth const& growth, VectorNode<W> const& node,
                                          double* left)
      : node_(node), left_(left), scoring_(growth.scoring), signs_(growth.vectors.signs) {}

  KOKKOS_FORCEINLINE_FUNCTION static double const* item(VectorNode<W> const& node,
                                                        std::uint32_t i) {
    return node.terms_of(i);
  }

  KOKKOS_FORCEINLINE_FUNCTION static void add(VectorNode<W> const& node, double const* terms,
                                              double* total) {
    total[0] += terms[0];
    int k = 1;
    for (; k + W <= node.sums.count; k += W)
      store(total + k, load<W>(total + k) + load<W>(terms + k));
    for (; k < node.sums.count; ++k) total[k] += terms[k];
  }

  KOKKOS_FORCEINLINE_FUNCTION void expect(std::uint32_t i) const {
    if (node_.task.size <= exact_node_rows) return;
    for (int k = 0; k < min(node_.sums.count, 64); k += 8) prefetch(node_.terms_of(i) + k);
  }

  KOKKOS_FORCEINLINE_FUNCTION void move_left(std::uint32_t i) {
    add(node_, node_.terms_of(i), left_);
  }

  KOKKOS_FORCEINLINE_FUNCTION double score(int feature) const {
    auto const left = [&](int k) { return left_[k]; };
    int const in_lanes = takes_logarithms(scoring_)
                             ? 0
                             : (node_.sums.count - 1) / outputs_together * outputs_together;
    double const score =
        node_.score(scoring_, left, 1 + in_lanes, in_lanes > 0 ? squares_of(in_lanes) : 0.0);
    if (signs_ == nullptr || signs_[feature] == 0) return score;
    return node_.constrained(score, left, static_cast<double>(signs_[feature]));
  }

 private:
  /// Each side's squares times the other's weight, for the first outputs.
  KOKKOS_FORCEINLINE_FUNCTION double squares_of(int outputs) const {
    constexpr int packs = outputs_together / W;
    double const* const all = node_.sums.of;
    Real lower[packs] = {}, upper[packs] = {};
    for (int k = 1; k <= outputs; k += outputs_together) {
      KERNOS_UNROLL
      for (int p = 0; p < packs; ++p) {
        Real const a = load<W>(left_ + k + p * W);
        lower[p] += square(a);
        upper[p] += square(load<W>(all + k + p * W) - a);
      }
    }
    for (int p = 0; p < packs; ++p) lower[p] = lower[p] * (all[0] - left_[0]) + upper[p] * left_[0];
    for (int half = packs / 2; half > 0; half /= 2) {
      for (int p = 0; p < half; ++p) lower[p] += lower[p + half];
    }
    return sum_of_lanes<W>(lower[0]);
  }

  VectorNode<W> node_;
  double* left_;
  Scoring scoring_;
  int const* signs_;
};

}  // namespace kernos::detail::forest

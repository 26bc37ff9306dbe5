#pragma once

// A CPU's search of a node with a few outputs, with one feature in each SIMD lane. It scores the
// candidates of the sorted sweep, without sorting. A large node adds its terms into a histogram
// (as in histogram_search.hpp), and a small one tries each row's value as the largest on the left
// (as in subtrees.cpp).

#include "core/arch/masks.hpp"
#include "forest/vector_sweep.hpp"

namespace kernos::detail::forest {

template <int W>
class VectorLanes {
 public:
  using Real = Lanes<double, W>;
  /// The weight and the outputs, which are too few for VectorSweep to add in lanes; and the rows.
  static constexpr int most_sums = outputs_together + 1, together = 4;
  static constexpr Index scratch_size = Index{sizeof(Real)} * (missing_bin + 1) * most_sums;

  /// For the features at up to W places.
  KOKKOS_FORCEINLINE_FUNCTION VectorLanes(Growth const& growth, VectorNode<W> const& node,
                                          double* scratch, int begin, int end)
      : growth_(growth),
        node_(node),
        scratch_(scratch),
        begin_(begin),
        end_(end),
        sums_(node.sums.count + (growth.rules.min_samples_leaf > 1)) {
    for (int g = 0; g < W; ++g) {
      features_[g] = g < end - begin ? growth.feature_at(node.task, begin + g) : features_[0];
      int const sign = growth.vectors.signs != nullptr ? growth.vectors.signs[features_[g]] : 0;
      set_lane(signs_, g, static_cast<double>(sign));
      constrained_ |= sign != 0;
    }
  }

  /// Leaves categories, and features that lie within one coarse bin, to sorted(place, end).
  template <class Sorted>
  KOKKOS_FORCEINLINE_FUNCTION Choice choose(Sorted const& sorted) {
    bool const binned = node_.task.size > exact_node_rows;
    binned ? try_bins() : try_values();
    unsigned unsettled = 0;
    for (int g = 0; (binned || growth_.categories.given()) && g < end_ - begin_; ++g) {
      int const feature = features_[g];
      if (growth_.categories.has(feature) ||
          (binned && lane(best_.parts_values, g) == 0 &&
           growth_.bins.is_coarse(feature, growth_.bins.at(node_.samples[0].row, feature)))) {
        unsettled |= 1U << g;
        set_lane(best_.score, g, -infinity);
      }
    }
    Choice choice;
    best_.join_into(choice, begin_, end_);
    choice.by_value = !binned;
    for (; unsettled != 0; unsettled &= unsettled - 1)
      choice = Choice::join(choice, sorted(begin_ + countr_zero(std::uint64_t{unsettled}), end_));
    return choice;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION double term(std::uint32_t i, int k) const {
    return k < node_.sums.count ? node_.terms_of(i)[k] : 1;
  }

  KOKKOS_FORCEINLINE_FUNCTION void try_values() {
    std::uint32_t const n = node_.task.size;
    double* const values = scratch_;  // [row, lane]
    for (std::uint32_t i = 0; i < n; ++i) {
      for (int g = 0; g < W; ++g)
        values[i * W + g] = growth_.features(node_.samples[i].row, features_[g]);
    }
    Real missing[most_sums];
    for (int k = 0; growth_.any_missing && k < sums_; ++k) {
      missing[k] = Real{};
      for (std::uint32_t j = 0; j < n; ++j)
        missing[k] += load<W>(values + j * W) <= infinity ? Real{} : broadcast<Real>(term(j, k));
    }
    for (std::uint32_t first = 0; first < n; first += together) {
      Real limits[together], left[together][most_sums];
      for (int i = 0; i < together; ++i) limits[i] = load<W>(values + min(first + i, n - 1) * W);
      for (int k = 0; k < sums_; ++k) {
        Real sums[together] = {};
        for (std::uint32_t j = 0; j < n; ++j) {
          for (int i = 0; i < together; ++i)
            add_where(load<W>(values + j * W) <= limits[i], sums[i], broadcast<Real>(term(j, k)));
        }
        for (int i = 0; i < together; ++i) left[i][k] = sums[i];
      }
      for (std::uint32_t i = 0; i < min<std::uint32_t>(together, n - first); ++i)
        consider(limits[i], left[i], missing);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void try_bins() {
    Bins const bins = growth_.bins;
    int const pitch = sums_ * W, lanes = end_ - begin_;
    double* const histogram = scratch_;  // [bin, sum, lane]; missing values come after the last bin
    memset(histogram, 0, sizeof(double) * (bins.used + 1) * pitch);
    for (std::uint32_t i = 0; i < node_.task.size; ++i) {
      prefetch(&bins.at(node_.row_ahead_of(i), features_[0]));
      double* counters[W];
      for (int g = 0; g < W; ++g)
        counters[g] = histogram +
                      min<int>(bins.at(node_.samples[i].row, features_[g]), bins.used) * pitch + g;
      for (int k = 0; k < sums_; ++k) {
        double const part = term(i, k);
        KERNOS_UNROLL
        for (int g = 0; g < W; ++g) {
          if (g < lanes) counters[g][k * W] += part;
        }
      }
    }
    Real left[most_sums] = {}, missing[most_sums];
    for (int k = 0; k < sums_; ++k) missing[k] = load<W>(histogram + bins.used * pitch + k * W);
    for (int bin = 0; bin < bins.used; ++bin) {
      if (!any(load<W>(histogram + bin * pitch) > 0.0)) continue;
      for (int k = 0; k < sums_; ++k) left[k] += load<W>(histogram + bin * pitch + k * W);
      consider(broadcast<Real>(static_cast<double>(bin)), left, missing);
    }
  }

  /// `left` has the sums of the rows at or below the limit.
  KOKKOS_FORCEINLINE_FUNCTION void consider(Real limit, Real const* left, Real const* missing) {
    Real const one = broadcast<Real>(1.0), rejected = broadcast<Real>(-infinity);
    auto const min_rows = static_cast<double>(growth_.rules.min_samples_leaf);
    auto const try_side = [&](bool missing_left, Real& seen, auto const& sum_of) {
      auto const parts = min<Real>(left[0], node_.sums.of[0] - sum_of(0)) > 0.0;
      seen = parts ? one : seen;
      Real score = node_.score(growth_.scoring, sum_of, 1, Real{});
      if (constrained_) score = node_.constrained(score, sum_of, signs_);
      if (min_rows > 1) {
        Real const rows = sum_of(node_.sums.count);
        score = min<Real>(rows, static_cast<double>(node_.task.size) - rows) >= min_rows ? score
                                                                                         : rejected;
      }
      best_.keep_if_better(parts ? score : rejected, limit, missing_left);
    };
    try_side(false, best_.varies, [&](int k) { return left[k]; });
    if (growth_.any_missing) {
      try_side(true, best_.parts_values, [&](int k) { return left[k] + missing[k]; });
    } else {
      best_.parts_values = best_.varies;
    }
  }

  Growth const& growth_;
  VectorNode<W> const& node_;
  double* scratch_;
  int begin_, end_, sums_;
  int features_[W];
  bool constrained_ = false;
  Real signs_{};
  LaneChoices<W> best_;
};

}  // namespace kernos::detail::forest

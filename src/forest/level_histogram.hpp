#pragma once

// A CPU's search of a category whose levels have a bin each. The histogram then has every level's
// sums, so it orders and sweeps the levels instead of the rows. It finds the split that
// sorted_search.hpp does.

#include "forest/large_node.hpp"

namespace kernos::detail::forest {

/// sum_of(bin, c) gives sum c of a bin's rows, or their number for c = node.sums.count. The bin
/// after the last has the missing values.
template <class SumOf>
class LevelHistogram {
 public:
  KOKKOS_FUNCTION LevelHistogram(Growth const& growth, LargeNode const& node, SumOf const& sum_of)
      : growth_(growth), node_(node), sum_of_(sum_of) {}

  /// Returns false if levels share a bin.
  KOKKOS_FUNCTION bool order_levels(int feature) {
    int const by = node_.ordering(growth_);
    double const unit = node_.ordering_unit(by);
    double keys[missing_bin];
    int bins[missing_bin];
    for (int bin = 0; bin < min(growth_.bins.used, growth_.categories.levels[feature]); ++bin) {
      double const weight = weight_of(bin);
      if (weight == 0) continue;
      if (growth_.bins.is_coarse(feature, bin)) return false;
      bins[levels_] = bin;
      keys[levels_++] = level_key<double>(sum_of_(bin, by < 0 ? 1 : by) / (weight * unit),
                                          growth_.bins.high(feature, bin));
    }
    for (int i = 0; i < levels_; ++i) {
      Index rank = 0;
      for (int j = 0; j < levels_; ++j) rank += keys[j] < keys[i];
      keys_[rank] = keys[i];
      bins_[rank] = bins[i];
    }
    return true;
  }

  template <Criterion By>
  KOKKOS_FUNCTION Choice sweep(int place) const {
    int const missing = growth_.bins.used, count = node_.sums.count;
    int const min_rows = growth_.rules.min_samples_leaf;
    bool const has_missing = weight_of(missing) > 0;
    auto* const left = reinterpret_cast<double*>(growth_.free_words_of(node_.task));
    Choice choice;
    for (int side = 0; side < (has_missing ? 2 : 1); ++side) {
      for (int c = 0; c < count; ++c) left[c] = side == 1 ? sum_of_(missing, c) : 0;
      double rows = side == 1 && min_rows > 1 ? sum_of_(missing, count) : 0;
      SweptSums<By> sums(node_.sums, left, growth_.scoring, growth_.counts());
      Choice best;
      for (int i = 0; i < (has_missing && side == 0 ? levels_ : levels_ - 1); ++i) {
        for (int c = 0; c < count; ++c) sums.move_left(c, sum_of_(bins_[i], c));
        if (min_rows > 1) {
          rows += sum_of_(bins_[i], count);
          if (min(rows, node_.sums.rows - rows) < min_rows) continue;
        }
        if (double const score = sums.score(); score > best.score)
          best = {score, keys_[i], place, side == 1, place, true};
      }
      choice = Choice::join(choice, best);
    }
    return choice;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION double weight_of(int bin) const {
    double weight = sum_of_(bin, 0);
    for (int c = 1; growth_.classes > 0 && c < node_.sums.count; ++c) weight += sum_of_(bin, c);
    return weight;
  }

  Growth const& growth_;
  LargeNode const& node_;
  SumOf const& sum_of_;
  int levels_ = 0;
  double keys_[missing_bin];  // rising
  int bins_[missing_bin];
};

}  // namespace kernos::detail::forest

#pragma once

#include "core/numbers.hpp"

namespace kernos::detail::forest {

/// Cuts a sorted column into bins, from its lowest values on. The column tells how many values
/// are `present`, and whether those at two places `differ`.
template <class Sorted>
class Cutter {
 public:
  KOKKOS_FUNCTION Cutter(Sorted const& sorted, int max_bins)
      : sorted_(sorted), n_(sorted.present), step_(n_ / max_bins + 1), bins_left_(max_bins) {
    int distinct = 0;
    for (Index i = 0; i < n_ && distinct <= max_bins; i = end_of_run(i)) ++distinct;
    per_value_ = distinct <= max_bins;
    tail_bins_ = max_bins >= least_bins_for_tails ? bit_width(step_) : 0;
    for (Index i = 0; !per_value_ && i + step_ < n_;) {
      bool const long_run = !sorted.differ(i, i + step_);
      if (long_run) count_if_heavy(end_of_run(i) - begin_of_run(i), 1);
      i = long_run ? end_of_run(i) : i + step_;
    }
  }

  KOKKOS_FUNCTION bool per_value() const { return per_value_; }

  /// The end of the next bin, which begins at `begin`.
  KOKKOS_FUNCTION Index next(Index begin) {
    if (per_value_) return end_of_run(begin);
    Index const free = bins_left_--;
    if (free == 1) return n_;
    // In 32 bits, whose division is quicker.
    auto const rows = static_cast<std::uint32_t>(max<Index>(1, n_ - begin - heavy_rows_));
    auto const bins = static_cast<std::uint32_t>(max<Index>(1, free - heavy_runs_ - tail_bins_));
    Index size = (rows - 1) / bins + 1;
    if (tail_bins_ > 0) size = min(size, 1 + min(begin, (n_ - begin) / 2));
    Index const last = min(begin + size, n_) - 1;
    Index const run = begin_of_run(last), end = end_of_run(last);
    if (run > begin && end - run >= size) return run;
    count_if_heavy(end - run, -1);
    return end;
  }

 private:
  static constexpr int least_bins_for_tails = 64;

  KOKKOS_FUNCTION void count_if_heavy(Index rows, int sign) {
    if (rows <= 2 * step_) return;
    heavy_runs_ += sign;
    heavy_rows_ += sign * rows;
  }

  KOKKOS_FUNCTION Index end_of_run(Index i) const {
    if (i + 1 == n_ || sorted_.differ(i, i + 1)) return i + 1;
    return partition_index(i + 2, n_, [&](Index j) { return !sorted_.differ(i, j); });
  }

  KOKKOS_FUNCTION Index begin_of_run(Index i) const {
    if (i == 0 || sorted_.differ(i, i - 1)) return i;
    return partition_index(Index{0}, i - 1, [&](Index j) { return sorted_.differ(i, j); });
  }

  Sorted sorted_;
  Index n_, step_;
  int bins_left_, tail_bins_ = 0;
  bool per_value_ = false;
  Index heavy_runs_ = 0, heavy_rows_ = 0;  // that are still to come
};

}  // namespace kernos::detail::forest

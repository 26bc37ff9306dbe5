#pragma once

// One step down a tree for up to N rows on a CPU, with the result of ForestTree::child. A CPU
// cannot foresee which splits have sets, so it makes both tests and keeps one. The loads and the
// arithmetic take turns in loops of their own, so that the arithmetic runs in SIMD lanes.

#include <kernos/detail/forest_layout.hpp>

#include "core/numbers.hpp"

namespace kernos::detail::forest {

template <class T, Sets With, int N>
class SetStep {
 public:
  /// The children from n on mean nothing.
  KOKKOS_FORCEINLINE_FUNCTION void operator()(ForestTree const tree, T const* const* rows,
                                              Index column_stride, int const* links, int n,
                                              int* children) {
    for (int i = 0; i < n; ++i) {
      auto const link = static_cast<std::uint32_t>(links[i]);
      memcpy(splits_[i], tree.splits + link, sizeof(ForestSplit));
      values_[i] = rows[i][tree.splits[link].feature() * column_stride];
      if (With == Sets::narrow || !is_float) thresholds_[i] = tree.thresholds[link];
    }
    for (int i = 0; i < N; ++i) {
      levels_[i] = level_of(values_[i]);
      sets_[i] = splits_[i][set] & by_set(i);
    }
    for (int i = 0; With == Sets::any && i < n; ++i) words_[i] = word_of(tree.sets + sets_[i], i);
    for (int i = 0; i < N; ++i) children[i] = child(i);
  }

 private:
  static constexpr bool is_float = std::is_same_v<T, float>;
  enum { set, test, left, right };  // the words of a ForestSplit

  /// Beyond every set, unless the value is a whole number in range.
  KOKKOS_FORCEINLINE_FUNCTION static std::uint32_t level_of(double value) {
    constexpr double shift = 0x1p52;  // the sum's low bits are the nearest whole number
    double const shifted = value + shift;
    auto const bits =
        reinterpret_bits<std::uint64_t>(shifted) - reinterpret_bits<std::uint64_t>(shift);
    bool const is_level = (shifted - shift == value) & (bits < max_levels);
    return static_cast<std::uint32_t>(bits | -std::uint64_t{!is_level});
  }

  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t by_set(int i) const {
    return -(splits_[i][test] >> 31);
  }

  /// The word of the set that has the row's level's bit.
  KOKKOS_FORCEINLINE_FUNCTION std::uint64_t word_of(std::uint64_t const* words, int i) const {
    if (words[0] >= as_list) return -std::uint64_t{set_holds(words, values_[i])};
    std::uint64_t const place = levels_[i] / 64, covered = -std::uint64_t{place < words[0]};
    return words[(1 + place) & covered] & covered;
  }

  KOKKOS_FORCEINLINE_FUNCTION int child(int i) const {
    std::uint32_t const level = levels_[i];
    std::uint64_t const word =
        With == Sets::any ? words_[i] : reinterpret_bits<std::uint64_t>(thresholds_[i]);
    std::uint32_t const holds = static_cast<std::uint32_t>(word >> level % 64) &
                                std::uint32_t{With == Sets::any || level < 64};
    T const threshold =
        is_float ? reinterpret_bits<float>(splits_[i][set]) : static_cast<T>(thresholds_[i]);
    std::uint32_t const above = values_[i] > threshold,
                        missing = -std::uint32_t{is_nan(values_[i])};
    std::uint32_t const side = above ^ ((above ^ holds ^ 1) & by_set(i));
    std::uint32_t const goes_right = -((side ^ ((side ^ splits_[i][test]) & missing)) & 1);
    return static_cast<int>(splits_[i][left] ^
                            ((splits_[i][left] ^ splits_[i][right]) & goes_right));
  }

  std::uint32_t splits_[N][4] = {}, levels_[N], sets_[N];
  T values_[N] = {};
  double thresholds_[N] = {};
  std::uint64_t words_[N] = {};
};

template <class T, int N>
class SetStep<T, Sets::none, N> {};

}  // namespace kernos::detail::forest

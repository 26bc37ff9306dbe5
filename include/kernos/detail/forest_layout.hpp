#pragma once

// A forest as prediction reads it, and the step down a tree that every kernel takes.

#include <cstdint>
#include <type_traits>

#include <Kokkos_Core.hpp>

#include <kernos/types/forest.hpp>

namespace kernos::detail {

/// A link of 0 or more is a split of the same tree. A negative one is a leaf, and ~link is the
/// place of its first entry.
struct alignas(16) ForestSplit {
  static constexpr std::uint32_t by_set = 1U << 31;

  union {
    float threshold;    // rounded down, for float32 input
    std::uint32_t set;  // where its levels begin among the tree's
  };
  std::uint32_t test;  // 2 * feature + (NaN goes right), and perhaps by_set
  std::int32_t child[2];

  KOKKOS_FORCEINLINE_FUNCTION std::uint32_t feature() const { return (test & ~by_set) / 2; }
};

struct ForestRoot {
  std::int64_t first_split, first_entry, first_set;
  std::int32_t link;
};

/// An entry's tag is four times its class, plus these. In regression it is the distance to the
/// entry whose draw it gives to the quantiles.
inline constexpr int last_entry = 1, only_entry = 2;

/// A set is a word that counts its other words, and then those: a bit for each level from 0 on, or
/// if the count has `as_list`, its levels, rising.
inline constexpr std::uint64_t as_list = std::uint64_t{1} << 63;

KOKKOS_FORCEINLINE_FUNCTION bool set_holds(std::uint64_t const* set, double value) {
  if (!(value >= 0 && value < max_levels)) return false;
  auto const level = static_cast<std::uint32_t>(value);
  if (level != value) return false;
  if (set[0] < as_list) return level / 64 < set[0] && (set[1 + level / 64] >> level % 64 & 1) != 0;
  std::uint64_t const* found = set + 1;
  for (std::uint64_t span = set[0] - as_list; span > 1; span -= span / 2)
    found += span / 2 & -std::uint64_t{found[span / 2] <= level};
  return *found == level;
}

/// A narrow set has only levels below 64. Its word of bits is also its split's double threshold.
enum class Sets { none, narrow, any };

struct ForestTree {
  ForestSplit const* splits;
  double const* thresholds;
  std::uint64_t const* sets;

  /// Where a row goes whose feature has this value, a float or a double. No branch depends on the
  /// side. The flags say what the caller cannot rule out.
  template <bool Missing = true, bool BySets = true, class T>
  KOKKOS_FORCEINLINE_FUNCTION std::int32_t child(std::int64_t link, T value) const {
    ForestSplit const& split = splits[link];
    auto const missing_right = split.test % 2;
    bool const missing = Missing && value != value;  // NOLINT(misc-redundant-expression)
    if (BySets && split.test >= ForestSplit::by_set)
      return split.child[missing ? missing_right : !set_holds(sets + split.set, value)];
    T const threshold =
        std::is_same_v<T, float> ? split.threshold : static_cast<T>(thresholds[link]);
    return split.child[(value > threshold) | (missing & missing_right)];
  }
};

/// The arrays that a walk needs, without their owner.
struct ForestArrays {
  ForestRoot const* roots = nullptr;
  ForestSplit const* splits = nullptr;
  double const *thresholds = nullptr, *entry_values = nullptr;
  std::uint64_t const* sets = nullptr;
  std::int32_t const *entry_tags = nullptr, *entry_nodes = nullptr;
  std::int32_t const* classes = nullptr;
  std::int64_t trees = 0, n_features = 0, outputs = 0;
  bool regression = false;

  KOKKOS_FORCEINLINE_FUNCTION ForestTree tree(ForestRoot const& root) const {
    return {splits + root.first_split, thresholds + root.first_split, sets + root.first_set};
  }
};

/// Leaves take no room among the splits, and a walk reads of an entry only what it needs.
template <class MemorySpace>
struct ForestLayout : ForestArrays {
  Sets kind_of_sets = Sets::none;
  double const* entry_draws = nullptr;  // none if the forest has no quantiles

  struct Memory {
    Kokkos::View<ForestRoot*, MemorySpace> roots;
    Kokkos::View<ForestSplit*, MemorySpace> splits;
    Kokkos::View<double*, MemorySpace> thresholds, entry_values, entry_draws;
    Kokkos::View<std::uint64_t*, MemorySpace> sets;
    Kokkos::View<std::int32_t*, MemorySpace> entry_tags, entry_nodes, classes;
  } memory;
};

}  // namespace kernos::detail

#pragma once

// What becomes of a target's neighbours: a list, a weighted mean or a vote.

#include <cmath>
#include <cstdint>

#include "core/heap.hpp"
#include "core/simd.hpp"

namespace kernos::detail::interpolation {

struct Neighbor {
  double d2;
  std::uint32_t index;
};

struct ByRank {
  KOKKOS_FORCEINLINE_FUNCTION bool operator()(Neighbor const& a, Neighbor const& b) const {
    return a.d2 < b.d2 || (a.d2 == b.d2 && a.index < b.index);
  }
};

/// Neighbours in the order of their indices, so that sums do not depend on how they were found.
struct NeighborList {
  Neighbor* items;
  int size;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(Visit const& visit) const {
    for (int i = 0; i < size; ++i) visit(items[i]);
  }
};

enum class Method { knn, idw, majority };

struct Blend {
  Method method = Method::knn;
  int k = 0;
  int min_count = 1;
  double radius2 = infinity, power = 2, smoothing2 = 0, hit_tolerance = 0, nodata = 0;
  Index targets = 0;
  std::int32_t* count = nullptr;  // optional

  // knn
  std::int64_t* index = nullptr;
  double* dist2 = nullptr;

  // idw, for some of the fields: those in which the same sources are missing
  double const* values = nullptr;
  int fields_per_source = 0;
  int const* fields = nullptr;
  int field_count = 0;
  double* result = nullptr;

  // majority
  std::int32_t const* classes = nullptr;
  std::int32_t* winner = nullptr;

  /// Relative to the nearest neighbour's, so that large powers do not overflow.
  template <int W = 1, class T>
  KOKKOS_FORCEINLINE_FUNCTION T weight(T d2, T nearest_d2) const {
    T const ratio = (nearest_d2 + smoothing2) / (d2 + smoothing2);
    if (power == 2) return ratio;
    if (power == 1) return map_lanes<W>(ratio, [](double x) { return std::sqrt(x); });
    if (power == 0) return broadcast<T>(1.0);
    return map_lanes<W>(ratio, [this](double x) { return std::pow(x, power / 2); });
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_hit(double d2) const {
    return d2 + smoothing2 < hit_tolerance;
  }

  KOKKOS_FORCEINLINE_FUNCTION double value(std::uint32_t source, int field) const {
    return values[Index{source} * fields_per_source + field];
  }

  KOKKOS_FORCEINLINE_FUNCTION void put_value(Index target, int field, double mean,
                                             int taken) const {
    result[field * targets + target] = mean;
    if (count != nullptr) count[field * targets + target] = taken;
  }

  KOKKOS_FUNCTION void operator()(Index target, NeighborList const& list) const {
    if (method != Method::knn) return combine(target, list);
    heap_sort(list.items, list.size, ByRank{});
    for (int i = 0; i < k; ++i) {
      index[target * k + i] = i < list.size ? Index{list.items[i].index} : -1;
      dist2[target * k + i] = i < list.size ? list.items[i].d2 : infinity;
    }
  }

  template <class Neighbors>
  KOKKOS_FUNCTION void combine(Index target, Neighbors const& neighbors) const {
    int taken = 0;
    Neighbor first{infinity, ~0U};
    neighbors.each([&](Neighbor const& next) {
      ++taken;
      if (ByRank{}(next, first)) first = next;
    });
    bool const hit = is_hit(first.d2), too_few = taken < min_count;
    if (method == Method::majority) {
      winner[target] = hit       ? classes[first.index]
                       : too_few ? static_cast<std::int32_t>(nodata)
                                 : vote(neighbors, first.d2);
      if (count != nullptr) count[target] = taken;
      return;
    }
    for (int i = 0; i < field_count; ++i) {
      int const field = fields[i];
      put_value(target, field,
                hit       ? value(first.index, field)
                : too_few ? nodata
                          : mean(neighbors, first.d2, field),
                taken);
    }
  }

  template <class Neighbors>
  KOKKOS_FUNCTION double mean(Neighbors const& neighbors, double nearest_d2, int field) const {
    double total = 0, weighted = 0;
    neighbors.each([&](Neighbor const& next) {
      double const w = weight(next.d2, nearest_d2);
      total += w;
      weighted += w * value(next.index, field);
    });
    return weighted / total;
  }

  /// Calls visit(total weight, best-ranked neighbour) for each class. A pass for each needs no
  /// table.
  template <class Neighbors, class Visit>
  KOKKOS_FUNCTION void each_class(Neighbors const& neighbors, double nearest_d2,
                                  Visit const& visit) const {
    constexpr Index none = std::numeric_limits<Index>::max();
    Index current = none;
    neighbors.each(
        [&](Neighbor const& next) { current = lesser<Index>(current, classes[next.index]); });
    while (current != none) {
      Index following = none;
      double total = 0;
      Neighbor best{infinity, ~0U};
      neighbors.each([&](Neighbor const& next) {
        Index const code = classes[next.index];
        if (code > current) following = lesser(following, code);
        if (code != current) return;
        total += weight(next.d2, nearest_d2);
        if (ByRank{}(next, best)) best = next;
      });
      visit(total, best);
      current = following;
    }
  }

  template <class Neighbors>
  KOKKOS_FUNCTION std::int32_t vote(Neighbors const& neighbors, double nearest_d2) const {
    double most = -1, runner_up = -1;
    Neighbor chosen{infinity, 0};
    each_class(neighbors, nearest_d2, [&](double total, Neighbor const& best) {
      runner_up = greater(runner_up, lesser(most, total));
      if (total > most) most = total, chosen = best;
    });
    double const tied = (1 - 1e-9) * most;
    if (runner_up >= tied) {
      each_class(neighbors, nearest_d2, [&](double total, Neighbor const& best) {
        if (total >= tied && ByRank{}(best, chosen)) chosen = best;
      });
    }
    return classes[chosen.index];
  }
};

}  // namespace kernos::detail::interpolation

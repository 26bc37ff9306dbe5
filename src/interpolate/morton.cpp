// Codes are kept short, which saves sorting passes. Where many distinct points share one, as in a
// dense cluster or beside a far outlier, each such group is coded again within its own box.

#include "interpolate/morton.hpp"

#include "core/radix_sort.hpp"

namespace kernos::detail::interpolation {
namespace {

constexpr Index long_run = 32;
constexpr int max_rounds = 32;

/// Spreads the low 32 bits to every second place, or the low 21 to every third.
KOKKOS_INLINE_FUNCTION std::uint64_t spread(std::uint64_t x, int dims) {
  if (dims == 2) {
    x = (x | x << 16) & 0x0000FFFF0000FFFF;
    x = (x | x << 8) & 0x00FF00FF00FF00FF;
    x = (x | x << 4) & 0x0F0F0F0F0F0F0F0F;
    x = (x | x << 2) & 0x3333333333333333;
    return (x | x << 1) & 0x5555555555555555;
  }
  x = (x | x << 32) & 0x001F00000000FFFF;
  x = (x | x << 16) & 0x001F0000FF0000FF;
  x = (x | x << 8) & 0x100F00F00F00F00F;
  x = (x | x << 4) & 0x10C30C30C30C30C3;
  return (x | x << 2) & 0x1249249249249249;
}

/// Consecutive points that no code has told apart yet.
template <class E>
struct Groups {
  PointSet<E> points;
  Vector<std::uint32_t, E> ids, group_of;
  Index count = 1;
  /// [group, axis, 2]: the least coordinate and the least negated one, as ordered integers.
  Vector<std::uint64_t, E> bounds;

  KOKKOS_FUNCTION std::uint64_t* bounds_of(Index group, int d) const {
    return &bounds(2 * (group * points.dims + d));
  }

  KOKKOS_FUNCTION void extend_bounds(Index begin, Index end) const {
    auto const lower = [](std::uint64_t* bound, double x) {
      if (to_ordered(x) < load_relaxed(bound)) Kokkos::atomic_fetch_min(bound, to_ordered(x));
    };
    for (int d = 0; d < points.dims; ++d) {
      double low = infinity, high = -infinity;
      for (Index i = begin; i < end; ++i) {
        low = lesser(low, points(ids(i), d));
        high = greater(high, points(ids(i), d));
        if (i + 1 < end && group_of(i + 1) == group_of(i)) continue;
        lower(bounds_of(group_of(i), d), low);
        lower(bounds_of(group_of(i), d) + 1, -high);
        low = infinity, high = -infinity;
      }
    }
  }

  /// The group, followed by the point's cell in the cube round the group. Halving avoids overflow.
  KOKKOS_FUNCTION std::uint64_t key(Index i, int axis_bits) const {
    auto const low = [&](int d) { return from_ordered<double>(bounds_of(group_of(i), d)[0]) / 2; };
    auto const high = [&](int d) {
      return -from_ordered<double>(bounds_of(group_of(i), d)[1]) / 2;
    };
    double side = std::numeric_limits<double>::min();
    for (int d = 0; d < points.dims; ++d) side = greater(side, high(d) - low(d));
    auto const cells = static_cast<double>(Index{1} << axis_bits);
    std::uint64_t code = std::uint64_t{group_of(i)} << (axis_bits * points.dims);
    for (int d = 0; d < points.dims; ++d) {
      double const cell = (points(ids(i), d) / 2 - low(d)) / side * cells;
      code |= spread(static_cast<std::uint64_t>(lesser(cell, cells - 1)), points.dims) << d;
    }
    return code;
  }

  KOKKOS_FUNCTION bool differ(Index i, Index j) const {
    bool result = false;
    for (int d = 0; d < points.dims; ++d) result |= points(ids(i), d) != points(ids(j), d);
    return result;
  }
};

/// Sorts each group by fresh codes, and returns the sorted keys.
template <class E>
Vector<std::uint64_t, E> sort_groups(E const& exec, Groups<E>& groups) {
  Index const n = length(groups.ids);
  int const dims = groups.points.dims;
  groups.bounds = filled<std::uint64_t>(exec, "kernos::interpolate::bounds",
                                        2 * groups.count * dims, ~std::uint64_t{0});
  int const group_bits = bit_width(groups.count - 1);
  int const axis_bits = lesser(bit_width(n) + 12, 63 - group_bits) / dims;
  auto keys = allocate<std::uint64_t>(exec, "kernos::interpolate::codes", n);

  Groups<E> const unsorted = groups;
  constexpr Index stretch = 64;
  for_each(
      exec, "kernos::interpolate::bounds", ceil_div(n, stretch), KOKKOS_LAMBDA(Index s) {
        unsorted.extend_bounds(s * stretch, lesser(n, (s + 1) * stretch));
      });
  for_each(
      exec, "kernos::interpolate::codes", n,
      KOKKOS_LAMBDA(Index i) { keys(i) = unsorted.key(i, axis_bits); });
  auto const places = radix_sort(exec, keys, group_bits + axis_bits * dims);
  groups.ids = gather(exec, "kernos::interpolate::order", groups.ids, places);
  return keys;
}

}  // namespace

template <class E>
MortonOrder<E> morton_order(E const& exec, PointSet<E> const& points) {
  Groups<E> groups{points, {}, {}, 1, {}};
  groups.ids = indices_where<std::uint32_t>(
      exec, "kernos::interpolate::finite", points.size(),
      KOKKOS_LAMBDA(Index i) { return points.exists(i); });
  Index const n = length(groups.ids);
  auto const gap = filled<std::uint16_t>(exec, "kernos::interpolate::gap", n);
  groups.group_of = filled<std::uint32_t>(exec, "kernos::interpolate::group", n);
  for (int round = 0; round < max_rounds && n > 1; ++round) {
    auto const keys = sort_groups(exec, groups);
    int const coarseness = 64 * (max_rounds - round);
    Index const crowded = sum_of<Index>(
        exec, "kernos::interpolate::gaps", n - 1, KOKKOS_LAMBDA(Index i) {
          std::uint64_t const change = keys(i) ^ keys(i + 1);
          if (change != 0 && gap(i + 1) == 0)
            gap(i + 1) = static_cast<std::uint16_t>(coarseness + bit_width(change));
          return Index{i + long_run < n && keys(i) == keys(i + long_run) &&
                       groups.differ(i, i + 1)};
        });
    if (crowded == 0) break;
    groups.count = 1 + scan(
                           exec, "kernos::interpolate::regroup", n,
                           KOKKOS_LAMBDA(Index i) { return gap(i) != 0; },
                           KOKKOS_LAMBDA(Index i, Index before) {
                             groups.group_of(i) =
                                 static_cast<std::uint32_t>(before + (gap(i) != 0));
                           });
  }
  return {groups.ids, gap};
}

template <class E>
Vector<double, E> gather_points(E const& exec, PointSet<E> const& points,
                                Vector<std::uint32_t, E> const& ids) {
  int const dims = points.dims;
  Index const n = length(ids) > 0 ? length(ids) + spare_points : 0;
  auto const sorted = allocate<double>(exec, "kernos::interpolate::points", n * dims);
  for_each(
      exec, "kernos::interpolate::gather_points", n, KOKKOS_LAMBDA(Index i) {
        Index const id = ids(lesser(i, length(ids) - 1));
        sorted(i * dims) = points(id, 0);
        sorted(i * dims + 1) = points(id, 1);
        if (dims == 3) sorted(i * dims + 2) = points(id, 2);
      });
  return sorted;
}

#define KERNOS_INSTANTIATE(E)                                            \
  template MortonOrder<E> morton_order(E const&, PointSet<E> const&);    \
  template Vector<double, E> gather_points(E const&, PointSet<E> const&, \
                                           Vector<std::uint32_t, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolation

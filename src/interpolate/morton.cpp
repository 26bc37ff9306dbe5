// Sorts points along a Morton (Z-order) curve, with a radix sort.
//
// The codes are kept short, which saves sorting passes. In a dense cluster, or when a far outlier
// stretches the box, many points then have the same code. Each long run of such duplicates is coded
// again within its own bounding box and sorted again, for up to `max_rounds` rounds. A poor order
// only slows a search, because the tree's boxes are computed from the points themselves.

#include "interpolate/morton.hpp"

#include "core/arch/racing.hpp"
#include "core/morton.hpp"
#include "core/parallel/radix_sort.hpp"
#include "core/parallel/team.hpp"
#include "interpolate/tuning.hpp"

namespace kernos::detail::interpolate {
namespace {

constexpr Index long_run = 32;
constexpr int max_rounds = 32;

/// A bounding box that threads grow with atomic minima, on integers that sort as the doubles do.
/// The upper corner is negated. Each entry only falls, so a stale read is too high and costs at
/// worst a needless atomic.
struct Bounds {
  std::uint64_t low[3], negated_high[3];

  KOKKOS_FUNCTION static Bounds none() { return {{~0ULL, ~0ULL, ~0ULL}, {~0ULL, ~0ULL, ~0ULL}}; }

  KOKKOS_FUNCTION void include(Box<3> const& box) {
    auto const lower = [](std::uint64_t* bound, double x) {
      if (to_ordered(x) < stale_load(bound)) Kokkos::atomic_fetch_min(bound, to_ordered(x));
    };
    for (int d = 0; d < 3; ++d) {
      lower(low + d, box.low[d]);
      lower(negated_high + d, -box.high[d]);
    }
  }
};

struct PointSummary {
  Bounds bounds;
  Index non_finite;  // how many points have a coordinate that is not finite
};

/// The cube round some points, cut into cells. Halving the coordinates avoids overflow.
struct Cube {
  double low[3], scale, last;

  KOKKOS_FUNCTION Cube(Bounds const& bounds, int axis_bits) {
    double side = 1e-290;
    for (int d = 0; d < 3; ++d) {
      low[d] = from_ordered<double>(bounds.low[d]) / 2;
      side = max(side, -from_ordered<double>(bounds.negated_high[d]) / 2 - low[d]);
    }
    last = static_cast<double>((Index{1} << axis_bits) - 1);
    scale = (last + 1) / side;
  }

  KOKKOS_FUNCTION std::uint64_t code(Point<3> const& point, int dims) const {
    return morton_code(dims, [&](int d) {
      return static_cast<Index>(min((point.at[d] / 2 - low[d]) * scale, last));
    });
  }
};

template <class E>
KOKKOS_FUNCTION Point<3> point_of(PointSet<E> const& points, Index i) {
  return {{points(i, 0), points(i, 1), points.dims == 3 ? points(i, 2) : 0}};
}

template <class E>
struct MeasurePoints {
  static constexpr int threads = Tuning<E>::bounds_threads, stretch = 2048;
  PointSet<E> points;
  PointSummary* summary;

  KOKKOS_FUNCTION void operator()(Team<E, threads>& team) const {
    Index const first = team.item() * stretch;
    auto box = Box<3>::empty();
    Index non_finite = 0;
    team.each(min<Index>(stretch, points.size() - first), [&](Index i) {
      if (points.exists(first + i)) return box.include(Box<3>::around(point_of(points, first + i)));
      ++non_finite;
    });
    if (non_finite > 0) Kokkos::atomic_fetch_add(&summary->non_finite, non_finite);
    box = team.reduce(box, team.template scratch<Box<3>>(threads),
                      [](Box<3> a, Box<3> const& b) { return a.include(b), a; });
    if (team.leader()) summary->bounds.include(box);
  }
};

/// The points that a round sorts, and their places in the whole order. After the first round, these
/// are the points whose codes were duplicates.
template <class E>
struct Duplicates {
  Vector<std::uint32_t, E> ids;
  Vector<std::uint32_t, E> places;  // empty if these are all the points

  KOKKOS_FUNCTION Index place(Index i) const { return places.data() ? places(i) : i; }
};

/// Records the gaps between sorted keys, and returns the points in long runs of equal keys. Returns
/// none if the runs seem to be copies of single points, which no code can separate; the last points
/// of each run are not compared.
template <class E, class Key>
Duplicates<E> find_duplicates(E const& exec, PointSet<E> const& points, Duplicates<E> const& sorted,
                              Vector<Key, E> const& keys, Vector<std::uint16_t, E> const& gap,
                              int round) {
  char const* const name = "kernos::interpolate::duplicates";
  Index const n = length(sorted.ids);
  int const coarseness = 64 * (max_rounds - round);
  auto const starts_run = KOKKOS_LAMBDA(Index i) {
    return i + long_run < n && keys(i) == keys(i + long_run);
  };
  auto const in_long_run = KOKKOS_LAMBDA(Index i) {
    Index first = i;
    while (first > 0 && first > i - long_run && keys(first - 1) == keys(i)) --first;
    return first + long_run < n && keys(first) == keys(first + long_run);
  };
  Index const unsettled = sum_of<Index>(
      exec, "kernos::interpolate::gaps", Cheap{n}, KOKKOS_LAMBDA(Index i) {
        std::uint64_t const change = i > 0 ? keys(i - 1) ^ keys(i) : 1;
        std::uint16_t& own = gap(sorted.place(i));
        if (round == 0 || own == 0)
          own = static_cast<std::uint16_t>(change != 0 ? coarseness + bit_width(change) : 0);
        if (!starts_run(i)) return Index{0};
        Point<3> const a = point_of(points, sorted.ids(i)), b = point_of(points, sorted.ids(i + 1));
        return Index{a.at[0] != b.at[0] || a.at[1] != b.at[1] || a.at[2] != b.at[2]};
      });
  if (unsettled == 0) return {};
  auto const flags = allocate<bool>(exec, name, n);
  for_each(
      exec, name, n, KOKKOS_LAMBDA(Index i) { flags(i) = starts_run(i) || in_long_run(i); });
  auto const members = indices_where<std::uint32_t>(
      exec, name, n, KOKKOS_LAMBDA(Index i) { return flags(i); });
  return {gather(exec, name, sorted.ids, members),
          round == 0 ? members : gather(exec, name, sorted.places, members)};
}

/// Sorts all the points in one cube. Those that are not finite get the last code, and are cut off.
template <class E>
Duplicates<E> sort_all(E const& exec, PointSet<E> const& points, MortonOrder<E>& order) {
  char const* const name = "kernos::interpolate::bounds";

  auto const summary = filled<PointSummary>(exec, name, 1, {Bounds::none(), 0});
  Index const n = points.size();
  using Measure = MeasurePoints<E>;
  for_each_team<Measure::threads>(exec, name, ceil_div(n, Measure::stretch),
                                  scratch_bytes<Box<3>>(Measure::threads),
                                  Measure{points, summary.data()});
  auto const [bounds, non_finite] = read_element(exec, summary, 0);
  Index const finite = n - non_finite;
  if (finite == 0) return {};

  int const axis_bits = min(bit_width(finite) + 4 + (points.dims - 2), 32) / points.dims;
  auto const last_code = static_cast<std::uint32_t>((Index{1} << axis_bits * points.dims) - 1);
  Cube const cube(bounds, axis_bits);
  auto keys = allocate<std::uint32_t>(exec, "kernos::interpolate::codes", n);
  for_each(
      exec, "kernos::interpolate::codes", Cheap{n, 2}, KOKKOS_LAMBDA(Index i) {
        keys(i) = points.exists(i) ? min<std::uint32_t>(cube.code(point_of(points, i), points.dims),
                                                        last_code - 1)
                                   : last_code;
      });
  order.ids = slice(radix_sort(exec, keys, axis_bits * points.dims), 0, finite);
  order.gap = allocate<std::uint16_t>(exec, "kernos::interpolate::gap", finite);
  return find_duplicates(exec, points, {order.ids, {}}, keys, order.gap, 0);
}

/// Sorts each run of duplicates in a cube of its own. A run begins where the gap is not 0.
template <class E>
Duplicates<E> sort_duplicates(E const& exec, PointSet<E> const& points,
                              Duplicates<E> const& duplicates, MortonOrder<E> const& order,
                              int round) {
  char const* const name = "kernos::interpolate::recode";
  Index const n = length(duplicates.ids);
  auto keys = allocate<std::uint64_t>(exec, name, n);  // at first, the groups
  auto const begins = KOKKOS_LAMBDA(Index i) {
    return Index{order.gap(duplicates.places(i)) != 0};
  };
  Index const groups = scan(
      exec, name, n, begins,
      KOKKOS_LAMBDA(Index i, Index before) { keys(i) = before + begins(i) - 1; });
  auto const bounds = filled<Bounds>(exec, name, groups, Bounds::none());
  constexpr Index stretch = 32;
  for_each(
      exec, name, ceil_div(n, stretch), KOKKOS_LAMBDA(Index part) {
        auto box = Box<3>::empty();
        for (Index i = part * stretch, end = min(n, i + stretch); i < end; ++i) {
          box.include(Box<3>::around(point_of(points, duplicates.ids(i))));
          if (i + 1 < end && keys(i + 1) == keys(i)) continue;
          bounds(keys(i)).include(box);
          box = Box<3>::empty();
        }
      });
  int const group_bits = bit_width(groups - 1);
  int const axis_bits = min(bit_width(n / groups) + 10, 63 - group_bits) / points.dims;
  for_each(
      exec, name, n, KOKKOS_LAMBDA(Index i) {
        keys(i) =
            keys(i) << axis_bits * points.dims |
            Cube(bounds(keys(i)), axis_bits).code(point_of(points, duplicates.ids(i)), points.dims);
      });
  Duplicates<E> const sorted{gather(exec, name, duplicates.ids,
                                    radix_sort(exec, keys, group_bits + axis_bits * points.dims)),
                             duplicates.places};
  for_each(
      exec, name, n, KOKKOS_LAMBDA(Index i) { order.ids(sorted.places(i)) = sorted.ids(i); });
  return find_duplicates(exec, points, sorted, keys, order.gap, round);
}

}  // namespace

template <class E>
MortonOrder<E> morton_order(E const& exec, PointSet<E> const& points) {
  MortonOrder<E> order;
  auto duplicates = sort_all(exec, points, order);
  for (int round = 1; round < max_rounds && length(duplicates.ids) > 0; ++round)
    duplicates = sort_duplicates(exec, points, duplicates, order, round);
  return order;
}

template <class E>
Vector<double, E> gather_points(E const& exec, PointSet<E> const& points,
                                Vector<std::uint32_t, E> const& ids) {
  int const dims = points.dims;
  Index const n = length(ids) > 0 ? length(ids) + spare_points : 0;
  auto const sorted = allocate<double>(exec, "kernos::interpolate::points", n * dims);
  for_each(
      exec, "kernos::interpolate::gather_points", Cheap{n}, KOKKOS_LAMBDA(Index i) {
        Index const id = ids(min(i, length(ids) - 1));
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

}  // namespace kernos::detail::interpolate

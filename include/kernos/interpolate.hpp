#pragma once

#include <cstdint>
#include <limits>
#include <variant>
#include <vector>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>

namespace kernos {

/// Regular targets. Each member lists x, y and, in 3D, z. Cell i of an axis lies at
/// origin + (i + 0.5) * step, and results have the shape [ny, nx] or [nz, ny, nx].
struct Grid {
  std::vector<double> origin;
  std::vector<double> step;
  std::vector<std::int64_t> size;
};

/// A Grid, or a View with a point in each row.
template <class T, class E>
concept TargetsOn = std::is_same_v<T, Grid> || ViewOn<T, E>;

/// Sources rank by (squared distance, index), and the first k within the radius are taken.
struct NeighborOptions {
  int k = 12;
  double radius = std::numeric_limits<double>::infinity();
};

struct InterpolateOptions {
  int k = 12;  ///< 0 takes every source within the radius
  double radius = std::numeric_limits<double>::infinity();
  /// A neighbour weighs 1 / (distance^2 + smoothing^2)^(power / 2).
  double power = 2;
  double smoothing = 0;
  int min_count = 0;  ///< a target with fewer neighbours gets no data
  /// A source whose distance^2 + smoothing^2 is below this gives its value outright.
  double hit_tolerance = 1e-13;
  /// Marks missing inputs, as NaN does, and targets without a result. For classes NaN means that
  /// no input is missing, and such targets get the lowest int32.
  double nodata = std::numeric_limits<double>::quiet_NaN();
};

namespace detail {

using Targets = std::variant<Grid, ArrayRef>;

inline Targets targets_ref(Grid const& grid) { return grid; }
template <class V>
Targets targets_ref(V const& points) {
  return array_ref(points);
}

template <class E>
void nearest_neighbors(E const& exec, ArrayRef const& points, Targets const& targets,
                       ArrayRef const& index, ArrayRef const& dist2,
                       NeighborOptions const& options);
template <class E>
void interpolate_idw(E const& exec, ArrayRef const& points, ArrayRef const& values,
                     Targets const& targets, ArrayRef const& result, ArrayRef const& count,
                     InterpolateOptions const& options);
template <class E>
void interpolate_majority(E const& exec, ArrayRef const& points, ArrayRef const& classes,
                          Targets const& targets, ArrayRef const& result, ArrayRef const& count,
                          InterpolateOptions const& options);

}  // namespace detail

// In the calls below, `points` is [N, 2] or [N, 3] with N below 2^31, and T stands for the shape of
// the targets: [M] for points; for a grid its own shape or [number of cells]. Points with a
// coordinate that is not finite are ignored. Neighbours and classes are the same on every back end,
// and values are for any thread count. The calls block, take about 50 bytes a source, copy Views
// that are not row-major or of the type named, and throw OptionError or DataError.

/// Lists each target's neighbours in rank order. `index` (int64) and `dist2` (double) are [T, k];
/// a short list is padded with -1 and infinity.
template <ExecutionSpace E, ViewOn<E> Points, TargetsOn<E> Targets, OutputOn<E> Indices,
          OutputOn<E> Distances>
void nearest_neighbors(E const& exec, Points const& points, Targets const& targets,
                       Indices const& index, Distances const& dist2,
                       NeighborOptions const& options = {}) {
  static_assert(
      std::is_signed_v<typename Indices::value_type> && sizeof(typename Indices::value_type) >= 4,
      "kernos::nearest_neighbors: index must hold signed integers of 32 bits or more");
  static_assert(std::is_floating_point_v<typename Distances::value_type>,
                "kernos::nearest_neighbors: dist2 must hold float or double");
  detail::nearest_neighbors(exec, detail::array_ref(points), detail::targets_ref(targets),
                            detail::array_ref(index), detail::array_ref(dist2), options);
}

/// Inverse-distance weighting. `values` (double) is [N] and `result` [T], or they are [N, fields]
/// and [fields, T]. `count` (int32) is like `result`, and gets the number of neighbours taken.
template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result, OutputOn<E> Count>
void interpolate_idw(E const& exec, Points const& points, Values const& values,
                     Targets const& targets, Result const& result, Count const& count,
                     InterpolateOptions const& options = {}) {
  detail::interpolate_idw(exec, detail::array_ref(points), detail::array_ref(values),
                          detail::targets_ref(targets), detail::array_ref(result),
                          detail::array_ref(count), options);
}

template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_idw(E const& exec, Points const& points, Values const& values,
                     Targets const& targets, Result const& result,
                     InterpolateOptions const& options = {}) {
  detail::interpolate_idw(exec, detail::array_ref(points), detail::array_ref(values),
                          detail::targets_ref(targets), detail::array_ref(result), {}, options);
}

/// The class with the greatest weight; of tied classes, the one with the best-ranked neighbour.
/// `classes` (int32) is [N]; `result` and `count` (int32) are [T].
template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Classes, TargetsOn<E> Targets,
          OutputOn<E> Result, OutputOn<E> Count>
void interpolate_majority(E const& exec, Points const& points, Classes const& classes,
                          Targets const& targets, Result const& result, Count const& count,
                          InterpolateOptions const& options = {}) {
  detail::interpolate_majority(exec, detail::array_ref(points), detail::array_ref(classes),
                               detail::targets_ref(targets), detail::array_ref(result),
                               detail::array_ref(count), options);
}

template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Classes, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_majority(E const& exec, Points const& points, Classes const& classes,
                          Targets const& targets, Result const& result,
                          InterpolateOptions const& options = {}) {
  detail::interpolate_majority(exec, detail::array_ref(points), detail::array_ref(classes),
                               detail::targets_ref(targets), detail::array_ref(result), {},
                               options);
}

}  // namespace kernos

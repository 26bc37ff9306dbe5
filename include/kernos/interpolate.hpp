#pragma once

/// \file
/// Finds exact nearest neighbours, and interpolates from them.
///
/// Below, S stands for the shape of the sources, which is [N], or for a Grid also its own shape. N
/// is below 2^31. T stands for the shape of the targets in the same way. A point with a coordinate
/// that is not finite is no source, and gets no result.
///
/// Neighbours and classes are the same on every back end. Values depend neither on the number of
/// threads nor on how the targets are split among calls. Every call blocks, and takes up to 64
/// bytes for each source and each scattered target. It copies Views that are not row-major or of
/// the type named, and throws OptionError for bad options and DataError for wrong shapes.

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/interpolate.hpp>

namespace kernos {

template <class Space>
class NeighborIndex;
template <class MemorySpace>
struct NeighborLists;

/// A View of points [N, 2] or [N, 3] (double), or a Grid, whose cells are the points.
template <class T, class E>
concept PointsOn = std::is_same_v<T, Grid> || ViewOn<T, E>;

/// Points, a Grid, or a NeighborIndex of either.
template <class T, class E>
concept SourcesOn = PointsOn<T, E> || std::is_same_v<T, NeighborIndex<typename E::memory_space>> ||
    std::is_same_v<T, NeighborIndex<E>>;

/// Points, a Grid, or LeaveOneOut.
template <class T, class E>
concept TargetsOn = PointsOn<T, E> || std::is_same_v<T, LeaveOneOut>;

/// Further results for each target. Each has the shape of the result, and may be left out.
template <class E>
struct ExtraOutputs {
  /// The number of neighbours that were taken (int32).
  detail::OptionalOutput<E> count{};
  /// The distance to the nearest of them, or NaN (double).
  detail::OptionalOutput<E> distance{};
  /// The winning class's share of the weight, or NaN (double).
  detail::OptionalOutput<E> share{};
};

namespace detail {

struct SourceIndex;
struct StoredWeights;
using Sources = std::variant<Grid, ArrayRef, std::shared_ptr<SourceIndex const>>;
using Targets = std::variant<Grid, ArrayRef, LeaveOneOut>;
using Radii = std::variant<double, ArrayRef>;

struct Extras {
  ArrayRef count{}, distance{}, share{};
};

template <class T>
auto places_ref(T const& places) {
  if constexpr (Kokkos::is_view<T>::value) {
    return array_ref(places);
  } else {
    return places;
  }
}

template <class Space>
std::shared_ptr<SourceIndex const> places_ref(NeighborIndex<Space> const& index) {
  return Access::state(index);
}

template <class E>
std::shared_ptr<SourceIndex const> index_sources(E const& exec, Sources const& sources,
                                                 Metric const& metric);
template <class E>
void nearest_neighbors(E const& exec, Sources const& sources, Targets const& targets,
                       ArrayRef const& index, ArrayRef const& dist2,
                       NeighborOptions const& options);
template <class E>
NeighborLists<typename E::memory_space> lists_within(E const& exec, Sources sources,
                                                     Targets const& targets, Radii const& radii);
template <class E>
void interpolate_values(E const& exec, Sources const& sources, ArrayRef const& values,
                        Targets const& targets, ArrayRef const& result,
                        InterpolateOptions const& options, Weighting weighting,
                        Extras const& extras);
template <class E>
void interpolate_majority(E const& exec, Sources const& sources, ArrayRef const& classes,
                          Targets const& targets, ArrayRef const& result,
                          InterpolateOptions const& options, Extras const& extras);
template <class E>
std::shared_ptr<StoredWeights const> store_weights(E const& exec, Sources const& sources,
                                                   Targets const& targets,
                                                   InterpolateOptions const& options,
                                                   Weighting weighting);
template <class E>
void apply_weights(E const& exec, StoredWeights const& weights, ArrayRef const& values,
                   ArrayRef const& result);
template <class E>
std::vector<PredictionErrors> prediction_errors(E const& exec, ArrayRef const& measured,
                                                ArrayRef const& predicted, double nodata);
template <class E>
std::vector<PredictionErrors> cross_validate(E const& exec, Sources const& sources,
                                             ArrayRef const& values, IdwSweep const& sweep,
                                             InterpolateOptions const& options,
                                             Weighting weighting);

}  // namespace detail

/// Sources made ready for many searches. It keeps its own copy of the points, in about 24 bytes
/// each in 2D and 34 in 3D, and nothing for a 2D Grid. It never changes, so copies share their
/// memory, and several instances may use it at once.
template <class Space>
class NeighborIndex {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Builds the index. The metric is flat by default, and may be a PeriodicBox or a Sphere. On a
  /// sphere, the points and all later targets are longitudes and latitudes in degrees.
  template <ExecutionSpace E, PointsOn<E> Points>
  NeighborIndex(E const& exec, Points const& points, Metric const& metric = {})
      : state_(detail::index_sources(exec, detail::places_ref(points), metric)) {
    static_assert(std::is_same_v<typename E::memory_space, MemorySpace>);
  }

 private:
  friend detail::Access;
  std::shared_ptr<detail::SourceIndex const> state_;
};

template <ExecutionSpace E, class Points>
NeighborIndex(E const&, Points const&, Metric const& = {})
    -> NeighborIndex<typename E::memory_space>;

/// Lists each target's neighbours in rank order. `index` (int64) and `dist2` (double) are [T, k];
/// a short list is padded with -1 and infinity.
template <ExecutionSpace E, SourcesOn<E> Sources, TargetsOn<E> Targets, OutputOn<E> Indices,
          OutputOn<E> Distances>
void nearest_neighbors(E const& exec, Sources const& sources, Targets const& targets,
                       Indices const& index, Distances const& dist2,
                       NeighborOptions const& options = {}) {
  static_assert(
      std::is_signed_v<typename Indices::value_type> && sizeof(typename Indices::value_type) >= 4,
      "kernos::nearest_neighbors: index must hold signed integers of 32 bits or more");
  static_assert(std::is_floating_point_v<typename Distances::value_type>,
                "kernos::nearest_neighbors: dist2 must hold float or double");
  detail::nearest_neighbors(exec, detail::places_ref(sources), detail::places_ref(targets),
                            detail::array_ref(index), detail::array_ref(dist2), options);
}

/// Lists of any length. Those of target t are the entries from offsets(t) up to offsets(t + 1).
template <class MemorySpace>
struct NeighborLists {
  Kokkos::View<std::int64_t*, MemorySpace> offsets,  ///< [T + 1]: where each target's list begins.
      index;                                         ///< The source of each entry.
  Kokkos::View<double*, MemorySpace> dist2;          ///< The squared distance of each entry.
};

/// Lists all the sources within a radius of each target, in the order of their indices. `radius` is
/// a number, or a View [T] with one for each target.
template <ExecutionSpace E, SourcesOn<E> Sources, TargetsOn<E> Targets, class Radius>
requires(std::is_arithmetic_v<Radius> || ViewOn<Radius, E>)
    NeighborLists<typename E::memory_space> neighbors_within(E const& exec, Sources const& sources,
                                                             Targets const& targets,
                                                             Radius const& radius) {
  using Given = std::conditional_t<std::is_arithmetic_v<Radius>, double, Radius>;
  return detail::lists_within(exec, detail::places_ref(sources), detail::places_ref(targets),
                              detail::places_ref(static_cast<Given>(radius)));
}

/// Interpolates by inverse-distance weighting. `values` (double) is [S] and `result` (double) is
/// [T], or they are [S, fields] and [fields, T]. Fields that lack the same sources share one
/// search.
template <ExecutionSpace E, SourcesOn<E> Sources, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_idw(E const& exec, Sources const& sources, Values const& values,
                     Targets const& targets, Result const& result,
                     InterpolateOptions const& options = {}, ExtraOutputs<E> const& extras = {}) {
  detail::interpolate_values(exec, detail::places_ref(sources), detail::array_ref(values),
                             detail::places_ref(targets), detail::array_ref(result), options,
                             Weighting::idw,
                             {extras.count.ref, extras.distance.ref, extras.share.ref});
}

/// Interpolates by moving least squares, which is exact on a linear field. The neighbours and the
/// shapes are those of interpolate_idw(). A target whose neighbours are degenerate gets their
/// inverse-distance mean.
template <ExecutionSpace E, SourcesOn<E> Sources, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_linear(E const& exec, Sources const& sources, Values const& values,
                        Targets const& targets, Result const& result,
                        InterpolateOptions const& options = {},
                        ExtraOutputs<E> const& extras = {}) {
  detail::interpolate_values(exec, detail::places_ref(sources), detail::array_ref(values),
                             detail::places_ref(targets), detail::array_ref(result), options,
                             Weighting::linear,
                             {extras.count.ref, extras.distance.ref, extras.share.ref});
}

/// Gives each target the class with the greatest weight among its neighbours. Of tied classes, the
/// one with the best-ranked neighbour wins. `classes` (int32) is [S] and `result` (int32) is [T].
template <ExecutionSpace E, SourcesOn<E> Sources, ViewOn<E> Classes, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_majority(E const& exec, Sources const& sources, Classes const& classes,
                          Targets const& targets, Result const& result,
                          InterpolateOptions const& options = {},
                          ExtraOutputs<E> const& extras = {}) {
  detail::interpolate_majority(exec, detail::places_ref(sources), detail::array_ref(classes),
                               detail::places_ref(targets), detail::array_ref(result), options,
                               {extras.count.ref, extras.distance.ref, extras.share.ref});
}

/// Each target's neighbours and weights, kept so that many fields can be interpolated without a
/// search. It takes 12 bytes a neighbour, where k = 0 counts the longest list for every target. It
/// never changes, so copies share their memory, and several instances may use it at once.
template <class Space>
class Remap {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Finds the neighbours and their weights.
  template <ExecutionSpace E, SourcesOn<E> Sources, TargetsOn<E> Targets>
  Remap(E const& exec, Sources const& sources, Targets const& targets,
        InterpolateOptions const& options = {}, Weighting weighting = Weighting::idw)
      : state_(detail::store_weights(exec, detail::places_ref(sources), detail::places_ref(targets),
                                     options, weighting)) {
    static_assert(std::is_same_v<typename E::memory_space, MemorySpace>);
  }

  /// Gives what interpolate_idw() or interpolate_linear() gives, to rounding, in one pass. It
  /// allocates nothing if the Views hold doubles whose points lie at equal strides. Only the
  /// results that a missing value affects are searched for again.
  template <ExecutionSpace E, ViewOn<E> Values, OutputOn<E> Result>
  void apply(E const& exec, Values const& values, Result const& result) const {
    static_assert(std::is_same_v<typename E::memory_space, MemorySpace>);
    detail::apply_weights(exec, *state_, detail::array_ref(values), detail::array_ref(result));
  }

 private:
  std::shared_ptr<detail::StoredWeights const> state_;
};

template <ExecutionSpace E, class Sources, class Targets>
Remap(E const&, Sources const&, Targets const&, InterpolateOptions const& = {},
      Weighting = Weighting::idw) -> Remap<typename E::memory_space>;

/// A Remap whose weighting is Weighting::idw.
template <class Space>
class IdwWeights : public Remap<Space> {
 public:
  /// Finds the neighbours and their weights.
  template <ExecutionSpace E, SourcesOn<E> Sources, TargetsOn<E> Targets>
  IdwWeights(E const& exec, Sources const& sources, Targets const& targets,
             InterpolateOptions const& options = {})
      : Remap<Space>(exec, sources, targets, options) {}
};

template <ExecutionSpace E, class Sources, class Targets>
IdwWeights(E const&, Sources const&, Targets const&, InterpolateOptions const& = {})
    -> IdwWeights<typename E::memory_space>;

/// Returns the errors of each field. `measured` and `predicted` are both [N], or [N, fields] and
/// [fields, N]. NaN and `nodata` mark what is missing.
template <ExecutionSpace E, ViewOn<E> Measured, ViewOn<E> Predicted>
std::vector<PredictionErrors> prediction_errors(
    E const& exec, Measured const& measured, Predicted const& predicted,
    double nodata = std::numeric_limits<double>::quiet_NaN()) {
  return detail::prediction_errors(exec, detail::array_ref(measured), detail::array_ref(predicted),
                                   nodata);
}

/// Returns the leave-one-out errors of a weighting as [fields, k, power], with the power fastest.
/// It searches once, for the largest k. The sweep replaces the k and the power of `options`.
template <ExecutionSpace E, SourcesOn<E> Sources, ViewOn<E> Values>
std::vector<PredictionErrors> cross_validate(E const& exec, Sources const& sources,
                                             Values const& values, IdwSweep const& sweep,
                                             InterpolateOptions const& options = {},
                                             Weighting weighting = Weighting::idw) {
  return detail::cross_validate(exec, detail::places_ref(sources), detail::array_ref(values), sweep,
                                options, weighting);
}

}  // namespace kernos

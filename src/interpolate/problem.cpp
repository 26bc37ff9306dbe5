#include "interpolate/problem.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "core/options.hpp"
#include "interpolate/memory.hpp"
#include "interpolate/search_points.hpp"
#include "interpolate/tuning.hpp"

namespace kernos::detail {
namespace interpolate {
namespace {

constexpr Index max_points = std::numeric_limits<std::int32_t>::max();

Shape shape_of_targets(char const* call, Targets const& targets, SourceIndex const& sources) {
  if (std::holds_alternative<LeaveOneOut>(targets)) return sources.shape;
  Shape shape;
  if (auto const* const grid = std::get_if<Grid>(&targets)) {
    shape = shape_of_grid(call, *grid, sources.dims);
    if (sources.geometry.is_open_and_flat()) return shape;
  } else {
    auto const& points = std::get<ArrayRef>(targets);
    require_matrix(call, "targets", points, "a point");
    require_shape(call, "targets", points, {{points.extent[0], sources.dims}});
    shape = {points.extent[0]};
  }
  require<DataError>(product(shape) <= max_points, call, ": there are ", product(shape),
                     " targets; the limit for one call is 2^31 - 1");
  return shape;
}

/// Whether a grid can be searched by windows. It must be 2D and not empty, with steps well above
/// the rounding of its coordinates. The ratio of the steps is limited too, because a window grows
/// with it and counts its cells in an int.
bool suits_windows(Grid const& grid) {
  bool suits = grid.size.size() == 2;
  for (std::size_t d = 0; d < 2; ++d) {
    Axis const axis = Axis::of(grid, d);
    double const step = std::abs(axis.step);
    suits &= axis.size > 0 && step > 1e-100 && step < 1e100 &&
             step > 1e-6 * std::abs(Axis::of(grid, 1 - d).step) &&
             step > 1e-12 * (std::abs(axis.origin) + std::abs(axis.centre(0.0)));
  }
  return suits;
}

template <class E>
std::uint32_t const* places_in(E const& exec, Tree const& tree, Index sources, Workspace& memory) {
  char const* const name = "kernos::interpolate::places";
  auto* const places = memory.take<std::uint32_t>(exec, name, sources);
  for_each(
      exec, name, Cheap{tree.size},
      KOKKOS_LAMBDA(Index i) { places[tree.index[i]] = static_cast<std::uint32_t>(i); });
  return places;
}

template <class E>
std::shared_ptr<SourceIndex const> make_index(E const& exec, char const* call,
                                              Sources const& sources, Geometry const& geometry,
                                              bool needs_tree, Lifetime lifetime) {
  auto index = std::make_shared<SourceIndex>(describe(call, sources));
  index->geometry = geometry;
  index->memory = Workspace(lifetime);
  auto const* const grid = std::get_if<Grid>(&sources);
  if (grid != nullptr && !needs_tree && geometry.is_open_and_flat() && suits_windows(*grid)) {
    index->raster = *grid;
  } else {
    Targets const places = grid != nullptr ? Targets(*grid) : std::get<ArrayRef>(sources);
    Workspace scratch(Lifetime::call);
    index->tree = build_tree(
        exec, search_points(exec, call, "points", places, geometry, 0, scratch), index->memory);
  }
  return index;
}

template <class E>
bool are_worth_sorting(Index targets, Index sources) {
  return targets >= (Tuning<E>::sparse_ratio * targets < sources ? Tuning<E>::fewest_sparse_to_sort
                                                                 : Tuning<E>::fewest_to_sort);
}

}  // namespace

SourceIndex describe(char const* call, Sources const& sources) {
  SourceIndex result;
  if (auto const* const index = std::get_if<std::shared_ptr<SourceIndex const>>(&sources)) {
    result.shape = (*index)->shape;
    result.dims = (*index)->dims;
    result.geometry = (*index)->geometry;
  } else if (auto const* const grid = std::get_if<Grid>(&sources)) {
    result.dims = grid->size.size() == 3 ? 3 : 2;
    result.shape = shape_of_grid(call, *grid, result.dims);
  } else {
    auto const& points = std::get<ArrayRef>(sources);
    require_matrix(call, "points", points, "a point");
    require<DataError>(points.extent[1] == 2 || points.extent[1] == 3, call, ": points is ",
                       to_string(shape_of(points)), "; expected 2 or 3 coordinates in each row");
    result.dims = static_cast<int>(points.extent[1]);
    result.shape = {points.extent[0]};
  }
  require<DataError>(product(result.shape) <= max_points, call, ": there are ",
                     product(result.shape), " sources; the limit is 2^31 - 1");
  return result;
}

Blend blend_of(char const* call, Method method, InterpolateOptions const& options,
               double sphere_radius) {
  check_ranges(call, options);
  auto const at_most = [&](char const* name, int value, char const* limit_name, int limit) {
    require<OptionError>(limit == 0 || value <= limit, call, ": ", name, " is ", value,
                         "; expected at most ", limit_name, ", which is ", limit);
  };
  if (method == Method::knn) check_ranges(call, NeighborOptions{options.k});
  at_most("min_count", options.min_count, "k", options.k);
  at_most("min_per_quadrant", options.min_per_quadrant, "max_per_quadrant",
          options.max_per_quadrant);
  Blend const blend{method,
                    options.k,
                    max(options.min_count, 1),
                    options.max_per_quadrant,
                    options.min_per_quadrant,
                    search_radius2(options.radius, sphere_radius),
                    options.power,
                    square(options.smoothing),
                    options.hit_tolerance,
                    options.nodata,
                    options.output_nodata.value_or(options.nodata),
                    sphere_radius};
  require<OptionError>(sphere_radius == 0 || !blend.has_quadrants(), call,
                       ": quadrants are not defined on the sphere");
  return blend;
}

Geometry geometry_of(char const* call, Metric const& metric, int dims) {
  Geometry geometry;
  auto const& sizes = metric.boxsize;
  if (metric.sphere) {
    geometry.sphere_radius = metric.sphere->radius;
    require<OptionError>(geometry.sphere_radius > 0 && is_finite(geometry.sphere_radius), call,
                         ": sphere_radius is ", geometry.sphere_radius, "; expected more than 0");
    require<DataError>(dims == 2, call,
                       ": the points have 3 coordinates; the sphere takes longitude and latitude");
    require<OptionError>(sizes.empty(), call, ": boxsize is not defined on the sphere");
  }
  require<OptionError>(sizes.size() <= 1 || std::ssize(sizes) == dims, call, ": boxsize has ",
                       sizes.size(), " entries; expected 1, or ", dims, " as the points have");
  for (int d = 0; d < dims && !sizes.empty(); ++d) {
    double const size = sizes[sizes.size() > 1 ? d : 0];
    require<OptionError>(size >= 0, call, ": boxsize has ", size,
                         "; expected a period, or 0 for an axis that does not repeat");
    if (size > 0) geometry.periods.length[d] = size;
  }
  return geometry;
}

Shape shape_of_grid(char const* call, Grid const& grid, int dims) {
  auto const axes = static_cast<std::size_t>(dims);
  require<OptionError>(
      grid.origin.size() == axes && grid.step.size() == axes && grid.size.size() == axes, call,
      ": origin, step and size have ", grid.origin.size(), ", ", grid.step.size(), " and ",
      grid.size.size(), " entries; expected ", dims, " each, as the points have");
  require<OptionError>(grid.first.empty() || grid.first.size() == axes, call, ": first has ",
                       grid.first.size(), " entries; expected none or ", dims);
  double cells = 1;
  for (std::size_t d = 0; d < axes; ++d) {
    Axis const axis = Axis::of(grid, d);
    require<OptionError>(axis.size >= 0, call, ": size is ", axis.size, "; expected 0 or more");
    require<OptionError>(std::abs(axis.first) <= 0x1p50, call, ": first is ", axis.first,
                         "; the limit is 2^50");
    require<OptionError>(
        axis.step != 0 && is_finite(axis.centre(0.0)) && is_finite(axis.centre(axis.last())), call,
        ": origin is ", axis.origin, " and step ", axis.step,
        "; expected finite numbers, and a step other than 0");
    cells *= static_cast<double>(max<Index>(axis.size, 1));
  }
  Shape shape(grid.size.rbegin(), grid.size.rend());
  require<OptionError>(cells <= 0x1p36, call, ": the grid is ", to_string(shape), ", or ", cells,
                       " cells; the limit is 2^36");
  return shape;
}

Problem::Problem(char const* name, Sources sources, Targets targets, Method method,
                 InterpolateOptions const& options, Lifetime lifetime)
    : call(name),
      sources_(std::move(sources)),
      targets_(std::move(targets)),
      lifetime_(lifetime),
      memory_(lifetime) {
  SourceIndex const described = describe(call, sources_);
  blend = blend_of(call, method, options, described.geometry.sphere_radius);
  source_shape_ = described.shape;
  source_count = product(source_shape_);
  target_shape_ = shape_of_targets(call, targets_, described);
  blend.targets = product(target_shape_);
}

void Problem::check_output(char const* name, ArrayRef const& array, Shape const& before,
                           Shape const& after) const {
  auto const around = [&](Shape shape) {
    shape.insert(shape.begin(), before.begin(), before.end());
    shape.insert(shape.end(), after.begin(), after.end());
    return shape;
  };
  if (array.given())
    require_shape(call, name, array, {around(target_shape_), around({blend.targets})});
}

Shape Problem::check_values(ArrayRef const& values) const {
  if (values.rank < 2 || shape_of(values) == source_shape_) {
    require_shape(call, "values", values, {source_shape_, {source_count}});
    return {};
  }
  Index const fields = values.extent[values.rank - 1];
  require<DataError>(fields <= std::numeric_limits<int>::max(), call, ": values has ", fields,
                     " fields; the limit is 2^31 - 1");
  Shape whole = source_shape_;
  whole.push_back(fields);
  require_shape(call, "values", values, {whole, {source_count, fields}});
  return {fields};
}

void Problem::check_classes(ArrayRef const& classes) const {
  require_shape(call, "classes", classes, {source_shape_, {source_count}});
}

template <class E>
void Problem::prepare(E const& exec, bool needs_tree) {
  needs_tree |= blend.has_quadrants();
  brute_force_.reset();
  if (auto const* const given = std::get_if<std::shared_ptr<SourceIndex const>>(&sources_)) {
    index = *given;
    if (index->raster && needs_tree)
      index = make_index(exec, call, *index->raster, {}, true, lifetime_);
  } else {
    index = make_index(exec, call, sources_, {}, needs_tree, lifetime_);
  }
  if (weighting == Weighting::linear && !index->raster)
    places = places_in(exec, index->tree, source_count, memory_);

  if (std::holds_alternative<LeaveOneOut>(targets_)) {
    Tree const& tree = index->tree;
    slots = index->raster ? arrange_grid(exec, *index->raster, memory_)
                          : TargetSlots::sorted(tree.coordinates, tree.index, tree.size);
    slots.leave_own_out = true;
  } else if (std::holds_alternative<Grid>(targets_) && index->geometry.is_open_and_flat()) {
    slots = arrange_grid(exec, std::get<Grid>(targets_), memory_);
  } else if (lifetime_ == Lifetime::call && !index->raster &&
             !are_worth_sorting<E>(blend.targets, source_count)) {
    auto const points = search_points(exec, call, "targets", targets_, index->geometry, 0, memory_);
    slots = TargetSlots::sorted(points.coordinates.data(), nullptr, blend.targets);
    slots.unsorted = true;
  } else {
    Workspace scratch(Lifetime::call);
    slots = arrange_points(
        exec, search_points(exec, call, "targets", targets_, index->geometry, 0, scratch), memory_,
        !takes_nearest_cells());
  }
}

template <class E>
void Problem::prepare_for_one_call(E const& exec) {
  auto const* const points = std::get_if<ArrayRef>(&sources_);
  if (points == nullptr || std::holds_alternative<LeaveOneOut>(targets_) ||
      weighting == Weighting::linear || !suits_brute_force(exec, source_count, blend))
    return prepare(exec);
  BruteForceInput& input = brute_force_.emplace();
  input.sources = pack_to<double>(memory_, exec, "kernos::interpolate::sources", *points);
  input.source_count = static_cast<int>(source_count);
  input.dims = static_cast<int>(points->extent[1]);
  if (auto const* const grid = std::get_if<Grid>(&targets_)) {
    for (std::size_t d = 0; d < 3; ++d) input.axes[d] = Axis::of(*grid, d);
  } else {
    input.targets =
        pack_to<double>(memory_, exec, "kernos::interpolate::points", std::get<ArrayRef>(targets_));
  }
}

#define KERNOS_INSTANTIATE(E)                     \
  template void Problem::prepare(E const&, bool); \
  template void Problem::prepare_for_one_call(E const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)
#undef KERNOS_INSTANTIATE

}  // namespace interpolate

template <class E>
std::shared_ptr<SourceIndex const> index_sources(E const& exec, Sources const& sources,
                                                 Metric const& metric) {
  char const* const call = "kernos::NeighborIndex";
  Region const region(call);
  auto const geometry =
      interpolate::geometry_of(call, metric, interpolate::describe(call, sources).dims);
  auto index = interpolate::make_index(exec, call, sources, geometry, false, Lifetime::kept);
  fence(exec, call);
  return index;
}

#define KERNOS_INSTANTIATE(E)                                                         \
  template std::shared_ptr<SourceIndex const> index_sources(E const&, Sources const&, \
                                                            Metric const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

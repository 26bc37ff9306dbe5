#include <cmath>

#include <kernos/interpolate.hpp>

#include "core/packing.hpp"
#include "interpolate/search.hpp"

namespace kernos::detail {
namespace interpolation {
namespace {

/// The sources and targets of one call.
template <class E>
struct Problem {
  char const* call;
  PointSet<E> sources;
  Shape target_shape;
  TargetSlots<E> targets;

  Problem(E const& exec, char const* name, ArrayRef const& points, Targets const& given)
      : call(name) {
    require_matrix(call, "points", points, "a point");
    require<DataError>(points.extent[1] == 2 || points.extent[1] == 3, call, ": points is ",
                       to_string(shape_of(points)), "; expected 2 or 3 coordinates in each row");
    require<DataError>(points.extent[0] <= std::numeric_limits<std::int32_t>::max(), call,
                       ": there are ", points.extent[0], " points; the limit is 2^31 - 1");
    auto const dims = static_cast<int>(points.extent[1]);
    target_shape = shape_of_targets(call, given, dims);
    sources = {packed<double>(exec, "kernos::interpolate::sources", points), dims};
    targets = arrange_targets(exec, given, dims);
  }

  /// An output has the targets' shape, or their count, between the given axes.
  void check_output(char const* name, ArrayRef const& array, Shape const& before,
                    Shape const& after = {}) const {
    auto const around = [&](Shape shape) {
      shape.insert(shape.begin(), before.begin(), before.end());
      shape.insert(shape.end(), after.begin(), after.end());
      return shape;
    };
    if (array.given())
      require_shape(call, name, array, {around(target_shape), around({targets.count})});
  }
};

Blend blend_of(char const* call, Method method, InterpolateOptions const& options) {
  auto const not_negative = [&](char const* name, double value, bool may_be_infinite = false) {
    require<OptionError>(value >= 0 && (may_be_infinite || is_finite(value)), call, ": ", name,
                         " is ", value, "; expected 0 or more");
  };
  not_negative("k", options.k);
  not_negative("radius", options.radius, true);
  not_negative("power", options.power);
  not_negative("smoothing", options.smoothing);
  not_negative("min_count", options.min_count);
  require<OptionError>(options.hit_tolerance > 0, call, ": hit_tolerance is ",
                       options.hit_tolerance, "; expected more than 0");
  require<OptionError>(options.k == 0 || options.min_count <= options.k, call, ": min_count is ",
                       options.min_count, "; expected at most k, which is ", options.k);
  return {method,
          options.k,
          greater(options.min_count, 1),
          square(options.radius),
          options.power,
          square(options.smoothing),
          options.hit_tolerance,
          options.nodata};
}

template <int D, class E>
void search_tree(E const& exec, Problem<E> const& problem, Vector<std::uint32_t, E> const& ids,
                 Blend const& blend) {
  Search<E, D> const search{build_tree<D>(exec, problem.sources, ids), problem.targets, blend};
  Tiles<E> tiles{block_slots, ceil_div(search.targets.slots, block_slots), {}};
  if (blend.k >= 1 && blend.k <= max_tile_k) {
    for (int size = block_slots; size >= patch_slots && tiles.count > 0; size /= 4) {
      tiles = search_tiles(exec, search, tiles);
    }
  }
  search_singly(exec, search, tiles);
  fence(exec, "kernos::interpolate::search");
}

/// Gives every target its result, from the sources for which usable(i) holds.
template <class E, class Usable>
void solve(E const& exec, Problem<E> const& problem, Blend blend, Usable const& usable) {
  blend.targets = problem.targets.count;
  auto const sources = problem.sources;
  auto const scattered = problem.targets.points;
  for_each(
      exec, "kernos::interpolate::lost_targets", scattered.size(), KOKKOS_LAMBDA(Index i) {
        if (!scattered.exists(i)) blend(i, {nullptr, 0});
      });
  auto const ids = indices_where<std::uint32_t>(
      exec, "kernos::interpolate::usable", sources.size(),
      KOKKOS_LAMBDA(Index i) { return sources.exists(i) && usable(i); });
  (sources.dims == 2 ? search_tree<2, E> : search_tree<3, E>)(exec, problem, ids, blend);
}

struct Always {
  KOKKOS_FUNCTION bool operator()(Index /*source*/) const { return true; }
};

struct HasValue {
  Blend blend;
  int field;

  KOKKOS_FUNCTION bool operator()(Index source) const {
    double const value = blend.value(static_cast<std::uint32_t>(source), field);
    return !is_nan(value) && value != blend.nodata;
  }
};

/// Fields that lack the same sources share one search.
template <class E>
std::vector<std::vector<int>> group_fields(E const& exec, Blend const& blend, Index sources) {
  std::vector<std::vector<int>> groups;
  std::vector<Index> signatures;
  for (int field = 0; field < blend.fields_per_source; ++field) {
    HasValue const has{blend, field};
    auto const signature = sum_of<Index>(
        exec, "kernos::interpolate::missing", sources,
        KOKKOS_LAMBDA(Index i) { return has(i) ? 0 : i + 1; });
    std::size_t group = 0;
    for (; group < groups.size(); ++group) {
      if (signatures[group] != signature) continue;
      HasValue const other{blend, groups[group].front()};
      auto const differs = KOKKOS_LAMBDA(Index i) { return has(i) != other(i); };
      if (signature == 0 || find_first(exec, "kernos::interpolate::missing", sources, differs) < 0)
        break;
    }
    if (group == groups.size()) groups.emplace_back(), signatures.push_back(signature);
    groups[group].push_back(field);
  }
  return groups;
}

}  // namespace
}  // namespace interpolation

using interpolation::Method;
using interpolation::Problem;

template <class E>
void nearest_neighbors(E const& exec, ArrayRef const& points, Targets const& targets,
                       ArrayRef const& index, ArrayRef const& dist2,
                       NeighborOptions const& options) {
  char const* const call = "kernos::nearest_neighbors";
  Region const region(call);
  require<OptionError>(options.k >= 1, call, ": k is ", options.k, "; expected 1 or more");
  auto blend =
      interpolation::blend_of(call, Method::knn, {.k = options.k, .radius = options.radius});
  Problem<E> const problem(exec, call, points, targets);
  problem.check_output("index", index, {}, {options.k});
  problem.check_output("dist2", dist2, {}, {options.k});

  PackedOutput<std::int64_t, E> const indices(exec, "kernos::interpolate::index", index);
  PackedOutput<double, E> const distances(exec, "kernos::interpolate::dist2", dist2);
  blend.index = indices.view.data();
  blend.dist2 = distances.view.data();
  interpolation::solve(exec, problem, blend, interpolation::Always{});
  indices.finish(exec);
  distances.finish(exec);
}

template <class E>
void interpolate_idw(E const& exec, ArrayRef const& points, ArrayRef const& values,
                     Targets const& targets, ArrayRef const& result, ArrayRef const& count,
                     InterpolateOptions const& options) {
  char const* const call = "kernos::interpolate_idw";
  Region const region(call);
  auto blend = interpolation::blend_of(call, Method::idw, options);
  Problem<E> const problem(exec, call, points, targets);
  Index const n = problem.sources.size();
  Shape const fields = values.rank == 2 ? Shape{values.extent[1]} : Shape{};
  require_shape(call, "values", values, {values.rank == 2 ? Shape{n, fields[0]} : Shape{n}});
  problem.check_output("result", result, fields);
  problem.check_output("count", count, fields);
  require<DataError>(!is_integer(result.type), call, ": result is ", to_string(result.type),
                     "; expected float or double");

  auto const known = packed<double>(exec, "kernos::interpolate::values", values);
  PackedOutput<double, E> const means(exec, "kernos::interpolate::result", result);
  PackedOutput<std::int32_t, E> const counts(exec, "kernos::interpolate::count", count);
  if (values.type == ScalarType::f32) blend.nodata = static_cast<float>(blend.nodata);
  blend.values = known.data();
  blend.fields_per_source = fields.empty() ? 1 : static_cast<int>(fields[0]);
  blend.result = means.view.data();
  blend.count = counts.view.data();
  for (auto const& group : interpolation::group_fields(exec, blend, n)) {
    auto const members = upload(exec, "kernos::interpolate::fields", group);
    blend.fields = members.data();
    blend.field_count = static_cast<int>(group.size());
    interpolation::solve(exec, problem, blend, interpolation::HasValue{blend, group.front()});
  }
  means.finish(exec);
  counts.finish(exec);
}

template <class E>
void interpolate_majority(E const& exec, ArrayRef const& points, ArrayRef const& classes,
                          Targets const& targets, ArrayRef const& result, ArrayRef const& count,
                          InterpolateOptions const& options) {
  char const* const call = "kernos::interpolate_majority";
  Region const region(call);
  double const nodata = options.nodata;
  require<OptionError>(
      is_nan(nodata) || (nodata == std::trunc(nodata) && nodata >= -0x1p31 && nodata < 0x1p31),
      call, ": nodata is ", nodata, "; expected a whole number that fits 32 bits");
  auto blend = interpolation::blend_of(call, Method::majority, options);
  Problem<E> const problem(exec, call, points, targets);
  require_shape(call, "classes", classes, {{problem.sources.size()}});
  problem.check_output("result", result, {});
  problem.check_output("count", count, {});

  auto const codes = packed_classes(exec, call, "classes", classes);
  PackedOutput<std::int32_t, E> const winners(exec, "kernos::interpolate::result", result);
  PackedOutput<std::int32_t, E> const counts(exec, "kernos::interpolate::count", count);
  if (is_nan(nodata)) blend.nodata = std::numeric_limits<std::int32_t>::min();
  blend.classes = codes.data();
  blend.winner = winners.view.data();
  blend.count = counts.view.data();
  interpolation::solve(
      exec, problem, blend, KOKKOS_LAMBDA(Index i) { return codes(i) != nodata; });
  winners.finish(exec);
  counts.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                                    \
  template void nearest_neighbors(E const&, ArrayRef const&, Targets const&, ArrayRef const&,    \
                                  ArrayRef const&, NeighborOptions const&);                      \
  template void interpolate_idw(E const&, ArrayRef const&, ArrayRef const&, Targets const&,      \
                                ArrayRef const&, ArrayRef const&, InterpolateOptions const&);    \
  template void interpolate_majority(E const&, ArrayRef const&, ArrayRef const&, Targets const&, \
                                     ArrayRef const&, ArrayRef const&, InterpolateOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

// The compiled bodies of nearest_neighbors, interpolate_idw and interpolate_majority. Each checks
// its arguments, prepares a Problem, points a Blend at its arrays and solves. README.md has the
// pipeline.

#include <cmath>
#include <numeric>

#include "core/arrays/packing.hpp"
#include "interpolate/problem.hpp"

namespace kernos::detail {

using namespace interpolate;

namespace {

/// The result of a blend and its extras, which all have one shape.
template <class T, class E>
struct Outputs {
  PackedOutput<T, E> result;
  PackedOutput<std::int32_t, E> count;
  PackedOutput<double, E> distance, share;

  static void check(Problem const& problem, ArrayRef const& main, Extras const& extras,
                    Shape const& fields) {
    problem.check_output("result", main, fields);
    problem.check_output("count", extras.count, fields);
    problem.check_output("distance", extras.distance, fields);
    problem.check_output("share", extras.share, fields);
    require_real(problem.call, "distance", extras.distance);
    require_real(problem.call, "share", extras.share);
  }

  Outputs(E const& exec, ArrayRef const& main, Extras const& extras, Blend& blend)
      : result(exec, "kernos::interpolate::result", main),
        count(exec, "kernos::interpolate::count", extras.count),
        distance(exec, "kernos::interpolate::distance", extras.distance),
        share(exec, "kernos::interpolate::share", extras.share) {
    blend.count = count.view.data();
    blend.distance = distance.view.data();
    blend.share = share.view.data();
  }

  void finish(E const& exec) const {
    result.finish(exec);
    count.finish(exec);
    distance.finish(exec);
    share.finish(exec);
  }
};

template <class E>
Presence presence_of(E const& exec, Vector<std::int32_t const, E> const& classes, double nodata) {
  auto const is_missing = KOKKOS_LAMBDA(Index i) { return classes(i) == nodata; };
  if (is_nan(nodata) ||
      find_first(exec, "kernos::interpolate::missing", length(classes), is_missing) < 0)
    return {};
  return {nullptr, 0, classes.data(), nodata};
}

/// Where many fields lack different sources, as under moving clouds, one search takes all of them
/// as whole. A mean that met a missing value is then NaN, and only its target is searched again.
template <class E>
void solve_groups(E const& exec, Problem const& problem, Blend const& blend,
                  std::vector<FieldGroup> const& groups) {
  if (groups.size() < 3 || !is_nan(blend.nodata) || blend.k == 0 || blend.has_quadrants() ||
      blend.distance != nullptr || blend.count != nullptr) {
    for (auto const& group : groups) solve_fields(exec, problem, blend, group);
    return;
  }
  FieldGroup all{std::vector<int>(blend.fields_per_source), {}};
  std::iota(all.fields.begin(), all.fields.end(), 0);
  solve_fields(exec, problem, blend, all);
  char const* const name = "kernos::interpolate::met_missing";
  auto const pending = allocate<std::uint8_t>(exec, name, blend.targets);
  for (auto const& group : groups) {
    if (group.presence.everywhere()) continue;
    double const* const means = blend.result + group.fields.front() * blend.targets;
    auto const mark = KOKKOS_LAMBDA(Index i) { return Index{pending(i) = is_nan(means[i])}; };
    if (sum_of<Index>(exec, name, Cheap{blend.targets}, mark) > 0)
      solve_fields(exec, problem, blend, group, pending.data());
  }
}

}  // namespace

template <class E>
void nearest_neighbors(E const& exec, Sources const& sources, Targets const& targets,
                       ArrayRef const& index, ArrayRef const& dist2,
                       NeighborOptions const& options) {
  char const* const call = "kernos::nearest_neighbors";
  Region const region(call);
  Problem problem(
      call, sources, targets, Method::knn,
      {.k = options.k, .radius = options.radius, .max_per_quadrant = options.max_per_quadrant});
  problem.check_output("index", index, {}, {options.k});
  problem.check_output("dist2", dist2, {}, {options.k});

  problem.prepare_for_one_call(exec);
  PackedOutput<std::int64_t, E> const indices(exec, "kernos::interpolate::index", index);
  PackedOutput<double, E> const distances(exec, "kernos::interpolate::dist2", dist2);
  Blend blend = problem.blend;
  blend.index = indices.view.data();
  blend.dist2 = distances.view.data();
  problem.solve(exec, blend, {});
  indices.finish(exec);
  distances.finish(exec);
}

template <class E>
void interpolate_idw(E const& exec, Sources const& sources, ArrayRef const& values,
                     Targets const& targets, ArrayRef const& result,
                     InterpolateOptions const& options, Extras const& extras) {
  char const* const call = "kernos::interpolate_idw";
  Region const region(call);
  Problem problem(call, sources, targets, Method::idw, options);
  Shape const fields = problem.check_values(values);
  Outputs<double, E>::check(problem, result, extras, fields);
  require_real(call, "result", result);
  require<OptionError>(!extras.share.given(), call, ": share is given, but only a vote has one");

  problem.prepare_for_one_call(exec);
  Workspace memory;
  Blend blend = problem.blend;
  bind_values(exec, values, fields, blend, memory);
  Outputs<double, E> const outputs(exec, result, extras, blend);
  blend.result = outputs.result.view.data();
  auto const groups = problem.takes_nearest_cells() && blend.fields_per_source == 1
                          ? std::vector<FieldGroup>{{{0}, {blend.values, 1, nullptr, blend.nodata}}}
                          : group_fields(exec, blend, problem.source_count);
  solve_groups(exec, problem, blend, groups);
  outputs.finish(exec);
}

template <class E>
void interpolate_majority(E const& exec, Sources const& sources, ArrayRef const& classes,
                          Targets const& targets, ArrayRef const& result,
                          InterpolateOptions const& options, Extras const& extras) {
  char const* const call = "kernos::interpolate_majority";
  Region const region(call);
  double const nodata = options.nodata;
  auto const require_code = [&](char const* name, double code) {
    require<OptionError>(
        is_nan(code) || (code == std::trunc(code) && code >= -0x1p31 && code < 0x1p31), call, ": ",
        name, " is ", code, "; expected a whole number that fits 32 bits");
  };
  require_code("nodata", nodata);
  require_code("output_nodata", options.output_nodata.value_or(0));
  Problem problem(call, sources, targets, Method::majority, options);
  problem.check_classes(classes);
  Outputs<std::int32_t, E>::check(problem, result, extras, {});

  auto const codes = packed_classes(exec, call, "classes", classes);
  problem.prepare_for_one_call(exec);
  Blend blend = problem.blend;
  if (is_nan(blend.no_result)) blend.no_result = std::numeric_limits<std::int32_t>::min();
  Outputs<std::int32_t, E> const outputs(exec, result, extras, blend);
  blend.classes = codes.data();
  blend.winner = outputs.result.view.data();
  problem.solve(exec, blend,
                problem.takes_nearest_cells() ? Presence{nullptr, 0, codes.data(), nodata}
                                              : presence_of(exec, codes, nodata));
  outputs.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                                   \
  template void nearest_neighbors(E const&, Sources const&, Targets const&, ArrayRef const&,    \
                                  ArrayRef const&, NeighborOptions const&);                     \
  template void interpolate_idw(E const&, Sources const&, ArrayRef const&, Targets const&,      \
                                ArrayRef const&, InterpolateOptions const&, Extras const&);     \
  template void interpolate_majority(E const&, Sources const&, ArrayRef const&, Targets const&, \
                                     ArrayRef const&, InterpolateOptions const&, Extras const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail

#include "core/options.hpp"

#include <algorithm>
#include <cmath>

#include "commit/options.hpp"
#include "core/affine.hpp"

namespace kernos::detail::commit {
namespace {

constexpr double largest = 1e300;
constexpr int max_blur_steps = 64, max_groups = 1 << 24;

void check_weights(char const* name, std::vector<double> const& weights) {
  auto const bad = std::ranges::find_if(weights, [](double w) { return !(w >= 0 && w < largest); });
  if (bad == weights.end()) return;
  throw DataError(concat(solver_call, ": item ", bad - weights.begin(), " of ", name, " is ", *bad,
                         "; expected 0 or more"));
}

void check_groups(char const* name, std::vector<std::int32_t> const& groups) {
  auto const bad = std::ranges::find_if(groups, [](int g) { return g < 0 || g >= max_groups; });
  if (bad == groups.end()) return;
  throw DataError(concat(solver_call, ": item ", bad - groups.begin(), " of ", name, " is ", *bad,
                         "; expected 0 to ", max_groups - 1));
}

std::vector<double> default_radii() {
  std::vector<double> radii{0.01e-6};
  for (int i = 0; i < 20; ++i) radii.push_back((0.5 + 7.5 * i / 19) * 1e-6);
  return radii;
}

}  // namespace

void check_grid(ImageGrid const& grid) {
  double voxels = 1;
  for (int d = 0; d < 3; ++d) {
    require<DataError>(grid.voxel_size[d] > 0 && grid.voxel_size[d] < largest, dictionary_call,
                       ": a voxel size is ", grid.voxel_size[d], "; expected more than 0");
    voxels *= static_cast<double>(std::max<std::int64_t>(grid.size[d], 0));
  }
  require<DataError>(voxels >= 1 && voxels < 0x1p31, dictionary_call, ": the grid is ",
                     to_string(Shape(grid.size.begin(), grid.size.end())),
                     "; expected 1 to 2^31 - 1 voxels");
  require<DataError>(is_invertible(grid.affine), dictionary_call,
                     ": the grid's affine cannot be inverted");
}

void check_directions(std::vector<double> const& directions) {
  require<DataError>(
      !directions.empty() && directions.size() % 3 == 0 && directions.size() / 3 <= max_directions,
      dictionary_call, ": the directions are ", directions.size(),
      " numbers; expected three for each of 1 to ", max_directions);
  for (std::size_t i = 0; i < directions.size(); i += 3) {
    double const norm = std::hypot(directions[i], directions[i + 1], directions[i + 2]);
    require<DataError>(std::abs(norm - 1) < 1e-4, dictionary_call, ": direction ", i / 3,
                       " has length ", norm, "; expected a unit vector");
  }
}

void check_options(DictionaryOptions const& options) {
  auto const* const call = dictionary_call;
  check_ranges(call, options);
  require<OptionError>(options.min_fiber_len < options.max_fiber_len, call, ": min_fiber_len is ",
                       options.min_fiber_len, "; expected less than max_fiber_len, which is ",
                       options.max_fiber_len);
  double const finest = (options.blur_core_extent + options.blur_gauss_extent) / max_blur_steps;
  require_in_range(call, {.name = "blur_spacing", .least = finest}, options.blur_spacing);
  if (!options.directions.empty()) check_directions(options.directions);
  require<OptionError>(!options.peaks_use_affine || !options.peaks_use_axes, call,
                       ": peaks_use_affine and peaks_use_axes contradict each other");
}

void check_overlap(DictionaryMetadata const& metadata) {
  Tally const& tally = metadata.tally;
  auto const percent = [](auto part, auto whole) {
    return std::lround(100 * static_cast<double>(part) / static_cast<double>(whole));
  };
  char const* const advice = "; bring them into one space, or go on with check_overlap=false";
  if (2 * tally.percent_outside > 100 * tally.with_length) {
    throw DataError(concat(dictionary_call, ": the streamlines lie ",
                           tally.percent_outside / tally.with_length,
                           " % outside the image or the mask", advice));
  }
  std::int64_t const all = std::ssize(metadata.kept);
  if (10 * tally.unassigned > 9 * all) {
    throw DataError(concat(dictionary_call, ": ", percent(tally.unassigned, all),
                           " % of the streamlines have an end in no region of the parcellation",
                           advice));
  }
}

std::vector<Replica> replicas_of(DictionaryOptions const& options) {
  double const core = options.blur_core_extent, reach = core + options.blur_gauss_extent;
  double const h = options.blur_spacing;
  double const sigma = options.blur_gauss_extent / std::sqrt(-2 * std::log(options.blur_gauss_min));
  int const steps = static_cast<int>(reach / h) + 1;
  std::vector<Replica> replicas;
  for (int i = -steps; i <= steps; ++i) {
    for (int j = -steps; j <= steps; ++j) {
      double const radius = h * std::sqrt(i * i + j * j);
      if (radius == 0 || radius > reach) continue;
      double const weight =
          radius <= core ? 1 : std::exp(-std::pow((radius - core) / sigma, 2) / 2);
      if (weight >= 1e-3) replicas.push_back({i * h, j * h, weight});
    }
  }
  return replicas;
}

ModelOptions resolved(ModelOptions options, bool has_peaks) {
  auto const* const call = problem_call;
  bool const cylinders = options.model == Model::cylinder_zeppelin_ball;
  require<OptionError>(cylinders || !options.radii, call,
                       ": radii are for the model cylinder-zeppelin-ball");
  check_ranges(call, options);
  if (options.model == Model::scalar_map) {
    require<OptionError>(!options.demean, call, ": demean would leave nothing of a scalar map");
    options.d_perp.clear();
    return options;
  }
  options.d_par = options.d_par.value_or(cylinders ? 0.6e-3 : 1.7e-3);
  options.d_par_zeppelin = options.d_par_zeppelin.value_or(*options.d_par);
  options.d_iso = options.d_iso.value_or(std::vector{cylinders ? 2e-3 : 3e-3});
  for (auto const& list :
       {{*options.d_par, *options.d_par_zeppelin}, options.d_perp, *options.d_iso}) {
    for (double const d : list) {
      require<OptionError>(d >= 0 && d < 0.1, call, ": a diffusivity is ", d,
                           "; expected mm^2/s, such as 1.7e-3");
    }
  }
  require<OptionError>(
      has_peaks || options.d_perp.empty(), call,
      ": zeppelins need peaks; give peaks, or no d_perp for sticks and balls alone");
  if (!cylinders) return options;
  options.radii = options.radii.value_or(default_radii());
  require<OptionError>(!options.radii->empty() && *options.d_par > 0, call,
                       ": cylinders need at least one radius, and a d_par above 0");
  for (double const radius : *options.radii) {
    require<OptionError>(radius >= 1e-12 && radius < 1e-3, call, ": a radius is ", radius,
                         "; expected metres, such as 4e-6");
  }
  return options;
}

int max_iter_of(SolverOptions const& options) {
  return options.max_iter.value_or(options.solver == Solver::fista ? 100 : 5000);
}

SolverOptions resolved(SolverOptions options, bool has_parcellation) {
  auto const* const call = solver_call;
  check_ranges(call, options);
  require<OptionError>(!has_parcellation || options.groups.empty(), call,
                       ": give either groups or a parcellation");

  auto const needs = [&](bool given, char const* name, bool met, char const* what) {
    require<OptionError>(!given || met, call, ": ", name, " needs ", what);
  };
  Penalty const penalty =
      options.penalty.value_or(has_parcellation ? Penalty::group_lasso : Penalty::none);
  options.penalty = penalty;
  bool const penalised = penalty != Penalty::none;
  needs(!options.lambda.empty(), "lambda", penalised, "a penalty");
  needs(options.debias, "debias", penalised, "a penalty");
  needs(has_groups(penalty), "a group lasso", has_parcellation || !options.groups.empty(),
        "groups, or a parcellation");
  needs(!options.subgroups.empty(), "subgroups", has_groups(penalty), "a group lasso");
  needs(!options.group_weights.empty(), "group_weights", has_groups(penalty), "a group lasso");
  needs(options.lambda_lasso.has_value(), "lambda_lasso", penalty == Penalty::sparse_group_lasso,
        "the sparse group lasso");
  needs(!options.lasso_weights.empty(), "lasso_weights",
        penalised && penalty != Penalty::group_lasso, "the lasso or the sparse group lasso");
  needs(!options.iso_weights.empty(), "iso_weights", options.lambda_iso > 0, "lambda_iso");
  needs(options.noise_sigma.has_value(), "noise_sigma", options.noise != Noise::gaussian,
        "Rician noise");
  if (options.noise_sigma) options.noise = Noise::rician;
  needs(options.noise == Noise::rician, "Rician noise", options.solver == Solver::converged,
        "the converged solver");

  check_weights("lasso_weights", options.lasso_weights);
  check_weights("iso_weights", options.iso_weights);
  check_weights("group_weights", options.group_weights);
  require<DataError>(std::ranges::all_of(options.x0, [](double x) { return std::isfinite(x); }),
                     call, ": x0 has a number that is not finite");
  check_groups("groups", options.groups);
  check_groups("subgroups", options.subgroups);
  return options;
}

void check_lists(SolverOptions const& options, std::int64_t streamlines) {
  auto const check = [&](char const* name, auto const& list) {
    require<DataError>(list.empty() || std::ssize(list) == streamlines, solver_call, ": ", name,
                       " has ", list.size(), " items; expected one for each of the ", streamlines,
                       " streamlines");
  };
  check("lasso_weights", options.lasso_weights);
  check("groups", options.groups);
  check("subgroups", options.subgroups);
  if (!options.group_weights.empty()) {
    int const last = std::ranges::max(options.groups);
    require<DataError>(std::ssize(options.group_weights) > last, solver_call,
                       ": group_weights has ", options.group_weights.size(),
                       " items; expected one for each of the ", last + 1, " groups");
  }
  if (options.subgroups.empty()) return;
  std::vector<int> parent(std::ranges::max(options.subgroups) + 1, -1);
  for (std::int64_t i = 0; i < streamlines; ++i) {
    int& known = parent[options.subgroups[i]];
    require<DataError>(known < 0 || known == options.groups[i], solver_call, ": subgroup ",
                       options.subgroups[i], " lies in the groups ", known, " and ",
                       options.groups[i], "; expected one");
    known = options.groups[i];
  }
}

}  // namespace kernos::detail::commit

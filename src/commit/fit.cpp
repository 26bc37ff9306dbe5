// Fits a problem and turns each solution into streamline weights and maps. The solvers work on
// normalised columns of the kept streamlines. This file translates the options into that numbering,
// and the results back into the image's units and the tractogram's numbering.

#include <algorithm>
#include <numeric>
#include <utility>

#include "commit/problem.hpp"
#include "commit/sharing.hpp"
#include "commit/solvers.hpp"
#include "core/random.hpp"

namespace kernos::detail::commit {
namespace {

using Map = std::vector<float>;

template <class T, class Place>
std::vector<T> picked(std::vector<T> const& list, std::vector<Place> const& places) {
  std::vector<T> result;
  if (list.empty()) return result;
  result.reserve(places.size());
  for (Place const place : places) result.push_back(list[place]);
  return result;
}

template <class M>
SolverOptions renumbered(ProblemData<M> const& problem, SolverOptions options) {
  options = resolved(std::move(options), problem.groups.has_value());
  if (problem.groups) options.groups = problem.groups->of_streamline;
  check_lists(options, problem.streamlines);
  require<DataError>(
      options.iso_weights.empty() || std::ssize(options.iso_weights) == problem.grid_voxels,
      solver_call, ": iso_weights has ", options.iso_weights.size(),
      " items; expected one for each of the grid's ", problem.grid_voxels, " voxels");
  // A group stays in the results even if all its streamlines were dropped.
  if (has_groups(options.penalty) && options.group_weights.empty())
    options.group_weights.assign(std::ranges::max(options.groups) + 1, 1);
  options.groups = picked(options.groups, problem.kept);
  options.subgroups = picked(options.subgroups, problem.kept);
  options.lasso_weights = picked(options.lasso_weights, problem.kept);
  options.iso_weights = picked(options.iso_weights, problem.iso_voxels);
  return options;
}

/// Holds out a fifth of the samples, drawn by their place on the grid. The unweighted stay, as they
/// alone fix how much free water a voxel has.
template <class E>
Split<E> split_rows(E const& exec, ProblemOn<E> const& problem) {
  constexpr int parts = 5, least_held_out = 10;
  auto const* const name = "kernos::commit::split_rows";
  auto const samples = upload(exec, name, problem.samples);
  auto const voxels = problem.own_voxels;
  auto const confidence = problem.confidence;
  auto const training = allocate<float>(exec, name, problem.a->rows());
  auto const held_out = allocate<float>(exec, name, problem.a->rows());
  Index const n = length(samples);
  double const count = totals_of<1>(
      exec, problem.a->ranks(), name, length(training), KOKKOS_LAMBDA(Index i, Totals<1> & sum) {
        bool const may_go = n == 1 || samples(i % n).b > 0;
        bool const goes = may_go && below(philox(0, voxels(i / n), i % n).low, parts) == 0;
        float const weight = length(confidence) > 0 ? confidence(i) : 1;
        training(i) = goes ? 0 : weight;
        held_out(i) = goes ? weight : 0;
        sum[0] += held_out(i) > 0 ? 1 : 0;
      })[0];
  require<DataError>(count >= least_held_out, solver_call, ": only ", count,
                     " samples can be held out, too few to choose lambda; give one");
  return {training, held_out};
}

/// As the options state it. A fit that chooses its own lambda also follows what the scan shows; any
/// other solves the problem that its caller has set, as COMMIT does.
template <class E>
NoiseFloor<E> floor_of(E const& exec, ProblemOn<E> const& problem, SolverOptions const& options) {
  auto const& found = problem.noise;
  bool const is_found =
      found && found->has_floor && options.solver == Solver::converged && chooses_lambda(options);
  if (options.noise ? *options.noise == Noise::gaussian : !is_found) return {};
  if (!found) {
    throw OptionError(
        concat(solver_call, ": Rician noise needs a diffusion image, without demean"));
  }
  auto const sigma = options.noise_sigma ? options.noise_sigma : found->sigma;
  if (!sigma) {
    throw DataError(concat(solver_call,
                           ": the scan has too few voxels or volumes to show its "
                           "noise; give noise_sigma=SIGMA"));
  }
  return {exec, *sigma, problem.signal_divisor, problem.y};
}

/// Each item's coefficients, without the tables' normalisation, summed over the tables.
template <class E>
Vector<double, E> sum_over_tables(E const& exec, ProblemOn<E> const& problem, Kind kind,
                                  Vector<double, E> const& x) {
  auto const norms = upload(exec, "kernos::commit::table_norms", problem.table_norms[kind]);
  Index const first = problem.a->blocks[kind].first_column, items = problem.a->blocks[kind].items;
  auto const sums = allocate<double>(exec, "kernos::commit::coefficients", items);
  for_each(
      exec, "kernos::commit::sum_over_tables", items, KOKKOS_LAMBDA(Index i) {
        double sum = 0;
        for (Index table = 0; table < length(norms); ++table)
          sum += x(first + table * items + i) / norms(table);
        sums(i) = sum;
      });
  fence(exec, "kernos::commit::sum_over_tables");
  return sums;
}

/// map[voxel] = the sum of its entries' values, for the ranks that the lists cover.
template <class E>
void sum_by_voxel(E const& exec, EntryLists<typename E::memory_space> const& lists,
                  std::uint32_t const* voxel_of_rank, double const* values,
                  Vector<float, E> const& map) {
  for_each(
      exec, "kernos::commit::sum_by_voxel", length(lists.begin) - 1, KOKKOS_LAMBDA(Index rank) {
        double sum = 0;
        for (int e = lists.begin(rank); e < lists.begin(rank + 1); ++e)
          sum += values[lists.entries(e).slot];
        map(voxel_of_rank[rank]) = static_cast<float>(sum);
      });
}

/// Each voxel's sum of its items' values, which for streamlines are times their lengths.
template <class E>
Map map_of(E const& exec, OperatorOn<E> const& a, Kind kind, Vector<double, E> const& sums) {
  auto const map = allocate<float>(exec, "kernos::commit::map", a.voxels);
  if (kind != ic)
    sum_by_voxel(exec, a.blocks[kind].lists, a.voxel_of_rank.data(), sums.data(), map);
  double const* const ghosts =
      kind == ic ? import_ghosts<E, double>(exec, a, sums.data(), 1) : nullptr;
  for (std::size_t p = 0; kind == ic && p < a.parts.size(); ++p) {
    auto const& part = a.parts[p];
    sum_into_pairs<E, double>(exec, a, part, ghosts, a.pairs_in.data());
    sum_by_voxel(exec, part.pairs, a.voxel_of_rank.data() + part.first_rank, a.pairs_in.data(),
                 map);
  }
  return to_host(exec, map);
}

/// The length of all kept streamlines in each voxel, in mm.
template <class E>
Map track_density(E const& exec, ProblemOn<E> const& problem) {
  auto const& a = *problem.a;
  auto const factors = filled<double>(exec, "kernos::commit::norms", a.blocks[ic].items, 1);
  if (Interval const own = a.share.streamlines; length(problem.divisor) > 0)
    assign(exec, problem.divisor.data() + own.begin, own.size(), factors.data());
  return map_of(exec, a, ic, factors);
}

/// For each streamline kept, the least positive value of a map on its path, or infinity.
template <class E>
std::vector<double> least_on_paths(E const& exec, OperatorOn<E> const& a, Map const& given) {
  auto const map = upload(exec, "kernos::commit::map", given);
  auto const least = filled<double>(exec, "kernos::commit::least", a.ghost_columns, infinity);
  auto const of_pair = a.pairs_in;
  auto const voxel_of_rank = a.voxel_of_rank;
  for (auto const& part : a.parts) {
    for_each(
        exec, "kernos::commit::map_of_pairs", part.voxels, KOKKOS_LAMBDA(Index v) {
          double const value = map(voxel_of_rank(part.first_rank + v));
          for (int e = part.pairs.begin(v); e < part.pairs.begin(v + 1); ++e)
            of_pair(part.pairs.entries(e).slot) = value > 0 ? value : infinity;
        });
    for_each(
        exec, "kernos::commit::least_on_paths", length(part.streamline), KOKKOS_LAMBDA(Index row) {
          auto const& matrix = part.to_streamlines;
          double& own = least(part.streamline(row));
          for (int i = matrix.row_begin(row); i < matrix.row_begin(row + 1); ++i)
            own = min(own, of_pair(matrix.column(i)));
        });
  }
  auto own = to_host(exec, least);
  if (a.ranks().size() == 1) return own;
  std::vector<double> all(a.share.all_streamlines, infinity);
  for (std::size_t i = 0; i < own.size(); ++i) all[a.share.ghost_streamline[i]] = own[i];
  a.ranks().reduce(all.data(), std::ssize(all), Reduction::min);
  return all;
}

/// Adds fit_RMSE and fit_NRMSE with that suffix, and with those weights if there are any.
template <class E>
void add_error_maps(E const& exec, OperatorOn<E> const& a, Outcome<E> const& outcome,
                    Vector<float const, E> const& weights, std::string const& suffix,
                    std::map<std::string, Map>& maps) {
  auto const errors = allocate<double>(exec, "kernos::commit::squares", a.voxels);
  auto const y = outcome.y;
  run_sweep(exec, a,
            Sweep<double>{.x = outcome.x.data(),
                          .target = y.data(),
                          .confidence = weights.data(),
                          .squares = errors.data()});
  auto const rmse = allocate<float>(exec, "kernos::commit::map", a.voxels);
  auto const nrmse = allocate<float>(exec, "kernos::commit::map", a.voxels);
  auto const voxel_of_rank = a.voxel_of_rank;
  Index const samples = a.samples;
  for_each(
      exec, "kernos::commit::error_maps", a.voxels, KOKKOS_LAMBDA(Index rank) {
        Index const v = voxel_of_rank(rank);
        double count = 0, signal = 0;
        for (Index i = v * samples; i < (v + 1) * samples; ++i) {
          double const weight = length(weights) > 0 ? weights(i) : 1;
          count += weight;
          signal += weight * square<double>(y(i));
        }
        rmse(v) = static_cast<float>(count < 1e-12 ? 0 : std::sqrt(errors(rank) / count));
        nrmse(v) = static_cast<float>(signal < 1e-12 ? 0 : std::sqrt(errors(rank) / signal));
      });
  maps["fit_RMSE" + suffix] = to_host(exec, rmse);
  maps["fit_NRMSE" + suffix] = to_host(exec, nrmse);
}

template <class E>
Map estimated_signal(E const& exec, OperatorOn<E> const& a, Vector<double, E> const& x) {
  auto const narrow = allocate<float>(exec, "kernos::commit::x", length(x));
  auto const signal = allocate<float>(exec, "kernos::commit::estimate", a.rows());
  assign(exec, x.data(), length(x), narrow.data());
  run_sweep(exec, a, Sweep<float>{.x = narrow.data(), .signal = signal.data()});
  return to_host(exec, signal);
}

/// The share of the streamlines' signal that each lesion leaves.
Map lesion_scaling(Map const& streamlines, Map const& lesions) {
  Map scaling(lesions.size());
  for (std::size_t v = 0; v < lesions.size(); ++v) {
    if (lesions[v] > 0 && streamlines[v] > 0)
      scaling[v] = (streamlines[v] - lesions[v]) / streamlines[v];
  }
  return scaling;
}

void divide_by_sum(std::array<Map, 3>& maps) {
  for (std::size_t v = 0; v < maps[ic].size(); ++v) {
    double const sum = double{maps[ic][v]} + maps[ec][v] + maps[iso][v] + 1e-16;
    for (Map& map : maps) map[v] = static_cast<float>(map[v] / sum);
  }
}

/// Replaces each streamline's sum of coefficients by another statistic of them.
void take_statistic(Statistic statistic, Fit& fit) {
  if (statistic == Statistic::sum || statistic == Statistic::all) return;
  std::size_t const streamlines = fit.weights.size();
  std::vector<double> own(fit.coefficients.size() / streamlines);
  for (std::size_t i = 0; i < streamlines; ++i) {
    for (std::size_t table = 0; table < own.size(); ++table)
      own[table] = fit.coefficients[table * streamlines + i];
    std::ranges::sort(own);
    double const median = std::midpoint(own[(own.size() - 1) / 2], own[own.size() / 2]);
    fit.weights[i] = statistic == Statistic::mean ? fit.weights[i] / static_cast<double>(own.size())
                     : statistic == Statistic::min ? own.front()
                     : statistic == Statistic::max ? own.back()
                                                   : median;
  }
}

template <class E>
Fit describe(E const& exec, ProblemOn<E> const& problem, Outcome<E> const& outcome,
             MapOptions const& options) {
  Fit fit{outcome.solution, {}, {}, {}, {}, problem.voxel_volume, problem.groups};
  add_error_maps(exec, *problem.a, outcome, {}, "", fit.maps);
  if (problem.has_confidence)
    add_error_maps(exec, *problem.a, outcome, problem.confidence, "_adjusted", fit.maps);
  if (options.signal_estimated)
    fit.maps["fit_signal_estimated"] = estimated_signal(exec, *problem.a, outcome.x);
  std::array<Map, 3> compartments;
  for (Kind const kind : {ic, ec, iso})
    compartments[kind] =
        map_of(exec, *problem.a, kind, sum_over_tables(exec, problem, kind, outcome.x));
  fit.maps["track_density"] = track_density(exec, problem);
  auto scale = problem.scale;
  if (problem.has_lesions) {
    auto const& scaling = fit.maps["R_scaling_factor"] =
        lesion_scaling(compartments[ic], compartments[iso]);
    auto const least = least_on_paths(exec, *problem.a, scaling);
    for (std::size_t f = 0; f < scale.size(); ++f) scale[f] *= min(least[f], 1.0);
  }
  if (options.normalize_compartments) divide_by_sum(compartments);
  if (problem.has_lesions)
    fit.maps["compartment_LESION"] = std::exchange(compartments[iso], Map(problem.a->voxels));
  fit.maps["compartment_IC"] = std::move(compartments[ic]);
  fit.maps["compartment_EC"] = std::move(compartments[ec]);
  fit.maps["compartment_ISO"] = std::move(compartments[iso]);

  auto const& a = *problem.a;
  for (auto& [name, map] : fit.maps) {
    map = problem.voxels.whole(a.ranks(), std::move(map),
                               name == "fit_signal_estimated" ? a.samples : 1);
    a.ranks().broadcast(map);
  }

  fit.x = a.share.columns.whole(a.ranks(), to_host(exec, outcome.x));
  a.ranks().broadcast(fit.x);
  auto const& norms = problem.table_norms[ic];
  fit.weights.resize(problem.streamlines);
  fit.coefficients.resize(norms.size() * problem.streamlines);
  for (std::size_t table = 0; table < norms.size(); ++table) {
    double const* const x = &fit.x[table * scale.size()];
    for (std::size_t f = 0; f < scale.size(); ++f) {
      // Adding 0 turns -0 into 0.
      double const coefficient = x[f] / norms[table] * scale[f] + 0.0;
      fit.coefficients[table * problem.streamlines + problem.kept[f]] = coefficient;
      fit.weights[problem.kept[f]] += coefficient;
    }
  }
  take_statistic(options.statistic, fit);
  return fit;
}

}  // namespace

template <class E>
std::vector<Fit> fit(E const& exec, ProblemOn<E> const& problem, SolverOptions const& solver,
                     MapOptions const& maps) {
  Region const region("kernos::commit::Problem::fit");
  std::vector<Fit> fits;
  auto const options = renumbered(problem, solver);
  solve_stages<E>(exec, *problem.a, problem.y, problem.confidence, options,
                  chooses_lambda(options) ? split_rows(exec, problem) : Split<E>{},
                  floor_of(exec, problem, options), [&](Outcome<E> const& outcome) {
                    fits.push_back(describe(exec, problem, outcome, maps));
                  });
  return fits;
}

#define KERNOS_INSTANTIATE(E)                                                        \
  template std::vector<Fit> fit(E const&, ProblemOn<E> const&, SolverOptions const&, \
                                MapOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

// Fits a problem and turns each solution into streamline weights and maps. The solvers work on
// normalised columns of the kept streamlines. This file translates the options into that numbering,
// and the results back into the image's units and the tractogram's numbering.

#include <algorithm>
#include <numeric>
#include <utility>

#include "commit/problem.hpp"
#include "commit/sharing.hpp"
#include "commit/solvers.hpp"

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
  check_options(options);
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

template <class E>
Map compartment_map(E const& exec, ProblemOn<E> const& problem, Kind kind,
                    Vector<double, E> const& x) {
  auto const& a = *problem.a;
  auto const sums = sum_over_tables(exec, problem, kind, x);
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
  Fit fit{outcome.solution, {}, {}, {}};
  add_error_maps(exec, *problem.a, outcome, {}, "", fit.maps);
  if (problem.has_confidence)
    add_error_maps(exec, *problem.a, outcome, problem.confidence, "_adjusted", fit.maps);
  if (options.signal_estimated)
    fit.maps["fit_signal_estimated"] = estimated_signal(exec, *problem.a, outcome.x);
  std::array<Map, 3> compartments;
  for (Kind const kind : {ic, ec, iso})
    compartments[kind] = compartment_map(exec, problem, kind, outcome.x);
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
  solve_stages<E>(
      exec, *problem.a, problem.y, problem.confidence, renumbered(problem, solver),
      [&](Outcome<E> const& outcome) { fits.push_back(describe(exec, problem, outcome, maps)); });
  return fits;
}

#define KERNOS_INSTANTIATE(E)                                                        \
  template std::vector<Fit> fit(E const&, ProblemOn<E> const&, SolverOptions const&, \
                                MapOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit

#include "cli/jobs/commit/results.hpp"

#include <kernos/config.hpp>

#include "cli/jobs/commit/tables.hpp"
#include "io/base/parallel.hpp"
#include "io/tractography/tck.hpp"
#include "io/tractography/weights.hpp"

namespace kernos::cli::tractography {
namespace {

/// Values [voxel, volume] on the whole grid.
void write_map(io::PendingFile const& file, io::ImageHeader const& image,
               std::vector<std::uint32_t> const& voxels, std::vector<float> const& values) {
  auto const [x, y, z] = image.grid.size;
  std::int64_t const volumes = std::ssize(values) / std::ssize(voxels);
  io::Array whole(io::ScalarType::f32,
                  volumes == 1 ? io::Shape{z, y, x} : io::Shape{volumes, z, y, x});
  std::ranges::fill(whole.as<float>(), 0);
  for (std::int64_t v = 0; v < std::ssize(voxels); ++v) {
    for (std::int64_t s = 0; s < volumes; ++s)
      whole.as<float>()[s * x * y * z + voxels[v]] = values[v * volumes + s];
  }
  io::write_nifti(file, {image.grid, std::move(whole), image.placement});
}

void report(Run& run, Source const& source, commit::Solution const& solution, Score const& score) {
  auto const& trace = solution.debiased ? *solution.debiased : solution.trace;
  run.count("iterations", std::int64_t{trace.iterations()});
  run.count("products", trace.products);
  run.count("objective", solution.objective);
  run.count("converged", solution.converged());
  run.count("stop", trace.stop);
  run.count("rmse", score.rmse);
  run.count("streamlines_alive", score.streamlines_alive);
  if (score.groups_alive) run.count("groups_alive", *score.groups_alive);
  if (solution.lambda_max > 0) run.count("lambda_max", solution.lambda_max);
  bool const was_chosen = !solution.trials.empty();
  if (was_chosen) run.count("lambda_chosen", solution.lambda);
  run.summarise(concat(source.summary(), ", ", score.streamlines_alive, " with a weight",
                       was_chosen ? concat(" at lambda ", solution.lambda) : "", "; objective ",
                       solution.objective, " after ", trace.iterations(), " iterations",
                       trace.stop == "max_iter" ? ", the most allowed" : ""));
}

/// What the fit has decided about the scan.
void report_noise(Run& run, commit::Solution const& solution) {
  run.count("noise_sigma", solution.noise_sigma);
  if (solution.noise_sigma > 0) {
    run.progress().say(concat("kernos: the fit allows for the floor of Rician noise with sigma ",
                              solution.noise_sigma));
  }
  auto const note = [&](char const* key, char const* flag,
                        std::vector<std::int32_t> const& tables) {
    if (tables.empty()) return;
    run.count(key, std::vector<std::int64_t>(tables.begin(), tables.end()));
    for (int const table : tables) {
      run.progress().say(concat("kernos: diffusivity ", table + 1, " of ", flag,
                                " only fits noise, and is left out"));
    }
  };
  note("pruned_ec", "--d-perp", solution.pruned_ec);
  note("pruned_iso", "--d-iso", solution.pruned_iso);
}

void report_sweep(Run& run, Source const& source, std::vector<Score> const& scores) {
  std::vector<double> rmse, objective;
  std::vector<std::int64_t> streamlines, groups;
  for (auto const& score : scores) {
    rmse.push_back(score.rmse), objective.push_back(score.objective),
        streamlines.push_back(score.streamlines_alive);
    if (score.groups_alive) groups.push_back(*score.groups_alive);
    run.progress().say(concat(
        "kernos: lambda ", score.lambda, ": RMSE ", score.rmse, ", ", score.streamlines_alive,
        " streamlines", score.groups_alive ? concat(" and ", *score.groups_alive, " groups") : "",
        " alive"));
  }
  run.count("sweep_rmse", rmse);
  run.count("sweep_objective", objective);
  run.count("sweep_streamlines_alive", streamlines);
  if (!groups.empty()) run.count("sweep_groups_alive", groups);
  run.summarise(concat(source.summary(), "; ", scores.size(), " fits, listed in sweep.csv"));
}

}  // namespace

void Results::declare(Options& options) {
  options.table(maps);
  options.add("filtered_tractogram", filter_,
              "Also write the streamlines that have a weight, and their weights");
  options.add("min_weight", min_weight_, "Those are the ones whose weight is above this");
}

std::vector<std::string> Results::names_for(Source const& source, Solving const& solving,
                                            bool has_confidence, Notes& notes) const {
  std::vector<std::string> names{"streamline_weights.txt", "streamline_weights_mm2.txt",
                                 "convergence.csv"};
  auto const add_maps = [&](bool wanted, std::initializer_list<std::string> stems) {
    for (auto const& stem : stems) {
      if (wanted) names.push_back(stem + ".nii.gz");
    }
  };
  add_maps(true, {"compartment_IC", "compartment_EC", "compartment_ISO", "fit_RMSE", "fit_NRMSE",
                  "track_density"});
  add_maps(has_confidence, {"fit_RMSE_adjusted", "fit_NRMSE_adjusted"});
  add_maps(maps.signal_estimated, {"fit_signal_estimated"});
  add_maps(source.model == commit::Model::scalar_map && source.has_iso_mask(),
           {"compartment_LESION", "R_scaling_factor"});
  if (KERNOS_ENABLE_PNG) names.emplace_back("convergence.png");
  if (filter_) names.insert(names.end(), {"filtered.tck", "filtered_weights.txt"});
  if (runtime::chooses_lambda(solving.options)) names.emplace_back("lambda_path.csv");
  auto const& groups = solving.groups;
  if (!groups && source.parcellation.empty()) return names;
  names.emplace_back("group_sums.csv");
  if (!groups) names.emplace_back("assignments.txt");
  if (filter_) names.emplace_back("filtered_assignments.txt");
  if (groups && !groups->are_pairs) return names;
  if (groups && (groups->regions() > commit::most_regions || groups->regions() == 0)) {
    notes.warn(concat("the regions go up to ", groups->regions(),
                      ", so no connectome.csv is written; group_sums.csv has its sums"));
    return names;
  }
  names.insert(names.end(), {"connectome.csv", "connectome_mm2.csv"});
  if (KERNOS_ENABLE_PNG) names.emplace_back("connectome.png");
  return names;
}

void Results::claim(Run& run, Source const& source, Solving const& solving, bool has_confidence,
                    Notes& notes) {
  require<OptionError>(min_weight_ >= 0, "--min-weight is ", min_weight_, "; expected 0 or more");
  if (!filter_) notes.unused(run.options(), {"min_weight"}, "without --filtered-tractogram");
  auto const names = names_for(source, solving, has_confidence, notes);
  auto const& lambdas = solving.options.lambda;
  std::vector<io::Path> folders{folder};
  if (lambdas.size() > 1) {
    sweep_ = &run.output_in_folder(folder, "sweep.csv");
    folders.clear();
    for (double const lambda : lambdas)
      folders.push_back(io::Path(folder) / ("lambda_" + io::to_string(Value(lambda))));
  }
  for (auto const& own : folders) {
    auto& files = files_.emplace_back();
    for (auto const& name : names) files[name] = &run.output_in_folder(own, name);
  }
}

void Results::write_filtered(Files const& files, Source const& source,
                             std::vector<double> const& weights) const {
  auto const passes = [&](double weight) { return weight > min_weight_; };
  std::vector<double> passed;
  std::ranges::copy_if(weights, std::back_inserter(passed), passes);
  io::write_weights(files.at("filtered_weights.txt")->file(), passed);

  io::TckWriter writer(files.at("filtered.tck")->file(), std::ssize(passed));
  auto const reader = io::open_tractogram(source.tractogram);

  std::int64_t done = 0;
  for (io::Streamlines batch; reader->read(batch, 1 << 18); done += batch.size()) {
    if (done + batch.size() > std::ssize(weights)) break;
    detail::move_points(source.points_to_world(), std::span(batch.points));
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      if (passes(weights[done + i])) writer.append(batch.points_of(i));
    }
  }
  io::require_in(source.tractogram, done == std::ssize(weights), "has changed during the fit");
  writer.finish();
}

std::int64_t Results::write_by_group(Files const& files, commit::Groups const& groups,
                                     commit::Fit const& fit) const {
  auto const write = [&](std::string const& name, auto const& writer, auto const&... content) {
    if (files.contains(name)) writer(files.at(name)->file(), groups, content...);
  };
  auto const sums = sum_by_group(groups, fit.weights);
  write("group_sums.csv", write_group_sums, sums, fit.solution.group_weights);
  write("connectome.csv", io::write_connectome, sums, 1.0);
  write("connectome_mm2.csv", io::write_connectome, sums, fit.voxel_volume);
  write("connectome.png", io::draw_connectome, sums);
  write("assignments.txt", io::write_groups, groups.of_streamline);
  std::vector<std::int32_t> passed;
  for (std::size_t i = 0; filter_ && i < fit.weights.size(); ++i) {
    if (fit.weights[i] > min_weight_) passed.push_back(groups.of_streamline[i]);
  }
  write("filtered_assignments.txt", io::write_groups, passed);
  return std::ssize(sums.alive) - std::ranges::count(sums.alive, 0);
}

void Results::write(Run& run, Source const& source, Solving const& solving,
                    io::ImageHeader const& image, std::vector<std::uint32_t> const& voxels,
                    std::vector<commit::Fit> const& fits) const {
  std::vector<Score> scores;
  for (std::size_t i = 0; i < fits.size(); ++i) {
    commit::Fit const& fit = fits[i];
    auto const& files = files_[i];
    auto const file = [&](std::string const& name) -> io::PendingFile const& {
      return files.at(name)->file();
    };
    auto const& weights = fit.weights;
    auto listed = maps.statistic == commit::Statistic::all ? fit.coefficients : weights;
    io::write_weights(file("streamline_weights.txt"), listed);
    for (double& weight : listed) weight *= fit.voxel_volume;
    io::write_weights(file("streamline_weights_mm2.txt"), listed);
    io::in_parallel(std::ssize(fit.maps), run.file_threads(), [&](std::int64_t m) {
      auto const& [name, values] = *std::next(fit.maps.begin(), m);
      write_map(file(name + ".nii.gz"), image, voxels, values);
    });
    write_convergence(file("convergence.csv"), fit.solution);
    if (files.contains("convergence.png")) draw_convergence(file("convergence.png"), fit.solution);
    if (filter_) write_filtered(files, source, weights);

    auto& score = scores.emplace_back(score_of(fit));
    if (auto const& groups = solving.groups ? solving.groups : fit.groups)
      score.groups_alive = write_by_group(files, *groups, fit);
    if (!fit.solution.trials.empty()) write_trials(file("lambda_path.csv"), fit.solution.trials);
    if (!fit.solution.converged() && solving.options.solver == commit::Solver::converged)
      run.progress().warn("a solve has stopped short of the optimum; allow more with --max-iter");
  }
  report_noise(run, fits.back().solution);
  report(run, source, fits.back().solution, scores.back());
  if (sweep_ == nullptr) return;
  write_sweep(sweep_->file(), scores);
  report_sweep(run, source, scores);
}

}  // namespace kernos::cli::tractography

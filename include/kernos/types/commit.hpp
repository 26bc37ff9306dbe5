#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <kernos/detail/option.hpp>
#include <kernos/types/commit_inputs.hpp>

namespace kernos::commit {

/// How streamlines and peaks become segments and entries. Lengths are in mm.
struct DictionaryOptions {
  KERNOS_OPTION(double, fiber_shift, 0.5,
                "Voxels added to each point's voxel coordinates; 0.5 is right in world space");
  KERNOS_OPTION(double, min_seg_len, 1e-3, "Drop pieces no longer than this, in mm", .least = 0);
  KERNOS_OPTION(double, min_fiber_len, 0,
                "Keep only streamlines longer than this inside the mask, in mm", .least = 0);
  KERNOS_OPTION(double, max_fiber_len, 250, "Keep only those shorter than this", .least = 0,
                .most = detail::unlimited);
  KERNOS_OPTION(bool, do_intersect, true, "Cut the steps at the voxels' faces");
  KERNOS_OPTION(double, blur_core_extent, 0, "Replicate each streamline within this radius, in mm",
                .least = 0);
  KERNOS_OPTION(double, blur_gauss_extent, 0,
                "Replicate it with falling weights for this much further", .least = 0);
  KERNOS_OPTION(double, blur_spacing, 0.25, "The distance between replicas", .least = 1e-6);
  KERNOS_OPTION(double, blur_gauss_min, 0.1, "The weight of the outermost replicas", .least = 1e-6,
                .most = 0.999);
  KERNOS_OPTION(std::vector<double>, directions, {},
                "The x, y and z of each direction to round to (default: a generated table)",
                .checked = false);
  KERNOS_OPTION(int, ndirs, 500, "The size of the generated table", .least = 1, .most = 65536);
  KERNOS_OPTION(double, vf_thr, 0.1, "A peak counts from this share of its voxel's largest",
                .least = 0, .most = 1);
  KERNOS_OPTION(bool, peaks_use_affine, false,
                "The peaks are in world space, as MRtrix3's are, and not along the image's axes");
  KERNOS_OPTION(AxisFlags, flip_peaks, {}, "Negate the peaks' x, y or z: 1,0,0 is x");
  KERNOS_OPTION(bool, peaks_use_axes, false,
                "The peaks are along the image's axes, even in a .mif file");
  KERNOS_OPTION(AxisOrder, peak_order, AxisOrder::xyz,
                "Exchange the peaks' components, before any flip", .choices = axis_orders);
  KERNOS_OPTION(bool, check_overlap, true,
                "Refuse streamlines that lie mostly outside the mask, or miss the parcellation");
  KERNOS_OPTION(double, assignment_radius, 4,
                "An end belongs to the nearest region within this many mm; 0 is its own voxel",
                .least = 0, .most = 20);
};

/// The compartments whose signals are fitted.
enum class Model { stick_zeppelin_ball, cylinder_zeppelin_ball, scalar_map };

/// The compartments and the signal.
struct ModelOptions {
  KERNOS_OPTION(Model, model, Model::stick_zeppelin_ball, "The compartments",
                .choices = "stick-zeppelin-ball|cylinder-zeppelin-ball|scalar-map");
  KERNOS_OPTION(std::optional<double>, d_par, {},
                "The diffusivity along sticks, in mm^2/s (default: 1.7e-3; for cylinders 0.6e-3)");
  KERNOS_OPTION(std::optional<double>, d_par_zeppelin, {},
                "The diffusivity along zeppelins (default: d_par)");
  KERNOS_OPTION(std::vector<double>, d_perp, (std::vector{1.19e-3, 0.85e-3, 0.51e-3, 0.17e-3}),
                "The diffusivity across each zeppelin, or none");
  KERNOS_OPTION(std::optional<std::vector<double>>, d_iso, {},
                "The diffusivity of each ball, or none (default: 3e-3; with cylinders 2e-3)");
  KERNOS_OPTION(std::optional<std::vector<double>>, radii, {},
                "Of each cylinder, in metres (default: 1e-8, and 20 from 5e-7 to 8e-6)");
  KERNOS_OPTION(std::optional<double>, b0_thr, {},
                "Volumes with b up to this are unweighted (default: the lowest shell, up to 100)",
                .least = 0);
  KERNOS_OPTION(bool, normalize_signal, true,
                "Divide each voxel by the mean of its unweighted volumes");
  KERNOS_OPTION(double, b0_min_signal, 0,
                "A voxel is bad if that mean is up to this share of the average", .least = 0);
  KERNOS_OPTION(bool, merge_b0, false,
                "Average the unweighted volumes into one, which comes first");
  KERNOS_OPTION(bool, demean, false, "Subtract the mean from each voxel and each response");
  KERNOS_OPTION(std::optional<double>, replace_bad_voxels, {},
                "The value for NaN and infinity in the image", .least = -1e38, .most = 1e38);
  KERNOS_OPTION(bool, normalize_columns, true, "Scale the operator's columns as COMMIT does");
  KERNOS_OPTION(bool, fit_whole_mask, false,
                "Also fit the mask's voxels that no streamline crosses");
  KERNOS_OPTION(bool, rescale_confidence, false,
                "Rescale the confidence to [0, 1] over the fitted voxels");
  KERNOS_OPTION(std::vector<std::int32_t>, exclude_volumes, {},
                "Leave out these volumes, counting from 0", .least = 0);
  KERNOS_OPTION(bool, skip_bad_voxels, true, "Leave out the voxels that have no usable signal");
  KERNOS_OPTION(bool, check_gradients, true,
                "Refuse gradients that fit the streamlines clearly better when read another way");
  KERNOS_OPTION(bool, check_peaks, true, "Refuse peaks that fit clearly better in the same way");
};

/// `fista` takes COMMIT's very steps; `converged` is a quasi-Newton method that finds the optimum.
enum class Solver { fista, converged };
/// The penalty on the streamlines' weights.
enum class Penalty { none, lasso, group_lasso, sparse_group_lasso };
/// The solvers' vectors and sums are double. `mixed` multiplies a small change of x in float, and
/// x itself in double after a large change and at the iterations 1, 4, 16, 64 and so on.
enum class Precision { mixed, float64 };
/// A magnitude image has Rician noise, which lifts a weak signal onto a floor.
enum class Noise { gaussian, rician };

/// The course of one solve.
struct Trace {
  std::vector<double> objective = {},  ///< The objective after each iteration.
      step = {};                       ///< The step of each iteration.
  std::int64_t products = 0;           ///< The products with A and with its transpose.
  /// The option that ended it; "precision" if rounding hides every way down, and "no_change" if
  /// FISTA has stalled. Empty while it runs.
  std::string stop = {};

  /// Returns the number of iterations.
  int iterations() const { return static_cast<int>(objective.size()); }
  /// Whether it has reached the optimum, which none of FISTA's tests shows.
  bool converged() const { return stop == "tol_grad" || stop == "precision"; }
};

/// A solve, whole or begun: enough to go on with the same result. Only the solver reads `numbers`
/// and `vectors`.
struct SolverState {
  Trace trace = {};                               ///< Its course so far.
  std::vector<double> numbers = {};               ///< The solver's scalars.
  std::vector<std::vector<double>> vectors = {};  ///< The solver's vectors.
};

/// What SolverOptions::progress is told.
struct Progress {
  int solve;         ///< From 0; the noise floor, adaptive weights and lambdas each take some.
  int iteration;     ///< The iteration within that solve.
  double objective;  ///< The objective after it.
  /// Copies the solves so far to the host. Valid during the callback.
  std::function<std::vector<SolverState>()> state;
};

/// The solver and its penalties. A lambda is a fraction of the least that zeroes its whole block.
struct SolverOptions {
  KERNOS_OPTION(Solver, solver, Solver::converged,
                "COMMIT's own iteration, which stops early, or one that finds the optimum",
                .choices = "fista|converged");
  KERNOS_OPTION(Precision, precision, Precision::float64,
                "mixed is faster; fista then agrees between machines to 1e-7 instead of 1e-10",
                .choices = "mixed|float64");
  KERNOS_OPTION(std::optional<int>, max_iter, {},
                "Stop after this many iterations (default: 100 for fista, else 5000)", .least = 1);
  KERNOS_OPTION(double, tol_fun, 1e-3,
                "fista: stop when the objective changes by less than this share", .least = 0);
  KERNOS_OPTION(double, tol_x, 1e-6,
                "fista: stop when the coefficients change by less than this share", .least = 0);
  KERNOS_OPTION(double, tol_grad, 1e-6,
                "converged: stop when the projected gradient is this share of the gradient at 0",
                .least = 0);
  KERNOS_OPTION(bool, negative_ic, false, "Let the streamlines' weights be negative");
  KERNOS_OPTION(bool, negative_ec, false, "Let the zeppelins' weights be negative");
  KERNOS_OPTION(bool, negative_iso, false, "Let the balls' weights be negative");

  KERNOS_OPTION(std::optional<Penalty>, penalty, {},
                "On the streamlines (default: with a parcellation group-lasso, which is COMMIT2)",
                .choices = "none|lasso|group-lasso|sparse-group-lasso");
  KERNOS_OPTION(std::vector<double>, lambda, {},
                "Its strength, up to 1, where every weight is 0; a list gives a fit for each "
                "(default: auto, which chooses it from held-out signal, and debiases)",
                .least = 0, .most = 1);
  KERNOS_OPTION(std::optional<double>, lambda_lasso, {},
                "The strength of the sparse group lasso's lasso term (default: lambda)", .least = 0,
                .most = 1);
  KERNOS_OPTION(double, lambda_ec, 0, "The strength of a lasso on the zeppelins", .least = 0,
                .most = 1);
  KERNOS_OPTION(double, lambda_iso, 0, "The strength of a lasso on the balls", .least = 0,
                .most = 1);
  KERNOS_OPTION(std::vector<double>, lasso_weights, {}, "A factor of the lasso for each streamline",
                .checked = false);
  /// Operator::solve takes one for each ISO entry.
  KERNOS_OPTION(std::vector<double>, iso_weights, {},
                "A factor of lambda_iso for each voxel of the grid", .checked = false);
  KERNOS_OPTION(std::vector<std::int32_t>, groups, {}, "Each streamline's group, from 0");
  KERNOS_OPTION(std::vector<std::int32_t>, subgroups, {},
                "Each streamline's part of its group; both levels are penalised");
  KERNOS_OPTION(std::vector<double>, group_weights, {}, "A further factor for each group",
                .checked = false);
  KERNOS_OPTION(bool, cardinality, true, "Weigh each group by the root of its size");
  KERNOS_OPTION(bool, adaptive, true,
                "Divide each group's weight by its norm in a first fit without penalty");
  KERNOS_OPTION(bool, debias, false, "Fit the surviving streamlines again, without penalty");
  KERNOS_OPTION(std::optional<Noise>, noise, {},
                "rician corrects a magnitude image for its noise floor, and gaussian does not "
                "(default: as the scan shows if lambda is chosen, and otherwise gaussian)",
                .choices = "gaussian|rician");
  KERNOS_OPTION(std::optional<double>, noise_sigma, {},
                "The sigma of Rician noise, in the image's units (default: estimated)",
                .least = 1e-30, .most = 1e30);
  KERNOS_OPTION(bool, prune_compartments, true,
                "Leave out a zeppelin or ball that only fits noise, when lambda is chosen");

  /// Is called after each iteration but a solve's last.
  std::function<void(Progress const&)> progress = {};
  std::vector<SolverState> resume = {};  ///< What Progress::state gave, to go on from there.
  /// Where to start, in the operator's columns, as Fit::x has them.
  std::vector<double> x0 = {};
};

/// A lambda that was tried, and the error of its debiased fit in the signal that was held out.
struct Trial {
  double lambda = 0,                   ///< The lambda.
      rmse = 0;                        ///< The root of the mean square error.
  std::int64_t streamlines_alive = 0;  ///< The streamlines whose weight is not 0.
};

/// The outcome for one lambda.
struct Solution {
  double objective = 0;                    ///< The last solve's objective, with its penalty.
  double lambda = 0,                       ///< The fraction.
      lambda_max = 0;                      ///< What it is a fraction of.
  std::vector<double> group_weights = {};  ///< The weights as used, with all their factors.
  std::optional<Trace> unpenalised = {};   ///< The fit behind adaptive weights.
  Trace trace = {};                        ///< The main solve.
  std::optional<Trace> debiased = {};      ///< The fit of the survivors without penalty.
  std::vector<Trial> trials = {};  ///< If lambda was chosen, those tried, from the greatest.
  double noise_sigma = 0;          ///< The sigma of the noise floor that the fit allowed for, or 0.
  /// The zeppelins that only fitted noise and were left out, as indices into d_perp.
  std::vector<std::int32_t> pruned_ec = {};
  /// The same for the balls, as indices into d_iso.
  std::vector<std::int32_t> pruned_iso = {};

  /// Whether each of its solves has reached its optimum.
  bool converged() const {
    return trace.converged() && (!unpenalised || unpenalised->converged()) &&
           (!debiased || debiased->converged());
  }
};

/// How a streamline's coefficients make its weight. `all` gives the sum too, and the command then
/// writes the coefficients in place of the weights.
enum class Statistic { sum, mean, median, min, max, all };

/// Which maps a Fit has, and how its weights are made.
struct MapOptions {
  KERNOS_OPTION(bool, normalize_compartments, false, "Divide the compartments' maps by their sum");
  KERNOS_OPTION(bool, signal_estimated, false,
                "Also give the fitted signal, as the map fit_signal_estimated");
  KERNOS_OPTION(Statistic, statistic, Statistic::sum,
                "How a streamline's cylinders make its weight",
                .choices = "sum|mean|median|min|max|all");
};

/// A solution in the image's units.
struct Fit {
  Solution solution;                 ///< How the solver fared.
  std::vector<double> weights;       ///< One for each streamline added; 0 if it was dropped.
  std::vector<double> coefficients;  ///< [table, streamline]: what the weights are made of
  /// The maps by COMMIT's names, with a value for each of Problem::voxels().
  std::map<std::string, std::vector<float>> maps;
  std::vector<double> x = {};         ///< In the columns of Problem::matrix().
  double voxel_volume = 1;            ///< In mm^3; a weight times this is a cross-section in mm^2.
  std::optional<Groups> groups = {};  ///< The groups from the dictionary's parcellation.
};

}  // namespace kernos::commit

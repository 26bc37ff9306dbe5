#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kernos::commit {

/// How streamlines and peaks become segments and entries. Lengths are in mm.
struct DictionaryOptions {
  /// In voxels, added to each point's voxel coordinates. 0.5 is right for points in world space.
  double fiber_shift = 0.5;
  double min_seg_len = 1e-3;  ///< pieces no longer than this are dropped
  /// A streamline is kept if its length inside the mask lies strictly between these.
  double min_fiber_len = 0, max_fiber_len = 250;
  bool do_intersect = true;  ///< cut the steps at the voxels' faces
  /// Replicas, `blur_spacing` apart, weigh 1 within the core and fall to `blur_gauss_min` over the
  /// Gaussian extent beyond it.
  double blur_core_extent = 0, blur_gauss_extent = 0, blur_spacing = 0.25, blur_gauss_min = 0.1;
  /// The x, y and z of each direction to round to. If empty, `ndirs` are generated.
  std::vector<double> directions = {};
  int ndirs = 500;
  double vf_thr = 0.1;            ///< a peak counts from this share of its voxel's largest
  bool peaks_use_affine = false;  ///< the peaks are in world space, not along the image's axes
  std::array<bool, 3> flip_peaks = {};
};

enum class Model { stick_zeppelin_ball, cylinder_zeppelin_ball, scalar_map };

/// The compartments and the signal. Diffusivities are in mm^2/s.
struct ModelOptions {
  Model model = Model::stick_zeppelin_ball;
  std::optional<double> d_par = {};           ///< 1.7e-3 for sticks, and 0.6e-3 for cylinders
  std::optional<double> d_par_zeppelin = {};  ///< d_par
  std::vector<double> d_perp = {1.19e-3, 0.85e-3, 0.51e-3, 0.17e-3};  ///< a zeppelin each
  /// A ball each: 3e-3 with sticks, and 2e-3 with cylinders.
  std::optional<std::vector<double>> d_iso = {};
  /// A cylinder each, in metres: 0.01 um, and 20 from 0.5 to 8 um.
  std::optional<std::vector<double>> radii = {};
  double b0_thr = 0;             ///< volumes with b up to this are unweighted
  bool normalize_signal = true;  ///< divide each voxel by the mean of its unweighted volumes
  double b0_min_signal = 0;      ///< voxels up to this share of the average such mean become 0
  bool merge_b0 = false;         ///< average the unweighted volumes into one, which comes first
  bool demean = false;           ///< subtract the mean from each voxel and each response
  std::optional<double> replace_bad_voxels = {};  ///< stands for NaN and infinity in the image
  bool normalize_columns = true;                  ///< scale the operator as COMMIT does
  bool fit_whole_mask = false;      ///< also fit the mask's voxels that no streamline crosses
  bool rescale_confidence = false;  ///< to [0, 1] over the fitted voxels
};

/// `fista` takes COMMIT's very steps; `converged` is a quasi-Newton method that finds the optimum.
enum class Solver { fista, converged };
enum class Penalty { none, lasso, group_lasso, sparse_group_lasso };
/// The solvers' vectors and sums are double. `mixed` multiplies a small change of x in float, and
/// x itself in double after a large change and at the iterations 1, 4, 16, 64 and so on.
enum class Precision { mixed, float64 };

/// The course of one solve.
struct Trace {
  std::vector<double> objective = {}, step = {};  ///< after each iteration
  std::int64_t products = 0;                      ///< with A and with its transpose
  std::string stop = {};  ///< the option that ended it, or "precision"; empty while it runs

  int iterations() const { return static_cast<int>(objective.size()); }
  bool converged() const { return stop != "max_iter"; }
};

/// A solve, whole or begun: enough to go on with the same result. Only the solver reads `numbers`
/// and `vectors`.
struct SolverState {
  Trace trace = {};
  std::vector<double> numbers = {};
  std::vector<std::vector<double>> vectors = {};
};

struct Progress {
  int solve;  ///< from 0; adaptive weights, each lambda and each debiasing take one
  int iteration;
  double objective;
  /// Copies the solves so far to the host. Valid during the callback.
  std::function<std::vector<SolverState>()> state;
};

/// Each lambda is a fraction of the least that would zero its whole block.
struct SolverOptions {
  Solver solver = Solver::fista;
  Precision precision = Precision::float64;
  std::optional<int> max_iter = {};     ///< 100 for fista, and 5000 for converged
  double tol_fun = 1e-3, tol_x = 1e-6;  ///< fista: on the relative changes of the objective and x
  double tol_grad = 1e-6;  ///< converged: on the projected gradient, over the gradient at 0
  bool negative_ic = false, negative_ec = false, negative_iso = false;  ///< lift x >= 0

  Penalty penalty = Penalty::none;          ///< on the streamlines
  std::vector<double> lambda = {};          ///< a fit for each
  std::optional<double> lambda_lasso = {};  ///< the sparse group lasso's other term: lambda
  double lambda_ec = 0, lambda_iso = 0;     ///< lassos on the other blocks
  std::vector<double> lasso_weights = {};   ///< for each streamline
  std::vector<double> iso_weights = {};     ///< for each ISO entry; in Problem::fit, each voxel
  /// Each streamline's group, from 0, and perhaps its subgroup; a subgroup lies within one group.
  std::vector<std::int32_t> groups = {}, subgroups = {};
  std::vector<double> group_weights = {};  ///< a further factor for each group
  bool cardinality = true;                 ///< weigh a group by the root of its size
  bool adaptive = true;                    ///< and divide by its norm in a fit without penalty
  bool debias = false;                     ///< fit the surviving streamlines again, without penalty

  std::function<void(Progress const&)> progress = {};  ///< after each iteration but a solve's last
  std::vector<SolverState> resume = {};
};

/// The outcome for one lambda.
struct Solution {
  double objective = 0;                    ///< of the last solve, with its penalty
  double lambda = 0, lambda_max = 0;       ///< the fraction, and what it is a fraction of
  std::vector<double> group_weights = {};  ///< as used, with all their factors
  std::optional<Trace> unpenalised = {};   ///< the fit behind adaptive weights
  Trace trace = {};
  std::optional<Trace> debiased = {};
};

struct MapOptions {
  bool normalize_compartments = false;  ///< divide the compartments' maps by their sum
  bool signal_estimated = false;        ///< add fit_signal_estimated, [voxel, sample]
};

/// A solution in the image's units.
struct Fit {
  Solution solution;
  std::vector<double> weights;       ///< for each streamline added; 0 if it was dropped
  std::vector<double> coefficients;  ///< [table, streamline]: what the weights are the sums of
  /// By COMMIT's names, with a value for each of Problem::voxels().
  std::map<std::string, std::vector<float>> maps;
};

}  // namespace kernos::commit

namespace kernos::detail::commit {
using namespace kernos::commit;
}

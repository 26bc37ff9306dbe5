// Brings gradients into the frame of the image's axes, in which the segments' directions lie.

#include <kernos/types/commit_inputs.hpp>

#include "core/affine.hpp"
#include "core/options.hpp"

namespace kernos::commit {
namespace {

using detail::require;

constexpr char const* call = "kernos::commit::scheme_on";

/// To a multiple of one step, with halves to even, or to the nearest of several shells.
double rounded(double b, std::vector<double> const& steps) {
  if (steps.empty() || !std::isfinite(b)) return b;
  if (steps.size() == 1) return std::nearbyint(b / steps[0]) * steps[0];
  return std::ranges::min(steps, {}, [&](double shell) { return std::abs(shell - b); });
}

}  // namespace

Scheme scheme_on(ImageGrid const& grid, Scheme given, GradientOptions const& options) {
  detail::check_ranges(call, options);
  require<OptionError>(options.b_step != std::vector{0.0}, call,
                       ": b_step is 0; expected a step above 0, or a list of shells");
  require<DataError>(
      (given.columns == 4 || given.columns == 7) && given.rows.size() % given.columns == 0, call,
      ": the scheme has ", given.rows.size(), " numbers in ", given.columns,
      " columns; expected rows of 4 or 7");
  require<OptionError>(options.b_step.empty() || given.columns == 4, call,
                       ": b_step cannot round a scheme of 7 columns");
  for (std::int64_t i = 0; i < given.volumes(); ++i) {
    double* const row = &given.rows[i * given.columns];
    std::array const world{row[0], row[1], row[2]};
    for (int d = 0; d < 3; ++d) {
      auto const axis = detail::axis_of(grid.affine, d);
      if (options.gradients_use_affine)
        row[d] = axis[0] * world[0] + axis[1] * world[1] + axis[2] * world[2];
      if (options.flip_gradients[d]) row[d] = -row[d];
    }
    row[3] = rounded(row[3], options.b_step);
  }
  return given;
}

Scheme scheme_on(ImageGrid const& grid, std::vector<double> const& bvals,
                 std::vector<double> const& bvecs, GradientOptions const& options) {
  require<OptionError>(
      !options.gradients_use_affine, call,
      ": gradients_use_affine is for a scheme; FSL's bvecs are never in world space");
  require<DataError>(bvecs.size() == 3 * bvals.size(), call, ": bvecs has ", bvecs.size(),
                     " numbers; expected three for each of the ", bvals.size(), " b-values");
  double const sign = detail::determinant(grid.affine) > 0 ? -1 : 1;
  Scheme scheme;
  for (std::size_t i = 0; i < bvals.size(); ++i)
    scheme.rows.insert(scheme.rows.end(),
                       {sign * bvecs[3 * i], bvecs[3 * i + 1], bvecs[3 * i + 2], bvals[i]});
  return scheme_on(grid, std::move(scheme), options);
}

}  // namespace kernos::commit

#pragma once

// Gradient schemes and groups of streamlines, from the forms in which the field's tools give them.
// All of it runs on the host, and throws OptionError or DataError.

#include <array>
#include <cstdint>
#include <vector>

#include <kernos/detail/option.hpp>
#include <kernos/types/image_grid.hpp>

namespace kernos::commit {

/// What Scan::scheme takes: a row of 4 or 7 numbers for each volume.
struct Scheme {
  std::vector<double> rows;
  int columns = 4;

  std::int64_t volumes() const { return std::ssize(rows) / columns; }
};

struct GradientOptions {
  KERNOS_OPTION(bool, gradients_use_affine, false,
                "The scheme's gradients are in world space, as MRtrix3's are");
  KERNOS_OPTION(AxisFlags, flip_gradients, {}, "Negate the gradients' x, y or z: 1,0,0 is x");
  KERNOS_OPTION(std::vector<double>, b_step, {},
                "Round each b to a multiple of this, or to the nearest of a list", .least = 0);
};

/// A scheme with its gradients along the image's axes.
Scheme scheme_on(ImageGrid const& grid, Scheme given, GradientOptions const& options = {});

/// The same from FSL's b-values and gradients [volume, 3]. By FSL's rule, x is negated if the
/// affine has a positive determinant.
Scheme scheme_on(ImageGrid const& grid, std::vector<double> const& bvals,
                 std::vector<double> const& bvecs, GradientOptions const& options = {});

/// Streamlines' groups: each has a label, or the two regions that tck2connectome assigns.
struct Groups {
  bool are_pairs = false;
  /// Of each group, rising: its label and 0, or its lesser and its greater region.
  std::vector<std::array<std::int64_t, 2>> labels;
  std::vector<std::int32_t> of_streamline;  ///< a place in `labels`, as SolverOptions::groups takes

  /// The greatest region.
  std::int64_t regions() const;
};

/// `labels` has one whole number for each streamline, or with `are_pairs` two of 0 or more.
Groups number_groups(std::vector<double> const& labels, bool are_pairs);

/// What SolverOptions::subgroups takes, where the numbers of `fine` may come again in other groups.
std::vector<std::int32_t> number_subgroups(Groups const& coarse, Groups const& fine);

/// For each group.
struct GroupSums {
  std::vector<std::int64_t> streamlines, alive;  ///< all, and those whose weight is not 0
  std::vector<double> weight;
};

GroupSums sum_by_group(Groups const& groups, std::vector<double> const& weights);

/// A matrix of more regions would be almost all zeros, as with FreeSurfer's own numbers.
inline constexpr std::int64_t most_regions = 4096;

/// The symmetric matrix of the summed weights between the regions from 1, as tck2connectome has it.
/// The groups must be pairs, of at most `most_regions` regions.
std::vector<double> connectome(Groups const& groups, GroupSums const& sums);

}  // namespace kernos::commit

namespace kernos::detail::commit {
using namespace kernos::commit;
}

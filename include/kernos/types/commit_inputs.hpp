#pragma once

/// \file
/// Converts gradient schemes, images and groups of streamlines from the forms that the field's
/// tools give. All of it runs on the host, and throws OptionError for bad options and DataError for
/// wrong shapes or values.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <kernos/detail/option.hpp>
#include <kernos/types/image_grid.hpp>

namespace kernos::commit {

/// What a direction's x, y and z lie along: the image's axes, those with x negated if the affine
/// has a positive determinant, or the world's.
enum class Frame { axes, fsl, world };
/// Which of a direction's components become x, y and z.
enum class AxisOrder { xyz, xzy, yxz, yzx, zxy, zyx };
/// The names of the values of AxisOrder, in their order.
inline constexpr char const* axis_orders = "xyz|xzy|yxz|yzx|zxy|zyx";

/// How directions were brought onto an image's axes. A check that finds a better way needs it to
/// name the options.
struct Reading {
  Frame stated = Frame::axes,        ///< The frame that their file states.
      frame = Frame::axes;           ///< The frame that they were taken to be in.
  AxisOrder order = AxisOrder::xyz;  ///< How their components were exchanged.
  AxisFlags flips = {};              ///< Which were then negated.
};

/// What Scan::scheme takes: a row of 4 or 7 numbers for each volume.
struct Scheme {
  std::vector<double> rows;   ///< [volumes, columns]
  int columns = 4;            ///< 4 or 7.
  Frame frame = Frame::axes;  ///< The frame of the rows.
  Reading reading = {};       ///< What scheme_on() has done to them.

  /// Returns the number of rows.
  std::int64_t volumes() const { return std::ssize(rows) / columns; }
};

/// Whether to multiply b by the squared length of a gradient that is no unit vector.
enum class BScaling { refuse, yes, no };

/// How to read the gradients of a scheme.
struct GradientOptions {
  KERNOS_OPTION(bool, gradients_use_affine, false,
                "The gradients are in world space, whatever their file's kind says");
  KERNOS_OPTION(AxisFlags, flip_gradients, {}, "Negate the gradients' x, y or z: 1,0,0 is x");
  KERNOS_OPTION(std::vector<double>, b_step, {},
                "Round each b to a multiple of this, or to the nearest of a list", .least = 0);
  KERNOS_OPTION(bool, gradients_use_axes, false,
                "The gradients are along the image's axes, whatever their file's kind says");
  KERNOS_OPTION(AxisOrder, gradient_order, AxisOrder::xyz,
                "Exchange the gradients' components, before any flip", .choices = axis_orders);
  KERNOS_OPTION(BScaling, b_scaling, BScaling::refuse,
                "Whether to multiply b by the squared length of a gradient that is no unit vector",
                .choices = "refuse|yes|no");
};

/// Returns the scheme with its gradients along the image's axes.
Scheme scheme_on(ImageGrid const& grid, Scheme given, GradientOptions const& options = {});

/// Makes a scheme along the image's axes from FSL's b-values and gradients [volume, 3]. By FSL's
/// rule, x is negated if the affine has a positive determinant.
Scheme scheme_on(ImageGrid const& grid, std::vector<double> const& bvals,
                 std::vector<double> const& bvecs, GradientOptions const& options = {});

/// How a voxel takes its value from the finer ones in it: inside if half of them are, their mean,
/// or that at its centre.
enum class Resampling { mask, mean, nearest };

/// Returns whether `from` has the voxels of `to` in another order, or is finer and overlaps it.
bool can_resample(ImageGrid const& from, ImageGrid const& to);

/// Brings an image [volumes, z, y, x] onto the grid `to`, if can_resample() allows it. What lies
/// beyond the image is 0.
std::vector<float> resample(std::span<float const> image, ImageGrid const& from,
                            ImageGrid const& to, Resampling how);

/// Streamlines' groups: each has a label, or the two regions that tck2connectome assigns.
struct Groups {
  bool are_pairs = false;  ///< Whether each group is a pair of regions.
  /// For each group, in rising order: its label and 0, or its lesser and its greater region.
  std::vector<std::array<std::int64_t, 2>> labels;
  /// Each streamline's place in `labels`, as SolverOptions::groups takes it.
  std::vector<std::int32_t> of_streamline;
  /// The greatest label of their parcellation, if there is one.
  std::int64_t parcellation_regions = 0;

  /// The greatest region, of the groups or of their parcellation.
  std::int64_t regions() const;
};

/// Numbers the groups. `labels` has one whole number for each streamline, or with `are_pairs` two
/// of 0 or more.
Groups number_groups(std::vector<double> const& labels, bool are_pairs);

/// Returns what SolverOptions::subgroups takes. The numbers of `fine` may come again in other
/// groups of `coarse`.
std::vector<std::int32_t> number_subgroups(Groups const& coarse, Groups const& fine);

/// Totals for each group.
struct GroupSums {
  std::vector<std::int64_t> streamlines,  ///< The number of its streamlines.
      alive;                              ///< The number whose weight is not 0.
  std::vector<double> weight;             ///< The sum of their weights.
};

/// Adds up the streamlines' weights in each group.
GroupSums sum_by_group(Groups const& groups, std::vector<double> const& weights);

/// The most regions that connectome() takes. A matrix of more would be almost all zeros, as with
/// FreeSurfer's own numbers.
inline constexpr std::int64_t most_regions = 4096;

/// Returns the symmetric matrix of the summed weights between the regions from 1, as tck2connectome
/// has it. The groups must be pairs, of at most `most_regions` regions.
std::vector<double> connectome(Groups const& groups, GroupSums const& sums);

}  // namespace kernos::commit

namespace kernos::detail::commit {
using namespace kernos::commit;
}

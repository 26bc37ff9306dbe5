#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kernos/detail/option.hpp>
#include <kernos/types/image_grid.hpp>

namespace kernos {

/// Which neighbours belong to one region.
enum class LabelMode {
  multi,   ///< Neighbours join if their values are equal, or within the tolerance.
  binary,  ///< All neighbours that are not background join.
};

/// The order of the scan in which regions get their numbers.
enum class LabelOrder {
  logical,  ///< The last index is fastest, whatever the layout.
  storage,  ///< The index of the smallest stride is fastest, which is quicker for LayoutLeft.
};

/// The side of Otsu's threshold that is kept.
enum class ThresholdSide { above, below };

/// A number to compare with pixels. Whole numbers stay whole: a double cannot hold all of them.
using PixelValue = std::variant<std::int64_t, std::uint64_t, double>;

/// The options of label() and Components::find(). Axes are those of the View. Holes are filled
/// before any region is removed, and `keep_largest` chooses among those that the other filters
/// leave.
struct LabelOptions {
  KERNOS_OPTION(int, connectivity, 0,
                "Neighbours of a pixel: 4 or 8; in 3D 6, 18 or 26 (default: 8 or 26)");
  KERNOS_OPTION(
      std::optional<LabelMode>, mode, {},
      "Join equal neighbours, or all (default: multi; binary with a threshold and no tolerance)",
      .choices = "multi|binary");
  /// No pixel is background if the image's type cannot hold this.
  KERNOS_OPTION(std::optional<PixelValue>, background, {},
                "The value that gets label 0 (default: 0; none with a threshold)",
                .checked = false);
  KERNOS_OPTION(std::optional<PixelValue>, threshold, {}, "Keep only the pixels above this value",
                .least = -detail::unlimited, .most = detail::unlimited);
  KERNOS_OPTION(double, tolerance, 0, "In multi mode, join neighbours that differ by at most this",
                .least = 0, .most = detail::unlimited);
  KERNOS_OPTION(AxisFlags, periodic, {},
                "For each axis, 1 if its ends are neighbours (default: none)", .per_axis = true);
  /// No number is used twice.
  KERNOS_OPTION(std::optional<int>, slice_axis, {}, "Label a volume slice by slice along this axis",
                .least = 0, .most = 2);
  KERNOS_OPTION(LabelOrder, order, LabelOrder::logical,
                "Number with the last axis fastest, or in the order of storage",
                .choices = "logical|storage");
  KERNOS_OPTION(bool, fill_holes, false,
                "Give enclosed background to the pixels round it, if those are all alike");
  KERNOS_OPTION(bool, clear_border, false,
                "Remove the regions that touch an end of an axis that is not periodic");
  KERNOS_OPTION(std::int64_t, min_size, 0, "Remove the regions of fewer pixels", .least = 0);
  KERNOS_OPTION(std::int64_t, keep_largest, 0,
                "Keep only this many, the largest, and the earlier on a tie; 0 is all", .least = 0);
  /// Like `otsu`, it changes the defaults as `threshold` does.
  KERNOS_OPTION(std::optional<PixelValue>, below, {}, "Keep only the pixels below this value",
                .least = -detail::unlimited, .most = detail::unlimited);
  KERNOS_OPTION(std::optional<ThresholdSide>, otsu, {},
                "Keep only the pixels on this side of Otsu's threshold", .choices = "above|below");
  KERNOS_OPTION(std::int64_t, max_size, 0, "Remove the regions of more pixels; 0 is no limit",
                .least = 0);
  KERNOS_OPTION(AxisFlags, clear_ends, {},
                "For each axis, 1 to remove the regions that touch an end of it (default: none)",
                .per_axis = true);
  KERNOS_OPTION(
      AxisFlags, spanning, {},
      "For each axis, 1 to keep only the regions that touch both its ends (default: none)",
      .per_axis = true);
  KERNOS_OPTION(AxisFlags, wrapping, {},
                "For each axis, 1 to keep only the regions that wrap round it (default: none)",
                .per_axis = true);
  /// Only for label(), whose output must then have the image's type.
  KERNOS_OPTION(bool, keep_values, false,
                "Write the image's own values in the regions that are kept, in place of labels");
};

namespace detail {
inline bool has_threshold(LabelOptions const& options) {
  return options.threshold || options.below || options.otsu;
}

inline LabelMode mode_of(LabelOptions const& options) {
  return options.mode.value_or(has_threshold(options) && options.tolerance == 0 ? LabelMode::binary
                                                                                : LabelMode::multi);
}
}  // namespace detail

/// What to measure of each region, and in which units.
struct MeasureOptions {
  KERNOS_OPTION(AxisSizes, voxel_size, (AxisSizes{1, 1, 1}),
                "A pixel's extent along each axis, for the physical measures", .positive = true,
                .per_axis = true);
  KERNOS_OPTION(bool, moments, false,
                "Also measure the second moments, axes and orientation, in one more pass");
  KERNOS_OPTION(std::string, columns, {},
                "Measure only these, such as area,centroid or usual,perimeter or all (default: "
                "usual)");
  /// A last row of zeros and a 1 may be given too, as nibabel has it.
  KERNOS_OPTION(std::vector<double>, affine, {},
                "For each world coordinate, its step along each axis and its value at pixel 0");
};

/// How the pixels of a given label image neighbour each other.
struct RegionOptions {
  KERNOS_OPTION(int, connectivity, 0,
                "Neighbours of a pixel: 4 or 8; in 3D 6, 18 or 26 (default: 8 or 26)");
  KERNOS_OPTION(AxisFlags, periodic, {},
                "For each axis, 1 if its ends are neighbours (default: none)", .per_axis = true);
};

/// How a labelling differs from the right one.
struct LabelFaults {
  /// Neighbours that belong together, in the background too, but have different labels. Each pair
  /// counts twice.
  std::int64_t split_pairs = 0;
  /// Labels that lie on more than one component.
  std::int64_t merged_labels = 0;
  /// Background pixels with a label, and other pixels without one.
  std::int64_t wrong_background = 0;
  /// Labels that are not their place among the labels in scan order: out of order, or after a gap.
  std::int64_t misnumbered_labels = 0;
  /// The index of the first pixel with a wrong label, the last axis fastest; -1 if there is none.
  std::int64_t first_wrong = -1;

  /// Returns whether every pixel has the right label.
  bool correct() const { return first_wrong < 0; }
};

}  // namespace kernos

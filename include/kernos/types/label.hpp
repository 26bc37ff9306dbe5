#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

namespace kernos {

enum class LabelMode {
  multi,   ///< neighbours join if their values are equal, or within the tolerance
  binary,  ///< all neighbours that are not background join
};

enum class LabelOrder {
  logical,  ///< the last index is fastest, whatever the layout
  storage,  ///< the index of the smallest stride is fastest; quicker for LayoutLeft
};

/// A number to compare with pixels. Whole numbers stay whole: a double cannot hold all of them.
using PixelValue = std::variant<std::int64_t, std::uint64_t, double>;

/// Axes are those of the View. The steps from fill_holes on are taken in the order listed.
struct LabelOptions {
  /// 4 or 8 in 2D; 6, 18 or 26 in 3D. The default, 0, is full connectivity: 8 or 26.
  int connectivity = 0;
  /// The default is multi, but binary if there is a threshold and no tolerance.
  std::optional<LabelMode> mode = {};
  /// Pixels of this value get label 0; none does if the image's type cannot hold it. The default
  /// is 0, or none if there is a threshold.
  std::optional<PixelValue> background = {};
  /// Pixels that are not above this value get label 0.
  std::optional<PixelValue> threshold = {};
  /// In multi mode, neighbours join if their values differ by no more than this.
  double tolerance = 0;
  /// The axes whose two ends are neighbours.
  std::array<bool, 3> periodic = {};
  /// Labels a volume as a stack of 2D images along this axis. No number is used twice.
  std::optional<int> slice_axis = {};
  /// The scan order in which components are numbered.
  LabelOrder order = LabelOrder::logical;
  /// Gives enclosed background to the pixels round it, if those are all alike.
  bool fill_holes = false;
  /// Removes the components that touch an end of an axis that is not periodic.
  bool clear_border = false;
  /// Removes the components of fewer pixels.
  std::int64_t min_size = 0;
  /// Keeps only this many components, the largest, and the earlier on a tie; 0 keeps all.
  std::int64_t keep_largest = 0;
};

namespace detail {
inline LabelMode mode_of(LabelOptions const& options) {
  return options.mode.value_or(options.threshold && options.tolerance == 0 ? LabelMode::binary
                                                                           : LabelMode::multi);
}
}  // namespace detail

struct MeasureOptions {
  /// A pixel's extent along each axis. The physical measures use it.
  std::array<double, 3> voxel_size = {1, 1, 1};
  /// Also finds the second moments, which takes one more pass.
  bool moments = false;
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

  bool correct() const { return first_wrong < 0; }
};

}  // namespace kernos

#pragma once

/// \file
/// Finds the connected components of 2D and 3D images, and measures regions.

#include <cstdint>
#include <memory>

#include <kernos/detail/measurement.hpp>
#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/label.hpp>

namespace kernos {

/// The result of Components::measure(). Row i describes label i + 1, and columns follow the image's
/// axes. A component that lies across the ends of a periodic axis is measured in one piece, where
/// its centroid is inside the image.
///
/// The last four members are in physical units, and are empty unless `moments` was asked for.
template <class MemorySpace>
struct LabelStatistics {
  /// The type of each member.
  template <class Data>
  using View = Kokkos::View<Data, Kokkos::LayoutRight, MemorySpace>;

  /// [count]: the number of pixels.
  View<std::int64_t*> area;
  /// [count]: the least index of a pixel, with the last axis fastest.
  View<std::int64_t*> first_index;
  View<std::int64_t**> bbox_min,  ///< [count, axes]: where the bounding box begins.
      bbox_max;                   ///< [count, axes]: where it ends, exclusively.
  /// [count, axes]: the sum of the pixels' coordinates.
  View<std::int64_t**> coord_sum;
  /// [count, axes]: `coord_sum / area`, or NaN along an axis that the component wraps.
  View<double**> centroid;
  /// [count, axes]: whether it has a pixel at both ends of the axis.
  View<bool**> spans;
  /// [count, axes]: whether it holds a loop round the periodic axis.
  View<bool**> wraps;
  /// [count]: the area in physical units.
  View<double*> volume;
  /// [count, axes]: the centroid in physical units.
  View<double**> position;

  /// [count, axes, axes]: the covariance of the pixels' centres.
  View<double***> covariance;
  /// [count, axes]: the axes of the solid ellipse or ellipsoid like it, the longest first.
  View<double**> axis_length;
  /// [count, its axis, image axis]: the directions of those axes, as unit vectors.
  View<double***> axis_direction;
  /// [count], in 2D only: the angle in radians from axis 0 to the longest axis.
  View<double*> orientation;
};

/// Named columns with a row for each region, as docs/measure.md lists them. Copies share them.
template <class MemorySpace>
class RegionTable {
 public:
  /// The type of a column.
  template <class Data>
  using View = Kokkos::View<Data, Kokkos::LayoutRight, MemorySpace, Kokkos::MemoryUnmanaged>;

  RegionTable() = default;
  /// For the library's own use.
  explicit RegionTable(detail::ColumnSet columns) : set_(std::move(columns)) {}

  /// Returns the number of rows.
  std::int64_t rows() const { return set_.columns.empty() ? 0 : set_.columns[0].values.extent[0]; }

  /// Returns the names of the columns, in their order.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(set_.columns.size());
    for (auto const& one : set_.columns) all.emplace_back(one.name);
    return all;
  }

  /// Returns one column, as in `column<double**>("centroid")`. `area` and `label` are
  /// `std::int64_t*`, but `label` is unsigned if the labels are uint64, and extremes have their
  /// image's type. The View lasts as long as the table does. Throws OptionError for a name that the
  /// table lacks, and DataError for another type or rank.
  template <class Data>
  View<Data> column(std::string_view name) const& {
    using T = typename View<Data>::non_const_value_type;
    auto const& values = set_.at(name, detail::scalar_type_of<T>(), View<Data>::rank);
    Kokkos::LayoutRight layout;
    for (int axis = 0; axis < values.rank; ++axis) layout.dimension[axis] = values.extent[axis];
    return View<Data>(static_cast<T*>(values.data), layout);
  }
  template <class Data>
  void column(std::string_view name) const&& = delete;

 private:
  detail::ColumnSet set_;
};

/// Other images to measure over the regions. A NaN in one of them is left out.
template <class E>
struct MeasureInputs {
  /// Each image has the labels' shape, or that shape and a last axis of channels.
  std::vector<detail::OptionalInput<E>> intensity = {};
  /// Each pixel's own area or volume. Along an axis of length 1, it is the same for all.
  detail::OptionalInput<E> weight = {};
};

/// A threshold for each pixel, in an image of the same shape; along an axis of length 1, it is the
/// same for all. Either may be left out. No value passes a NaN.
template <class E>
struct PixelLimits {
  detail::OptionalInput<E> above = {};  ///< Keeps only the pixels above it.
  detail::OptionalInput<E> below = {};  ///< Keeps only the pixels below it.
};

namespace detail {

/// Components, on arrays whose type and layout are run-time values.
template <class E>
class Labeller {
 public:
  /// `wide_ids` takes the 64-bit paths that otherwise only images past 2^32 pixels reach.
  explicit Labeller(bool wide_ids = false);
  Labeller(Labeller&& other) noexcept;
  Labeller& operator=(Labeller&& other) noexcept;
  ~Labeller();

  std::int64_t find(E const& exec, ArrayRef const& image, LabelOptions const& options,
                    PixelTests const& tests = {});
  std::int64_t assign(E const& exec, ArrayRef const& labels, RegionOptions const& options,
                      ArrayRef const& missing = {});
  std::int64_t count() const;
  /// Of the tables: the count, unless this is a slab.
  std::int64_t rows() const;
  double otsu_threshold() const;
  void paint(E const& exec, ArrayRef const& labels) const;
  /// What keep_values writes, for the arguments that find() was given.
  void paint_values(E const& exec, ArrayRef const& image, LabelOptions const& options,
                    ArrayRef const& values);
  LabelStatistics<typename E::memory_space> const& measure(E const& exec,
                                                           MeasureOptions const& options);
  /// The names, types and shapes of a table, without its memory.
  std::vector<Column> columns(Measurement const& measurement, MeasuredImages const& images) const;
  /// Fills those columns, once they have memory.
  void tabulate(E const& exec, Measurement const& measurement, MeasuredImages const& images,
                std::vector<Column> const& columns);
  /// Both of those steps.
  ColumnSet table(E const& exec, Measurement const& measurement, MeasuredImages const& images,
                  ColumnSet reused = {});
  ColumnSet contacts(E const& exec, MeasureOptions const& options);
  void first_values(E const& exec, ArrayRef const& image, ArrayRef const& values);
  void intensity(E const& exec, ArrayRef const& image, ArrayRef const& sum, ArrayRef const& min,
                 ArrayRef const& max);
  LabelFaults check(E const& exec, ArrayRef const& labels);

 protected:
  struct State;
  std::unique_ptr<State> state_;
};

/// label(), on such arrays.
template <class E>
std::int64_t find_and_paint(E const& exec, ArrayRef const& image, ArrayRef const& labels,
                            LabelOptions const& options, PixelTests const& tests = {});

template <class T>
inline constexpr bool is_label = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class Labels>
ArrayRef labels_ref(Labels const& labels) {
  static_assert(is_label<typename Labels::value_type>, "kernos::label: labels must be integers");
  return array_ref(labels);
}

template <class E>
MeasuredImages images_of(MeasureInputs<E> const& inputs) {
  MeasuredImages images{.weight = inputs.weight.ref};
  for (auto const& one : inputs.intensity) images.intensities.push_back(one.ref);
  return images;
}

}  // namespace detail

/// The connected components of the last image that find() was given. The object keeps its working
/// memory, so once that has grown to fit, find(), paint() and measure() allocate nothing. Every
/// result is the same on every back end.
///
/// Views may have any layout, and none is copied. Every call blocks, and throws DataError for a
/// wrong shape. One object serves one call at a time.
template <ExecutionSpace E>
class Components {
 public:
  Components() = default;
  /// Lets the execution space be deduced from an instance.
  explicit Components(E const& /*exec*/) {}

  /// Numbers the components of a 2D or 3D image from 1, in the order of their first pixels, and
  /// returns their count. A NaN is missing, and so lies in no component. The image is not needed
  /// afterwards.
  ///
  /// It takes 2.5 bits a pixel (1.5 in binary mode) and 4 bytes for each run of like pixels. Throws
  /// OptionError for bad options.
  template <ViewOn<E> Image>
  std::int64_t find(E const& exec, Image const& image, LabelOptions const& options = {}) {
    return labeller_.find(exec, detail::array_ref(image), options);
  }

  /// Finds the components, where a pixel is also missing if it is not 0 in `missing`.
  template <ViewOn<E> Image, ViewOn<E> Mask>
  std::int64_t find(E const& exec, Image const& image, Mask const& missing,
                    LabelOptions const& options = {}) {
    return labeller_.find(exec, detail::array_ref(image), options, detail::array_ref(missing));
  }

  /// Finds the components among the pixels that lie within `limits`. Those change the default mode
  /// and background as a threshold does.
  template <ViewOn<E> Image>
  std::int64_t find_within(E const& exec, Image const& image, PixelLimits<E> const& limits,
                           LabelOptions const& options = {}) {
    return labeller_.find(exec, detail::array_ref(image), options,
                          {{}, limits.above.ref, limits.below.ref});
  }

  /// Returns the threshold that the option `otsu` chose in the last find(), or else NaN.
  double otsu_threshold() const { return labeller_.otsu_threshold(); }

  /// Takes each number above 0 in `labels` for one region, connected or not, and returns their
  /// count. Call it in place of find(). Rows follow those numbers upwards, and paint() writes the
  /// rows' own numbers, from 1. A NaN lies in no region. Throws DataError for a label that is
  /// negative or not whole.
  template <ViewOn<E> Labels>
  std::int64_t assign(E const& exec, Labels const& labels, RegionOptions const& options = {}) {
    return labeller_.assign(exec, detail::array_ref(labels), options);
  }

  /// Returns the number of regions.
  std::int64_t count() const { return labeller_.count(); }

  /// Writes each pixel's label into integers of the image's shape. It is fastest if they have the
  /// image's layout too. Throws DataError, and writes nothing, if their type cannot hold the count.
  template <OutputOn<E> Labels>
  void paint(E const& exec, Labels const& labels) const {
    labeller_.paint(exec, detail::labels_ref(labels));
  }

  /// Measures each region. The Views belong to this object, and the next measure() overwrites them.
  /// Besides them it takes 88 bytes a component, and with moments 48 more in 2D and 96 in 3D.
  /// Throws OptionError for a voxel size that is not positive, and for `columns` or `affine`, which
  /// only table() takes.
  LabelStatistics<typename E::memory_space> const& measure(E const& exec,
                                                           MeasureOptions const& options = {}) {
    return labeller_.measure(exec, options);
  }

  /// Computes only the columns that the options name, and returns them in new memory. Throws
  /// OptionError for a column that these regions or inputs cannot give, and DataError for a bad
  /// weight.
  RegionTable<typename E::memory_space> table(E const& exec, MeasureInputs<E> const& inputs = {},
                                              MeasureOptions const& options = {}) {
    return RegionTable<typename E::memory_space>(
        labeller_.table(exec, {options}, detail::images_of(inputs)));
  }

  /// Returns a row for each two regions that share faces of pixels. Its columns are `label`
  /// [rows, 2], with the lesser first, the number of `faces` and their `area`. Of the options, only
  /// `voxel_size` counts. Throws DataError for 2^32 or more regions or pairs.
  RegionTable<typename E::memory_space> contacts(E const& exec,
                                                 MeasureOptions const& options = {}) {
    return RegionTable<typename E::memory_space>(labeller_.contacts(exec, options));
  }

  /// Gives `values` [count] the value that `image` has at each component's first_index.
  template <ViewOn<E> Image, OutputOn<E> Values>
  void first_values(E const& exec, Image const& image, Values const& values) {
    labeller_.first_values(exec, detail::array_ref(image), detail::array_ref(values));
  }

  /// Writes the sum, the least and the greatest value that any image of the same shape has in each
  /// component, as [count] each. Integers are summed exactly, and real numbers to 2^-61 of the
  /// largest for each pixel. NaNs are left out, and a component with nothing else gets NaN for all
  /// three.
  template <ViewOn<E> Image, OutputOn<E> Sums, OutputOn<E> Extremes>
  void intensity(E const& exec, Image const& image, Sums const& sum, Extremes const& min,
                 Extremes const& max) {
    labeller_.intensity(exec, detail::array_ref(image), detail::array_ref(sum),
                        detail::array_ref(min), detail::array_ref(max));
  }

  /// Compares another labelling of the image with this one.
  template <ViewOn<E> Labels>
  LabelFaults check(E const& exec, Labels const& labels) {
    return labeller_.check(exec, detail::array_ref(labels));
  }

 private:
  detail::Labeller<E> labeller_;
};

/// Labels an image, and returns the number of components. It is Components::find() and
/// Components::paint() in one call, and throws what they throw. Only this call takes the option
/// `keep_values`, with which `labels` must have the image's type.
template <ExecutionSpace E, ViewOn<E> Image, OutputOn<E> Labels>
std::int64_t label(E const& exec, Image const& image, Labels const& labels,
                   LabelOptions const& options = {}) {
  using Label = typename Labels::value_type;
  static_assert(
      detail::is_label<Label> || (std::is_floating_point_v<Label> &&
                                  std::is_same_v<Label, typename Image::non_const_value_type>),
      "kernos::label: labels must be integers, or with keep_values of the image's type");
  return detail::find_and_paint(exec, detail::array_ref(image), detail::array_ref(labels), options);
}

/// Measures the regions of a label image. It is Components::assign() and Components::table() in one
/// call, and throws what they throw. The first column is `label`.
template <ExecutionSpace E, ViewOn<E> Labels>
RegionTable<typename E::memory_space> measure(E const& exec, Labels const& labels,
                                              MeasureInputs<E> const& inputs = {},
                                              MeasureOptions const& options = {},
                                              RegionOptions const& grid = {}) {
  Components<E> regions;
  regions.assign(exec, labels, grid);
  return regions.table(exec, inputs, options);
}

}  // namespace kernos

#pragma once

/// \file
/// Labels and measures images across ranks. The labels are those that one rank would give, for any
/// decomposition.

#include <kernos/detail/block_labeller.hpp>
#include <kernos/label_tracking.hpp>
#include <kernos/mpi/communicator.hpp>

namespace kernos::mpi {

/// Labels an image that is cut into blocks, and returns the count of the whole image. Throws
/// OptionError for fill_holes with keep_values. LabelOrder::storage follows the layout of the
/// largest block.
template <ExecutionSpace E>
std::int64_t label(Decomposition const& blocks, E const& exec, BlockInputs<E> const& image,
                   BlockOutputs<E> const& labels, LabelOptions const& options = {}) {
  std::int64_t count = 0;
  detail::together(blocks.communicator(), [&] {
    detail::BlockLabeller<E> labeller;
    count = labeller.find(exec, detail::Access::state(blocks), image.refs, options, false);
    labeller.paint_blocks(exec, labels.refs);
  });
  return count;
}

}  // namespace kernos::mpi

namespace kernos::detail {

inline mpi::Decomposition slabs_like(mpi::Communicator const& comm, ArrayRef const& slab) {
  return mpi::Decomposition::of_slabs(comm, {slab.extent.begin(), slab.extent.begin() + slab.rank});
}

}  // namespace kernos::detail

namespace kernos::mpi {

/// Labels an image that is cut into slabs, as Decomposition::of_slabs() describes them.
template <ExecutionSpace E, ViewOn<E> Image, OutputOn<E> Labels>
std::int64_t label(Communicator const& comm, E const& exec, Image const& slab, Labels const& labels,
                   LabelOptions const& options = {}) {
  return label(detail::slabs_like(comm, detail::array_ref(slab)), exec, slab, labels, options);
}

/// As kernos::MeasureInputs, with a View for each block.
template <class E>
struct MeasureInputs {
  std::vector<BlockInputs<E>> intensity = {};  ///< The images to measure.
  std::optional<BlockInputs<E>> weight = {};   ///< Each pixel's own area or volume.
};

/// As kernos::PixelLimits, with a View for each block.
template <class E>
struct PixelLimits {
  std::optional<BlockInputs<E>> above = {};  ///< Keeps only the pixels above it.
  std::optional<BlockInputs<E>> below = {};  ///< Keeps only the pixels below it.
};

/// As kernos::Components. A rank's tables have a row for each component whose first pixel it holds,
/// block after block, and describe all of it in the coordinates of the whole image. Once its memory
/// has grown to fit, no call allocates a View.
template <ExecutionSpace E>
class Components {
 public:
  /// Prepares for images that are cut into these blocks.
  explicit Components(Decomposition const& blocks)
      : comm_(blocks.communicator()), blocks_(blocks) {}
  /// Prepares for slabs, whose shapes find() takes from its images.
  explicit Components(Communicator comm) : comm_(std::move(comm)) {}

  /// Finds the components, and returns their count in the whole image. Throws as label() does.
  std::int64_t find(E const& exec, BlockInputs<E> const& image, LabelOptions const& options = {}) {
    return renew(image, [&](auto const& layout) {
      return labeller_->find(exec, layout, image.refs, options, true);
    });
  }

  /// Finds the components among the pixels that lie within `limits`.
  std::int64_t find_within(E const& exec, BlockInputs<E> const& image, PixelLimits<E> const& limits,
                           LabelOptions const& options = {}) {
    detail::BlockTests tests;
    if (limits.above) tests.above = limits.above->refs;
    if (limits.below) tests.below = limits.below->refs;
    return renew(image, [&](auto const& layout) {
      return labeller_->find(exec, layout, image.refs, options, true, tests);
    });
  }

  /// In place of find(), takes each number above 0 for one region. It has its row in the first
  /// block that holds any of it, and each block's rows rise. paint() and own_labels() then throw
  /// Error.
  std::int64_t assign(E const& exec, BlockInputs<E> const& labels,
                      RegionOptions const& options = {}) {
    return renew(labels, [&](auto const& layout) {
      return labeller_->assign_blocks(exec, layout, labels.refs, options);
    });
  }

  /// Returns the number of regions in the whole image. It is not collective.
  std::int64_t count() const { return count_.value_or(0); }
  /// Returns Otsu's threshold of the whole image, or NaN. It is not collective.
  double otsu_threshold() const { return labeller_->otsu_threshold(); }
  /// Returns the number of rows in this rank's tables. It is not collective.
  std::int64_t rows() const { return count_ ? labeller_->rows_of_rank() : 0; }

  /// Gives `labels` [rows] the label of each row. It is not collective.
  template <OutputOn<E> Labels>
  void labels(E const& exec, Labels const& labels) const {
    found().labels_of_rank(exec, detail::labels_ref(labels));
  }

  /// Returns the labels of a slab's rows, which are consecutive. It is not collective, and throws
  /// Error for other blocks.
  Range own_labels() const {
    return {found().labels_before() + 1, found().labels_before() + 1 + rows()};
  }

  /// Writes the label of each pixel of this rank's blocks.
  void paint(E const& exec, BlockOutputs<E> const& labels) const {
    detail::together(comm_, [&] { found().paint_blocks(exec, labels.refs); });
  }

  /// Measures the regions of this rank's rows.
  LabelStatistics<typename E::memory_space> measure(E const& exec,
                                                    MeasureOptions const& options = {}) {
    LabelStatistics<typename E::memory_space> statistics;
    detail::together(comm_, [&] { statistics = found().measure_rank(exec, options); });
    return statistics;
  }

  /// Returns this rank's rows, in new memory. The first column is `label`.
  RegionTable<typename E::memory_space> table(E const& exec, MeasureInputs<E> const& inputs = {},
                                              MeasureOptions const& options = {}) {
    detail::BlockImages images;
    for (auto const& one : inputs.intensity) images.intensities.push_back(one.refs);
    if (inputs.weight) images.weight = inputs.weight->refs;
    detail::ColumnSet columns;
    detail::together(comm_, [&] { columns = found().table_of_rank(exec, {options}, images); });
    return RegionTable<typename E::memory_space>(std::move(columns));
  }

  /// Finds the pairs of regions that touch. Rank 0 gets all the rows, and the others none.
  RegionTable<typename E::memory_space> contacts(E const& exec,
                                                 MeasureOptions const& options = {}) {
    detail::ColumnSet columns;
    detail::together(comm_, [&] { columns = found().contacts_of_ranks(exec, options); });
    return RegionTable<typename E::memory_space>(std::move(columns));
  }

  /// Gives `values` [rows] the value that `image` has at each region's first pixel.
  template <OutputOn<E> Values>
  void first_values(E const& exec, BlockInputs<E> const& image, Values const& values) {
    detail::together(
        comm_, [&] { found().first_values_of_rank(exec, image.refs, detail::array_ref(values)); });
  }

  /// Writes the sum, the least and the greatest value of `image` in each region, as [rows] each.
  template <OutputOn<E> Sums, OutputOn<E> Extremes>
  void intensity(E const& exec, BlockInputs<E> const& image, Sums const& sum, Extremes const& min,
                 Extremes const& max) {
    detail::together(comm_, [&] {
      found().intensity_of_rank(exec, image.refs, detail::array_ref(sum), detail::array_ref(min),
                                detail::array_ref(max));
    });
  }

 private:
  template <class Number>
  std::int64_t renew(BlockInputs<E> const& image, Number const& number) {
    count_.reset();
    std::int64_t count = 0;
    detail::together(comm_, [&] {
      if (!blocks_ && image.refs.size() != 1)
        throw DataError("kernos::mpi::Components: several blocks, or none, need a Decomposition");
      count = number(
          detail::Access::state(blocks_ ? *blocks_ : detail::slabs_like(comm_, image.refs[0])));
    });
    return *(count_ = count);
  }

  detail::BlockLabeller<E>& found() const {
    if (!count_) throw Error("kernos::mpi::Components: find() has not succeeded yet");
    return *labeller_;
  }

  Communicator comm_;
  std::optional<Decomposition> blocks_;
  std::unique_ptr<detail::BlockLabeller<E>> labeller_ =
      std::make_unique<detail::BlockLabeller<E>>();
  std::optional<std::int64_t> count_;
};

/// Measures the regions of a label image that is cut into blocks. It is Components::assign() and
/// Components::table() in one call.
template <ExecutionSpace E>
RegionTable<typename E::memory_space> measure(Decomposition const& blocks, E const& exec,
                                              BlockInputs<E> const& labels,
                                              MeasureInputs<E> const& inputs = {},
                                              MeasureOptions const& options = {},
                                              RegionOptions const& grid = {}) {
  Components<E> regions(blocks);
  regions.assign(exec, labels, grid);
  return regions.table(exec, inputs, options);
}

/// As kernos::overlaps, for two label images that are cut alike, in any way. Every rank gets the
/// whole list, so that each can keep the same Tracker.
template <ExecutionSpace E>
std::vector<Overlap> overlaps(Communicator const& comm, E const& exec, BlockInputs<E> const& before,
                              BlockInputs<E> const& after) {
  std::vector<Overlap> pairs;
  detail::together(comm, [&] {
    pairs = detail::overlaps(exec, detail::ranks_of(comm), before.refs, after.refs);
  });
  return pairs;
}

}  // namespace kernos::mpi

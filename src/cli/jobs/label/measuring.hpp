#pragma once

// What `kernos label` and `kernos measure` share: the options and the other images of a table.

#include "cli/jobs/label/files.hpp"

namespace kernos::cli::label {

/// A second image on the cells of the first. Throws a FileError if it has others.
io::Variable beside(Run& run, io::Variable second, io::Variable const& image,
                    std::optional<int> slice_axis);

/// The same with NaN for what is missing, where one plane may serve each plane of a volume.
io::Variable beside_each_plane(Run& run, io::Variable second, io::Variable const& image,
                               std::optional<int> slice_axis);

/// Opens one of the other images, with a selection of its own.
using Opener = std::function<io::Variable(std::string const& name, std::string const& own)>;

/// A Loader of whole images, which it keeps in `held`.
runtime::Loader whole_loader(Run& run, runtime::Transfers& transfers,
                             std::vector<io::StoredImage>& held);

/// From an option with 0 or 1 for each axis, which is completed so that the result records it.
AxisFlags flags_of(char const* flag, std::vector<std::int64_t>& given, std::size_t rank);

inline constexpr char const* periodic_help =
    "For each axis, 1 if its ends are neighbours (default: a longitude round the globe)";

/// Completes --periodic, whose default is a longitude that goes round the globe. Returns what the
/// summary says of that default.
std::string complete_periodic(std::vector<std::int64_t>& given, io::Description const& about,
                              std::optional<int> slice_axis);

class Measuring {
 public:
  void declare(Options& options);
  /// Throws an OptionError for options that suit no image.
  void check() const;
  /// Whether an option was given that makes sense only with a table.
  bool is_asked_for() const;
  bool reads_whole() const;

  /// The image's selection holds for the others too, along the axes that they have, except where
  /// their own differs.
  Opener opener_like(std::string const& image_name, io::ReadOptions const& like) const;

  /// Opens the other images, and completes the request from the image's description. A voxel size
  /// that was given corrects that description.
  void open(Run& run, io::Variable& image, Opener const& open_other, std::optional<int> slice_axis);

  /// Of a whole image's regions. `image` is the one that was labelled, if there is one.
  Table table_of(Run& run, runtime::Components& regions, io::ArrayRef const& image) const;

  /// What the table's headings do not say, such as its unit, for the end of a summary.
  std::string const& notes() const { return notes_; }

  runtime::Measurement request;
  runtime::MeasuredVariables images;

 private:
  void open_intensities(Run& run, io::Variable const& image, Opener const& open_other,
                        std::optional<int> slice_axis);
  void check_shapes_on_globe(Run& run);
  void complete_voxel_size(io::Variable& image, std::optional<int> slice_axis);
  void complete_world(io::Variable const& image);

  std::string intensity_names_, intensity_select_, weight_name_, notes_;
  std::optional<std::vector<double>> voxel_size_;
  bool cell_areas_ = true, match_dates_ = true;
};

}  // namespace kernos::cli::label

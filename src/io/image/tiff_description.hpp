#pragma once

// TIFF knows only pages. ImageJ, OME and tifffile put a stack's axes and voxel size in the first
// page's description, each in its own way.

#include "io/image/tiff_file.hpp"
#include "io/variable/variable.hpp"

namespace kernos::io {

/// A file's page, counted without thumbnails and masks.
struct PageNumber {
  Path file;
  std::int64_t page;
};

struct TiffDescription {
  /// The axes along which the pages lie, and then y and x; only those two if nothing is said.
  Description about;
  std::vector<PageNumber> pages{};  // empty if they are this file's, in their order

  bool has_last_axis = false;  // of length 1, after x

  explicit TiffDescription(TiffPage const& page)
      : about{{{page.height, AxisKind::y, "y"}, {page.width, AxisKind::x, "x"}}} {}

  /// Puts it before y. As in tifffile, one of length 1 is left out.
  void add_axis(Axis const& axis) {
    if (axis.size > 1) about.axes.insert(about.axes.end() - 2, axis);
  }
  /// Does nothing if there is no such axis.
  void set_step(AxisKind kind, double step, std::string_view unit);
};

/// ImageJ's or tifffile's, from the current page.
TiffDescription parse_description(TiffFile const& tiff, TiffPage const& page);

/// ImageJ's if there is a voxel size or an axis that is not space, and otherwise tifffile's.
std::string description_for(Description const& about);

inline bool is_ome(std::string_view text) { return text.find("<OME") != std::string_view::npos; }

/// The image that the selection's `p` chooses, or the only one.
TiffDescription parse_ome(Path const& file, std::string_view xml, std::string& selection);

std::string ome_xml_for(Description const& about, ScalarType type);

/// The selection's `p` among a file's separate images, which must be given if there are several.
std::int64_t choose_image(Path const& file, std::vector<std::string> const& names,
                          std::string& selection);

}  // namespace kernos::io

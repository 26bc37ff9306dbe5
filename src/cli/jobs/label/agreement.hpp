#pragma once

// Whether a second image, or a flag, agrees with what the image's file says. io::aligned() compares
// their places.

#include "io/variable/variable.hpp"

namespace kernos::cli::label {

/// Throws a FileError if the steps that the selection takes from both files are a step or more
/// apart. Whole years do not count, as a climatology has any year. Nor is an axis compared along
/// which the second has its `own` selection.
void require_same_dates(std::string const& second, std::string const& image,
                        std::string const& selection, std::string const& own);

/// Throws a FileError if thresholds are in another unit than the image's values.
void require_same_unit(io::Variable const& thresholds, io::Variable const& image);

/// Throws a FileError if two images of one shape state different sizes for their pixels.
void require_same_pixel_size(io::Variable const& second, io::Variable const& image);

/// Throws an OptionError for a voxel size that is the file's own, but in the order x, y, z.
void require_order_of_axes(std::vector<double> const& size, io::Variable const& image);

}  // namespace kernos::cli::label

#pragma once

// The writer of each image format.

#include "io/image/image_file.hpp"

namespace kernos::io {

ImageWriter npy_writer(PendingFile const& file, Shape const& shape, ScalarType type,
                       bool is_reversed);
ImageWriter nifti_writer(PendingFile const& file, Description const& about, ScalarType type);
/// As OME-TIFF if the name says so, and otherwise as ImageJ's or tifffile's.
ImageWriter tiff_writer(PendingFile const& file, Description const& about, ScalarType type);
ImageWriter zarr_writer(PendingFile const& store, Description const& about, ScalarType type);

}  // namespace kernos::io

#pragma once

#include <kernos/types/image_grid.hpp>

#include "io/files.hpp"

namespace kernos::io {

struct Image {
  ImageGrid grid;
  Array values;  // float32 [volume, z, y, x], scaled as the header says
};

/// Reads .nii or .nii.gz, of version 1 or 2.
Image read_nifti(Path const& file);

/// Writes float32 values of that shape.
void write_nifti(PendingFile const& file, Image const& image);

}  // namespace kernos::io

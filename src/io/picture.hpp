#pragma once

// Pictures to look at. Of an array with more than two axes, the middle slice is shown.

#include "io/files.hpp"

namespace kernos::io {

/// A distinct colour for each code, and black for `blank`.
void write_label_picture(PendingFile const& file, ArrayRef const& codes, double blank = 0);

/// A dark-to-light ramp over the values' range, and black for NaN and `blank`.
void write_value_picture(PendingFile const& file, ArrayRef const& values, double blank);

}  // namespace kernos::io

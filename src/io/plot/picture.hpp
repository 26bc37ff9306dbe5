#pragma once

// Pictures to look at. Of an array with more than two axes, the middle slice is shown.

#include <kernos/types/description.hpp>

#include "io/base/files.hpp"

namespace kernos::io {

/// Never dark, and distinct for any eight million codes in a row.
Colour label_colour(double code);

/// Each code in its label_colour, and `blank` in black.
void write_label_picture(PendingFile const& file, ArrayRef const& codes, double blank = 0);

/// The same, but with a palette's colours for the codes that it has.
void write_palette_picture(PendingFile const& file, ArrayRef const& codes, double blank,
                           std::span<Colour const> palette);

/// A dark-to-light ramp over the values' range, and black for NaN and `blank`.
void write_value_picture(PendingFile const& file, ArrayRef const& values, double blank);

}  // namespace kernos::io

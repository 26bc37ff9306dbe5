#pragma once

// Checks and defaults, which need no Kokkos. The options' table is in kernos/types/label.hpp.

#include <kernos/types/label.hpp>

namespace kernos::detail::label {

/// Throws an OptionError for options that suit no image.
void check_options(LabelOptions const& options);
/// The voxel sizes past the image's axes do not count.
void check_options(MeasureOptions options, int axes);

/// With the defaults for an image of so many axes filled in, so that a result can record them.
LabelOptions resolved(LabelOptions options, int axes);

}  // namespace kernos::detail::label

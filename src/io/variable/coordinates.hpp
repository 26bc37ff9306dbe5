#pragma once

// The cells along an axis that coordinates or dates stand for, as in "30.0:60.0" or "2020-01-03".

#include "io/variable/variable.hpp"

namespace kernos::io {

/// Whether a selection's value has a decimal point or is a date, and so is no index.
bool names_coordinates(std::string const& text);

/// The indices of the cells, in rising order. A range has both its ends, and takes the cells whose
/// centres lie in it. One value takes the cell that holds it on a map, and elsewhere must be
/// listed.
std::vector<std::int64_t> cells_at(Description const& about, std::size_t axis,
                                   std::string const& text);

/// Such as "; latitude runs from 90.0 to -90.0"; empty if the axis has no coordinates.
std::string describe_coordinates(Description const& about, std::size_t axis);

}  // namespace kernos::io

#pragma once

// A layout is a description of the cells alone: of the axes along which a value's place varies.

#include <kernos/types/interpolate.hpp>

#include "core/ranks/share.hpp"
#include "io/variable/variable.hpp"

namespace kernos::io {

/// The axes of a variable's positions, or else its y and x; none if it has no place.
std::vector<int> cell_axes_of(Description const& about);

/// Those axes, and the place. An image without one has the origin 0,0 and the step 1,1.
Description layout_of(Description const& about);

Description layout_of(Grid const& grid, Crs const& crs);

/// Of float64 [point, axis], with the names of those axes.
Description layout_of(Array const& points, std::vector<std::string> const& names, Crs const& crs);

/// Nothing unless the cells are even, and follow x and y.
std::optional<Grid> grid_of(Description const& layout);

/// Whether the layout is two even axes, which may be rotated.
bool is_raster(Description const& layout);

/// The number of coordinates that a cell has.
int dims_of(Description const& layout);

/// float64 [cell, axis], for the cells with those numbers.
Array centres_of(Description const& layout, detail::Interval cells);

/// The names of those axes.
std::vector<std::string> coordinate_names(Description const& layout);

}  // namespace kernos::io

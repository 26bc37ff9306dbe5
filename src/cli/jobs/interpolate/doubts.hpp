#pragma once

// Sources that would be interpolated without complaint, but not as they were meant.

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// A table or a layer cannot declare its code for missing values. Throws if a field's lowest value
/// is a usual code, such as -9999, and lies far below the others.
void refuse_undeclared_codes(io::PointCloud const& sources);

/// For points without a reference system. Throws if they are longitudes and latitudes on both sides
/// of the date line, which a plane would tear apart. Collective, as the next is.
void refuse_torn_degrees(io::PointCloud const& sources, Extent const& extent, Ranks& holders);

/// Names the lidar tiles that have no point of the chosen classes.
void warn_of_empty_tiles(Run& run, io::PointCloud const& sources, Ranks& holders);

/// The different places in a table, which in long form has a row for each station and date. Nothing
/// if there are more than a network of stations has, since counting those would take too long.
std::optional<std::int64_t> count_places(io::PointCloud const& sources);

}  // namespace kernos::cli::interpolate

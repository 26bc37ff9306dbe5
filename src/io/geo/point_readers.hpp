#pragma once

// The reader of each kind of point cloud, and what they share. Each leaves `known` as float64.

#include "io/geo/point_cloud.hpp"
#include "io/table/columns.hpp"

namespace kernos::io {

using Names = std::vector<std::string>;

Columns every_column(std::size_t count);

/// Also notes their names, and WGS 84 if those are longitude and latitude and there is no CRS.
Columns choose_coordinates(Path const& file, Names const& names, PointRequest const& request,
                           PointCloud& cloud);

/// The fields asked for, or else those `usual`. Also notes their names.
Columns choose_fields(Path const& file, Names const& names, Columns const& usual,
                      std::string const& asked, PointCloud& cloud);

/// Notes which of that many points are this rank's, and returns them.
detail::Interval take_share(PointCloud& cloud, PointRequest const& request, std::int64_t points);

void read_table(Path const& file, PointRequest const& request, PointCloud& cloud);
void read_layer(Path const& file, PointLayer layer, PointRequest const& request, PointCloud& cloud);
void read_tiles(Names const& files, PointRequest const& request, PointCloud& cloud);
void read_group(std::string const& location, PointRequest const& request, PointCloud& cloud);

}  // namespace kernos::io

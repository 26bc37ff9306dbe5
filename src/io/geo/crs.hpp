#pragma once

// Coordinate reference systems, through GDAL and PROJ. Only the calls that need those load them,
// and in a build without them such a call throws an Error.

#include <functional>
#include <memory>

#include "core/ranks/share.hpp"
#include "io/variable/variable.hpp"

namespace kernos::io {

/// Taken for longitudes and latitudes that name no system.
inline Crs wgs84() { return {"EPSG:4326", true}; }

/// From a code, WKT, PROJ's string or JSON, or a file that holds one. Throws a DataError.
Crs crs_from(std::string const& text);

/// From the three records of GeoTIFF's keys, as a LAS file has them.
Crs crs_from_keys(std::string_view keys, std::string_view numbers, std::string_view text);

/// That of a netCDF variable whose grid mapping has only the projection's parameters.
Crs crs_of_netcdf(Path const& file, std::string const& variable);

/// Of the horizontal part.
std::optional<int> epsg_of(Crs const& crs);
/// The length of its unit.
double metres_in(Crs const& crs);
/// Such as "WGS 84 / UTM zone 33N (EPSG:32633)".
std::string describe(Crs const& crs);

/// Whether both are known, and their horizontal parts differ.
bool contradict(Crs const& a, Crs const& b);
/// Whether both have a vertical datum, and those differ.
bool heights_contradict(Crs const& a, Crs const& b);

/// The first, with the second one's vertical datum if that has one.
Crs with_heights_of(Crs const& horizontal, Crs const& heights);
Crs without_heights(Crs const& crs);

/// Changes x and y of float64 [point, axis] in place. A point that has no place in the second
/// system gets NaN.
using Reprojection = std::function<void(Array const& points)>;
Reprojection reprojection(Crs const& from, Crs const& to);

/// As centres_of(), and reprojected. The rows of a raster are interpolated between exact points, to
/// a millionth of a cell, and `cells` must then be whole rows.
Array reprojected_centres(Description const& layout, detail::Interval cells,
                          Reprojection const& reproject);

/// PROJ's part in the calls above, for systems that are known and not plainly the same.
namespace proj {
Crs read(std::string const& text);
std::optional<int> code_of(Crs const& crs);
std::string title_of(Crs const& crs);
bool differ(Crs const& a, Crs const& b);
bool heights_differ(Crs const& a, Crs const& b);
Crs compound(Crs const& horizontal, Crs const& heights);
Crs horizontal_part(Crs const& crs);
}  // namespace proj

}  // namespace kernos::io

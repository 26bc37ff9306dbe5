#pragma once

#include "io/variable/variable.hpp"

namespace kernos::io {

/// A column of a table, whole.
struct NamedColumn {
  std::string name;
  Array values;                       // float64, with NaN where one is missing
  std::vector<std::string> labels{};  // if it is text, what its values 0, 1, ... stand for
};

/// The points of a GeoPackage, a shapefile, GeoJSON or any other local layer that GDAL reads.
struct PointLayer {
  std::vector<NamedColumn> columns;  // x, y and perhaps z, and then the attributes
  std::size_t dims;
  Crs crs;
  std::vector<Path> files;
};

/// "FILE" or "FILE:/layer". Nothing if GDAL finds no layer there.
std::optional<PointLayer> read_point_layer(std::string const& name);

}  // namespace kernos::io

#pragma once

// Points or cells, and what they carry, from any of their formats. docs/interpolate.md has the
// rules.

#include <functional>

#include <kernos/types/interpolate.hpp>

#include "core/ranks/share.hpp"
#include "io/geo/geotiff.hpp"

namespace kernos::io {

enum class Payload { nothing, values, classes };

struct PointRequest {
  Payload payload = Payload::nothing;
  /// Comma lists of columns; empty for the defaults.
  std::string coords{}, fields{};
  /// Missing, besides what the file itself marks.
  std::optional<double> nodata{};
  /// Of a LAS file's points; empty for all.
  std::vector<std::int64_t> point_classes{};
  int threads = 1;
  /// Of the points of an HDF5 or LAS file. Other formats are read whole.
  detail::Share share{};
  /// Is told how many points or cells will be held, before they are read, and may refuse them.
  std::function<void(std::int64_t count, bool are_cells)> admit = [](std::int64_t, bool) {};
};

struct PointCloud {
  Array points;  // float64 [point, axis]; not given for a raster
  std::optional<RasterHeader> raster;
  std::vector<std::string> axes{"x", "y", "z"};
  Crs crs;
  /// float64 [point]: the place of each in its file, if some were left out and no payload is read.
  Array places;
  std::int64_t filtered = 0;
  bool is_part = false;
  std::int64_t first = 0;  // of a part, in its file

  /// float64 [point, field] with NaN where missing, or int32 [point] with `nodata` there.
  Array known;
  std::vector<Band> fields;
  std::vector<std::string> labels;  // of classes that came as text
  /// The request's, or else the file's, or else NaN for values and the lowest int32 for classes.
  double nodata = 0;

  std::int64_t size() const {
    return raster ? raster->grid.size[0] * raster->grid.size[1] : points.shape()[0];
  }
  int dims() const { return raster ? 2 : static_cast<int>(points.shape()[1]); }
};

/// Whether the file's columns are chosen by name.
bool has_columns(std::string const& name);

/// Reads a table, a LAS file, a GeoTIFF, or an HDF5 group with `points`, and `values` or `classes`.
PointCloud read_point_cloud(std::string const& name, PointRequest const& request);

}  // namespace kernos::io

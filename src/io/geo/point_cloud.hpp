#pragma once

// Points or cells, and what they carry, from any of their formats. docs/interpolate.md has the
// rules.

#include <cmath>
#include <functional>

#include "io/geo/point_layer.hpp"
#include "io/variable/cells.hpp"

namespace kernos::io {

/// `either` is classes if the file says that it holds such, and otherwise values.
enum class Payload { nothing, values, classes, either };

/// Stands for a class that is missing, since integers have no NaN.
inline constexpr std::int32_t no_class = INT32_MIN;

inline bool is_class(double x) { return x >= -0x1p31 && x < 0x1p31 && x == std::trunc(x); }

struct PointRequest {
  Payload payload = Payload::nothing;
  /// Comma lists of columns; empty for the defaults.
  std::string coords{}, fields{};
  ReadOptions reading{};
  /// Missing, besides what the file itself marks.
  std::optional<double> nodata{};
  /// Of a LAS file's points; empty for all but the noise.
  std::vector<std::int64_t> point_classes{};
  /// Targets include lidar's noise, and have the usual coordinates if they lack `coords`.
  bool are_targets = false;
  /// Whether to read the columns of a table that are neither coordinates nor fields, or of
  /// lidar targets.
  bool keeps_columns = false;
  int threads = 1;
  /// Of the points of an HDF5 or LAS file. Other formats are read whole.
  detail::Share share{};
  /// Is told how many points or cells will be held, before they are read, and may refuse them.
  std::function<void(std::int64_t count, bool are_cells)> admit = [](std::int64_t, bool) {};
};

struct PointCloud {
  Array points;  // float64 [point, axis]; not given for a grid
  std::optional<Grid> grid;
  std::optional<Description> layout;  // of a raster, a swath or a mesh
  std::vector<std::string> axes{"x", "y", "z"};
  Crs crs;
  /// int64 [point]: the place of each in its file, if some were left out and no payload is read.
  Array places;
  std::int64_t filtered = 0;
  bool is_part = false, is_lidar = false;
  bool has_columns = false;          // among which its coordinates were chosen
  std::int64_t first = 0;            // of a part, in its file
  std::vector<Path> files;           // others that it draws on, or all its lidar tiles
  Shape points_in_tile;              // for each of those tiles, how many it has given
  bool has_doubtful_points = false;  // see Table

  Payload payload = Payload::nothing;
  /// float64 [point, field] with NaN where missing, or int32 [point] with no_class there.
  Array known;
  std::vector<std::string> fields;
  /// What the fields are, in their order and without the cells. One with axes stands for several.
  std::vector<Description> variables;
  std::optional<ScalarType> stored_type;  // of a raster's values
  std::vector<std::string> labels;        // of classes that came as text
  std::vector<NamedColumn> columns;       // the others

  std::int64_t size() const { return grid ? product(grid->size) : points.shape()[0]; }
  int dims() const { return grid ? 2 : static_cast<int>(points.shape()[1]); }
};

/// Reads a table, a layer of points, a raster, CF variables, an HDF5 group with `points`, or any
/// number of lidar tiles, for which a folder may stand.
PointCloud read_point_cloud(std::vector<std::string> const& given, PointRequest const& request);

/// The cells of a raster, a swath or a mesh, without reading its values.
Description read_layout(std::string const& name);

}  // namespace kernos::io

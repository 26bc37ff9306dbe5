#pragma once

#include <memory>
#include <optional>

#include <kernos/types/interpolate.hpp>

#include "io/geo/crs.hpp"
#include "io/plot/picture.hpp"

namespace kernos::io {

struct Band {
  std::string name;              // may be empty
  double scale = 1, offset = 0;  // carried through, but not applied, as in GDAL

  bool operator==(Band const&) const = default;
};

/// All of a raster but its cells.
struct RasterHeader {
  /// Its origin is a corner even for PixelIsPoint, and its step in y is negative if north is up.
  Grid grid{{0, 0}, {1, 1}, {0, 0}};
  bool placed = true;  // false for a plain TIFF, which has that origin and step
  ScalarType type = ScalarType::f64;
  std::vector<Band> bands;
  std::optional<double> nodata;  // rounded as the cells are, so that they compare equal
  Crs crs;
  std::vector<Colour> palette;  // for each code; written only for one band of uint8 or uint16

  bool operator==(RasterHeader const&) const = default;
};

struct Raster {
  RasterHeader header;
  Array values;  // [band, y, x], of the header's type
};

/// Reads no cells. A rotated raster, or one placed only by control points, is refused.
RasterHeader read_geotiff_header(Path const& file);

Raster read_geotiff(Path const& file);

/// Writes a raster from rows that come in order, in any portions, so that it may exceed memory.
/// The file is north-up: if the y step is positive, the writer turns the rows over.
class GeoTiffWriter {
 public:
  /// The threads compress. `file` must outlive the writer.
  GeoTiffWriter(PendingFile const& file, RasterHeader const& header, int threads);
  ~GeoTiffWriter();

  /// The next rows: [band, y, x], or [y, x] for one band; row-major, and of the header's type.
  void append(ArrayRef const& rows);
  /// Must be called after the last row, before the file is committed.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kernos::io

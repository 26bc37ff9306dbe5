#pragma once

#include <memory>

#include "io/variable/variable.hpp"

namespace kernos::io {

/// Whether an image is written to a TIFF of that name as a GeoTIFF.
inline bool is_geotiff(Path const& file, Description const& about) {
  auto const kind = extension_of(file.stem());
  return kind == ".cog" || (kind != ".ome" && about.place.world == World::map);
}

/// A layout with an axis of bands in front.
inline Description with_bands(Description layout, std::vector<std::string> const& names) {
  layout.axes.insert(
      layout.axes.begin(),
      {.size = std::ssize(names), .kind = AxisKind::channel, .name = "band", .labels = names});
  return layout;
}

/// Writes a raster from rows that come in order, in any portions, so that it may exceed memory. The
/// file is north-up: if the y step is positive, the writer turns the rows over. A name that ends in
/// .cog.tif gives a Cloud Optimized GeoTIFF.
class GeoTiffWriter {
 public:
  /// The axes are band, y and x, of which the last two must be even. `file` must outlive the
  /// writer. `units` has one for each band, where the description's does not serve. GDAL gives a
  /// band without a unit that of the vertical datum, so a map of classes is written without that
  /// datum.
  GeoTiffWriter(PendingFile const& file, Description const& about, ScalarType type,
                std::vector<std::string> const& units = {});
  ~GeoTiffWriter();

  /// The next rows: [band, y, x], or [y, x] for one band; row-major, and of the writer's type.
  void append(ArrayRef const& rows);
  /// Must be called after the last row, before the file is committed.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Has GDAL give a finished TIFF the keys of a reference system.
void add_crs(PendingFile const& file, Crs const& crs);

/// Has GDAL tile a finished GeoTIFF and add overviews, in which classes are not averaged.
void optimise_for_cloud(PendingFile const& file, bool holds_classes);

}  // namespace kernos::io

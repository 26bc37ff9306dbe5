// GDAL's part in writing a GeoTIFF. The cells come from our own writer, which is several times as
// fast.

#include <unistd.h>

#include "io/geo/gdal.hpp"
#include "io/geo/geotiff.hpp"

namespace kernos::io {
namespace {

/// A side file would be left behind under the temporary name.
GdalCalls::Settings const in_one_file{{"GDAL_PAM_ENABLED", "NO"},
                                      {"GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR"}};

void check(PendingFile const& file, bool succeeded) {
  require_in(file.target(), succeeded && !GdalCalls::has_failed(),
             "cannot be written: ", GdalCalls::reason());
}

}  // namespace

void add_crs(PendingFile const& file, Crs const& crs) {
  GdalCalls const calls(in_one_file);
  auto dataset = open_dataset(absolute(file.path()), GDAL_OF_RASTER | GDAL_OF_UPDATE, "GTiff");
  check(file, dataset && KERNOS_GDAL(GDALSetSpatialRef)(dataset.get(), reference_of(crs).get()) ==
                             CE_None);
  dataset.reset();
  check(file, true);
  dataset = open_dataset(absolute(file.path()), GDAL_OF_RASTER, "GTiff");
  if (!dataset || KERNOS_GDAL(GDALGetSpatialRef)(dataset.get()) == nullptr)
    throw FileError(
        concat(file.target().string(), ": GeoTIFF cannot hold ", describe(crs), "; write .nc"));
}

void optimise_for_cloud(PendingFile const& file, bool holds_classes) {
  GdalCalls const calls(in_one_file);
  std::string const name = absolute(file.path());
  auto const plain = open_dataset(name, GDAL_OF_RASTER, "GTiff");
  // The open file can still be read once it has lost its name, and so nothing is left of it.
  check(file, plain && unlink(name.c_str()) == 0);
  std::array<char const*, 5> const options{
      "COMPRESS=DEFLATE", "PREDICTOR=YES", "BIGTIFF=IF_SAFER",
      holds_classes ? "RESAMPLING=NEAREST" : "RESAMPLING=AVERAGE", nullptr};
  auto* const copy =
      KERNOS_GDAL(GDALCreateCopy)(KERNOS_GDAL(GDALGetDriverByName)("COG"), name.c_str(),
                                  plain.get(), 1, options.data(), nullptr, nullptr);
  if (copy != nullptr) KERNOS_GDAL(GDALClose)(copy);
  check(file, copy != nullptr);
}

}  // namespace kernos::io

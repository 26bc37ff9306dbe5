// What stands in for the formats that a build leaves out.

#include <kernos/config.hpp>

#include "io/cf/netcdf_writer.hpp"
#include "io/forest/forest_export.hpp"
#include "io/geo/covered_cells.hpp"
#include "io/geo/geotiff.hpp"
#include "io/geo/las.hpp"
#include "io/geo/point_layer.hpp"
#include "io/image/image_writers.hpp"
#include "io/image/nifti.hpp"
#include "io/tractography/trx.hpp"
#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

[[noreturn, maybe_unused]] void absent(Path const& file, char const* format) {
  throw FileError(concat(file.string(), ": this Kernos was built without ", format));
}

[[noreturn, maybe_unused]] void without_gdal() {
  throw DataError("a reference system is involved, and this Kernos was built without GDAL");
}

}  // namespace

#if !KERNOS_ENABLE_PNG
Variable open_png(Path const& file) { absent(file, "PNG"); }
#endif

#if !KERNOS_ENABLE_ONNX
void write_onnx(PendingFile const& file, Forest const&) { absent(file.target(), "ONNX"); }
#endif

#if !KERNOS_ENABLE_NIFTI
Image read_nifti(Path const& file) { absent(file, "NIfTI"); }
ImageHeader read_nifti_header(Path const& file) { absent(file, "NIfTI"); }
Variable open_nifti(Path const& file) { absent(file, "NIfTI"); }
void write_nifti(PendingFile const& file, Image const&) { absent(file.target(), "NIfTI"); }
ImageWriter nifti_writer(PendingFile const& file, Description const&, ScalarType) {
  absent(file.target(), "NIfTI");
}
#endif

#if !KERNOS_ENABLE_CODECS
std::unique_ptr<TractogramReader> open_trx(Path const& file) { absent(file, "ZIP archives"); }
#endif

#if !KERNOS_ENABLE_TIFF
Variable open_tiff(Path const& file, std::string&) { absent(file, "TIFF"); }
bool has_geo_tags(Path const& file) { absent(file, "TIFF"); }
ImageWriter tiff_writer(PendingFile const& file, Description const&, ScalarType) {
  absent(file.target(), "TIFF");
}
struct GeoTiffWriter::State {};
GeoTiffWriter::GeoTiffWriter(PendingFile const& file, Description const&, ScalarType,
                             std::vector<std::string> const&) {
  absent(file.target(), "TIFF");
}
GeoTiffWriter::~GeoTiffWriter() = default;
void GeoTiffWriter::append(ArrayRef const&) {}
void GeoTiffWriter::finish() {}
#endif

#if !KERNOS_ENABLE_NETCDF
std::vector<Variable> open_netcdf(std::string const& name) { absent(name, "netCDF"); }
NetcdfWriter::NetcdfWriter(PendingFile const& file, std::vector<cf::Member> const&) {
  absent(file.target(), "netCDF");
}
void NetcdfWriter::write(std::size_t, Box const&, void const*) const {}
void NetcdfWriter::finish() const {}
#endif

#if !KERNOS_ENABLE_LAZ
void unpack_laz(Path const& file, detail::Interval, int, std::int64_t,
                std::vector<std::string> const&, std::function<void(std::string_view)> const&) {
  absent(file,
         "LAZ; unpack it with `pdal translate IN.laz OUT.las` or `laszip -i IN.laz -o OUT.las`");
}
#endif

#if !KERNOS_ENABLE_GDAL
bool gdal_knows(Path const&) { return false; }
std::optional<Variable> open_with_gdal(std::string const&) { return {}; }
std::optional<PointLayer> read_point_layer(std::string const&) { return {}; }
std::optional<CoveredCells> cells_under_layer(std::string const&, std::string const&,
                                              Description const&) {
  return {};
}
void add_crs(PendingFile const& file, Crs const&) { absent(file.target(), "GDAL"); }
void optimise_for_cloud(PendingFile const& file, bool) { absent(file.target(), "GDAL"); }
Crs crs_from_keys(std::string_view, std::string_view, std::string_view) { without_gdal(); }
Crs crs_of_netcdf(Path const&, std::string const&) { without_gdal(); }
double metres_in(Crs const&) { without_gdal(); }
Reprojection reprojection(Crs const&, Crs const&) { without_gdal(); }
namespace proj {
Crs read(std::string const&) { without_gdal(); }
std::optional<int> code_of(Crs const&) { without_gdal(); }
std::string title_of(Crs const&) { without_gdal(); }
bool differ(Crs const&, Crs const&) { without_gdal(); }
bool heights_differ(Crs const&, Crs const&) { without_gdal(); }
Crs horizontal_part(Crs const&) { without_gdal(); }
Crs compound(Crs const&, Crs const&) { without_gdal(); }
}  // namespace proj
#endif

}  // namespace kernos::io

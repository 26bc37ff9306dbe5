#include "io/base/signatures.hpp"

#include <array>

namespace kernos::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes, format, advice;
  std::size_t offset = 0;
};

constexpr auto to_csv = "save the table as CSV"sv, unpack = "unpack it first"sv,
               to_ome = "convert it to OME-TIFF with bfconvert"sv,
               to_las = "convert it to LAS with pdal translate"sv,
               to_npy = "save the array with numpy.save"sv;

constexpr auto signatures = std::to_array<Signature>({
    {"PAR1", "Parquet", to_csv},
    {"ARROW1", "Arrow or Feather", to_csv},
    {"FEA1", "Feather", to_csv},
    {"Obj\x01", "Avro", to_csv},
    {"ORC\n", "ORC", to_csv},
    {"SQLite format 3", "an SQLite database or a GeoPackage", to_csv},
    {"\xD0\xCF\x11\xE0", "an Excel workbook or another Office file", to_csv},
    {"<stata_dta>", "a Stata table", to_csv},
    {"$FL2", "an SPSS table", to_csv},
    {"\xC2\xEA\x81\x60\xB3\x14\x11\xCF", "a SAS table", to_csv, 12},
    {"PK\x03\x04", "a ZIP archive, as Excel's .xlsx and NumPy's .npz are",
     "save a table as CSV, or unpack it"},
    {"\x1F\x8B", "compressed with gzip", unpack},
    {"BZh9", "compressed with bzip2", unpack},
    {"\xFD"
     "7zXZ",
     "compressed with xz", unpack},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", unpack},
    {"7z\xBC\xAF", "a 7-Zip archive", unpack},
    {"ustar\0"sv, "a tar archive", unpack, 257},
    {"\x80\x04\x95", "a Python pickle", "save a table as CSV, or an array with numpy.save"},
    {"\x80\x05\x95", "a Python pickle", "save a table as CSV, or an array with numpy.save"},
    {"%PDF-", "PDF", "export its data"},
    {"DICM", "DICOM", "convert it to NIfTI with dcm2niix", 128},
    {"NRRD000", "NRRD", "convert it to NIfTI"},
    {"ObjectType = ", "MetaImage", "convert it to NIfTI"},
    {"ZISRAWFILE", "Zeiss CZI", to_ome},
    {"\xDA\xCE\xBE\x0A", "Nikon ND2", to_ome},
    {"\x70\0\0\0"sv, "Leica LIF", to_ome},
    {"ASTM-E57", "E57", to_las},
    {"ply\nformat", "PLY", to_las},
    {"# .PCD", "PCD", to_las},
    {"# vtk DataFile", "VTK", to_npy},
    {"SIMPLE  =", "FITS", to_npy},
    {"GRIB\0"sv, "GRIB", "convert it with cdo -f nc copy"},
    {"\x0E\x03\x13\x01", "HDF4", "convert it with h4toh5"},
    {"MATLAB 5.0", "in MATLAB's older format", "save it with save(..., '-v7.3')"},
    {"CDF\x01", "in netCDF's classic format", "here it must be netCDF-4, as from nccopy -k nc4"},
    {"CDF\x02", "in netCDF's classic format", "here it must be netCDF-4, as from nccopy -k nc4"},
    {"CDF\x05", "in netCDF's classic format", "here it must be netCDF-4, as from nccopy -k nc4"},
    {"\x93NUMPY", "a NumPy array", "here it is read only as an image named .npy"},
});

}  // namespace

void refuse_known_format(Path const& file) {
  std::string start(300, '\0');
  start.resize(open_input(file).read(start.data(), std::ssize(start)).gcount());
  for (auto const& [bytes, format, advice, offset] : signatures) {
    require_in(file,
               offset >= start.size() || !std::string_view(start).substr(offset).starts_with(bytes),
               "is ", format, "; ", advice);
  }
}

}  // namespace kernos::io

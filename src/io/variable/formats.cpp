#include "io/variable/formats.hpp"

#include <iomanip>

#include <kernos/config.hpp>

#include "core/options.hpp"
#include "io/base/signatures.hpp"
#include "io/hdf5/hdf5.hpp"

namespace kernos::io {
namespace {

/// A world file, GDAL's notes or a mask, which only GDAL reads.
bool has_side_file(Path const& file) {
  bool const is_png = extension_of(file) == ".png";
  std::error_code unknown;
  auto const has = [&](char const* ending) { return exists(Path(file) += ending, unknown); };
  auto const has_instead = [&](char const* ending) {
    return exists(Path(file).replace_extension(ending), unknown);
  };
  return has(".aux.xml") || has(".msk") || has("w") || has_instead(".wld") ||
         has_instead(is_png ? ".pgw" : ".tfw") || has_instead(is_png ? ".PGW" : ".TFW");
}

Variable open_raw(Path const& file, ReadOptions const& options) {
  detail::check_ranges("kernos::io", options);
  std::string name = lower_case(options.raw_type);
  bool const is_big_endian = name.ends_with("be");
  if (is_big_endian) name.resize(name.size() - 2);
  auto type = raw_type_named(name);
  if (!type || options.raw_shape.empty()) {
    throw OptionError(concat(file.string(),
                             ": has no header; give its --raw-shape, and a --raw-type "
                             "such as uint8, int16, uint16be or float32"));
  }
  type->is_big_endian = is_big_endian;
  double const expected =
      static_cast<double>(options.raw_offset) + bytes_of(type->stored, options.raw_shape);
  require_in(file, expected == static_cast<double>(file_size(file)), "has ", file_size(file),
             " bytes, but ", to_string(options.raw_shape), " ", name, " after ", options.raw_offset,
             " bytes make ", std::fixed, std::setprecision(0), expected);
  return raw_variable(file, options.raw_offset, *type, plain_description(options.raw_shape));
}

Variable open_one(std::string const& name, ReadOptions& options) {
  Format const format = format_of(name);
  if (format == Format::slices) return open_slices(name, options);
  Path const file = Location::parse(name).file;
  if (!is_directory(file)) open_input(file);
  auto const extension = extension_of(file);
  if (!options.raw_shape.empty() || !options.raw_type.empty() || extension == ".raw")
    return open_raw(file, options);
  if (format == Format::hdf5) return open_hdf5(name);
  if (format == Format::npy) return open_npy(file);
  if (format == Format::nifti) return open_nifti(file);
  if (format == Format::mrc) return open_mrc(file);
  if (format == Format::png && !has_side_file(file)) return open_png(file);
  if (format == Format::tiff &&
      (extension == ".ome" || (!has_side_file(file) && !has_geo_tags(file))))
    return open_tiff(file, options.select);
  require_in(file, KERNOS_ENABLE_GDAL || (format != Format::png && format != Format::tiff),
             "is georeferenced, and this Kernos was built without GDAL");
  if (auto raster = open_with_gdal(name)) return std::move(*raster);
  refuse_known_format(file);
  throw FileError(concat(name,
                         ": is not an image; expected .tif, .png, .npy, .nii, .mrc, .zarr, .nc, "
                         ".h5, .mat or a folder of slices",
                         KERNOS_ENABLE_GDAL ? ", or a raster that GDAL reads"
                                            : "; this Kernos was built without GDAL"));
}

}  // namespace

Format format_of(std::string const& name) {
  using enum Format;
  static std::map<std::string, Format> const by_extension{
      {".nc", netcdf}, {".nc4", netcdf},   {".nc3", netcdf}, {".cdf", netcdf}, {".npy", npy},
      {".png", png},   {".tif", tiff},     {".tiff", tiff},  {".btf", tiff},   {".ome", tiff},
      {".nii", nifti}, {".nii.gz", nifti}, {".mrc", mrc},    {".mrcs", mrc},   {".rec", mrc},
      {".map", mrc},   {".st", mrc},       {".las", las},    {".laz", las},    {".csv", table},
      {".tsv", table}, {".txt", table},    {".xyz", table},  {".gpkg", other}};
  auto const location = Location::parse(name);
  if (std::error_code unknown; is_directory(location.file, unknown)) {
    // ArcInfo's grids and Esri's geodatabases are folders too.
    bool const is_gis = exists(location.file / "hdr.adf") || extension_of(location.file) == ".gdb";
    return is_zarr(location.file) ? zarr : is_gis ? other : slices;
  }
  auto const found = by_extension.find(extension_of(location.file));
  if (found != by_extension.end() &&
      (location.path.empty() || found->second == netcdf || found->second == other))
    return found->second;
  return location.is_hdf5() ? hdf5 : other;
}

bool is_for_gdal(std::string const& name) {
  Path const file = Location::parse(name).file;
  auto const extension = extension_of(file);
  if (!KERNOS_ENABLE_GDAL) {
    constexpr std::array usual{".gpkg", ".shp", ".geojson", ".fgb", ".vrt",
                               ".asc",  ".img", ".jp2",     ".bil"};
    require_in(file, std::ranges::count(usual, extension) == 0,
               "is geodata, and this Kernos was built without GDAL");
    return false;
  }
  // GDAL takes longer to load than most tables do to read.
  std::error_code missing;
  bool const may_be_raw = exists(Path(file).replace_extension(".hdr"), missing);
  return exists(file, missing) &&
         ((!extension.empty() && extension != ".dat") || may_be_raw || is_directory(file)) &&
         gdal_knows(file);
}

std::vector<Variable> open_variables(std::string const& name, ReadOptions& options) {
  return naming_file(name, [&]() -> std::vector<Variable> {
    Format const format = format_of(name);
    if (format == Format::netcdf) return open_netcdf(name);
    if (format == Format::zarr) return open_zarr(name);
    return {open_one(name, options)};
  });
}

Variable open_variable(std::string const& name, ReadOptions options, Strictness strictness) {
  auto all = open_variables(name, options);
  if (all.size() > 1)
    std::erase_if(all, [](Variable const& one) { return one.about.axes.size() < 2; });
  require_in(name, !all.empty(), "has no variable of numbers with two axes or more");
  if (all.size() > 1) {
    std::vector<std::string> names;
    names.reserve(all.size());
    for (auto const& one : all)
      names.push_back(concat(one.source, " (", to_string(one.shape()), ")"));
    throw FileError(
        concat(name, ": has ", all.size(), " candidates; name one of: ", listed(names, 12)));
  }
  return selected(std::move(all.front()), options.select, strictness);
}

}  // namespace kernos::io

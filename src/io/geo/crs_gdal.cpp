#include <cmath>
#include <cstring>
#include <numbers>

#include <cpl_vsi.h>
#include <nlohmann/json.hpp>

#include "io/geo/gdal.hpp"

namespace kernos::io {
namespace {

SpatialReference new_reference() {
  SpatialReference reference(KERNOS_GDAL(OSRNewSpatialReference)(nullptr), KERNOS_GDAL(OSRRelease));
  KERNOS_GDAL(OSRSetAxisMappingStrategy)(reference.get(), OAMS_TRADITIONAL_GIS_ORDER);
  return reference;
}

/// The text that one of GDAL's OSRExportTo functions gives.
template <class Export>
std::string exported(Export const& function, OGRSpatialReferenceH reference, char const* option) {
  char* text = nullptr;
  function(reference, &text, std::array<char const*, 2>{option, nullptr}.data());
  std::string copy = text != nullptr ? text : "";
  KERNOS_GDAL(VSIFree)(text);
  return copy;
}

SpatialReference horizontal_of(Crs const& crs) {
  auto reference = reference_of(crs);
  KERNOS_GDAL(OSRDemoteTo2D)(reference.get(), nullptr);
  return reference;
}

/// Null if it has none.
SpatialReference vertical_of(Crs const& crs) {
  auto const json = nlohmann::json::parse(
      exported(KERNOS_GDAL(OSRExportToPROJJSON), reference_of(crs).get(), nullptr), nullptr, false);
  return json.contains("components") && json["components"].size() > 1
             ? reference_of({json["components"][1].dump()})
             : nullptr;
}

bool are_same(SpatialReference const& a, SpatialReference const& b) {
  std::array<char const*, 3> const options{"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES",
                                           "CRITERION=EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS",
                                           nullptr};
  return KERNOS_GDAL(OSRIsSameEx)(a.get(), b.get(), options.data()) != 0;
}

std::string name_of(SpatialReference const& reference) {
  char const* const name = KERNOS_GDAL(OSRGetName)(reference.get());
  return name != nullptr ? name : "unknown";
}

/// A TIFF of one pixel, with those tags of the given types and widths.
std::string tiff_with(
    std::vector<std::tuple<std::uint16_t, std::uint16_t, std::size_t, std::string>> const& tags) {
  auto const bytes = [](auto number) {
    return std::string(reinterpret_cast<char const*>(&number), sizeof number);
  };
  std::string body("II*\0....\0\0", 10), entries;
  for (auto const& [tag, type, width, data] : tags) {
    if (data.empty()) continue;
    entries += bytes(tag) + bytes(type) + bytes(static_cast<std::uint32_t>(data.size() / width));
    entries += data.size() <= 4 ? data + std::string(4 - data.size(), '\0')
                                : bytes(static_cast<std::uint32_t>(body.size()));
    body += data + std::string(data.size() % 2, '\0');
  }
  body.replace(4, 4, bytes(static_cast<std::uint32_t>(body.size())));
  return body + bytes(static_cast<std::uint16_t>(entries.size() / 12)) + entries +
         std::string(4, '\0');
}

/// Some programs pad the directory with keys of 0, or miscount them, which GDAL takes for damage.
std::string sound_keys(std::string_view keys) {
  std::string kept(keys.substr(0, 8));
  for (std::size_t at = 8; at + 8 <= keys.size(); at += 8) {
    if (keys[at] != 0 || keys[at + 1] != 0) kept += keys.substr(at, 8);
  }
  auto const count = static_cast<std::uint16_t>(kept.size() / 8 - 1);
  if (kept.size() >= 8) std::memcpy(&kept[6], &count, 2);
  return kept;
}

}  // namespace

SpatialReference reference_of(Crs const& crs) {
  auto reference = new_reference();
  if (KERNOS_GDAL(OSRSetFromUserInput)(reference.get(), crs.definition.c_str()) != OGRERR_NONE)
    throw DataError(
        concat("'", excerpt(crs.definition), "' is not a reference system that PROJ knows"));
  return reference;
}

Crs crs_of(OGRSpatialReferenceH reference) {
  if (reference == nullptr || KERNOS_GDAL(OSRIsLocal)(reference) != 0) return {};
  Crs crs{exported(KERNOS_GDAL(OSRExportToWktEx), reference, "FORMAT=WKT2_2018"),
          KERNOS_GDAL(OSRIsGeographic)(reference) != 0};
  require<DataError>(
      !crs.geographic ||
          std::abs(KERNOS_GDAL(OSRGetAngularUnits)(reference, nullptr) * 180 / std::numbers::pi -
                   1) < 1e-9,
      "has longitudes and latitudes that are not in degrees; reproject it first");
  return crs;
}

Crs proj::read(std::string const& text) {
  GdalCalls const calls;
  return crs_of(reference_of({text}).get());
}

Crs crs_from_keys(std::string_view keys, std::string_view numbers, std::string_view text) {
  using namespace std::string_literals;
  constexpr std::uint16_t ascii = 2, shorts = 3, doubles = 12;
  // The width, the height, the bits, the strip's place and length, and then GeoTIFF's three.
  std::string tiff = tiff_with({{256, shorts, 2, "\1\0"s},
                                {257, shorts, 2, "\1\0"s},
                                {258, shorts, 2, "\10\0"s},
                                {273, shorts, 2, "\10\0"s},
                                {279, shorts, 2, "\1\0"s},
                                {34735, shorts, 2, sound_keys(keys)},
                                {34736, doubles, 8, std::string(numbers)},
                                {34737, ascii, 1, replaced(std::string(text), "\0"s, "|") + '\0'}});
  GdalCalls const calls;
  auto const name = concat("/vsimem/kernos-", static_cast<void*>(tiff.data()), ".tif");
  KERNOS_GDAL(VSIFCloseL)
  (KERNOS_GDAL(VSIFileFromMemBuffer)(name.c_str(), reinterpret_cast<GByte*>(tiff.data()),
                                     tiff.size(), 0));
  auto const dataset = open_dataset(name, GDAL_OF_RASTER, "GTiff");
  KERNOS_GDAL(VSIUnlink)(name.c_str());
  return crs_of(dataset ? KERNOS_GDAL(GDALGetSpatialRef)(dataset.get()) : nullptr);
}

Crs crs_of_netcdf(Path const& file, std::string const& variable) {
  GdalCalls const calls;
  auto const dataset =
      open_dataset(concat("NETCDF:\"", canonical(file).string(),
                          "\":", variable.rfind('/') == 0 ? variable.substr(1) : variable),
                   GDAL_OF_RASTER, "netCDF");
  return crs_of(dataset ? KERNOS_GDAL(GDALGetSpatialRef)(dataset.get()) : nullptr);
}

std::optional<int> proj::code_of(Crs const& crs) {
  GdalCalls const calls;
  auto const reference = horizontal_of(crs);
  char const* const authority = KERNOS_GDAL(OSRGetAuthorityName)(reference.get(), nullptr);
  if (authority == nullptr || std::string_view(authority) != "EPSG") return {};
  return parse_number<int>(KERNOS_GDAL(OSRGetAuthorityCode)(reference.get(), nullptr));
}

double metres_in(Crs const& crs) {
  GdalCalls const calls;
  return KERNOS_GDAL(OSRGetLinearUnits)(horizontal_of(crs).get(), nullptr);
}

std::string proj::title_of(Crs const& crs) {
  GdalCalls const calls;
  auto const reference = reference_of(crs);
  if (auto const code = epsg_of(crs)) return concat(name_of(reference), " (EPSG:", *code, ")");
  auto const as_proj = [](OGRSpatialReferenceH one, char** text, char const* const*) {
    KERNOS_GDAL(OSRExportToProj4)(one, text);
  };
  return concat(name_of(reference), " (", trimmed(exported(as_proj, reference.get(), nullptr)),
                ")");
}

bool proj::differ(Crs const& a, Crs const& b) {
  GdalCalls const calls;
  return !are_same(horizontal_of(a), horizontal_of(b));
}

bool proj::heights_differ(Crs const& a, Crs const& b) {
  GdalCalls const calls;
  auto const first = vertical_of(a), second = vertical_of(b);
  return first && second && !are_same(first, second);
}

Crs proj::compound(Crs const& horizontal, Crs const& heights) {
  GdalCalls const calls;
  auto const plane = horizontal_of(horizontal), vertical = vertical_of(heights),
             both = new_reference();
  if (!vertical) return horizontal;
  KERNOS_GDAL(OSRSetCompoundCS)
  (both.get(), concat(name_of(plane), " + ", name_of(vertical)).c_str(), plane.get(),
   vertical.get());
  return crs_of(both.get());
}

Crs proj::horizontal_part(Crs const& crs) {
  GdalCalls const calls;
  return crs_of(horizontal_of(crs).get());
}

Reprojection reprojection(Crs const& from, Crs const& to) {
  GdalCalls const calls;
  auto* const made = KERNOS_GDAL(OCTNewCoordinateTransformation)(horizontal_of(from).get(),
                                                                 horizontal_of(to).get());
  if (made == nullptr)
    throw DataError(concat("PROJ cannot go from ", describe(from), " to ", describe(to)));
  return [transformation = std::shared_ptr<void>(
              made, KERNOS_GDAL(OCTDestroyCoordinateTransformation))](Array const& points) {
    std::int64_t const count = points.shape()[0], dims = points.shape()[1];
    KERNOS_GDAL(CPLPushErrorHandler)(KERNOS_GDAL(CPLQuietErrorHandler));
    constexpr int batch = 256;
    std::array<double, batch> x, y;
    std::array<int, batch> done;
    for (std::int64_t first = 0; first < count; first += batch) {
      double* const own = points.as<double>().data() + first * dims;
      auto const size = static_cast<int>(std::min<std::int64_t>(batch, count - first));
      for (int i = 0; i < size; ++i)
        std::tie(x[i], y[i], done[i]) = std::tuple(own[i * dims], own[i * dims + 1], 0);
      KERNOS_GDAL(OCTTransformEx)
      (transformation.get(), size, x.data(), y.data(), nullptr, done.data());
      for (int i = 0; i < size; ++i) {
        own[i * dims] = done[i] != 0 ? x[i] : std::nan("");
        own[i * dims + 1] = y[i];
      }
    }
    KERNOS_GDAL(CPLPopErrorHandler)();
  };
}

}  // namespace kernos::io

#include "io/geo/point_layer.hpp"

#include <cmath>

#include <ogr_api.h>

#include "io/geo/gdal.hpp"
#include "io/hdf5/hdf5.hpp"

namespace kernos::io {
namespace {

OGRLayerH choose_layer(Dataset const& dataset, Location const& location) {
  std::vector<std::string> names;
  std::vector<OGRLayerH> layers;
  for (int i = 0; i < KERNOS_GDAL(GDALDatasetGetLayerCount)(dataset.get()); ++i) {
    auto* const layer = KERNOS_GDAL(GDALDatasetGetLayer)(dataset.get(), i);
    if (KERNOS_GDAL(OGR_L_GetGeomType)(layer) == wkbNone) continue;
    names.push_back(concat("/", KERNOS_GDAL(OGR_L_GetName)(layer)));
    layers.push_back(layer);
    if (names.back() == location.path) return layer;
  }
  require_in(location.file, layers.size() <= 1 && (location.path.empty() || layers.empty()), "has ",
             layers.size(), " layers; name one as FILE:/layer from: ", listed(names, 12));
  return layers.empty() ? nullptr : layers.front();
}

/// A column as it grows.
struct Growing {
  std::string name;
  bool is_text = false;
  std::vector<double> values{};
  std::map<std::string, double> codes{};

  void add(OGRFeatureH feature, int field) {
    if (KERNOS_GDAL(OGR_F_IsFieldSetAndNotNull)(feature, field) == 0)
      return values.push_back(std::nan(""));
    if (!is_text) return values.push_back(KERNOS_GDAL(OGR_F_GetFieldAsDouble)(feature, field));
    values.push_back(
        codes.try_emplace(KERNOS_GDAL(OGR_F_GetFieldAsString)(feature, field), codes.size())
            .first->second);
  }

  NamedColumn whole() const {
    std::vector<std::string> labels(codes.size());
    for (auto const& [text, code] : codes) labels[static_cast<std::size_t>(code)] = text;
    return {name, Array(values, {std::ssize(values)}), labels};
  }
};

/// Null stands for a feature without a place.
std::vector<OGRGeometryH> points_of(OGRGeometryH geometry) {
  if (geometry == nullptr || KERNOS_GDAL(OGR_G_IsEmpty)(geometry) != 0) return {nullptr};
  auto const kind = KERNOS_GDAL(OGR_GT_Flatten)(KERNOS_GDAL(OGR_G_GetGeometryType)(geometry));
  if (kind == wkbPoint) return {geometry};
  require<DataError>(kind == wkbMultiPoint, "has a ",
                     lower_case(KERNOS_GDAL(OGR_G_GetGeometryName)(geometry)), "; expected points");
  std::vector<OGRGeometryH> points(KERNOS_GDAL(OGR_G_GetGeometryCount)(geometry));
  for (int i = 0; i < std::ssize(points); ++i)
    points[i] = KERNOS_GDAL(OGR_G_GetGeometryRef)(geometry, i);
  return points;
}

}  // namespace

std::optional<PointLayer> read_point_layer(std::string const& name) {
  GdalCalls const calls;
  auto const location = Location::parse(name);
  auto const dataset = open_local(location.file, GDAL_OF_VECTOR | GDAL_OF_RASTER);
  auto* const layer = dataset ? choose_layer(dataset, location) : nullptr;
  if (layer == nullptr) return {};
  std::vector<Growing> columns{{"x"}, {"y"}, {"z"}};
  auto* const definition = KERNOS_GDAL(OGR_L_GetLayerDefn)(layer);
  int const fields = KERNOS_GDAL(OGR_FD_GetFieldCount)(definition);
  for (int i = 0; i < fields; ++i) {
    auto* const field = KERNOS_GDAL(OGR_FD_GetFieldDefn)(definition, i);
    auto const type = KERNOS_GDAL(OGR_Fld_GetType)(field);
    columns.push_back({KERNOS_GDAL(OGR_Fld_GetNameRef)(field),
                       type != OFTInteger && type != OFTInteger64 && type != OFTReal});
  }

  bool has_z = false;
  KERNOS_GDAL(CPLErrorReset)();
  while (auto* const next = KERNOS_GDAL(OGR_L_GetNextFeature)(layer)) {
    std::shared_ptr<void> const feature(next, KERNOS_GDAL(OGR_F_Destroy));
    for (auto* const point : points_of(KERNOS_GDAL(OGR_F_GetGeometryRef)(next))) {
      bool const is_3d = point != nullptr && KERNOS_GDAL(OGR_G_Is3D)(point) != 0;
      has_z |= is_3d;
      columns[0].values.push_back(point != nullptr ? KERNOS_GDAL(OGR_G_GetX)(point, 0)
                                                   : std::nan(""));
      columns[1].values.push_back(point != nullptr ? KERNOS_GDAL(OGR_G_GetY)(point, 0)
                                                   : std::nan(""));
      columns[2].values.push_back(is_3d ? KERNOS_GDAL(OGR_G_GetZ)(point, 0) : std::nan(""));
      for (int i = 0; i < fields; ++i) columns[3 + i].add(next, i);
    }
  }
  require_in(location.file, !GdalCalls::has_failed(),
             "is cut off or damaged: ", GdalCalls::reason());
  if (!has_z) columns.erase(columns.begin() + 2);

  PointLayer points{
      {}, has_z ? 3U : 2U, crs_of(KERNOS_GDAL(OGR_L_GetSpatialRef)(layer)), files_of(dataset)};
  for (auto const& column : columns) {
    // The geometry keeps its names, and an attribute that has one of them is renamed.
    bool const is_taken = std::ranges::count(points.columns, column.name, &NamedColumn::name) > 0;
    points.columns.push_back(column.whole());
    if (is_taken) points.columns.back().name += "_attribute";
  }
  return points;
}

}  // namespace kernos::io

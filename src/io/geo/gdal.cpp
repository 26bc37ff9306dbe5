#include "io/geo/gdal.hpp"

#include <set>

#include <cpl_http.h>
#include <cpl_string.h>
#include <pugixml.hpp>

#include "found/gdal_file.hpp"
#include "io/base/parallel.hpp"
#include "io/base/signatures.hpp"
#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

CPLHTTPResult* refuse_request(char const* /*address*/, CSLConstList /*options*/,
                              GDALProgressFunc /*progress*/, void* /*its_data*/,
                              CPLHTTPFetchWriteFunc /*write*/, void* /*its_data_too*/,
                              void* /*own_data*/) {
  auto* const result =
      static_cast<CPLHTTPResult*>(KERNOS_GDAL(CPLCalloc)(1, sizeof(CPLHTTPResult)));
  result->nStatus = 1;
  result->pszErrBuf = KERNOS_GDAL(CPLStrdup)("Kernos does not use the network");
  return result;
}

/// All but those for services, and those for the tables of text that Kernos reads itself.
std::vector<char const*> local_drivers() {
  std::set<std::string_view> const others{"CSV",
                                          "XYZ",
                                          "HTTP",
                                          "WMS",
                                          "WMTS",
                                          "WCS",
                                          "WFS",
                                          "OAPIF",
                                          "OGCAPI",
                                          "CSW",
                                          "STACIT",
                                          "STACTA",
                                          "KMLSUPEROVERLAY",
                                          "GDALG"};
  std::vector<char const*> names;
  for (int i = 0; i < KERNOS_GDAL(GDALGetDriverCount)(); ++i) {
    char const* const name = KERNOS_GDAL(GDALGetDriverShortName)(KERNOS_GDAL(GDALGetDriver)(i));
    if (!others.contains(name)) names.push_back(name);
  }
  return names;
}

/// A virtual dataset may name anything as a source, a database too, and GDAL reads some sources
/// that it cannot open as empty.
void require_local_sources(Path const& file, int depth = 0) {
  std::string start(1024, '\0');
  if (is_regular_file(file)) open_input(file).read(start.data(), std::ssize(start));
  if (start.find("<VRTDataset") == std::string::npos &&
      start.find("<OGRVRTDataSource") == std::string::npos)
    return;
  pugi::xml_document document;
  require_in(file, depth < 8 && document.load_file(file.c_str()),
             "is a damaged virtual dataset, or one that draws on itself");
  auto const check = [&](auto const& next, pugi::xml_node parent, int level) -> void {
    require_in(file, level < 32, "is nested too deeply");
    for (auto const node : parent.children()) {
      auto const tag = lower_case(node.name());
      next(next, node, level + 1);
      if (tag != "sourcefilename" && tag != "sourcedataset" && tag != "srcdatasource") continue;
      std::string_view const text = node.text().get();
      // As in NETCDF:"sst.nc":sst
      Path const named =
          text.find(":\"") != std::string_view::npos ? after(text, ":\"", '"') : trimmed(text);
      bool const is_relative =
          node.attribute("relativeToVRT").as_bool() || node.attribute("relativetoVRT").as_bool();
      Path const source = is_relative ? file.parent_path() / named : named;
      std::error_code missing;
      require_in(file, exists(source, missing), "draws on ", excerpt(text),
                 ", which is not a file on this machine");
      require_local_sources(source, depth + 1);
    }
  };
  check(check, document.root(), 0);
}

}  // namespace

LazyLibrary const& gdal_library() {
  static LazyLibrary const library("GDAL", KERNOS_GDAL_FILE);
  return library;
}

GdalCalls::GdalCalls(Settings const& more) {
  KERNOS_GDAL(CPLPushErrorHandler)(KERNOS_GDAL(CPLQuietErrorHandler));
  [[maybe_unused]] static bool const is_started = [] {
    KERNOS_GDAL(GDALAllRegister)();
    KERNOS_GDAL(OSRSetPROJEnableNetwork)(0);
    return true;
  }();
  KERNOS_GDAL(CPLErrorReset)();
  KERNOS_GDAL(CPLHTTPPushFetchCallback)(refuse_request, nullptr);
  // The first two stop /vsicurl and whatever calls curl itself, which knows no such proxy.
  Settings settings{{"CPL_VSIL_CURL_ALLOWED_FILENAME", "none"},
                    {"GDAL_HTTP_PROXY", "none://none"},
                    {"GDAL_NUM_THREADS", std::to_string(host_threads())},
                    {"GTIFF_REPORT_COMPD_CS", "YES"}};
  settings.insert(settings.end(), more.begin(), more.end());
  for (auto const& [key, value] : settings) {
    char const* const old = KERNOS_GDAL(CPLGetThreadLocalConfigOption)(key, nullptr);
    replaced_.emplace_back(key, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    KERNOS_GDAL(CPLSetThreadLocalConfigOption)(key, value.c_str());
  }
}

GdalCalls::~GdalCalls() {
  for (auto const& [key, old] : replaced_)
    KERNOS_GDAL(CPLSetThreadLocalConfigOption)(key, old ? old->c_str() : nullptr);
  KERNOS_GDAL(CPLHTTPPopFetchCallback)();
  KERNOS_GDAL(CPLPopErrorHandler)();
}

std::string GdalCalls::reason() { return replaced(KERNOS_GDAL(CPLGetLastErrorMsg)(), "\n", " "); }

bool GdalCalls::has_failed() { return KERNOS_GDAL(CPLGetLastErrorType)() >= CE_Failure; }

Dataset open_dataset(std::string const& name, unsigned flags, char const* driver) {
  auto drivers = driver != nullptr ? std::vector{driver} : local_drivers();
  drivers.push_back(nullptr);
  auto* const opened =
      KERNOS_GDAL(GDALOpenEx)(name.c_str(), flags, drivers.data(), nullptr, nullptr);
  if (opened == nullptr) return {};
  return {opened, [](void* dataset) {
            KERNOS_GDAL(CPLPushErrorHandler)(KERNOS_GDAL(CPLQuietErrorHandler));
            KERNOS_GDAL(GDALClose)(dataset);
            KERNOS_GDAL(CPLPopErrorHandler)();
          }};
}

Dataset open_local(Path const& file, unsigned flags) {
  require_local_sources(file);
  // A whole path cannot be taken for a connection string.
  auto dataset = open_dataset(absolute(file), flags);
  bool const has_failed = !dataset && GdalCalls::has_failed();
  // A driver may claim a format, such as Parquet, and then lack its library.
  if (has_failed && is_regular_file(file)) refuse_known_format(file);
  require_in(file, !has_failed, "cannot be read: ", GdalCalls::reason());
  return dataset;
}

bool gdal_knows(Path const& file) {
  GdalCalls const calls;
  return open_local(file, GDAL_OF_RASTER | GDAL_OF_VECTOR) != nullptr;
}

std::vector<Path> files_of(Dataset const& dataset) {
  char** const names = KERNOS_GDAL(GDALGetFileList)(dataset.get());
  std::vector<Path> files(names, names + KERNOS_GDAL(CSLCount)(names));
  KERNOS_GDAL(CSLDestroy)(names);
  return files;
}

}  // namespace kernos::io

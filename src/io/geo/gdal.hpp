#pragma once

// What the geographic sources share of GDAL's C interface.

#include <cpl_conv.h>
#include <gdal.h>
#include <ogr_srs_api.h>

#include "io/base/lazy_library.hpp"
#include "io/geo/crs.hpp"

/// A function of GDAL. The caller must hold a GdalCalls.
#define KERNOS_GDAL(function) KERNOS_FROM(::kernos::io::gdal_library, function)

namespace kernos::io {

LazyLibrary const& gdal_library();

/// While it lives, this thread's calls of GDAL print nothing and cannot reach the network. A host
/// code's own settings then return.
class GdalCalls {
 public:
  using Settings = std::vector<std::pair<char const*, std::string>>;

  explicit GdalCalls(Settings const& more = {});
  GdalCalls(GdalCalls const&) = delete;
  GdalCalls& operator=(GdalCalls const&) = delete;
  ~GdalCalls();

  /// GDAL's last complaint.
  static std::string reason();
  static bool has_failed();

 private:
  std::vector<std::pair<char const*, std::optional<std::string>>> replaced_;
};

/// An open dataset.
using Dataset = std::shared_ptr<void>;

/// With GDAL's flags, and one driver or any that is local. Null if it cannot be opened.
Dataset open_dataset(std::string const& name, unsigned flags, char const* driver = nullptr);

/// A user's file. Null if no driver knows it, and a FileError if one does but fails.
Dataset open_local(Path const& file, unsigned flags);

/// Those that it is made of.
std::vector<Path> files_of(Dataset const& dataset);

using SpatialReference = std::shared_ptr<void>;

/// With x before y, whatever the system's authority says.
SpatialReference reference_of(Crs const& crs);
Crs crs_of(OGRSpatialReferenceH reference);

}  // namespace kernos::io

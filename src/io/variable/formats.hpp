#pragma once

// Which reader a name goes to, and the readers.

#include "io/variable/selection.hpp"

namespace kernos::io {

enum class Format { hdf5, netcdf, zarr, slices, npy, png, tiff, nifti, mrc, las, table, other };

/// By the extension, and for a folder by what it holds. GDAL is asked about the others.
Format format_of(std::string const& name);

/// The variables of data in "FILE", or the one that "FILE:/path" names. A selection that chooses
/// among a file's separate images loses that entry.
std::vector<Variable> open_variables(std::string const& name, ReadOptions& options);

/// The only one with two axes or more, selected from.
Variable open_variable(std::string const& name, ReadOptions options = {},
                       Strictness strictness = Strictness::strict);

Variable open_hdf5(std::string const& name);
Variable open_npy(Path const& file);
Variable open_png(Path const& file);
Variable open_tiff(Path const& file, std::string& selection);
Variable open_nifti(Path const& file);
Variable open_mrc(Path const& file);
Variable open_slices(Path const& folder, ReadOptions& options);
std::vector<Variable> open_netcdf(std::string const& name);
std::vector<Variable> open_zarr(Path const& folder);
bool gdal_knows(Path const& file);
/// Nothing if GDAL knows no such raster.
std::optional<Variable> open_with_gdal(std::string const& name);

/// Whether a name of Format::other is left to GDAL, and not read as a table of text.
bool is_for_gdal(std::string const& name);

bool is_zarr(Path const& folder);

/// Whether a TIFF has the tags of GeoTIFF or GDAL, or a mask.
bool has_geo_tags(Path const& file);

}  // namespace kernos::io

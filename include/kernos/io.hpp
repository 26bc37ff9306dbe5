#pragma once

/// \file
/// Reads what each job needs from files, in the formats of docs/formats.md. Link `Kernos::io`.
/// Every call runs on the host, returns host memory, and throws FileError for a file that cannot be
/// read or written, or that breaks its format.

#include <filesystem>
#include <functional>

#include <kernos/error.hpp>
#include <kernos/teletext_display.hpp>
#include <kernos/types/commit_inputs.hpp>
#include <kernos/types/description.hpp>
#include <kernos/types/forest.hpp>
#include <kernos/types/interpolate.hpp>
#include <kernos/types/table.hpp>

namespace kernos::io {

/// Numbers with the last index fastest, which an unmanaged LayoutRight View can wrap.
template <class T>
struct Dense {
  std::vector<T> values;            ///< The elements.
  std::vector<std::int64_t> shape;  ///< The extents, the slowest first.
};

/// An image, and what its file says about it.
template <class T>
struct DescribedImage {
  Dense<T> image;               ///< A missing pixel is NaN, or 0 in integers.
  Dense<std::uint8_t> missing;  ///< 1 where a pixel is missing; empty if none is.
  Description description;      ///< Its axes, its place and its attributes.
};

/// Reads an image, or `FILE.h5:/path` of one to three axes. T is float, double or an integer type
/// of `<cstdint>`, and a value that an integer type cannot hold is refused. Throws OptionError for
/// bad options.
template <class T>
DescribedImage<T> load_image(std::string const& name, ReadOptions const& options = {});

/// Reads only the values of an image, for labelling or matching. An integer type is refused if any
/// are missing.
template <class T>
Dense<T> load_array(std::string const& name, ReadOptions const& options = {});

/// Sources for interpolation: points, or the cells of a raster.
struct Sources {
  Dense<double> points;      ///< [N, 2 or 3]; empty for a raster
  std::optional<Grid> grid;  ///< A raster's grid.
  Dense<double> values;      ///< [N, fields] or [ny, nx, fields], with NaN where one is missing
  std::vector<std::string> fields;  ///< The name of each field.
  Crs crs;                          ///< If it is geographic, give the index a Sphere.
};

/// Reads a table, lidar, a layer of points, a raster, netCDF or an HDF5 group. `fields` lists
/// columns, bands or variables; all by default.
Sources load_sources(std::string const& name, std::string const& fields = "",
                     ReadOptions const& options = {});

/// What fit_forest takes. Text has become codes, which `names` explains; give that to the Forest,
/// and the features that have levels to ForestOptions::categorical_features. With several
/// `names.outputs`, the targets are [rows, outputs].
struct TrainingTable {
  Dense<double> table;          ///< [rows, features]
  std::vector<double> targets,  ///< What to predict for each row.
      sample_weight;            ///< Each row's weight; empty if none is named.
  ForestTask task;              ///< The task that was given, or that the targets suggest.
  ForestNames names;            ///< The names of the columns, classes and levels.
};

/// Reads a CSV file or an HDF5 matrix. Without a task, the targets suggest one. Throws OptionError
/// too.
TrainingTable load_training_table(std::string const& name, TableOptions const& options,
                                  std::optional<ForestTask> task = {});

/// Reads a table, or a raster with a row for each cell, in the columns and codes of a forest.
Dense<double> load_table(std::string const& name, Forest const& forest,
                         TableOptions const& options = {});

/// Writes a model as HDF5. An existing file is replaced only once the new one is whole.
void save_forest(std::filesystem::path const& file, Forest const& forest);

/// Reads a model that any interface has saved, and checks it.
Forest load_forest(std::filesystem::path const& file);

/// Writes a model for other programs, by the file's extension: .onnx, or .tl for Treelite.
void export_forest(std::filesystem::path const& file, Forest const& forest);

/// The used lines of a capture, and the options that suit its card.
struct Capture {
  Dense<std::uint16_t> lines;           ///< [n, line_length], with 256 for each level.
  teletext::DeconvolveOptions options;  ///< What to give the Deconvolver.
};

/// Reads a whole .vbi or .tbc file, which FLAC may compress. Unless the options name another card
/// than the default, a .tbc's side file gives it. Throws OptionError too.
Capture load_capture(std::filesystem::path const& file,
                     teletext::CaptureOptions const& options = {});

/// Returns a page's 25 rows as a receiver shows them, in UTF-8.
std::string text_of(teletext::Page const& page);

/// Reads the pages of an editor's .tti file, or of all those in a folder.
std::vector<teletext::Page> load_tti(std::filesystem::path const& file);

/// Returns the text of a .tti file. That format cannot hold rows of 8-bit data, so they are left
/// out.
std::string tti_of(std::span<teletext::Page const> pages,
                   teletext::DisplayOptions const& options = {});

/// Returns the address at which the edit.tf editor opens a page.
std::string editor_link(teletext::Page const& page, teletext::DisplayOptions const& options = {});

/// Reads hamming.dat, parity.dat and full.dat, in vhs-teletext's format.
teletext::Tables load_tables(std::filesystem::path const& directory);

/// Reads the model.h5 of `kernos teletext train`.
teletext::ChannelModel load_channel_model(std::filesystem::path const& file);

/// A NIfTI or .mif image, scaled as its header says.
struct Volumes {
  ImageGrid grid;      ///< Where its voxels lie.
  Dense<float> image;  ///< [volumes, z, y, x]
};

/// Reads a NIfTI or .mif image.
Volumes load_volumes(std::filesystem::path const& file);

/// An image whose volumes are the x, y and z of each peak in turn.
struct Peaks : Volumes {
  commit::Frame frame;  ///< The frame that the file's format states.
};

/// Reads a NIfTI or .mif image of peaks.
Peaks load_peaks(std::filesystem::path const& file);

/// Reads a scheme file or the table in a .mif image, and turns its gradients onto the axes of that
/// grid. Throws OptionError for bad options.
commit::Scheme load_scheme(ImageGrid const& grid, std::filesystem::path const& file,
                           commit::GradientOptions const& options = {});
/// Reads FSL's two files, and turns their gradients onto the axes of that grid.
commit::Scheme load_scheme(ImageGrid const& grid, std::filesystem::path const& bvals,
                           std::filesystem::path const& bvecs,
                           commit::GradientOptions const& options = {});

/// Reads a .tck, .trk or .trx file for an image on that grid. Calls use() for each batch, with what
/// Dictionary::add takes: points [n, 3] in world mm, and offsets.
void read_streamlines(std::filesystem::path const& file, ImageGrid const& grid,
                      std::function<void(Dense<double> const& points,
                                         std::vector<std::int64_t> const& offsets)> const& use);

/// Reads a label for each streamline, or the two regions from tck2connectome -out_assignments.
commit::Groups load_groups(std::filesystem::path const& file);

/// Writes each streamline's weight on a line of its own, as MRtrix3 reads them.
void save_weights(std::filesystem::path const& file, std::vector<double> const& weights);

}  // namespace kernos::io

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <kernos/io.hpp>
#include <kernos/version.hpp>

#include "cli/app/config_file.hpp"
#include "cli/app/run.hpp"
#include "io/base/parallel.hpp"
#include "io/cf/cf.hpp"
#include "io/geo/las.hpp"
#include "io/geo/point_layer.hpp"
#include "io/hdf5/hdf5_shared.hpp"
#include "io/image/nifti.hpp"
#include "io/table/number_rows.hpp"
#include "io/table/table.hpp"
#include "io/teletext/capture.hpp"
#include "io/teletext/packets.hpp"
#include "io/teletext/pattern_set.hpp"
#include "io/tractography/commit_dictionary.hpp"
#include "io/tractography/mif.hpp"
#include "io/tractography/scheme.hpp"
#include "io/tractography/tractogram.hpp"
#include "io/variable/cells.hpp"
#include "io/variable/formats.hpp"
#include "runtime/teletext.hpp"

namespace kernos::cli {
namespace {

void describe_build(Run& run) {
  run.backend();
  auto const build = build_info();
  fmt::print("kernos {}{}, on Kokkos {}\nback ends, the default first:\n", build.version,
             build.commit.empty() ? "" : " (" + build.commit + ")", build.kokkos_version);
  for (auto const& backend : runtime::backends())
    fmt::print("  {:<8}{}\n", backend.name, backend.description());
  auto const both =
      fmt::format("HDF5, .npy, CSV, Zarr, {}{}{}{}{}", KERNOS_ENABLE_NETCDF ? "netCDF, " : "",
                  KERNOS_ENABLE_TIFF ? "TIFF, OME-TIFF, " : "",
                  KERNOS_ENABLE_TIFF && KERNOS_ENABLE_GDAL ? "GeoTIFF, COG, " : "",
                  KERNOS_ENABLE_PNG ? "PNG, " : "", KERNOS_ENABLE_NIFTI ? "NIfTI, " : "");
  fmt::print(
      "reads:  {}{}MRC, raw, XYZ, LAS, {}.vbi, .tbc, .t42, .t42c, .tti, .dat, .tck, .trk, {}.mif, "
      "schemes, bvals, bvecs, "
      "direction tables, COMMIT dictionaries, TOML\n",
      both, KERNOS_ENABLE_GDAL ? "GDAL's rasters and points, " : "",
      KERNOS_ENABLE_LAZ ? "LAZ, COPC, " : "", KERNOS_ENABLE_CODECS ? ".trx, " : "");
  fmt::print(
      "writes: {}.vbi, .tbc, .t42, .t42c, .tti, .dat, HTML, SRT, .tck, streamline weights, JSON\n",
      both);
  fmt::print("chunks: gzip{}\n", KERNOS_ENABLE_CODECS ? ", zstd, Blosc, lzf" : "");
  fmt::print("MPI: {}; HDF5: {}\n", KERNOS_ENABLE_MPI ? "yes" : "no",
             io::hdf5_is_parallel() ? "parallel" : "serial");
  if (!KERNOS_ENABLE_COMMIT) fmt::print("built without COMMIT\n");
  fmt::print("exports forests to: {}Treelite\n", KERNOS_ENABLE_ONNX ? "ONNX, " : "");
}

void describe_attributes(io::Hdf5 const& object, char const* indent) {
  for (auto const& key : object.attribute_names()) {
    if (auto const value = object.attribute(key))
      fmt::print("{}{} = {}\n", indent, key, io::to_string(*value));
  }
}

void describe_hdf5(io::Location const& location) {
  auto const object = io::Hdf5::open(location);
  auto const datasets = object.datasets();
  fmt::print("HDF5; datasets: {}\n", datasets.size());
  if (!object.is_dataset()) describe_attributes(object, "  ");
  for (auto const& dataset : datasets) {
    fmt::print("  {}: {}, {}\n", dataset.path, io::to_string(dataset.shape),
               dataset.type ? io::to_string(*dataset.type) : dataset.other_content);
    describe_attributes(object.is_dataset() ? object : object.at(dataset.path), "      ");
  }
}

void describe_volumes(io::Path const& file) {
  auto const [grid, values, placement] =
      io::is_mif(file) ? io::read_mif(file) : io::read_nifti(file);
  fmt::print("{} image of {} voxels of {:g} mm; volumes: {}\n  affine: {:g}\n",
             io::is_mif(file) ? "MRtrix3" : "NIfTI", fmt::join(grid.size, " x "),
             fmt::join(grid.voxel_size, " x "), values.shape()[0], fmt::join(grid.affine, " "));
}

void describe_variable(io::Variable const& variable) {
  io::Description const& about = variable.about;
  io::Place const& place = about.place;
  fmt::print("{}{} of {} pixels, {}{}\n  axes: {}\n",
             about.name.empty()
                 ? ""
                 : concat(variable.source.ends_with("/" + about.name) ? "/" : "", about.name, ": "),
             place.world == io::World::map ? "raster" : "image", io::to_string(variable.shape()),
             io::to_string(variable.type), variable.is_reversed ? ", first index fastest" : "",
             io::describe_axes(about));
  std::vector<std::string> steps;
  for (auto const& axis : about.axes) {
    if (!io::is_not_space(axis))
      steps.push_back(axis.step > 0 ? fmt::format("{:g}", axis.step) : "?");
  }
  if (!io::voxel_size_of(about).empty())
    fmt::print("  voxel size: {}{}{}\n", fmt::join(steps, " x "), place.unit.empty() ? "" : " ",
               place.unit);
  if (auto const& dots = place.resolution)
    fmt::print("  resolution: {:g} x {:g} per {}\n", dots->x, dots->y,
               dots->metric ? "cm" : "inch");
  if (place.world == io::World::map) {
    if (auto const grid = io::grid_of(io::layout_of(about)))
      fmt::print("  origin: {}\n  step: {}\n", fmt::join(grid->origin, ","),
                 fmt::join(grid->step, ","));
    fmt::print("  CRS: {}\n", io::describe(place.crs));
  }
  if (auto const unit = io::cf::text_in(about.attributes, "units"); !unit.empty())
    fmt::print("  unit: {}\n", unit);
  if (about.nodata) fmt::print("  nodata: {}\n", *about.nodata);
  if (!about.palette.empty()) fmt::print("  colour table of {} entries\n", about.palette.size());
}

void describe_layer(io::PointLayer const& layer) {
  fmt::print("layer of {} points\n  CRS: {}\n", layer.columns.front().values.size(),
             io::describe(layer.crs));
  for (auto const& column : layer.columns)
    fmt::print("  {}: {}\n", column.name, column.labels.empty() ? "numbers" : "text");
}

void describe_text_table(io::Path const& file) {
  io::Table const table(file, io::host_threads());
  fmt::print("table of {} rows, {} a header\n", table.rows(),
             table.has_header() ? "with" : "without");
  for (std::size_t i = 0; i < table.names().size(); ++i)
    fmt::print("  {}: {}\n", table.names()[i], table.is_numeric(i) ? "numbers" : "text");
}

void describe_las(io::Path const& file) {
  io::LasFile const cloud(file);
  fmt::print("LAS file of {} points\n  CRS: {}\n  columns: {}\n", cloud.size(),
             io::describe(cloud.crs()), fmt::join(cloud.names(), ", "));
}

void describe_tractogram(io::Path const& file) {
  auto const [streamlines, points] = io::measure_tractogram(file);
  fmt::print("tractogram of {} streamlines and {} points\n", streamlines, points);
  if (auto const grid = io::open_tractogram(file)->grid()) {
    fmt::print("  on {} voxels of {:g} mm\n  affine: {:g}\n", fmt::join(grid->size, " x "),
               fmt::join(grid->voxel_size, " x "), fmt::join(grid->affine, " "));
  }
}

void print_rows(io::Array const& rows) {
  for (std::int64_t i = 0, width = rows.shape()[1]; i < rows.size(); i += width)
    fmt::print("  {:g}\n", fmt::join(rows.as<double>().subspan(i, width), " "));
}

void describe_scheme(io::Path const& file) {
  auto const scheme = io::read_scheme(file);
  fmt::print("scheme of {} volumes: gx gy gz {}\n", scheme.shape()[0],
             scheme.shape()[1] == 4 ? "b" : "G Delta delta TE");
  print_rows(scheme);
}

void describe_bvals(io::Path const& file) {
  auto const b = io::read_number_list(file);
  fmt::print("b-values of {} volumes\n  {:g}\n", b.size(), fmt::join(b, " "));
}

void describe_bvecs(io::Path const& file) {
  auto const vectors = io::read_bvecs(file);
  fmt::print("gradients of {} volumes\n", vectors.shape()[0]);
  print_rows(vectors);
}

/// A scheme, or the lists that `commit` takes: weights, groups and pairs of regions.
void describe_numbers(io::Path const& file) {
  auto const table = io::read_number_rows(file, 1);
  if (table.columns == 4 || table.columns == 7) return describe_scheme(file);
  fmt::print("{} rows of {} numbers, from {:g} to {:g}\n", table.rows, table.columns,
             std::ranges::min(table.values), std::ranges::max(table.values));
}

void describe_commit_folder(io::Path const& folder) {
  auto const stored = io::read_dictionary(folder);
  auto const& metadata = stored.metadata;
  fmt::print("COMMIT dictionary on {} voxels, with {} directions\n",
             fmt::join(metadata.grid.size, " x "), stored.ndirs);
  fmt::print("  {} of {} streamlines kept; {} segments; {} EC entries\n", metadata.norm.size(),
             metadata.kept.size(), stored.read_segments().length.size(),
             metadata.peak_voxel.size());
}

void describe_table(io::Path const& file) {
  auto const set = io::read_pattern_set(file);
  fmt::print("table of {} patterns of width {}, with the window [{}, {})\n", set.labels.size(),
             set.width, set.start, set.end);
}

void describe_capture(io::Path const& file) {
  std::int64_t const bytes = io::open_capture(file).size().value_or(0);
  fmt::print("capture of {} bytes; it does not record its card\n", bytes);
  for (auto const& card : runtime::cards) {
    bool const whole = bytes % (card.line_bytes() * card.field_lines) == 0;
    fmt::print("  as {}: {} lines{}\n", card.name, card.lines_in(bytes),
               whole ? ", in whole fields" : "");
  }
}

void describe_packets(io::Path const& file) {
  io::InputStream in(file);
  io::PacketReader const reader(in, {});
  fmt::print("{} teletext packets{}; `kernos teletext pages` lists their pages\n", reader.total(),
             reader.has_confidence() ? " with confidence" : "");
}

void describe_tti(io::Path const& file) {
  fmt::print("{} teletext subpages; `kernos teletext pages` lists them\n",
             io::load_tti(file).size());
}

void describe_directions(io::Path const& file) {
  fmt::print("table of {} directions\n", io::read_directions(file).size() / 3);
}

void describe_config(io::Path const& file) {
  auto const entries = read_config_file(file);
  fmt::print("configuration\n");
  for (auto const& [key, text] : entries) fmt::print("  {} = {}\n", key, text);
}

void describe_file(std::string const& name, io::ReadOptions reading) {
  std::map<std::string, void (*)(io::Path const&)> const by_extension{
      {".nii", describe_volumes},
      {".nii.gz", describe_volumes},
      {".tck", describe_tractogram},
      {".scheme", describe_scheme},
      {".txt", describe_numbers},
      {".dat", describe_table},
      {".vbi", describe_capture},
      {".tbc", describe_capture},
      {".bin", describe_directions},
      {".toml", describe_config},
      {".csv", describe_text_table},
      {".tsv", describe_text_table},
      {".xyz", describe_text_table},
      {".las", describe_las},
      {".laz", describe_las},
      {".t42", describe_packets},
      {".t42c", describe_packets},
      {".trk", describe_tractogram},
      {".trk.gz", describe_tractogram},
      {".trx", describe_tractogram},
      {".b", describe_scheme},
      {".mif", describe_volumes},
      {".mif.gz", describe_volumes},
      {".flac", describe_capture},
      {".tti", describe_tti}};
  auto const location = io::Location::parse(name);
  if (!io::commit_folder_files(location.file).empty()) return describe_commit_folder(location.file);
  if (!is_directory(location.file)) io::open_input(location.file);
  // FSL's files often have no extension.
  auto const file_name = io::lower_case(location.file.filename());
  if (file_name.ends_with("bval") || file_name.ends_with("bvals"))
    return describe_bvals(location.file);
  if (file_name.ends_with("bvec") || file_name.ends_with("bvecs"))
    return describe_bvecs(location.file);
  auto const known = by_extension.find(io::extension_of(location.file));
  if (known != by_extension.end()) return known->second(location.file);
  auto const format = io::format_of(name);
  if (format == io::Format::hdf5 || (format == io::Format::other && !io::is_for_gdal(name)))
    return describe_hdf5(location);
  if (auto const layer = format == io::Format::other ? io::read_point_layer(name) : std::nullopt)
    return describe_layer(*layer);
  for (auto const& variable : io::open_variables(name, reading))
    describe_variable(io::selected(variable, reading.select));
}

class Info : public Command {
 public:
  About about() const override {
    return {"info", "Describe this build, or a file", "kernos info model.h5"};
  }
  void declare(Options& options) override {
    options.input("file", file_, "Any file that Kernos reads").positional();
    options.table(reading_);
    options.drop({"raw_shape", "raw_type", "raw_offset"});
  }
  void execute(Run& run) override {
    file_.empty() ? describe_build(run) : describe_file(file_, reading_);
  }

 private:
  std::string file_;
  io::ReadOptions reading_;
};

}  // namespace

std::unique_ptr<Command> info_command() { return std::make_unique<Info>(); }

}  // namespace kernos::cli

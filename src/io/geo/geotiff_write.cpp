#include <cmath>
#include <sstream>
#include <utility>

#include <fmt/format.h>
#include <pugixml.hpp>

#include "io/base/parallel.hpp"
#include "io/cf/cf.hpp"
#include "io/geo/crs.hpp"
#include "io/geo/geotiff.hpp"
#include "io/image/tiff_file.hpp"
#include "io/variable/cells.hpp"

namespace kernos::io {
namespace {

/// Those that GeoTIFF and GDAL add to TIFF. They are set here, so that a raster without a reference
/// system needs no GDAL.
namespace tag {
constexpr std::uint32_t pixel_scale = 33550, tie_points = 33922, matrix = 34264, metadata = 42112,
                        nodata = 42113;
}

void define_tag(TiffFile const& tiff, std::uint32_t id, TIFFDataType type) {
  TIFFFieldInfo const field{id,
                            TIFF_VARIABLE,
                            TIFF_VARIABLE,
                            type,
                            FIELD_CUSTOM,
                            1,
                            type != TIFF_ASCII,
                            const_cast<char*>("GeoTIFF")};
  tiff.check(TIFFMergeFieldInfo(tiff, &field, 1) == 0);
}

void set_list(TiffFile const& tiff, std::uint32_t id, std::vector<double> const& values) {
  define_tag(tiff, id, TIFF_DOUBLE);
  tiff.set(id, static_cast<int>(values.size()), values.data());
}

void set_text(TiffFile const& tiff, std::uint32_t id, std::string const& text) {
  if (text.empty()) return;
  define_tag(tiff, id, TIFF_ASCII);
  tiff.set(id, text.c_str());
}

bool is_bottom_up(Description const& about) {
  return about.place.world == World::map && about.axes[1].direction[0] == 0 &&
         about.axes[1].direction[1] > 0;
}

void set_placement(TiffFile const& tiff, Description const& about) {
  auto [x, y, z] = about.place.origin;
  WorldVector down = about.axes[1].direction;
  WorldVector const across = about.axes[2].direction;
  if (is_bottom_up(about))
    y += static_cast<double>(about.axes[1].size) * std::exchange(down[1], -down[1]);
  if (across[0] > 0 && across[1] == 0 && down[0] == 0) {
    set_list(tiff, tag::pixel_scale, {across[0], -down[1], 0});
    set_list(tiff, tag::tie_points, {0, 0, 0, x, y, 0});
  } else {
    set_list(tiff, tag::matrix,
             {across[0], down[0], 0, x, across[1], down[1], 0, y, 0, 0, 0, 0, 0, 0, 0, 1});
  }
}

/// The bands' names and unit. GDAL escapes these texts twice.
std::string metadata_of(Description const& about, std::vector<std::string> const& units) {
  pugi::xml_document document;
  auto root = document.append_child("GDALMetadata");
  Axis const& bands = about.axes.front();
  for (int band = 0; band < bands.size; ++band) {
    for (auto const& [name, text] :
         {std::pair{"DESCRIPTION", bands.labels.empty() ? "" : bands.labels[band]},
          {"UNITTYPE", units.empty() ? cf::text_in(about.attributes, "units") : units[band]}}) {
      if (text.empty()) continue;
      auto item = root.append_child("Item");
      item.append_attribute("name") = name;
      item.append_attribute("sample") = band;
      item.append_attribute("role") = lower_case(name).c_str();
      item.text() = replaced(replaced(text, "&", "&amp;"), "<", "&lt;").c_str();
    }
  }
  std::ostringstream text;
  if (!root.first_child().empty()) root.print(text, "  ");
  return text.str();
}

void set_palette(TiffFile const& tiff, Description const& about, ScalarType type) {
  if (about.palette.empty() || about.axes.front().size != 1 ||
      (type != ScalarType::u8 && type != ScalarType::u16))
    return;
  std::size_t const size = type == ScalarType::u8 ? 1 << 8 : 1 << 16;
  std::vector<std::uint16_t> levels(3 * size);
  for (std::size_t i = 0; i < std::min(size, about.palette.size()); ++i) {
    for (int channel = 0; channel < 3; ++channel)
      levels[channel * size + i] = 257 * about.palette[i][channel];
  }
  tiff.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_PALETTE);
  tiff.set(TIFFTAG_COLORMAP, levels.data(), &levels[size], &levels[2 * size]);
}

}  // namespace

struct GeoTiffWriter::State {
  State(PendingFile const& pending, Description const& about, ScalarType stored)
      : file(pending),
        crs(about.holds_classes ? without_heights(about.place.crs) : about.place.crs),
        holds_classes(about.holds_classes),
        type(stored),
        shape(shape_of(about)),
        tiff(file, bytes_of(type, shape), shape[0] * shape[1]),
        page(tiff, type, shape, host_threads(), is_bottom_up(about)) {}

  PendingFile const& file;
  Crs crs;
  bool holds_classes;
  ScalarType type;
  Shape shape;
  TiffFile tiff;
  PageWriter page;
};

GeoTiffWriter::GeoTiffWriter(PendingFile const& file, Description const& about, ScalarType type,
                             std::vector<std::string> const& units)
    : state_(std::make_unique<State>(file, about, type)) {
  auto const& tiff = state_->tiff;
  if (about.place.world == World::map) {
    require_in(file.target(), is_raster({{about.axes[1], about.axes[2]}, about.place}),
               "GeoTIFF needs even cells along the last two axes; write .nc");
    set_placement(tiff, about);
  }
  set_text(tiff, tag::metadata, metadata_of(about, units));
  if (auto const value = about.nodata)
    set_text(tiff, tag::nodata, std::isnan(*value) ? "nan" : fmt::format("{}", *value));
  set_palette(tiff, about, type);
}

GeoTiffWriter::~GeoTiffWriter() = default;

void GeoTiffWriter::append(ArrayRef const& rows) {
  auto shape = detail::shape_of(rows);
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  auto const& whole = state_->shape;
  require_in(state_->tiff.name(),
             shape.size() == 3 && shape[0] == whole[0] && shape[2] == whole[2] &&
                 rows.type == state_->type && rows.row_major(),
             "was given ", to_string(shape), " ", to_string(rows.type),
             "; expected adjacent rows of ", to_string(whole), " ", to_string(state_->type));
  state_->page.append(static_cast<std::byte const*>(rows.data), shape[1]);
}

void GeoTiffWriter::finish() {
  state_->page.finish();
  PendingFile const& file = state_->file;
  Crs const crs = state_->crs;
  bool const holds_classes = state_->holds_classes;
  state_.reset();
  if (!crs.definition.empty()) add_crs(file, crs);
  if (extension_of(file.target().stem()) == ".cog") optimise_for_cloud(file, holds_classes);
}

}  // namespace kernos::io

#include <cmath>

#include <fmt/format.h>

#include "io/geo/geotiff.hpp"
#include "io/geo/geotiff_tags.hpp"
#include "io/image/tiff_file.hpp"

namespace kernos::io {
namespace {

namespace tag = geotiff_tag;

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

template <class T>
void set_list(TiffFile const& tiff, std::uint32_t id, std::vector<T> const& values) {
  if (values.empty()) return;
  define_tag(tiff, id, std::is_integral_v<T> ? TIFF_SHORT : TIFF_DOUBLE);
  tiff.set(id, static_cast<int>(values.size()), values.data());
}

void set_text(TiffFile const& tiff, std::uint32_t id, std::string const& text) {
  if (text.empty()) return;
  define_tag(tiff, id, TIFF_ASCII);
  tiff.set(id, text.c_str());
}

bool is_bottom_up(RasterHeader const& header) { return header.placed && header.grid.step[1] > 0; }

void set_placement(TiffFile const& tiff, RasterHeader const& header) {
  double x = header.grid.origin[0], y = header.grid.origin[1];
  double dx = header.grid.step[0], dy = header.grid.step[1];
  if (is_bottom_up(header)) y += static_cast<double>(header.grid.size[1]) * dy, dy = -dy;
  x += corner_shift(header.crs) * dx, y += corner_shift(header.crs) * dy;
  if (dx > 0) {
    set_list<double>(tiff, tag::pixel_scale, {dx, -dy, 0});
    set_list<double>(tiff, tag::tie_points, {0, 0, 0, x, y, 0});
  } else {
    set_list<double>(tiff, tag::matrix, {dx, 0, 0, x, 0, dy, 0, y, 0, 0, 0, 0, 0, 0, 0, 1});
  }
}

std::string escaped(std::string text) {
  for (auto const& [plain, escape] : xml_escapes) text = replaced(text, plain, escape);
  return text;
}

std::string metadata_of(std::vector<Band> const& bands) {
  std::string items;
  for (std::size_t sample = 0; sample < bands.size(); ++sample) {
    auto const add = [&](char const* name, auto const& content) {
      items += fmt::format("  <Item name=\"{}\" sample=\"{}\" role=\"{}\">{}</Item>\n", name,
                           sample, lower_case(name), content);
    };
    auto const& band = bands[sample];
    if (!band.name.empty()) add("DESCRIPTION", escaped(escaped(band.name)));
    if (band.scale != 1 || band.offset != 0) add("OFFSET", band.offset), add("SCALE", band.scale);
  }
  return items.empty() ? "" : "<GDALMetadata>\n" + items + "</GDALMetadata>\n";
}

void set_palette(TiffFile const& tiff, RasterHeader const& header) {
  if (header.palette.empty() || header.bands.size() != 1 ||
      (header.type != ScalarType::u8 && header.type != ScalarType::u16))
    return;
  std::size_t const size = header.type == ScalarType::u8 ? 1 << 8 : 1 << 16;
  std::vector<std::uint16_t> levels(3 * size);
  for (std::size_t i = 0; i < std::min(size, header.palette.size()); ++i) {
    for (int channel = 0; channel < 3; ++channel)
      levels[channel * size + i] = 257 * header.palette[i][channel];
  }
  tiff.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_PALETTE);
  tiff.set(TIFFTAG_COLORMAP, levels.data(), &levels[size], &levels[2 * size]);
}

}  // namespace

struct GeoTiffWriter::State {
  State(PendingFile const& file, RasterHeader const& header, int threads)
      : type(header.type),
        shape{std::ssize(header.bands), header.grid.size[1], header.grid.size[0]},
        tiff(file, bytes_of(type, shape), shape[0] * shape[1]),
        page(tiff, type, shape, threads, is_bottom_up(header)) {}

  ScalarType type;
  Shape shape;
  TiffFile tiff;
  PageWriter page;
};

GeoTiffWriter::GeoTiffWriter(PendingFile const& file, RasterHeader const& header, int threads)
    : state_(std::make_unique<State>(file, header, threads)) {
  auto const& tiff = state_->tiff;
  if (header.placed) set_placement(tiff, header);
  set_list(tiff, tag::keys, header.crs.keys);
  set_list(tiff, tag::key_numbers, header.crs.numbers);
  set_text(tiff, tag::key_text, header.crs.text);
  set_text(tiff, tag::metadata, metadata_of(header.bands));
  if (auto const value = header.nodata)
    set_text(tiff, tag::nodata, std::isnan(*value) ? "nan" : fmt::format("{}", *value));
  set_palette(tiff, header);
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

void GeoTiffWriter::finish() { state_->page.finish(); }

}  // namespace kernos::io

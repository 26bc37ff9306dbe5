#include <cmath>
#include <limits>

#include "io/base/parallel.hpp"
#include "io/base/raw_numbers.hpp"
#include "io/geo/geotiff_reader.hpp"
#include "io/geo/geotiff_tags.hpp"
#include "io/image/tiff_file.hpp"

namespace kernos::io {
namespace {

namespace tag = geotiff_tag;

/// How libtiff hands a tag over depends on whether its version, or the host program, has defined
/// it.
template <class T>
std::vector<T> list_in(TiffFile const& tiff, std::uint32_t id, TIFFDataType type) {
  auto const* const field = TIFFFindField(tiff, id, type);
  if (field == nullptr) return {};
  T const* values = nullptr;
  std::uint32_t count = 0;
  if (TIFFFieldPassCount(field) == 0) {
    if (type == TIFF_ASCII && TIFFGetField(tiff, id, &values) != 0)
      count = std::string_view(reinterpret_cast<char const*>(values)).size();
  } else if (TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
    TIFFGetField(tiff, id, &count, &values);
  } else if (std::uint16_t few = 0; TIFFGetField(tiff, id, &few, &values) != 0) {
    count = few;
  }
  return {values, values + count};
}

std::string text_in(TiffFile const& tiff, std::uint32_t id) {
  auto const text = list_in<char>(tiff, id, TIFF_ASCII);
  return {text.begin(), std::ranges::find(text, '\0')};
}

void read_placement(TiffFile const& tiff, RasterHeader& header) {
  auto const scale = list_in<double>(tiff, tag::pixel_scale, TIFF_DOUBLE),
             tie = list_in<double>(tiff, tag::tie_points, TIFF_DOUBLE),
             matrix = list_in<double>(tiff, tag::matrix, TIFF_DOUBLE);
  double &x = header.grid.origin[0], &y = header.grid.origin[1];
  double &dx = header.grid.step[0], &dy = header.grid.step[1];
  if (scale.size() >= 2 && tie.size() >= 6) {
    dx = scale[0], dy = -std::abs(scale[1]);  // as GDAL reads a negative scale
    x = tie[3] - tie[0] * dx, y = tie[4] - tie[1] * dy;
  } else if (matrix.size() == 16) {
    require_in(tiff.name(), matrix[1] == 0 && matrix[4] == 0,
               "is rotated; expected rows along x, so turn it north-up first, as with gdalwarp");
    dx = matrix[0], dy = matrix[5], x = matrix[3], y = matrix[7];
  } else {
    require_in(tiff.name(), tie.empty(),
               "is placed only by control points; put it on a grid first, as with gdalwarp");
    header.placed = false;
    return;
  }
  require_in(tiff.name(), dx != 0 && dy != 0 && std::isfinite(x + y + dx + dy), "has the origin ",
             x, ", ", y, " and the cell size ", dx, ", ", dy,
             "; expected finite ones, and no size of 0");
  x -= corner_shift(header.crs) * dx, y -= corner_shift(header.crs) * dy;
}

std::string unescaped(std::string text) {
  for (auto escape = xml_escapes.rbegin(); escape != xml_escapes.rend(); ++escape)
    text = replaced(text, escape->second, escape->first);
  return text;
}

/// Such as <Item name="DESCRIPTION" sample="0" role="description">zinc</Item>
void read_bands(std::string_view xml, std::vector<Band>& bands) {
  for (auto at = xml.find("<Item "); at != xml.npos; at = xml.find("<Item ", at + 1)) {
    auto const item = xml.substr(at, xml.find("</Item>", at) - at);
    auto const sample = parse_number<std::size_t>(after(item, " sample=\"", '"'));
    if (!sample || *sample >= bands.size()) continue;
    auto const role = after(item, " role=\"", '"'), content = item.substr(item.find('>') + 1);
    Band& band = bands[*sample];
    if (role == "description") band.name = unescaped(unescaped(std::string(content)));
    if (role == "scale") band.scale = parse_number<double>(content).value_or(1);
    if (role == "offset") band.offset = parse_number<double>(content).value_or(0);
  }
}

std::optional<double> read_nodata(TiffFile const& tiff, ScalarType type) {
  auto const text = text_in(tiff, tag::nodata);
  auto const value = parse_number<double>(replaced(std::string(trimmed(text)), ",", "."));
  require_in(tiff.name(), value || trimmed(text).empty(), "has the no-data value '", excerpt(text),
             "'; expected a number");
  if (!value || type != ScalarType::f32) return value;
  // The lowest float is a common choice, and is often written with too few digits.
  constexpr double largest = std::numeric_limits<float>::max();
  if (std::abs(std::abs(*value) / largest - 1) < 2e-6) return std::copysign(largest, *value);
  return static_cast<float>(*value);
}

std::vector<Colour> read_palette(TiffFile const& tiff, int bits) {
  std::uint16_t const *red = nullptr, *green = nullptr, *blue = nullptr;
  if (bits > 16 || TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue) == 0) return {};
  std::vector<Colour> palette(std::size_t{1} << bits);
  auto const high = [](std::uint16_t level) { return static_cast<std::uint8_t>(level >> 8); };
  for (std::size_t i = 0; i < palette.size(); ++i)
    palette[i] = {high(red[i]), high(green[i]), high(blue[i])};
  return palette;
}

bool has_halves(TiffPage const& page) { return page.kind == 'f' && page.bits == 16; }

RasterHeader header_of(TiffFile const& tiff, TiffPage const& page) {
  RasterHeader header;
  header.grid.size = {page.width, page.height};
  header.type = has_halves(page) ? ScalarType::f32 : stored_type(page);
  header.crs = {list_in<std::uint16_t>(tiff, tag::keys, TIFF_SHORT),
                list_in<double>(tiff, tag::key_numbers, TIFF_DOUBLE), text_in(tiff, tag::key_text)};
  read_placement(tiff, header);
  header.bands.resize(page.samples);
  read_bands(text_in(tiff, tag::metadata), header.bands);
  header.nodata = read_nodata(tiff, header.type);
  header.palette = read_palette(tiff, page.bits);
  return header;
}

}  // namespace

RasterHeader read_geotiff_header(Path const& file) {
  TiffFile const tiff(file);
  return header_of(tiff, inspect_page(tiff));
}

struct GeoTiffReader::State {
  explicit State(Path const& file) : tiff(file), page(inspect_page(tiff)) {}

  TiffFile tiff;
  TiffPage page;
};

GeoTiffReader::GeoTiffReader(Path const& file)
    : state_(std::make_shared<State>(file)), header_(header_of(state_->tiff, state_->page)) {}

Array GeoTiffReader::read(std::int64_t wanted) {
  auto const& tiff = state_->tiff;
  auto const& page = state_->page;
  return naming_file(tiff.name(), [&] {
    std::int64_t const block = rows_of_block(tiff, page);
    std::int64_t const rows = std::min((wanted + block - 1) / block * block, page.height - done_);
    Array values(stored_type(page), {page.samples, rows, page.width});
    read_rows(tiff, page, done_, rows, header_.nodata.value_or(0), values.data(), host_threads());
    done_ += rows;
    return has_halves(page) ? widen_halves(values) : std::move(values);
  });
}

Raster read_geotiff(Path const& file) {
  GeoTiffReader reader(file);
  return {reader.header(), reader.read(reader.header().grid.size[1])};
}

}  // namespace kernos::io

#include "io/picture.hpp"

#include <cmath>
#include <limits>

#include <kernos/config.hpp>

#if KERNOS_ENABLE_PNG
#include <png.h>
#endif

#include "core/scalars.hpp"

namespace kernos::io {
namespace {

struct Slice {
  std::int64_t height, width;
  std::vector<double> values;
};

Slice middle_slice(Path const& file, ArrayRef const& array) {
  require_in(file, array.rank >= 2 && array.size() > 0, "the result is ",
             to_string(detail::shape_of(array)), "; a picture needs rows and columns");
  Slice slice{array.extent[array.rank - 2], array.extent[array.rank - 1], {}};
  std::int64_t first = 0;
  for (int axis = 0; axis < array.rank - 2; ++axis)
    first += array.extent[axis] / 2 * array.stride[axis];
  slice.values.reserve(slice.height * slice.width);
  for (std::int64_t y = 0; y < slice.height; ++y) {
    for (std::int64_t x = 0; x < slice.width; ++x) {
      slice.values.push_back(detail::element<double>(
          array, first + y * array.stride[array.rank - 2] + x * array.stride[array.rank - 1]));
    }
  }
  return slice;
}

template <class ColourOf>
void write_png(PendingFile const& file, Slice const& slice, ColourOf const& colour_of) {
  std::vector<Colour> pixels(slice.values.size());
  std::ranges::transform(slice.values, pixels.begin(), colour_of);
#if KERNOS_ENABLE_PNG
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(slice.width);
  image.height = static_cast<png_uint_32>(slice.height);
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  bool const written =
      png_image_write_to_file(&image, file.path().c_str(), 0, pixels.data(), 0, nullptr) != 0;
  require_in(file.target(), written, "cannot be written: ", +image.message);
#else
  throw FileError(file.target().string() + ": this Kernos was built without PNG");
#endif
}

std::uint8_t byte_of(double level) {
  return static_cast<std::uint8_t>(std::lround(255 * std::clamp(level, 0.0, 1.0)));
}

}  // namespace

// A walk through all 200^3 colours that are not dark, whose step keeps nearby codes far apart.
Colour label_colour(double code) {
  constexpr std::int64_t levels = 200, colours = levels * levels * levels, step = 3849069;
  auto const place = (static_cast<std::int64_t>(std::fmod(code, colours)) + colours) * step;
  auto const channel = [&](std::int64_t digit) {
    return static_cast<std::uint8_t>(255 - place / digit % levels);
  };
  return {channel(1), channel(levels), channel(levels * levels)};
}

void write_label_picture(PendingFile const& file, ArrayRef const& codes, double blank) {
  write_palette_picture(file, codes, blank, {});
}

void write_palette_picture(PendingFile const& file, ArrayRef const& codes, double blank,
                           std::span<Colour const> palette) {
  write_png(file, middle_slice(file.target(), codes), [&](double code) {
    if (code == blank || !std::isfinite(code)) return Colour{};
    bool const listed = code >= 0 && code < static_cast<double>(palette.size());
    return listed ? palette[static_cast<std::size_t>(code)] : label_colour(code);
  });
}

void write_value_picture(PendingFile const& file, ArrayRef const& values, double blank) {
  auto const slice = middle_slice(file.target(), values);
  auto const shown = [&](double value) { return std::isfinite(value) && value != blank; };
  double low = std::numeric_limits<double>::infinity(), high = -low;
  for (double const value : slice.values) {
    if (shown(value)) low = std::min(low, value), high = std::max(high, value);
  }
  write_png(file, slice, [&](double value) {
    if (!shown(value)) return Colour{};
    double const t = high > low ? (value - low) / (high - low) : 0.5;
    return Colour{byte_of(0.15 + t * (1.9 * t - 1.05)), byte_of(0.12 + 0.82 * t),
                  byte_of(0.42 + t * (0.7 - 0.85 * t))};
  });
}

}  // namespace kernos::io

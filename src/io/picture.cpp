#include "io/picture.hpp"

#include <array>
#include <cmath>
#include <limits>

#include <kernos/config.hpp>

#if KERNOS_ENABLE_PNG
#include <png.h>
#endif

#include "core/scalars.hpp"

namespace kernos::io {
namespace {

using Colour = std::array<std::uint8_t, 3>;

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
  for (std::int64_t i = 0; i < slice.height * slice.width; ++i)
    slice.values.push_back(detail::element<double>(array, first + i));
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

void write_label_picture(PendingFile const& file, ArrayRef const& codes, double blank) {
  write_png(file, middle_slice(file.target(), codes), [&](double code) {
    if (code == blank) return Colour{};
    // Steps of the golden ratio keep the hues of nearby codes far apart.
    double const hue = 6.283185307179586 * 0.6180339887498949 * code,
                 light = 0.6 + 0.1 * std::cos(2.1 * code);
    auto const channel = [&](double phase) {
      return byte_of(light + 0.42 * std::cos(hue + phase));
    };
    return Colour{channel(0), channel(2.094), channel(4.189)};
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

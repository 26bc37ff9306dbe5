#include "io/image/tiff_description.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/image/image_formats.hpp"

namespace kernos::io {
namespace {

std::string plain_unit(std::string_view unit) {
  for (auto const* spelling : {"micron", "microns", "\\u00B5m", "&#181;m", "\xB5m", "µm", "μm"}) {
    if (unit == spelling) return "um";
  }
  return unit == "meter" ? "m" : unit == "pixel" ? "" : std::string(unit);
}

/// Only the axes longer than 1, and then the page's.
Shape stack_shape(std::initializer_list<std::string_view> counts, std::int64_t height,
                  std::int64_t width) {
  Shape shape;
  for (auto const count : counts) {
    if (auto const extent = parse_number<std::int64_t>(count).value_or(1); extent > 1)
      shape.push_back(extent);
  }
  shape.insert(shape.end(), {height, width});
  return shape;
}

TiffDescription parse_imagej(std::string_view text, std::int64_t height, std::int64_t width) {
  auto const entry = [&](char const* key) { return after(text, concat('\n', key, '='), '\n'); };
  TiffDescription found;
  found.shape = stack_shape({entry("frames"), entry("slices"), entry("channels")}, height, width);
  if (found.shape.size() == 2) found.shape = stack_shape({entry("images")}, height, width);
  if (found.shape.size() == 2 && entry("slices") == "1") found.shape.insert(found.shape.begin(), 1);
  found.unit = plain_unit(entry("unit"));
  found.resolution_in_unit = !entry("unit").empty() || !entry("spacing").empty();
  found.voxel_size[0] = std::abs(parse_number<double>(entry("spacing")).value_or(0));
  return found;
}

TiffDescription parse_ome(std::string_view text, std::int64_t height, std::int64_t width) {
  auto const entry = [&](std::string const& key) { return after(text, " " + key + "=\"", '"'); };
  auto const unit_of = [&](char axis) {
    auto const unit = entry(concat("PhysicalSize", axis, "Unit"));
    return unit.empty() ? "um" : plain_unit(unit);
  };
  TiffDescription found;
  found.shape = stack_shape({entry("SizeT"), entry("SizeZ"), entry("SizeC")}, height, width);
  found.in_one_file = false;
  found.unit = unit_of('X');
  for (int axis = 0; axis < 3; ++axis) {
    char const name = "ZYX"[axis];
    double const size = parse_number<double>(entry(concat("PhysicalSize", name))).value_or(0);
    found.voxel_size[axis] = unit_of(name) == found.unit ? size
                                                         : size * micrometres_in(unit_of(name)) /
                                                               micrometres_in(found.unit);
  }
  return found;
}

}  // namespace

TiffDescription parse_description(std::string_view text, std::int64_t height, std::int64_t width) {
  if (text.starts_with("ImageJ=")) return parse_imagej(text, height, width);
  if (text.find("<OME") != std::string_view::npos) return parse_ome(text, height, width);
  TiffDescription found;
  for (auto const& extent : split(after(text, "\"shape\": [", ']'), ","))
    found.shape.push_back(parse_number<std::int64_t>(extent).value_or(0));
  // Programs that crop or resample often copy the description unchanged.
  Shape long_axes = found.shape, page{height, width};
  std::erase(long_axes, 1);
  std::erase(page, 1);
  if (std::ranges::min(found.shape) < 1 || long_axes.size() < page.size() ||
      !std::equal(page.rbegin(), page.rend(), long_axes.rbegin()))
    found.shape.clear();
  return found;
}

std::string imagej_description(Shape const& shape, ImageGeometry const& geometry) {
  std::string text = "ImageJ=1.11a\n";
  if (shape.size() == 3)
    text += fmt::format("images={0}\nslices={0}\nspacing={1}\n", shape[0], geometry.voxel_size[0]);
  auto const& unit = geometry.unit;
  return text + fmt::format("unit={}\n", unit.empty() ? "pixel" : unit == "um" ? "micron" : unit);
}

std::string shape_description(Shape const& shape) {
  return fmt::format("{{\"shape\": [{}]}}", fmt::join(shape, ", "));
}

}  // namespace kernos::io

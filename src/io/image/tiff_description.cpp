#include "io/image/tiff_description.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/variable/geometry.hpp"
#include "io/variable/selection.hpp"

namespace kernos::io {
namespace {

/// libtiff rounds a resolution to float, so its inverse is good to six digits.
double pixel_size(TiffFile const& tiff, std::uint32_t tag, double usual) {
  double const resolution = tiff.get<float>(tag);
  return resolution > 0 ? parse_number<double>(fmt::format("{:.6g}", 1 / resolution)).value_or(0)
                        : usual;
}

void follow_imagej(TiffFile const& tiff, std::string_view text, TiffPage const& page,
                   TiffDescription& found) {
  auto const entry = [&](char const* key) { return after(text, concat('\n', key, '='), '\n'); };
  auto const count = [&](char const* key) {
    return parse_number<std::int64_t>(entry(key)).value_or(1);
  };
  found.add_axis({count("frames"), AxisKind::time, "t"});
  found.add_axis({count("slices"), AxisKind::z, "z"});
  found.add_axis({count("channels"), AxisKind::channel, "c"});
  if (found.about.axes.size() == 2 && page.samples == 1)
    found.add_axis({count("images"), AxisKind::z, "z"});
  if (entry("unit").empty() && entry("spacing").empty()) return;
  auto const unit = [&](char const* key) { return entry(entry(key).empty() ? "unit" : key); };
  double const dx = pixel_size(tiff, TIFFTAG_XRESOLUTION, 1);
  found.set_step(AxisKind::x, dx, unit("unit"));
  found.set_step(AxisKind::y, pixel_size(tiff, TIFFTAG_YRESOLUTION, dx), unit("yunit"));
  if (entry("zunit") == "pixel" && entry("unit") != "pixel") return;
  found.set_step(AxisKind::z, std::abs(parse_number<double>(entry("spacing")).value_or(1)),
                 unit("zunit"));
}

void follow_tifffile(std::string_view text, TiffPage const& page, TiffDescription& found) {
  Shape shape;
  for (auto const& extent : split(after(text, "\"shape\": [", ']'), ","))
    shape.push_back(parse_number<std::int64_t>(extent).value_or(0));
  auto const letters = lower_case(std::string(after(text, "\"axes\": \"", '"')));
  std::int64_t const h = page.height, w = page.width, s = page.samples;
  // Programs that crop or resample often copy the description unchanged.
  for (Shape const& last : {s == 1 ? Shape{h, w} : Shape{s, h, w}, Shape{h, w, s}}) {
    if (std::ranges::min(shape) < 1 || shape.size() < last.size() ||
        !std::equal(last.rbegin(), last.rend(), shape.rbegin()))
      continue;
    for (std::size_t i = 0; i < shape.size() - last.size(); ++i) {
      std::string const name =
          letters.size() == shape.size() && letters[i] != 'q' && letters[i] != 'i'
              ? letters.substr(i, 1)
              : "";
      AxisKind const kind = kind_named(name);
      found.about.axes.insert(
          found.about.axes.end() - 2,
          {shape[i], kind == AxisKind::unknown && !name.empty() ? AxisKind::other : kind, name});
    }
    found.has_last_axis = s == 1 && last.size() == 3;
    return;
  }
}

}  // namespace

void TiffDescription::set_step(AxisKind kind, double step, std::string_view unit) {
  auto const axis = std::ranges::find(about.axes, kind, &Axis::kind);
  if (axis != about.axes.end()) io::set_step(about, axis - about.axes.begin(), step, unit);
}

TiffDescription parse_description(TiffFile const& tiff, TiffPage const& page) {
  std::string_view const text = tiff.get<char const*>(TIFFTAG_IMAGEDESCRIPTION, "");
  TiffDescription found(page);
  text.starts_with("ImageJ=") ? follow_imagej(tiff, text, page, found)
                              : follow_tifffile(text, page, found);
  double const x = tiff.get<float>(TIFFTAG_XRESOLUTION), y = tiff.get<float>(TIFFTAG_YRESOLUTION);
  auto const unit = tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  if (voxel_size_of(found.about).empty() && x > 0 && y > 0 && unit != RESUNIT_NONE)
    found.about.place.resolution = {x, y, unit == RESUNIT_CENTIMETER};
  return found;
}

std::string description_for(Description const& about) {
  auto const size = voxel_size_of(about);
  Axis const& first = about.axes.front();
  if (size.empty() && !is_not_space(first))
    return fmt::format("{{\"shape\": [{}]}}", fmt::join(shape_of(about), ", "));
  std::string text = "ImageJ=1.11a\n";
  if (about.axes.size() == 3) {
    text += fmt::format("images={0}\n{1}={0}\n", first.size,
                        first.kind == AxisKind::time ? "frames"
                        : is_not_space(first)        ? "channels"
                                                     : "slices");
    if (!is_not_space(first)) text += fmt::format("spacing={}\n", size[0]);
  } else if (about.axes.size() == 4) {
    Axis const& second = about.axes[1];
    text += fmt::format("images={}\n{}={}\nframes={}\nhyperstack=true\n", first.size * second.size,
                        is_not_space(second) ? "channels" : "slices", second.size, first.size);
    if (!size.empty()) text += fmt::format("spacing={}\n", size[1]);
  }
  // Without this, ImageJ takes the planes to be one unit apart.
  if (axis_without_step(about) == about.axes.size() - 3) text += "zunit=pixel\n";
  auto const& unit = about.place.unit;
  return size.empty() ? text
                      : text + fmt::format("unit={}\n", unit.empty()   ? "pixel"
                                                        : unit == "um" ? "micron"
                                                                       : unit);
}

std::int64_t choose_image(Path const& file, std::vector<std::string> const& names,
                          std::string& selection) {
  auto const given = take_entry(selection, {"p", "position", "series"});
  auto const index =
      index_named(given.value_or(names.size() == 1 ? "0" : "?"), std::ssize(names), names);
  if (index) return *index;
  throw FileError(concat(file.string(), ": has ", names.size(),
                         " separate images, such as stage positions",
                         names.front().empty() ? "" : " (" + listed(names, 12) + ")",
                         "; choose one with --select p=0 to p=", names.size() - 1));
}

}  // namespace kernos::io

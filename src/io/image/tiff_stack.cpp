#include <fmt/format.h>

#include "io/base/bulk.hpp"
#include "io/base/parallel.hpp"
#include "io/base/raw_numbers.hpp"
#include "io/image/image_formats.hpp"
#include "io/image/tiff_description.hpp"
#include "io/image/tiff_file.hpp"

namespace kernos::io {
namespace {

/// A thumbnail, an overview or a mask.
bool is_side_page(TiffFile const& tiff) {
  return (tiff.get<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) !=
         0;
}

std::string describe(TiffPage const& page) {
  return concat(page.height, " x ", page.width, " with ", page.bits, "-bit ",
                page.kind == 'f'   ? "real"
                : page.kind == 'i' ? "signed"
                                   : "unsigned",
                " pixels");
}

struct Stack {
  TiffPage page;
  std::vector<std::uint64_t> offsets;  // of the pages' directories
};

/// Checks every page, and returns to the first.
Stack find_pages(TiffFile const& tiff) {
  Stack stack;
  do {
    if (is_side_page(tiff)) continue;
    auto const page = inspect_page(tiff);
    require_in(tiff.name(), page.samples == 1, "is a colour image, with ", page.samples,
               " values a pixel; expected one, so save one channel or a grey image");
    if (stack.offsets.empty()) stack.page = page;
    stack.offsets.push_back(TIFFCurrentDirOffset(tiff));
    if (page != stack.page) {
      throw FileError(concat(tiff.name().string(), ": page ", stack.offsets.size(), " is ",
                             describe(page), ", but page 1 is ", describe(stack.page),
                             "; a stack needs equal pages, so save them as separate files"));
    }
  } while (tiff.next_page());
  require_in(tiff.name(), !stack.offsets.empty(), "has only thumbnails; expected a full image");
  tiff.check(TIFFSetSubDirectory(tiff, stack.offsets.front()) != 0);
  return stack;
}

/// libtiff rounds a resolution to float, so its inverse is good to six digits.
double pixel_size(double resolution) {
  return parse_number<double>(fmt::format("{:.6g}", 1 / resolution)).value_or(0);
}

ImageGeometry geometry_of(TiffFile const& tiff, TiffDescription const& described, bool plane) {
  ImageGeometry geometry;
  double const x = tiff.get<float>(TIFFTAG_XRESOLUTION), y = tiff.get<float>(TIFFTAG_YRESOLUTION);
  auto const unit = tiff.get<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  auto [dz, dy, dx] = described.voxel_size;
  geometry.unit = described.unit;
  if (described.resolution_in_unit) {
    dx = x > 0 ? pixel_size(x) : 1;
    dy = y > 0 ? pixel_size(y) : dx;
  } else if (dx == 0 && x > 0 && y > 0 && unit != RESUNIT_NONE) {
    geometry.resolution = {x, y, unit == RESUNIT_CENTIMETER};
  }
  if (dx > 0)
    geometry.voxel_size = plane ? std::vector{dy, dx} : std::vector{dz > 0 ? dz : 1, dy, dx};
  return geometry;
}

/// Past 4 GiB, ImageJ writes one directory and lets all the slices follow the first.
Array read_adjacent_pages(TiffFile const& tiff, Stack const& stack, Shape const& shape) {
  ScalarType const type = stored_type(stack.page);
  auto const begin = static_cast<std::int64_t>(TIFFGetStrileOffset(tiff, 0));
  bool const plain =
      tiff.get<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE &&
      TIFFIsTiled(tiff) == 0 && stack.page.bits % 8 == 0;
  require_in(tiff.name(),
             stack.offsets.size() == 1 && plain &&
                 begin + bytes_of(type, shape) <= static_cast<double>(file_size(tiff.name())),
             "is cut off: its description promises ", to_string(shape), " pixels, but it has ",
             stack.offsets.size(), " pages; copy or save it again");
  Array values(type, shape);
  read_bytes(tiff.name(), begin, values.raw());
  if (TIFFIsByteSwapped(tiff) != 0) swap_bytes(values);
  return values;
}

Array read_pages(TiffFile const& tiff, Stack const& stack, Shape const& shape) {
  Array values(stored_type(stack.page), shape);
  std::size_t const page_bytes = values.bytes() / stack.offsets.size();
  // The threads share out the pages, or if those are few, the blocks of each.
  int const threads = host_threads();
  std::int64_t const pages = std::ssize(stack.offsets), parts = pages >= 2 * threads ? threads : 1;
  in_parallel(parts, threads, [&](std::int64_t part) {
    auto [page, end] = detail::Share{part, parts}.of(pages);
    TiffFile const own(tiff.name(), stack.offsets[page]);
    // Seeking to each page by its offset would make libtiff count the pages from the start.
    for (; page < end; ++page) {
      while (TIFFCurrentDirOffset(own) != stack.offsets[page]) own.check(own.next_page());
      read_page(own, stack.page, 0, values.data() + page * page_bytes, parts > 1 ? 1 : threads);
    }
  });
  return values;
}

/// ImageJ has only unsigned 16-bit pixels, and shows signed ones through this calibration.
bool is_shifted(std::string_view description) {
  return description.starts_with("ImageJ=") &&
         description.find("\ncf=0\nc0=-32768.0\nc1=1.0\n") != std::string_view::npos;
}

Array shifted_back(Array values) {
  for (auto& value : values.as<std::uint16_t>()) value ^= 0x8000;
  Shape const shape = values.shape();
  return std::move(values).recast(ScalarType::i16, shape);
}

}  // namespace

StoredImage read_tiff_stack(Path const& file) {
  TiffFile const tiff(file);
  auto const stack = find_pages(tiff);
  auto const& page = stack.page;
  std::string const description = tiff.get<char const*>(TIFFTAG_IMAGEDESCRIPTION, "");
  auto const described = parse_description(description, page.height, page.width);
  Shape shape{std::ssize(stack.offsets), page.height, page.width};
  if (shape.front() == 1) shape.erase(shape.begin());
  double const present = bytes_of(ScalarType::u8, shape),
               promised = described.shape.empty() ? 0 : bytes_of(ScalarType::u8, described.shape);
  bool const has_more = promised > present && described.in_one_file;
  if (promised == present || has_more) shape = image_shape(file, described.shape);

  StoredImage image;
  image.geometry = geometry_of(tiff, described, shape.size() == 2);
  image.values =
      has_more ? read_adjacent_pages(tiff, stack, shape) : read_pages(tiff, stack, shape);
  if (page.kind == 'f' && page.bits == 16) image.values = widen_halves(image.values);
  if (image.values.type() == ScalarType::u16 && is_shifted(description))
    image.values = shifted_back(std::move(image.values));
  return image;
}

void write_tiff_stack(PendingFile const& file, Array const& values, ImageGeometry const& geometry,
                      int threads) {
  auto const& shape = values.shape();
  auto const& size = geometry.voxel_size;
  std::int64_t const pages = shape.size() == 3 ? shape[0] : 1, height = shape[shape.size() - 2];
  TiffFile const tiff(file, static_cast<double>(values.bytes()), pages);
  auto const description =
      size.empty() ? shape_description(shape) : imagej_description(shape, geometry);
  tiff.set(TIFFTAG_IMAGEDESCRIPTION, description.c_str());
  auto const set_resolution = [&](double x, double y, int unit) {
    tiff.set(TIFFTAG_XRESOLUTION, x);
    tiff.set(TIFFTAG_YRESOLUTION, y);
    tiff.set(TIFFTAG_RESOLUTIONUNIT, unit);
  };

  for (std::int64_t page = 0; page < pages; ++page) {
    PageWriter writer(tiff, values.type(), {1, height, shape.back()}, threads);
    if (!size.empty()) {
      set_resolution(1 / size.back(), 1 / size[size.size() - 2], RESUNIT_NONE);
    } else if (auto const& given = geometry.resolution) {
      set_resolution(given->x, given->y, given->metric ? RESUNIT_CENTIMETER : RESUNIT_INCH);
    }
    writer.append(values.data() + values.bytes() / pages * page, height);
    writer.finish();
  }
}

}  // namespace kernos::io

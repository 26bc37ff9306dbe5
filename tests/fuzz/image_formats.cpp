#include "harness.hpp"
#include "io/geo/geotiff_reader.hpp"
#include "io/image/nifti.hpp"
#include "io/image/tiff_file.hpp"

namespace kernos::fuzz {
namespace {

void read_image(Path const& file) {
  auto const image = io::read_image(file);
  auto const shape = image.shape();
  auto const& size = image.geometry.voxel_size;
  expect(shape.size() == 2 || shape.size() == 3, "two or three axes");
  expect(size.empty() || size.size() == shape.size(), "a voxel size for each axis");
  expect(io::bytes_of(image.values.type(), shape) == static_cast<double>(image.values.bytes()),
         "a value for each pixel");
}

Harness const npy("npy", [](Bytes bytes) { read_image(file_with(bytes, "array.npy")); });

/// A sparse or compressed TIFF of a few bytes may honestly hold more pixels than a fuzzer has time
/// for.
bool has_few_pixels(Path const& file) {
  io::TiffFile const tiff(file);
  double pixels = 0;
  do {
    auto const page = io::inspect_page(tiff);
    pixels += io::bytes_of(io::ScalarType::u8, {page.samples, page.height, page.width});
  } while (tiff.next_page());
  return pixels <= 1 << 20;
}

void read_tiff(Path const& file) {
  accepts(
      [&] { expect(!io::read_geotiff_header(file).crs.describe().empty(), "words for the CRS"); });
  if (!has_few_pixels(file)) return;
  bool const is_stack = accepts([&] { read_image(file); });
  auto const read_raster = [&] {
    io::GeoTiffReader reader(file);
    std::int64_t rows = reader.read(1).shape().at(1);
    rows += reader.read(reader.header().grid.size[1]).shape().at(1);
    expect(rows == reader.header().grid.size[1], "every row");
  };
  is_stack ? static_cast<void>(accepts(read_raster)) : read_raster();
}

void read_nifti(Path const& file) {
  accepts([&] { read_image(file); });
  auto const header = io::read_nifti_header(file);
  auto const [x, y, z] = header.grid.size;
  expect(io::read_nifti(file).values.shape() == io::Shape{header.volumes, z, y, x},
         "the shape that the header gives");
}

Harness const images("images", [](Bytes bytes) {
  bytes.starts_with("II") || bytes.starts_with("MM") ? read_tiff(file_with(bytes, "image.tif"))
                                                     : read_nifti(file_with(bytes, "image.nii"));
});

}  // namespace
}  // namespace kernos::fuzz

#include <cmath>
#include <map>

#include "io/image_formats.hpp"
#include "io/raw_numbers.hpp"

namespace kernos::io {
namespace {

std::vector<double> numbers_in(Hdf5 const& dataset, std::string const& key) {
  auto const value = dataset.attribute(key).value_or(false);
  if (auto const* whole = std::get_if<std::vector<std::int64_t>>(&value))
    return {whole->begin(), whole->end()};
  auto const* real = std::get_if<std::vector<double>>(&value);
  return real != nullptr ? *real : std::vector<double>();
}

ImageGeometry geometry_of(Hdf5 const& dataset, Shape const& shape) {
  ImageGeometry geometry;
  auto& size = geometry.voxel_size;
  size = numbers_in(dataset, "voxel_size");
  geometry.unit = to_string(dataset.attribute("unit").value_or(std::string()));
  if (size.empty()) {
    // Fiji and ilastik give z, y and x, even for a plane.
    size = numbers_in(dataset, "element_size_um");
    geometry.unit = "um";
    if (size.size() == 3 && shape.size() == 2) size.erase(size.begin());
  }
  return size.size() == shape.size() ? geometry : ImageGeometry();
}

StoredImage read_hdf5_image(std::string const& name) {
  // A lone array of any rank is taken, since it may have axes of length 1.
  auto const named = Hdf5::open(Location::parse(name));
  auto const all = named.datasets();
  auto const dataset = named.is_dataset()                    ? named
                       : all.size() == 1 && all.front().type ? named.at(all.front().path)
                                                             : find_dataset(name, 2, 3);
  auto const info = dataset.info();
  auto const shape = info.type ? image_shape(dataset.name(), info.shape) : Shape();
  StoredImage image{dataset.read(), false, geometry_of(dataset, shape)};
  image.values.reshape(shape);
  return image;
}

StoredImage read_by_extension(std::string const& name) {
  auto const location = Location::parse(name);
  if (has_hdf5_extension(location.file) || !location.path.empty()) return read_hdf5_image(name);
  open_input(name);
  auto const extension = extension_of(name);
  if (extension == ".npy") return read_npy(name);
  if (extension == ".png") return read_png(name);
  if (is_tiff(extension)) return read_tiff_stack(name);
  require_in(name, is_nifti(extension),
             "is not named as an image; expected .tif, .tiff, .png, .npy, .nii, .nii.gz, .h5, or "
             "FILE:/path for HDF5 under another name");
  return read_nifti_image(name);
}

}  // namespace

Shape StoredImage::shape() const { return detail::shape_of(ref()); }

ArrayRef StoredImage::ref() const {
  ArrayRef ref = values.ref();
  if (reversed && ref.given()) {
    std::reverse(ref.extent.begin(), ref.extent.begin() + ref.rank);
    std::reverse(ref.stride.begin(), ref.stride.begin() + ref.rank);
  }
  return ref;
}

Shape image_shape(Path const& file, Shape const& stored, bool reversed) {
  Shape shape = stored;
  while (shape.size() > 3 && std::ranges::count(shape, 1) > 0)
    shape.erase(std::ranges::find(shape, 1));
  require_in(file, shape.size() == 2 || shape.size() == 3, "is ",
             to_string(reversed ? Shape(stored.rbegin(), stored.rend()) : stored),
             "; expected an image with 2 or 3 axes",
             shape.size() > 3 ? ", so save one channel or time point at a time" : "");
  return shape;
}

double micrometres_in(std::string const& unit) {
  std::map<std::string, double> const lengths{{"nm", 1e-3}, {"um", 1},  {"mm", 1e3},
                                              {"cm", 1e4},  {"m", 1e6}, {"inch", 25400}};
  return lengths.contains(unit) ? lengths.at(unit) : 0;
}

StoredImage read_image(std::string const& name) {
  auto image = naming_file(name, [&] { return read_by_extension(name); });
  auto& geometry = image.geometry;
  if (!std::ranges::all_of(geometry.voxel_size, [](double x) { return x > 0 && std::isfinite(x); }))
    geometry.voxel_size.clear();
  if (geometry.voxel_size.empty()) geometry.unit.clear();
  return image;
}

void write_image(PendingFile const& file, StoredImage const& image, int threads) {
  auto const extension = extension_of(file.target());
  auto const shape = image.shape();
  auto const& geometry = image.geometry;
  require_in(file.target(), shape.size() == 2 || shape.size() == 3, "the result is ",
             to_string(shape), "; an image has 2 or 3 axes");
  require_in(file.target(),
             geometry.voxel_size.empty() || geometry.voxel_size.size() == shape.size(),
             "there are ", geometry.voxel_size.size(), " voxel sizes for ", shape.size(), " axes");
  if (extension == ".npy") return write_npy(file, image);
  require_in(file.target(), is_tiff(extension) || is_nifti(extension),
             "is not named as an image; expected .tif, .tiff, .npy, .nii or .nii.gz");
  require_in(file.target(), image.values.size() > 0, "the result is ", to_string(shape),
             ", and this format cannot hold an empty image; write .npy or .h5");

  bool const turn = image.reversed != is_nifti(extension);
  Array const turned = turn ? transposed(image.values, threads) : Array();
  Array const& values = turn ? turned : image.values;
  if (is_tiff(extension)) return write_tiff_stack(file, values, geometry, threads);
  write_nifti_image(file, values, geometry);
}

Hdf5 write_image(Hdf5 const& group, std::string const& path, StoredImage const& image) {
  auto dataset = image.reversed ? group.write(path, transposed(image.values, 1).ref())
                                : group.write(path, image.values.ref());
  auto size = image.geometry.voxel_size;
  if (size.empty()) return dataset;
  dataset.set("voxel_size", size);
  dataset.set("unit", image.geometry.unit);
  if (double const scale = micrometres_in(image.geometry.unit); scale > 0) {
    for (double& length : size) length *= scale;
    if (size.size() == 2) size.insert(size.begin(), 1);
    dataset.set("element_size_um", size);
  }
  return dataset;
}

}  // namespace kernos::io

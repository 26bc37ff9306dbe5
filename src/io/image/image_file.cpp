#include "io/cf/netcdf_writer.hpp"
#include "io/geo/geotiff.hpp"
#include "io/image/image_writers.hpp"
#include "io/variable/selection.hpp"

namespace kernos::io {
namespace {

ImageWriter netcdf_writer(PendingFile const& file, Description const& about, ScalarType type) {
  NetcdfWriter const writer(file, cf::members_for({{about, type}}));
  return {[writer, start = Shape(about.axes.size())](Array const& planes) mutable {
            writer.write(0, {start, planes.shape()}, planes.data());
            start[0] += planes.shape()[0];
          },
          [writer] { writer.finish(); }};
}

/// A third axis makes bands, which are written together.
ImageWriter geotiff_writer(PendingFile const& file, Description about, ScalarType type) {
  if (about.axes.size() == 2) about.axes.insert(about.axes.begin(), Axis{1});
  auto const writer = std::make_shared<GeoTiffWriter>(file, about, type);
  return {[writer](Array const& rows) { writer->append(rows.ref()); },
          [writer] { writer->finish(); }};
}

bool is_colour(Axis const& axis) {
  return axis.labels == std::vector<std::string>{"red", "green", "blue"};
}

/// The red of a grey image that was saved in colour. Reading throws the refusal if the three
/// differ.
Variable as_grey(Variable const& colour, std::size_t axis, std::string const& refusal) {
  Variable grey = selected(colour, concat(axis, "=0"));
  grey.is_reversed = false;
  grey.read = [colour, axis, refusal](Box box) {
    Shape const shape = box.shape;
    box.start.insert(box.start.begin() + axis, 0);
    box.shape.insert(box.shape.begin() + axis, 3);
    Block const all = colour.read_upright(box);
    Box one = Box::whole(box.shape);
    one.shape[axis] = 1;
    auto const channel = [&](Array const& from) {
      Array part(from.type(), one.shape);
      copy_shared(from.data(), Box::whole(box.shape), part, one);
      return part;
    };
    Block red{channel(all.values), all.missing.given() ? channel(all.missing) : Array()};
    while (++one.start[axis] < 3) {
      Array const other = channel(all.values);
      require_in(colour.source, std::ranges::equal(other.raw(), red.values.raw()), refusal);
    }
    red.reshape(shape);
    return red;
  };
  return grey;
}

/// What can be done with an axis that is not space, besides choosing along it.
std::string other_uses(Axis const& axis, std::size_t rank) {
  auto const name = excerpt(axis.name);
  std::string const join =
      rank <= 3 && !is_colour(axis)
          ? concat(", or join regions along the axis with --select ", name, "=:")
          : "";
  if (axis.kind != AxisKind::time) return join;
  return concat(join, "; kernos label can also follow regions through time with --track-axis ",
                name,
                rank <= 3 ? concat(", or label each step alone with --slice-axis ", name) : "");
}

}  // namespace

Variable as_image(Variable variable, std::optional<int> separate) {
  variable = squeezed(std::move(variable), 3);
  Description const& about = variable.about;
  std::size_t const rank = about.axes.size();
  std::string one;
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < rank; ++i) {
    Axis const& axis = about.axes[i];
    if (axis.size < 2 || !is_not_space(axis) || (rank == 3 && separate == i) ||
        std::ranges::count(variable.kept, axis.name) > 0)
      continue;
    one += concat(one.empty() ? "" : ",", excerpt(axis.name), "=0");
    others.push_back(i);
  }
  if (!others.empty()) {
    Axis const& first = about.axes[others[0]];
    auto const refusal =
        concat("has the axes ", describe_axes(about),
               ", which are not all space; choose as in --select ", one, other_uses(first, rank));
    require_in(variable.source, others.size() == 1 && is_colour(first), refusal);
    return as_image(as_grey(variable, others[0], refusal), separate);
  }
  if (rank == 2 || rank == 3) return variable;
  throw FileError(concat(
      variable.source, ": is ", to_string(variable.shape()), "; expected an image with 2 or 3 axes",
      rank > 3 ? concat(", so choose along one, as in --select ", name_of(about, 0), "=0") : ""));
}

bool is_read_whole(std::string const& name) {
  return extension_of(name) == ".nii.gz" || extension_of(name) == ".png";
}

ArrayRef StoredImage::ref_of(Array const& array) const {
  ArrayRef ref = array.ref();
  if (is_reversed && ref.given()) {
    std::reverse(ref.extent.begin(), ref.extent.begin() + ref.rank);
    std::reverse(ref.stride.begin(), ref.stride.begin() + ref.rank);
  }
  return ref;
}

StoredImage read_image(Variable const& image) {
  return {naming_file(image.source, [&] { return image.read(Box::whole(image.shape())); }),
          image.is_reversed};
}

bool stores_reversed(Path const& file, bool is_preferred) {
  return extension_of(file).starts_with(".nii") || (extension_of(file) == ".npy" && is_preferred);
}

ImageWriter image_writer(PendingFile const& file, Description const& about, ScalarType type,
                         bool is_reversed) {
  Path const& name = file.target();
  auto const extension = extension_of(name);
  Shape const shape = shape_of(about);
  if (extension == ".npy") return npy_writer(file, shape, type, is_reversed);
  require_in(name, product(shape) > 0, "the result is ", to_string(shape),
             ", and this format cannot hold an empty image; write .npy or .h5");
  return naming_file(name, [&] {
    if (extension == ".zarr") return zarr_writer(file, about, type);
    if (extension == ".nc") return netcdf_writer(file, about, type);
    if (extension.starts_with(".nii")) return nifti_writer(file, about, type);
    require_in(
        name,
        shape.size() < 4 || (about.axes[0].kind == AxisKind::time && !is_geotiff(name, about)),
        "a TIFF of four axes must have time first, and cannot be a GeoTIFF; write .h5, .nc or "
        ".zarr");
    return is_geotiff(name, about) ? geotiff_writer(file, about, type)
                                   : tiff_writer(file, about, type);
  });
}

}  // namespace kernos::io

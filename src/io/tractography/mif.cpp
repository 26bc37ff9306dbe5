#include "io/tractography/mif.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "io/base/gzip_stream.hpp"
#include "io/base/parallel.hpp"

namespace kernos::io {
namespace {

/// The lines of each key.
class Keys {
 public:
  explicit Keys(Path const& name) : file(name) {
    auto const in = open_stream(file);
    std::array<char, 13> magic{};
    gzread(in.get(), magic.data(), magic.size() - 1);
    require_in(file, std::string_view(magic.data()) == "mrtrix image",
               "does not begin with 'mrtrix image'; expected a .mif image");
    for (std::string line; trimmed(line) != "END";) {
      line.clear();
      int c = 0;
      while ((c = gzgetc(in.get())) > 0 && c != '\n') line += static_cast<char>(c);
      require_in(file, c > 0, "is cut off in its header; expected a line END");
      line = line.substr(0, line.find('#'));
      if (auto const colon = line.find(':'); colon != std::string::npos)
        lines_[lower_case(split(line, ":").front())].emplace_back(trimmed(line.substr(colon + 1)));
    }
    end = gztell(in.get());
  }

  std::int64_t count(std::string const& key) const {
    return lines_.contains(key) ? std::ssize(lines_.at(key)) : 0;
  }

  std::string const& text(std::string const& key, std::int64_t line = 0) const {
    require_in(file, line < count(key), "is damaged: its header lacks a line '", key, "'");
    return lines_.at(key)[line];
  }

  /// At least that many.
  template <class T>
  std::vector<T> numbers(std::string const& key, std::size_t least, std::int64_t line = 0) const {
    std::vector<T> values;
    for (auto const& item : split(text(key, line), ",")) {
      auto const value = parse_number<T>(item);
      expect(value.has_value(), key, "numbers", line);
      values.push_back(*value);
    }
    expect(values.size() >= least, key, concat(least, " numbers"), line);
    return values;
  }

  void expect(bool holds, std::string const& key, std::string const& expected,
              std::int64_t line = 0) const {
    require_in(file, holds, "its header says '", key, ": ", excerpt(text(key, line)),
               "'; expected ", expected);
  }

  Path file;
  std::int64_t end = 0;

 private:
  std::map<std::string, std::vector<std::string>> lines_;
};

/// One of the header's axes, and how the file runs along it.
struct StoredAxis {
  int number;
  std::int64_t extent, stride;
  bool is_reversed;
};

/// The first three by their strides, and then the others in the header's order.
std::vector<StoredAxis> axes_of(Keys const& keys) {
  auto const extents = keys.numbers<std::int64_t>("dim", 3);
  keys.expect(extents.size() <= 16 && std::ranges::min(extents) >= 1 &&
                  bytes_of(ScalarType::u8, extents) < 0x1p50,
              "dim", "extents of 1 or more");
  auto const places = keys.numbers<int>("layout", extents.size());
  auto const signs = split(keys.text("layout"), ",");
  std::vector<StoredAxis> axes(extents.size());
  std::int64_t stride = 1;
  for (int place = 0; place < std::ssize(axes); ++place) {
    auto const found =
        std::ranges::find_if(places, [&](int p) { return p == place || p == -place; });
    auto const axis = static_cast<int>(found - places.begin());
    keys.expect(axis < std::ssize(axes), "layout", "each axis once");
    axes[axis] = {axis, extents[axis], stride, signs[axis].starts_with('-')};
    stride *= extents[axis];
  }
  std::ranges::stable_sort(axes.begin(), axes.begin() + 3, {}, &StoredAxis::stride);
  return axes;
}

ImageHeader header_of(Keys const& keys, std::vector<StoredAxis> const& axes) {
  auto const sizes = keys.numbers<double>("vox", 3);
  ImageHeader header{{}, 1, {}};
  for (int row = 0; row < 3; ++row) {
    auto const transform = keys.numbers<double>("transform", 4, row);
    double* const affine = &header.grid.affine[4 * row];
    affine[3] = transform[3];
    for (int d = 0; d < 3; ++d) {
      StoredAxis const& axis = axes[d];
      double const step = transform[axis.number] * sizes[axis.number];
      affine[d] = (axis.is_reversed ? -step : step) + 0.0;
      if (axis.is_reversed) affine[3] += step * static_cast<double>(axis.extent - 1);
    }
    header.grid.size[row] = axes[row].extent;
    header.grid.voxel_size[row] = sizes[axes[row].number];
  }
  for (auto const& axis : std::span(axes).subspan(3)) {
    header.volumes *= axis.extent;
    header.volume_axes.push_back(axis.extent);
  }
  return header;
}

/// The first of eight values is a byte's highest bit.
Array unpack_bits(Array const& bytes, std::int64_t count) {
  Array flags(ScalarType::u8, {count});
  for (std::int64_t i = 0; i < count; ++i)
    flags.as<std::uint8_t>()[i] = bytes.as<std::uint8_t>()[i / 8] >> (7 - i % 8) & 1;
  return flags;
}

/// In the file's order and type.
Array read_stored(Keys const& keys, std::int64_t count) {
  auto const place = split(keys.text("file"), " ");
  std::int64_t const offset = parse_number<std::int64_t>(place.back()).value_or(0);
  keys.expect(place.front() == "." && offset >= keys.end, "file", "'. OFFSET'");
  std::string name = lower_case(keys.text("datatype"));
  if (name == "bit")
    return unpack_bits(read_voxel_bytes(keys.file, offset, std::ceil(double(count) / 8)), count);
  bool const is_big_endian = name.ends_with("be");
  if (is_big_endian || name.ends_with("le")) name.resize(name.size() - 2);
  auto type = raw_type_named(name);
  keys.expect(type.has_value(), "datatype", "integers or real numbers");
  type->is_big_endian = is_big_endian;
  return type->converted(read_voxel_bytes(keys.file, offset, bytes_of(type->stored, {count}))
                             .recast(type->stored, {count}));
}

/// Where each volume begins among the stored values.
Shape volume_offsets(std::vector<StoredAxis> const& axes) {
  Shape offsets{0};
  for (auto const& axis : std::span(axes).subspan(3)) {
    Shape const faster = std::exchange(offsets, {});
    for (std::int64_t i = 0; i < axis.extent; ++i) {
      for (std::int64_t const offset : faster)
        offsets.push_back(offset + axis.stride * (axis.is_reversed ? axis.extent - 1 - i : i));
    }
  }
  return offsets;
}

/// MRtrix3 often keeps a voxel's volumes together.
Array volume_by_volume(Array stored, std::vector<StoredAxis> const& axes) {
  Shape const offsets = volume_offsets(axes);
  StoredAxis const &x = axes[0], &y = axes[1], &z = axes[2];
  Shape const shape{std::ssize(offsets), z.extent, y.extent, x.extent};
  std::int64_t const rows = z.extent * y.extent;
  bool in_order = true;
  for (std::int64_t i = 0; i < shape[0]; ++i) in_order &= offsets[i] == i * rows * x.extent;
  stored.reshape(shape);
  if (in_order) return stored;
  Array values(ScalarType::f32, shape);
  in_pieces(rows, 16, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      float const* const from =
          &stored.as<float>()[row / y.extent * z.stride + row % y.extent * y.stride];
      for (std::int64_t volume = 0; volume < shape[0]; ++volume) {
        float* const to = &values.as<float>()[(volume * rows + row) * x.extent];
        for (std::int64_t i = 0; i < x.extent; ++i) to[i] = from[offsets[volume] + i * x.stride];
      }
    }
  });
  return values;
}

}  // namespace

ImageHeader read_mif_header(Path const& file) {
  Keys const keys(file);
  return header_of(keys, axes_of(keys));
}

Image read_mif(Path const& file) {
  Keys const keys(file);
  auto const axes = axes_of(keys);
  auto const header = header_of(keys, axes);
  auto const scaling =
      keys.count("scaling") > 0 ? keys.numbers<double>("scaling", 2) : std::vector{0.0, 1.0};
  return naming_file(file, [&] {
    auto const [x, y, z] = header.grid.size;
    Array values = unpacked(read_stored(keys, x * y * z * header.volumes), ScalarType::f32,
                            {scaling[1], scaling[0]});
    return Image{header.grid, volume_by_volume(std::move(values), axes)};
  });
}

Array read_mif_scheme(Path const& file) {
  Keys const keys(file);
  std::int64_t const volumes = keys.count("dw_scheme");
  require_in(file, volumes > 0, "has no gradient table; give a scheme, or bvals and bvecs");
  std::vector<double> rows;
  for (std::int64_t line = 0; line < volumes; ++line)
    std::copy_n(keys.numbers<double>("dw_scheme", 4, line).begin(), 4, std::back_inserter(rows));
  return {rows, {volumes, 4}};
}

}  // namespace kernos::io

// The shapes and the numbers of datasets.

#include <numeric>

#include "io/base/raw_numbers.hpp"
#include "io/hdf5/hdf5_conventions.hpp"
#include "io/hdf5/hdf5_direct.hpp"
#include "io/hdf5/hdf5_filters.hpp"
#include "io/hdf5/hdf5_links.hpp"

namespace kernos::io {
namespace {

std::optional<ScalarType> own_type(hid_t dataset) {
  bool const has_values = H5Sget_simple_extent_type(Handle(H5Dget_space(dataset))) != H5S_NULL;
  return has_values ? scalar_type(Handle(H5Dget_type(dataset))) : std::nullopt;
}

/// As h5py stores them.
bool holds_complex(hid_t dataset) {
  Handle const type(H5Dget_type(dataset));
  return H5Tget_class(type) == H5T_COMPOUND && H5Tget_nmembers(type) == 2 &&
         H5Tget_member_index(type, "r") == 0 && H5Tget_member_index(type, "i") == 1;
}

/// The stored axis of each logical one.
std::vector<int> logical_axes(Shape const& stored, bool reversed, std::size_t most) {
  std::vector<int> axes(stored.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (reversed) std::ranges::reverse(axes);
  for (auto axis = axes.begin(); axes.size() > most && axis != axes.end();)
    axis = stored[*axis] == 1 ? axes.erase(axis) : axis + 1;
  return axes;
}

/// HDF5 trusts the extents, and would read beyond the data or make up gigabytes of fill values.
void require_sound_extents(hid_t dataset, std::string const& name) {
  Shape const shape = stored_shape(dataset);
  std::vector<hsize_t> limits(shape.size());
  H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), nullptr, limits.data());
  bool sound = std::ranges::equal(shape, limits, [](std::int64_t extent, hsize_t limit) {
    return extent >= 0 && static_cast<hsize_t>(extent) <= limit;
  });
  Handle const properties(H5Dget_create_plist(dataset));
  auto const layout = H5Pget_layout(properties);
  if (layout == H5D_CHUNKED) sound = sound && !chunk_extents(dataset).empty();
  if (sound && (layout == H5D_CONTIGUOUS || layout == H5D_COMPACT)) {
    auto const present = static_cast<double>(H5Dget_storage_size(dataset)),
               width = static_cast<double>(H5Tget_size(Handle(H5Dget_type(dataset))));
    sound = present == 0 || width * bytes_of(ScalarType::u8, shape) <= present;
  }
  require_in(name, sound, "is damaged; its header promises ", to_string(shape),
             " values, so copy or save it again");
}

void refuse_missing_filters(hid_t dataset, std::string const& name) {
  for (auto const& [id, title] : filters_of(Handle(H5Dget_create_plist(dataset)))) {
    require_in(name, H5Zfilter_avail(id) > 0, "is compressed with the filter ", id,
               title.empty() ? "" : concat(" (", title, ")"),
               ", which this HDF5 lacks; save it with gzip, or set HDF5_PLUGIN_PATH");
  }
}

/// Whether the file's bytes are those of the type, as they stand.
bool is_native(hid_t stored, ScalarType type) {
  if (H5Tget_class(stored) == H5T_ENUM || H5Tget_class(stored) == H5T_BITFIELD)
    return H5Tget_size(stored) == 1 && scalar_type(stored) == type;
  return H5Tequal(stored, native_type(type)) > 0;
}

void read_through_library(hid_t dataset, std::string const& name, Shape const& start,
                          hid_t memory_type, Array const& block) try {
  for (auto const& filter : filters_of(Handle(H5Dget_create_plist(dataset))))
    register_filter(filter.id);
  Selection const selection(dataset, start, block.shape());
  check_hdf5(
      H5Dread(dataset, memory_type, selection.memory, selection.stored, H5P_DEFAULT, block.data()),
      name, "cannot be read");
} catch (FileError const&) {
  refuse_missing_filters(dataset, name);
  throw;
}

/// A block in the dataset's stored axes, converted to the type.
Array read_as(hid_t dataset, std::string const& name, Shape const& start, Shape const& shape,
              ScalarType type) {
  Handle const stored(H5Dget_type(dataset));
  // HDF5 takes 100 ns to convert a float16.
  bool const halves = type == ScalarType::f32 && H5Tget_class(stored) == H5T_FLOAT &&
                      H5Tget_size(stored) == 2 && H5Tget_ebias(stored) == 15;
  bool const verbatim = halves || is_native(stored, type);
  Array block(halves ? ScalarType::u16 : type, shape);
  hid_t const memory_type = verbatim ? hid_t{stored} : native_type(type);
  if (block.size() > 0 && !read_directly({dataset, name, memory_type, verbatim}, start, block))
    read_through_library(dataset, name, start, memory_type, block);
  if (is_flag(stored) && size_of(type) == 1) normalise_flags(block);
  if (!halves) return block;
  if (H5Tget_order(stored) == H5T_ORDER_BE) swap_bytes(block);
  return widen_halves(block);
}

}  // namespace

DatasetInfo Hdf5::info() const {
  require<FileError>(is_dataset(), name(), ": is a group; expected a dataset");
  LibraryCalls const calls;
  check_hdf5(Handle(H5Dget_space(*id_)), name(), "is damaged");
  Conventions const said(*this, own_type(*id_));
  DatasetInfo info{path_, {}, said.value_type, said.other_content};
  if (!info.type && holds_complex(*id_)) info.other_content = "complex numbers";
  info.stored_type = own_type(*id_);
  info.reversed = said.reversed;
  info.is_axis = said.is_axis;
  Shape const stored = stored_shape(*id_), chunk = chunk_extents(*id_);
  for (int const axis : logical_axes(stored, info.reversed, most_axes_)) {
    info.shape.push_back(stored[axis]);
    if (!chunk.empty()) info.chunk.push_back(chunk[axis]);
  }
  return info;
}

void Hdf5::require_stored() const {
  Shape const shape = info().shape;
  LibraryCalls const calls;
  auto const width = std::max<std::size_t>(H5Tget_size(Handle(H5Dget_type(*id_))), 1);
  require_in(name(),
             static_cast<double>(width) * bytes_of(ScalarType::u8, shape) <=
                 best_deflate_ratio * static_cast<double>(file_bytes(*id_)),
             "is damaged: it claims ", to_string(shape), " values, more than the file can hold");
}

Hdf5 Hdf5::squeezed(int rank) const {
  Hdf5 view = *this;
  view.most_axes_ = rank;
  return view;
}

Array Hdf5::read_stored(Box const& box) const {
  LibraryCalls const calls;
  require_sound_extents(*id_, name());
  require_virtual_sources(*id_, name());
  return read_as(*id_, name(), box.start, box.shape, own_type(*id_).value_or(ScalarType::u8));
}

Array Hdf5::read(std::optional<ScalarType> type) const {
  auto const all = info();
  return read_block(Shape(all.shape.size()), all.shape,
                    type.value_or(all.type.value_or(ScalarType::u8)));
}

Array Hdf5::read_rows(detail::Interval rows, std::optional<ScalarType> type) const {
  auto stored = info();
  require<FileError>(!stored.shape.empty() && rows.end <= stored.shape[0], name(), ": is ",
                     to_string(stored.shape), "; expected ", rows.end, " rows or more");
  Shape start(stored.shape.size());
  start[0] = rows.begin, stored.shape[0] = rows.size();
  return read_block(start, stored.shape, type.value_or(stored.type.value_or(ScalarType::u8)));
}

Array Hdf5::read_block(Shape const& start, Shape const& shape, ScalarType type) const {
  require<FileError>(is_dataset(), name(), ": is a group; expected a dataset");
  LibraryCalls const calls;
  auto const own = own_type(*id_);
  Conventions const said(*this, own);
  if (!own || !said.stored_type)
    throw FileError(
        concat(name(), ": holds ", info().other_content, "; expected integers or real numbers"));
  require_sound_extents(*id_, name());
  require_virtual_sources(*id_, name());

  bool const reversed = said.reversed;
  Shape extents = stored_shape(*id_), first(extents.size());
  auto const axes = logical_axes(extents, reversed, most_axes_);
  require_in(name(), axes.size() == shape.size(), "has ", axes.size(), " axes; expected ",
             shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require_in(name(), start[i] >= 0 && shape[i] <= extents[axes[i]] - start[i], "has ",
               extents[axes[i]], " entries along axis ", i, ", which is too few");
    first[axes[i]] = start[i], extents[axes[i]] = shape[i];
  }

  // Our own conversion is the quicker, but takes a second array.
  bool const unpack = !is_integer(type) && (said.packing.changes() || own != said.stored_type ||
                                            size_of(*own) < size_of(type));
  bool const as_is = unpack || type == said.stored_type;
  ScalarType const file_type = as_is ? *own : type, meant_type = as_is ? *said.stored_type : type;
  return naming_file(name(), [&] {
    Array block = read_as(*id_, name(), first, extents, file_type).recast(meant_type, extents);
    if (reversed) block = transposed(std::move(block));
    block.reshape(shape);
    return unpack ? unpacked(std::move(block), type, said.packing) : std::move(block);
  });
}

}  // namespace kernos::io

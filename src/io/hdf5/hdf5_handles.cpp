#include "io/hdf5/hdf5_handles.hpp"

#include <array>
#include <regex>

namespace kernos::io {

Selection::Selection(hid_t dataset, Shape const& start, Shape const& shape)
    : extents(shape.begin(), shape.end()),
      memory(H5Screate_simple(static_cast<int>(shape.size()), extents.data(), nullptr)),
      stored(H5Dget_space(dataset)) {
  std::vector<hsize_t> const first(start.begin(), start.end());
  if (!shape.empty())
    H5Sselect_hyperslab(stored, H5S_SELECT_SET, first.data(), nullptr, extents.data(), nullptr);
}

std::vector<Filter> filters_of(hid_t layout) {
  std::vector<Filter> filters;
  for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
    std::array<char, 64> text{};
    auto const id =
        H5Pget_filter2(layout, i, nullptr, nullptr, nullptr, text.size() - 1, text.data(), nullptr);
    // Plugins go on with an address, after a semicolon.
    std::string const name = text.data();
    filters.push_back({id, name.substr(0, name.find_first_of(";\n"))});
  }
  return filters;
}

Shape stored_shape(hid_t dataset) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  int const rank =
      H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), extents.data(), nullptr);
  return {extents.begin(), extents.begin() + std::max(rank, 0)};
}

hsize_t file_bytes(hid_t object) {
  hsize_t bytes = 0;
  H5Fget_filesize(Handle(H5Iget_file_id(object)), &bytes);
  return bytes;
}

int descriptor_of(hid_t object, unsigned mode) {
  Handle const file(H5Iget_file_id(object)), access(H5Fget_access_plist(file));
  unsigned intent = 0;
  void* descriptor = nullptr;
  bool const plain = H5Fget_intent(file, &intent) >= 0 && intent == mode &&
                     H5Pget_driver(access) == H5FD_SEC2 &&
                     H5Fget_vfd_handle(file, access, &descriptor) >= 0;
  return plain ? *static_cast<int*>(descriptor) : -1;
}

void check_hdf5(std::int64_t status, std::string const& place, char const* failure) {
  if (status >= 0) return;
  std::string reason;
  H5Ewalk2(
      H5E_DEFAULT, H5E_WALK_UPWARD,
      [](unsigned depth, H5E_error2_t const* error, void* text) {
        if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
        return herr_t{0};
      },
      &reason);
  // A failed system call comes with a page of detail, of which the message is the useful part.
  std::smatch found;
  if (reason.starts_with("unable to lock file, errno = 11"))
    reason = "another program has it open; close it there first";
  if (std::regex_search(reason, found, std::regex("error message = '([^']*)'")))
    reason = found[1].str();
  throw FileError(concat(place, ": ", failure, reason.empty() ? "" : ": ", reason));
}

hid_t native_type(ScalarType type) {
  std::array const types{H5T_NATIVE_UINT8,  H5T_NATIVE_INT8,  H5T_NATIVE_UINT16, H5T_NATIVE_INT16,
                         H5T_NATIVE_UINT32, H5T_NATIVE_INT32, H5T_NATIVE_UINT64, H5T_NATIVE_INT64,
                         H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  return types.at(static_cast<std::size_t>(type));
}

bool is_flag(hid_t stored) {
  if (H5Tget_class(stored) == H5T_BITFIELD) return H5Tget_size(stored) == 1;
  return H5Tget_class(stored) == H5T_ENUM && H5Tget_nmembers(stored) == 2 &&
         H5Tget_member_index(stored, "TRUE") >= 0;
}

std::optional<ScalarType> scalar_type(hid_t stored) {
  if (is_flag(stored)) return ScalarType::u8;
  std::size_t const bytes = H5Tget_size(stored);
  switch (H5Tget_class(stored)) {
    case H5T_ENUM:

      return scalar_type(Handle(H5Tget_super(stored)));

    case H5T_FLOAT:
      return bytes <= 4 ? ScalarType::f32 : ScalarType::f64;
    case H5T_INTEGER:
      return static_cast<ScalarType>(2 * ((bytes > 1) + (bytes > 2) + (bytes > 4)) +
                                     (H5Tget_sign(stored) == H5T_SGN_2));
    default:
      return {};
  }
}

}  // namespace kernos::io

#include <kernos/config.hpp>

#include "io/hdf5/hdf5_handles.hpp"

namespace kernos::io {
namespace {

std::string joined_text(hid_t attribute, hid_t type, std::size_t count, std::string const& place) {
  auto const parts = read_strings(type, count, [&](void* out) {
    check_hdf5(H5Aread(attribute, type, out), place, "has a damaged attribute");
  });
  std::string joined;
  for (std::size_t i = 0; i < parts.size(); ++i) joined += (i > 0 ? "," : "") + parts[i];
  return joined;
}

template <class T>
std::vector<T> read_numbers(hid_t attribute, std::size_t count, std::string const& place) {
  std::vector<T> values(count);
  if (count > 0)
    check_hdf5(H5Aread(attribute, native_type(detail::scalar_type_of<T>()), values.data()), place,
               "has a damaged attribute");
  return values;
}

}  // namespace

std::vector<std::string> Hdf5::attribute_names() const {
  LibraryCalls const calls;
  std::vector<std::string> names;
  auto const collect = [](hid_t, char const* key, H5A_info_t const*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(key);
    return herr_t{0};
  };
  check_hdf5(H5Aiterate2(*id_, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names), name(),
             "has a damaged attribute");
  return names;
}

bool Hdf5::has_attribute(std::string const& key) const {
  LibraryCalls const calls;
  htri_t const found = H5Aexists(*id_, key.c_str());
  check_hdf5(found, name(), "has a damaged attribute");
  return found > 0;
}

std::optional<Value> Hdf5::attribute(std::string const& key) const {
  LibraryCalls const calls;
  if (!has_attribute(key)) return {};
  Handle const attribute(H5Aopen(*id_, key.c_str(), H5P_DEFAULT));
  check_hdf5(attribute, name(), "has a damaged attribute");
  Handle const type(H5Aget_type(attribute));
  auto const count = H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)));
  check_hdf5(count, name(), "has a damaged attribute");
  if (H5Tget_class(type) == H5T_STRING) return joined_text(attribute, type, count, name());

  auto const scalar = scalar_type(type);
  if (!scalar || H5Tget_class(type) == H5T_BITFIELD) return {};
  if (*scalar == ScalarType::u64 && count == 1)
    return read_numbers<std::uint64_t>(attribute, 1, name()).front();
  auto const one_or_all = [](auto const& values) {
    return values.size() == 1 ? Value(values.front()) : Value(values);
  };
  return is_integer(*scalar) ? one_or_all(read_numbers<std::int64_t>(attribute, count, name()))
                             : one_or_all(read_numbers<double>(attribute, count, name()));
}

Attributes Hdf5::attributes() const {
  LibraryCalls const calls;
  Attributes all;
  for (auto const& key : attribute_names()) {
    auto const value = attribute(key);
    if (!value) continue;
    Handle const type(H5Aget_type(Handle(H5Aopen(*id_, key.c_str(), H5P_DEFAULT))));
    auto const wide = numbers(key);
    if (auto const* const text = std::get_if<std::string>(&*value)) {
      all[key] = *text;
    } else if (scalar_type(type) == ScalarType::f32) {
      all[key] = std::vector<float>(wide.begin(), wide.end());
    } else {
      all[key] = wide;
    }
  }
  return all;
}

std::string Hdf5::text(std::string const& key) const {
  return to_string(attribute(key).value_or(std::string()));
}

double Hdf5::number(std::string const& key) const {
  auto const all = numbers(key);
  require_in(name(), all.size() == 1, "expected one number in the attribute ", key);
  return all.front();
}

std::vector<double> Hdf5::numbers(std::string const& key) const {
  return std::visit(
      []<class T>(T const& held) -> std::vector<double> {
        if constexpr (std::is_arithmetic_v<T>) {
          return {static_cast<double>(held)};
        } else if constexpr (std::is_same_v<T, std::string>) {
          return {};
        } else {
          return {held.begin(), held.end()};
        }
      },
      attribute(key).value_or(std::string()));
}

void Hdf5::set(std::string const& key, Value const& value) const {
  LibraryCalls const calls;
  auto const put = [&](hid_t type, hid_t space, void const* data) {
    if (has_attribute(key)) check_hdf5(H5Adelete(*id_, key.c_str()), name(), "cannot be written");
    Handle const attribute(H5Acreate2(*id_, key.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
    check_hdf5(attribute, name(), "cannot be written");
    if (data != nullptr) check_hdf5(H5Awrite(attribute, type, data), name(), "cannot be written");
  };
  Handle const scalar(H5Screate(H5S_SCALAR));
  std::visit(
      [&]<class T>(T const& held) {
        if constexpr (std::is_same_v<T, std::string>) {
          char const* const text = held.c_str();
          put(TextType(), scalar, &text);
        } else if constexpr (std::is_arithmetic_v<T>) {
          put(native_type(detail::scalar_type_of<T>()), scalar, &held);
        } else {
          hsize_t const count = held.size();
          put(native_type(detail::scalar_type_of<typename T::value_type>()),
              Handle(H5Screate_simple(1, &count, nullptr)), count > 0 ? held.data() : nullptr);
        }
      },
      value);
}

void Hdf5::stamp(std::string const& format, std::int64_t version) const {
  set("format", format);
  set("format_version", version);
  set("kernos_version", std::string(KERNOS_VERSION));
}

void Hdf5::require_format(std::string const& format, std::int64_t newest) const {
  auto const found = to_string(attribute("format").value_or(std::string("not a Kernos file")));
  require<FileError>(found == format, name(), ": is ", attribute("format") ? "a " : "", found,
                     "; expected a ", format);
  double const version = number("format_version");
  require<FileError>(version >= 1 && version <= static_cast<double>(newest), name(),
                     ": has format version ", version, "; Kernos ", KERNOS_VERSION,
                     " reads up to version ", newest);
}

}  // namespace kernos::io

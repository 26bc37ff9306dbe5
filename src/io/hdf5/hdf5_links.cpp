#include "io/hdf5/hdf5_links.hpp"

#include <set>

#include "io/hdf5/hdf5_handles.hpp"

namespace kernos::io {
namespace {

/// Where the soft or external link at `path` points.
Location target_of(hid_t file, Path const& name, Path const& path, H5L_info_t const& link) {
  std::string value(link.u.val_size, '\0');
  H5Lget_val(file, path.c_str(), value.data(), value.size(), H5P_DEFAULT);
  char const *other = nullptr, *object = value.c_str();
  if (link.type != H5L_TYPE_EXTERNAL ||
      H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other, &object) < 0)
    return {name, path.parent_path() / object};
  return {name.parent_path() / other, Path("/") / object};
}

std::optional<Location> follow_first_link(Location const& location) {
  std::error_code missing;
  if (location.path.empty() || !is_regular_file(location.file, missing)) return {};
  LibraryCalls const calls;
  Handle const file(H5Fopen(location.file.c_str(), H5F_ACC_RDONLY, FileAccess(location.file)));
  Path walked = "/";
  for (auto const& name : Path(location.path).relative_path()) {
    walked /= name;
    H5L_info_t link{};
    if (H5Lget_info(file, walked.c_str(), &link, H5P_DEFAULT) < 0) break;
    if (link.type == H5L_TYPE_HARD) continue;
    auto const [other, path] = target_of(file, location.file, walked, link);
    auto const rest = Path(location.path).lexically_relative(walked);
    return Location{other, (path / rest).lexically_normal()};
  }
  return {};
}

/// A name that get(buffer, size) fetches.
template <class Get>
std::string name_from(Get const& get) {
  std::string name(4096, '\0');
  get(name.data(), name.size() - 1);
  name.resize(name.find('\0'));
  return name;
}

/// With the files' names as they are stored.
std::vector<Location> virtual_sources(hid_t layout) {
  std::size_t count = 0;
  if (H5Pget_layout(layout) == H5D_VIRTUAL) H5Pget_virtual_count(layout, &count);
  std::vector<Location> sources;
  sources.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    sources.push_back({name_from(std::bind_front(H5Pget_virtual_filename, layout, i)),
                       Path("/") / name_from(std::bind_front(H5Pget_virtual_dsetname, layout, i))});
  }
  return sources;
}

/// Looks where HDF5 does for the source of a virtual dataset in `file`.
Path find_source(Path const& source, Path const& file) {
  if (source == ".") return file;
  Path const relative = source.is_absolute() ? source.filename() : source;
  char const* const prefix = std::getenv("HDF5_VDS_PREFIX");
  auto folders = split(
      replaced(prefix != nullptr ? prefix : "", "${ORIGIN}", absolute(file).parent_path().string()),
      ":");
  std::erase(folders, "");
  folders.insert(folders.end(), {file.parent_path(), "."});
  std::error_code missing;
  if (source.is_absolute() && exists(source, missing)) return source;
  for (auto const& folder : folders) {
    if (exists(folder / relative, missing)) return folder / relative;
  }
  return file.parent_path() / source;
}

void add_stores(hid_t dataset, Path const& file, std::vector<Location>& found) {
  Handle const layout(H5Dget_create_plist(dataset));
  for (auto const& [other, path] : virtual_sources(layout))
    found.push_back({find_source(other, file), path});
  for (int i = 0; i < H5Pget_external_count(layout); ++i) {
    auto const get = [&](char* name, std::size_t size) {
      H5Pget_external(layout, i, size, name, nullptr, nullptr);
    };
    found.push_back({name_from(get), ""});
  }
}

/// Those one step from a place that no link leads to.
std::vector<Location> next_sources(Location const& place) {
  std::error_code missing;
  if (!place.is_hdf5() || !is_regular_file(place.file, missing)) return {};
  LibraryCalls const calls;
  Handle const file(H5Fopen(place.file.c_str(), H5F_ACC_RDONLY, FileAccess(place.file)));
  Path const top = Path("/") / place.path;
  std::vector<std::pair<Path, H5L_type_t>> links{{".", H5L_TYPE_HARD}};
  auto const collect = [](hid_t, char const* name, H5L_info_t const* link, void* list) {
    static_cast<decltype(links)*>(list)->emplace_back(name, link->type);
    return herr_t{0};
  };
  H5Lvisit_by_name(file, top.c_str(), H5_INDEX_NAME, H5_ITER_INC, collect, &links, H5P_DEFAULT);
  std::vector<Location> found;
  for (auto const& [name, type] : links) {
    Path const path = name == "." ? top : top / name;
    if (type != H5L_TYPE_HARD) {
      found.push_back({place.file, path});
      continue;
    }
    Handle const object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    if (H5Iget_type(object) == H5I_DATASET) add_stores(object, place.file, found);
  }
  return found;
}

}  // namespace

Location follow_links(Location location) {
  constexpr int most_links = 16;  // as in HDF5
  for (int links = 0; links < most_links; ++links) {
    auto next = follow_first_link(location);
    if (!next) break;
    location = std::move(*next);
  }
  return location;
}

void require_virtual_sources(std::int64_t dataset, std::string const& name) {
  Path const file = name_from(std::bind_front(H5Fget_name, dataset));
  std::set<std::pair<Path, std::string>> seen;
  for (auto const& [other, path] : virtual_sources(Handle(H5Dget_create_plist(dataset)))) {
    // %b stands for as many files as there are.
    if (concat(other, path).find("%b") != std::string::npos || !seen.emplace(other, path).second)
      continue;
    Path const source = find_source(replaced(other.string(), "%%", "%"), file);
    Handle const opened(H5Fopen(source.c_str(), H5F_ACC_RDONLY, FileAccess(source)));
    require_in(name, opened >= 0 && H5Oexists_by_name(opened, path.c_str(), H5P_DEFAULT) > 0,
               "is a virtual dataset, and its source ", source.string(), ":", path,
               " cannot be read");
  }
}

std::vector<Location> sources_of(Location const& location) {
  std::vector<Location> found{location};
  std::set<std::pair<Path, std::string>> seen;
  for (std::size_t i = 0; i < found.size(); ++i) {
    auto const place = follow_links(found[i]);
    std::error_code missing;
    if (!seen.emplace(canonical(place.file, missing), place.path).second) continue;
    if (place.file != found[i].file || place.path != found[i].path) found.push_back(place);
    std::ranges::move(next_sources(place), std::back_inserter(found));
  }
  return found;
}

}  // namespace kernos::io

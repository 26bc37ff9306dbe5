#include <array>
#include <cerrno>
#include <cstring>
#include <regex>

#include "io/hdf5_handles.hpp"

namespace kernos::io {
namespace {

std::shared_ptr<hid_t> share(hid_t id) {
  return {new hid_t(id), [](hid_t const* owned) {
            QuietErrors const quiet;
            H5Idec_ref(*owned);
            delete owned;
          }};
}

/// Creates missing groups on the way.
struct LinkOptions : Handle {
  LinkOptions() : Handle(H5Pcreate(H5P_LINK_CREATE)) { H5Pset_create_intermediate_group(*this, 1); }
};

/// Where a block lies in memory, and in its dataset.
struct Selection {
  Selection(hid_t dataset, Shape const& start, ArrayRef const& block)
      : extents(block.extent.begin(), block.extent.begin() + block.rank),
        memory(H5Screate_simple(block.rank, extents.data(), nullptr)),
        stored(H5Dget_space(dataset)) {
    std::vector<hsize_t> const first(start.begin(), start.end());
    if (block.rank > 0)
      H5Sselect_hyperslab(stored, H5S_SELECT_SET, first.data(), nullptr, extents.data(), nullptr);
  }

  std::vector<hsize_t> extents;
  Handle memory, stored;
};

std::string list_of(std::vector<DatasetInfo> const& datasets) {
  constexpr std::size_t shown = 12;
  std::string text = datasets.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(shown, datasets.size()); ++i) {
    text += concat(i > 0 ? ", " : "", datasets[i].path, " (", to_string(datasets[i].shape), ")");
  }
  return datasets.size() > shown ? concat(text, " and ", datasets.size() - shown, " more") : text;
}

}  // namespace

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

std::optional<ScalarType> scalar_type(hid_t stored) {
  std::size_t const bytes = H5Tget_size(stored);
  switch (H5Tget_class(stored)) {
    case H5T_ENUM:
      // h5py's bool
      if (H5Tget_nmembers(stored) == 2 && H5Tget_member_index(stored, "TRUE") >= 0)
        return ScalarType::u8;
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

Location Location::parse(std::string const& text) {
  for (auto colon = text.rfind(':'); colon != std::string::npos && colon > 0;
       colon = text.rfind(':', colon - 1)) {
    Path const file = text.substr(0, colon);
    std::error_code ignored;
    if (!has_hdf5_extension(file) && !is_regular_file(file, ignored)) continue;
    if (is_regular_file(Path(text), ignored)) break;
    return {file, (Path("/") / text.substr(colon + 1)).lexically_normal().string()};
  }
  return {text, ""};
}

bool has_hdf5_extension(Path const& file) {
  auto const extension = extension_of(file);
  return extension == ".h5" || extension == ".hdf5";
}

Hdf5 Hdf5::open(Path const& file) {
  open_input(file);
  QuietErrors const quiet;
  Handle const opened(H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  check_hdf5(opened, file.string(), "cannot be read as HDF5");
  hid_t const root = H5Oopen(opened, "/", H5P_DEFAULT);
  check_hdf5(root, file.string(), "is damaged");
  return {share(root), file, "/"};
}

Hdf5 Hdf5::create(PendingFile const& file, bool keep) {
  std::error_code error;
  if (keep)
    copy_file(file.target(), file.path(), std::filesystem::copy_options::overwrite_existing, error);
  require_in(file.target(), !error, "cannot be copied to add a group: ", error.message());
  if (keep) return amend(file.path(), file.target());
  QuietErrors const quiet;
  Handle const opened(H5Fcreate(file.path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  check_hdf5(opened, file.target().string(), "cannot be written");
  return {share(H5Oopen(opened, "/", H5P_DEFAULT)), file.target(), "/"};
}

Hdf5 Hdf5::amend(Path const& file, Path const& shown_name, std::int64_t access) {
  QuietErrors const quiet;
  Handle const opened(H5Fopen(file.c_str(), H5F_ACC_RDWR, access));
  check_hdf5(opened, shown_name.string(), "cannot be written");
  return {share(H5Oopen(opened, "/", H5P_DEFAULT)), shown_name, "/"};
}

Hdf5 Hdf5::child(std::int64_t id, std::string const& path, char const* failure) const {
  auto const full = (Path(path_) / path).lexically_normal().string();
  check_hdf5(id, concat(file_.string(), ":", full), failure);
  return {share(id), file_, full};
}

std::string Hdf5::name() const {
  return path_ == "/" ? file_.string() : concat(file_.string(), ":", path_);
}

bool Hdf5::has(std::string const& path) const {
  QuietErrors const quiet;
  return H5Oexists_by_name(*id_, path.c_str(), H5P_DEFAULT) > 0;
}

Hdf5 Hdf5::at(std::string const& path) const {
  if (!has(path))
    throw FileError(
        concat(name(), ": there is no ", path, "; its datasets are: ", list_of(datasets())));
  QuietErrors const quiet;
  return child(H5Oopen(*id_, path.c_str(), H5P_DEFAULT), path, "is damaged");
}

bool Hdf5::is_dataset() const { return H5Iget_type(*id_) == H5I_DATASET; }

DatasetInfo Hdf5::info() const {
  require<FileError>(is_dataset(), name(), ": is a group; expected a dataset");
  QuietErrors const quiet;
  Handle const space(H5Dget_space(*id_));
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  int const rank = H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  check_hdf5(rank, name(), "is damaged");
  bool const has_values = H5Sget_simple_extent_type(space) != H5S_NULL;
  return {path_, Shape(extents.begin(), extents.begin() + rank),
          has_values ? scalar_type(Handle(H5Dget_type(*id_))) : std::nullopt};
}

std::vector<DatasetInfo> Hdf5::datasets() const {
  if (is_dataset()) return {info()};
  QuietErrors const quiet;
  std::vector<std::string> links;
  auto const collect = [](hid_t, char const* link, H5L_info_t const* kind, void* list) {
    if (kind->type == H5L_TYPE_HARD)
      static_cast<std::vector<std::string>*>(list)->emplace_back(link);
    return herr_t{0};
  };
  check_hdf5(H5Lvisit(*id_, H5_INDEX_NAME, H5_ITER_INC, collect, &links), name(), "is damaged");
  std::vector<DatasetInfo> found;
  for (auto const& link : links) {
    auto const object = child(H5Oopen(*id_, link.c_str(), H5P_DEFAULT), link, "is damaged");
    if (object.is_dataset()) found.push_back(object.info());
  }
  return found;
}

Array Hdf5::read(std::optional<ScalarType> type) const {
  auto const stored = info();
  if (!stored.type) throw FileError(name() + ": holds text or records; expected numbers");
  Array array(type.value_or(*stored.type), stored.shape);
  QuietErrors const quiet;
  check_hdf5(H5Dread(*id_, native_type(array.type()), H5S_ALL, H5S_ALL, H5P_DEFAULT, array.data()),
             name(), "cannot be read");
  return array;
}

Array Hdf5::read_block(Shape const& start, Shape const& shape, ScalarType type) const {
  if (!info().type) throw FileError(name() + ": holds text or records; expected numbers");
  Array block(type, shape);
  if (block.size() == 0) return block;
  QuietErrors const quiet;
  Selection const selection(*id_, start, block.ref());
  check_hdf5(H5Dread(*id_, native_type(type), selection.memory, selection.stored, H5P_DEFAULT,
                     block.data()),
             name(), "cannot be read");
  return block;
}

Array Hdf5::read_rows(detail::Interval rows, std::optional<ScalarType> type) const {
  auto stored = info();
  require<FileError>(!stored.shape.empty() && rows.end <= stored.shape[0], name(), ": is ",
                     to_string(stored.shape), "; expected ", rows.end, " rows or more");
  Shape start(stored.shape.size());
  start[0] = rows.begin, stored.shape[0] = rows.size();
  return read_block(start, stored.shape, type.value_or(stored.type.value_or(ScalarType::u8)));
}

Hdf5 Hdf5::create_group(std::string const& path) const {
  if (path.empty() || path == "/") return *this;
  QuietErrors const quiet;
  if (has(path))
    check_hdf5(H5Ldelete(*id_, path.c_str(), H5P_DEFAULT), name(), "cannot be written");
  return child(H5Gcreate2(*id_, path.c_str(), LinkOptions(), H5P_DEFAULT, H5P_DEFAULT), path,
               "cannot be written");
}

Hdf5 Hdf5::create_dataset(std::string const& path, ScalarType type, Shape const& shape) const {
  QuietErrors const quiet;
  std::vector<hsize_t> const extents(shape.begin(), shape.end());
  Handle const space(H5Screate_simple(static_cast<int>(shape.size()), extents.data(), nullptr));
  // With its place in the file fixed, ranks can write their blocks without changing any metadata.
  Handle const placed(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_alloc_time(placed, H5D_ALLOC_TIME_EARLY);
  return child(
      H5Dcreate2(*id_, path.c_str(), native_type(type), space, LinkOptions(), placed, H5P_DEFAULT),
      path, "cannot be written");
}

void Hdf5::write_block(Shape const& start, ArrayRef const& block) const {
  if (block.size() == 0) return;
  QuietErrors const quiet;
  Selection const selection(*id_, start, block);
  check_hdf5(H5Dwrite(*id_, native_type(block.type), selection.memory, selection.stored,
                      H5P_DEFAULT, block.data),
             name(), "cannot be written");
}

Hdf5 Hdf5::write(std::string const& path, ArrayRef const& array) const {
  auto dataset = create_dataset(path, array.type, detail::shape_of(array));
  dataset.write_block(Shape(array.rank), array);
  return dataset;
}

void Hdf5::flush() const {
  QuietErrors const quiet;
  check_hdf5(H5Fflush(*id_, H5F_SCOPE_LOCAL), name(), "cannot be written");
}

Hdf5 find_dataset(std::string const& location, int min_rank, int max_rank) {
  auto const named = Hdf5::open(Location::parse(location));
  auto const all = named.datasets();
  std::vector<DatasetInfo> candidates;
  std::copy_if(all.begin(), all.end(), std::back_inserter(candidates),
               [&](DatasetInfo const& dataset) {
                 return dataset.type && std::ssize(dataset.shape) >= min_rank &&
                        std::ssize(dataset.shape) <= max_rank;
               });
  if (candidates.size() == 1) return named.is_dataset() ? named : named.at(candidates.front().path);

  auto const expected =
      concat("an array of numbers with ", min_rank,
             max_rank > min_rank ? concat(" or ", max_rank) : "", max_rank > 1 ? " axes" : " axis");
  if (named.is_dataset()) {
    throw FileError(
        concat(named.name(), ": ",
               all.front().type ? "is " + to_string(all.front().shape) : "holds text or records",
               "; expected ", expected));
  }
  require<FileError>(!candidates.empty(), named.name(), ": expected ", expected,
                     "; its datasets are: ", list_of(all));
  throw FileError(concat(named.name(), ": has ", candidates.size(),
                         " candidates; name one as FILE:/path from: ", list_of(candidates)));
}

}  // namespace kernos::io

#include <utility>

#include "io/base/bulk.hpp"
#include "io/base/signatures.hpp"
#include "io/hdf5/hdf5_handles.hpp"
#include "io/hdf5/hdf5_locks.hpp"
#include "io/hdf5/result_format.hpp"

namespace kernos::io {
namespace {

/// HDF5 can abort in closing a file that it cannot flush. So the root of a file that this process
/// writes alone, which is its last object to go, is left open in that case.
std::shared_ptr<hid_t> share(hid_t id, bool is_written_root = false) {
  return {new hid_t(id), [is_written_root](hid_t const* owned) {
            LibraryCalls const calls;
            if (*owned >= 0 && (!is_written_root || H5Fflush(*owned, H5F_SCOPE_LOCAL) >= 0))
              H5Idec_ref(*owned);
            delete owned;
          }};
}

hid_t root_of(hid_t file, Path const& name) {
  hid_t const root = H5Oopen(file, "/", H5P_DEFAULT);
  check_hdf5(root, name.string(), "is damaged");
  return root;
}

/// Small writes would wait in a buffer until their dataset closes, where a failure is lost.
struct Unbuffered : FileAccess {
  explicit Unbuffered(Path const& file) : FileAccess(file) { H5Pset_sieve_buf_size(*this, 0); }
};

/// Creates missing groups on the way.
struct LinkOptions : Handle {
  LinkOptions() : Handle(H5Pcreate(H5P_LINK_CREATE)) { H5Pset_create_intermediate_group(*this, 1); }
};

std::string list_of(std::vector<DatasetInfo> const& datasets) {
  constexpr std::size_t shown = 12;
  std::string text = datasets.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(shown, datasets.size()); ++i) {
    text +=
        concat(i > 0 ? ", " : "", datasets[i].path, " (",
               datasets[i].type ? to_string(datasets[i].shape) : datasets[i].other_content, ")");
  }
  return datasets.size() > shown ? concat(text, " and ", datasets.size() - shown, " more") : text;
}

}  // namespace

Location Location::parse(std::string const& text) {
  for (auto colon = text.rfind(':'); colon != std::string::npos && colon > 0;
       colon = text.rfind(':', colon - 1)) {
    Path const file = text.substr(0, colon);
    std::error_code ignored;
    if (!Location{file, ""}.is_hdf5() && !is_regular_file(file, ignored)) continue;
    if (is_regular_file(Path(text), ignored)) break;
    return {file, (Path("/") / text.substr(colon + 1)).lexically_normal().string()};
  }
  return {text, ""};
}

bool Location::is_hdf5() const {
  auto const extension = extension_of(file);
  return !path.empty() || has_hdf5_extension(file) || extension == ".mat" || extension == ".nc" ||
         extension == ".nc4" || extension == ".hdf" || extension == ".he5";
}

bool has_hdf5_extension(Path const& file) {
  auto const extension = extension_of(file);
  return extension == ".h5" || extension == ".hdf5";
}

Hdf5 Hdf5::open(Path const& file) {
  open_input(file);
  require_no_writer(file);
  LibraryCalls const calls;
  FileAccess const access(file);
  Handle const opened(H5Fopen(file.c_str(), H5F_ACC_RDONLY, access));
  if (opened < 0) refuse_known_format(file);
  check_hdf5(opened, file.string(), "cannot be read as HDF5");
  return {share(root_of(opened, file)), file, "/"};
}

Hdf5 Hdf5::create(PendingFile const& file, bool keep) {
  std::error_code error;
  if (keep)
    copy_file(file.target(), file.path(), std::filesystem::copy_options::overwrite_existing, error);
  require_in(file.target(), !error, "cannot be copied to add a group: ", error.message());
  if (keep) return amend(file.path(), file.target());
  // HDF5 2 can abort if its very first write fails, so a full disk should show before that.
  file.write(std::string(64, '\0'));
  LibraryCalls const calls;
  Unbuffered const access(file.path());
  Handle const opened(H5Fcreate(file.path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access));
  check_hdf5(opened, file.target().string(), "cannot be written");
  return {share(root_of(opened, file.target()), true), file.target(), "/",
          descriptor_of(opened, H5F_ACC_RDWR)};
}

Hdf5 Hdf5::amend(Path const& file, Path const& shown_name, std::int64_t access) {
  LibraryCalls const calls;
  Unbuffered const usual(file);
  Handle const opened(
      H5Fopen(file.c_str(), H5F_ACC_RDWR, access == H5P_DEFAULT ? hid_t{usual} : access));
  check_hdf5(opened, shown_name.string(), "cannot be written");
  return {share(root_of(opened, shown_name), access == H5P_DEFAULT), shown_name, "/",
          access == H5P_DEFAULT ? descriptor_of(opened, H5F_ACC_RDWR) : -1};
}

Hdf5 Hdf5::child(std::int64_t id, std::string const& path, char const* failure) const {
  auto const full = (Path(path_) / path).lexically_normal().string();
  check_hdf5(id, concat(file_.string(), ":", full), failure);
  Hdf5 object(share(id), file_, full, descriptor_);
  object.root_ = root_;
  return object;
}

std::string Hdf5::name() const {
  return path_ == "/" ? file_.string() : concat(file_.string(), ":", path_);
}

bool Hdf5::has(std::string const& path) const {
  LibraryCalls const calls;
  return H5Oexists_by_name(*id_, path.c_str(), H5P_DEFAULT) > 0;
}

Hdf5 Hdf5::at(std::string const& path) const {
  if (!has(path))
    throw FileError(
        concat(name(), ": there is no ", path, "; its datasets are: ", list_of(datasets())));
  LibraryCalls const calls;
  Hdf5 object = *this;
  for (auto const& part : Path(path)) {
    if (part.empty()) continue;
    object = object.child(H5Oopen(*object.id_, part.c_str(), H5P_DEFAULT), part, "is damaged");
    if (object.attribute("format") == Value(std::string(result_format)))
      object.require_format(result_format, result_version);
  }
  return object;
}

bool Hdf5::is_dataset() const {
  LibraryCalls const calls;
  return H5Iget_type(*id_) == H5I_DATASET;
}

std::vector<DatasetInfo> Hdf5::datasets() const {
  if (is_dataset()) return {info()};
  LibraryCalls const calls;
  std::vector<std::string> links;
  auto const collect = [](hid_t, char const* link, H5L_info_t const* kind, void* list) {
    // MATLAB keeps the parts of cells and objects in #refs# and #subsystem#.
    std::string_view const path = link;
    if (kind->type == H5L_TYPE_HARD && !path.starts_with("#refs#") &&
        !path.starts_with("#subsystem#"))
      static_cast<std::vector<std::string>*>(list)->emplace_back(link);
    return herr_t{0};
  };
  check_hdf5(H5Lvisit(*id_, H5_INDEX_NAME, H5_ITER_INC, collect, &links), name(), "is damaged");
  std::vector<DatasetInfo> found;
  for (auto const& link : links) {
    if (!found.empty() && (Path(path_) / link).parent_path() == found.back().path) continue;
    auto const object = child(H5Oopen(*id_, link.c_str(), H5P_DEFAULT), link, "is damaged");
    if (object.is_dataset()) {
      found.push_back(object.info());
    } else if (object.has_attribute("MATLAB_sparse")) {  // listed instead of its parts
      found.push_back({object.path_, {}, {}, "a sparse MATLAB array"});
    }
  }
  return found;
}

Hdf5 Hdf5::create_group(std::string const& path) const {
  if (path.empty() || path == "/") return *this;
  LibraryCalls const calls;
  if (has(path))
    check_hdf5(H5Ldelete(*id_, path.c_str(), H5P_DEFAULT), name(), "cannot be written");
  return child(H5Gcreate2(*id_, path.c_str(), LinkOptions(), H5P_DEFAULT, H5P_DEFAULT), path,
               "cannot be written");
}

Hdf5 Hdf5::create_dataset(std::string const& path, ScalarType type, Shape const& shape) const {
  LibraryCalls const calls;
  std::vector<hsize_t> const extents(shape.begin(), shape.end());
  Handle const space(H5Screate_simple(static_cast<int>(shape.size()), extents.data(), nullptr));
  // With its place in the file fixed, ranks can write their blocks without changing any metadata.
  Handle const placed(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_alloc_time(placed, H5D_ALLOC_TIME_EARLY);
  auto dataset = child(
      H5Dcreate2(*id_, path.c_str(), native_type(type), space, LinkOptions(), placed, H5P_DEFAULT),
      path, "cannot be written");
  preallocate(descriptor_, static_cast<std::int64_t>(H5Dget_offset(*dataset.id_)),
              static_cast<std::int64_t>(H5Dget_storage_size(*dataset.id_)));
  return dataset;
}

std::pair<Hdf5, ChunkWriter> Hdf5::create_deflated(std::string const& path, ScalarType type,
                                                   Shape const& shape) const {
  LibraryCalls const calls;
  Shape const chunk = chunk_shape_for(shape);
  std::vector<hsize_t> const extents(shape.begin(), shape.end()), sides(chunk.begin(), chunk.end());
  auto const rank = static_cast<int>(shape.size());
  Handle const space(H5Screate_simple(rank, extents.data(), nullptr));
  Handle const layout(H5Pcreate(H5P_DATASET_CREATE));
  if (product(shape) > 0) {
    H5Pset_chunk(layout, rank, sides.data());
    H5Pset_deflate(layout, 1);
  }
  auto const dataset = child(
      H5Dcreate2(*id_, path.c_str(), native_type(type), space, LinkOptions(), layout, H5P_DEFAULT),
      path, "cannot be written");
  // HDF5 would compress on one thread, so it gets the chunks ready-made.
  auto const store = [dataset](Box const& box, std::span<std::byte const> stream) {
    LibraryCalls const own_calls;
    std::vector<hsize_t> const corner(box.start.begin(), box.start.end());
    check_hdf5(
        H5Dwrite_chunk(*dataset.id_, H5P_DEFAULT, 0, corner.data(), stream.size(), stream.data()),
        dataset.name(), "cannot be written");
  };
  return {dataset, ChunkWriter(shape, type, store)};
}

void Hdf5::write_block(Shape const& start, ArrayRef const& block) const {
  if (block.size() == 0) return;
  LibraryCalls const calls;
  auto const put = [&](Shape const& first, Shape const& shape, void const* data) {
    Selection const selection(*id_, first, shape);
    check_hdf5(H5Dwrite(*id_, native_type(block.type), selection.memory, selection.stored,
                        H5P_DEFAULT, data),
               name(), "cannot be written");
  };
  Shape first = start, shape = detail::shape_of(block);
  auto const bytes = static_cast<std::int64_t>(bytes_of(block.type, shape));
  if (bytes < writeback_bytes / 16) return put(first, shape, block.data);

  // In bands along the first longer axis, so that the disk works while the next is copied. A long
  // row is cut too: MPI-IO counts bytes in an int, and may write 2 GB wrongly without an error.
  auto const axis = std::ranges::find_if(shape, [](auto n) { return n > 1; }) - shape.begin();
  std::int64_t const rows = shape[axis], row_bytes = bytes / rows,
                     band = 1 + writeback_bytes / row_bytes;
  for (std::int64_t row = 0; row < rows; row += band) {
    first[axis] = start[axis] + row, shape[axis] = std::min(band, rows - row);
    auto const* const data = static_cast<std::byte const*>(block.data) + row * row_bytes;
    if (row_bytes > writeback_bytes) {
      write_block(first, detail::row_major_ref(data, block.type, shape));
    } else {
      put(first, shape, data);
      start_writeback(descriptor_);
    }
  }
}

Hdf5 Hdf5::write(std::string const& path, ArrayRef const& array) const {
  auto dataset = create_dataset(path, array.type, detail::shape_of(array));
  dataset.write_block(Shape(array.rank), array);
  return dataset;
}

void Hdf5::flush() const {
  LibraryCalls const calls;
  check_hdf5(H5Fflush(*id_, H5F_SCOPE_LOCAL), name(), "cannot be written");
}

void Hdf5::close() && {
  flush();
  LibraryCalls const calls;
  id_.reset();
  if (root_.use_count() == 1)
    check_hdf5(H5Idec_ref(std::exchange(*root_, H5I_INVALID_HID)), name(), "cannot be written");
}

Hdf5 find_dataset(std::string const& location, int min_rank, int max_rank) {
  auto const named = Hdf5::open(Location::parse(location));
  auto const all = named.datasets();
  // 0 for the best. Axes of length 1 are dropped, and coordinates taken, only for want of better.
  constexpr int unfit = 4;
  auto const doubt = [&](DatasetInfo const& dataset) {
    auto const rank = std::ssize(dataset.shape);
    if (!dataset.type || rank < min_rank || rank - std::ranges::count(dataset.shape, 1) > max_rank)
      return unfit;
    return 2 * dataset.is_axis + (rank > max_rank);
  };
  int least = unfit - 1;
  for (auto const& dataset : all) least = std::min(least, doubt(dataset));
  std::vector<DatasetInfo> candidates;
  std::ranges::copy_if(all, std::back_inserter(candidates),
                       [&](DatasetInfo const& dataset) { return doubt(dataset) == least; });
  if (candidates.size() == 1)
    return (named.is_dataset() ? named : named.at(candidates.front().path)).squeezed(max_rank);

  auto const expected =
      concat("an array of numbers with ", min_rank,
             max_rank > min_rank ? concat(" or ", max_rank) : "", max_rank > 1 ? " axes" : " axis");
  if (named.is_dataset()) {
    throw FileError(concat(named.name(), ": ",
                           all.front().type ? "is " + to_string(all.front().shape)
                                            : "holds " + all.front().other_content,
                           "; expected ", expected));
  }
  require<FileError>(!candidates.empty(), named.name(), ": expected ", expected,
                     "; its datasets are: ", list_of(all));
  throw FileError(concat(named.name(), ": has ", candidates.size(),
                         " candidates; name one as FILE:/path from: ", list_of(candidates)));
}

}  // namespace kernos::io

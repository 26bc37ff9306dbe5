#include "io/hdf5/hdf5_direct.hpp"

#include "io/base/bulk.hpp"
#include "io/base/parallel.hpp"
#include "io/hdf5/hdf5_filters.hpp"

namespace kernos::io {
namespace {

#if H5_VERSION_GE(2, 0, 0)
constexpr auto read_chunk = H5Dread_chunk1;
#else
constexpr auto read_chunk = H5Dread_chunk;
#endif

bool read_contiguous(hid_t dataset, std::string const& name, Shape const& start,
                     Array const& block) {
  auto const first = first_of_one_run({start, block.shape()}, stored_shape(dataset));
  haddr_t const address = H5Dget_offset(dataset);
  int const descriptor = descriptor_of(dataset, H5F_ACC_RDONLY);
  if (!first || address == HADDR_UNDEF || descriptor < 0 || H5Dget_storage_size(dataset) == 0)
    return false;
  read_bytes(name, descriptor, static_cast<std::int64_t>(address + *first * size_of(block.type())),
             block.raw());
  return true;
}

/// A shuffled chunk has all its first bytes, then all its second ones.
template <int width>
void unshuffle(Array const& chunk, Box const& from, Array const& block, Box const& to) {
  each_shared_run(from, to, [&](std::int64_t first, std::int64_t place, std::int64_t length) {
    std::byte const* const __restrict in = chunk.data() + first;
    std::byte* const __restrict out = block.data() + place * width;
    for (std::int64_t i = 0, plane = chunk.size(); i < length; ++i) {
      for (int byte = 0; byte < width; ++byte) out[i * width + byte] = in[byte * plane + i];
    }
  });
}

void place(Array const& chunk, Box const& from, Array const& block, Box const& to, bool shuffled) {
  std::size_t const width = shuffled ? size_of(block.type()) : 1;
  if (width == 1) return copy_shared(chunk.data(), from, block, to);
  (width == 2 ? unshuffle<2> : width == 4 ? unshuffle<4> : unshuffle<8>)(chunk, from, block, to);
}

/// Reads the next chunks as they are stored, as many as keep the threads busy. Gives none if one
/// is missing, or was stored without its filters.
std::vector<Array> fetch(hid_t dataset, Chunks const& chunks, std::int64_t first, hsize_t limit) {
  std::vector<Array> streams;
  for (hsize_t total = 0; first + std::ssize(streams) < chunks.count() &&
                          (total < 16 << 20 || std::ssize(streams) < host_threads());) {
    Shape const start = chunks[first + std::ssize(streams)].start;
    std::vector<hsize_t> const corner(start.begin(), start.end());
    hsize_t bytes = 0;
    std::uint32_t skipped = 0;
    if (H5Dget_chunk_storage_size(dataset, corner.data(), &bytes) < 0 || bytes == 0 ||
        bytes > limit)
      return {};
    auto const& stream =
        streams.emplace_back(ScalarType::u8, Shape{static_cast<std::int64_t>(bytes)});
    if (read_chunk(dataset, H5P_DEFAULT, corner.data(), &skipped, stream.data()) < 0 ||
        skipped != 0)
      return {};
    total += bytes + 256;
  }
  return streams;
}

bool read_compressed(hid_t dataset, hid_t layout, std::string const& name, Shape const& start,
                     Array const& block) {
  std::vector<H5Z_filter_t> filters;
  for (auto const& filter : filters_of(layout)) filters.push_back(filter.id);
  bool const shuffled = filters.size() == 2 && filters.front() == H5Z_FILTER_SHUFFLE;
  auto const codec = filters.size() == 1 || shuffled ? codec_of(filters.back()) : std::nullopt;
  unsigned options = 0;
  H5Pget_chunk_opts(layout, &options);
  if (!codec || options != 0) return false;

  std::vector<hsize_t> sides(start.size());
  H5Pget_chunk(layout, static_cast<int>(sides.size()), sides.data());
  Shape const extents(sides.begin(), sides.end());
  Box const wanted{start, block.shape()};
  Chunks const chunks(extents, wanted);
  for (std::int64_t first = 0; first < chunks.count();) {
    auto const streams = fetch(dataset, chunks, first, file_bytes(dataset));
    if (streams.empty()) return false;
    // Neighbours share pages of the block, so each thread takes several small chunks.
    std::int64_t const together = 1 + (1 << 18) / product(extents);
    in_pieces(std::ssize(streams), together, [&](std::int64_t begin, std::int64_t end) {
      Array const chunk(block.type(), extents);
      for (auto i = begin; i < end; ++i) {
        require_in(name, decode(*codec, streams[i].raw(), chunk.raw()),
                   "cannot be read: a compressed chunk is damaged; copy or save it again");
        place(chunk, chunks[first + i], block, wanted, shuffled);
      }
    });
    first += std::ssize(streams);
  }
  return true;
}

}  // namespace

bool read_directly(hid_t dataset, std::string const& name, Shape const& start, Array const& block) {
  Handle const layout(H5Dget_create_plist(dataset));
  if (H5Pget_layout(layout) == H5D_CHUNKED)
    return read_compressed(dataset, layout, name, start, block);
  return block.bytes() >= 1 << 20 && read_contiguous(dataset, name, start, block);
}

}  // namespace kernos::io

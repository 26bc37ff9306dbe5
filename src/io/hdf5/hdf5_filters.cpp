#include "io/hdf5/hdf5_filters.hpp"

namespace kernos::io {
namespace {

/// The numbers that The HDF Group has given them.
constexpr H5Z_filter_t lzf = 32000, blosc = 32001, zstd = 32015;

template <Codec codec>
std::size_t decode_chunk(unsigned flags, std::size_t count, unsigned const* settings,
                         std::size_t bytes, std::size_t* room, void** buffer) {
  std::span const chunk(static_cast<std::byte const*>(*buffer), bytes);
  // h5py notes the size of a chunk as the filter's third setting.
  std::size_t const size = codec != Codec::lzf ? decoded_size(codec, chunk)
                           : count > 2         ? settings[2]
                                               : 0;
  void* out =
      (flags & H5Z_FLAG_REVERSE) != 0 && size > 0 ? H5allocate_memory(size, false) : nullptr;
  bool const sound = out != nullptr && decode(codec, chunk, {static_cast<std::byte*>(out), size});
  if (sound) {
    std::swap(out, *buffer);
    *room = size;
  }
  H5free_memory(out);
  return sound ? size : 0;
}

void offer(H5Z_filter_t id, char const* name, H5Z_func_t function) {
  H5Z_class2_t const filter{H5Z_CLASS_T_VERS, id, 0, 1, name, nullptr, nullptr, function};
  if (codec_of(id) && H5Zfilter_avail(id) <= 0) H5Zregister(&filter);
}

}  // namespace

std::optional<Codec> codec_of(H5Z_filter_t filter) {
  return codec_named(filter == H5Z_FILTER_DEFLATE ? "zlib"
                     : filter == lzf              ? "lzf"
                     : filter == blosc            ? "blosc"
                     : filter == zstd             ? "zstd"
                                                  : "");
}

void register_filter(H5Z_filter_t filter) {
  if (filter == lzf) offer(lzf, "lzf", decode_chunk<Codec::lzf>);
  if (filter == blosc) offer(blosc, "blosc", decode_chunk<Codec::blosc>);
  if (filter == zstd) offer(zstd, "zstd", decode_chunk<Codec::zstd>);
}

}  // namespace kernos::io

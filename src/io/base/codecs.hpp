#pragma once

// The compressions of HDF5's and Zarr's chunks.

#include <optional>

#include "io/base/names.hpp"

namespace kernos::io {

enum class Codec { zlib, gzip, zstd, blosc, lzf };

/// By Zarr's name for it; nothing if this build lacks it.
std::optional<Codec> codec_named(std::string_view name);

/// Whether a chunk is sound and fills `out` exactly. Any thread may call it.
bool decode(Codec codec, std::span<std::byte const> chunk, std::span<std::byte> out);

/// The bytes that a chunk of zstd or Blosc claims to hold; 0 if it does not say.
std::size_t decoded_size(Codec codec, std::span<std::byte const> chunk);

}  // namespace kernos::io

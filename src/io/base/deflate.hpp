#pragma once

// Deflate and its checksum. libdeflate inflates several times as fast as zlib, and ISA-L deflates
// labels five times as fast as libdeflate.

#include <optional>

#include "io/base/bulk.hpp"

namespace kernos::io {

/// Continues the CRC-32 of zlib and gzip, which starts at 0.
std::uint32_t add_to_crc32(std::uint32_t crc, std::span<std::byte const> bytes);

enum class Wrapper { zlib, gzip };

/// Replaces `out` with one stream, made for speed.
void compress(Wrapper wrapper, std::span<std::byte const> bytes, std::vector<std::byte>& out);

/// Appends gzip members, which readers take as one stream. All the host's threads compress.
void write_gzip(BulkWriter& file, std::span<std::byte const> bytes);

/// Whether a stream is sound and fills `out` exactly.
bool decompress(Wrapper wrapper, std::span<std::byte const> stream, std::span<std::byte> out);

/// The bytes [offset, offset + size) of what a gzip file holds, as uint8; nothing if it is damaged,
/// ends sooner or goes on for megabytes. They begin at an address that suits any type.
std::optional<Array> read_gzip(Path const& file, std::int64_t offset, std::int64_t size);

}  // namespace kernos::io

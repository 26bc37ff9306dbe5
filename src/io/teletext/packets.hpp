#pragma once

// Streams of teletext packets. A .t42 is packets of 42 bytes and nothing else. A .t42c follows each
// with the confidence in its bytes, and begins with a record of the same size that names the
// format.

#include <span>

#include <kernos/types/teletext.hpp>

#include "io/base/input_stream.hpp"

namespace kernos::io {

std::vector<std::uint8_t> confidence_header();

/// Whether its extension is .t42 or .t42c.
bool names_packets(Path const& file);

/// Whether an input that has not been read is a stream of packets, by its name or its first bytes.
bool holds_packets(InputStream& in);

/// Throws a FileError if an input that has not been read is a compressed file or a video.
void refuse_containers(InputStream& in);

struct PacketFormat {
  bool wst = false;    // records have 43 bytes, and those that begin with 0 are empty
  bool as_is = false;  // they are taken for packets, whatever they hold
};

/// A stream has no marks between its packets, so a byte that is lost or added would ruin all that
/// follows. The reader finds them again by their addresses. It throws a FileError for a capture,
/// and at the end of an input that held next to no packets.
class PacketReader {
 public:
  PacketReader(InputStream& in, Slice const& slice, PacketFormat format = {});

  bool has_confidence() const { return record_bytes_ == 2 * teletext::packet_size; }
  /// Replaces the vectors' content with the next packets, and returns whether there were any.
  bool read(std::vector<std::uint8_t>& packets, std::vector<std::uint8_t>& confidence);

  std::int64_t count() const { return count_; }
  /// The packets that there will be, or 0 if that is not known.
  std::int64_t total() const;
  /// The bytes of a last, partial packet, once the input has ended.
  std::int64_t leftover() const { return in_.ended() ? std::ssize(waiting_) % record_bytes_ : 0; }
  /// The places where bytes were skipped to find the packets again.
  std::int64_t slips() const { return slips_; }

 private:
  void read_more(std::int64_t bytes);
  std::int64_t find_next(std::span<std::uint8_t const> bytes);

  InputStream& in_;
  Slice slice_;
  PacketFormat format_;
  int record_bytes_;
  std::int64_t records_ = 0, count_ = 0, slips_ = 0;  // read; taken
  // Of the records that are not empty: those with and without an address, and with one in a row.
  std::int64_t addressed_ = 0, unaddressed_ = 0, run_ = 0, longest_run_ = 0;
  std::vector<std::uint8_t> waiting_;
};

}  // namespace kernos::io

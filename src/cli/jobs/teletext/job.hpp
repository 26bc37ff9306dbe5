#pragma once

// What the teletext commands share.

#include <kernos/teletext_squash.hpp>

#include "cli/app/run.hpp"
#include "io/teletext/capture.hpp"
#include "io/teletext/packets.hpp"
#include "runtime/teletext.hpp"

namespace kernos::cli {

using teletext::packet_size;

/// Without `is_found`, the card is not found from a capture, but has its default.
void declare_card(Options& options, teletext::CaptureOptions& card, bool is_found = true);

class SliceOptions {
 public:
  void declare(Options& options, std::string const& unit);
  io::Slice slice() const;

 private:
  std::int64_t start_ = 0, step_ = 1;
  std::optional<std::int64_t> stop_, limit_;
};

class SelectionOptions {
 public:
  void declare(Options& options);
  teletext::Selection selection() const;

 private:
  teletext::Selection numbers_;
  std::string pages_, subcodes_;
};

/// Such as 100 or 1A5; both 0xx and 8xx are in magazine 8.
int parse_page_number(std::string const& text, char const* flag);

using UsePackets =
    std::function<void(std::span<std::uint8_t const>, std::span<std::uint8_t const>)>;

/// Whether it names a .tti file, or a folder of them.
bool holds_edited_pages(std::string const& file);

/// Calls use(packets, confidence) for each block of a file, and returns the number of packets.
std::int64_t read_packets(Run& run, std::string const& file, UsePackets const& use,
                          io::Slice const& slice = {}, io::PacketFormat format = {});

/// One that votes on the run's threads.
teletext::Squasher make_squasher(Run const& run, teletext::SquashOptions const& options);

/// Such as "; left out: 3 pages or versions, and 20 stray packets", or nothing. Adds to the report.
std::string count_left_out(Run& run, std::int64_t pages, std::int64_t stray_packets);

/// A stream of packets to read, with its options.
class PacketInput {
 public:
  void declare(Options& options);
  /// See io::PacketFormat for `as_is`.
  std::int64_t read(Run& run, UsePackets const& use, bool as_is = false) const;
  std::string const& file() const { return file_; }
  io::Slice slice() const { return slice_.slice(); }

 private:
  std::string file_;
  SliceOptions slice_;
  bool wst_ = false;
};

/// Bytes for an output file, or without a name for standard output. Only rank 0 may write.
class ByteOutput {
 public:
  ByteOutput(Run& run, std::string const& name, std::vector<std::string> const& extensions,
             char const* flag = "--output");

  /// Throws unless a file's disk has room for that many bytes of `what`.
  void require_room(std::string const& what, double bytes) const;
  void write(std::span<std::uint8_t const> bytes);
  void flush();
  /// Where a file's bytes are until the run ends.
  io::Path const& pending_path() const { return output_->file().path(); }

 private:
  void check() const;

  std::string name_;
  Output const* output_ = nullptr;
  std::ofstream file_;
  std::ostream& out_;
};

}  // namespace kernos::cli

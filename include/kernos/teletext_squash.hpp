#pragma once

// Votes among the repeats of each teletext page. It runs on the host, and includes no Kokkos.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <kernos/error.hpp>
#include <kernos/types/teletext.hpp>

namespace kernos {
namespace detail::teletext {
struct SquashState;
}  // namespace detail::teletext

namespace teletext {

/// Which packets to keep. An empty list keeps all.
struct Selection {
  std::vector<int> magazines{};  ///< 1 to 8
  std::vector<int> rows{};       ///< 0 to 31
  std::vector<int> pages{};      ///< 0x100 to 0x8FF
  std::vector<int> subcodes{};   ///< 0 to 0x3F7F
};

struct SquashOptions {
  int min_copies = 3;  ///< pages seen less often are left out
  Selection selection{};
  bool compatible = false;  ///< give the bytes that vhs-teletext gives
  /// In compatible mode: copies that differ in this many bytes are kept apart; -1 for never.
  int threshold = -1;
  /// In compatible mode: of two packets for one row, keep the one with fewer bytes of 0x80.
  bool ignore_empty = false;
};

enum class Crc { absent, passed, failed };

/// One version of a page.
struct Page {
  int number = 0;  ///< 0x100 to 0x8FF
  int subcode = 0;
  std::int64_t copies = 0;
  Crc crc = Crc::absent;
  std::vector<std::uint8_t> packets;  ///< [rows, 42], the header first
};

/// Takes a stream of any length, which waits in a temporary file. Memory holds an index of it, the
/// copies of one page, and the results. Throws OptionError for bad options, and FileError if the
/// temporary file cannot be written.
class Squasher {
 public:
  explicit Squasher(SquashOptions const& options = {});
  Squasher(Squasher&&) noexcept;
  Squasher& operator=(Squasher&&) noexcept;
  ~Squasher();

  /// Adds whole packets, and perhaps the confidence of each byte, as Deconvolver gives it.
  void add(std::span<std::uint8_t const> packets, std::span<std::uint8_t const> confidence = {});

  /// Ends the stream. Calls use_page for each page, and then use_packet for each packet of rows 29
  /// to 31, which belong to no page; compatible mode drops those.
  void finish(std::function<void(Page const&)> const& use_page,
              std::function<void(std::span<std::uint8_t const>)> const& use_packet = {});

 private:
  std::unique_ptr<detail::teletext::SquashState> state_;
};

}  // namespace teletext
}  // namespace kernos

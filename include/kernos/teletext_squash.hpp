#pragma once

/// \file
/// Votes among the repeats of each teletext page. All of it runs on the host and needs no Kokkos.
/// An object serves one call at a time.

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
  KERNOS_OPTION(std::vector<int>, magazines, {}, "Keep these magazines, from 1 to 8", .least = 1,
                .most = 8);
  KERNOS_OPTION(std::vector<int>, rows, {}, "Keep these rows, from 0 to 31", .least = 0,
                .most = 31);
  KERNOS_OPTION(std::vector<int>, pages, {},
                "Keep these pages, which are hexadecimal: 0x100 to 0x8FF", .least = 0x100,
                .most = 0x8FF);
  KERNOS_OPTION(std::vector<int>, subcodes, {},
                "Keep these subcodes, which are hexadecimal too: up to 0x3F7F", .least = 0,
                .most = 0x3F7F);
};

/// The options of squash() and of a Squasher.
struct SquashOptions {
  KERNOS_OPTION(int, min_copies, -1,
                "Leave out pages seen less often; -1 chooses by the stream's errors and length",
                .least = -1);
  Selection selection{};  ///< Which packets to keep.
  KERNOS_OPTION(bool, compatible, false, "Give the bytes that vhs-teletext gives");
  KERNOS_OPTION(int, threshold, -1,
                "In compatible mode: keep apart copies that differ in this many bytes; -1 is never",
                .least = -1);
  KERNOS_OPTION(bool, ignore_empty, false,
                "In compatible mode: of two packets for a row, keep that with fewer bytes of 0x80");
};

/// Whether a page came with a checksum, and whether it fits.
enum class Crc { absent, passed, failed };

/// One version of a page.
struct Page {
  int number = 0;                     ///< From 0x100 to 0x8FF.
  int subcode = 0;                    ///< Tells the subpages apart.
  std::int64_t copies = 0;            ///< How often it was seen.
  Crc crc = Crc::absent;              ///< The outcome of its checksum.
  std::vector<std::uint8_t> packets;  ///< [rows, 42], with the header first.
  /// The packet M/29 that names its magazine's character sets, if there is one.
  std::vector<std::uint8_t> magazine_packet = {};
};

/// Why a page was left out.
enum class Omission {
  rare_page,     ///< It has fewer than `min_copies`.
  rare_version,  ///< The page has enough copies, but this content of it has not.
  misaddressed,  ///< It repeats a far commoner page under a slightly wrong number.
  filler,        ///< Its number ends in FF, which no receiver shows, and it was not selected.
};

/// A page that was seen, but is not in the result.
struct LeftOut {
  int number = 0,                         ///< As Page::number.
      subcode = 0;                        ///< As Page::subcode.
  std::int64_t copies = 0;                ///< How often it was seen.
  Omission reason = Omission::rare_page;  ///< Why it was left out.
};

/// What a Squasher found in a stream.
struct SquashSummary {
  double error_rate = 0;  ///< The share of the packets seen to be wrong; 0 in compatible mode.
  int min_copies = 0;     ///< The option of that name, as it was applied.
  std::vector<LeftOut> left_out;  ///< The pages that are not in the result.
  /// The packets with an unreadable address, or without a header of their own.
  std::int64_t stray_packets = 0;
};

/// Votes on the pages of a stream of any length, which waits in a temporary file. Memory holds an
/// index of the stream, the copies of one page, and the results. Throws OptionError for bad
/// options, FileError if the temporary file cannot be written, and Error for a call after finish().
class Squasher {
 public:
  /// Calls work(0) to work(count - 1), perhaps on several threads, and passes on an exception.
  using ForEach = std::function<void(std::int64_t, std::function<void(std::int64_t)> const&)>;

  /// With `for_each`, pages are voted on side by side. The result is the same.
  explicit Squasher(SquashOptions const& options = {}, ForEach for_each = {});
  Squasher(Squasher&&) noexcept;
  Squasher& operator=(Squasher&&) noexcept;
  ~Squasher();

  /// Adds whole packets, and perhaps the confidence of each byte, as Deconvolver gives it. Throws
  /// DataError for wrong lengths.
  void add(std::span<std::uint8_t const> packets, std::span<std::uint8_t const> confidence = {});

  /// Marks a cut in the tape, so that the rows after it join no page before it.
  void cut();

  /// Ends the stream. Calls use_page for each page, and then use_packet for each packet of rows 29
  /// to 31, which belong to no page; compatible mode drops those.
  SquashSummary finish(std::function<void(Page const&)> const& use_page,
                       std::function<void(std::span<std::uint8_t const>)> const& use_packet = {});

 private:
  std::unique_ptr<detail::teletext::SquashState> state_;
};

/// Returns the pages of a whole stream. It is a Squasher's add() and finish() in one call, and
/// throws what they throw.
inline std::vector<Page> squash(std::span<std::uint8_t const> packets,
                                std::span<std::uint8_t const> confidence = {},
                                SquashOptions const& options = {}) {
  Squasher squasher(options);
  squasher.add(packets, confidence);
  std::vector<Page> pages;
  squasher.finish([&](Page const& page) { pages.push_back(page); });
  return pages;
}

}  // namespace teletext
}  // namespace kernos

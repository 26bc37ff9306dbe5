#pragma once

// How capture cards lay out fields of lines, and how to find the layout of a capture.

#include <array>
#include <functional>
#include <span>

#include <kernos/types/teletext.hpp>

#include "core/check.hpp"
#include "teletext/codes.hpp"

namespace kernos::detail::teletext {

constexpr double fields_a_second(LineStandard standard) {
  return standard == LineStandard::lines_625 ? 50 : 60 / 1.001;
}

struct Card {
  char const* name;
  double sample_rate;
  int line_length;
  ScalarType type;
  int field_lines, first_used, end_used;
  int line_start_begin, line_start_end;
  bool counts_frames = false;  // in the last four bytes of every second field
  LineStandard standard = LineStandard::lines_625;
  Content content = Content::pages;
  std::int64_t lead = 0;  // the bytes before the first whole line

  Signalling signalling() const { return signalling_of(standard, content); }
  double samples_in_bit() const { return sample_rate / signalling().bit_rate; }
  double lines_a_second() const { return used_lines() * fields_a_second(standard); }

  std::int64_t line_bytes() const { return line_length * static_cast<std::int64_t>(size_of(type)); }
  int used_lines() const { return end_used - first_used; }
  /// The used lines in a capture of that size.
  std::int64_t lines_in(std::int64_t bytes) const;
  /// Which of all the lines a used one is.
  std::int64_t place_of(std::int64_t used) const {
    return used / used_lines() * field_lines + first_used + used % used_lines();
  }
};

/// In the order of CaptureCard.
inline constexpr std::array<Card, 9> cards{{
    {"bt8x8", 35468950, 2048, ScalarType::u8, 16, 0, 16, 60, 130, true},
    {"cx88", 35468950, 2048, ScalarType::u8, 18, 1, 17, 90, 150},
    {"tbc", 17730000, 1135, ScalarType::u16, 313, 6, 22, 160, 190},
    {"tbc-vbi", 17730000, 1135, ScalarType::u16, 16, 0, 16, 160, 190},
    {"saa7131", 27000000, 1440, ScalarType::u8, 16, 0, 16, 0, 20},
    {"bt8x8-ntsc", 28636363, 2048, ScalarType::u8, 16, 0, 16, 10, 110, true,
     LineStandard::lines_525},
    {"tbc-ntsc", 14318182, 910, ScalarType::u16, 263, 9, 21, 120, 170, false,
     LineStandard::lines_525},
    {"tbc-vbi-ntsc", 14318182, 910, ScalarType::u16, 16, 0, 16, 120, 170, false,
     LineStandard::lines_525},
    {"cx23885-ntsc", 27000000, 1440, ScalarType::u8, 12, 0, 12, 0, 44, false,
     LineStandard::lines_525},
}};

/// Throws an OptionError for a layout that cannot be.
Card card_of(CaptureOptions const& options);
/// The same, with `base` in place of the card that the options name.
Card card_of(CaptureOptions const& options, Card const& base);

/// With a start range of all that leaves room for a packet.
Card with_widest_start(Card card);

/// With the card's sample rate, start range and standard.
DeconvolveOptions for_card(Card const& card, DeconvolveOptions options);

/// What the default decoder makes of some lines in one layout.
struct Trial {
  Card card;
  Summary summary = {};
  double score = 0;  // the sum of the confidence, which a wrong rate lowers
  std::vector<std::uint8_t> verdicts = {};
};

using DecodeTrial = std::function<Trial(Card const&, std::span<std::uint8_t const> lines)>;

/// The packets that a card finds in its used lines of a sample, for comparison with find_card's.
std::int64_t packets_with(Card const& card, std::span<std::uint8_t const> bytes,
                          std::int64_t position, DecodeTrial const& decode);

/// Tries the given card, the others, and then other line lengths and rates, each with the widest
/// start range; and if need be, other places for the first line. `bytes` are a capture from that
/// byte on. The score is 0 if none finds packets. The card's content says if they are of another
/// system.
Trial find_card(Card const& given, std::span<std::uint8_t const> bytes, std::int64_t position,
                DecodeTrial const& decode);

}  // namespace kernos::detail::teletext

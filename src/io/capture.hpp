#pragma once

// Captures (.vbi, .tbc) have no header: they are fields of lines, laid out as the card does it.

#include <array>
#include <istream>

#include "io/files.hpp"

namespace kernos::io {

struct Card {
  char const* name;
  double sample_rate;
  int line_length;
  ScalarType type;
  int field_lines, first_used, end_used;
  int line_start_begin, line_start_end;

  std::int64_t line_bytes() const {
    return line_length * static_cast<std::int64_t>(detail::size_of(type));
  }
  /// The used lines in a capture of that size.
  std::int64_t lines_in(std::int64_t bytes) const;
};

inline constexpr std::array<Card, 5> cards{{
    {"bt8x8", 35468950, 2048, ScalarType::u8, 16, 0, 16, 60, 130},
    {"cx88", 35468950, 2048, ScalarType::u8, 18, 1, 17, 90, 150},
    {"tbc", 17730000, 1135, ScalarType::u16, 313, 6, 22, 160, 190},
    {"tbc-vbi", 17730000, 1135, ScalarType::u16, 16, 0, 16, 160, 190},
    {"saa7131", 27000000, 1440, ScalarType::u8, 16, 0, 16, 0, 20},
}};

/// Streams the used lines of a capture.
class CaptureReader {
 public:
  CaptureReader(std::istream& in, Card const& card) : in_(in), card_(card) {}

  /// Fills the rows of `lines`, and returns how many there were.
  std::int64_t read(Array const& lines);
  /// Goes on after that many used lines; needs a file.
  void seek(std::int64_t used_lines);
  /// The bytes of a last, partial line, which is ignored.
  std::int64_t leftover() const { return leftover_; }

 private:
  std::istream& in_;
  Card card_;
  int line_in_field_ = 0;
  std::int64_t leftover_ = 0;
};

}  // namespace kernos::io

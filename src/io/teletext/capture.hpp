#pragma once

// Captures (.vbi, .tbc) have no header: they are fields of lines, laid out as the card does it.

#include "io/base/input_stream.hpp"
#include "teletext/cards.hpp"

namespace kernos::io {

using detail::teletext::Card;

/// Streams a slice of the used lines of a capture.
class CaptureReader {
 public:
  /// All that a later reader needs to go on from here.
  struct Place {
    std::int64_t lines = 0, dropped_frames = 0;
    std::int64_t frame = -1, counter = 0;  // the last that was seen
    std::int64_t first_frame = -1, first_counter = 0;

    void note_counter(std::int64_t new_frame, std::int64_t new_counter);
    /// Goes on to the place of a reader that began here.
    void append(Place const& next);
  };

  CaptureReader(InputStream& in, Card const& card, Slice const& slice)
      : in_(in), card_(card), slice_(slice) {}

  /// Reads up to `most` lines, and returns how many there were.
  std::int64_t read(std::byte* lines, std::int64_t most);

  /// The lines that there will be, or 0 if that is not known.
  std::int64_t total() const { return slice_.count(card_.lines_in(in_.size().value_or(0))); }
  /// The bytes of a last, partial line, once the input has ended.
  std::int64_t leftover() const { return in_.ended() ? in_.position() % card_.line_bytes() : 0; }

  Place place;

 private:
  InputStream& in_;
  Card card_;
  Slice slice_;
};

/// Throws a FileError if a capture that has been read gave no lines.
void require_lines(InputStream const& in, Card const& card, std::int64_t lines);

}  // namespace kernos::io

#pragma once

// Captures (.vbi, .tbc) have no header: they are fields of lines, laid out as the card does it.

#include "io/base/input_stream.hpp"
#include "teletext/cards.hpp"

namespace kernos::io {

using detail::teletext::Card;

/// A file, or standard input for an empty name. It is unpacked if it is FLAC. Throws a FileError if
/// it is another kind of file, such as packets or a video.
InputStream open_capture(Path const& file);

/// The layout that the options give. Unless they name another card than the default, they change
/// that of the capture's side file, if it has one.
Card card_for(Path const& capture, teletext::CaptureOptions const& options);

/// Streams a slice of the used lines of a capture.
class CaptureReader {
 public:
  /// What a card's counter showed in a frame of the file, which begins at that line of the slice.
  struct Counter {
    std::int64_t frame, value, line;
  };

  /// All that a later reader needs to go on from here.
  struct Place {
    std::int64_t lines = 0, dropped_frames = 0;
    std::int64_t frame = -1, counter = 0;  // the last that was seen

    /// Returns the frames that were dropped just before it.
    std::int64_t note(Counter const& next);
  };

  CaptureReader(InputStream& in, Card const& card, Slice const& slice)
      : in_(in), card_(card), slice_(slice) {}

  /// Reads up to `most` lines, and returns how many there were.
  std::int64_t read(std::byte* lines, std::int64_t most);

  /// The lines that there will be, or 0 if that is not known.
  std::int64_t total() const { return slice_.count(card_.lines_in(in_.size().value_or(0))); }
  Slice const& slice() const { return slice_; }
  /// The bytes of a last, partial line, once the input has ended.
  std::int64_t leftover() const {
    return in_.ended() ? (in_.position() - card_.lead) % card_.line_bytes() : 0;
  }

  Place place;                    // the reader counts only its lines
  std::vector<Counter> counters;  // read, and not yet taken away

 private:
  InputStream& in_;
  Card card_;
  Slice slice_;
};

/// Throws a FileError if a capture that has been read gave no lines.
void require_lines(InputStream const& in, Card const& card, std::int64_t lines);

}  // namespace kernos::io

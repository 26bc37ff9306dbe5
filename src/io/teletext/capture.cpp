#include "io/teletext/capture.hpp"

#include <cstring>

namespace kernos::io {

std::int64_t CaptureReader::read(std::byte* lines, std::int64_t most) {
  most = std::min(most, slice_.count(Slice::endless) - place.lines);
  auto const place_of = [&](std::int64_t i) { return card_.place_of(slice_.at(place.lines + i)); };
  std::int64_t const bytes = card_.line_bytes(), frame_lines = 2L * card_.field_lines;
  std::int64_t count = 0;
  while (count < most && !in_.ended()) {
    std::int64_t const first = place_of(count);
    std::int64_t run = 1;
    while (count + run < most && place_of(count + run) == first + run) ++run;
    in_.skip_to(first * bytes);
    run = in_.read(lines + count * bytes, run * bytes) / bytes;
    for (std::int64_t i = 0; card_.counts_frames && i < run; ++i) {
      if ((first + i + 1) % frame_lines != 0) continue;
      std::uint32_t counter = 0;
      std::memcpy(&counter, lines + (count + i + 1) * bytes - sizeof counter, sizeof counter);
      place.note_counter((first + i) / frame_lines, counter);
    }
    count += run;
  }
  place.lines += count;
  return count;
}

void CaptureReader::Place::note_counter(std::int64_t new_frame, std::int64_t new_counter) {
  // A step back or a leap is another capture joined on, or no counter at all.
  constexpr std::uint32_t longest_gap = 25 * 60;
  auto const gap = static_cast<std::uint32_t>(new_counter - counter - (new_frame - frame));
  if (frame >= 0 && gap <= longest_gap) dropped_frames += gap;
  if (frame < 0) first_frame = new_frame, first_counter = new_counter;
  frame = new_frame, counter = new_counter;
}

void CaptureReader::Place::append(Place const& next) {
  lines = next.lines;
  if (next.frame < 0) return;
  note_counter(next.first_frame, next.first_counter);
  dropped_frames += next.dropped_frames;
  frame = next.frame, counter = next.counter;
}

void require_lines(InputStream const& in, Card const& card, std::int64_t lines) {
  require_in(in.name(), lines > 0, "has no whole line to read in its ",
             in.size().value_or(in.position()), " bytes; expected lines of ", card.line_bytes(),
             " bytes from a ", card.name, " card");
}

}  // namespace kernos::io

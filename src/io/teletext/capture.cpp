#include "io/teletext/capture.hpp"

#include <cstring>

#include "io/teletext/flac.hpp"
#include "io/teletext/packets.hpp"
#include "io/teletext/tbc_side_file.hpp"

namespace kernos::io {

InputStream open_capture(Path const& file) {
  InputStream in(file);
  if (std::ranges::equal(in.peek(0, 4), std::string_view("fLaC")))
    return unpack_flac(std::move(in));
  refuse_containers(in);
  require_in(in.name(), !holds_packets(in),
             "holds packets, which are decoded already; `kernos teletext pages` reads them");
  return in;
}

Card card_for(Path const& capture, teletext::CaptureOptions const& options) {
  auto const described =
      options.card == teletext::CaptureOptions().card ? card_in_side_file(capture) : std::nullopt;
  return described ? detail::teletext::card_of(options, *described)
                   : detail::teletext::card_of(options);
}

std::int64_t CaptureReader::read(std::byte* lines, std::int64_t most) {
  most = std::min(most, slice_.count(Slice::endless) - place.lines);
  auto const place_of = [&](std::int64_t i) { return card_.place_of(slice_.at(place.lines + i)); };
  std::int64_t const bytes = card_.line_bytes(), frame_lines = 2L * card_.field_lines;
  std::int64_t count = 0;
  while (count < most && !in_.ended()) {
    std::int64_t const first = place_of(count);
    std::int64_t run = 1;
    while (count + run < most && place_of(count + run) == first + run) ++run;
    in_.skip_to(card_.lead + first * bytes);
    run = in_.read(lines + count * bytes, run * bytes) / bytes;
    for (std::int64_t i = 0; card_.counts_frames && i < run; ++i) {
      if ((first + i + 1) % frame_lines != 0) continue;
      std::uint32_t counter = 0;
      std::memcpy(&counter, lines + (count + i + 1) * bytes - sizeof counter, sizeof counter);
      counters.push_back({(first + i) / frame_lines, counter,
                          place.lines + count + i + 1 - 2L * card_.used_lines()});
    }
    count += run;
  }
  place.lines += count;
  return count;
}

std::int64_t CaptureReader::Place::note(Counter const& next) {
  // A step back or a leap is another capture joined on. Samples in the counter's place would give
  // a number that takes months to reach.
  constexpr std::int64_t longest_gap = 25L * 60, highest = 1 << 28;
  std::int64_t const gap = next.value - counter - (next.frame - frame);
  bool const is_gap = frame >= 0 && gap > 0 && gap <= longest_gap && next.value < highest;
  frame = next.frame;
  counter = next.value;
  dropped_frames += is_gap ? gap : 0;
  return is_gap ? gap : 0;
}

void require_lines(InputStream const& in, Card const& card, std::int64_t lines) {
  require_in(in.name(), lines > 0, "has no whole line to read in its ",
             in.size().value_or(in.position()), " bytes; expected lines of ", card.line_bytes(),
             " bytes from a ", card.name, " card");
}

}  // namespace kernos::io

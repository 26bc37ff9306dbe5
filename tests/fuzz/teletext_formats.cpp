#include <cmath>

#include <kernos/io.hpp>

#include "hdf5_edits.hpp"
#include "io/teletext/font.hpp"
#include "io/teletext/packets.hpp"
#include "io/teletext/site.hpp"
#include "io/teletext/subtitles.hpp"

namespace kernos::fuzz {
namespace {

void read_channel(Bytes edits) {
  auto const model = io::load_channel_model(edited(edits, {"channel-1.h5"}));
  for (double const weight : model.single) expect(std::isfinite(weight), "finite coefficients");
}

void show(io::PagesByNumber const& pages) {
  for (auto const& [number, versions] : pages) {
    expect(number >= 0x100 && number <= 0x8FF, "a page number that exists");
    expect(std::ranges::count(io::shown_text(versions.front(), {}, true), '\n') ==
               teletext::screen_rows + 1,
           "a line for each row");
    for (auto const& row : teletext::screen_of(versions.front()).cells) {
      for (auto const& cell : row) io::glyph_of(cell.text);
    }
    expect(io::tti_of(versions).starts_with("PN,"), "a page for editors");
  }
  io::write_site({pages}, [](std::string const& name, std::string const& text) {
    expect(!name.ends_with(".html") || text.ends_with("</html>\n"), "whole documents");
  });
}

void follow(std::span<std::uint8_t const> packets) {
  teletext::SubtitleReader subtitles;
  subtitles.add(packets);
  io::srt_of(subtitles.finish(), [](std::int64_t place) { return static_cast<double>(place); });
  teletext::RecordingFinder finder;
  finder.add(packets);
  std::int64_t end = 0;
  for (auto const& recording : finder.finish()) {
    expect(recording.begin == end, "recordings that follow each other");
    end = recording.end;
  }
  expect(end * teletext::packet_size == std::ssize(packets), "recordings up to the end");
}

Harness const tti("tti", [](Bytes bytes) {
  io::PagesByNumber pages;
  for (auto const& page : io::load_tti(file_with(bytes, "page.tti")))
    pages[page.number].push_back(page);
  show(pages);
});

/// The first byte has the options, and the others are a .t42, a .t42c, or edits to a channel model.
Harness const packets("packets", [](Bytes bytes) {
  if (bytes.empty()) return;
  auto const option = [first = bytes.front()](int bit) { return (first >> bit & 1) != 0; };
  bytes.remove_prefix(1);
  if (option(0)) return read_channel(bytes.substr(0, 64));

  teletext::Squasher squasher({.min_copies = option(1) ? 3 : 1,
                               .compatible = option(2),
                               .threshold = option(2) && option(3) ? 5 : -1,
                               .ignore_empty = option(2) && option(4)});
  auto const file = file_with(bytes, "packets");
  for (int repeats = option(5) ? 3 : 1; repeats > 0; --repeats) {
    io::InputStream in(file);
    io::PacketReader reader(in, {}, {.wst = option(6), .as_is = option(2)});
    for (std::vector<std::uint8_t> read, confidence; reader.read(read, confidence);) {
      squasher.add(read, confidence);
      follow(read);
    }
    expect(reader.count() <= reader.total() && reader.count() + reader.slips() >= reader.total(),
           "as many packets as the size tells");
  }
  io::PagesByNumber pages;
  squasher.finish([&](teletext::Page const& page) { pages[page.number].push_back(page); },
                  [](auto packet) { expect(packet.size() == teletext::packet_size, "a packet"); });
  show(pages);
});

}  // namespace
}  // namespace kernos::fuzz

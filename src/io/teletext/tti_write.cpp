#include <fmt/format.h>
#include <fmt/ranges.h>

#include <kernos/io.hpp>

#include "io/teletext/tti.hpp"
#include "teletext/display/screen.hpp"
#include "teletext/pages/row_coding.hpp"

namespace kernos::io {
namespace {

using namespace detail::teletext;

char printable(int bits) { return static_cast<char>(tti::printable | bits); }

/// A byte with bad parity is a blank.
std::string escaped_text(std::span<std::uint8_t const> bytes) {
  std::string text;
  for (std::uint8_t const byte : bytes) {
    int const code = has_odd_parity(byte) ? byte & 0x7F : space;
    if (code < space) text += tti::escape;
    text += code < space ? printable(code) : static_cast<char>(code);
  }
  return text;
}

std::string nibbles_text(std::span<std::uint8_t const> bytes) {
  std::string text;
  for (std::uint8_t const byte : bytes) text += printable(hamming_decode(byte));
  return text;
}

/// What cannot be corrected becomes all ones, which ends a list of enhancements.
std::string triplets_text(std::uint8_t const* packet) {
  std::string text = nibbles_text({packet + 2, 1});
  for (int i = 0; i < triplets_in_packet; ++i) {
    for (int const shift : {0, 6, 12}) text += printable(triplet_at(packet, i) >> shift & 63);
  }
  return text;
}

int status_of(Bytes const& header) {
  auto const nibble = [&](int byte) { return std::max(hamming_correct(header[byte]), 0); };
  return tti::transmit | (erases(header) ? tti::erase : 0) | nibble(7) >> 2 | nibble(8) << 2 |
         nibble(9) << 6;
}

/// A file has one coding for a page: that of most of its rows.
RowCoding main_coding(Slots const& slots, RowCodings const& codings) {
  std::array<int, 4> rows{};
  for (int row = 1; row <= last_text_row; ++row)
    rows.at(static_cast<std::size_t>(codings[row])) += slots[row] ? 1 : 0;
  rows[static_cast<std::size_t>(RowCoding::bytes)] = 0;
  return static_cast<RowCoding>(std::ranges::max_element(rows) - rows.begin());
}

/// What a page takes over from the one before it in a file.
struct Inherited {
  int region = 0;
  RowCoding coding = RowCoding::text;
};

/// Returns the number of rows that it left out.
int add_page(Page const& page, int subpage, DisplayOptions const& options, Inherited& last,
             std::string& text) {
  auto const add = [&](char const* command, std::string const& arguments) {
    text += fmt::format("{},{}\r\n", command, arguments);
  };
  auto const add_row = [&](int row, std::string const& own) { add("OL", concat(row, ",", own)); };
  int const region = character_set_of(page, options) / 8;
  Slots const slots = slots_of(page);
  RowCodings const codings = codings_of(page);
  RowCoding const coding = main_coding(slots, codings);
  add("PN", fmt::format("{:X}{:02}", page.number, std::min(subpage, 99)));
  add("SC", fmt::format("{:04X}", page.subcode));
  add("PS", fmt::format("{:04X}", slots[0] ? status_of(*slots[0]) : tti::transmit));
  if (region > 0 || last.region > 0) add("RE", fmt::format("{:X}", region));
  if (coding != RowCoding::text || last.coding != RowCoding::text)
    add("PF", concat("0,", static_cast<int>(coding)));
  last = {region, coding};
  if (page.magazine_packet.size() == packet_size)
    add_row(29, triplets_text(page.magazine_packet.data()));
  int left_out = 0;
  for (int slot = 0; slot < slot_count; ++slot) {
    auto const& packet = slots[slot];
    if (!packet || slot == crc_slot) continue;
    Address const address = address_of_slot(0, slot);
    auto const payload = std::span(*packet).subspan(2);
    if (slot == 0) {
      add_row(0,
              std::string(header_text - 2, ' ') + escaped_text(payload.subspan(header_text - 2)));
    } else if (slot <= last_text_row && codings[slot] != coding) {
      ++left_out;
    } else if (has_triplets(address, codings[slot])) {
      add_row(address.row, triplets_text(packet->data()));
    } else {
      bool const is_text = slot <= last_text_row && coding == RowCoding::text;
      add_row(address.row, is_text ? escaped_text(payload) : nibbles_text(payload));
    }
  }
  if (slots[crc_slot]) {
    auto links = links_in(*slots[crc_slot]);
    std::ranges::replace(links, 0, tti::no_link);
    add("FL", fmt::format("{:X}", fmt::join(links, ",")));
  }
  return left_out;
}

}  // namespace

int rows_left_out_of_tti(Page const& page) {
  Inherited last;
  std::string text;
  return add_page(page, 0, {}, last, text);
}

std::string tti_of(std::span<Page const> pages, DisplayOptions const& options) {
  std::string text;
  int subpage = 0;
  Inherited last;
  for (std::size_t i = 0; i < pages.size(); ++i) {
    int const number = pages[i].number;
    bool const has_more = i + 1 < pages.size() && pages[i + 1].number == number;
    subpage = i > 0 && pages[i - 1].number == number ? subpage + 1 : has_more ? 1 : 0;
    add_page(pages[i], subpage, options, last, text);
  }
  return text;
}

}  // namespace kernos::io

// Paints a page as ETSI EN 300 706 has it: each row by its spacing attributes (section 12.2), in
// the character sets that the page, its magazine or the region name (15.2), and then the characters
// that the packets X/26 place over it (12.3).

#include "teletext/display/screen.hpp"

#include "core/options.hpp"
#include "teletext/display/character_sets.hpp"
#include "teletext/pages/row_coding.hpp"

namespace kernos {
namespace detail::teletext {
namespace {

enum Control {
  flash = 0x08,
  steady = 0x09,
  end_box = 0x0A,
  start_box = 0x0B,
  normal_size = 0x0C,
  double_height = 0x0D,
  mosaic_colours = 0x10,
  conceal = 0x18,
  contiguous = 0x19,
  separated = 0x1A,
  other_set = 0x1B,
  black_background = 0x1C,
  new_background = 0x1D,
  hold = 0x1E,
  release = 0x1F
};

/// The code `other_set` switches between them.
using SetPair = std::array<CharacterSet const*, 2>;

/// The packet that names a page's character sets, or null. One that serves another function, as an
/// object page's does, has none.
std::uint8_t const* designating_packet(Page const& page, Slots const& slots) {
  for (int const slot : {format_slot, format_slot + 4}) {
    if (slots[slot] && (triplet_at(slots[slot]->data(), 0) & 15) == 0) return slots[slot]->data();
  }
  auto const& shared = page.magazine_packet;
  return shared.size() == packet_size && triplet_at(shared.data(), 0) >= 0 ? shared.data()
                                                                           : nullptr;
}

SetPair character_sets(Page const& page, Slots const& slots, CharacterRegion region) {
  int const control = slots[0] ? std::max(hamming_correct((*slots[0])[9]), 0) : 0;
  int const language = (control & 2) << 1 | (control & 4) >> 1 | control >> 3;
  int first = 8 * group_of(region), second = -1;
  if (auto const* const packet = designating_packet(page, slots)) {
    first = triplet_at(packet, 0) >> 7 & 0x7F;
    if (int const next = triplet_at(packet, 1); next >= 0)
      second = triplet_at(packet, 0) >> 14 | (next & 7) << 4;
  }
  CharacterSet const* primary = nullptr;
  for (int const designation : {(first & ~7) | language, first, language, 0}) {
    if (primary == nullptr) primary = find_character_set(designation);
  }
  CharacterSet const* const named = find_character_set(second);
  return {primary, named != nullptr      ? named
                   : primary->is_latin() ? primary
                                         : find_character_set(0)};
}

/// A control code takes a cell, and acts either on that cell or after it.
class RowPainter {
 public:
  RowPainter(SetPair const& sets, bool has_black) : sets_(sets), has_black_(has_black) {}

  void paint(int code, Cell& cell) {
    act_at(code);
    if (code >= 0x20 && mosaics_ && (code & 0x20) != 0) {
      cell.blocks = held_blocks_ = (code & 31) | (code & 64) >> 1;
      cell.separated = held_separated_ = separated_;
    } else if (code > 0x20) {
      char32_t const character = sets_[second_set_ ? 1 : 0]->primary(code);
      cell.text = character < 0x80 ? std::string(1, static_cast<char>(character))
                                   : to_utf8({&character, 1});
    } else if (code < 0x20 && holding_ && mosaics_) {
      cell.blocks = held_blocks_;
      cell.separated = held_separated_;
    }
    cell.style = style_;
    act_after(code);
  }

 private:
  void act_at(int code) {
    if (code == steady) style_.flashing = false;
    if (code == normal_size) set_mode(style_.tall, false);
    if (code == conceal) style_.concealed = true;
    if (code == contiguous || code == separated) separated_ = code == separated;
    if (code == black_background || code == new_background)
      style_.background = code == new_background ? style_.colour : 0;
    if (code == hold) holding_ = true;
  }

  void act_after(int code) {
    if (int const colour = code & ~mosaic_colours; colour <= 7 && (colour > 0 || has_black_)) {
      style_.colour = colour;
      style_.concealed = false;
      set_mode(mosaics_, code >= mosaic_colours);
    }
    if (code == flash) style_.flashing = true;
    if (code == start_box || code == end_box) style_.boxed = code == start_box;
    if (code == double_height) set_mode(style_.tall, true);
    if (code == other_set) second_set_ = !second_set_;
    if (code == release) holding_ = false;
  }

  /// A change of size, or between text and mosaics, forgets the held mosaic.
  void set_mode(bool& mode, bool value) {
    if (mode != value) held_blocks_ = 0;
    mode = value;
  }

  SetPair sets_;
  bool has_black_;
  CellStyle style_;
  bool mosaics_ = false, separated_ = false, holding_ = false, second_set_ = false;
  int held_blocks_ = 0;
  bool held_separated_ = false;
};

constexpr int last_tall_row = 22;

/// A row gives way to one above it that has the code for double height, even if no cell is tall.
bool is_covered(Slots const& slots, int row) {
  int const above = row - 1;
  return above > 0 && above <= last_tall_row && slots[above] &&
         std::count(slots[above]->begin() + 2, slots[above]->end(), with_parity(double_height)) >
             0 &&
         !is_covered(slots, above);
}

Screen painted(Slots const& slots, SetPair const& sets, bool has_black) {
  constexpr int header_column = 8;
  Screen screen;
  screen.has_black = has_black;
  for (int row = 0; row < screen_rows; ++row) {
    if (!slots[row]) continue;
    auto& cells = screen.cells[row];
    RowPainter painter(sets, has_black);
    for (int column = row == 0 ? header_column : 0; column < screen_columns; ++column) {
      std::uint8_t const byte = (*slots[row])[2 + column];
      painter.paint(has_odd_parity(byte) ? byte & 0x7F : ' ', cells[column]);
      cells[column].style.tall &= row > 0 && row <= last_tall_row;
    }
    if (!is_covered(slots, row + 1)) continue;
    // The row below takes these backgrounds.
    ++row;
    for (int column = 0; column < screen_columns; ++column) {
      screen.cells[row][column].style.background = cells[column].style.background;
      screen.cells[row][column].style.boxed = cells[column].style.boxed;
    }
  }
  return screen;
}

/// Early services sent the codes for black as blanks, since receivers ignored them. On their pages,
/// black would hide more characters than it puts on a colour.
bool black_hides_text(Screen const& screen) {
  int balance = 0;
  for (auto const& row : screen.cells) {
    for (Cell const& cell : row) {
      if (cell.style.colour == 0 && (cell.blocks != 0 || cell.text != " "))
        balance += cell.style.background == 0 ? 1 : -1;
    }
  }
  return balance > 0;
}

/// What a triplet for a column puts there; nothing, if it belongs to a higher level.
std::u32string placed_character(int mode, int data, CharacterSet const& set) {
  constexpr int from_g3 = 0x02, from_g2 = 0x0F, from_g0 = 0x10;
  if (data < 0x20) return {};
  if (mode >= from_g0) return set.marked(data, mode - from_g0);
  if (mode == from_g2) return {set.supplementary(data)};
  if (mode == from_g3 && line_drawing(data) != 0) return {line_drawing(data)};
  return {};
}

void enhance(Screen& screen, Slots const& slots, CharacterSet const& set) {
  constexpr int row_colour = 0x01, active_position = 0x04, header_row = 0x07, end = 0x1F;
  int row = 0;
  for (int slot = 26; slot < crc_slot; ++slot) {
    // After a lost packet or triplet, the row is unknown until it is set again.
    if (!slots[slot]) row = -1;
    for (int i = 0; slots[slot] && i < triplets_in_packet; ++i) {
      int const triplet = triplet_at(slots[slot]->data(), i);
      int const address = triplet & 63, mode = triplet >> 6 & 31, data = triplet >> 11;
      if (triplet < 0) {
        row = -1;
      } else if (address >= screen_columns) {
        if (mode == end) return;
        if (mode == row_colour || mode == active_position) row = address > 40 ? address - 40 : 24;
        if (mode == header_row) row = 0;
      } else if (auto const text = placed_character(mode, data, set); !text.empty() && row >= 0) {
        if (is_covered(slots, row)) continue;
        Cell& cell = screen.cells[row][address];
        cell = {to_utf8(text), 0, false, cell.style};
      }
    }
  }
}

char32_t sextant(int blocks) {
  if (blocks % 21 == 0) return std::u32string_view(U" ▌▐█")[blocks / 21];
  // U+1FB00 onwards leaves out those four.
  return 0x1FB00 + blocks - 1 - blocks / 21;
}

Slots checked_slots(Page const& page, DisplayOptions const& options) {
  constexpr char const* call = "kernos::teletext::screen_of";
  check_ranges(call, options);
  require_packets(call, page.packets);
  return slots_of(page);
}

}  // namespace

/// A link's magazine is given by how it differs from the page's own.
std::array<int, 6> links_in(Bytes const& packet) {
  std::array<int, 6> links{};
  for (std::size_t link = 0; link < links.size(); ++link) {
    auto const nibble = [&](int i) { return hamming_correct(packet[3 + 6 * link + i]); };
    int const tens_and_units = 16 * nibble(1) + nibble(0);
    if (std::min({nibble(0), nibble(1), nibble(3), nibble(5)}) < 0 || tens_and_units == 0xFF)
      continue;
    int const magazine =
        address_of(packet.data()).magazine ^ (nibble(3) >> 3 | nibble(5) >> 2 << 1);
    links[link] = 0x100 * (magazine == 0 ? 8 : magazine) + tens_and_units;
  }
  return links;
}

int character_set_of(Page const& page, DisplayOptions const& options) {
  return character_sets(page, checked_slots(page, options), options.region)[0]->designation;
}

}  // namespace detail::teletext

namespace teletext {

Screen screen_of(Page const& page, DisplayOptions const& options) {
  using namespace detail::teletext;
  Slots slots = checked_slots(page, options);
  RowCodings const codings = codings_of(page);
  for (int row = 1; row <= last_text_row; ++row) {
    if (codings[row] != RowCoding::text) slots[row].reset();
  }
  SetPair const sets = character_sets(page, slots, options.region);
  Screen screen = painted(slots, sets, true);
  if (designating_packet(page, slots) == nullptr && black_hides_text(screen))
    screen = painted(slots, sets, false);
  enhance(screen, slots, *sets[0]);
  if (slots[crc_slot]) screen.links = links_in(*slots[crc_slot]);
  screen.character_set = sets[0]->designation;
  screen.boxes_only = slots[0] && hamming_correct((*slots[0])[7]) >= 4;
  return screen;
}

std::string text_of(Cell const& cell) {
  if (cell.blocks == 0) return cell.text;
  return detail::teletext::to_utf8(std::u32string{detail::teletext::sextant(cell.blocks & 63)});
}

std::string text_of(Screen const& screen) {
  std::string text;
  for (auto const& row : screen.cells) {
    for (Cell const& cell : row) text += text_of(cell);
    text += '\n';
  }
  return text;
}

}  // namespace teletext
}  // namespace kernos

#include "io/teletext/screen.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "io/base/names.hpp"
#include "teletext/codes.hpp"

namespace kernos::io {
namespace {

/// The characters that differ by language, and by the header's bits C12, C13 and C14 their shapes.
constexpr std::string_view national_codes = "#$@[\\]^_`{|}~";
constexpr std::array<std::string_view, 8> national_sets{
    "£ $ @ ← ½ → ↑ # — ¼ ‖ ¾ ÷", "# $ § Ä Ö Ü ^ _ ° ä ö ü ß", "# ¤ É Ä Ö Å Ü _ é ä ö å ü",
    "£ $ é ° ç → ↑ # ù à ò è ì", "é ï à ë ê ù î # è â ô û ç", "ç $ ¡ á é í ó ú ¿ ü ñ è à",
    "# ů č ť ž ý í ř é á ě ú š", "£ $ @ ← ½ → ↑ # — ¼ ‖ ¾ ÷"};

enum Control {
  flash = 0x08,
  steady = 0x09,
  normal_size = 0x0C,
  double_height = 0x0D,
  mosaic_colours = 0x10,
  conceal = 0x18,
  contiguous = 0x19,
  separated = 0x1A,
  black_background = 0x1C,
  new_background = 0x1D,
  hold = 0x1E,
  release = 0x1F
};

/// A control code takes a cell, and acts either on that cell or after it.
class RowPainter {
 public:
  explicit RowPainter(std::vector<std::string> const& national) : national_(national) {}

  ScreenCell paint(int code) {
    act_at(code);
    ScreenCell cell = code < 0x20 && holding_ && mosaics_ ? held_ : ScreenCell{};
    if (code >= 0x20 && mosaics_ && (code & 0x20) != 0) {
      held_ = cell = {" ", (code & 31) | (code & 64) >> 1, separated_, {}};
    } else if (code >= 0x20) {
      auto const place = national_codes.find(static_cast<char>(code));
      cell.text = place != std::string_view::npos ? national_[place]
                  : code == 0x7F                  ? "■"
                                                  : std::string(1, static_cast<char>(code));
    }
    cell.style = style_;
    act_after(code);
    return cell;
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
    // Level 1 has no black foreground.
    if (int const colour = code & ~mosaic_colours; colour >= 1 && colour <= 7) {
      style_.colour = colour;
      style_.concealed = false;
      set_mode(mosaics_, code >= mosaic_colours);
    }
    if (code == flash) style_.flashing = true;
    if (code == double_height) set_mode(style_.tall, true);
    if (code == release) holding_ = false;
  }

  /// A change of size, or between text and mosaics, forgets the held mosaic.
  void set_mode(bool& mode, bool value) {
    if (mode != value) held_ = {};
    mode = value;
  }

  std::vector<std::string> const& national_;
  CellStyle style_;
  bool mosaics_ = false, separated_ = false, holding_ = false;
  ScreenCell held_;
};

std::string sextant(int blocks) {
  if (blocks % 21 == 0) return std::array{" ", "▌", "▐", "█"}[blocks / 21];
  // U+1FB00 onwards leaves out those four.
  return {'\xF0', '\x9F', '\xAC', static_cast<char>(0x80 + blocks - 1 - blocks / 21)};
}

}  // namespace

Screen screen_of(std::span<std::uint8_t const> packets) {
  std::array<std::uint8_t const*, screen_rows> rows{};
  for (std::size_t at = 0; at < packets.size(); at += teletext::packet_size) {
    if (int const row = detail::teletext::address_of(&packets[at]).row; row < screen_rows)
      rows[row] = &packets[at];
  }
  int const control =
      rows[0] != nullptr ? std::max(detail::teletext::hamming_correct(rows[0][9]), 0) : 0;
  auto const national =
      split(national_sets[(control & 2) << 1 | (control & 4) >> 1 | control >> 3], " ");

  Screen screen;
  for (int row = 0; row < screen_rows; ++row) {
    if (rows[row] == nullptr) continue;
    RowPainter painter(national);
    for (int column = row == 0 ? 8 : 0; column < screen_columns; ++column) {
      std::uint8_t const byte = rows[row][2 + column];
      ScreenCell& cell = screen[row][column] =
          painter.paint(detail::teletext::has_odd_parity(byte) ? byte & 0x7F : ' ');
      cell.style.tall &= row > 0 && row < 23;
    }
    if (std::ranges::none_of(screen[row], [](ScreenCell const& cell) { return cell.style.tall; }))
      continue;
    // The row below gives way, and takes these backgrounds.
    ++row;
    for (int column = 0; column < screen_columns; ++column)
      screen[row][column].style.background = screen[row - 1][column].style.background;
  }
  return screen;
}

std::string terminal_text(Screen const& screen, bool colours) {
  std::string text;
  for (auto const& row : screen) {
    CellStyle const* last = nullptr;
    for (ScreenCell const& cell : row) {
      if (colours && (last == nullptr || cell.style != *last))
        text += fmt::format("\x1b[0;{};{}{}m", 90 + cell.style.colour, 40 + cell.style.background,
                            cell.style.tall ? ";1" : "");
      last = &cell.style;
      text += cell.blocks != 0 ? sextant(cell.blocks) : cell.text;
    }
    text += colours ? "\x1b[0m\n" : "\n";
  }
  return text;
}

}  // namespace kernos::io

#include "io/bar_chart.hpp"

#include <cmath>

#include <fmt/format.h>

#include "io/picture.hpp"

namespace kernos::io {
namespace {

// Each shape is 7 rows of 5 dots, from the highest bit on. The last one is the box.
constexpr std::string_view characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,-+_/()[]:%=<>";
constexpr std::array<std::uint64_t, characters.size() + 1> shapes{
    0x3A31FC631, 0x7A31F463E, 0x3E108420F, 0x7A318C63E, 0x7E10F421F, 0x7E10F4210, 0x3E109C62F,
    0x4631FC631, 0x38842108E, 0x04210862E, 0x4654E4A31, 0x42108421F, 0x47758C631, 0x4739ACE71,
    0x3A318C62E, 0x7A31F4210, 0x3A318D64D, 0x7A31F4A31, 0x3E107043E, 0x7C8421084, 0x46318C62E,
    0x463152944, 0x46318D771, 0x454A22951, 0x462A21084, 0x7C222221F, 0x3A31AC62E, 0x13842109F,
    0x78217421F, 0x78217043E, 0x4A52F8842, 0x7E10F043E, 0x3A10F462E, 0x7C2211084, 0x3A317462E,
    0x3A317842E, 0x000000000, 0x000000004, 0x000000088, 0x000070000, 0x0084F9080, 0x00000001F,
    0x044222110, 0x088421082, 0x208421088, 0x188421086, 0x30842108C, 0x000400080, 0x674222173,
    0x001F07C00, 0x004441040, 0x010411100, 0x01CA529C0};
constexpr int dot = 2, letter_width = 6 * dot, letter_height = 7 * dot;

enum Ink : std::uint8_t { paper, dark, blue };
constexpr std::array<Colour, 3> palette{{{255, 255, 255}, {40, 40, 40}, {86, 148, 214}}};

/// A character of several bytes becomes one box, and a long text loses its middle.
std::string drawable(std::string const& text, std::size_t longest) {
  std::string letters;
  for (unsigned char const c : text) {
    if ((c & 0xC0) != 0x80) letters += static_cast<char>(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
  }
  if (letters.size() > longest) letters.replace(longest / 2, letters.size() - longest + 2, "..");
  return letters;
}

class Canvas {
 public:
  Canvas(int width, int height) : width_(width), height_(height), inks_(width * height, paper) {}

  /// From x0 to x1, which may come in either order.
  void box(int x0, int x1, int y, int height, Ink ink) {
    for (int row = y; row < y + height; ++row) {
      for (int x = std::max(std::min(x0, x1), 0); x < std::min(std::max(x0, x1), width_); ++x)
        inks_[row * width_ + x] = ink;
    }
  }

  void text(int x, int y, std::string const& letters) {
    for (char const letter : letters) {
      auto const shape = shapes[std::min(characters.find(letter), characters.size())];
      for (int i = 0; i < 35; ++i) {
        int const left = x + i % 5 * dot;
        if ((shape >> (34 - i) & 1) != 0) box(left, left + dot, y + i / 5 * dot, dot, dark);
      }
      x += letter_width;
    }
  }

  ArrayRef ref() const { return detail::row_major_ref(inks_.data(), {height_, width_}); }

 private:
  int width_, height_;
  std::vector<std::uint8_t> inks_;
};

int width_of(std::string const& letters) { return static_cast<int>(letters.size()) * letter_width; }

}  // namespace

void write_bar_chart(PendingFile const& file, std::string const& title,
                     std::vector<Bar> const& bars) {
  constexpr int margin = 16, pitch = 24, span = 480, longest_label = 32;
  int label_width = 0;
  double low = 0, high = 0;
  for (auto const& bar : bars) {
    label_width = std::max(label_width, width_of(drawable(bar.label, longest_label)));
    low = std::min(low, bar.value - bar.deviation);
    high = std::max(high, bar.value + bar.deviation);
  }
  int const left = 2 * margin + label_width, top = 2 * margin + letter_height;
  auto const x_of = [&](double value) {
    double const share = (value - low) / (high - low);
    return left + (std::isfinite(share) ? static_cast<int>(std::lround(span * share)) : 0);
  };

  auto const rows = static_cast<int>(bars.size());
  Canvas canvas(left + span + 2 * margin + 9 * letter_width, top + rows * pitch + margin);
  canvas.text(margin, margin, drawable(title, 50));
  for (int row = 0; row < rows; ++row) {
    auto const& [name, value, deviation] = bars[row];
    auto const label = drawable(name, longest_label);
    int const y = top + row * pitch + (pitch - letter_height) / 2;
    canvas.text(left - margin - width_of(label), y, label);
    canvas.box(x_of(0), x_of(value), y - dot, letter_height + 2 * dot, blue);
    canvas.box(x_of(value - deviation), x_of(value + deviation), y + 3 * dot, dot, dark);
    canvas.text(x_of(std::max(value + deviation, 0.0)) + margin / 2, y,
                fmt::format("{:.3G}", value));
  }
  canvas.box(x_of(0) - 1, x_of(0), top, rows * pitch, dark);
  write_palette_picture(file, canvas.ref(), -1, palette);
}

}  // namespace kernos::io

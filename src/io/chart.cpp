#include "io/chart.hpp"

#include <cmath>

#include <fmt/format.h>

#include "io/picture.hpp"

namespace kernos::io {
namespace {

constexpr int width = 800, panel_height = 300, left = 80, right = 24, top = 36, bottom = 48;

enum Ink : std::uint8_t { paper, text_ink, grid_ink, first_curve };
constexpr std::array<Colour, 6> palette{
    {{255, 255, 255}, {40, 40, 40}, {225, 225, 225}, {0, 114, 178}, {213, 94, 0}, {0, 158, 115}}};

/// Three dots by five: an octal digit for each row, from the top.
int glyph_of(char c) {
  constexpr std::array digits{075557, 026227, 071747, 071717, 055711,
                              074717, 074757, 071122, 075757, 075717};
  constexpr std::array alphabet{025755, 065656, 034443, 065556, 074647, 074644, 034553,
                                055755, 072227, 011152, 055655, 044447, 057755, 065555,
                                025552, 065644, 025573, 065655, 034216, 072222, 055557,
                                055552, 055775, 055255, 055222, 071247};
  if (c >= '0' && c <= '9') return digits[c - '0'];
  if (c >= 'a' && c <= 'z') return alphabet[c - 'a'];
  return c == '.' ? 02 : c == '-' ? 0700 : c == '+' ? 02720 : 0;
}

class Canvas {
 public:
  static constexpr int dot = 2, advance = 4 * dot;

  explicit Canvas(int height) : height_(height), pixels_(std::size_t{width} * height, paper) {}

  void box(int x, int y, int w, int h, int ink) {
    for (int row = std::max(y, 0); row < std::min(y + h, height_); ++row) {
      for (int column = std::max(x, 0); column < std::min(x + w, width); ++column)
        pixels_[row * width + column] = static_cast<std::uint8_t>(ink);
    }
  }

  void line(double x0, double y0, double x1, double y1, int ink) {
    int const steps = 1 + static_cast<int>(std::hypot(x1 - x0, y1 - y0));
    for (int i = 0; i <= steps; ++i)
      box(static_cast<int>(x0 + (x1 - x0) * i / steps),
          static_cast<int>(y0 + (y1 - y0) * i / steps), 2, 2, ink);
  }

  /// `anchor` is 0 for text that begins at x, 1 for text that ends there, and 0.5 for its middle.
  void text(int x, int y, std::string const& words, double anchor, int ink = text_ink) {
    x -= static_cast<int>(anchor * advance * static_cast<double>(words.size()));
    for (char const c : lower_case(words)) {
      for (int i = 0; i < 15; ++i) {
        if ((glyph_of(c) >> (14 - i) & 1) != 0)
          box(x + i % 3 * dot, y + i / 3 * dot, dot, dot, ink);
      }
      x += advance;
    }
  }

  ArrayRef ref() const { return detail::row_major_ref(pixels_.data(), {height_, width}); }

 private:
  int height_;
  std::vector<std::uint8_t> pixels_;
};

/// 1, 2 or 5 times a power of ten, and at least `least`.
double round_step(double least) {
  double const power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/// Round values between two powers of ten.
std::vector<double> ticks_between(double low, double high) {
  std::vector<double> ticks;
  if (high - low < 1) {
    double const step = round_step((std::pow(10, high) - std::pow(10, low)) / 6);
    for (int i = 0; i < 8; ++i) ticks.push_back((std::ceil(std::pow(10, low) / step) + i) * step);
    return ticks;
  }
  int const step = 1 + static_cast<int>((high - low) / 8);
  for (auto power = static_cast<int>(std::floor(low)); power <= high; power += step) {
    ticks.push_back(std::pow(10, power));
    if (high - low < 3)
      ticks.insert(ticks.end(), {2 * std::pow(10, power), 5 * std::pow(10, power)});
  }
  return ticks;
}

void draw_panel(Canvas& canvas, int offset, Panel const& panel, std::string const& x_title) {
  auto const shown = [](double value) { return value > 0 && std::isfinite(value); };
  double low = 400, high = -400, count = 1;
  for (auto const& curve : panel.curves) {
    count = std::max(count, static_cast<double>(curve.values.size()));
    for (double const value : curve.values) {
      if (shown(value))
        low = std::min(low, std::log10(value)), high = std::max(high, std::log10(value));
    }
  }
  if (low > high) low = high = 0;
  double const margin = std::max(0.04 * (high - low), 1e-3);
  low -= margin, high += margin;
  int const x0 = left, x1 = width - right, y0 = offset + top, y1 = offset + panel_height - bottom;
  auto const x_of = [&](double i) { return x0 + (x1 - x0) * i / count; };
  auto const y_of = [&](double value) {
    return y1 - (y1 - y0) * (std::log10(value) - low) / (high - low);
  };

  for (double const tick : ticks_between(low, high)) {
    auto const y = static_cast<int>(y_of(tick));
    if (y < y0 || y > y1) continue;
    canvas.box(x0, y, x1 - x0, 1, grid_ink);
    canvas.text(x0 - 4, y - 5, fmt::format("{:.5g}", tick), 1);
  }
  auto const step = static_cast<std::int64_t>(round_step(std::max(1.0, count / 10)));
  for (std::int64_t i = 0; i <= static_cast<std::int64_t>(count); i += step) {
    auto const x = static_cast<int>(x_of(static_cast<double>(i)));
    canvas.box(x, y0, 1, y1 - y0, grid_ink);
    canvas.text(x + 1, y1 + 8, std::to_string(i), 0.5);
  }
  canvas.box(x0, y0, 1, y1 - y0, text_ink), canvas.box(x0, y1, x1 - x0, 1, text_ink);
  canvas.text(x0, y0 - 20, panel.title, 0);
  canvas.text((x0 + x1) / 2, y1 + 26, x_title, 0.5);

  int legend = x0 + 200, number = 0;
  for (auto const& [name, values] : panel.curves) {
    int const ink = first_curve + number++ % static_cast<int>(palette.size() - first_curve);
    canvas.text(legend, y0 - 20, name, 0, ink);
    legend += Canvas::advance * static_cast<int>(name.size() + 3);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::size_t const from = i > 0 && shown(values[i - 1]) ? i - 1 : i;
      if (!shown(values[i])) continue;
      canvas.line(x_of(static_cast<double>(from + 1)), y_of(values[from]),
                  x_of(static_cast<double>(i + 1)), y_of(values[i]), ink);
    }
  }
}

}  // namespace

void write_chart(PendingFile const& file, std::vector<Panel> const& panels,
                 std::string const& x_title) {
  Canvas canvas(panel_height * static_cast<int>(panels.size()));
  for (int i = 0; i < std::ssize(panels); ++i)
    draw_panel(canvas, i * panel_height, panels[i], x_title);
  write_palette_picture(file, canvas.ref(), -1, palette);
}

}  // namespace kernos::io

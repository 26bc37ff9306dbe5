#pragma once

#include "io/base/names.hpp"

namespace kernos::io {

/// A picture for charts, whose pixels are places in a palette. It starts as 0, and clips.
class Canvas {
 public:
  static constexpr int dot = 2, letter_width = 6 * dot, letter_height = 7 * dot;

  Canvas(int width, int height);

  /// A negative width reaches to the left.
  void box(int x, int y, int width, int height, int ink);
  void line(double x0, double y0, double x1, double y1, int ink);
  /// In capitals. `anchor` is 0 for text that begins at x, 1 for text that ends there, and 0.5 for
  /// its middle.
  void text(int x, int y, std::string const& words, int ink, double anchor = 0);

  ArrayRef ref() const { return detail::row_major_ref(inks_.data(), {height_, width_}); }

 private:
  int width_, height_;
  std::vector<std::uint8_t> inks_;
};

}  // namespace kernos::io

// PROJ takes twenty times as long for a point as a search does. But a projection is smooth, so a
// cubic through four exact points of a row serves for hundreds of cells, if a fifth confirms it.

#include <cmath>
#include <numeric>

#include "io/geo/crs.hpp"
#include "io/variable/cells.hpp"

namespace kernos::io {
namespace {

constexpr std::int64_t longest_run = 512, shortest_run = 8;
constexpr double tolerance = 1e-6;  // of a cell

struct Row {
  Description const& layout;
  Reprojection const& reproject;
  std::int64_t y;
  double* out;

  /// The exact places at these distances from the row's first centre, in cells.
  Array exact(std::vector<double> const& along) const {
    Array points(ScalarType::f64, {std::ssize(along), 2});
    for (std::size_t i = 0; i < 2 * along.size(); ++i) {
      points.as<double>()[i] =
          layout.place.origin.at(i % 2) +
          ((static_cast<double>(y) + 0.5) * layout.axes[0].direction.at(i % 2) +
           (along[i / 2] + 0.5) * layout.axes[1].direction.at(i % 2));
    }
    reproject(points);
    return points;
  }

  void fill(std::int64_t first, std::int64_t count) const {
    auto const start = static_cast<double>(first), half = static_cast<double>(count - 1) / 2;
    if (count <= shortest_run) {
      std::vector<double> along(count);
      std::iota(along.begin(), along.end(), start);
      std::ranges::copy(exact(along).as<double>(), out + 2 * first);
      return;
    }
    // At t = -1, -1/2, 0, 1/2 and 1. The cubic's even and odd parts are fitted apart.
    Array const known =
        exact({start, start + half / 2, start + half, start + 1.5 * half, start + 2 * half});
    auto const at = known.as<double>();
    std::array<std::array<double, 4>, 2> cubic{};
    for (int d = 0; d < 2; ++d) {
      double const even = (at[8 + d] + at[d]) / 2, inner_even = (at[6 + d] + at[2 + d]) / 2;
      double const odd = (at[8 + d] - at[d]) / 2, inner_odd = at[6 + d] - at[2 + d];
      double const square = (even - inner_even) * 4 / 3, cube = (odd - inner_odd) * 4 / 3;
      cubic.at(d) = {even - square, odd - cube, square, cube};
    }
    double const cell = std::hypot(cubic[0][1], cubic[1][1]) / half;
    if (!(std::hypot(cubic[0][0] - at[4], cubic[1][0] - at[5]) <= tolerance * cell)) {
      fill(first, count / 2);
      return fill(first + count / 2, count - count / 2);
    }
    for (int i = 0; i < count; ++i) {
      double const t = i * (1 / half) - 1;
      for (int d = 0; d < 2; ++d)
        out[2 * (first + i) + d] =
            cubic[d][0] + t * (cubic[d][1] + t * (cubic[d][2] + t * cubic[d][3]));
    }
  }
};

}  // namespace

Array reprojected_centres(Description const& layout, detail::Interval cells,
                          Reprojection const& reproject) {
  if (!is_raster(layout)) {
    Array points = centres_of(layout, cells);
    reproject(points);
    return points;
  }
  std::int64_t const width = layout.axes[1].size;
  Array points(ScalarType::f64, {cells.size(), 2});
  for (std::int64_t first = 0; first < cells.size(); first += width) {
    Row const row{layout, reproject, (cells.begin + first) / width,
                  points.as<double>().data() + 2 * first};
    for (std::int64_t x = 0; x < width; x += longest_run)
      row.fill(x, std::min(longest_run, width - x));
  }
  return points;
}

}  // namespace kernos::io

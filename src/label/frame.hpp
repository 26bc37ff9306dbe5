#pragma once

// The geometry that all kernels share. A Frame permutes the caller's axes into z, y and x, with
// runs along x, so that the kernels can follow memory in any layout without transposing the image.
// A 2D image has one plane along z.

#include <array>

#include <kernos/types/label.hpp>

#include "core/check.hpp"
#include "core/numbers.hpp"

namespace kernos::detail::label {

using Word = std::uint64_t;
inline constexpr int word_bits = 64;

/// Coordinates, extents or strides, as z, y and x.
using Triple = std::array<Index, 3>;

/// The winding numbers of a path: how often it goes round z, y and x, with sign.
using Winding = std::array<int, 3>;

KOKKOS_FORCEINLINE_FUNCTION Index dot(Triple const& a, Triple const& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/// 32-bit division is several times cheaper on a GPU.
KOKKOS_FORCEINLINE_FUNCTION Index quotient(Index n, Index d) {
  if (((n | d) >> 32) != 0) return n / d;
  return static_cast<std::uint32_t>(n) / static_cast<std::uint32_t>(d);
}

/// Rounds down, for d above 0.
KOKKOS_FORCEINLINE_FUNCTION Index floor_div(Index n, Index d) { return n / d - Index{n % d < 0}; }

/// A word of the masks, and where it lies.
struct Cursor {
  Index word, z, y, column;

  /// The word that lies n words further along the row.
  KOKKOS_FORCEINLINE_FUNCTION Cursor operator+(Index n) const {
    return {word + n, z, y, column + n};
  }

  KOKKOS_FORCEINLINE_FUNCTION Triple pixel(int bit = 0) const {
    return {z, y, column * word_bits + bit};
  }
};

struct Frame {
  Triple extent{1, 1, 1};
  Index words_per_row = 0;
  int rank = 0;
  int reach = 0;                        // how many coordinates of two neighbours may differ
  bool stacked = false;                 // the planes are separate images
  bool reordered = false;               // numbering does not follow z, y, x
  std::array<int, 3> axis{-1, -1, -1};  // the caller's axis; a 2D image has none for z
  std::array<bool, 3> periodic{};
  Triple logical_stride{}, order_stride{};

  KOKKOS_FORCEINLINE_FUNCTION Index height() const { return extent[1]; }
  KOKKOS_FORCEINLINE_FUNCTION Index width() const { return extent[2]; }
  KOKKOS_FORCEINLINE_FUNCTION Index rows() const { return extent[0] * extent[1]; }
  KOKKOS_FORCEINLINE_FUNCTION Index words() const { return rows() * words_per_row; }
  KOKKOS_FORCEINLINE_FUNCTION Index pixels() const { return rows() * width(); }
  bool any_periodic() const { return periodic[0] || periodic[1] || periodic[2]; }

  /// Whether pixels have neighbours along that one of z, y and x.
  KOKKOS_FORCEINLINE_FUNCTION bool linked(int a) const { return a > 0 || (rank == 3 && !stacked); }

  /// Whether the ends of that axis are a border. Those of an axis of length 1 are not, unless the
  /// image is a single pixel.
  KOKKOS_FORCEINLINE_FUNCTION bool has_border(int a) const {
    bool const is_pixel = height() * width() * (linked(0) ? extent[0] : 1) == 1;
    return linked(a) && !periodic[a] && (extent[a] > 1 || is_pixel);
  }

  /// For that many pixels along x: bit 2 a is set if they reach the low end of axis a, and the next
  /// if they reach its high end.
  KOKKOS_FORCEINLINE_FUNCTION unsigned ends_reached(Triple const& start, Index length) const {
    unsigned bits = 0;
    for (int a = 0; a < 3; ++a) {
      Index const end = start[a] + (a == 2 ? length : 1);
      bits |= (unsigned{start[a] == 0} | unsigned{end == extent[a]} << 1) << 2 * a;
    }
    return bits;
  }

  /// Takes a coordinate round axis a until it lies inside. Returns false if it has to and cannot.
  KOKKOS_FORCEINLINE_FUNCTION bool bring_inside(int a, Index& coordinate) const {
    if (coordinate >= 0 && coordinate < extent[a]) return true;
    if (!periodic[a]) return false;
    while (coordinate < 0) coordinate += extent[a];
    while (coordinate >= extent[a]) coordinate -= extent[a];
    return true;
  }

  KOKKOS_FORCEINLINE_FUNCTION Cursor cursor(Index word) const {
    Index const row = quotient(word, words_per_row);
    Index const z = extent[0] == 1 ? 0 : quotient(row, height());
    return {word, z, row - z * height(), word - row * words_per_row};
  }

  KOKKOS_FORCEINLINE_FUNCTION Cursor cursor(Triple const& pixel) const {
    Index const column = pixel[2] / word_bits;
    return {(pixel[0] * height() + pixel[1]) * words_per_row + column, pixel[0], pixel[1], column};
  }

  KOKKOS_FORCEINLINE_FUNCTION bool holds(Cursor const& at) const {
    return at.z < extent[0] && at.y < height() && at.column < words_per_row;
  }

  /// Cuts the `count` words from `first` on, as far as there are any, at the ends of rows. Calls
  /// visit(Cursor, number of words) for each part.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_row_span(Index first, Index count,
                                                 Visit const& visit) const {
    Index const end = min(first + count, words());
    for (Cursor at = cursor(first); at.word < end; at.column = 0) {
      Index const n = min(end - at.word, words_per_row - at.column);
      visit(at, n);
      at.word += n;
      if (++at.y == height()) {
        at.y = 0;
        ++at.z;
      }
    }
  }

  /// The same for rows of one word, which would be short parts: it cuts at the ends of planes.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_column_span(Index first, Index count,
                                                    Visit const& visit) const {
    Index const end = min(first + count, words());
    for (Cursor at = cursor(first); at.word < end; ++at.z) {
      Index const n = min(end - at.word, height() - at.y);
      visit(at, n);
      at.word += n;
      at.y = 0;
    }
  }

  /// Calls visit(Cursor) for each of those words.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_word(Index first, Index count, Visit const& visit) const {
    if (count == 1) return first < words() ? visit(cursor(first)) : void();
    each_row_span(first, count, [&](Cursor const& at, Index n) {
      for (Index i = 0; i < n; ++i) visit(at + i);
    });
  }

  /// The pixels of a word that lie inside the row.
  KOKKOS_FORCEINLINE_FUNCTION Word inside(Cursor const& at) const {
    return ~Word{0} >> max<Index>(0, (at.column + 1) * word_bits - width());
  }

  /// Calls visit(neighbour, winding) for each neighbour of a pixel. On each axis, `winding` is -1
  /// if the step crosses the low end, 1 if it crosses the high end, and otherwise 0.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_neighbour(Triple const& pixel, Visit const& visit) const {
    for (int step = linked(0) ? 0 : 9; step < (linked(0) ? 27 : 18); ++step) {
      if (step != 13) neighbour_at(pixel, {step / 9 - 1, step / 3 % 3 - 1, step % 3 - 1}, visit);
    }
  }

  /// The same for the one that lies a step of `move` away, if that is a neighbour.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void neighbour_at(Triple const& pixel, Triple const& move,
                                                Visit const& visit) const {
    if (dot(move, move) > reach || (move[0] != 0 && !linked(0))) return;
    Triple next{}, winding{};
    bool exists = true;
    for (int a = 0; a < 3; ++a) {
      next[a] = pixel[a] + move[a];
      winding[a] = next[a] < 0 ? -1 : next[a] < extent[a] ? 0 : 1;
      next[a] -= winding[a] * extent[a];
      exists = exists && (winding[a] == 0 || periodic[a]);
    }
    if (exists) visit(next, winding);
  }
};

/// A caller's array, seen through a frame.
struct Pixels {
  void* data = nullptr;
  ScalarType type = ScalarType::u8;
  Triple stride{};
  Index dense_size = 0;  // the number of pixels if there are no gaps between them, and otherwise 0

  KOKKOS_FORCEINLINE_FUNCTION Index offset(Triple const& pixel) const { return dot(pixel, stride); }

  /// Whether a vector may read the offsets [begin, end), whichever rows they belong to.
  KOKKOS_FORCEINLINE_FUNCTION bool holds(Index begin, Index end) const {
    return begin >= 0 && end <= dense_size;
  }
};

/// Checks the options that concern axes, and chooses the order that suits the image's layout.
Frame frame_of(ArrayRef const& image, LabelOptions const& options);

/// The image's shape, in the caller's axes.
Shape shape_of(Frame const& frame);

/// Throws a DataError unless the array has the image's shape.
Pixels pixels_of(Frame const& frame, char const* name, ArrayRef const& array);

/// The same, where an axis of length 1 is repeated.
Pixels broadcast_pixels(Frame const& frame, char const* name, ArrayRef array);

}  // namespace kernos::detail::label

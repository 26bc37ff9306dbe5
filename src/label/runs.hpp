#pragma once

// An image as runs of like pixels, held as bit masks, and the four steps that label it.

#include <cstdint>

#include <kernos/label.hpp>

#include "core/launch.hpp"

namespace kernos::detail::labelling {

using Word = std::uint64_t;
inline constexpr int word_bits = 64;

/// Runs are numbered from 1 in scan order.
using RunId = std::uint32_t;

/// Arrays indexed by run have this many spare entries, so that painting can load whole vectors.
inline constexpr Index run_padding = 16;

struct Geometry {
  Index planes, height, width;
  Index words_per_row;
  int reach;  // how many coordinates of two neighbours may differ

  KOKKOS_FUNCTION Index rows() const { return planes * height; }
  KOKKOS_FUNCTION Index words() const { return rows() * words_per_row; }

  /// The row that holds a word. 32-bit division is several times cheaper on a GPU.
  KOKKOS_FUNCTION Index row_of(Index word) const {
    if (((word | words_per_row) >> 32) != 0) return word / words_per_row;
    return static_cast<std::uint32_t>(word) / static_cast<std::uint32_t>(words_per_row);
  }
};

/// 64 pixels of a row.
struct RunWord {
  Word foreground;
  Word after_foreground;  // pixels whose left neighbour is foreground
  Word heads;             // pixels that start a run
  RunId base;             // the runs that start before this word

  /// The run that holds pixel x.
  KOKKOS_FORCEINLINE_FUNCTION RunId run_at(int x) const {
    return base + popcount(heads << (63 - x));
  }
  /// The run that holds the pixel left of x, which may lie in the previous word.
  KOKKOS_FORCEINLINE_FUNCTION RunId run_before(int x) const {
    return base + popcount(heads & ((Word{1} << x) - 1));
  }
};

template <class E>
struct Runs {
  Geometry geometry;
  Vector<Word, E> foreground;
  Vector<Word, E> heads;  // empty in binary mode, where they follow from the foreground
  Vector<RunId, E> base;
  Index count = 0;

  KOKKOS_FORCEINLINE_FUNCTION bool multi() const { return heads.data() != nullptr; }

  KOKKOS_FORCEINLINE_FUNCTION RunWord masks(Index word, bool starts_row) const {
    Word const own = foreground(word);
    Word const after = own << 1 | (starts_row ? 0 : foreground(word - 1) >> 63);
    return {own, after, multi() ? heads(word) : own & ~after, 0};
  }

  KOKKOS_FORCEINLINE_FUNCTION RunWord at(Index word, bool starts_row) const {
    RunWord result = masks(word, starts_row);
    result.base = base(word);
    return result;
  }
};

/// Packs a row-major image into masks and numbers its runs.
template <class E>
Runs<E> find_runs(E const& exec, ArrayRef const& image, Geometry const& geometry,
                  LabelOptions const& options);

/// Joins touching runs. In the forest returned, each component's root is its first run.
template <class E>
Vector<RunId, E> link_runs(E const& exec, Runs<E> const& runs, ArrayRef const& image);

/// Replaces each run's parent by its component's label, and returns the number of components.
template <class E>
Index rank_components(E const& exec, Vector<RunId, E> const& parent, Index runs);

/// Writes each pixel's label, once.
template <class E>
void paint(E const& exec, Runs<E> const& runs, Vector<RunId, E> const& label_of_run,
           Vector<std::uint32_t, E> const& labels);

}  // namespace kernos::detail::labelling

#pragma once

// The measurements of labelled components. Entry i of each result describes label i + 1.

#include <kernos/label.hpp>

#include "label/runs.hpp"

namespace kernos::detail::label {

struct Size {
  Index area = 0;
  Index on_border = 0;  // 1 if it touches an end of an axis that is not periodic

  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION void join(Size const& other) {
    Join::add(area, other.area);
    Join::update_max(on_border, other.on_border);
  }
};

/// A component's area, first pixel, bounding box and coordinate sums, in the axes z, y and x.
struct Extent {
  static constexpr Index none = std::numeric_limits<Index>::max();
  Index area = 0, first = none;
  Triple low{none, none, none}, high{}, sum{};

  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION void join(Extent const& other) {
    Join::add(area, other.area);
    Join::update_min(first, other.first);
    for (int a = 0; a < 3; ++a) {
      Join::update_min(low[a], other.low[a]);
      Join::update_max(high[a], other.high[a]);
      Join::add(sum[a], other.sum[a]);
    }
  }
};

template <class E>
using Statistics = LabelStatistics<typename E::memory_space>;

template <class E>
Size* sizes_of(E const& exec, Workspace& memory, Labelling const& labelling);

template <class E>
Extent const* extents_of(E const& exec, Workspace& memory, Labelling const& labelling);

/// For each component, bit a is set if it wraps round axis a of z, y and x. Returns null if no axis
/// is periodic.
template <class E>
unsigned const* wraps_of(E const& exec, Workspace& memory, Labelling const& labelling);

/// As wraps_of(), but ignores cycles that pass through other slabs. Unless `winding` is null, it
/// receives the winding numbers of the path from each run to its component's root.
template <class E>
unsigned* wraps_within(E const& exec, Workspace& memory, Labelling const& labelling,
                       std::array<int, 3>* winding);

/// Fills the Views that need no second moments.
template <class E>
void describe(E const& exec, Frame const& frame, Extent const* extents, unsigned const* wraps,
              MeasureOptions const& options, Statistics<E> const& statistics);

/// Fills the Views that need second moments.
template <class E>
void describe_moments(E const& exec, Workspace& memory, Labelling const& labelling,
                      Extent const* extents, MeasureOptions const& options,
                      Statistics<E> const& statistics);

template <class E>
void first_values(E const& exec, Workspace& memory, Labelling const& labelling,
                  Extent const* extents, ArrayRef const& image, ArrayRef const& values);

template <class E>
void intensity(E const& exec, Workspace& memory, Labelling const& labelling, Pixels const& image,
               ArrayRef const& sum, ArrayRef const& min, ArrayRef const& max);

}  // namespace kernos::detail::label

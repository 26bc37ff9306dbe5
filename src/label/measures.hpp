#pragma once

// What can be measured of labelled components. Entry i of each result is label i + 1.

#include <kernos/label.hpp>

#include "label/runs.hpp"

namespace kernos::detail::labelling {

struct Size {
  Index area = 0;
  Index on_border = 0;  // 1 if it touches an end of an axis that is not periodic

  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION void join(Size const& other) {
    Join::add(area, other.area);
    Join::raise(on_border, other.on_border);
  }
};

/// In z, y and x.
struct Extent {
  static constexpr Index none = std::numeric_limits<Index>::max();
  Index area = 0, first = none;
  Triple low{none, none, none}, high{}, sum{};

  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION void join(Extent const& other) {
    Join::add(area, other.area);
    Join::lower(first, other.first);
    for (int a = 0; a < 3; ++a) {
      Join::lower(low[a], other.low[a]);
      Join::raise(high[a], other.high[a]);
      Join::add(sum[a], other.sum[a]);
    }
  }
};

template <class E>
using Statistics = LabelStatistics<typename E::memory_space>;

template <class E>
Size* sizes_of(E const& exec, Workspace<E>& memory, Labelling const& labelling);

template <class E>
Extent const* extents_of(E const& exec, Workspace<E>& memory, Labelling const& labelling);

/// Bit a says that the component holds a loop round that one of z, y and x. Null if no axis is
/// periodic.
template <class E>
unsigned const* wraps_of(E const& exec, Workspace<E>& memory, Labelling const& labelling);

/// The same without the loops that pass through other slabs. `turns`, unless it is null, gets for
/// each run the turns round each axis on the way to its component's root.
template <class E>
unsigned* wraps_within(E const& exec, Workspace<E>& memory, Labelling const& labelling,
                       std::array<int, 3>* turns);

/// Fills the Views that need no second moments.
template <class E>
void describe(E const& exec, Frame const& frame, Extent const* extents, unsigned const* wraps,
              MeasureOptions const& options, Statistics<E> const& statistics);

/// Fills the others.
template <class E>
void describe_moments(E const& exec, Workspace<E>& memory, Labelling const& labelling,
                      Extent const* extents, MeasureOptions const& options,
                      Statistics<E> const& statistics);

template <class E>
void first_values(E const& exec, Workspace<E>& memory, Labelling const& labelling,
                  Extent const* extents, ArrayRef const& image, ArrayRef const& values);

template <class E>
void intensity(E const& exec, Workspace<E>& memory, Labelling const& labelling, Pixels const& image,
               ArrayRef const& sum, ArrayRef const& min, ArrayRef const& max);

}  // namespace kernos::detail::labelling

#pragma once

// The kernels between a slab's runs and the graph of seams.hpp.

#include "label/measures.hpp"
#include "label/seams.hpp"

namespace kernos::detail::labelling {

/// A slab that has been labelled alone.
struct Pieces {
  Labelling labelling;
  Index pixels_before;
  Size const* sizes = nullptr;      // if there are filters
  unsigned const* wraps = nullptr;  // these two if loops are sought
  Turns const* turns = nullptr;
};

template <class E>
Face face_of(E const& exec, Pieces const& pieces, Seam const& seam, Pixels const& image,
             Index plane);

/// Fills in what the members need for their verdict. Returns how many other pieces are kept.
template <class E>
Index describe_members(E const& exec, Pieces const& pieces, LabelOptions const& options,
                       std::span<Member> members);

/// How a slab's components are numbered, after the verdict.
struct Numbering {
  std::span<Member const> members;
  Index labels_before = 0, rows = 0;
  Counts shared = {};  // the members' labels, rising, without 0

  /// The components that began in earlier slabs come first in `shared`, and last among the rows.
  Index foreign() const {
    return std::upper_bound(shared.begin(), shared.end(), labels_before) - shared.begin();
  }
};

/// Changes the runs' labels from pieces to rows, and writes those of the whole image to `painted`.
template <class E>
void renumber_slab(E const& exec, Pieces const& pieces, LabelOptions const& options,
                   Numbering const& numbering, Ids const& painted);

}  // namespace kernos::detail::labelling

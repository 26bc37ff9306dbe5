#pragma once

// The kernels between a slab's runs and the graph of seams.hpp.

#include "label/measures.hpp"
#include "label/seams.hpp"

namespace kernos::detail::label {

/// A slab that has been labelled alone.
struct LocalComponents {
  Labelling labelling;
  Index pixels_before;
  Size const* sizes = nullptr;      // if there are filters
  unsigned const* wraps = nullptr;  // these two only for periodic statistics
  Winding const* winding = nullptr;
};

template <class E>
Face face_of(E const& exec, LocalComponents const& local, Seam const& seam, Pixels const& image,
             Index plane);

/// Fills in the nodes' fields for the merge. Returns how many other local components are kept.
template <class E>
Index describe_nodes(E const& exec, LocalComponents const& local, LabelOptions const& options,
                     std::span<MergeNode> nodes);

/// How a slab's components are numbered, after the merge.
struct Numbering {
  std::span<MergeNode const> nodes;
  Index labels_before = 0, rows = 0;
  Counts shared = {};  // the nodes' labels, rising, without 0

  /// The number of ghosts, which are the components that began in earlier slabs. They come first in
  /// `shared`, and last among the rows of the slab's tables.
  Index ghosts() const {
    return std::upper_bound(shared.begin(), shared.end(), labels_before) - shared.begin();
  }
};

/// Relabels each run with its component's row in the slab's tables, and writes its label in the
/// whole image to `painted`.
template <class E>
void renumber_slab(E const& exec, LocalComponents const& local, LabelOptions const& options,
                   Numbering const& numbering, Ids const& painted);

}  // namespace kernos::detail::label

#pragma once

// What a Labeller keeps between calls: its workspace, the last labelling and its statistics.

#include "label/measures.hpp"

namespace kernos::detail {

template <class E>
struct Labeller<E>::State {
  bool wide = false, found = false;
  Workspace memory;
  label::Labelling result;
  /// The labels that paint() writes. They differ from `result` only in a slab, where `result`
  /// numbers first the `rows` components that begin in the slab, and then the ghosts that reach
  /// into it from earlier slabs.
  label::Labelling painted;
  Index rows = 0;
  std::optional<label::Extent const*> extents;  // computed on first use
  label::Statistics<E> statistics, store;

  label::Frame const& frame() const {
    require<Error>(found, "kernos::label: there are no components until find() has succeeded");
    return result.runs.frame;
  }

  label::Extent const* measured(E const& exec) {
    if (!extents) extents = label::extents_of(exec, memory, result);
    return *extents;
  }

  /// Runs every step before the filters.
  void label(E const& exec, label::Frame const& frame, ArrayRef const& image,
             ArrayRef const& missing, LabelOptions const& options);
};

}  // namespace kernos::detail

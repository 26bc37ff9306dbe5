#pragma once

#include "label/measures.hpp"

namespace kernos::detail {

template <class E>
struct Labeller<E>::State {
  bool wide = false, found = false;
  Workspace<E> memory;
  labelling::Labelling result;
  /// The same, except in a slab. There `result` numbers the components that begin in the slab,
  /// which have the `rows` of its tables, and then those that only reach into it.
  labelling::Labelling painted;
  Index rows = 0;
  std::optional<labelling::Extent const*> extents;  // until they are needed
  labelling::Statistics<E> statistics, store;

  labelling::Frame const& frame() const {
    require<Error>(found, "kernos::label: there are no components until find() has succeeded");
    return result.runs.frame;
  }

  labelling::Extent const* measured(E const& exec) {
    if (!extents) extents = labelling::extents_of(exec, memory, result);
    return *extents;
  }

  /// Labels the image as far as the filters.
  void label(E const& exec, labelling::Frame const& frame, ArrayRef const& image,
             LabelOptions const& options);
};

}  // namespace kernos::detail

#pragma once

// The merge graph of an image that is cut into slabs along its axis 0. Each slab is labelled alone,
// which gives its local components. Those that reach a cut are the graph's nodes, and their
// contacts across the cuts are its edges. The graph is built and merged on the host.

#include "core/ranks/ranks.hpp"
#include "label/values.hpp"

namespace kernos::detail::label {

/// The winding numbers of a path: how often it goes round z, y and x, with sign.
using Winding = std::array<int, 3>;

/// A run, or a part of one, in a slab's first or last plane.
struct FaceRun {
  Index row, begin, end;
  Index id;  // its label in the slab, plus the pixels before the slab
  std::uint64_t value;
  Winding winding;  // on the way to the local component's root
};

/// The runs of one plane, in scan order.
using Face = std::vector<FaceRun>;

struct Contact {
  Index from, to;
  Winding winding;

  auto operator<=>(Contact const&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// A local component whose label, or whose survival of the filters, depends on other slabs.
struct MergeNode {
  Index id;
  Index area = 1, on_border = 0;  // measured only for the filters
  Index before = 0;               // earlier kept components that are not in the graph
  unsigned wraps = 0;
  // merge_components() sets these two, and extends `wraps` to the whole component.
  bool is_first = false;  // whether it is the first node of a kept component
  Index label = 0;
};

struct Seam {
  Frame whole;
  int across;  // which of z and y is the image's axis 0
  LabelOptions options;
  ScalarType type;

  /// Appends the contacts from a slab's last face to the next one's first. `closes` says that the
  /// step goes round a periodic axis 0.
  void add_contacts(Face const& last, Face const& first, bool closes,
                    std::vector<Contact>& contacts) const;
};

/// Merges the nodes, which must be sorted by id, then filters and numbers the components.
void merge_components(std::vector<MergeNode>& nodes, std::vector<Contact> const& contacts,
                      LabelOptions const& options);

}  // namespace kernos::detail::label

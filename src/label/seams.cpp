// Finds the edges of the merge graph by sweeping over the sorted runs of two facing planes, and
// merges its nodes with a sequential form of the weighted union-find of wraps.cpp.
//
// A node's id is its local label plus the number of pixels before its slab, so ids rise in the scan
// order of the whole image. The root of a set is its smallest id, and therefore holds the
// component's first pixel. Its label is one more than the number of kept components before it,
// inside slabs or in the graph, which is the label that the undivided image would give.

#include "label/seams.hpp"

#include <algorithm>
#include <cstring>

namespace kernos::detail::label {
namespace {

using Row = std::span<FaceRun const>;

Row row_of(Face const& face, Index row) {
  auto const first = std::partition_point(face.begin(), face.end(),
                                          [&](FaceRun const& one) { return one.row < row; });
  return {first, std::partition_point(first, face.end(),
                                      [&](FaceRun const& one) { return one.row == row; })};
}

/// Calls visit(a, b) where b, moved by `shift`, comes within `reach` of a.
template <class Visit>
void each_overlap(Row above, Row below, Index shift, Index reach, Visit const& visit) {
  auto next = below.begin();
  for (FaceRun const& a : above) {
    while (next != below.end() && next->end + shift + reach <= a.begin) ++next;
    for (auto b = next; b != below.end() && b->begin + shift < a.end + reach; ++b) visit(a, *b);
  }
}

/// A union-find that also stores the winding of the path from each node to its parent. A set's root
/// is its smallest node.
class WindingForest {
 public:
  explicit WindingForest(Index n) : parents_(n), windings_(n) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// Halves the path, and adds its winding, times `sign`, to `path`.
  Index root_of(Index node, Winding& path, int sign = 1) {
    for (; parents_[node] != node; node = parents_[node]) {
      for (int a = 0; a < 3; ++a)
        path[a] += sign * (windings_[node][a] += windings_[parents_[node]][a]);
      parents_[node] = parents_[parents_[node]];
    }
    return node;
  }

  /// Returns a bit for each axis that the step closes a loop round.
  unsigned join(Index from, Index to, Winding path) {
    Index const a = root_of(from, path, -1), b = root_of(to, path);
    unsigned loops = 0;
    for (int axis = 0; axis < 3; ++axis) {
      loops |= unsigned{a == b && path[axis] != 0} << axis;
      if (a != b) windings_[max(a, b)][axis] = a > b ? path[axis] : -path[axis];
    }
    parents_[max(a, b)] = min(a, b);
    return loops;
  }

 private:
  std::vector<Index> parents_;
  std::vector<Winding> windings_;
};

void keep_largest(std::vector<MergeNode>& nodes, Index k) {
  std::vector<MergeNode*> kept;
  for (MergeNode& node : nodes) {
    if (node.is_first) kept.push_back(&node);
  }
  std::stable_sort(kept.begin(), kept.end(), [](auto* a, auto* b) { return a->area > b->area; });
  for (Index i = k; i < std::ssize(kept); ++i) kept[i]->is_first = false;
}

}  // namespace

void Seam::add_contacts(Face const& last, Face const& first, bool closes,
                        std::vector<Contact>& contacts) const {
  // The two values are held as bytes, because Similarity reads them as the pixels' own type.
  constexpr Index slot = sizeof(FaceRun::value);
  alignas(slot) std::byte pair[2 * slot] = {};
  Similarity const values({pair, type}, options.tolerance);
  auto const similar = [&](FaceRun const& a, FaceRun const& b) {
    std::memcpy(pair, &a.value, slot);
    std::memcpy(pair + slot, &b.value, slot);
    return mode_of(options) == LabelMode::binary || a.id == b.id ||
           values.similar(0, slot / static_cast<Index>(size_of(type)));
  };
  int const along = 1 - across, sideways = whole.linked(along) && whole.reach > 1 ? 1 : 0;
  Index const rows = whole.extent[along], known = std::ssize(contacts);
  for (Index row = 0; row < rows; ++row) {
    Row const above = row_of(last, row);
    for (int step = -sideways; step <= sideways && !above.empty(); ++step) {
      Winding winding{};
      winding[across] = closes ? 1 : 0;
      winding[along] = row + step < 0 ? -1 : row + step < rows ? 0 : 1;
      if (winding[along] != 0 && !whole.periodic[along]) continue;
      Row const below = row_of(first, row + step - winding[along] * rows);
      int const reach = 2 + std::abs(step) <= whole.reach ? 1 : 0;
      int const rounds = whole.periodic[2] ? reach : 0;
      for (winding[2] = -rounds; winding[2] <= rounds; ++winding[2]) {
        each_overlap(above, below, winding[2] * whole.width(), reach, [&](auto& a, auto& b) {
          Contact contact{a.id, b.id, {}};
          for (int d = 0; d < 3; ++d) contact.winding[d] = winding[d] + b.winding[d] - a.winding[d];
          if ((contacts.empty() || contacts.back() != contact) && similar(a, b))
            contacts.push_back(contact);
        });
      }
    }
  }
  std::sort(contacts.begin() + known, contacts.end());
  contacts.erase(std::unique(contacts.begin() + known, contacts.end()), contacts.end());
}

void merge_components(std::vector<MergeNode>& nodes, std::vector<Contact> const& contacts,
                      LabelOptions const& options) {
  KOKKOS_ASSERT(std::ranges::is_sorted(nodes, {}, &MergeNode::id));
  Index const n = std::ssize(nodes);
  auto const place_of = [&](Index id) {
    return partition_index<Index>(0, n, [&](Index i) { return nodes[i].id < id; });
  };
  WindingForest forest(n);
  for (Contact const& contact : contacts) {
    Index const from = place_of(contact.from);
    nodes[from].wraps |= forest.join(from, place_of(contact.to), contact.winding);
  }
  for (Index i = n - 1; i >= 0; --i) {
    Winding winding{};
    MergeNode &own = nodes[i], &root = nodes[forest.root_of(i, winding)];
    if (&root == &own) {
      own.is_first = own.area >= options.min_size && !(options.clear_border && own.on_border != 0);
    } else {
      root.area += own.area;
      root.on_border |= own.on_border;
      root.wraps |= own.wraps;
    }
  }
  if (options.keep_largest > 0) keep_largest(nodes, options.keep_largest);
  for (Index i = 0, firsts = 0; i < n; ++i) {
    Winding winding{};
    MergeNode const& root = nodes[forest.root_of(i, winding)];
    nodes[i].label = nodes[i].is_first ? nodes[i].before + ++firsts : root.label;
    nodes[i].wraps = root.wraps;
  }
}

}  // namespace kernos::detail::label

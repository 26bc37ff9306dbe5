#pragma once

// The state of a batch of trees while it grows, which the kernels of a fit share.
//
// A node owns a range of samples and a range of slots, and a split divides both between its
// children. Every leaf has at least one sample, so a subtree of n samples has at most 2n - 1 nodes,
// and it gets that many slots: one for its root, then 2l - 1 for a left child of l samples, and the
// rest for the right child. Teams thus write to disjoint memory, and the slots in use are in
// pre-order whichever node was split first.

#include <cstdint>

#include "forest/bins.hpp"
#include "forest/categories.hpp"
#include "forest/score.hpp"
#include "forest/sparse_columns.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {

/// A node still to be split. Its samples are [begin, begin + size) of the first buffer at an even
/// depth, and of the second at an odd one. Its subtree owns the 2 * size - 1 slots from `slot` on.
struct Task {
  std::uint64_t key;
  std::uint32_t begin, size, slot;
  int depth;
};

struct Slot {
  double threshold, gain;          // a leaf has its weight as the threshold
  std::int32_t feature;            // in a leaf, minus the number of its entries
  std::uint32_t link : 31;         // the right child's slot, or where a leaf's entries begin
  std::uint32_t missing_left : 1;  // in a leaf of numbers: whether its targets differ
};

inline constexpr std::int32_t unused_slot = -1;

struct Rules {
  int max_depth, max_features, min_samples_split, min_samples_leaf;
  double min_weight_leaf = 0, min_gain = 0;  // in the units of row_weights and of gain_of

  KOKKOS_FUNCTION bool may_split(Task const& node) const {
    auto const size = static_cast<int>(node.size);
    return node.depth != max_depth && size >= min_samples_split && size / 2 >= min_samples_leaf;
  }
};

/// The threshold between two neighbouring values. Halving each first keeps the sum from
/// overflowing.
KOKKOS_INLINE_FUNCTION double threshold_between(double low, double high) {
  if (high == infinity) return infinity;
  double const middle = low / 2 + high / 2;
  return (low <= middle && middle < high ? middle : low) + 0.0;  // never -0
}

/// What is known of a split once its samples have been partitioned.
struct AppliedSplit {
  int feature;
  double threshold;
  bool has_missing, missing_left;
  std::uint32_t left_size;
};

struct Children {
  Task left, right;
};

/// One of a leaf's rows, drawn by weight: the first to arrive, if each takes an exponential time at
/// the rate of its weight. The order in which they are added does not matter.
struct DrawnRow {
  double time = infinity;
  std::uint32_t row = 0;

  KOKKOS_FORCEINLINE_FUNCTION void add(std::uint64_t key, std::uint32_t other, double weight) {
    std::uint64_t bits = (key + other) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 29) * 0x94D049BB133111EB;
    double const chance = uniform_of(bits);
    // Few rows need the logarithm, since -log2(1 - x) is well above x.
    if (chance <= time * weight)
      *this = join(*this, {-binary_logarithm(1 - chance) / weight, other});
  }

  KOKKOS_FORCEINLINE_FUNCTION static DrawnRow join(DrawnRow const& a, DrawnRow const& b) {
    return (a.time != b.time ? a.time < b.time : a.row < b.row) ? a : b;
  }
};

/// Between which the means of a node's leaves must lie, in the unit of Growth::target_shrink.
struct Bounds {
  double low, high;
};

/// What vector_nodes.cpp needs, which takes the fits that the other kernels are too narrow for.
struct Vectors {
  int width = 0;  // the outputs, or the classes; 0 if the other kernels split the nodes
  /// For each sample, width + 1 numbers. A finished leaf of several outputs keeps its means there.
  double* terms = nullptr;
  int const* signs = nullptr;  // of each feature's monotonic constraint; null if there is none
  Bounds* bounds = nullptr;    // for each slot, if there are constraints

  KOKKOS_FUNCTION bool given() const { return width > 0; }
  KOKKOS_FUNCTION double* terms_of(Index sample) const { return terms + sample * (width + 1); }
};

/// A GPU has too few registers for all that a fit may need, so it has kernels that leave some out.
enum class Needs { all, usual, least };

struct Growth {
  Features features;
  bool any_missing;
  Bins bins;
  SparseColumns sparse;
  int classes;  // 0 in regression
  Rules rules;
  Scoring scoring;
  double const* row_weights;  // none if a sample weighs its count
  double target_shrink;       // the unit in which all nodes give their gains

  Index tree_samples;  // each tree's capacity in a buffer
  Sample* samples[2];  // a finished leaf keeps its entries in the first; one if sparse
  Slot* slots;
  std::int32_t* numbers;  // for each slot: unused_slot, or in the end its node's number

  double const* targets;  // as Training has them
  int outputs;
  Categories categories{};
  Vectors vectors{};

  Needs needs() const {
    if (categories.given() || rules.min_weight_leaf > 0 || rules.min_gain > 0 ||
        scoring.criterion == Criterion::entropy)
      return Needs::all;
    return any_missing || rules.min_samples_leaf > 1 || row_weights != nullptr ? Needs::usual
                                                                               : Needs::least;
  }

  /// Changes nothing in a fit with those needs, but tells the compiler which code it can drop.
  KOKKOS_FORCEINLINE_FUNCTION void limit_to(Needs limit) {
    if (limit == Needs::all) return;
    categories = {};
    rules.min_weight_leaf = rules.min_gain = 0;
    scoring.criterion = classes > 0 ? Criterion::gini : Criterion::squared_error;
    if (limit == Needs::usual) return;
    any_missing = false;
    rules.min_samples_leaf = 1;
    row_weights = nullptr;
  }

  KOKKOS_FUNCTION int columns() const { return static_cast<int>(features.columns); }
  KOKKOS_FUNCTION int feature_at(Task const& node, int place) const {
    return shuffled(node.key, place, columns());
  }

  /// Whether all sums are counts of draws, which need no scale.
  KOKKOS_FUNCTION bool counts() const { return classes > 0 && row_weights == nullptr; }

  KOKKOS_FUNCTION Sample* samples_of(Task const& node, int depth) const {
    return (depth % 2 == 0 ? samples[0] : samples[1]) + node.begin;
  }

  /// A node's slots are unused until it is split, so its search may use them as temporary memory. A
  /// slot is 3 words, which makes 6 words for each sample, less 3.
  KOKKOS_FUNCTION std::uint64_t* free_words_of(Task const& node) const {
    return reinterpret_cast<std::uint64_t*>(slots + node.slot);
  }

  /// Stores a Slot, or the Task of a queued subtree, and marks the slot as used. It copies bytes
  /// because the same memory holds either type.
  template <class T>
  KOKKOS_FUNCTION void put(std::uint32_t slot, T const& content) const {
    static_assert(sizeof(T) == sizeof(Slot));
    memcpy(reinterpret_cast<T*>(slots + slot), &content, sizeof content);
    numbers[slot] = 0;
  }

  KOKKOS_FUNCTION bool is_put(Task const& node) const { return numbers[node.slot] != unused_slot; }

  KOKKOS_FUNCTION Task waiting_in(std::uint32_t slot) const {
    return reinterpret_bits<Task>(slots[slot]);
  }

  KOKKOS_FUNCTION void put_leaf(Task const& node, int entries, double weight,
                                bool mixed = false) const {
    put(node.slot, Slot{weight, 0, -entries, node.begin, mixed});
  }

  /// In regression, the code is the row that the leaf has drawn.
  KOKKOS_FUNCTION void put_entry(Task const& node, int place, std::uint32_t code,
                                 double value) const {
    KOKKOS_ASSERT(static_cast<std::uint32_t>(place) < node.size);
    samples_of(node, 0)[place] = {code, 0, value};
  }

  KOKKOS_FUNCTION double gain_of(NodeSums const& sums, Scale const& scale,
                                 Choice const& choice) const {
    double gain = max(0.0, choice.score - sums.purity(scoring));
    if (!counts()) gain /= scale.weight_scale;
    if (scoring.regression()) gain *= square(target_shrink / scale.shrink / scale.target_scale);
    return gain;
  }

  KOKKOS_FUNCTION bool accepts(NodeSums const& sums, Scale const& scale,
                               Choice const& choice) const {
    return choice.found() &&
           (rules.min_gain == 0 || gain_of(sums, scale, choice) >= rules.min_gain);
  }

  /// Makes the node a split. Without missing values in it, later ones follow the larger child.
  KOKKOS_FUNCTION Children put_split(Task const& node, double gain,
                                     AppliedSplit const& applied) const {
    KOKKOS_ASSERT(0 < applied.left_size && applied.left_size < node.size);
    std::uint32_t const left_size = applied.left_size, right_slot = node.slot + 2 * left_size;
    put(node.slot, Slot{applied.threshold, gain, applied.feature, right_slot,
                        applied.has_missing ? applied.missing_left : 2 * left_size > node.size});
    auto const keys = child_keys(node.key);
    return {{keys.low, node.begin, left_size, node.slot + 1, node.depth + 1},
            {keys.high, node.begin + left_size, node.size - left_size, right_slot, node.depth + 1}};
  }
};

/// The work queues. Large nodes wait for the next level, and small ones for the end of the batch.
/// Large nodes of up to `postponed_rows` rows wait until no larger ones are left.
struct Queues {
  enum Count { of_large, of_small, of_postponed };

  Task *large, *postponed;
  std::uint32_t* small;  // the slots that hold them
  int* counts;
  std::uint32_t postponed_rows = 0;
  std::uint32_t small_rows = exact_node_rows;

  KOKKOS_FUNCTION void add(Growth const& growth, Task const& node) const {
    if (node.size > small_rows) {
      bool const later = node.size <= postponed_rows;
      Task* const queue = later ? postponed : large;
      queue[Kokkos::atomic_fetch_add(&counts[later ? of_postponed : of_large], 1)] = node;
    } else {
      growth.put(node.slot, node);
      small[Kokkos::atomic_fetch_add(&counts[of_small], 1)] = node.slot;
    }
  }
};

/// A large node keeps a sum for each class, and the place of that sum.
inline constexpr Index bytes_per_class = sizeof(double) + sizeof(std::int32_t);

/// What split_large_nodes takes from the workspace for each node that it splits at once.
template <class E>
constexpr Index bytes_of_class_tables(Index classes) {
  return is_gpu<E> && classes > 256 ? bytes_per_class * round_up(classes, 2) : 0;
}

/// Who splits a large node. The nodes go through these in turn, as they shrink.
enum class Splitters { many_teams, wide_team, narrow_team };

/// Large nodes that are split together.
struct Level {
  Task const* tasks;
  Index size;
  Splitters by;
  std::uint64_t* spare;  // for the feature-parallel search
  Index spare_words;
};

/// Many teams share the nodes of more rows than this, in a batch of that many trees.
template <class E>
Index rows_for_sharing(E const& exec, Growth const& growth, Index trees);

/// Narrow teams take the nodes of up to this many rows.
template <class E>
Index rows_for_narrow_teams(Growth const& growth);

/// These three split a level, and queue the descendants that are left.
template <class E>
void split_shared_nodes(E const& exec, Workspace& workspace, Growth const& growth,
                        Level const& level, Queues const& next);

template <class E>
void split_large_nodes(E const& exec, Workspace& workspace, Growth const& growth,
                       Level const& level, Index at_once, Queues const& next);

template <class E>
void split_vector_nodes(E const& exec, Growth const& growth, Level const& level,
                        Queues const& next);

/// Weighs the samples of a lone tree so that its classes weigh the same, and all of them `total`.
template <class E>
void balance_samples(E const& exec, Workspace& workspace, Growth const& growth,
                     std::uint32_t const* size, double total, double* row_weights);

/// Draws the samples of that many trees from the number `first`, and queues their roots. `sizes`
/// gets each tree's number of samples.
template <class E>
void draw_samples(E const& exec, Workspace& workspace, Growth const& growth,
                  Training const& training, std::uint64_t seed, Index first, Index trees,
                  std::uint32_t* sizes, Queues const& queues);

/// Grows the whole subtrees of the small nodes that wait in n slots.
template <class E>
void grow_subtrees(E const& exec, Growth const& growth, std::uint32_t const* slots, Index n);

/// What collect_trees takes from the workspace for each tree.
template <class E>
constexpr Index bytes_of_collecting(Index samples, Index columns, Index outputs, bool notes) {
  constexpr Index gain = sizeof(Index), sizes = 128, padding = 128;
  // A GPU stages the tree's arrays, which have at most two nodes and one entry for each sample.
  Index const node = 3 * sizeof(std::int32_t) + (notes ? 2 : 1) * sizeof(double) + 1;
  Index const entry = sizeof(std::int32_t) + sizeof(float) + 2 * sizeof(double) * outputs;
  return gain * columns + sizes +
         (is_gpu<E> ? (2 * node + entry) * samples + samples / 16 + padding : 0);
}

struct GrownTree {
  DecisionTree tree;
  std::vector<double> notes;  // for each node, if asked for: a split's gain, or a leaf's weight
};

/// Closes the gaps between the slots. Tree i has sizes[i] samples. A split by a set still has the
/// place of that as its threshold.
template <class E>
std::vector<GrownTree> collect_trees(E const& exec, Workspace& workspace, Growth const& growth,
                                     std::uint32_t const* sizes, Index trees, bool with_notes);

/// Gives the trees their sets. `levels` is as count_levels gives it.
template <class E>
void collect_sets(E const& exec, Categories const& categories, std::vector<int> const& levels,
                  std::vector<GrownTree>& trees);

}  // namespace kernos::detail::forest

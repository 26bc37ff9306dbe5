#pragma once

// Adds up the leaves that rows have reached. One thread has a row, and adds its leaves in tree
// order, so that every way of finding them gives the same bits.

#include <cmath>

#include "core/arch/simd.hpp"
#include "forest/votes.hpp"

namespace kernos::detail::forest {

/// A leaf's value, or one class's share of it.
struct Entry {
  Index place;
  double value;
  int tag;
};

/// A general tally also takes several outputs, and can list the leaves' entries.
template <bool General>
struct Tally {
  ForestArrays forest;
  Votes out;

  KOKKOS_FORCEINLINE_FUNCTION bool lists_entries() const {
    return General && out.entries != nullptr;
  }

  KOKKOS_FORCEINLINE_FUNCTION void clear(Index begin, Index end) const {
    if (lists_entries()) return;
    for (Index i = begin * forest.outputs; i < end * forest.outputs; ++i) {
      out.means[i] = 0;
      if (out.spread != nullptr) out.spread[i] = 0;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION bool in_bag(Index tree, Index row) const {
    return out.drawn != nullptr && (out.drawn[tree * out.words + row / 32] >> row % 32 & 1) != 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Entry entry_at(Index place) const {
    if (General && forest.regression) {
      for (Index c = 0; c < min<Index>(forest.outputs, 64) && !lists_entries(); c += 8)
        prefetch(forest.entry_values + place * forest.outputs + c);
      return {place, 0, last_entry};
    }
    int const tag = forest.regression ? last_entry : forest.entry_tags[place];
    return {place, (tag & only_entry) != 0 ? 1 : forest.entry_values[place], tag};
  }

  /// Adds a tree's n numbers to the sums from `first` on.
  KOKKOS_FORCEINLINE_FUNCTION void add_numbers(Index tree, Index first, double const* values,
                                               Index n) const {
    double* const sums = out.means + first;
    // Welford's update, since the targets may lie far from 0.
    for (Index c = 0; out.spread != nullptr && tree > 0 && c < n; ++c) {
      auto const before = static_cast<double>(tree);
      out.spread[first + c] += square(values[c] - sums[c] / before) * (before / (before + 1));
    }
    for (Index c = 0; c < n; ++c) sums[c] += values[c];
  }

  /// Adds a leaf, given by its first entry, to the row's sums.
  KOKKOS_FORCEINLINE_FUNCTION void add_leaf(Index tree, Index row, Entry entry) const {
    if (lists_entries()) {
      out.entries[row * forest.trees + tree] = entry.place;
      return;
    }
    if (out.leaves != nullptr)
      out.leaves[row * forest.trees + tree] = forest.entry_nodes[entry.place];
    if (forest.regression) {
      Index const n = General ? forest.outputs : 1;
      return add_numbers(tree, row * n,
                         General ? forest.entry_values + entry.place * n : &entry.value, n);
    }
    for (;; entry = entry_at(entry.place + 1)) {
      Index const place = row * forest.outputs + (entry.tag >> 2);
      out.means[place] += entry.value;
      if (out.spread != nullptr) out.spread[place] += square(entry.value);
      if ((entry.tag & last_entry) != 0) return;
    }
  }

  /// Adds the leaves with these links to `count` rows from `first` on, which are at most Most.
  template <int Most>
  KOKKOS_FORCEINLINE_FUNCTION void add_leaves(Index tree, ForestRoot const& root, Index first,
                                              int count, std::int32_t const* links) const {
    if (Most > 1 && !lists_entries() && out.spread == nullptr && out.leaves == nullptr &&
        out.drawn == nullptr)
      return add_means<Most>(root.first_entry, out.means + first * forest.outputs, count, links);
    // All are read before any is added, so that their cache misses overlap.
    Entry reached[Most];
    for (int i = 0; i < count; ++i) reached[i] = entry_at(root.first_entry + ~min(links[i], -1));
    for (int i = 0; i < count; ++i) {
      if (!in_bag(tree, first + i)) add_leaf(tree, first + i, reached[i]);
    }
  }

  /// The same in short loops, for a CPU that is asked for nothing but the means.
  template <int Most>
  KERNOS_STEP void add_means(Index first_entry, double* sums, int count,
                             std::int32_t const* links) const {
    Index const width = forest.outputs;
    if (forest.regression) {
      constexpr int pack = 4;
      double const* const values = forest.entry_values + first_entry * width;
      for (int i = 0; General && i < count; ++i) {
        for (Index c = 0; c < min<Index>(width, 64); c += 8)
          prefetch(values + ~links[i] * width + c);
      }
      Index const in_packs = width / pack * pack;
      for (int i = 0; in_packs > 0 && i < count; ++i) {
        for (Index c = 0; c < in_packs; ++c) sums[i * width + c] += values[~links[i] * width + c];
      }
      for (Index c = in_packs; c < width; ++c) {
        for (int i = 0; i < count; ++i) sums[i * width + c] += values[~links[i] * width + c];
      }
      return;
    }
    // Each round adds one entry of every leaf that has more, so that no branch depends on a leaf.
    std::int32_t const* const tags = forest.entry_tags + first_entry;
    double const one = 1;
    int rows[Most], entries[Most];
    for (int i = 0; i < count; ++i) {
      rows[i] = i;
      entries[i] = ~links[i];
    }
    int own_tags[Most];
    while (count > 0) {
      int left = 0;
      for (int i = 0; i < count; ++i) own_tags[i] = tags[entries[i]];
      for (int i = 0; i < count; ++i) {
        int const row = rows[i], entry = entries[i], tag = own_tags[i];
        double const* const shares[] = {forest.entry_values + first_entry + entry, &one};
        sums[row * width + (tag >> 2)] += *shares[(tag & only_entry) != 0];
        rows[left] = row;
        entries[left] = entry + 1;
        left += (tag & last_entry) == 0;
      }
      count = left;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish(Index row) const {
    if (lists_entries()) return;
    Index voters = forest.trees;
    for (Index tree = 0; out.drawn != nullptr && tree < forest.trees; ++tree)
      voters -= in_bag(tree, row);
    auto const n = static_cast<double>(voters);
    double* const means = out.means + row * forest.outputs;
    for (Index c = 0; voters > 0 && c < forest.outputs; ++c) means[c] /= n;
    for (Index c = 0; voters == 0 && c < forest.outputs; ++c) means[c] = not_a_number;
    for (Index c = 0; out.spread != nullptr && c < forest.outputs; ++c) {
      double& spread = out.spread[row * forest.outputs + c];
      double const offset = forest.regression ? 0 : square(means[c]);
      spread = std::sqrt(max(0.0, spread / n - offset));
    }
    if (out.classes == nullptr) return;
    Index best = 0;
    for (Index c = 1; c < forest.outputs; ++c) best += (c - best) & -Index{means[c] > means[best]};
    out.classes[row] = forest.classes[best];
  }
};

}  // namespace kernos::detail::forest

#pragma once

#include "core/heap.hpp"
#include "forest/histogram_search.hpp"

namespace kernos::detail::forest {

/// One thread sorts a large node by one feature and sweeps it. This serves the rare nodes that the
/// bins cannot part, and those with more classes than a histogram has room for.
template <class E>
struct SortedSearch {
  Growth<E> const& growth;
  LargeNode const& node;
  Sample* sorted;      // room for the node's samples
  std::int32_t* left;  // room for its classes
  bool binned;

  /// A bin or a value; infinite if missing.
  KOKKOS_FUNCTION double key(Sample const& sample, int feature) const {
    double const value = growth.features(sample.row, feature);
    if (is_nan(value)) return infinity;
    return binned ? growth.bins.of(sample.row * growth.features.columns + feature) : value;
  }

  KOKKOS_FUNCTION Choice operator()(int place, int /*end*/) const {
    int const feature = feature_at(node.task.key, place, static_cast<int>(growth.features.columns));
    int const n = node.classes.rows;
    Choice choice;
    int i = 1;
    while (i < n && key(node.samples[i], feature) == key(node.samples[0], feature)) ++i;
    if (i == n) return choice;

    choice.first_varying = place;
    for (i = 0; i < n; ++i) sorted[i] = node.samples[i];
    heap_sort(sorted, n,
              [&](Sample const& a, Sample const& b) { return key(a, feature) < key(b, feature); });
    int const present =
        partition_index(0, n, [&](int j) { return key(sorted[j], feature) < infinity; });
    sweep(choice, place, feature, present, false);
    if (present < n) sweep(choice, place, feature, present, true);
    return choice;
  }

  KOKKOS_FUNCTION void sweep(Choice& choice, int place, int feature, int present,
                             bool missing_left) const {
    int const n = node.classes.rows, missing = missing_left ? n - present : 0;
    auto const move_left = [&](Sample const& sample) {
      left[node.local_code[sample.code]] += sample.weight;
    };
    for (int c = 0; c < node.classes.count; ++c) left[c] = 0;
    for (int i = n - missing; i < n; ++i) move_left(sorted[i]);
    for (int i = 0; i < present; ++i) {
      move_left(sorted[i]);
      int const rows = missing + i + 1;
      if (lesser(rows, n - rows) < growth.rules.min_samples_leaf ||
          key(sorted[i], feature) == key(sorted[i + 1], feature))
        continue;
      choice = Choice::join(choice, {score(), key(sorted[i], feature), place, missing_left});
    }
  }

  KOKKOS_FUNCTION double score() const {
    double const* const terms = growth.entropy_terms.data();
    Side<1> lower, upper;
    for (int c = 0; c < node.classes.count; ++c) {
      lower.add(left[c], terms);
      upper.add(node.classes.weights[c] - left[c], terms);
    }
    return lower.purity(terms) + upper.purity(terms);
  }
};

}  // namespace kernos::detail::forest

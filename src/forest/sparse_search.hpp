#pragma once

// The sorted sweep of sorted_search.hpp for a sparse table, on a CPU. A column's entries are sorted
// already, so the node's own are picked from them. Its other rows are zero, and move to the left
// together, with the sums that the entries leave over.
//
// One thread grows the whole tree. It partitions the samples in place, moving only the side without
// the zeros, and so always knows where each row's sample is.

#include "forest/large_node.hpp"

namespace kernos::detail::forest {

/// What a thread keeps while it grows a tree.
struct SparseScratch {
  static constexpr std::uint32_t not_drawn = ~0U;

  std::uint32_t* sample_of_row = nullptr;  // its place among the batch's samples
  std::uint32_t* places = nullptr;         // of the node's entries in one column
  std::uint32_t* marks = nullptr;  // for each column, the slot of the last node seen to have it
  double* left = nullptr;          // sums

  KOKKOS_FUNCTION static Index sums(Growth const& growth) {
    return max(growth.classes, growth.vectors.width) + 2;
  }

  static std::size_t bytes(Growth const& growth) {
    if (!growth.sparse.given()) return 0;
    return scratch_bytes<std::uint32_t>(growth.features.rows + 1) +
           scratch_bytes<std::uint32_t>(growth.sparse.longest + 1) +
           scratch_bytes<std::uint32_t>(growth.columns()) + scratch_bytes<double>(sums(growth));
  }

  template <class E, int Threads>
  KOKKOS_FORCEINLINE_FUNCTION static SparseScratch of(Team<E, Threads>& team,
                                                      Growth const& growth) {
    if (is_gpu<E> || !growth.sparse.given()) return {};
    return {team.template scratch<std::uint32_t>(growth.features.rows + 1),
            team.template scratch<std::uint32_t>(growth.sparse.longest + 1),
            team.template scratch<std::uint32_t>(growth.columns()),
            team.template scratch<double>(sums(growth))};
  }

  KOKKOS_FUNCTION void begin_tree(Growth const& growth, LargeNode const& root) const {
    for (Index row = 0; row < growth.features.rows; ++row) sample_of_row[row] = not_drawn;
    for (int column = 0; column < growth.columns(); ++column) marks[column] = ~root.task.slot;
    for (std::uint32_t i = 0; i < root.task.size; ++i)
      sample_of_row[root.samples[i].row] = root.task.begin + i;
  }
};

template <class Node>
class SparseSearch {
 public:
  KOKKOS_FUNCTION SparseSearch(Growth const& growth, Node const& node, SparseScratch const& scratch)
      : growth_(growth), node_(node), scratch_(scratch) {}

  /// Its last_left is a place in the column. A node that its bins cannot split is searched by
  /// value.
  KERNOS_STEP Choice choose() const {
    if (node_.task.depth == 0) scratch_.begin_tree(growth_, node_);
    scratch_.sample_of_row[growth_.features.rows] =
        node_.task.begin;  // the zeros are in every node
    bool const marked = mark_columns();
    for (bool binned = growth_.sparse.bin != nullptr && node_.task.size > exact_node_rows;;
         binned = false) {
      Choice const choice = Node::with_sweep(growth_.scoring, [&](auto kind) {
        return search<typename decltype(kind)::type>(binned, marked);
      });
      if (choice.found() || !binned) return choice;
    }
  }

  KERNOS_STEP AppliedSplit apply(Choice const& choice) const {
    int const feature = growth_.feature_at(node_.task, choice.place);
    Column const column = listed(feature);
    std::uint32_t const* const places = scratch_.places;
    std::uint32_t const n = node_.task.size;
    std::uint32_t gap = 0;  // the first listed entry on the right
    while (places[gap] <= choice.last_left) ++gap;
    bool const zeros_right = column.pivot >= gap;
    std::uint32_t const moved = zeros_right ? gap : column.count - gap;
    for (std::uint32_t i = 0; i < moved; ++i)
      move_to(zeros_right ? i : n - 1 - i, column.row[places[zeros_right ? i : gap + i]]);

    std::uint32_t low = places[gap - 1], high = places[gap];
    if (!choice.by_value) {
      while (column.bin[low + 1] == column.bin[low]) ++low;
      while (column.bin[high - 1] == column.bin[high]) --high;
    }
    return {feature, threshold_between(column.value[low], column.value[high]), false, false,
            zeros_right ? moved : n - moved};
  }

 private:
  /// A column, of which `count` entries are listed. Entry `pivot` of the list stands for all the
  /// rows that the others leave: the zeros, or just itself if the node has none.
  struct Column {
    std::uint32_t const* row;
    double const* value;
    std::uint8_t const* bin;
    std::uint32_t count, pivot;
  };

  /// A small node has few of the columns, and marking those costs less than looking into others.
  KOKKOS_FORCEINLINE_FUNCTION bool mark_columns() const {
    SparseColumns const& sparse = growth_.sparse;
    Index const entries = sparse.row_begin[growth_.features.rows] / growth_.features.rows + 1;
    Index const expected = entries * node_.task.size;
    Index const looks = max<Index>(growth_.rules.max_features, growth_.columns() / expected);
    if (expected > min<Index>(growth_.columns(), 64 * looks)) return false;
    std::uint32_t* const marks = scratch_.marks;
    std::uint32_t const slot = node_.task.slot;
    for (std::uint32_t i = 0; i < node_.task.size; ++i) {
      Index const row = node_.samples[i].row;
      for (Index e = sparse.row_begin[row], end = sparse.row_begin[row + 1]; e < end; ++e)
        marks[sparse.column_in_row[e]] = slot;
    }
    return true;
  }

  /// Tries the features as choose_split does.
  template <class Sums>
  KOKKOS_FORCEINLINE_FUNCTION Choice search(bool binned, bool marked) const {
    constexpr int batch = 64;
    SparseColumns const& sparse = growth_.sparse;
    // Whatever separates two rows has the same score, so the first feature that does so wins.
    bool const pair = node_.task.size == 2 && growth_.vectors.signs == nullptr;
    int const wanted = pair ? 1 : growth_.rules.max_features;
    Choice choice;
    bool varied = false;
    for (int begin = 0; begin < (varied ? wanted : growth_.columns()); begin += batch) {
      int const size = min(batch, (varied ? wanted : growth_.columns()) - begin);
      int features[batch], present[batch], count = 0;
      shuffle_range<batch>(node_.task.key, begin, size, growth_.columns(), features);
      for (int g = 0; g < size; ++g) {
        present[count] = g;
        count += !marked || scratch_.marks[features[g]] == node_.task.slot;
      }
      for (int i = 0; i < count; ++i) {
        for (int line = 0; line < 3; ++line)
          prefetch(sparse.row + sparse.begin[features[present[i]]] + 16 * line);
      }
      for (int i = 0; i < count && (!varied || begin + present[i] < wanted); ++i)
        varied |= consider<Sums>(features[present[i]], begin + present[i], binned, choice);
    }
    return choice;
  }

  /// Lists the places of the node's entries, in rising order.
  KOKKOS_FORCEINLINE_FUNCTION Column listed(int feature) const {
    SparseColumns const& sparse = growth_.sparse;
    Index const begin = sparse.begin[feature];
    auto const size = static_cast<std::uint32_t>(sparse.begin[feature + 1] - begin);
    std::uint32_t const* const rows = sparse.row + begin;
    std::uint32_t* const places = scratch_.places;
    std::uint32_t const first = node_.task.begin, n = node_.task.size;
    std::uint32_t count = 0, pivot = 0;
    if (size > 32 * Index{n}) {
      count = look_up(feature, rows, size);
    } else {
      std::uint32_t const* const sample_of_row = scratch_.sample_of_row;
      for (std::uint32_t e = 0; e < size; ++e) {
        places[count] = e;
        count += sample_of_row[rows[e]] - first < n;
      }
    }
    while (pivot + 1 < count && rows[places[pivot]] != growth_.features.rows) ++pivot;
    if (count > n) {
      // No row is left for the zeros.
      for (std::uint32_t i = pivot; i < n; ++i) places[i] = places[i + 1];
      count = n;
      pivot = 0;
    }
    return {rows, sparse.value + begin, sparse.bin != nullptr ? sparse.bin + begin : nullptr, count,
            pivot};
  }

  /// The same from the rows, for a node that is small beside the column. Shell's sort, with Knuth's
  /// gaps, orders them.
  KERNOS_STEP std::uint32_t look_up(std::uint32_t feature, std::uint32_t const* rows,
                                    std::uint32_t size) const {
    SparseColumns const& sparse = growth_.sparse;
    std::uint32_t* const places = scratch_.places;
    std::uint32_t count = 0, gap = 1;
    if (std::uint32_t const zero = sparse.zero[feature];
        zero < size && rows[zero] == growth_.features.rows)
      places[count++] = zero;
    for (std::uint32_t i = 0; i < node_.task.size; ++i) {
      Index const row = node_.samples[i].row;
      Index const e = find_sorted(sparse.column_in_row, sparse.row_begin[row],
                                  sparse.row_begin[row + 1], feature);
      if (e >= 0) places[count++] = sparse.place_in_column[e];
    }
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
      for (std::uint32_t i = gap; i < count; ++i) {
        for (std::uint32_t j = i; j >= gap && places[j] < places[j - gap]; j -= gap)
          swap(places[j], places[j - gap]);
      }
    }
    return count;
  }

  /// Replaces the choice if the feature has a better split. Returns whether the feature varies.
  template <class Sums>
  KOKKOS_FORCEINLINE_FUNCTION bool consider(int feature, int place, bool binned,
                                            Choice& choice) const {
    Column const column = listed(feature);
    if (column.count < 2) return false;
    std::uint32_t const* const places = scratch_.places;
    std::uint32_t const n = node_.task.size, lowest = places[0], highest = places[column.count - 1];
    if (column.count == n && column.value[lowest] == column.value[highest]) return false;
    // A feature that lies within one bin is swept by value.
    bool const by_bin = binned && column.bin[lowest] != column.bin[highest];
    auto const min_rows = static_cast<std::uint32_t>(growth_.rules.min_samples_leaf);
    auto const sample_at = [&](std::uint32_t i) {
      return scratch_.sample_of_row[column.row[places[i]]] - node_.task.begin;
    };
    // Few gaps beat the best so far, so the values are read only for those.
    auto const try_gap = [&](Sums& sums, std::uint32_t i, std::uint32_t left_rows) {
      double const score = sums.score(feature);
      if (!(score > choice.score) || min(left_rows, n - left_rows) < min_rows) return;
      std::uint32_t const a = places[i - 1], b = places[i];
      if (by_bin ? column.bin[a] != column.bin[b] : column.value[a] != column.value[b])
        choice = {score, static_cast<double>(a), place, false, place, !by_bin};
    };

    double* const left = scratch_.left;
    if (column.pivot > 0) {
      for (int c = 0; c < node_.sums.count; ++c) left[c] = 0;
      Sums sums(growth_, node_, left);
      for (std::uint32_t i = 1; i <= column.pivot; ++i) {
        sums.move_left(sample_at(i - 1));
        try_gap(sums, i, i);
      }
    }
    if (column.pivot + 1 < column.count) {
      for (int c = 0; c < node_.sums.count; ++c) left[c] = -node_.sums.of[c];
      for (std::uint32_t i = column.pivot + 1; i < column.count; ++i)
        Sums::add(node_, Sums::item(node_, sample_at(i)), left);
      for (int c = 0; c < node_.sums.count; ++c) left[c] = 0 - left[c];
      Sums sums(growth_, node_, left);
      for (std::uint32_t i = column.pivot + 1;; ++i) {
        try_gap(sums, i, n - (column.count - i));
        if (i + 1 == column.count) break;
        sums.move_left(sample_at(i));
      }
    }
    return true;
  }

  /// Swaps a row's sample with the node's sample i.
  KOKKOS_FORCEINLINE_FUNCTION void move_to(std::uint32_t i, std::uint32_t row) const {
    Sample* const samples = growth_.samples[0];
    std::uint32_t const from = scratch_.sample_of_row[row], to = node_.task.begin + i;
    swap(samples[from], samples[to]);
    scratch_.sample_of_row[samples[from].row] = from;
    scratch_.sample_of_row[row] = to;
  }

  Growth const& growth_;
  Node const& node_;
  SparseScratch const& scratch_;
};

}  // namespace kernos::detail::forest

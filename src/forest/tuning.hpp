#pragma once

// The sizes of teams, tiles and batches on each kind of processor.

#include "core/arch/simd.hpp"

namespace kernos::detail::forest {

template <class E>
struct Tuning {
  // A team draws this many pairs of a tree's rows. A CPU's draws them all, and needs no atomics.
  static constexpr int draw_threads = cpu_or_gpu<E>(1, 256);
  static constexpr int pairs_per_team = cpu_or_gpu<E>(1 << 30, 1 << 12);
  static constexpr int listed_rows = cpu_or_gpu<E>(1 << 16, 1 << 10);  // by one sub-group
  static constexpr int collected_slots = cpu_or_gpu<E>(std::numeric_limits<int>::max(), 1 << 10);

  static constexpr int checked_columns = cpu_or_gpu<E>(1 << 12, 32);  // of a row, by one thread
  static constexpr int edge_threads = cpu_or_gpu<E>(1, 128);
  static constexpr int binned_rows_per_thread = cpu_or_gpu<E>(128, 1);
  // Binary searches that run side by side, so that their latencies overlap.
  static constexpr int bin_searches_together = cpu_or_gpu<E>(8, 1);

  // Large nodes. A GPU gives a narrow team to those of up to `narrow_team_rows`, whose sorts would
  // leave most of a wide one idle.
  static constexpr int wide_team = cpu_or_gpu<E>(1, 256);
  static constexpr int narrow_team = cpu_or_gpu<E>(1, 64);
  static constexpr int narrow_team_rows = 1024;
  static constexpr int resident_threads = 768;        // on each of a GPU's multiprocessors
  static constexpr int narrow_team_bytes = 18 << 10;  // the largest histograms that suit one
  // Teams share a node in pieces of this many rows, if it has two or more.
  static constexpr int piece_rows = cpu_or_gpu<E>(1 << 14, 1 << 13);
  // A GPU's scratch memory holds the sums of this many classes, and a CPU's their histograms.
  static constexpr int most_shared_classes = cpu_or_gpu<E>(60, 256);
  static constexpr int counted_features_per_thread = cpu_or_gpu<E>(8, 1);
  // A team goes on with a child of up to this many rows, which are then in its cache.
  static constexpr int kept_rows = cpu_or_gpu<E>(1 << 14, 0);
  // Up to this, clearing and scanning a histogram costs no more than sorting the rows would.
  static constexpr int most_counters_per_row = cpu_or_gpu<E>(24, 256);
  static constexpr int partition_rows_per_thread = cpu_or_gpu<E>(1, 8);

  static constexpr int subtree_threads = cpu_or_gpu<E>(1, wave_size);
  // Splits that are scored at a time, as the registers allow.
  static constexpr int splits_together = cpu_or_gpu<E>(simd_width<double, E> >= 8 ? 4 : 2, 1);
  static constexpr int entropy_splits_together = cpu_or_gpu<E>(2, 1);

  // Rows that descend a tree side by side, so that their cache misses overlap.
  static constexpr int rows_together = cpu_or_gpu<E>(64, 1);
  // A CPU's cache holds a tree of this many splits, and beside it rows of this many bytes.
  static constexpr int cached_splits = 1 << 12, cached_bytes = 1 << 18;
  // The slots in which a sparse row notes its columns.
  static constexpr int column_slots = cpu_or_gpu<E>(1 << 14, 1 << 7);
  static constexpr int lists_together = cpu_or_gpu<E>(64, 1);  // of splits, that it follows in step
  // A GPU gives each row a team, if they are no more than this.
  static constexpr int most_rows_in_teams = 1 << 13;
  static constexpr int row_threads = 64;
};

}  // namespace kernos::detail::forest

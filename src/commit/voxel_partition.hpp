#pragma once

// Partitions the voxels among MPI ranks, and maps a rank's items to their global indices. This
// header includes no Kokkos.

#include "commit/metadata.hpp"
#include "core/ranks/ranks.hpp"

namespace kernos::detail::commit {

/// For each voxel of the grid, the rank that owns it, and whether any segment lies in it.
struct VoxelPartition {
  Ranks* ranks;
  std::vector<int> owner;
  std::vector<std::uint8_t> crossed;
};

/// Cuts a Morton curve into a range for each rank. `segments` has each voxel's count over all
/// ranks.
VoxelPartition partition_voxels(Ranks& ranks, DictionaryMetadata const& metadata,
                                Counts const& segments);

/// Gives every rank the streamlines of all, in rank order. Returns how many were kept before its
/// own.
std::int64_t allgather_metadata(Ranks& ranks, DictionaryMetadata& metadata);

/// The index of each of a rank's items in the global list, which is the list of a run on one rank.
struct GlobalIndices {
  Counts own;  // -1 for padding
  std::int64_t all = 0;

  /// Counts the next item of the whole list.
  void add(bool is_own) {
    if (is_own) own.push_back(all);
    ++all;
  }

  /// Gathers the ranks' values on rank 0, in global order, with `width` numbers an item.
  /// Collective.
  template <class T>
  std::vector<T> whole(Ranks& ranks, std::vector<T> values, std::int64_t width = 1) const {
    if (ranks.size() == 1) return values;
    Counts const places = ranks.gather(own);
    values = ranks.gather(std::move(values));
    std::vector<T> list(ranks.leads() ? all * width : 0);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0) std::copy_n(&values[i * width], width, &list[places[i] * width]);
    }
    return list;
  }
};

}  // namespace kernos::detail::commit

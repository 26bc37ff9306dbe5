#pragma once

// Dictionaries on disk: Kernos's HDF5 file, and COMMIT's folder.

#include <functional>

#include "commit/metadata.hpp"
#include "io/hdf5/hdf5.hpp"

namespace kernos::io {

using detail::commit::DictionaryMetadata;
using detail::commit::SegmentRefs;

struct StoredSegments {
  Array streamline, voxel, direction, length;

  SegmentRefs refs() const {
    return {streamline.ref(), voxel.ref(), direction.ref(), length.ref()};
  }
};

struct StoredDictionary {
  Path name;
  DictionaryMetadata metadata;  // COMMIT's folder has no directions
  int ndirs = 0;
  bool placed = true;      // the grid's affine can be trusted
  bool clustered = false;  // the streamlines are those of a clustered tractogram in the folder
  std::function<StoredSegments(detail::Share)> read_unchecked_segments;

  StoredSegments read_segments(detail::Share share = {}) const;
};

/// Reads and checks all but the segments, from a folder or from "FILE.h5[:/group]".
StoredDictionary read_dictionary(std::string const& name);

/// As read_dictionary, without its checks.
StoredDictionary read_commit_folder(Path const& folder);

/// The files of COMMIT's dictionary in a folder, in the order of their names.
std::vector<Path> commit_folder_files(Path const& folder);

/// Writes Kernos's format, with room for the segments.
void lay_out_dictionary(Hdf5 const& group, DictionaryMetadata const& metadata,
                        std::int64_t segments);

/// In the order of SegmentRefs.
inline constexpr std::array segment_datasets{"segments/streamline", "segments/voxel",
                                             "segments/direction", "segments/length"};

}  // namespace kernos::io

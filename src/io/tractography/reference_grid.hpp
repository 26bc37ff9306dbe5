#pragma once

#include "io/image/nifti.hpp"

namespace kernos::io {

/// The grid that every input must lie on, and the file that it came from.
struct Reference {
  std::string name;
  ImageGrid grid;

  /// Throws, with both grids, unless they agree. Without `placed`, the affine does not count.
  void require_same(Path const& file, ImageGrid const& other, bool placed = true) const;
  /// Checks an image's header alone, and returns its volumes.
  std::int64_t volumes_of(std::string const& file) const;
  /// Float32 [z, y, x]; empty if no file is named.
  Array read_volume(std::string const& file) const;
};

}  // namespace kernos::io

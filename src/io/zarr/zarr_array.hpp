#pragma once

// The arrays and groups of Zarr 2 and 3, in a folder.

#include <nlohmann/json.hpp>

#include "io/cf/cf.hpp"

namespace kernos::io::zarr {

using Json = nlohmann::json;

struct Node {
  /// Nothing if the folder is neither an array nor a group.
  static std::optional<Node> open(Path const& folder);

  Path folder;
  int version;
  Json metadata;  // null for a group
  Json attributes;

  bool is_array() const { return !metadata.is_null(); }
};

/// An array's dimensions have no names unless xarray or Zarr 3 gave them some. Throws a FileError
/// for metadata that is damaged; an unknown codec is refused when the array is read.
cf::Member member_of(Node const& array);

}  // namespace kernos::io::zarr

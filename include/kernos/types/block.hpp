#pragma once

#include <cstdint>
#include <vector>

namespace kernos {

/// A box of a 2D or 3D grid, without ghost cells. Both lists have an entry for each axis.
struct Block {
  std::vector<std::int64_t> offset;  ///< The place of its first cell in the grid.
  std::vector<std::int64_t> shape;   ///< Its extent along each axis.
};

}  // namespace kernos

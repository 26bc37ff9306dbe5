#pragma once

#include <memory>

#include <kernos/types/block.hpp>
#include <kernos/types/image_grid.hpp>

#include "core/ranks/ranks.hpp"

namespace kernos::detail {

/// How a 2D or 3D grid is cut into blocks, which every rank knows for all ranks. Blocks are
/// numbered in rank order. A rank that gives none gets an empty one, so that it takes every step
/// with the others.
class BlockLayout {
 public:
  /// In the caller's axes. A 2D grid has one cell along the third.
  using Corner = std::array<std::int64_t, 3>;

  struct Box {
    Corner begin{}, end{1, 1, 1};
    std::int64_t rank = 0;

    std::int64_t extent(int axis) const { return end[axis] - begin[axis]; }
    std::int64_t cells() const { return extent(0) * extent(1) * extent(2); }
  };

  /// A block that touches another once it is moved by `turns` times the grid's shape.
  struct Neighbour {
    std::int64_t block;
    std::array<int, 3> turns;
  };

  /// Throws a DataError unless the blocks of all ranks cover each cell once. Collective.
  BlockLayout(Ranks& ranks, Shape shape, std::vector<Block> const& own);

  /// The ranks' parts, of these shapes, follow each other along axis 0. Each is cut into that many
  /// slabs. Collective.
  static std::shared_ptr<BlockLayout const> of_slabs(Ranks& ranks, Shape const& own,
                                                     std::int64_t slabs = 1);

  Ranks& ranks() const { return ranks_; }
  Shape const& shape() const { return shape_; }
  Box const& box(std::int64_t block) const { return boxes_[block]; }
  Shape shape_of(std::int64_t block) const;
  /// The numbers of this rank's blocks.
  Interval own() const { return own_; }
  /// How many of them it has given, which is 0 if it has only the empty one.
  std::int64_t given() const { return given_; }
  /// The first of the blocks with the most cells.
  std::int64_t largest() const { return largest_; }
  /// Whether any rank has more than one block.
  bool has_several_on_a_rank() const { return std::ssize(boxes_) > ranks_.size(); }

  /// The blocks that share a cell with the box.
  std::vector<std::int64_t> meeting(Box const& around) const;
  /// The blocks that touch this one by a face, an edge or a corner. Round a periodic axis, that may
  /// be the block itself.
  std::vector<Neighbour> neighbours_of(std::int64_t block, AxisFlags const& periodic) const;

  /// One array for each of this rank's blocks, the empty one included. Throws a DataError unless
  /// the given ones have their blocks' shapes.
  std::vector<ArrayRef> arrays(char const* call, char const* name,
                               std::span<ArrayRef const> given) const;
  /// The same, where all ranks' arrays must have one type, which the empty block's then has too.
  /// Collective.
  std::vector<ArrayRef> arrays_of_one_type(char const* call, char const* name,
                                           std::span<ArrayRef const> given) const;

 private:
  void require_cover() const;

  Ranks& ranks_;
  Shape shape_;
  std::vector<Box> boxes_;
  Interval own_;
  std::int64_t given_, largest_ = 0, thickest_ = 0;
  std::vector<std::int64_t> by_first_plane_;  // without the empty blocks
};

/// Some rows of a table.
inline ArrayRef rows_of(ArrayRef table, std::int64_t first, std::int64_t rows) {
  table.data = static_cast<std::byte*>(table.data) +
               first * table.stride[0] * static_cast<std::int64_t>(size_of(table.type));
  table.extent[0] = rows;
  return table;
}

}  // namespace kernos::detail

// Each rank checks its own blocks against all the others. If none overlap and all lie in the grid,
// they cover it exactly when their cells add up to the grid's.

#include "label/blocks/layout.hpp"

#include <algorithm>

#include "core/ranks/agree.hpp"

namespace kernos::detail {
namespace {

constexpr char const* decomposition = "kernos::mpi::Decomposition";

using Box = BlockLayout::Box;

std::string describe(Shape const& offset, Shape const& shape) {
  return concat("the block of ", to_string(shape), " at (", to_string(Value(offset)), ")");
}

Box box_of(Block const& block, Shape const& grid, int rank) {
  require<DataError>(block.offset.size() == grid.size() && block.shape.size() == grid.size(),
                     decomposition, ": a block has ", block.offset.size(), " offsets and ",
                     block.shape.size(), " extents; expected ", grid.size(), " of each");
  Box box{.rank = rank};
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    std::int64_t const begin = block.offset[axis], extent = block.shape[axis];
    if (begin < 0 || extent < 0 || extent > grid[axis] - begin) {
      throw DataError(concat(decomposition, ": ", describe(block.offset, block.shape),
                             " does not lie in the grid of ", to_string(grid),
                             "; count its offset from 0, and leave out its ghost cells"));
    }
    box.begin[axis] = begin;
    box.end[axis] = begin + extent;
  }
  return box;
}

bool share_a_cell(Box const& a, Box const& b) {
  for (int axis = 0; axis < 3; ++axis) {
    if (a.end[axis] <= b.begin[axis] || b.end[axis] <= a.begin[axis]) return false;
  }
  return true;
}

}  // namespace

BlockLayout::BlockLayout(Ranks& ranks, Shape shape, std::vector<Block> const& own)
    : ranks_(ranks), shape_(std::move(shape)), given_(std::ssize(own)) {
  require_agreement(ranks, decomposition, {"the grid is " + to_string(shape_)});
  require<DataError>((shape_.size() == 2 || shape_.size() == 3) && std::ranges::min(shape_) >= 0 &&
                         product(shape_) < std::int64_t{1} << 62,
                     decomposition, ": the grid is ", to_string(shape_),
                     "; expected 2 or 3 axes, and fewer than 2^62 cells");
  for (Block const& block : own) boxes_.push_back(box_of(block, shape_, ranks.rank()));
  Shape const zeros(shape_.size());
  if (own.empty()) boxes_.push_back(box_of({zeros, zeros}, shape_, ranks.rank()));
  boxes_ = ranks.allgatherv(std::move(boxes_));

  auto const mine = std::ranges::equal_range(boxes_, ranks.rank(), {}, &Box::rank);
  own_ = {mine.begin() - boxes_.begin(), mine.end() - boxes_.begin()};
  for (std::int64_t block = 0; block < std::ssize(boxes_); ++block) {
    if (box(block).cells() == 0) continue;
    by_first_plane_.push_back(block);
    thickest_ = std::max(thickest_, box(block).extent(0));
    if (box(block).cells() > box(largest_).cells()) largest_ = block;
  }
  std::ranges::stable_sort(by_first_plane_, {}, [&](auto block) { return box(block).begin[0]; });
  ranks.together([&] { require_cover(); });
}

void BlockLayout::require_cover() const {
  auto const named = [&](std::int64_t block) {
    auto const& begin = box(block).begin;
    return concat(describe({begin.begin(), begin.begin() + shape_.size()}, shape_of(block)),
                  " on rank ", box(block).rank);
  };
  for (std::int64_t block = own_.begin; block < own_.end; ++block) {
    if (box(block).cells() == 0) continue;
    for (std::int64_t const other : meeting(box(block))) {
      if (other != block) {
        throw DataError(concat(decomposition, ": ", named(block), " overlaps ", named(other),
                               "; give them without their ghost cells"));
      }
    }
  }
  ranks_.check();
  std::int64_t covered = 0;
  for (Box const& one : boxes_) covered += one.cells();
  require<DataError>(covered == product(shape_), decomposition, ": the blocks leave a gap of ",
                     product(shape_) - covered, " cells in the grid of ", to_string(shape_));
}

std::shared_ptr<BlockLayout const> BlockLayout::of_slabs(Ranks& ranks, Shape const& own,
                                                         std::int64_t slabs) {
  constexpr char const* label = "kernos::label";
  require<DataError>(own.size() == 2 || own.size() == 3, label, ": image is ", to_string(own),
                     "; expected 2 or 3 axes");
  require<DataError>(
      product(ranks.cartesian_shape(), 1) == 1, label, ": the communicator is a Cartesian grid of ",
      to_string(ranks.cartesian_shape()),
      " ranks, but slabs are cut along axis 0 alone; give each rank's block with its "
      "offset, in a decomposition");
  Shape whole = own;
  ranks.broadcast(whole);
  whole[0] = own[0];
  require<DataError>(whole == own, label, ": image is ", to_string(own), "; expected ",
                     to_string(whole), ", since only axis 0 may differ from rank 0's");
  Counts planes = ranks.allgather(own[0]);
  whole[0] = sum_of_counts(planes);
  planes.resize(ranks.rank());
  std::vector<Block> blocks(slabs, {Shape(own.size()), own});
  for (std::int64_t slab = 0, before = sum_of_counts(planes); slab < slabs; ++slab) {
    Interval const part = Share{slab, slabs}.of(own[0]);
    blocks[slab].offset[0] = before + part.begin;
    blocks[slab].shape[0] = part.size();
  }
  return std::make_shared<BlockLayout const>(ranks, whole, blocks);
}

Shape BlockLayout::shape_of(std::int64_t block) const {
  Shape shape(shape_.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = box(block).extent(axis);
  return shape;
}

std::vector<std::int64_t> BlockLayout::meeting(Box const& around) const {
  auto const first_plane = [&](std::int64_t block) { return box(block).begin[0]; };
  std::vector<std::int64_t> found;
  for (auto at =
           std::ranges::upper_bound(by_first_plane_, around.begin[0] - thickest_, {}, first_plane);
       at != by_first_plane_.end() && first_plane(*at) < around.end[0]; ++at) {
    if (share_a_cell(around, box(*at))) found.push_back(*at);
  }
  return found;
}

auto BlockLayout::neighbours_of(std::int64_t block, AxisFlags const& periodic) const
    -> std::vector<Neighbour> {
  std::vector<Neighbour> neighbours;
  constexpr int moves = 27, in_place = 13;
  for (int move = 0; move < moves && box(block).cells() > 0; ++move) {
    std::array const turns{move / 9 - 1, move / 3 % 3 - 1, move % 3 - 1};
    Box around = box(block);
    bool exists = true;
    for (int axis = 0; axis < 3; ++axis) {
      std::int64_t const period = axis < std::ssize(shape_) ? shape_[axis] : 1;
      around.begin[axis] -= turns[axis] * period + 1;
      around.end[axis] -= turns[axis] * period - 1;
      exists &= (turns[axis] == 0 || periodic[axis]) && around.end[axis] > 0 &&
                around.begin[axis] < period;
    }
    if (!exists) continue;
    for (std::int64_t const other : meeting(around)) {
      if (other != block || move != in_place) neighbours.push_back({other, turns});
    }
  }
  return neighbours;
}

std::vector<ArrayRef> BlockLayout::arrays(char const* call, char const* name,
                                          std::span<ArrayRef const> given) const {
  require<DataError>(std::ssize(given) == given_, call, ": ", name, " has ", given.size(),
                     " arrays; expected one for each of this rank's ", given_, " blocks");
  if (given.empty()) return {row_major_ref(nullptr, ScalarType::u64, shape_of(own_.begin))};
  for (std::int64_t i = 0; i < given_; ++i) {
    if (given[i].given()) require_shape(call, name, given[i], {shape_of(own_.begin + i)});
  }
  return {given.begin(), given.end()};
}

std::vector<ArrayRef> BlockLayout::arrays_of_one_type(char const* call, char const* name,
                                                      std::span<ArrayRef const> given) const {
  auto own = arrays(call, name, given);
  ScalarType type = own[0].type;
  ranks_.broadcast(&type, sizeof type, static_cast<int>(box(largest_).rank));
  if (given.empty()) own[0].type = type;
  for (ArrayRef const& array : own) {
    require<DataError>(array.type == type, call, ": ", name, " is ", to_string(array.type),
                       " in one block and ", to_string(type), " in another; expected one type");
  }
  return own;
}

}  // namespace kernos::detail

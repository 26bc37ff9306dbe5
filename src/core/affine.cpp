#include "core/affine.hpp"

#include "core/check.hpp"

namespace kernos::detail {
namespace {

std::string describe(ImageGrid const& grid, bool placed) {
  auto const [x, y, z] = grid.voxel_size;
  auto text = concat(to_string(Shape(grid.size.begin(), grid.size.end())), " voxels of ", x, " x ",
                     y, " x ", z, " mm");
  for (int i = 0; placed && i < 12; ++i)
    text += concat(i == 0       ? " with the affine ["
                   : i % 4 == 0 ? "; "
                                : " ",
                   grid.affine[i], i == 11 ? "]" : "");
  return text;
}

}  // namespace

std::string describe_difference(ImageGrid const& grid, std::string const& name,
                                ImageGrid const& expected, bool placed) {
  if (same_voxels(grid, expected) && (!placed || nearly_equal(grid.affine, expected.affine)))
    return "";
  return concat("has ", describe(grid, placed), "; expected the grid of ", name, ", ",
                describe(expected, placed));
}

}  // namespace kernos::detail

// nanoflann at its best, with the dimension known at compile time, for rows/interpolate.py.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <nanoflann.hpp>

namespace {

struct Cloud {
  double const* points;
  std::size_t count;

  std::size_t kdtree_get_point_count() const { return count; }
  double kdtree_get_pt(std::size_t i, std::size_t axis) const { return points[2 * i + axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

}  // namespace

/// Builds the tree, and gives each target's k-th squared distance.
extern "C" void search_2d(double const* points, std::size_t count, double const* targets,
                          std::size_t target_count, std::size_t k, double* last_dist2) {
  Cloud const cloud{points, count};
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Cloud>, Cloud, 2> const
      tree(2, cloud);
  std::vector<std::uint32_t> index(k);
  std::vector<double> dist2(k);
  for (std::size_t i = 0; i < target_count; ++i) {
    tree.knnSearch(targets + 2 * i, k, index.data(), dist2.data());
    last_dist2[i] = dist2.back();
  }
}

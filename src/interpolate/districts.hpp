#pragma once

// Space is cut into districts with about equally many sources. Every rank knows each district's
// box and count, and so which districts can hold the neighbours of a box of targets.

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

namespace kernos::detail::interpolation {

using Position = std::array<double, 3>;  // z is 0 in a plane

/// Split i has the children 2 i and 2 i + 1, from 1; a point below `at` goes to the first.
struct Split {
  double at = 0;
  std::int64_t axis = 0;
};

/// The splits for that many districts, a power of two.
std::vector<Split> split_space(std::vector<Position> sample, std::int64_t districts);

/// Of some points.
struct Spread {
  static constexpr double far = std::numeric_limits<double>::infinity();

  Position low{far, far, far}, high{-far, -far, -far};
  std::int64_t count = 0;  // of sources: no field has fewer here

  bool empty() const { return low[0] > high[0]; }
};

class Districts {
 public:
  Districts() = default;
  explicit Districts(std::vector<Spread> const& districts);

  /// The districts, rising, that hold the k nearest sources within the radius of any target in
  /// these boxes. With k = 0, all within the radius.
  std::vector<std::int32_t> in_reach(std::vector<Spread> const& targets, int k,
                                     double radius2) const;

 private:
  std::int64_t size() const { return std::ssize(nodes_) / 2; }
  double reach2(Spread const& targets, int k, double radius2) const;
  void mark(std::int64_t node, Spread const& targets, double reach2, std::vector<bool>& all) const;

  std::vector<Spread> nodes_;  // numbered as the splits, with the districts last
};

}  // namespace kernos::detail::interpolation

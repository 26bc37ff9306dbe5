#include "interpolate/districts.hpp"

#include <algorithm>
#include <queue>
#include <span>

namespace kernos::detail::interpolation {
namespace {

void include(Spread& spread, Position const& low, Position const& high) {
  for (int d = 0; d < 3; ++d) {
    spread.low[d] = std::min(spread.low[d], low[d]);
    spread.high[d] = std::max(spread.high[d], high[d]);
  }
}

void split_node(std::span<Position> points, std::size_t node, std::vector<Split>& splits) {
  if (node >= splits.size() || points.empty()) return;
  Spread box;
  for (Position const& point : points) include(box, point, point);
  int axis = 0;
  for (int d = 1; d < 3; ++d) {
    if (box.high[d] - box.low[d] > box.high[axis] - box.low[axis]) axis = d;
  }
  std::size_t const half = points.size() / 2;
  std::ranges::nth_element(points, points.begin() + half, {}, [&](auto& at) { return at[axis]; });
  splits[node] = {points[half][axis], axis};
  split_node(points.first(half), 2 * node, splits);
  split_node(points.subspan(half), 2 * node + 1, splits);
}

/// It rounds as a distance does, so the bounds below hold without a margin; see geometry.hpp.
template <class Gap>
double sum_of_squares(Gap const& along) {
  return (along(0) * along(0) + along(1) * along(1)) + along(2) * along(2);
}

double nearest2(Spread const& a, Spread const& b) {
  return sum_of_squares([&](int d) {
    return std::max({0.0, a.low[d] - b.high[d], b.low[d] - a.high[d]});
  });
}

double farthest2(Spread const& a, Spread const& b) {
  return sum_of_squares(
      [&](int d) { return std::max(a.high[d] - b.low[d], b.high[d] - a.low[d]); });
}

}  // namespace

std::vector<Split> split_space(std::vector<Position> sample, std::int64_t districts) {
  std::vector<Split> splits(districts);
  split_node(sample, 1, splits);
  return splits;
}

Districts::Districts(std::vector<Spread> const& districts) : nodes_(districts.size()) {
  nodes_.insert(nodes_.end(), districts.begin(), districts.end());
  for (std::size_t node = nodes_.size() - 1; node > 1; --node) {
    include(nodes_[node / 2], nodes_[node].low, nodes_[node].high);
    nodes_[node / 2].count += nodes_[node].count;
  }
}

/// Districts come off the queue by their farthest points, until they hold k sources.
double Districts::reach2(Spread const& targets, int k, double radius2) const {
  using Entry = std::pair<double, std::int64_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  auto const offer = [&](std::int64_t node) {
    if (nodes_[node].count > 0)
      queue.emplace((node < size() ? nearest2 : farthest2)(nodes_[node], targets), node);
  };
  if (k > 0) offer(1);
  for (std::int64_t found = 0; !queue.empty() && queue.top().first < radius2;) {
    auto const [distance2, node] = queue.top();
    queue.pop();
    if (node < size()) {
      offer(2 * node), offer(2 * node + 1);
    } else if ((found += nodes_[node].count) >= k) {
      return distance2;
    }
  }
  return radius2;
}

void Districts::mark(std::int64_t node, Spread const& targets, double reach2,
                     std::vector<bool>& all) const {
  if (all[node] || nodes_[node].empty() || nearest2(nodes_[node], targets) > reach2) return;
  if (node < size()) mark(2 * node, targets, reach2, all), mark(2 * node + 1, targets, reach2, all);
  all[node] = node >= size() || (all[2 * node] && all[2 * node + 1]);
}

std::vector<std::int32_t> Districts::in_reach(std::vector<Spread> const& targets, int k,
                                              double radius2) const {
  std::vector<bool> all(nodes_.size());  // of a node's districts are wanted
  for (Spread const& box : targets) {
    if (!box.empty()) mark(1, box, reach2(box, k, radius2), all);
  }
  std::vector<std::int32_t> wanted;
  for (std::int32_t district = 0; district < size(); ++district) {
    if (all[size() + district]) wanted.push_back(district);
  }
  return wanted;
}

}  // namespace kernos::detail::interpolation

#include "interpolate/grids.hpp"

#include <cmath>
#include <iomanip>

namespace kernos {

Grid covering_grid(std::vector<double> const& low, std::vector<double> const& high,
                   double resolution, double max_cells) {
  using detail::require;
  require<OptionError>(resolution > 0 && std::isfinite(resolution),
                       "kernos::covering_grid: resolution is ", resolution,
                       "; expected more than 0");
  require<DataError>(!low.empty() && low.size() == high.size(),
                     "kernos::covering_grid: the corners have ", low.size(), " and ", high.size(),
                     " coordinates");
  Grid grid;
  std::vector<double> size;
  for (std::size_t d = 0; d < low.size(); ++d) {
    require<DataError>(low[d] <= high[d],
                       "kernos::covering_grid: there are no points for the grid to cover");
    // A whole number of cells stays whole in spite of rounding.
    size.push_back(std::max(1.0, std::ceil((high[d] - low[d]) / resolution - 1e-6)));
    grid.origin.push_back(d == 1 ? high[d] : low[d]);
    grid.step.push_back(d == 1 ? -resolution : resolution);
  }
  detail::interpolate::require_modest(size, std::min(max_cells, 0x1p62));
  for (double const side : size) grid.size.push_back(static_cast<std::int64_t>(side));
  return grid;
}

namespace detail::interpolate {

void require_modest(std::vector<double> const& size, double max_cells) {
  double cells = 1;
  std::string sides;
  for (double const side : size) {
    cells *= side;
    sides += concat(sides.empty() ? "" : " x ", std::fixed, std::setprecision(0), side);
  }
  require<OptionError>(cells <= max_cells, "the grid would have ", sides, " cells, or ",
                       std::setprecision(3), cells, " in all and ", 8e-9 * cells,
                       " GB a field; check the units, or raise max_cells from ", max_cells);
}

Extent::Extent(Grid const& grid) {
  for (std::size_t d = 0; d < grid.size.size(); ++d) {
    double const end = grid.origin[d] + static_cast<double>(grid.size[d]) * grid.step[d];
    low.push_back(std::min(grid.origin[d], end));
    high.push_back(std::max(grid.origin[d], end));
  }
}

Extent::Extent(std::span<double const> points, int dims, Ranks& holders)
    : low(dims, unlimited), high(dims, -unlimited) {
  for (std::size_t at = 0; at < points.size(); at += dims) {
    if (!std::isfinite(points[at]) || !std::isfinite(points[at + 1]) ||
        !std::isfinite(points[at + dims - 1])) {
      ++dropped;
      continue;
    }
    for (int d = 0; d < dims; ++d) {
      low[d] = std::min(low[d], points[at + d]);
      high[d] = std::max(high[d], points[at + d]);
    }
  }
  holders.reduce(low.data(), dims, Reduction::min);
  holders.reduce(high.data(), dims, Reduction::max);
  dropped = holders.sum(dropped);
}

void Extent::wrap_longitudes(std::span<double const> points, Ranks& holders) {
  constexpr double much = 90;
  for (double const west : {-180, 0}) {
    if (!(high[0] - low[0] > 180)) return;
    double least = unlimited, most = -unlimited;
    for (std::size_t at = 0; at < points.size(); at += 2) {
      if (!std::isfinite(points[at] + points[at + 1])) continue;
      double const longitude = points[at] - 360 * std::floor((points[at] - west) / 360);
      least = std::min(least, longitude);
      most = std::max(most, longitude);
    }
    least = holders.min(least);
    most = holders.max(most);
    if (most - least > high[0] - low[0] - much) continue;
    low[0] = least;
    high[0] = most;
  }
}

void Extent::snap_to(double step) {
  for (double& edge : low) edge = step * std::floor(edge / step + 1e-9);
  for (double& edge : high) edge = step * std::ceil(edge / step - 1e-9);
}

bool Extent::looks_like_degrees() const {
  if (low[0] > high[0] || low[0] < -180 || high[0] > 360 || low[1] < -90 || high[1] > 90)
    return false;

  // Local coordinates in this range tend to lie round their origin.
  auto const is_remote = [&](int d) {
    return std::max(low[d], -high[d]) > std::max(1.0, (high[d] - low[d]) / 4);
  };
  return low.size() == 2 && (is_remote(0) || is_remote(1) || high[0] - low[0] > 300);
}

StripPlan::StripPlan(Shape whole, std::int64_t most, Share share)
    : whole_(std::move(whole)), share_(share) {
  constexpr std::int64_t tile_rows = 16;  // of the search
  auto const fair_share = [&](std::int64_t n) { return Share{0, share.count}.of(n).size(); };
  std::int64_t const largest = std::min(most, fair_share(product(whole_)));
  axis_ = whole_.size() == 3 && product(whole_, 1) > largest ? 1 : 0;
  layers_ = axis_ == 1 ? whole_[0] : 1;
  std::int64_t const unit = product(whole_, axis_ + 1);
  granule_ = largest >= tile_rows * unit ? tile_rows : 1;
  std::int64_t const step = std::max<std::int64_t>(1, most / unit / granule_) * granule_;
  // As many in a layer as leave no rank idle.
  rounds_ = fair_share(layers_ * ((whole_[axis_] + step - 1) / step));
  cuts_ = rounds_ * share.count / layers_;
}

Block StripPlan::strip(std::int64_t round) const {
  std::int64_t const number = round * share_.count + share_.index;
  auto const rows = number < layers_ * cuts_
                        ? Share{number % cuts_, cuts_}.of(whole_[axis_], granule_)
                        : Interval{};
  Block block{Shape(whole_.size()), whole_};
  block.start[0] = std::min(number / cuts_, layers_ - 1);
  block.shape[0] = 1;
  block.start[axis_] = rows.begin;
  block.shape[axis_] = rows.size();
  return block;
}

}  // namespace detail::interpolate
}  // namespace kernos

#pragma once

// Where points lie, and how a large set of targets is cut into strips. None of it needs Kokkos.

#include <span>

#include <kernos/types/interpolate.hpp>

#include "core/ranks/ranks.hpp"

namespace kernos::detail::interpolate {

/// The box round a grid's cells, or round the points whose coordinates are finite.
struct Extent {
  explicit Extent(Grid const& grid);
  /// `holders` are the ranks that have a part of the points each. Collective.
  Extent(std::span<double const> points, int dims, Ranks& holders);

  /// Counts the longitudes of those points from -180 or from 0 instead, if that makes the box much
  /// narrower, as it does across the date line. Collective.
  void wrap_longitudes(std::span<double const> points, Ranks& holders);

  /// Widens the box to multiples of the step, so that the grids of neighbouring tiles join.
  void snap_to(double step);

  /// Whether coordinates without a reference system seem to be longitudes and latitudes.
  bool looks_like_degrees() const;

  std::vector<double> low, high;
  std::int64_t dropped = 0;
};

/// Throws an OptionError past the limit. A slip in a unit makes a grid that would fill the disk,
/// hours later.
void require_modest(std::vector<double> const& size, double max_cells);

/// Consecutive targets that make a block of the result.
struct Block {
  Shape start, shape;
};

/// Cuts targets into strips of about `most`, which the ranks take in turn. A cut lies between
/// layers, or between rows if one layer is too much. Every rank gets equally many, of which some
/// may be empty.
class StripPlan {
 public:
  StripPlan(Shape whole, std::int64_t most, Share share);

  std::int64_t rounds() const { return rounds_; }
  Block strip(std::int64_t round) const;

 private:
  Shape whole_;
  Share share_;
  std::size_t axis_;
  std::int64_t layers_, granule_, rounds_, cuts_;
};

}  // namespace kernos::detail::interpolate

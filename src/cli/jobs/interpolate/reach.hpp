#pragma once

// How far the targets lie from the sources. It is judged by the sources' bounding box, which takes
// no search.

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// The box round enough of the targets to tell where they lie, in the sources' system: a lattice
/// over a grid, some rows of other cells, or all of a list of points. visit() sees each finite one
/// of them.
Extent sample_targets(Targets const& targets,
                      std::function<void(double x, double y)> const& visit = {});

/// The diagonal in x and y.
double span_of(Extent const& box);

/// 0 if they overlap, and infinity if either is empty.
double gap_between(Extent const& a, Extent const& b, bool in_degrees);

std::string describe(Extent const& box);

/// Throws if the targets of the file `name` are so far from the sources that it must be the wrong
/// file or system. Returns how far the farthest target lies outside the sources' box, such as "180
/// km"; or nothing if that is little, or the job sets its own limit.
std::string check_reach(Job const& job, Extent const& extent, std::string const& name,
                        bool has_radius);

}  // namespace kernos::cli::interpolate

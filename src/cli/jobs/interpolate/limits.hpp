#pragma once

// What is refused from the sizes alone.

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// Throws unless one rank can hold so many sources.
void admit_sources(std::int64_t count, bool are_cells, io::Payload payload);

/// Throws unless the memory holds the least strip, and the disk the whole result.
void require_room_for_result(Output const& output, Job const& job);

}  // namespace kernos::cli::interpolate

#pragma once

// Streamlines' groups: a label on each line, or the two regions that tck2connectome assigns.

#include <kernos/io.hpp>

#include "io/base/files.hpp"

namespace kernos::io {

/// As tck2connectome writes one.
void write_connectome(PendingFile const& file, commit::Groups const& groups,
                      commit::GroupSums const& sums);

}  // namespace kernos::io

#pragma once

// HDF5 is not ours, and is not robust to random bytes. So the input is taken as a list of edits to
// a valid file, which reach our own checks.

#include "harness.hpp"

namespace kernos::fuzz {

/// A copy of one of the files of tests/stored. The first byte chooses it, and the others remove or
/// replace its datasets, groups and attributes, with other types, shapes and values.
Path edited(Bytes edits, std::vector<char const*> const& stored);

}  // namespace kernos::fuzz

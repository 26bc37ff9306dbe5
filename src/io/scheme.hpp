#pragma once

#include "io/files.hpp"

namespace kernos::io {

/// A Camino scheme of 4 or 7 columns, as float64 [volume, 4]: gx, gy, gz and b in s/mm^2.
Array read_scheme(Path const& file);

/// A direction table in COMMIT's format: x, y and z of each as little-endian float64.
std::vector<double> read_directions(Path const& file);

}  // namespace kernos::io

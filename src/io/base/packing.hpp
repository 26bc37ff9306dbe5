#pragma once

#include "io/base/names.hpp"

namespace kernos::io {

/// How a file's stored numbers stand for its values.
struct Packing {
  double scale = 1, offset = 0;
  std::vector<double> missing = {};  // the stored numbers that stand for NaN

  bool scales() const { return scale != 1 || offset != 0; }
  bool changes() const { return scales() || !missing.empty(); }
};

/// The values, as float32 or float64. Takes no copy if that is the stored type.
Array unpacked(Array stored, ScalarType type, Packing const& packing = {});

}  // namespace kernos::io

#pragma once

// From the numbers that a file stores to the values that they stand for.

#include <limits>

#include "io/base/names.hpp"

namespace kernos::io {

/// Values, and which of them are missing. Real numbers say so with NaN. For integers `missing` is
/// uint8 of the same shape, and 1 there; it is given only if any are.
struct Block {
  Array values, missing = {};

  /// Marks the values for which the uint8 array has something other than 0.
  void mark_missing(Array flags);
  void reshape(Shape const& shape);
};

/// uint8 flags that mark nothing yet.
Array zeros(Shape const& shape);

/// The samples but the last along that axis, which is their opacity. Where it is 0 they are
/// missing.
Block without_alpha(Array samples, std::size_t axis);

struct Packing {
  double scale = 1, offset = 0;
  std::vector<double> missing = {};  // the stored numbers that stand for no value
  /// The stored numbers outside this range stand for none either.
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool is_narrow = false;  // the scaling is done in float32

  bool operator==(Packing const&) const = default;
  bool scales() const { return scale != 1 || offset != 0; }
  bool marks() const;
  bool changes() const { return scales() || marks(); }
  /// That of decoded().
  ScalarType type_for(ScalarType stored) const;
};

/// The narrower of float32 and float64 that holds a type's values, as far as either does.
ScalarType real_type_for(ScalarType type);

/// The values as float32 or float64, with NaN. Takes no copy if that is the stored type.
Array unpacked(Array stored, ScalarType type, Packing const& packing = {});

/// The values in their stored type, unless they are scaled.
Block decoded(Array stored, Packing const& packing);

/// A block's values as float32 or float64, with NaN.
Array with_nan(Block block, ScalarType type);

}  // namespace kernos::io

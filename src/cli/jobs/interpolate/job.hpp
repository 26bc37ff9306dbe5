#pragma once

#include "cli/app/run.hpp"
#include "runtime/strips.hpp"

namespace kernos::cli::interpolate {

using detail::product;
using io::Array;
using io::ScalarType;
using io::Shape;
using runtime::Extent;
using runtime::Method;
using runtime::Strip;
using runtime::Strips;
using runtime::Targets;

struct Job : runtime::InterpolationJob {
  enum class Type { float64, float32 };
  std::optional<Type> type;
  /// What a target without a result gets in the output: NaN or io::no_class unless a code is known.
  double nodata = 0;
  bool is_nodata_given = false;  // by the user, and not by the source

  ScalarType value_type() const {
    return type == Type::float32 ? ScalarType::f32 : ScalarType::f64;
  }
};

}  // namespace kernos::cli::interpolate

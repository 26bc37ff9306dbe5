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
  enum class Type { float64, float32 } type = Type::float64;

  ScalarType value_type() const {
    return type == Type::float32 ? ScalarType::f32 : ScalarType::f64;
  }
};

}  // namespace kernos::cli::interpolate

#pragma once

#include <cfenv>
#include <optional>

namespace kernos::detail {

/// While this lives, the calling thread and its OpenMP workers compute in the default
/// floating-point environment. Host codes often trap invalid operations or flush subnormal numbers
/// to zero, and the kernels compare with NaN and infinity on purpose. Afterwards the threads have
/// their own modes again, and the caller has no exception flag that it lacked before.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint();
  DefaultFloatingPoint(DefaultFloatingPoint const&) = delete;
  DefaultFloatingPoint& operator=(DefaultFloatingPoint const&) = delete;
  ~DefaultFloatingPoint();

 private:
  int raised_;
  std::optional<std::fenv_t> callers_;  // if its modes are not the default
};

}  // namespace kernos::detail

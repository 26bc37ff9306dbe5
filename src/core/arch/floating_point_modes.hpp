#pragma once

#include <cfenv>

namespace kernos::detail {

/// Whether this thread rounds to nearest, traps nothing and keeps subnormal numbers.
/// Standard C++ cannot tell all that, so on other processors only the rounding counts.
inline bool has_default_floating_point_modes() {
#ifdef __x86_64__
  constexpr unsigned flags = 0x3F, default_modes = 0x1F80;
  unsigned mxcsr = 0;
  asm volatile("stmxcsr %0" : "=m"(mxcsr));
  return (mxcsr & ~flags) == default_modes;
#elif defined(__aarch64__)
  unsigned long fpcr = 0;
  asm volatile("mrs %0, fpcr" : "=r"(fpcr));
  return fpcr == 0;
#else
  return std::fegetround() == FE_TONEAREST;
#endif
}

}  // namespace kernos::detail

#pragma once

// Run-length decoding of one vector on a CPU, without a branch.

#include <array>
#include <bit>

#include "core/arch/simd.hpp"

#if KERNOS_SIMD_BYTES > 0
namespace kernos::detail {

#if KERNOS_SIMD_BYTES == 64 && defined(__AVX512VPOPCNTDQ__)
inline constexpr int run_lanes = 16;
#elif KERNOS_SIMD_BYTES >= 32
inline constexpr int run_lanes = 8;
#else
inline constexpr int run_lanes = 4;
#endif

using RunValues = Lanes<std::uint32_t, run_lanes>;

/// For each byte of heads, byte i counts the runs that start after lane 0 and by lane i.
inline constexpr auto run_steps = [] {
  std::array<std::uint64_t, 256> steps{};
  for (unsigned heads = 0; heads < 256; ++heads) {
    for (int i = 0; i < 8; ++i)
      steps[heads] |= static_cast<std::uint64_t>(std::popcount(heads & ((2U << i) - 2))) << 8 * i;
  }
  return steps;
}();

/// Lane 0 has values[0], and each later lane whose bit of `heads` is set moves on to the next
/// value. Lanes whose bit of `kept` is clear are 0. It may read a whole vector of values.
inline RunValues expand_runs(std::uint32_t const* values, std::uint64_t heads, std::uint64_t kept) {
  RunValues lanes{};
#if KERNOS_SIMD_BYTES == 64 && defined(__AVX512VPOPCNTDQ__)
  RunValues const after_first{0x0,   0x2,   0x6,   0xE,   0x1E,   0x3E,   0x7E,   0xFE,
                              0x1FE, 0x3FE, 0x7FE, 0xFFE, 0x1FFE, 0x3FFE, 0x7FFE, 0xFFFE};
  RunValues steps;
  KERNOS_X86_UNARY("vpopcntd", steps, after_first & static_cast<std::uint32_t>(heads));
  asm("vpermd %2, %1, %0%{%3%}%{z%}"
      : "=v"(lanes)
      : "v"(steps), KERNOS_SOURCE(load<run_lanes>(values)), "Yk"(static_cast<std::uint16_t>(kept)));
#elif KERNOS_SIMD_BYTES >= 32
  RunValues steps;
  asm("vpmovzxbd %1, %0" : "=v"(steps) : "m"(run_steps[heads & 255]));
  KERNOS_X86_BINARY("vpermd", lanes, steps, load<run_lanes>(values));
  auto const flags = RunValues{1, 2, 4, 8, 16, 32, 64, 128} & static_cast<std::uint32_t>(kept);
  lanes &= reinterpret_bits<RunValues>(flags != 0);
#elif KERNOS_NEON
  RunValues steps;
  asm("cnt %0.16b, %1.16b"
      : "=w"(steps)
      : "w"(RunValues{0x0, 0x2, 0x6, 0xE} & static_cast<std::uint32_t>(heads)));
  RunValues const bytes = steps * 0x04040404 + 0x03020100;  // the places of each value's four
  asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(lanes) : "w"(load<run_lanes>(values)), "w"(bytes));
  auto const flags = RunValues{1, 2, 4, 8} & static_cast<std::uint32_t>(kept);
  lanes &= reinterpret_bits<RunValues>(flags != 0);
#else
  for (int i = 0; i < run_lanes; ++i) {
    auto const wanted = -static_cast<std::uint32_t>(kept >> i & 1);
    lanes[i] = values[run_steps[heads & 255] >> 8 * i & 255] & wanted;
  }
#endif
  return lanes;
}

}  // namespace kernos::detail
#endif

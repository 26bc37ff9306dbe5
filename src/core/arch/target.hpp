#pragma once

// What the compiler is compiling for.
//
// The files of core/arch name an instruction in inline assembly, and include no header of
// intrinsics. nvcc's front end parses all host code too, and their types and builtins can crash it.
// Assembly passes through unread, so the CPU back ends of a CUDA build keep their instructions. On
// x86 the operands' types give the registers' width, so one line serves AVX2 and AVX-512.

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
// A device compiler also reads the CPU instantiations, and refuses vector types in them.
#define KERNOS_SIMD_BYTES 0
#elif defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define KERNOS_SIMD_BYTES 64
#elif defined(__AVX2__) && defined(__FMA__)
#define KERNOS_SIMD_BYTES 32
#else
#define KERNOS_SIMD_BYTES 16  // any other CPU, through the compiler's own vectors
#endif

#if KERNOS_SIMD_BYTES == 16 && defined(__AARCH64EL__) && defined(__ARM_NEON)
#define KERNOS_NEON 1
#else
#define KERNOS_NEON 0
#endif

#if KERNOS_SIMD_BYTES == 0
#define KERNOS_UNROLL _Pragma("unroll")
#elif defined(__NVCC__)
#define KERNOS_UNROLL  // nvcc drops GCC's pragma; -O3 unrolls these short loops anyway
#else
#define KERNOS_UNROLL _Pragma("GCC unroll 32")
#endif

// For a GPU's loops of unknown length: one whose loads should overlap, and one whose body fills the
// registers.
#if KERNOS_SIMD_BYTES == 0
#define KERNOS_UNROLL_SOME _Pragma("unroll 8")
#define KERNOS_NO_UNROLL _Pragma("unroll 1")
#else
#define KERNOS_UNROLL_SOME
#define KERNOS_NO_UNROLL
#endif

// An operand that may be a vector register or memory. Given the choice, Clang always takes memory.
#ifdef __clang__
#define KERNOS_SOURCE "v"
#else
#define KERNOS_SOURCE "vm"
#endif

/// result = instruction(a), and result = instruction(a, b).
#define KERNOS_X86_UNARY(instruction, result, a) \
  asm(instruction " %1, %0" : "=v"(result) : KERNOS_SOURCE(a))
#define KERNOS_X86_BINARY(instruction, result, a, b) \
  asm(instruction " %2, %1, %0" : "=v"(result) : "v"(a), KERNOS_SOURCE(b))
/// sum = instruction(sum, a, b).
#define KERNOS_X86_ACCUMULATE(instruction, sum, a, b) \
  asm(instruction " %2, %1, %0" : "+v"(sum) : "v"(a), KERNOS_SOURCE(b))

// Vectors as wide as the instruction set that this file is being compiled for.
//
// Sources in the `vectorised` folders are compiled once per instruction set. They keep their
// helpers in `namespace unhelix::UNHELIX_ISA`, and export a kernel as `template <>
// f<UNHELIX_ISA::kIsa>(...)`.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "unhelix/isa.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace unhelix::UNHELIX_ISA {

inline constexpr Isa kIsa = Isa::UNHELIX_ISA;
inline constexpr int kLanes = kIsa == Isa::avx512 ? 16 : kIsa == Isa::avx2 ? 8 : 4;

using Floats = float __attribute__((vector_size(4 * kLanes)));
/// Also the result of a comparison: -1 where it holds, else 0. Select with `mask ? a : b`.
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));

inline Floats splat(float value) { return value - Floats{}; }
inline Ints splat(std::int32_t value) { return value - Ints{}; }

inline Floats load(const float* from) {
  Floats v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
inline Ints load(const std::int32_t* from) {
  Ints v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
inline void store(float* to, Floats v) { std::memcpy(to, &v, sizeof v); }
inline void store(std::int32_t* to, Ints v) { std::memcpy(to, &v, sizeof v); }

inline Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }
/// Rounds toward zero; the values must fit in 32 bits.
inline Ints to_ints(Floats v) { return __builtin_convertvector(v, Ints); }

// Given a constant, compilers spend a comparison and a blend on what is one instruction.
#if defined(__AVX512F__)
inline Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
inline Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
#elif defined(__AVX2__)
inline Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#elif defined(__SSE2__)
inline Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
#else
// Arm's own instructions treat NaN and the sign of zero in another way, but see `at_least`.
inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }
#endif
inline Floats abs(Floats v) { return Floats(Ints(v) & 0x7fffffff); }

// Arm's instructions give the same bits if the limit is a number, and not the wrong zero.
inline Floats at_least(Floats v, float low) {
#if defined(__aarch64__)
  if (__builtin_constant_p(low) && (low != 0 || !std::signbit(low))) {
    return vmaxnmq_f32(v, splat(low));
  }
#endif
  return max(v, splat(low));
}
inline Floats at_most(Floats v, float high) {
#if defined(__aarch64__)
  if (__builtin_constant_p(high) && high != 0) return vminnmq_f32(v, splat(high));
#endif
  return min(v, splat(high));
}
/// NaN becomes `low`.
inline Floats clamp(Floats v, float low, float high) { return at_most(at_least(v, low), high); }

/// a * b + c, fused where the CPU can. Its rounding therefore depends on the instruction set.
inline Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__)
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

}  // namespace unhelix::UNHELIX_ISA

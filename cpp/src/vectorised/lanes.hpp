// Masks, gathers and elementary functions on vectors. None of them raises a floating-point
// exception for finite arguments, and each rounds alike at every width.
#pragma once

#include <array>
#include <bit>
#include <numbers>

#include "simd.hpp"

namespace unhelix::UNHELIX_ISA {

inline constexpr float kPi = std::numbers::pi_v<float>;

/// Bit i is lane i.
using Bits = std::uint32_t;
inline constexpr Bits kAllLanes = (1u << kLanes) - 1;

inline Ints lane_numbers() {
  constexpr std::int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(numbers);
}

inline Bits bits(Ints mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(Floats(mask));
#elif defined(__SSE2__)
  return _mm_movemask_ps(Floats(mask));
#else
  const Ints weighted = mask & (1 << lane_numbers());
  return weighted[0] | weighted[1] | weighted[2] | weighted[3];
#endif
}

/// bits(a < b), without a detour through a vector where the CPU has mask registers.
inline Bits less(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#else
  return bits(a < b);
#endif
}

/// The lowest `count` bits, of at most 16.
inline Bits first(int count) { return (1u << (count < 16 ? count : 16)) - 1; }

template <class Visit>
inline void for_each_bit(Bits set, Visit&& visit) {
  for (; set; set &= set - 1) visit(std::countr_zero(set));
}

/// Store the lanes in `keep` side by side and return their number. Writes up to a whole vector.
inline int compress(std::int32_t* to, Ints v, Bits keep) {
#if defined(__AVX512F__)
  // Compressing straight to memory is microcoded on AMD.
  store(to, Ints(_mm512_maskz_compress_epi32(__mmask16(keep), __m512i(v))));
#elif defined(__AVX2__)
  static constexpr auto kOrders = [] {
    std::array<std::uint64_t, 256> orders{};
    for (int set = 0; set < 256; ++set) {
      for (int lane = 7; lane >= 0; --lane) {
        if (set >> lane & 1) orders[set] = orders[set] << 8 | lane;
      }
    }
    return orders;
  }();
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kOrders[keep]));
  store(to, Ints(_mm256_permutevar8x32_epi32(__m256i(v), order)));
#else
  int count = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    to[count] = v[lane];
    count += keep >> lane & 1;
  }
  return count;
#endif
  return std::popcount(keep);
}

inline Ints gather(const std::int32_t* from, Ints at) {
#if defined(__AVX512F__)
  return Ints(_mm512_mask_i32gather_epi32(__m512i{}, 0xffff, __m512i(at), from, 4));
#elif defined(__AVX2__)
  return Ints(_mm256_i32gather_epi32(from, __m256i(at), 4));
#else
  std::int32_t values[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) std::memcpy(values + lane, from + at[lane], 4);
  return load(values);
#endif
}
inline Floats gather(const float* from, Ints at) {
  return Floats(gather(reinterpret_cast<const std::int32_t*>(from), at));
}

inline Floats sqrt(Floats v) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, v);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(v);
#else
  for (int lane = 0; lane < kLanes; ++lane) v[lane] = std::sqrt(v[lane]);
  return v;
#endif
}

inline Floats square(Floats v) { return v * v; }
inline float square(float v) { return v * v; }
inline Floats at_least(Floats v, float low) { return max(v, splat(low)); }
inline Floats at_most(Floats v, float high) { return min(v, splat(high)); }
inline Floats copysign(Floats size, Floats sign) {
  return Floats(Ints(abs(size)) | (Ints(sign) & INT32_MIN));
}
/// `v`, or `least` with its sign if it is smaller: safe to divide by.
inline Floats nonzero(Floats v, float least) { return copysign(at_least(abs(v), least), v); }

/// Natural logarithm of a positive number, to 0.004.
inline Floats rough_log(Floats v) {
  const Floats mantissa = Floats((Ints(v) & 0x007fffff) | 0x3f800000);
  const Floats exponent = to_floats((Ints(v) >> 23) - 127);
  return 0.693147f * (exponent + (-0.34484843f * mantissa + 2.02466578f) * mantissa - 1.67487759f);
}

/// atan(q) / q for |q| <= 1.5: a Pade form, exact to rounding below 0.4 and to 3e-4 at 1.
inline Floats atan_ratio(Floats q2) {
  return (945 + q2 * (735 + 64 * q2)) / (945 + q2 * (1050 + 225 * q2));
}

/// tan(h) / h for |h| <= 1.2, likewise.
inline Floats tan_ratio(Floats h2) {
  return (945 + h2 * (h2 - 105)) / (945 + h2 * (15 * h2 - 420));
}

/// asin(h) / h: a Pade form, good to 3e-6 at |h| = 0.4 and to 3e-4 at 0.7.
inline Floats asin_ratio(Floats h2) {
  return (1 + h2 * (-0.9649860f + 0.1442060f * h2)) / (1 + h2 * (-1.1316527f + 0.2578148f * h2));
}

/// Accurate to 3e-7.
inline Floats atan2(Floats y, Floats x) {
  const Floats ax = abs(x), ay = abs(y), low = min(ax, ay), high = at_least(max(ax, ay), 1e-20f);
  // Past tan(pi / 8), measure from the diagonal.
  const Ints diagonal = low > 0.41421356f * high;
  const Floats q = (diagonal ? low - high : low) / (diagonal ? low + high : high), q2 = q * q;
  Floats angle =
      q + q * q2 * (((0.0805374f * q2 - 0.1387769f) * q2 + 0.1997771f) * q2 - 0.3333295f);
  angle = diagonal ? angle + kPi / 4 : angle;
  angle = ay > ax ? kPi / 2 - angle : angle;
  return copysign(x < 0 ? kPi - angle : angle, y);
}

/// Azimuth in turns, from 0 to 1.
inline Floats turns(Floats x, Floats y) { return atan2(y, x) * (0.5f / kPi) + 0.5f; }

}  // namespace unhelix::UNHELIX_ISA

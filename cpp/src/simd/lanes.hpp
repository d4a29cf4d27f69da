// Masks, gathers and elementary functions on vectors. None of them raises a floating-point
// exception for finite arguments, and each rounds alike at every width.
#pragma once

#include <array>
#include <bit>
#include <numbers>
#include <type_traits>
#include <utility>

#include "simd/simd.hpp"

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
#elif defined(__aarch64__)
  return vaddvq_s32(mask & Ints{1, 2, 4, 8});
#else
  const Ints weighted = mask & (1 << lane_numbers());
  return weighted[0] | weighted[1] | weighted[2] | weighted[3];
#endif
}

/// bits(low < v & v < high), without a detour through a vector where the CPU has mask registers.
inline Bits between(Floats low, Floats v, Floats high) {
#if defined(__AVX512F__)
  return _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(low, v, _CMP_LT_OQ), v, high, _CMP_LT_OQ);
#else
  return bits((low < v) & (v < high));
#endif
}

/// Two numbers in each lane, of which the low 16 bits are kept.
inline Ints paired(Ints first, Ints second) { return (first & 0xffff) | second << 16; }

/// In each lane, bit i tells whether both `paired` numbers of `values[i]` lie at most `width` above
/// `low`, modulo 2^16.
template <int kValues>
inline Ints both_within(const std::int32_t* values, Ints low, Ints width) {
  using Halves = std::uint16_t __attribute__((vector_size(sizeof(Ints))));
  using Signed = std::int16_t __attribute__((vector_size(sizeof(Ints))));
  static_assert(kValues <= 16);
  // Moved by half the range, the numbers can be compared as signed ones, which is one instruction.
  const Halves from = Halves(low) ^ 0x8000, most = Halves(width) ^ 0x8000;
  Halves outside{};
#pragma GCC unroll 16
  for (int i = kValues - 1; i >= 0; --i) {
    outside += outside - Halves(Signed(Halves(splat(values[i])) - from) > Signed(most));
  }
  return ~(Ints(outside) | Ints(outside) >> 16) & ((1 << kValues) - 1);
}

template <class Vector>
inline auto least_lane(Vector v) {
  auto least = +v[0];
  for (int lane = 1; lane < kLanes; ++lane) least = v[lane] < least ? v[lane] : least;
  return least;
}

/// A mask that holds in every lane or in none.
inline Ints everywhere(bool holds) { return splat(-std::int32_t(holds)); }
/// `v` in the lanes of `mask`, and zero in the others.
inline Ints zero_unless(Ints mask, Ints v) { return mask & v; }
inline Floats zero_unless(Ints mask, Floats v) { return Floats(mask & Ints(v)); }
/// Add one to `counts` in the lanes of `mask`.
inline void count_where(Ints mask, Ints& counts) { counts -= mask; }

/// The lowest `count` bits, or all.
inline Bits first(int count) { return Bits((std::uint64_t{1} << (count < 32 ? count : 32)) - 1); }

template <class Visit>
inline void for_each_bit(Bits set, Visit&& visit) {
  for (; set; set &= set - 1) visit(std::countr_zero(set));
}

// The same on a set of bits in each lane.
using Unsigneds = std::uint32_t __attribute__((vector_size(sizeof(Ints))));

/// The lowest `count` bits, from 1 to 32.
inline Ints low_bits(Ints count) {
#if defined(__SSE2__) && !defined(__AVX2__)
  // SSE2 shifts all lanes alike. So make -2^(count - 1) as a float, which always fits an integer.
  return Ints(~(Unsigneds(to_ints(-Floats((count + 126) << 23))) << 1));
#else
  return Ints(~Unsigneds{} >> Unsigneds(32 - count));
#endif
}
inline Ints without_lowest_bit(Ints set) { return Ints(Unsigneds(set) & (Unsigneds(set) - 1)); }
/// Which bit is the only one set: its exponent as a float.
inline Ints bit_number(Ints bit) { return (Ints(to_floats(bit)) >> 23 & 0xff) - 127; }
inline Ints popcount(Ints set) {
  Unsigneds v = Unsigneds(set);
  v -= v >> 1 & 0x55555555;
  v = (v & 0x33333333) + (v >> 2 & 0x33333333);
  return Ints(((v + (v >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}

/// Lane i is lane `from[i]` of `v`.
inline Ints permute(Ints v, Ints from) {
#if defined(__AVX512F__)
  return Ints(_mm512_maskz_permutexvar_epi32(0xffff, __m512i(from), __m512i(v)));
#elif defined(__AVX2__)
  return Ints(_mm256_permutevar8x32_epi32(__m256i(v), __m256i(from)));
#elif defined(__aarch64__)
  return Ints(vqtbl1q_u8(uint8x16_t(v), uint8x16_t(from * 0x04040404 + 0x03020100)));
#else
  return Ints{v[from[0]], v[from[1]], v[from[2]], v[from[3]]};
#endif
}

#if !defined(__AVX512F__)
namespace detail {
/// For each set of lanes, their numbers side by side.
alignas(Ints) inline constexpr auto kKeptLanes = [] {
  std::array<std::array<std::int32_t, kLanes>, 1 << kLanes> orders{};
  for (int set = 0; set < 1 << kLanes; ++set) {
    for (int lane = 0, count = 0; lane < kLanes; ++lane) {
      if (set >> lane & 1) orders[set][count++] = lane;
    }
  }
  return orders;
}();

/// For each set of lanes, masks of the places that take the lane above them, and then of those that
/// take the lane two above. These two moves close every gap among four lanes.
alignas(Ints) inline constexpr auto kMoves = [] {
  std::array<std::array<std::array<std::int32_t, 4>, 2>, 16> moves{};
  for (unsigned set = 0; set < 16; ++set) {
    for (int place = 0; place < std::popcount(set); ++place) {
      const int distance = kKeptLanes[set][place] - place;
      if (distance & 1) moves[set][0][place + (distance & 2)] = -1;
      if (distance & 2) moves[set][1][place] = -1;
    }
  }
  return moves;
}();
}  // namespace detail
#endif

/// The number of lanes in a set.
inline int count_lanes(Bits set) {
  // Four lanes may come without an instruction for this, and then a constant serves as a table.
  return kLanes == 4 ? int(0x4332'3221'3221'2110 >> 4 * set & 7) : std::popcount(set);
}

/// Store the lanes in `keep` side by side and return their number. Writes up to a whole vector.
inline int compress(std::int32_t* to, Ints v, Bits keep) {
#if defined(__AVX512F__)
  // Compressing straight to memory is microcoded on AMD.
  v = Ints(_mm512_maskz_compress_epi32(__mmask16(keep), __m512i(v)));
#elif defined(__AVX2__) || defined(__aarch64__)
  v = permute(v, load(detail::kKeptLanes[keep].data()));
#else
  // SSE2 has only fixed shuffles.
  v ^= (v ^ __builtin_shufflevector(v, v, 1, 2, 3, 3)) & load(detail::kMoves[keep][0].data());
  v ^= (v ^ __builtin_shufflevector(v, v, 2, 3, 2, 3)) & load(detail::kMoves[keep][1].data());
#endif
  store(to, v);
  return count_lanes(keep);
}

inline int compress(float* to, Floats v, Bits keep) {
  return compress(reinterpret_cast<std::int32_t*>(to), Ints(v), keep);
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

/// Entries of a table of 32.
inline Floats look_up(const std::array<float, 32>& table, Ints at) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_ps(load(&table[0]), __m512i(at), load(&table[16]));
#elif defined(__AVX2__)
  const auto part = [&](int i) { return _mm256_permutevar8x32_ps(load(&table[i]), __m256i(at)); };
  const auto half = [&](int i) { return _mm256_blendv_ps(part(i), part(i + 8), Floats(at << 28)); };
  return _mm256_blendv_ps(half(0), half(16), Floats(at << 27));
#else
  return gather(table.data(), at);
#endif
}

/// In each group of four lanes: lanes `a` and `b` of `low`, then lanes `c` and `d` of `high`.
template <int a, int b, int c, int d>
inline Floats shuffle(Floats low, Floats high) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    constexpr int kFrom[] = {a, b, kLanes + c, kLanes + d};
    return __builtin_shufflevector(low, high, (kLane / 4 * 4 + kFrom[kLane % 4])...);
  }(std::make_integer_sequence<int, kLanes>());
}

/// Transpose each block of four lanes of four vectors.
inline std::array<Floats, 4> transpose_blocks(Floats a, Floats b, Floats c, Floats d) {
  const Floats xy_ab = shuffle<0, 1, 0, 1>(a, b), xy_cd = shuffle<0, 1, 0, 1>(c, d);
  const Floats zw_ab = shuffle<2, 3, 2, 3>(a, b), zw_cd = shuffle<2, 3, 2, 3>(c, d);
  return {shuffle<0, 2, 0, 2>(xy_ab, xy_cd), shuffle<1, 3, 1, 3>(xy_ab, xy_cd),
          shuffle<0, 2, 0, 2>(zw_ab, zw_cd), shuffle<1, 3, 1, 3>(zw_ab, zw_cd)};
}

/// The four floats at each `row(lane)`, as four vectors. Several times faster than gathers.
template <class Row>
inline std::array<Floats, 4> transpose(Row&& row) {
  const auto rows = [&](int i) -> Floats {
#if defined(__AVX512F__)
    __m512 v = _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(row(i)));
    v = _mm512_mask_broadcast_f32x4(v, 0x00f0, _mm_loadu_ps(row(i + 4)));
    v = _mm512_mask_broadcast_f32x4(v, 0x0f00, _mm_loadu_ps(row(i + 8)));
    return _mm512_mask_broadcast_f32x4(v, 0xf000, _mm_loadu_ps(row(i + 12)));
#elif defined(__AVX2__)
    return _mm256_loadu2_m128(row(i + 4), row(i));
#else
    return load(row(i));
#endif
  };
  return transpose_blocks(rows(0), rows(1), rows(2), rows(3));
}

/// The reverse: store each lane of four vectors as four floats at `row(lane)`.
template <class Row>
inline void store_transposed(const std::array<Floats, 4>& columns, Row&& row) {
  using Block = float __attribute__((vector_size(16)));
  const auto rows = transpose_blocks(columns[0], columns[1], columns[2], columns[3]);
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    const auto put = [&](int lane, Block block) { std::memcpy(row(lane), &block, sizeof block); };
    (put(kLane, __builtin_shufflevector(rows[kLane % 4], rows[kLane % 4], kLane / 4 * 4,
                                        kLane / 4 * 4 + 1, kLane / 4 * 4 + 2, kLane / 4 * 4 + 3)),
     ...);
  }(std::make_integer_sequence<int, kLanes>());
}

namespace detail {
/// Stands for any field of an aggregate, and counts only for `Floats` and `Ints`.
struct AnyVector {
  template <class V>
    requires std::is_same_v<V, Floats> || std::is_same_v<V, Ints>
  operator V() const;
};
template <class T, std::size_t... kField>
constexpr bool holds_vectors(std::index_sequence<kField...>) {
  return requires { T{(void(kField), AnyVector{})...}; };
}
}  // namespace detail

/// A struct, nested or not, that is nothing but vectors, so that it can be handled lane by lane.
template <class T>
concept VectorsOnly =
    std::is_trivially_copyable_v<T> && sizeof(T) % sizeof(Ints) == 0 &&
    detail::holds_vectors<T>(std::make_index_sequence<sizeof(T) / sizeof(Ints)>());

/// Replace each vector of `to` by `combine(it, the same vector of from)`.
template <VectorsOnly T, class Combine>
inline void combine_vectors(T& to, const T& from, Combine&& combine) {
#pragma GCC unroll 32
  for (std::size_t offset = 0; offset < sizeof(T); offset += sizeof(Ints)) {
    auto* target = reinterpret_cast<std::int32_t*>(reinterpret_cast<char*>(&to) + offset);
    const auto* source = reinterpret_cast<const char*>(&from) + offset;
    store(target, combine(load(target), load(reinterpret_cast<const std::int32_t*>(source))));
  }
}

/// Take the lanes in `mask` from `from`.
template <VectorsOnly T>
inline void assign_where(Ints mask, T& to, const T& from) {
  combine_vectors(to, from, [mask](Ints own, Ints other) { return mask ? other : own; });
}

/// Lane i becomes lane `lanes[i]` of `from`, unless that is negative.
template <VectorsOnly T>
inline void copy_lanes(Ints lanes, T& to, const T& from) {
  const Ints mask = lanes >= 0, at = zero_unless(mask, lanes);
  combine_vectors(to, from, [&](Ints own, Ints other) { return mask ? permute(other, at) : own; });
}

inline Floats sqrt(Floats v) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, v);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(v);
#elif defined(__SSE2__)
  return _mm_sqrt_ps(v);
#elif defined(__aarch64__)
  return vsqrtq_f32(v);
#else
  for (int lane = 0; lane < kLanes; ++lane) v[lane] = std::sqrt(v[lane]);
  return v;
#endif
}

inline Floats square(Floats v) { return v * v; }
inline float square(float v) { return v * v; }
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

/// sqrt(1 - h^2) and h / asin(h), as series: good to 1e-5 at |h| = 0.3 and to 1e-3 at 0.6.
inline Floats cosine_of(Floats h2) { return 1 - h2 * (0.5f + h2 * (0.125f + 0.08f * h2)); }
inline Floats chord_per_arc(Floats h2) { return 1 - h2 * (1 / 6.f + h2 * (0.0472f + 0.03f * h2)); }

/// A square root that is up to 6% too large, with no wait for the divider.
inline Floats rough_sqrt(Floats v) { return Floats((Ints(v) >> 1) + 0x1fc00000); }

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

/// Azimuth in turns from 0 to 1, to 4e-7.
inline Floats turns(Floats x, Floats y) {
  const Floats ax = abs(x), ay = abs(y), q = (ay - ax) / at_least(ay + ax, 1e-20f), q2 = q * q,
               q4 = q2 * q2;
  const Floats quadrant =
      0.125f + q * ((0.15915132f - 0.05293865f * q2) + q4 * (0.03080289f - 0.01852985f * q2) +
                    q4 * q4 * (0.00837937f - 0.00186537f * q2));
  return copysign(x < 0 ? 0.5f - quadrant : quadrant, y) + 0.5f;
}

/// A difference of azimuths in turns, brought between -1/2 and 1/2.
inline float wrapped(float turns) {
  constexpr float kWhole = 0x1.8p23f;  // adding it rounds to a whole number
  return turns - (turns + kWhole - kWhole);
}

}  // namespace unhelix::UNHELIX_ISA

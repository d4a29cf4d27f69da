// The vector helpers against plain loops. This file is compiled for each instruction set, so
// whatever must equal a loop to the bit is also the same at every width.
#include <doctest/doctest.h>

#include <limits>

#include "simd/doubles.hpp"
#include "simd/lanes.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

constexpr int kRounds = 200;

/// The same numbers in every run.
class Numbers {
 public:
  std::uint32_t next() { return std::uint32_t((state_ = state_ * 6364136223846793005u + 1) >> 32); }
  Ints any() {
    Ints v{};
    for (int i = 0; i < kLanes; ++i) v[i] = std::int32_t(next());
    return v;
  }
  Ints below(int end) { return Ints(Unsigneds(any()) % std::uint32_t(end)); }
  Floats between(float low, float high) {
    return low + (high - low) * 0x1p-24f * to_floats(below(1 << 24));
  }

 private:
  std::uint64_t state_ = 1;
};

/// Whether each lane has the bits of `expected(lane)`.
template <class Vector>
bool equals(Vector v, auto&& expected) {
  Vector other{};
  for (int i = 0; i < kLanes; ++i) other[i] = expected(i);
  return std::memcmp(&v, &other, sizeof v) == 0;
}

/// The largest difference between a function and the exact one, over a range.
double worst_error(float low, float high, Floats (*function)(Floats), double (*exact)(double)) {
  Numbers numbers;
  double worst = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Floats x = numbers.between(low, high), y = function(x);
    for (int i = 0; i < kLanes; ++i) {
      const double error = std::abs(y[i] - exact(x[i]));
      if (error > worst || std::isnan(error)) worst = error;
    }
  }
  return worst;
}

TEST_CASE("every set of lanes is read from a mask, counted and compressed") {
  const Ints v = Numbers().any();
  int wrong = 0;
  for (Bits set = 0; set <= kAllLanes; ++set) {
    std::int32_t to[kLanes + 1];
    to[kLanes] = 7;
    const int count = compress(to, v, set);
    int kept = 0;
    for_each_bit(set, [&](int lane) { wrong += to[kept++] != v[lane]; });
    wrong += count != kept || to[kLanes] != 7;
    wrong += bits((splat(std::int32_t(set)) >> lane_numbers() & 1) != 0) != set;
  }
  CHECK(wrong == 0);
}

TEST_CASE("minima, maxima and limits follow one rule for zeros, infinities and NaN") {
  using Limits = std::numeric_limits<float>;
  const float odd[] = {-Limits::infinity(), -2, -0.f, 0.f, 0.5f, 3, Limits::quiet_NaN()};
  const auto smaller = [](float a, float b) { return [=](int) { return a < b ? a : b; }; };
  const auto larger = [](float a, float b) { return [=](int) { return a > b ? a : b; }; };
  for (const volatile float& unknown : odd) {
    const float a = unknown;
    const Floats v = splat(a);
    CAPTURE(a);
    for (const float b : odd) {
      CHECK(equals(min(v, splat(b)), smaller(a, b)));
      CHECK(equals(max(v, splat(b)), larger(a, b)));
      CHECK(equals(at_most(v, b), smaller(a, b)));
      CHECK(equals(at_least(v, b), larger(a, b)));
    }
    // Constant limits take other instructions on Arm.
    CHECK(equals(at_least(v, 0), larger(a, 0)));
    CHECK(equals(at_least(v, -0.f), larger(a, -0.f)));
    CHECK(equals(at_most(v, 0), smaller(a, 0)));
    CHECK(equals(clamp(v, -1, 1), smaller(larger(a, -1)(0), 1)));
  }
}

TEST_CASE("roots, signs and conversions are exact") {
  Numbers numbers;
  for (int round = 0; round < kRounds; ++round) {
    const Floats a = numbers.between(-9, 9), b = numbers.between(-9, 9);
    CHECK(equals(sqrt(abs(a)), [&](int i) { return std::sqrt(std::abs(a[i])); }));
    CHECK(equals(nonzero(a, 2),
                 [&](int i) { return std::copysign(std::fmax(std::abs(a[i]), 2.f), a[i]); }));
    CHECK(equals(to_ints(a), [&](int i) { return int(a[i]); }));
    CHECK(equals(to_floats(to_doubles(a) * to_doubles(b) - to_doubles(a)),
                 [&](int i) { return float(double(a[i]) * b[i] - a[i]); }));
    CHECK(between(a, b, splat(5.f)) == bits((a < b) & (b < 5)));
    CHECK(bits(a <= least_lane(a)) == bits(a == least_lane(a)));
  }
}

TEST_CASE("each lane is a set of bits") {
  Numbers numbers;
  for (int round = 0; round < kRounds; ++round) {
    const Ints set = numbers.any(), place = numbers.below(32);
    CHECK(equals(popcount(set), [&](int i) { return std::popcount(Bits(set[i])); }));
    CHECK(equals(without_lowest_bit(set), [&](int i) { return set[i] & (Bits(set[i]) - 1); }));
    CHECK(equals(low_bits(place + 1), [&](int i) { return first(place[i] + 1); }));
    CHECK(equals(bit_number(Ints((Unsigneds{} + 1) << Unsigneds(place))),
                 [&](int i) { return place[i]; }));
  }
}

TEST_CASE("pairs of 16-bit numbers are tested against boxes that may wrap around") {
  Numbers numbers;
  for (int round = 0; round < kRounds; ++round) {
    const Ints low = numbers.any(), width = numbers.any();
    std::int32_t values[8];
    for (auto& value : values) value = std::int32_t(numbers.next());
    values[0] = low[0];
    CHECK(equals(both_within<8>(values, low, width), [&](int i) {
      int set = 0;
      for (int j = 0; j < 8; ++j) {
        const auto within = [&](int shift) {
          return std::uint16_t((Bits(values[j]) >> shift) - (Bits(low[i]) >> shift)) <=
                 std::uint16_t(width[i] >> shift);
        };
        set |= (within(0) && within(16)) << j;
      }
      return set;
    }));
  }
}

TEST_CASE("lanes are permuted, gathered and transposed") {
  Numbers numbers;
  std::array<float, 32> table;
  for (float& entry : table) entry = float(numbers.next());
  for (int round = 0; round < kRounds; ++round) {
    const Ints v = numbers.any(), lane = numbers.below(kLanes), at = numbers.below(32);
    CHECK(equals(permute(v, lane), [&](int i) { return v[lane[i]]; }));
    CHECK(equals(gather(table.data(), at), [&](int i) { return table[at[i]]; }));
    CHECK(equals(look_up(table, at), [&](int i) { return table[at[i]]; }));
    const auto columns = transpose([&](int i) { return &table[lane[i]]; });
    float rows[kLanes][4];
    store_transposed(columns, [&](int i) { return rows[i]; });
    for (int j = 0; j < 4; ++j) {
      CHECK(equals(columns[j], [&](int i) { return table[lane[i] + j]; }));
      CHECK(equals(columns[j], [&](int i) { return rows[i][j]; }));
    }
  }
}

TEST_CASE("a struct of vectors is copied lane by lane") {
  struct Pair {
    Floats real;
    Ints whole;
  };
  Numbers numbers;
  const Pair own{numbers.between(0, 1), numbers.any()}, other{numbers.between(0, 1), numbers.any()};
  const Ints from = (kLanes - 1 - lane_numbers()) | (lane_numbers() % 3 == 1);
  Pair masked = own, moved = own;
  assign_where(from >= 0, masked, other);
  copy_lanes(from, moved, other);
  CHECK(equals(masked.real, [&](int i) { return (from[i] < 0 ? own : other).real[i]; }));
  CHECK(equals(moved.whole,
               [&](int i) { return from[i] < 0 ? own.whole[i] : other.whole[from[i]]; }));
}

TEST_CASE("the approximate functions are as good as they say") {
  CHECK(worst_error(1e-3f, 50, rough_log, std::log) < 4e-3);
  const auto root_ratio = [](Floats x) { return rough_sqrt(x) / sqrt(x); };
  CHECK(worst_error(1e-3f, 50, root_ratio, [](double) { return 1.03; }) < 0.031);
  const auto atan = [](Floats q) { return q * atan_ratio(q * q); };
  CHECK(worst_error(-0.4f, 0.4f, atan, std::atan) < 2e-7);
  CHECK(worst_error(-1, 1, atan, std::atan) < 3e-4);
  const auto tan = [](Floats h) { return h * tan_ratio(h * h); };
  CHECK(worst_error(-1.2f, 1.2f, tan, std::tan) < 3e-4);
  const auto cosine = [](Floats h) { return cosine_of(h * h); };
  const auto exact_cosine = [](double h) { return std::sqrt(1 - h * h); };
  CHECK(worst_error(-0.3f, 0.3f, cosine, exact_cosine) < 2e-5);
  CHECK(worst_error(-0.6f, 0.6f, cosine, exact_cosine) < 1e-3);
  const auto asin = [](Floats h) { return h / chord_per_arc(h * h); };
  CHECK(worst_error(-0.3f, 0.3f, asin, std::asin) < 1e-5);
  CHECK(worst_error(-0.6f, 0.6f, asin, std::asin) < 1e-3);
}

TEST_CASE("azimuths are right in every quadrant") {
  Numbers numbers;
  for (int round = 0; round < kRounds; ++round) {
    const Floats x = numbers.between(-900, 900), y = numbers.between(-900, 900);
    const Floats angle = atan2(y, x), share = turns(x, y);
    for (int i = 0; i < kLanes; ++i) {
      const double exact = std::atan2(double(y[i]), double(x[i]));
      CHECK(std::abs(angle[i] - exact) < 3e-7);
      CHECK(std::abs(share[i] - (exact / (2 * std::numbers::pi) + 0.5)) < 4e-7);
    }
  }
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

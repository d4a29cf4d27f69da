// Random numbers that depend only on a seed and a counter, and are the same on every platform.
#pragma once

#include <cmath>
#include <cstdint>

namespace unhelix {

/// A SplitMix64 stream. Starting one is free, so each cluster can have its own.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : state_(mix(mix(seed) ^ stream)) {}

  /// In the open interval (0, 1).
  double uniform() { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

  double exponential() { return -std::log(uniform()); }

  /// Standard normal, by Marsaglia's polar method.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    double a, b, r2;
    do {
      a = 2 * uniform() - 1;
      b = 2 * uniform() - 1;
      r2 = a * a + b * b;
    } while (r2 >= 1);
    const double scale = std::sqrt(-2 * std::log(r2) / r2);
    spare_ = b * scale;
    return a * scale;
  }

 private:
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }

  std::uint64_t state_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace unhelix

// Several callers share a seeder that has threads of its own. scripts/sanitize runs this under
// ThreadSanitizer. Exits with 1 if a result differs from that of one thread.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

#include "unhelix/seeder.hpp"

int main() {
  constexpr int kParticles = 5000;  // more than one task's anchors
  constexpr float kField = 2, kPionMass = 0.14f;
  unhelix::Tracker tracker;
  for (const float r : {35.f, 70.f, 115.f, 170.f, 260.f, 360.f}) {
    tracker.layers.push_back({false, r - 2, r + 2, -900, 900, 0.015f, 0.02f});
  }
  std::mt19937 random(1);
  std::uniform_real_distribution<float> flat(-1, 1);
  std::vector<float> x, y, z;
  for (int i = 0; i < kParticles; ++i) {
    const float bend = 2.5e-4f * flat(random), phi = 3.14f * flat(random);
    const float slope = 2 * flat(random), z0 = 100 * flat(random);
    for (const auto& layer : tracker.layers) {
      const float r = layer.r_min + 2, half_turn = std::asin(bend * r);
      x.push_back(r * std::cos(phi + half_turn));
      y.push_back(r * std::sin(phi + half_turn));
      z.push_back(z0 + slope * half_turn / bend);
    }
  }

  int failed = 0;
  for (const auto method : {unhelix::Seeder::Method::triplets, unhelix::Seeder::Method::scan}) {
    const auto alone =
        unhelix::Seeder(tracker, {.field = kField, .method = method}).fit({x, y, z}, kPionMass);
    const unhelix::Seeder shared(tracker, {.field = kField, .threads = 3, .method = method});
    std::atomic<int> differing = 0;
    std::vector<std::thread> callers;
    for (int i = 0; i < 3; ++i) {
      callers.emplace_back([&] {
        for (int event = 0; event < 2; ++event) {
          const auto tracks = shared.fit({x, y, z}, kPionMass);
          differing += tracks.hits != alone.hits || tracks.pt != alone.pt;
        }
      });
    }
    for (auto& caller : callers) caller.join();
    std::printf("%zu tracks; %d results differ\n", alone.size(), differing.load());
    failed |= differing > 0 || alone.size() < 0.99 * kParticles;
  }
  return failed;
}

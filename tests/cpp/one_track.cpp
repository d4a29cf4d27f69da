// Find one track of 2 GeV in a barrel of six layers. Exits with 1 if that fails.
#include <cmath>
#include <cstdio>
#include <vector>

#include "unhelix/seeder.hpp"

int main() {
  const float pt = 2, field = 2, radius = pt / (0.2998e-3f * field);
  unhelix::Tracker tracker;
  std::vector<float> x, y, z;
  for (const float r : {35.f, 70.f, 115.f, 170.f, 260.f, 360.f}) {
    tracker.layers.push_back({.r_min = r - 2,
                              .r_max = r + 2,
                              .z_min = -600,
                              .z_max = 600,
                              .sigma_u = 0.015f,
                              .sigma_v = 0.02f});
    const float half_turn = std::asin(r / (2 * radius));
    x.push_back(r * std::cos(half_turn));
    y.push_back(r * std::sin(half_turn));
    z.push_back(radius * half_turn);
  }

  const unhelix::Seeder seeder(tracker, {.field = field});
  const unhelix::Tracks tracks = seeder.find({x, y, z});
  for (const float found : tracks.pt) std::printf("a track of %.2f GeV\n", found);
  return tracks.size() == 1 && std::abs(tracks.pt[0] - pt) < 0.02f ? 0 : 1;
}

// Find and fit the tracks of one toy event in several ways, and print their numbers exactly.
// scripts/check-aarch64 compares that between architectures. Exits with 1 if few tracks are found.
#include <cstdio>
#include <random>

#include "toy.hpp"

namespace {
using namespace unhelix;

constexpr int kParticles = 600;
constexpr oracle::Solenoid kField{0.05};

/// Particles down to 0.3 GeV, a tenth of them displaced, with scattering, holes and noise. The
/// outermost cylinder has tilted strips.
toy::Event make_event(const Tracker& tracker) {
  std::mt19937 random(1);
  const auto flat = [&] { return double(random()) / 0x1p31 - 1; };
  toy::Event event;
  for (int i = 0; i < kParticles; ++i) {
    const double phi = 3.14 * flat(), d0 = i % 10 ? 0 : 20 * flat();
    oracle::Track track{{-d0 * std::sin(phi), d0 * std::cos(phi), 90 * flat()},
                        phi,
                        2e-3 * flat() * flat(),
                        std::sinh(2.4 * flat())};
    track = track.after(10, kField);
    for (const Layer& layer : tracker.layers) {
      if (layer.disc && layer.z_min * track.t < 0) continue;
      const oracle::Track there = toy::on_layer(track, layer, kField);
      const oracle::Vec& at = there.at;
      if (at.r() < layer.r_min || at.r() > layer.r_max || at.z < layer.z_min || at.z > layer.z_max)
        continue;
      track = there + oracle::Deviation{0, 3 * track.k * flat(), 0, 0, 3 * track.k * flat()};
      const float angle = layer.sigma_v > 1 ? (i % 2 ? 0.03f : -0.03f) : 0;
      toy::Hit hit{at, layer.disc, layer.sigma_u, layer.sigma_v, angle};
      const double across = 1.7 * hit.sigma_u * flat(), along = 1.7 * hit.sigma_v * flat();
      if (flat() < 0.96) event.add(hit.shifted(across, along));
      const double turn = 3.14 * flat();
      hit.at = {at.r() * std::cos(turn), at.r() * std::sin(turn), at.z};
      event.add(hit);
    }
  }
  return event;
}

void print(const char* search, const Tracks& t) {
  for (std::size_t i = 0; i < t.size(); ++i) {
    std::printf("%s: hits", search);
    for (int j = t.offsets[i]; j < t.offsets[i + 1]; ++j) std::printf(" %d", t.hits[j]);
    // Eta comes from the C library's asinh, whose last bit depends on the architecture.
    std::printf("; charge %d; eta %.4f;", t.charge[i], t.eta[i]);
    for (const auto* column : {&t.pt, &t.phi, &t.d0, &t.z0, &t.chi2, &t.probability}) {
      std::printf(" %a", (*column)[i]);
    }
    for (std::size_t j = 25 * i; j < std::min(25 * i + 25, t.covariance.size()); ++j)
      std::printf(" %a", t.covariance[j]);
    std::printf("\n");
  }
}

}  // namespace

int main() {
  Tracker tracker = toy::tracker();
  tracker.layers[7].sigma_v = 20;
  tracker.field_map = toy::map_of(kField);
  const toy::Event event = make_event(tracker);
  const Seeder wide(tracker, {.field = 2, .min_pt = 0.25f, .displaced = true});
  const Seeder scan(tracker, {.field = 2, .method = Seeder::Method::scan});
  const Tracks fitted = wide.fit(event.points(), 0.14f), scanned = scan.find(event.points());
  print("found", wide.find(event.points()));
  print("fitted", fitted);
  print("scanned", scanned);
  return fitted.size() < 0.9 * kParticles || scanned.size() < 0.4 * kParticles;
}

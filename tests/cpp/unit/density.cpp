// The density of chance hits, on whole layers and in wedges.
#include <doctest/doctest.h>

#include "toy.hpp"
#include "tracking/geometry/density.hpp"

namespace unhelix {
namespace {

constexpr float kHalfLength = 500;

/// The density of hits that fill a cylinder evenly, between two azimuths in turns.
Density density_of(int hits, double from, double to) {
  constexpr int kAzimuthBins = 1024;
  constexpr double kGoldenRatio = 0.6180339887;
  std::vector<float> v;
  for (int i = 0; i < hits; ++i)
    v.push_back(kHalfLength * float(2 * std::fmod(i * kGoldenRatio, 1) - 1));
  std::vector<std::int32_t> bin_begin;
  for (int bin = 0; bin < kAzimuthBins; ++bin) {
    const double before = (double(bin) / kAzimuthBins - from) / (to - from);
    bin_begin.push_back(std::int32_t(hits * std::clamp(before, 0.0, 1.0)));
  }
  Density density;
  density.estimate(Surface(toy::cylinder(100, kHalfLength), 0), v, bin_begin);
  density.mark_live(occupied_sectors(hits, bin_begin), hits);
  return density;
}

/// The hits per mm and per turn, at an azimuth in turns half way along the layer.
double density_at(const Density& density, double azimuth) {
  return density.along[Surface::kBins / 2] * density.around[int(azimuth * Density::kSectors)];
}

}  // namespace

TEST_CASE("a wedge is as dense as the whole layer that it was cut from") {
  constexpr int kHitsPerTurn = 20'000;
  const double expected = kHitsPerTurn / (2 * kHalfLength);
  // The narrowest lies within one sector.
  for (const double width : {1.0, 0.5, 0.1, 1.0 / 64}) {
    CAPTURE(width);
    const double from = width < 1 ? 0.25 : 0;
    const Density density = density_of(int(kHitsPerTurn * width), from, from + width);
    CHECK(std::abs(density_at(density, from + width / 2) / expected - 1) < 0.15);
    CHECK(std::abs(density.concentration * width - 1) < 0.15);
  }
}

TEST_CASE("a layer counts as absent outside a wedge, but not where few hits leave it empty") {
  const Density wedge = density_of(2000, 0.25, 0.5);
  CHECK(wedge.partial);
  // The wedge's eight sectors, and one on either side.
  CHECK(wedge.live == 0x3ffu << 7);
  CHECK(!density_of(2000, 0, 1).partial);
  CHECK(!density_of(3, 0.25, 0.5).partial);
}

TEST_CASE("the hits of one particle do not make their place look crowded") {
  CHECK(density_of(4, 0.25, 0.251).concentration == 1);
}

}  // namespace unhelix

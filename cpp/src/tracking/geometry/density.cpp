#include "tracking/geometry/density.hpp"

#include <algorithm>
#include <bit>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// One particle leaves up to this many hits on a layer, which says nothing about the density.
constexpr int kOwnHits = 4;

/// The hits in the `part`-th of `parts` equal ranges of azimuth.
int hits_in(int part, int parts, int hits, std::span<const std::int32_t> bin_begin) {
  const std::size_t width = bin_begin.size() / parts;
  const int end = part + 1 < parts ? bin_begin[(part + 1) * width] : bin_begin[0] + hits;
  return end - bin_begin[part * width];
}

}  // namespace

void Density::estimate(const Surface& s, std::span<const float> v,
                       std::span<const std::int32_t> bin_begin) {
  constexpr int kBins = Surface::kBins, kSample = 1024, kMostParts = 8;
  const int hits = int(v.size()), stride = 1 + hits / kSample;
  std::array<float, kBins> counts{};
  for (int i = 0; i < hits; i += stride) counts[s.bin(v[i])] += float(stride);
  // A long strip is in the way of a track anywhere along its length, and not just at its centre.
  const float reach = std::max(s.half_strip() * s.bins_per_mm, 1.f);
  const int neighbours = std::min(int(reach + 0.5f), kBins - 1);
  const auto share = [&](int step) {
    return std::clamp(reach + 0.5f - float(std::abs(step)), 0.f, 1.f) / (2 * reach);
  };
  const float even = (1 + tuning::kEvenShare * float(hits)) / kBins;
  filled = 0;
  for (int bin = 0; bin < kBins; ++bin) {
    float smoothed = 0;
    for (int step = -neighbours; step <= neighbours; ++step) {
      // What would lie beyond an edge is folded back.
      const int other =
          bin + step < 0 ? -1 - (bin + step) : std::min(bin + step, 2 * kBins - 1 - (bin + step));
      smoothed += share(step) * counts[other];
    }
    along[bin] = s.bins_per_mm * ((1 - tuning::kEvenShare) * smoothed + even);
    filled |= std::uint32_t(smoothed > 0) << bin;
  }

  around.fill(1);
  concentration = 1;
  if (hits <= kOwnHits) return;
  // A sector that is only partly filled is as dense as the parts of it that its hits lie in.
  const int parts = std::min(int(bin_begin.size()) / kSectors, kMostParts);
  float weighted = 0;
  for (int sector = 0; sector < kSectors; ++sector) {
    float count = 0, pairs = 0;
    for (int part = sector * parts; part < (sector + 1) * parts; ++part) {
      const float n = float(hits_in(part, kSectors * parts, hits, bin_begin));
      count += n, pairs += n * std::max(n - kOwnHits, 0.f);
    }
    const float local = std::max(count - kOwnHits, float(parts) * pairs / (count + 1));
    around[sector] = std::max(kSectors * local / float(hits), 1.f);
    weighted += count * around[sector];
  }
  concentration = weighted / float(hits);
}

void Density::mark_live(std::uint32_t occupied, int hits) {
  live_bins = filled;
  live = occupied | std::rotl(occupied, 1) | std::rotr(occupied, 1);
  int widest_gap = 0;
  for (std::uint32_t gaps = ~live; gaps && live; gaps &= std::rotl(gaps, 1)) ++widest_gap;
  // Hits come in clumps. This is the log of the chance that all clumps miss such a gap.
  const int clumps = std::max(std::popcount(occupied), hits / (2 * kOwnHits));
  const float by_chance = float(clumps) * std::log(1 - float(widest_gap) / kSectors);
  partial = by_chance < -tuning::kSigmas * tuning::kSigmas / 2;
}

std::uint32_t occupied_sectors(int hits, std::span<const std::int32_t> bin_begin) {
  std::uint32_t occupied = 0;
  for (int sector = 0; hits > 0 && sector < Density::kSectors; ++sector) {
    occupied |= std::uint32_t(hits_in(sector, Density::kSectors, hits, bin_begin) > 0) << sector;
  }
  return occupied;
}

}  // namespace unhelix

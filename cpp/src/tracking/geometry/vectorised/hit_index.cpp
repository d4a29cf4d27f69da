#include "tracking/geometry/hit_index.hpp"

#include <algorithm>
#include <numeric>

#include "tracking/geometry/vectorised/layer_of.hpp"
#include "tracking/geometry/vectorised/scanner.hpp"
#include "tracking/tuning.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// A point's key is its layer, and then its azimuth to this many bits.
constexpr int kPhiBits = 22;
constexpr int kPhiMask = (1 << kPhiBits) - 1;
/// Sorting fetches the place of the point that is this many ahead.
constexpr int kPrefetchAhead = 48;

/// Few enough bins to fill quickly, and enough that a small window is one chunk. The hits lie in
/// one of `parts` equal parts of the azimuth.
int log2_bins(std::int32_t hits, int parts) {
  return std::clamp<int>(std::bit_width(std::uint32_t(hits) * parts) - 2, 6, kPhiBits);
}

/// One over the share of the azimuth that an event's points lie in, from a sample of their keys.
int azimuth_parts(std::span<const std::int32_t> keys) {
  constexpr std::size_t kSample = 256;
  if (keys.size() < kSample) return 1;
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < keys.size(); i += keys.size() / kSample) {
    seen |= std::uint64_t{1} << ((keys[i] & kPhiMask) >> (kPhiBits - 6));
  }
  return 64 / std::popcount(seen);
}

Ints is_finite(Floats v) { return (Ints(v) & 0x7f800000) != 0x7f800000; }

/// The vector at `i`, filled up with zeros at the end of the column.
Floats load_padded(std::span<const float> column, std::size_t i) {
  if (i + kLanes <= column.size()) [[likely]] {
    return load(column.data() + i);
  }
  float tail[kLanes] = {};
  std::copy(column.begin() + i, column.end(), tail);
  return load(tail);
}

/// Give each point its key, and count each layer's points.
bool classify(const Geometry& geometry, const Points& points, HitIndex& index) {
  const auto& surfaces = geometry.surfaces;
  int last = 0;  // points usually come layer by layer
  for (std::size_t i = 0; i < points.x.size(); i += kLanes) {
    Floats x = load_padded(points.x, i), y = load_padded(points.y, i), z = load_padded(points.z, i);
    if (bits(is_finite(x) & is_finite(y) & is_finite(z)) != kAllLanes) return false;
    x = clamp(x, -kFarAwayMm, kFarAwayMm);
    y = clamp(y, -kFarAwayMm, kFarAwayMm);
    const Floats r = sqrt(x * x + y * y);
    Ints layer = splat(last);
    if (!surfaces[last].overlaps && bits(inside(surfaces[last].catchment, r, z)) == kAllLanes) {
      index.layers[last].size += kLanes;
    } else {
      layer = layer_of(geometry, r, z);
      for_each_bit(bits(layer != kOffLayer), [&](int lane) {
        last = layer[lane];
        ++index.layers[last].size;
      });
    }
    const Ints phi = to_ints(clamp(turns(x, y) * (1 << kPhiBits), 0, kPhiMask));
    store(index.key.data() + i, layer << kPhiBits | phi);
  }
  return true;
}

template <class T>
void grow_to(std::vector<T>& column, std::size_t size) {
  if (column.size() < size) column.resize(size);
}

/// Give each layer its slots and bins.
void lay_out(HitIndex& index, int parts) {
  std::int32_t slots = HitIndex::kChunk, bins = 0;
  index.size = 0;
  for (auto& layer : index.layers) {
    layer = {slots, layer.size, bins, log2_bins(layer.size, parts)};
    slots += layer.size + HitIndex::kChunk;
    bins += 1 << layer.log2_bins;
    index.size += layer.size;
  }
  // A chunk may start in the last padding.
  const std::size_t room = slots + HitIndex::kChunk;
  grow_to(index.r, room);
  grow_to(index.z, room);
  grow_to(index.hits, room);
  index.claims.assign(room / 64 + 1, 0);
  index.bin_begin.assign(bins + 1, 0);  // the last takes the points on no layer
}

void pad(HitIndex& index, std::int32_t from) {
  std::fill_n(index.z.data() + from, HitIndex::kChunk, HitIndex::kGone);
}

/// Turn the keys into bins.
void find_bins(std::size_t count, HitIndex& index) {
  std::array<std::int32_t, kOffLayer + 1> first_bins, shifts;
  first_bins.fill(std::int32_t(index.bin_begin.size()) - 1), shifts.fill(kPhiBits);
  for (std::size_t l = 0; l < index.layers.size(); ++l) {
    first_bins[l] = index.layers[l].first_bin, shifts[l] = kPhiBits - index.layers[l].log2_bins;
  }
  for (std::int32_t *key = index.key.data(), *end = key + count; key < end; key += kLanes) {
    const Ints layer = load(key) >> kPhiBits, phi = load(key) & kPhiMask;
    const int usual = *key >> kPhiBits;
    store(key, bits(layer == usual) == kAllLanes
                   ? first_bins[usual] + (phi >> shifts[usual])
                   : gather(first_bins.data(), layer) + (phi >> gather(shifts.data(), layer)));
  }
}

void sort_points(const Points& points, HitIndex& index) {
  const std::ptrdiff_t count = std::ssize(points.x);
  find_bins(count, index);
  std::int32_t *key = index.key.data(), *edges = index.bin_begin.data();
  for (std::ptrdiff_t i = 0; i < count; ++i) ++edges[key[i]];
  for (const auto& layer : index.layers) {
    std::int32_t* first = edges + layer.first_bin;
    std::inclusive_scan(first, first + (1 << layer.log2_bins), first, std::plus{}, layer.begin);
  }
  // Each bin is filled from its end, which leaves its edge at its beginning. Points on no layer
  // all go to slot 0, which is padding.
  index.bin_begin.back() = 0;
  for (std::ptrdiff_t i = count - 1; i >= 0; --i) key[i] = std::max(--edges[key[i]], 0);
  std::fill_n(key + count, kPrefetchAhead, 0);
  HitIndex::Hit* hits = index.hits.data();
  const float *x = points.x.data(), *y = points.y.data(), *z = points.z.data();
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    __builtin_prefetch(hits + key[i + kPrefetchAhead], 1);
    hits[key[i]] = {x[i], y[i], z[i], std::int32_t(i)};
  }
  hits[0] = {};
}

void fill_columns(const HitIndex::Range& layer, HitIndex& index) {
  const std::int32_t end = layer.begin + layer.size;
  for (std::int32_t slot = layer.begin; slot < end; slot += kLanes) {
    const auto [x, y, z] = fetch(index, [slot](int lane) { return slot + lane; });
    store(&index.r[slot], sqrt(x * x + y * y));
    store(&index.z[slot], z);
  }
  pad(index, end);
}

/// A point that is given twice must not make a second track. Its copies are near it in the bin.
void drop_repeats(const HitIndex::Range& layer, HitIndex& index) {
  constexpr int kNeighbours = 8;
  const std::int32_t end = layer.begin + layer.size;
  for (std::int32_t slot = layer.begin; slot < end; slot += kLanes) {
    const Floats r = load(&index.r[slot]), z = load(&index.z[slot]);
    Ints repeated{};
    for (int step = 1; step <= kNeighbours; ++step) {
      repeated |= (r == load(&index.r[slot + step])) & (z == load(&index.z[slot + step]));
    }
    for_each_bit(bits(repeated) & first(end - slot), [&](int lane) {
      const auto& hit = index.hits[slot + lane];
      for (int next = slot + lane + 1; next < std::min(slot + lane + 1 + kNeighbours, end);
           ++next) {
        const auto& other = index.hits[next];
        if (hit.x == other.x && hit.y == other.y && hit.z == other.z) index.claim(slot + lane);
      }
    });
  }
}

std::span<const std::int32_t> bins_of(const HitIndex& index, const HitIndex::Range& layer) {
  return std::span(index.bin_begin).subspan(layer.first_bin, 1 << layer.log2_bins);
}

void estimate_density(const Geometry& geometry, HitIndex& index) {
  index.density.resize(index.layers.size());
  for (std::size_t l = 0; l < index.layers.size(); ++l) {
    const auto& layer = index.layers[l];
    const Surface& s = geometry.surfaces[l];
    const auto v = std::span(s.along(index.r, index.z)).subspan(layer.begin, layer.size);
    index.density[l].estimate(s, v, bins_of(index, layer));
  }
}

/// Note which parts of which layers the event has hits on, before any are taken.
void survey(const Geometry& geometry, HitIndex& index) {
  float area = 0;
  for (std::size_t l = 0; l < index.layers.size(); ++l) {
    const auto& layer = index.layers[l];
    Density& density = index.density[l];
    density.mark_live(occupied_sectors(layer.size, bins_of(index, layer)), layer.size);
    index.present[l] = layer.size > 0;
    area += geometry.surfaces[l].eta_span * float(std::popcount(density.live));
  }
  index.indexed = index.size;
  index.occupancy = float(index.size) / (area * (2 * kPi / Density::kSectors) + 1e-3f);
}

void drop_claimed_from(HitIndex::Range& layer, HitIndex& index) {
  // kept[i]: how many hits stay before the layer's i-th. It maps the bins onto the new slots.
  std::int32_t* kept = index.key.data();
  std::int32_t count = 0;
  for (std::int32_t i = 0; i < layer.size; ++i) {
    kept[i] = count;
    index.hits[layer.begin + count] = index.hits[layer.begin + i];
    count += !index.claimed(layer.begin + i);
  }
  kept[layer.size] = count;
  for (auto& bin : std::span(&index.bin_begin[layer.first_bin], 1 << layer.log2_bins)) {
    bin = layer.begin + kept[bin - layer.begin];
  }
  index.size -= layer.size - count;
  layer.size = count;
  fill_columns(layer, index);
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {
using namespace UNHELIX_ISA;

template <>
bool index_hits<kIsa>(const Geometry& geometry, const Points& points, HitIndex& index) {
  index.points = points;
  index.layers.assign(geometry.surfaces.size(), {});
  grow_to(index.key, points.x.size() + kPrefetchAhead);
  if (!classify(geometry, points, index)) return false;
  lay_out(index, azimuth_parts(std::span(index.key).first(points.x.size())));
  sort_points(points, index);
  pad(index, 0);
  for (const auto& layer : index.layers) {
    fill_columns(layer, index);
    drop_repeats(layer, index);
  }
  return true;
}

template <>
void survey_hits<kIsa>(const Geometry& geometry, HitIndex& index) {
  estimate_density(geometry, index);
  survey(geometry, index);
}

template <>
void drop_claimed<kIsa>(const Geometry& geometry, HitIndex& index) {
  for (auto& layer : index.layers) drop_claimed_from(layer, index);
  std::ranges::fill(index.claims, 0);
  estimate_density(geometry, index);
}

}  // namespace unhelix

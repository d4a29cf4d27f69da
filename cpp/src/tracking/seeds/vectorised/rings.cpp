// Unraveling a layer's hits about the central helix of a band, and setting their bits.
#include "tracking/seeds/rings.hpp"

#include <numeric>

#include "physics/vectorised/field.hpp"
#include "tracking/seeds/vectorised/band.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

Floats asin(Floats sine) { return atan2(sine, sqrt(1 - sine * sine)); }

/// Accurate to 1e-5.
Floats asinh(Floats t) {
  const Floats v = abs(t) + sqrt(1 + t * t);
  const Floats mantissa = Floats((Ints(v) & 0x007fffff) | 0x3f800000);
  const Floats q = (mantissa - 1) / (mantissa + 1), q2 = q * q;
  return copysign(std::numbers::ln2_v<float> * to_floats((Ints(v) >> 23) - 127) +
                      q * (2 + q2 * (0.66634f + 0.4382f * q2)),
                  t);
}

/// The hits that go into a layer's rings, in the order of their slots.
struct Unraveled {
  std::vector<std::int32_t> keys, slots;  ///< As in `Rings`.
  std::vector<std::int32_t> places;       ///< The byte of a hit's first bin, among all rings.
  std::vector<std::int32_t> runs;         ///< That bin's bit, plus 8 times the number of its bins.
  int count = 0;
};

class Unraveler {
 public:
  Unraveler(const Search& search, SidedBand sided, int layer)
      : search_(search),
        surface_(search.geometry.surfaces[layer]),
        rows_(sided.band.rows[layer]),
        range_(search.index.layers[layer]),
        bend_(sided.bend()),
        lean_(sided.lean()),
        curvature_(sided.side * sided.band.curvature()),
        d0_(sided.side * sided.band.d0()),
        bins_(sided.band.bins),
        width_(bins_ / 8) {}

  void unravel(Unraveled& out) const {
    for (auto* column : {&out.keys, &out.slots, &out.places, &out.runs}) {
      make_room(*column, range_.size);
    }
    int count = 0;
    for (int slot = range_.begin, end = slot + range_.size; slot < end; slot += kLanes) {
      Ints wanted = load(&search_.index.z[slot]) < HitIndex::kGone;
      const auto [azimuth, eta] =
          unraveled(fetch(search_.index, [slot](int lane) { return slot + lane; }), wanted);
      const Floats place = (eta - rows_.first_eta) * rows_.per_eta;
      wanted &= (place >= 0) & (place < float(rows_.count));
      const Bits keep = bits(wanted) & first(end - slot);
      const Ints row = to_ints(zero_unless(wanted, place));
      const Floats reach =
          look_up(rows_.reach, to_ints((to_floats(row) + 0.5f) * (32.f / float(rows_.count))));
      const Ints low = to_ints((azimuth - reach + 1) * float(bins_)),
                 high = to_ints((azimuth + reach + 1) * float(bins_));
      const Ints laps = to_ints((to_floats(low) + 0.5f) * (1.f / float(width_)));
      const Ints whole = to_ints((azimuth + 1) * float(Rings::kTurn)) & (Rings::kTurn - 1);
      compress(&out.keys[count], row * Rings::kTurn + whole, keep);
      compress(&out.places[count], low + (row - laps) * width_, keep);
      compress(&out.runs[count],
               (laps & 7) + 8 * (high - low + 1) + ((high - laps * width_ >= width_) & INT32_MIN),
               keep);
      count += compress(&out.slots[count], slot + lane_numbers(), keep);
    }
    out.count = count;
  }

  void set_bits(const Unraveled& hits, Rings& rings) const {
    // A spare block lets eight bytes be written at once anywhere.
    const std::size_t blocks = std::size_t(rows_.count) * (bins_ / kBinsPerBlock) + 1;
    if (rings.blocks.size() < blocks) rings.blocks.resize(blocks);
    auto* bytes = reinterpret_cast<std::uint8_t*>(rings.blocks.data());
    std::memset(bytes, 0, blocks * sizeof(Rings::Block));
    const std::int32_t *places = hits.places.data(), *runs = hits.runs.data();
    for (int i = 0, count = hits.count; i < count; ++i) {
      const unsigned run = unsigned(runs[i]);
      if (run < 8 * 9) [[likely]] {
        std::uint64_t word;
        std::memcpy(&word, bytes + places[i], sizeof word);
        word |= (0x0101010101010101u >> (64 - (run & ~7u))) << (run & 7);
        std::memcpy(bytes + places[i], &word, sizeof word);
        continue;
      }
      // Its bins are many, or go on in the next bit of the ring's first byte.
      const int start = places[i] % width_;
      for (int at = start, end = start + int((run & INT32_MAX) / 8); at < end; ++at) {
        bytes[places[i] - start + at % width_] |= std::uint8_t(1 << ((run + at / width_) & 7));
      }
    }
  }

 private:
  /// The azimuth in turns at which the helix through each hit set out, and the eta of the line to
  /// the hit from the centre of the beam region, once that helix is rolled out flat.
  std::pair<Floats, Floats> unraveled(Position hit, Ints& reached) const {
    constexpr float kMaxSine = 0.999f;
    const Seeder::Config& config = search_.config;
    if (surface_.stereo && search_.sliding == Sliding::yes) hit = slid_back(hit);
    hit = hit - Position{splat(config.beam_x), splat(config.beam_y), splat(config.beam_z)};
    const Floats r = radius(hit), azimuth = turns(hit.x, hit.y);
    if (bend_ == 0 && lean_ == 0) return {azimuth, asinh(hit.z / r)};

    const Floats inverse_r = 1 / r;
    const Floats field = bending(search_.geometry.field, kFieldLever * r,
                                 config.beam_z + kFieldLever * hit.z, hit.z * inverse_r);
    const Floats sine = bend_ * field * r + lean_ * inverse_r;
    reached &= (abs(sine) < kMaxSine) & (r > std::abs(d0_));
    return {azimuth - asin(clamp(sine, -kMaxSine, kMaxSine)) * (0.5f / kPi),
            asinh(hit.z / arc_to(r))};
  }

  /// The transverse path from the perigee.
  Floats arc_to(Floats r) const {
    const Floats chord = sqrt(at_least((r * r - d0_ * d0_) * (1 / (1 + curvature_ * d0_)), 1));
    const Floats half_turn = clamp(0.5f * std::abs(curvature_) * chord, 1e-3f, 1);
    return chord * asin(half_turn) / half_turn;
  }

  /// Where a stereo point was, if its track is the central helix.
  Position slid_back(const Position& hit) const {
    Position at = hit;
    // On a disc the slide changes the radius, and with it the direction.
    for (int round = 0; round < surface_.along(2, 1); ++round) {
      const Floats r = radius(at), x = at.x / r, y = at.y / r;
      const Floats sine =
          clamp(0.5f * curvature_ * r - (d0_ + 0.5f * curvature_ * d0_ * d0_) / r, -0.9f, 0.9f);
      const Floats cosine = sqrt(1 - sine * sine), t = (at.z - search_.config.beam_z) / arc_to(r);
      const Helix h{
          at.x, at.y, at.z, x * cosine - y * sine, y * cosine + x * sine, splat(curvature_), t};
      at = slid(hit, -slide_on(surface_, incidence(h, surface_, r)), surface_);
    }
    return at;
  }

  const Search& search_;
  const Surface& surface_;
  const Rows& rows_;
  const HitIndex::Range range_;
  const float bend_, lean_, curvature_, d0_;
  const int bins_, width_;
};

/// `widest` is the most turns that a peak's window spans.
void sort_into_buckets(const Unraveled& hits, float widest, Rings& rings) {
  const int log2_buckets = std::clamp<int>(std::bit_width(unsigned(hits.count)) - 2, 3, 14);
  const int shift = rings.bucket_shift = 16 - log2_buckets, buckets = 1 << log2_buckets;
  const int again = std::min(int(widest * float(buckets)) + 2, buckets), count = hits.count;
  rings.bucket_begin.assign(buckets + again + 2, 0);
  std::int32_t* begin = rings.bucket_begin.data();
  const std::int32_t *from_keys = hits.keys.data(), *from_slots = hits.slots.data();
  const auto bucket = [&](int i) { return (from_keys[i] & (Rings::kTurn - 1)) >> shift; };
  for (int i = 0; i < count; ++i) ++begin[bucket(i) + 2];
  std::partial_sum(begin, begin + buckets + 2, begin);
  const int repeated = begin[again + 1];
  make_room(rings.keys, count + repeated), make_room(rings.slots, count + repeated);
  std::int32_t *keys = rings.keys.data(), *slots = rings.slots.data();
  for (int i = 0; i < count; ++i) {
    const int to = begin[bucket(i) + 1]++;
    keys[to] = from_keys[i], slots[to] = from_slots[i];
  }
  std::copy_n(keys, repeated, keys + count), std::copy_n(slots, repeated, slots + count);
  for (int i = 1; i <= again; ++i) begin[buckets + i] = count + begin[i];
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void unravel_layer<UNHELIX_ISA::kIsa>(const Search& search, SidedBand band, int layer, Rings& rings,
                                      Worker& worker) {
  using namespace UNHELIX_ISA;
  auto& hits = worker.ring_scratch.as<Unraveled>();
  const Unraveler unraveler(search, band, layer);
  unraveler.unravel(hits);
  unraveler.set_bits(hits, rings);
  const Rows& rows = band.band.rows[layer];
  if (!rows.seeds) return;
  sort_into_buckets(hits, 2 * std::ranges::max(rows.reach) + 2 / float(band.band.bins), rings);
}

}  // namespace unhelix

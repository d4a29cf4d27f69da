// Doublets of a middle hit and a partner, and which inner and outer ones can be one track's.
//
// This runs on every doublet, so it only bounds what triplets.hpp then works out. See band.hpp for
// `bend` and `lean`.
#pragma once

#include "tracking/seeds/vectorised/band.hpp"

namespace unhelix::UNHELIX_ISA {

/// The middle hits of a vector of doublets. They come in order, and are usually neighbours.
class Owners {
 public:
  explicit Owners(const std::int32_t* owners)
      : first_(owners[0]),
        offsets_(load(owners) - first_),
        close_(owners[kLanes - 1] - first_ < kLanes) {}

  /// Their entries in a column.
  Floats operator()(const float* column) const {
    return close_ ? Floats(permute(Ints(load(column + first_)), offsets_))
                  : gather(column + first_, offsets_);
  }

 private:
  int first_;
  Ints offsets_;
  bool close_;
};

/// The chords of a vector of doublets, taken outward.
struct Chords {
  Floats r;          ///< The partner's distance from the beam, in mm.
  Floats sine;       ///< The sine to the radial line at the partner: `bend * middle r + lean / r`.
  Floats t;          ///< About cot(theta).
  Floats inverse_r;  ///< One over `r`.
  Floats inverse;    ///< One over the length in the bending plane.
};

/// `sense` is 1 for outer partners and -1 for inner ones.
inline Chords chords_to(const Position& partner, const Middles& middles, const Owners& of,
                        float sense) {
  const Position d = partner - Position{of(middles.x), of(middles.y), of(middles.z)};
  const Floats length = sqrt(d.x * d.x + d.y * d.y + 1e-2f), r = radius(partner),
               both = 1 / (length * r);
  return {r, sense * (partner.x * d.y - partner.y * d.x) * both, sense * d.z * r * both,
          both * length, both * r};
}

/// A sine and a cot(theta) in steps, as `paired` numbers. The second wraps around, which now and
/// then lets a wrong doublet through.
inline Ints in_steps(Floats sine, Floats t) {
  constexpr float kPerSine = 16384, kPerT = 4096;
  return paired(to_ints(clamp(sine, -1.99f, 3.99f) * kPerSine),
                to_ints(clamp(t, -1e5f, 1e5f) * kPerT));
}

/// The doublets with one layer. Those of middle hit m are [ends[m], ends[m + 1]).
struct Doublets {
  Band band;
  std::int32_t ends[Middles::kMost + 1];
  int count = 0;
  const Surface* slid_on = nullptr;  ///< The layer, if its points have slid.
  std::vector<std::int32_t> owner;   ///< The middle hit of each.
  std::vector<std::int32_t> slot;    ///< The slot of each one's partner.
  /// An outer doublet's direction `in_steps`. For an inner doublet, the box in which that must lie.
  std::vector<std::int32_t> direction, width;

  /// Call when the band has been collected.
  [[gnu::noinline]] void list(const Middles& middles) {
    for (auto* column : {&owner, &slot, &direction, &width}) make_room(*column, band.scanned);
    const float *rs = band.r.data(), *zs = band.z.data();
    const std::int32_t* from = band.slot.data();
    std::int32_t *owners = owner.data(), *slots = slot.data(), found = 0;
    for (int m = 0, last = middles.count; m < last; ++m) {
      ends[m] = found;
      int i = band.begin[m];
      const int end = band.end[m];
      const Floats low_z = splat(band.low_z[m]), low_slope = splat(band.low_slope[m]);
      const Floats high_z = splat(band.high_z[m]), high_slope = splat(band.high_slope[m]);
      do {
        const Floats r = load(rs + i);
        const Bits inside = between(low_z + low_slope * r, load(zs + i), high_z + high_slope * r);
        store(owners + found, splat(m));
        found += compress(slots + found, load(from + i), inside & first(end - i));
        i += kLanes;
      } while (i < end);
    }
    ends[middles.count] = count = found;
    store(owners + found, splat(found ? owners[found - 1] : 0)), store(slots + found, Ints{});
  }

  /// Fill `direction` for outer doublets.
  [[gnu::noinline]] void find_directions(const Search& search, const Middles& middles) {
    for_chords(search, middles, 1, [to = direction.data()](int i, const Owners&, const Chords& c) {
      store(to + i, in_steps(c.sine, c.t));
    });
  }

  [[gnu::noinline]] void slide_back(std::span<Position> partners, const Middles& middles,
                                    const std::int32_t* owners) const {
    for (Position& partner : partners) {
      const Owners of(std::exchange(owners, owners + kLanes));
      const Position middle{of(middles.x), of(middles.y), of(middles.z)};
      partner = slid(partner, -slide_of(partner, middle, Floats{}, *slid_on), *slid_on);
    }
  }

  /// Call `visit(first doublet, owners, chords)` for each vector of doublets. The work goes in
  /// short loops, of which the processor can overlap several rounds.
  template <class Visit>
  [[gnu::always_inline]] void for_chords(const Search& search, const Middles& middles, float sense,
                                         Visit&& visit) const {
    constexpr int kVectors = 16;
    const std::int32_t *owners = owner.data(), *slots = slot.data();
    for (int first = 0, doublets = count; first < doublets; first += kVectors * kLanes) {
      const int vectors = std::min(kVectors, (doublets - first + kLanes - 1) / kLanes);
      Position partners[kVectors];
      Chords chords[kVectors];
      for (int v = 0, i = first; v < vectors; ++v, i += kLanes) {
        const auto [x, y, z] = fetch(search.index, [&](int lane) { return slots[i + lane]; });
        partners[v] = {x - search.config.beam_x, y - search.config.beam_y, z};
      }
      if (slid_on) slide_back({partners, std::size_t(vectors)}, middles, owners + first);
      for (int v = 0, i = first; v < vectors; ++v, i += kLanes) {
        chords[v] = chords_to(partners[v], middles, Owners(owners + i), sense);
      }
      for (int v = 0, i = first; v < vectors; ++v, i += kLanes)
        visit(i, Owners(owners + i), chords[v]);
    }
  }
};

/// Works out what each inner doublet allows of the outer ones on a layer.
class InnerBoxes {
 public:
  InnerBoxes(const Search& search, const Middles& middles, std::array<int, 3> layers,
             const Band& outer, Bends bends)
      : search_(search),
        middles_(middles),
        inner_(search.geometry.surfaces[layers[0]]),
        middle_(search.geometry.surfaces[layers[1]]),
        outer_(search.geometry.surfaces[layers[2]]),
        bends_(bends) {
    for (int i = 0; i < middles.count; i += kLanes) {
      const Floats r = load(middles.r + i), least = load(outer.least_step + i);
      const Floats near = 1 / (r + least), far = 1 / (r + load(outer.most_step + i));
      const Floats drop =
          at_least(abs(load(middles.z + i) - outer_.position) - outer_.half_depth, 0.5f);
      store(outer_inverse_r_ + i, 0.5f * (near + far));
      store(outer_spread_ + i, 0.5f * abs(near - far));
      store(outer_inverse_ + i, 1 / outer_.across(least, drop));
      store(kink_ + i, load(middles.kink + i) / (r * r));
    }
  }

  [[gnu::noinline]] void find(Doublets& inner) const {
    const float max_d0 = search_.iteration.max_d0;
    const Bends bends = bends_;
    // Whether a step in depth is one in z, on the middle layer and on the outer one.
    const bool middle_in_z = middle_.across(false, true), outer_in_z = outer_.across(false, true);
    const bool leans_far = outer_in_z && !search_.iteration.from_beam;
    const float outer_depth = outer_.half_depth;
    const Errors in(inner_, middle_, search_.iteration.seed_gate),
        out(outer_, middle_, search_.iteration.seed_gate);
    std::int32_t *lows = inner.direction.data(), *widths = inner.width.data();
    inner.for_chords(
        search_, middles_, -1,
        [&](int i, const Owners& of, const Chords& c) __attribute__((always_inline)) {
          // Errors are times the gate's sigmas.
          const Floats steep = abs(c.t),
                       outer_inverse = of(outer_inverse_) * (outer_in_z ? steep : splat(1.f));
          const Floats radial = in.radial * c.inverse + out.radial * outer_inverse;
          const Floats blur =
              in.around * c.inverse + out.around * outer_inverse + radial * abs(c.sine);
          const Floats blur_t = in.axial * c.inverse + out.axial * outer_inverse + radial * steep;

          const Floats r = of(middles_.r), most = of(middles_.lean);
          const Floats low = max((c.sine - (bends.high * r + blur)) * c.r, -most);
          const Floats high = min((c.sine - (bends.low * r - blur)) * c.r, most);
          Floats outer_inverse_r = of(outer_inverse_r_), outer_spread = of(outer_spread_);
          if (leans_far) {
            // The slope tells where on the disc the outer hit is.
            const Floats step =
                1 / at_least(outer_inverse, 1e-4f) + outer_depth / at_least(steep, 0.1f);
            const Floats ahead = sqrt(at_least(r * r - square(c.sine * c.r), 0));
            outer_inverse_r = 1 / sqrt(r * r + step * (step + 2 * ahead));
            outer_spread = min(outer_spread, (outer_depth + blur_t * step) / at_least(steep, 0.1f) *
                                                 square(outer_inverse_r));
          }
          const Floats lean = 0.5f * (low + high), per_lean = c.inverse_r - outer_inverse_r;
          const Floats sine = c.sine - lean * per_lean;
          const Floats bent = min(abs(c.sine) + max_d0 * c.inverse_r, bends.most() * r),
                       secant2 = 1 + c.t * c.t;
          const Floats kink =
              of(kink_) * (middle_in_z ? splat(1.f) : rough_sqrt(secant2)) * (bent * bent);
          const Floats range = at_least(high - lean, 0) * per_lean + abs(lean) * outer_spread;
          constexpr float kRounding = 3e-4f, kWholeT = 15.99f;
          const Floats half = kRounding + rough_sqrt(square(range) + kink + square(blur));
          const Floats half_t = kRounding + rough_sqrt(kink * secant2 + square(blur_t));
          // An empty box lies where no sine does.
          const Ints possible = low < high + blur * c.r;
          store(lows + i, in_steps(possible ? sine - half : splat(-2.f), c.t - half_t));
          store(widths + i,
                in_steps(zero_unless(possible, 2 * half), at_most(2 * half_t, kWholeT)));
        });
  }

 private:
  /// The errors of a chord's ends on two layers, in mm.
  struct Errors {
    Errors(const Surface& a, const Surface& b, float gate)
        : around(summed(a.sigma_u, b.sigma_u, gate)),
          radial(summed(a.sigma_r(), b.sigma_r(), gate)),
          axial(summed(a.sigma_z(), b.sigma_z(), gate)) {}

    /// Adding the errors of two chords that share a hit makes them this much too large.
    static constexpr float kExcess = 1.15f;
    static float summed(float a, float b, float gate) {
      return std::sqrt(gate * (a * a + b * b)) / kExcess;
    }

    float around, radial, axial;
  };

  const Search& search_;
  const Middles& middles_;
  const Surface &inner_, &middle_, &outer_;
  const Bends bends_;
  // For each middle hit.
  Middles::Column<float> outer_inverse_r_;  ///< One over the radius of an outer partner, in 1/mm.
  Middles::Column<float> outer_spread_;     ///< How much that may differ either way.
  Middles::Column<float> outer_inverse_;    ///< One over the step in depth to the outer layer.
  Middles::Column<float> kink_;  ///< The variance of the scattering, per squared sine of the bend.
};

}  // namespace unhelix::UNHELIX_ISA

// Where on a layer a track's hit can be, and what finding one there is worth.
#pragma once

#include "tracking/geometry/vectorised/scanner.hpp"
#include "tracking/iterations.hpp"
#include "tracking/tuning.hpp"

namespace unhelix::UNHELIX_ISA {

/// Looks up the hits where up to 256 tracks cross a layer.
using HitScanner = Scanner<256, 16, tuning::kMaxCaught, tuning::kMaxWindowHits>;

/// Where tracks cross a layer, and how far off a hit of theirs may be.
struct Target {
  Floats r, turns, z;
  Floats z_per_r;                          ///< the track's slope there
  Floats radial_variance, axial_variance;  ///< of the residuals, the hit's resolution included
};

/// How the predicted position relates to the layer's edges.
struct Coverage {
  Ints near;    ///< the track may have left a hit
  Ints inside;  ///< it should have
};

inline Coverage coverage(const Surface& s, const Target& at, const Incidence& in) {
  const Floats spread = rough_sqrt(at.axial_variance) * (s.disc ? in.inverse_rate : splat(1.f));
  const Floats fringe = s.half_depth * (s.disc ? in.inverse_rate : abs(at.z_per_r));
  const Floats margin = min(in.v - s.v_min, s.v_max - in.v);
  return {margin > -fringe - tuning::kSigmas * spread,
          margin > fringe + tuning::kSigmas / 2 * spread};
}

/// Where the hits with a chi2 below `gate` lie.
inline Window window_around(const Surface& s, const Target& at, const Incidence& in, float gate) {
  const Floats across = rough_sqrt(gate * at.radial_variance),
               along = rough_sqrt(gate * at.axial_variance);
  const Floats sideways = s.disc ? across + (along + s.half_depth) * abs(in.slope)
                                 : across * in.inverse_rate + s.half_depth * abs(in.slope);
  // The track's line in (r, z) bends a little within the layer.
  const Floats bend = square(s.half_depth * in.slope) * in.inverse_r;
  const Floats z = at.z - at.z_per_r * at.r,
               height = along + (across * in.sine + bend) * abs(at.z_per_r);
  return {at.turns,  sideways * in.inverse_r * (0.5f / kPi), z - height, at.z_per_r, z + height,
          at.z_per_r};
}

inline Ints sector_of(Floats turns) {
  return to_ints(turns * Density::kSectors) & (Density::kSectors - 1);
}
inline Floats crowding(const Density& density, const Surface& s, Floats v, Ints sector) {
  return look_up(density.along, bin_on(s, v)) * look_up(density.around, sector);
}
inline Floats chance(const HitIndex& index, int layer, const Surface& s, const Target& at,
                     const Incidence& in) {
  return square(crowding(index.density[layer], s, in.v, sector_of(at.turns)) * in.inverse_rate *
                in.inverse_r) *
         at.radial_variance * at.axial_variance;
}

/// What a chi2 takes off a score. Student's t, since scattering has tails and the particle may be
/// slower than assumed.
inline Floats misfit(Floats chi2) {
  return (1 + tuning::kTail / 2) * rough_log(1 + chi2 * (1 / tuning::kTail));
}

/// Log of the odds that a hit is the track's own rather than there by chance.
inline Floats hit_score(Floats chance, Floats chi2) {
  return -0.5f * rough_log(chance) - misfit(chi2);
}

/// Likewise for the first hit after a kink, whose angle is about flat in its logarithm. `chi2` is
/// for the widest.
inline Floats kink_score(Floats chance, Floats chi2) {
  return tuning::kKinkScore - 0.5f * rough_log(chance * square(chi2 + 1e-2f));
}

/// A prompt track that may well come from the beam line is taken to be near it. Otherwise every
/// soft forward track might be a stiff one from elsewhere.
inline Floats likely_d0_variance(const Iteration& iteration, Floats d0, Floats variance) {
  const float max_d0 = iteration.max_d0;
  if (!iteration.from_beam) return splat(square(max_d0));
  const Floats unexplained = square(d0) - square(tuning::kSigmas) * variance;
  return at_most(at_least(unexplained, square(tuning::kTypicalD0)), square(max_d0));
}

/// What a track gains by passing `d0` from the beam. Most come from the beam line itself, and
/// chance ones from anywhere within the limit.
inline Floats beam_score(const Iteration& iteration, Floats d0, Floats variance) {
  const float max_d0 = iteration.max_d0;
  if (!iteration.from_beam) return Floats{};
  variance += square(tuning::kBeamWidth);
  const Floats inverse = 1 / variance;
  return at_least(
      0.5f * rough_log(1 + (2 / kPi) * square(max_d0) * inverse) - misfit(square(d0) * inverse),
      tuning::kOffBeamScore);
}

}  // namespace unhelix::UNHELIX_ISA

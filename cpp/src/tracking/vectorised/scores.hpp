// Scores, for seeds and for branches: logs of the odds that hits are a track's and not chance.
#pragma once

#include "tracking/geometry/density.hpp"
#include "tracking/geometry/vectorised/shape.hpp"
#include "tracking/iterations.hpp"
#include "tracking/tuning.hpp"

namespace unhelix::UNHELIX_ISA {

/// The sector of `Density` that an azimuth in turns lies in.
inline Ints sector_of(Floats azimuth) {
  return to_ints(clamp(azimuth * Density::kSectors, 0, Density::kSectors - 1));
}

/// Whether the bit with this number is set, in each lane.
inline Ints has_bit(std::uint32_t set, Ints number) {
  return (Ints(set >> Unsigneds(number)) & 1) != 0;
}

/// Whether a layer is there in this sector, as far as its hits tell.
inline Ints exists_at(const Density& density, Ints sector) {
  return density.partial ? has_bit(density.live, sector) : splat(-1);
}

/// Whether a layer has hits near this place, so that it was plainly read out there.
inline Ints is_live(const Density& density, const Surface& s, Floats v, Ints sector) {
  return has_bit(density.live, sector) & has_bit(density.live_bins, bin_on(s, v));
}

/// The hits per mm of v that a layer would have if it were as dense all around as at this place.
inline Floats crowding(const Density& density, const Surface& s, Floats v, Ints sector) {
  return look_up(density.along, bin_on(s, v)) * look_up(density.around, sector);
}

/// What a chi2 takes off a score. Student's t, since scattering has tails and the particle may be
/// slower than assumed.
inline Floats misfit(Floats chi2) {
  return (1 + tuning::kTail / 2) * rough_log(1 + chi2 * (1 / tuning::kTail));
}

/// The score of a hit. `chance` is the density of chance hits over the greatest density of the
/// track's own, squared.
inline Floats hit_score(Floats chance, Floats chi2) {
  return -0.5f * rough_log(chance) - misfit(chi2);
}

/// The score of the first hit after a kink, whose angle is about flat in its logarithm, down to a
/// tenth of the widest. `chi2` is for the widest.
inline Floats kink_score(Floats chance, Floats chi2) {
  return tuning::kKinkScore - 0.5f * rough_log(chance * square(chi2 + square(0.1f)));
}

/// The variance of d0 that a track is expected to have. A prompt one that may well come from the
/// beam line is taken to be near it, or every soft forward track might be a stiff one from
/// elsewhere.
inline Floats likely_d0_variance(const Iteration& iteration, Floats d0, Floats variance) {
  if (!iteration.from_beam) return splat(square(iteration.max_d0));
  const Floats unexplained = square(d0) - square(tuning::kSigmas - 1) * variance;
  return at_most(at_least(unexplained, square(tuning::kTypicalD0)), square(iteration.max_d0));
}

/// What a track gains by passing `d0` from the beam. Most prompt ones come from the beam line
/// itself, and chance ones from anywhere within the limit.
inline Floats beam_score(const Iteration& iteration, Floats d0, Floats variance) {
  if (!iteration.from_beam) return Floats{};
  const Floats inverse = 1 / (variance + square(tuning::kBeamWidth));
  return at_least(0.5f * rough_log(1 + (2 / kPi) * square(iteration.max_d0) * inverse) -
                      misfit(square(d0) * inverse),
                  tuning::kOffBeamScore);
}

}  // namespace unhelix::UNHELIX_ISA

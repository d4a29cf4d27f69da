// Stereo points that have slid along their strips, by as much as their tracks are not radial.
#pragma once

#include "physics/vectorised/helix.hpp"
#include "tracking/tuning.hpp"

namespace unhelix::UNHELIX_ISA {

inline Floats slide_on(const Surface& s, const Incidence& in) {
  return clamp(s.stereo_shift * in.slope, -kMaxSlideMm, kMaxSlideMm);
}

/// The errors of a hit on any layer, which only a stereo point's slide adds to.
inline Incidence with_slide(const Incidence& in, const Helix& h, Floats slide, const Surface& s) {
  return s.stereo ? allow_for_slide(in, h, slide, s) : in;
}

/// How far `point` slid, if its track came from `from` with curvature `k`.
inline Floats slide_of(const Position& point, const Position& from, Floats k, const Surface& s) {
  // The direction depends on the slide in turn.
  Floats slide{};
  for (int round = 0; round < (s.disc ? 2 : 1); ++round) {
    const Position to = round ? slid(point, -slide, s) : point;
    slide = slide_on(s, incidence(Chord(from, to).helix(to, k, true), s));
  }
  return slide;
}

/// Likewise on the circle through three points.
inline Floats slide_of(const Position& point, const Position& from, const Position& before,
                       const Surface& s) {
  const Position to = slid(point, -slide_of(point, from, Floats{}, s), s);
  const Chord in(before, from), out(from, to);
  const Floats turn = (in.dx * out.dy - in.dy * out.dx) * in.inverse * out.inverse;
  return slide_of(point, from, 2 * turn / (in.length + out.length), s);
}

}  // namespace unhelix::UNHELIX_ISA

// Stereo points that have slid along their strips, by as much as their tracks are not radial.
#pragma once

#include "tracking/geometry/vectorised/hit_errors.hpp"

namespace unhelix::UNHELIX_ISA {

inline Floats slide_on(const Surface& s, const Incidence& in) {
  return clamp(s.stereo_shift * in.slope, -kMaxSlideMm, kMaxSlideMm);
}

/// How far `point` slid, if its track came from `from` with curvature `k`.
inline Floats slide_of(const Position& point, const Position& from, Floats k, const Surface& s) {
  // A slide in r changes the direction, which changes the slide in turn.
  Floats slide{};
  for (int round = 0; round < s.along(2, 1); ++round) {
    const Position to = round ? slid(point, -slide, s) : point;
    slide = slide_on(s, incidence(Chord(from, to).helix(to, k, true), s));
  }
  return slide;
}

/// How far `point` slid, if its track came through `before` and then `from`.
inline Floats slide_of(const Position& point, const Position& from, const Position& before,
                       const Surface& s) {
  const Position to = slid(point, -slide_of(point, from, Floats{}, s), s);
  const Chord in(before, from), out(from, to);
  const Floats turn = (in.dx * out.dy - in.dy * out.dx) * in.inverse * out.inverse;
  return slide_of(point, from, 2 * turn / (in.length + out.length), s);
}

}  // namespace unhelix::UNHELIX_ISA

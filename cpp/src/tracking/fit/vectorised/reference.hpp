// The hits of a vector of tracks, and the trajectory that the fit linearises about.
#pragma once

#include <algorithm>

#include "tracking/fit/fit.hpp"
#include "tracking/fit/vectorised/transport.hpp"
#include "tracking/geometry/vectorised/hit_errors.hpp"

namespace unhelix::UNHELIX_ISA::fit {

/// A cluster of two particles is off by this many times the error of one particle's.
inline constexpr float kMergedError = 4;

/// One hit of each lane's track. A lane whose track has ended repeats its outermost.
struct Node {
  Ints real;                      ///< It is not such a repeat.
  Ints entry;                     ///< Its place in `Tracks::hits`.
  Ints layer;                     ///< Its layer, as a place in `Geometry::surfaces`.
  Ints disc;                      ///< That layer is a disc.
  Position given;                 ///< The point, in mm.
  Position u, v;                  ///< Unit vectors across and along its strip.
  Floats variance_u, variance_v;  ///< Its variances along those, in mm2.
  Floats stereo_shift;            ///< As in `Layer`, or 0 if it is no stereo point.
  Floats slide;                   ///< How far the point is taken to have slid along v, in mm.
  Floats lean_spread;             ///< The error of u for each mm of that.
  Ints strip;                     ///< It is a single long strip.
  Ints loose_strip;               ///< It is one whose direction is only assumed.
  Helix reference;                ///< The reference trajectory at the hit, going inward.

  Position at() const { return given - v * slide; }
};

/// The sensor that a point lies on, or null.
inline const Sensor* sensor_at(const SensorPlanes& planes, float x, float y, float z) {
  constexpr float kOffPlaneMm = 0.5f, kWidthMm = 300;
  const Position at{splat(x), splat(y), splat(z)};
  Floats least = splat(1.f);
  Ints best = splat(-1);
  for (int i = 0; i < std::ssize(planes.sensors); i += kLanes) {
    const auto column = [&](int number) { return load(&planes.columns[number][i]); };
    const Position off = at - Position{column(0), column(1), column(2)};
    const Floats distance =
        square(dot(off, {column(3), column(4), column(5)}) * (1 / kOffPlaneMm)) +
        square(dot(off, {column(6), column(7), column(8)}) * (1 / kWidthMm));
    const Ints nearer = (distance < least) & (x * column(0) + y * column(1) > 0);
    least = nearer ? distance : least;
    best = nearer ? i + lane_numbers() : best;
  }
  // Positive floats order as their bits do, which spares a branch for each lane.
  std::uint64_t nearest = UINT64_MAX;
  for (int i = 0; i < kLanes; ++i) {
    nearest = std::min(nearest, std::uint64_t(Ints(least)[i]) << 32 | std::uint32_t(best[i]));
  }
  const auto number = std::int32_t(nearest);
  return number < 0 ? nullptr : &planes.sensors[number];
}

inline void load_hit(const FitInput& input, const Tracks& tracks, Node& n) {
  const Ints point = gather(tracks.hits.data(), n.entry);
  const Points& points = input.points;
  n.given = {gather(points.x.data(), point), gather(points.y.data(), point),
             gather(points.z.data(), point)};
  n.slide = gather(tracks.slides.data(), n.entry);
  Floats sigma_u, sigma_v, lean, extra = splat(square(input.extra_spread));
  Ints stereo, merged;
  Bits has_planes = 0;
  for (int i = 0; i < kLanes; ++i) {
    const Surface& s = input.geometry.surfaces[n.layer[i] = tracks.layers[n.entry[i]]];
    n.disc[i] = -s.disc, stereo[i] = -s.stereo, merged[i] = -(tracks.merged[n.entry[i]] != 0);
    sigma_u[i] = s.sigma_u, sigma_v[i] = s.sigma_v, extra[i] += square(s.spread);
    lean[i] = s.stereo_angle, n.stereo_shift[i] = s.stereo_shift, n.lean_spread[i] = lean_spread(s);
    if (!input.extra_variances.empty()) extra[i] += input.extra_variances[s.number];
    has_planes |= Bits(!s.planes.sensors.empty()) << i;
  }
  const HitErrors errors = own_errors(points, point, sigma_u, sigma_v, Floats{});
  const Floats angle = given_or(points.angle, point, splat(kFarMm));
  const Ints has_angle = angle != kFarMm;
  // A stereo layer may be given as the single strips of its two sides.
  n.strip = (errors.variance_v > square(kLongStripMm)) &
            (~stereo | has_angle | (errors.variance_v > 2 * square(sigma_v)));
  n.loose_strip = n.real & n.strip & ~has_angle;
  n.stereo_shift = zero_unless(~n.strip, n.stereo_shift);
  lean = zero_unless(~n.strip & ~has_angle, lean);
  const Floats widened = merged ? splat(square(kMergedError)) : splat(1.f);
  n.variance_u = at_least(errors.variance_u * widened + extra, 1e-10f);
  n.variance_v = at_least(errors.variance_v * (n.strip ? splat(1.f) : widened) + extra, 1e-10f);
  // Where the sensor is not known, it is taken to face the beam.
  const Floats inverse_r = 1 / radius(n.given), cosine = n.given.x * inverse_r,
               sine = n.given.y * inverse_r;
  n.u = {-sine, cosine, zero_unless(~n.disc, -lean)};
  n.v = {n.disc ? cosine : -lean * sine, n.disc ? sine : lean * cosine,
         zero_unless(~n.disc, splat(1.f))};
  errors.turn(n.u.x, n.v.x), errors.turn(n.u.y, n.v.y), errors.turn(n.u.z, n.v.z);
  for_each_bit(has_planes & bits(n.real & ~has_angle), [&](int i) {
    const auto& planes = input.geometry.surfaces[n.layer[i]].planes;
    if (const Sensor* s = sensor_at(planes, n.given.x[i], n.given.y[i], n.given.z[i])) {
      n.u.x[i] = s->u[0], n.u.y[i] = s->u[1], n.u.z[i] = s->u[2];
      n.v.x[i] = s->v[0], n.v.y[i] = s->v[1], n.v.z[i] = s->v[2];
      n.lean_spread[i] = 0, n.loose_strip[i] = 0;
    }
  });
}

inline Floats distance(const Position& a, const Position& b) {
  return sqrt(at_least(square(a.x - b.x) + square(a.y - b.y), 1e-4f));
}

/// A first helix for each track.
struct Start {
  Helix helix;  ///< The helix at the innermost hit, going inward, with the curvature that it shows.
  Floats k_variance;  ///< The variance of a prior around no curvature, for hits that tell none.
  Ints tells_slides;  ///< It needed no stereo point, and so can tell whether those have slid.
};

/// A circle through three hits far apart, and the slope between the two that tell it best.
/// `usual_k` is the largest curvature that is expected, and no more is believed if tracks are
/// `straight`.
inline Start first_helix(std::span<const Node> nodes, float usual_k, bool straight) {
  Ints fixed_layers{}, last_layer = splat(-1);
  for (const Node& n : nodes) {
    count_where((n.stereo_shift == 0) & (n.layer != last_layer), fixed_layers);
    last_layer = n.layer;
  }
  const Ints tells_slides = fixed_layers >= 4;
  struct Choice {
    Position at;
    Floats variance, cost;
  };
  // The hit of least `cost`, among those that are sure.
  const auto choose = [&](auto&& cost) {
    Choice best{nodes[0].at(), nodes[0].variance_u, splat(1e30f)};
    for (const Node& n : nodes.subspan(1)) {
      const Choice choice{n.at(), n.variance_u, cost(n, distance(n.at(), nodes[0].at()))};
      const Ints sure = n.real & ((n.stereo_shift == 0) | ~tells_slides);
      assign_where(sure & (choice.cost < best.cost), best, choice);
    }
    return best;
  };
  const Position first = nodes[0].at();
  const Choice last = choose([](const Node&, Floats far) { return -far; });
  const Choice middle = choose([&](const Node& n, Floats far) {
    return abs(far - distance(n.at(), last.at)) + zero_unless(far == -last.cost, far);
  });
  const Choice steep = choose([&](const Node& n, Floats far) {
    const Floats slope2 = square((n.given.z - first.z) / far);
    const auto in_z = [&](const Node& of) {
      return of.disc ? slope2 * of.variance_v : of.variance_v;
    };
    return (in_z(n) + in_z(nodes[0])) / square(far);
  });

  const Position inner = first - middle.at, outer = middle.at - last.at;
  const Floats length = distance(first, last.at),
               lever = distance(first, middle.at) * distance(middle.at, last.at);
  const Floats shown = 2 * cross(outer, inner).z / (lever * length);
  const Floats error = 2 * sqrt(last.variance + middle.variance + nodes[0].variance_u) / lever;
  const Floats prior = straight ? splat(square(usual_k))
                                : square(2 * usual_k + 10 * at_least(abs(shown) - 3 * error, 0));
  const Floats k =
      straight ? Floats{}
               : clamp(shown * prior / (prior + square(error)), -kMaxCurvature, kMaxCurvature);

  const Floats sine = clamp(0.5f * k * length, -0.999f, 0.999f);
  const Floats cosine = sqrt(1 - sine * sine);
  const Ints apart = length > 0.011f;
  const Floats x = apart ? (first.x - last.at.x) / length : splat(1.f),
               y = zero_unless(apart, (first.y - last.at.y) / length);
  const Floats chord = distance(first, steep.at),
               half = clamp(abs(0.5f * k * chord), 1e-4f, 0.999f);
  const Floats arc = chord * atan2(half, sqrt(1 - half * half)) / half;
  return {{first.x, first.y, first.z, x * cosine - y * sine, y * cosine + x * sine, k,
           clamp((first.z - steep.at.z) / arc, -kMaxSlope, kMaxSlope)},
          prior,
          tells_slides};
}

/// Move a helix along itself onto a hit's sensor.
inline Helix onto_sensor(const Helix& h, const Node& n, Floats bending) {
  constexpr float kLeastDiscSlope = 0.2f;
  Helix local = h;
  local.k *= bending;
  const Floats to_disc = reach_along_z(local, n.given.z, kLeastDiscSlope);
  const Floats reach =
      (n.disc & (abs(h.t) > kLeastDiscSlope)) ? to_disc : reach_to(local, n.given.x, n.given.y);
  return moved(h, step_by(local.k, clamp(reach, -kFarMm, kFarMm)));
}

/// A stereo point may or may not have slid, depending on how it was made. In the lanes of `mask`,
/// take whichever is nearer to the reference.
inline void decide_slide(Node& n, Ints mask) {
  mask &= n.stereo_shift != 0;
  if (!bits(mask)) return;
  const Helix& h = n.reference;
  const Floats inverse_r = 1 / radius(h);
  const Floats outward = (h.x * h.cos_phi + h.y * h.sin_phi) * inverse_r,
               sideways = (h.x * h.sin_phi - h.y * h.cos_phi) * inverse_r;
  const Floats slope = sideways / nonzero(n.disc ? h.t : outward, kLeastRate);
  const Floats slide = clamp(n.stereo_shift * slope, -kMaxSlideMm, kMaxSlideMm);
  const Floats off = dot(n.v, n.given - Position{h.x, h.y, h.z});
  n.slide = mask ? zero_unless(abs(off - slide) < abs(off), slide) : n.slide;
}

/// A hit's two coordinates, relative to its reference.
inline std::array<Measurement, 2> measure(const Node& n) {
  const Helix& h = n.reference;
  const Position normal = cross(n.u, n.v), heading{h.cos_phi, h.sin_phi, h.t};
  const Position off = n.at() - Position{h.x, h.y, h.z};
  const Floats per_depth = 1 / nonzero(dot(normal, heading), 0.05f);
  const auto along = [&](const Position& axis, Floats variance) {
    // A move along the track changes nothing.
    const Position reads = axis - normal * (dot(axis, heading) * per_depth);
    return Measurement{reads.y * h.cos_phi - reads.x * h.sin_phi, reads.z, dot(reads, off),
                       variance};
  };
  return {along(n.u, n.variance_u + square(n.lean_spread * n.slide)),
          along(n.v, n.variance_v + square(kSlideSpread * n.slide))};
}

}  // namespace unhelix::UNHELIX_ISA::fit

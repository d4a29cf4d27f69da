// A small tracker, and the hits that particles leave in it.
#pragma once

#include "oracle.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix::toy {
using oracle::Track;
using oracle::Vec;

inline Layer cylinder(float r, float half_length, float sigma_v = 0.02f) {
  return {false, r - 1, r + 1, -half_length, half_length, 0.02f, sigma_v};
}
inline Layer disc(float z, float r_min, float r_max, float sigma_v = 0.02f) {
  return {true, r_min, r_max, z - 1, z + 1, 0.02f, sigma_v};
}

/// Eight cylinders, with six discs at either end.
inline Tracker tracker() {
  Tracker made;
  for (const float r : {35, 70, 115, 170, 260, 360, 480, 620})
    made.layers.push_back(cylinder(r, 600));
  for (const float z : {700, 850, 1000, 1200, 1400, 1700}) {
    made.layers.insert(made.layers.end(), {disc(z, 40, 640), disc(-z, 40, 640)});
  }
  return made;
}

/// The field on nodes 25 mm apart, within 1 m of the axis and 2 m of the centre.
inline FieldMap map_of(const oracle::Solenoid& field) {
  FieldMap map{41, 1000, -2000, 2000, {}, {}};
  for (double z = map.z_min; z <= map.z_max; z += 25) {
    for (double r = 0; r <= map.r_max; r += 25) {
      map.bz.push_back(float(field.at({r, 0, z}).z));
      map.br.push_back(float(field.at({r, 0, z}).x));
    }
  }
  return map;
}

/// The track on the middle of a layer, as if that had no edges.
inline Track on_layer(const Track& track, const Layer& layer, const oracle::Solenoid& field = {}) {
  if (layer.disc) return track.on_plane({0, 0, (layer.z_min + layer.z_max) / 2}, {0, 0, 1}, field);
  return track.until([&](const Vec& p) { return p.r() - (layer.r_min + layer.r_max) / 2; }, field);
}

/// A hit on a flat sensor that faces the beam, or lies in a disc.
struct Hit {
  Vec at;
  bool on_disc;
  float sigma_u, sigma_v, angle;

  /// The unit vectors across its strip and along it, as `Points` defines them.
  std::array<Vec, 2> axes() const {
    const Vec outward = Vec{at.x, at.y, 0} * (1 / at.r()), u{-outward.y, outward.x, 0};
    const Vec v = on_disc ? outward : Vec{0, 0, 1};
    const double cosine = std::cos(double(angle)), sine = std::sin(double(angle));
    return {u * cosine - v * sine, v * cosine + u * sine};
  }

  Hit shifted(double across, double along) const {
    Hit hit = *this;
    hit.at = hit.at + axes()[0] * across;
    // The strip must run through `start` with the axes that it has at its new centre.
    const Vec start = hit.at;
    for (int i = 0; i < 8; ++i) hit.at = start + hit.axes()[1] * along;
    return hit;
  }

  /// Append its offsets from a track that crosses its sensor, in units of its errors.
  void append_pulls(const Track& track, oracle::Column& pulls) const {
    const auto [u, v] = axes();
    const Vec off = at - track.on_plane(at, u.cross(v)).at;
    pulls.insert(pulls.end(), {off.dot(u) / sigma_u, off.dot(v) / sigma_v});
  }
};

struct Event {
  std::vector<float> x, y, z, sigma_u, sigma_v, angle;

  void add(const Hit& hit) {
    x.push_back(float(hit.at.x)), y.push_back(float(hit.at.y)), z.push_back(float(hit.at.z));
    sigma_u.push_back(hit.sigma_u), sigma_v.push_back(hit.sigma_v), angle.push_back(hit.angle);
  }
  Points points() const { return {x, y, z, sigma_u, sigma_v, angle}; }
};

}  // namespace unhelix::toy

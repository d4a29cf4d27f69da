// What an uneven field does to a helix. Fields are in units of Bz at the centre.
#pragma once

#include "physics/field.hpp"
#include "physics/vectorised/helix.hpp"

namespace unhelix::UNHELIX_ISA {

struct FieldComponents {
  Floats z, r;
};

/// The field at a place, if it is not uniform. Beyond the map it is as on its edge.
inline FieldComponents field_at(const Field& field, Floats r, Floats z) {
  const Floats in_r = clamp(r * field.nodes_per_r, 0, float(field.r_nodes) - 1.001f);
  const Floats in_z =
      clamp((z - field.z_min) * field.nodes_per_z, 0, float(field.z_nodes) - 1.001f);
  const Ints column = to_ints(in_r), row = to_ints(in_z), at = 2 * (row * field.r_nodes + column);
  const auto mix = [](Floats a, Floats b, Floats share) { return a + share * (b - a); };
  const auto along_r = [&](const float* nodes) {
    const auto [z0, r0, z1, r1] = transpose([&](int lane) { return nodes + at[lane]; });
    const Floats share = in_r - to_floats(column);
    return FieldComponents{mix(z0, z1, share), mix(r0, r1, share)};
  };
  const FieldComponents low = along_r(&field.nodes[0]),
                        high = along_r(&field.nodes[2 * field.r_nodes]);
  const Floats share = in_z - to_floats(row);
  return {mix(low.z, high.z, share), mix(low.r, high.r, share)};
}

/// Curvature is divided by a bending, which the radial field can cancel in the end caps.
inline constexpr float kLeastBending = 0.05f;

/// Curvature at a place over the curvature in the central field, for a track that moves in z by
/// `cot_theta` for each step outward. It may be negative, and is safe to divide by.
inline Floats bending(const Field& field, Floats r, Floats z, Floats cot_theta) {
  if (field.uniform) return splat(1.f);
  const FieldComponents b = field_at(field, r, z);
  return nonzero(b.z - cot_theta * b.r, kLeastBending);
}

/// The bending half way between two hits of a track, in either order.
inline Floats bending_between(const Field& field, const Position& a, const Position& b) {
  if (field.uniform) return splat(1.f);
  const Floats from = radius(a), to = radius(b);
  const Floats outward = (to - from) / at_least(square(b.x - a.x) + square(b.y - a.y), 1e-2f);
  return bending(field, 0.5f * (from + to), 0.5f * (a.z + b.z), (b.z - a.z) * outward);
}

/// The field as a track feels it. With k its curvature in the central field, the azimuth turns by
/// k * bending per transverse path, and t changes by -k * lift * (1 + t^2).
struct Force {
  Floats bending;  ///< The field that turns it in azimuth. It may be zero.
  Floats lift;     ///< The transverse field to the track's left.
  Floats ahead;    ///< The transverse field along the track.
};

/// The force on a helix, going either way, about `arc` further along it. Not for a uniform field.
inline Force force_ahead(const Field& field, const Helix& h, Floats arc) {
  const Floats half = clamp(0.5f * h.k * arc, -0.7f, 0.7f), cosine = cosine_of(half * half);
  const Floats chord_x = h.cos_phi * cosine - h.sin_phi * half,
               chord_y = h.sin_phi * cosine + h.cos_phi * half;
  const Position at{h.x + arc * chord_x, h.y + arc * chord_y, h.z + arc * h.t};
  const Floats cos_phi = chord_x * cosine - chord_y * half,
               sin_phi = chord_y * cosine + chord_x * half;
  const Floats r = radius(at);
  const FieldComponents b = field_at(field, r, at.z);
  const Floats per_r = b.r / r, ahead = per_r * (at.x * cos_phi + at.y * sin_phi);
  return {b.z - h.t * ahead, per_r * (at.y * cos_phi - at.x * sin_phi), ahead};
}

/// Variance that a curvature gains on a step, over which the bending went from `before` to `after`.
/// A sketch of a solenoid is least sure toward its ends. `k` is the curvature in the central field.
inline Floats field_doubt(const Field& field, Floats k, Floats before, Floats after) {
  if (!field.sketch) return square(k * 0.2f * (after - before));
  return square(k) * (square(0.5f * (after - before)) + square(0.1f * (1 - after)));
}

}  // namespace unhelix::UNHELIX_ISA

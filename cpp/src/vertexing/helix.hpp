// A track as the helix that it follows near a vertex.
#pragma once

#include <memory>

#include "physics/field.hpp"
#include "unhelix/vertexing.hpp"
#include "vertexing/crossings.hpp"
#include "vertexing/matrix.hpp"

namespace unhelix::vertexing {

/// As in `Circle`.
enum Parameter { kD0, kZ0, kPhi, kSlope, kK };

struct Helix {
  Vector<5> parameters;
  Matrix<5, 5> covariance;
  double gev_per_mm;  ///< pT over the radius

  /// With no limits on where it starts, and worth pairing with any track.
  Circle<float> circle() const;
};

/// An event's tracks, each followed through the field when it is first asked for.
class Paths {
 public:
  Paths(const FittedTracks& tracks, const Magnet& magnet);

  bool are_helices() const { return field_.uniform; }
  /// The helix that a track follows where it is best known: near its first hit.
  const Helix& helix(std::int32_t track) const { return path(track).helix; }
  /// The one that it follows where it passes a point.
  Helix helix(std::int32_t track, const Vector<3>& point) const;

 private:
  struct Path {
    Helix perigee;    ///< in the central field
    Vector<5> known;  ///< x, y, z, phi and slope where it is best known
    Helix helix;      ///< there
  };

  const Path& path(std::int32_t track) const;
  Vector<5> rates(const Helix& perigee, const Vector<5>& state) const;
  Vector<5> advanced(const Helix& perigee, Vector<5> state, double arc) const;
  Helix touching(const Helix& perigee, const Vector<5>& state) const;

  FittedTracks tracks_;
  float central_field_;
  Field field_;
  double origin_x_, origin_y_;
  mutable std::vector<std::unique_ptr<Path>> paths_;
};

}  // namespace unhelix::vertexing

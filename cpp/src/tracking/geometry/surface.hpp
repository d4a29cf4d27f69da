// A layer as the finder sees it. What depends on its being a cylinder or a disc is answered here,
// and for vectors of tracks in vectorised/shape.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "physics/constants.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// Points this close to a layer's box belong to it, in mm.
inline constexpr float kLayerMarginMm = 1;
/// A strip whose resolution along itself is worse than this, in mm, measures one coordinate only.
inline constexpr float kLongStripMm = 5;

/// Errors are kept between these, in mm, so that single precision can square and multiply them.
inline constexpr float kLeastSigmaMm = 1e-4f, kMostSigmaMm = 1e3f;

/// The sensors of a layer that differ in plane or in axes, with v pointing up in r or z.
struct SensorPlanes {
  std::vector<Sensor> sensors;
  /// The components of centre, normal and u, padded to whole vectors with zeros.
  std::array<std::vector<float>, 9> columns;
};

/// A helix that leaves the beam region outward. It maps the detector for the planner.
struct Probe {
  double curvature, d0, z0, cot_theta;
};

/// Where a probe meets a layer.
struct Crossing {
  int surface;   ///< The layer's place in `Geometry::surfaces`.
  float v;       ///< The coordinate along the layer, in mm.
  float r, z;    ///< The place, in mm.
  float arc;     ///< The transverse path from the perigee, in mm.
  float margin;  ///< How far inside the layer's edge it is, in mm; negative if it only grazes it.
};

/// A layer as a thin surface. Its coordinate u is azimuthal, and v is z on a cylinder and r on a
/// disc.
struct Surface : Layer {
  static constexpr int kBins = 32;  ///< It has this many along v; a set of them is one 32-bit mask.

  Surface(const Layer& layer, int place);

  int number = 0;              ///< Its place in `Tracker::layers`.
  float position = 0;          ///< The radius or z of its middle, in mm.
  float half_depth = 0;        ///< Hits lie this far to either side of its middle, in mm.
  float v_min = 0, v_max = 0;  ///< Its extent in v, in mm.
  float bins_per_mm = 0;       ///< One over the width of a bin.
  float eta_span = 0;          ///< Its extent in pseudorapidity, as seen from the origin.
  Layer catchment;             ///< The box, widened by the resolution, whose points are its own.
  bool overlaps = false;       ///< The catchment meets another layer's.
  /// The radiation lengths in each bin, as if all matter around this layer were on it.
  std::array<float, kBins> x0{};
  /// The radiation lengths along a track before it gets here, each times the square of its radius
  /// over this layer's. They tell how far scattering turns the track away from the beam.
  std::array<float, kBins> x0_before{};
  SensorPlanes planes;  ///< Its sensors. It is empty where facing the beam is close enough.

  // In the finder's copy, `sigma_u` and `sigma_v` are the root mean squares of an event's errors.
  float stated_u = 0, stated_v = 0;  ///< The resolutions of a hit that has none of its own, in mm.
  float widest_u = 0, widest_v = 0;  ///< The largest variances of its hits in u and in v, in mm2.
  float extra_variance = 0;          ///< What misalignment adds to every variance, in mm2.
  bool own_errors = false;           ///< Its hits differ in their errors, or are tilted.
  bool crossed_strips = false;       ///< Its hits are long strips at different angles.

  /// Of a place's r and z, or of anything that there is for each: the one that goes with v.
  template <class T>
  const T& along(const T& r, const T& z) const {
    return disc ? r : z;
  }
  /// The other one, which goes with the depth.
  template <class T>
  const T& across(const T& r, const T& z) const {
    return disc ? z : r;
  }
  /// The resolution in r, which only a disc measures, in mm.
  float sigma_r() const { return along(sigma_v, 0.f); }
  /// The resolution in z, which only a cylinder measures, in mm.
  float sigma_z() const { return along(0.f, sigma_v); }
  bool long_strips() const { return !stereo && sigma_v > kLongStripMm; }
  /// How far a long strip reaches from its centre, in mm. It is 0 on other layers.
  float half_strip() const { return long_strips() ? std::sqrt(3.f) * sigma_v : 0; }
  /// How far the resolution takes hits beyond the layer's edge, as one sigma, in mm.
  float edge_blur() const { return long_strips() ? 0 : sigma_v; }
  /// Whether the fit gains by knowing the true axes of its sensors.
  bool needs_sensors() const { return sigma_v >= 5 * sigma_u && (disc || stereo); }
  int bin(float v) const { return int(std::clamp((v - v_min) * bins_per_mm, 0.f, kBins - 1.f)); }
  /// The change of v for a unit of pseudorapidity at this place, in mm.
  float v_per_eta(float r, float z) const { return along(r, std::hypot(r, z)); }
  /// Whether a track that goes this way along z meets it before it gets to z = 0.
  bool is_upstream(bool forward) const { return disc && (position < 0) == forward; }

  /// Where a probe crosses or grazes it before it turns back. `Crossing::surface` is left 0.
  std::optional<Crossing> crossing(const Probe& probe) const;
  /// Whether a track from the beam region that crosses both layers crosses this one first.
  bool precedes(const Surface& other) const;
};

}  // namespace unhelix

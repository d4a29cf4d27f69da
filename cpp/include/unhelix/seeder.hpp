// The track finder and its fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "unhelix/isa.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// The hits of one event. All columns but x, y and z may be empty, or NaN for some hits.
///
/// With an angle of 0, u is the direction of rising azimuth, and v runs along +z on a cylinder and
/// outward on a disc. A single strip is a hit at its centre, with sigma_v = length / sqrt(12).
struct Points {
  std::span<const float> x, y, z;  ///< The places, in mm.
  /// The errors across the strip and along it, in mm. The default is the layer's resolution.
  std::span<const float> sigma_u = {}, sigma_v = {};
  std::span<const float> angle = {};  ///< By this the strip is turned from v toward u, in rad.
  std::span<const float> t = {}, sigma_t = {};  ///< The times and their errors, in ns.
};

/// The hits of tracks to fit: track i has hits[offsets[i]..offsets[i + 1]), in any order.
struct HitLists {
  std::span<const std::int32_t> offsets, hits;
  std::span<const std::uint8_t> merged = {};  ///< Optional, and as in `Tracks`.
};

/// Tracks in columns. Parameters are at the closest approach to the beam, signed as in ACTS.
struct Tracks {
  std::vector<std::int32_t> offsets{0};  ///< Track i holds hits[offsets[i]..offsets[i + 1]).
  std::vector<std::int32_t> hits;        ///< Indices of points, inside out. None is used twice.
  // For each of `hits`.
  std::vector<std::uint8_t> layers;    ///< Its layer, as a place in `Tracker::layers`.
  std::vector<float> slides;           ///< How far it has slid, if it is a stereo point, in mm.
  std::vector<std::uint8_t> merged;    ///< Another track crossed it too, so the fit trusts it less.
  std::vector<std::uint8_t> outliers;  ///< After a fit, whether it has no weight.
  std::vector<float> residuals;        ///< See `Seeder::residuals`.
  // For each track.
  std::vector<std::int32_t>
      seeds;                    ///< Three sure hits on distinct layers, to start ACTS's CKF from.
  std::vector<float> pt;        ///< The transverse momentum in GeV, or NaN without a field.
  std::vector<float> eta, phi;  ///< The direction.
  std::vector<float> d0, z0;    ///< The impact parameters, in mm.
  std::vector<float> t0, sigma_t0;    ///< The time and its error in ns, if the hits have `sigma_t`.
  std::vector<float> chi2;            ///< The chi2 of the hits.
  std::vector<std::int8_t> charge;    ///< The sign of the charge, or 0 without a field.
  std::vector<std::int32_t> ndf;      ///< The degrees of freedom of the chi2.
  std::vector<float> probability;     ///< The probability that the track is one particle's.
  std::vector<std::int32_t> n_holes;  ///< The layers that it crosses between its hits without one.
  std::vector<std::int32_t> n_outliers;  ///< The hits that the fit gave no weight.
  std::vector<std::uint8_t> displaced;   ///< In a displaced search, it does not start at the beam.
  std::vector<float> covariance;  ///< After a fit, 5 by 5 numbers, of d0, z0, phi, theta and q/p.
  std::vector<float> evidence;    ///< If `min_probability` is 0, the inputs behind `probability`.
  std::size_t off_layer = 0;      ///< The number of points that lie on no layer.
  std::size_t capped = 0;         ///< The number of searches that a cap on the work cut short.
  std::uint64_t scanned = 0;      ///< The bins of all trial helices of `Seeder::Method::scan`.

  std::size_t size() const { return pt.size(); }
};

class Seeder {
 public:
  static constexpr std::size_t kMaxPoints = 20'000'000, kMaxTrackHits = 1000;

  /// Where seeds come from: triplets of hits, or the peaks of a scan over trial helices.
  enum class Method { triplets, scan };

  struct Config {
    float field;             ///< Bz at the centre in T, or 0 for straight tracks.
    float min_pt = 0.9f;     ///< The least pT in GeV. It also sets the scattering.
    bool displaced = false;  ///< Also search without the beam constraint.
    float max_d0 = 3;        ///< The largest |d0| of a prompt track, in mm.
    float max_z0 = 200;      ///< The half length of the beam region, in mm.
    float beam_x = 0, beam_y = 0, beam_z = 0;  ///< The centre of the beam region, in mm.
    int threads = 1;                   ///< The threads within one event. The result is the same.
    Isa isa = choose_isa();            ///< The instruction set. The result is the same.
    float min_probability = 0.5f;      ///< The least probability of a track that is returned.
    Method method = Method::triplets;  ///< Where seeds come from.
    /// Hits and tracks that are further out of time than this, in ns, are dropped.
    float max_t0 = std::numeric_limits<float>::infinity();
  };

  Seeder(const Tracker& tracker, const Config& config);
  ~Seeder();

  /// Safe to call from several threads. Throws std::invalid_argument for points that are not
  /// finite, of unequal length, or more than kMaxPoints.
  Tracks find(const Points& points) const;

  /// As `find`, then fit every track for a particle of this mass in GeV. Those that the fit puts
  /// clearly beyond `min_pt`, `max_d0` or `max_z0` are dropped.
  Tracks fit(const Points& points, float mass) const;

  /// Fit given hits, with one mass for all tracks or one for each. What only a search tells is left
  /// zero. Throws std::invalid_argument for a list that cannot be a track.
  Tracks refit(const Points& points, const HitLists& lists, std::span<const float> masses) const;

  /// As `refit`, but no hit is an outlier, and each gets four `residuals`: in u and in v, its
  /// offset from the track of the other hits over the variance of that offset; then one over each
  /// variance.
  /// `extra_variances`, in mm^2, follow the order of `Tracker::layers`.
  Tracks residuals(const Points& points, const HitLists& lists, float mass,
                   std::span<const float> extra_variances) const;

  /// The layer of each point, as a place in `Tracker::layers`, or -1 if it lies on none.
  std::vector<std::int32_t> layers_of(const Points& points) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unhelix

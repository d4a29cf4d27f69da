// Track finding by helix unraveling, with trial helices taken from the hits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "unhelix/isa.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// The space points of one event, mm.
struct Points {
  std::span<const float> x, y, z;
};

/// The hits of tracks to fit: track i has hits[offsets[i]..offsets[i + 1]), in any order.
struct HitLists {
  std::span<const std::int32_t> offsets, hits;
};

/// Tracks in columns. Parameters are at the closest approach to the beam, signed as in ACTS.
struct Tracks {
  std::vector<std::int32_t> offsets{0};  ///< track i holds hits[offsets[i]..offsets[i + 1])
  std::vector<std::int32_t> hits;        ///< indices of points, inside out; none is used twice
  std::vector<std::uint8_t> layers;      ///< the layer of each of `hits`, counted inside out
  std::vector<float> slides;             ///< how far each, if a stereo point, slid along its strips
  std::vector<std::uint8_t> outliers;    ///< after a fit, whether each has no weight
  std::vector<float> residuals;          ///< see `Seeder::residuals`
  std::vector<std::int32_t> seeds;       ///< three a track: sure hits on distinct layers
  std::vector<float> pt, eta, phi, d0, z0, chi2;
  std::vector<std::int8_t> charge;
  std::vector<std::int32_t> ndf;
  std::vector<float> probability;        ///< that the track is one particle's
  std::vector<std::int32_t> n_holes;     ///< layers that it crosses, between its hits, without one
  std::vector<std::int32_t> n_outliers;  ///< hits that the fit gave no weight
  std::vector<std::uint8_t> displaced;
  std::vector<float> covariance;  ///< after a fit, 25 a track: d0, z0, phi, theta, q/p
  std::vector<float> evidence;    ///< behind `probability`, for training: if its least is 0
  std::size_t off_layer = 0;      ///< points that lie on no layer
  std::size_t capped = 0;         ///< searches that a cap on the work cut short
  std::uint64_t scanned = 0;      ///< the bins of all trial helices of `Seeder::Method::scan`

  std::size_t size() const { return pt.size(); }
};

class Seeder {
 public:
  static constexpr std::size_t kMaxPoints = 20'000'000, kMaxTrackHits = 1000;

  /// Where seeds come from: triplets of hits, or the peaks of a scan over trial helices.
  enum class Method { triplets, scan };

  struct Config {
    float field;                               ///< along z at the centre, T
    float min_pt = 0.9f;                       ///< GeV
    bool displaced = false;                    ///< also search without the beam constraint
    float max_d0 = 3;                          ///< of a prompt track, mm
    float max_z0 = 200;                        ///< half length of the beam region, mm
    float beam_x = 0, beam_y = 0, beam_z = 0;  ///< centre of the beam region, mm
    int threads = 1;                           ///< within one event; the result is the same
    Isa isa = choose_isa();                    ///< the result is the same
    float min_probability = 0.5f;              ///< that a track is one particle's
    Method method = Method::triplets;
  };

  Seeder(const Tracker& tracker, const Config& config);
  ~Seeder();

  /// Safe to call from several threads. Throws std::invalid_argument for points that are not
  /// finite, of unequal length, or more than kMaxPoints.
  Tracks find(const Points& points) const;

  /// As `find`, then fit every track for a particle of this mass in GeV.
  Tracks fit(const Points& points, float mass) const;

  /// Fit given hits, with one mass for all tracks or one for each. What only a search tells is left
  /// zero. Throws std::invalid_argument for a list that cannot be a track.
  Tracks refit(const Points& points, const HitLists& lists, std::span<const float> masses) const;

  /// As `refit`, but no hit is an outlier, and each gets four `residuals`: in u and in v, its
  /// offset from the track of the other hits over the variance of that offset; then one over each
  /// variance.
  /// `extra_variances`, in mm^2, and the result's `layers` follow the order of `Tracker::layers`.
  Tracks residuals(const Points& points, const HitLists& lists, float mass,
                   std::span<const float> extra_variances) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace unhelix

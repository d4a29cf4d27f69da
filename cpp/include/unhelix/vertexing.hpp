// Collisions and decays, from fitted tracks. Lengths are in mm, from the line that the tracks'
// parameters refer to; momenta are in GeV.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "unhelix/isa.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// Tracks at their closest approach to the beam, signed as in ACTS. All numbers must be finite.
struct FittedTracks {
  std::span<const float> pt, eta, phi, d0, z0, charge;
  std::span<const float> covariance;  ///< 25 a track: d0, z0, phi, theta, q/p
  /// The time at the beam and its error in ns, if any track has one. An error of 0 stands for none.
  std::span<const float> t0{}, sigma_t0{};
  bool bent = true;  ///< Without a field, `pt` and `charge` only stand in for what is not known.

  std::size_t size() const { return pt.size(); }
};

/// Vertices in columns.
struct Vertices {
  std::vector<std::int32_t> offsets{0};  ///< vertex i holds tracks[offsets[i]..offsets[i + 1])
  std::vector<std::int32_t> tracks;
  std::vector<double> position;    ///< 3 a vertex
  std::vector<double> covariance;  ///< 9 a vertex
  std::vector<double> chi2;

  std::size_t size() const { return chi2.size(); }
};

/// Where the collisions lie across the beam.
struct Beam {
  double x = 0, y = 0;
  double width = 0;  ///< Gaussian, in x and in y
};

struct Collisions : Vertices {
  std::vector<double> weights;  ///< for each of `tracks`, the chance that it is this collision's
  /// The sum of pT squared, which falls from row to row. Each pT is divided by one plus twice its
  /// relative error.
  std::vector<double> sum_pt2;
  std::vector<double> time, sigma_time;  ///< In ns, and NaN if none of its tracks has a time.
  Beam beam;

  std::vector<std::int32_t> collision;  ///< For each track of the event, its likeliest row or -1.
  /// 4 a track: its d0 and z0 from that collision as the other tracks place it, and their errors.
  std::vector<double> impact;
};

/// The collisions that left two tracks or more, constrained to the `beam`. Without one, the event's
/// own tracks must tell where it is. No track is given to two. The result is the same for any
/// `isa`.
Collisions find_collisions(const FittedTracks& tracks, Isa isa = choose_isa(),
                           const std::optional<Beam>& beam = {});

/// The beam that these events' collisions show together, if there are ten or more.
std::optional<Beam> measure_beam(std::span<const FittedTracks> events, Isa isa = choose_isa());

/// For each track that is one half of a cosmic ray the other half, and otherwise -1.
std::vector<std::int32_t> find_cosmic_rays(const FittedTracks& tracks, const Beam& beam);

struct Decays : Vertices {
  std::vector<double> momenta;  ///< for each of `tracks`, 3: refitted, at the vertex
  /// For each of `tracks`, 9: the covariance of that momentum if the vertex were known, and its
  /// gradient in the vertex's position, through which the momenta are correlated.
  std::vector<double> momentum_covariance, momentum_per_vertex;
  /// 2 a vertex: d0 and z0 of the straight line through it along the summed momentum.
  std::vector<double> impact;
  std::vector<double> impact_variance;  ///< 2 a vertex
};

struct Magnet {
  float field = 2;  ///< along z at the centre, T
  FieldMap map;
  float origin_x = 0, origin_y = 0;  ///< where in that map the tracks' line lies
};

/// Fit group i, `members[offsets[i]..offsets[i + 1])`, to one point. Given `starts`, 3 a group,
/// each fit begins there, and each member may miss its vertex by its entry in `blurs` too, as one
/// sigma. Throws std::invalid_argument for a group of under two tracks, or a member that is no
/// track.
Decays fit_decays(const FittedTracks& tracks, const Magnet& magnet,
                  std::span<const std::int32_t> offsets, std::span<const std::int32_t> members,
                  std::span<const double> starts = {}, std::span<const float> blurs = {});

/// Which tracks are paired. Each column has one entry a track.
struct Pairing {
  /// The track starts between these radii. It is left out if `outer` is not positive.
  std::span<const float> inner, outer;
  /// A pair is fitted if its tracks' `worth` adds up to more than zero, or if their
  /// `pointing_worth` does and it points back to the beam.
  std::span<const float> worth, pointing_worth;
  std::span<const std::uint8_t> same_sign;  ///< Whether it pairs with its own charge too.
};

struct PairLimits {
  /// The greatest chi2 of a pair: as estimated where its circles cross, and as fitted.
  float max_rough_chi2 = std::numeric_limits<float>::max(), max_chi2 = max_rough_chi2;
  /// A pair points back if its line of flight misses the beam's centre by less than the offset plus
  /// the angle times its flight, all in the bending plane.
  float beam_x = 0, beam_y = 0, pointing_offset = 0, pointing_angle = 0;
  /// Within this radius, where tracks crowd, such a pair must be worth twice the logarithm of how
  /// many times nearer to the beam it lies.
  float crowded_radius = 0;
};

/// The pairs of tracks that meet, fitted; twice if they meet twice. The result is the same for any
/// `isa`. Throws std::invalid_argument if millions of pairs meet.
Decays find_pairs(const FittedTracks& tracks, const Magnet& magnet, const Pairing& pairing,
                  const PairLimits& limits, Isa isa = choose_isa());

/// Points with their errors.
struct Places {
  std::span<const double> position, covariance;  ///< 3 and 9 a point

  std::size_t size() const { return position.size() / 3; }
};

/// Tracks that pass vertices, one pass a row, by rising vertex.
struct Passes {
  std::vector<std::int32_t> vertex, track;
  std::vector<float> chi2;  ///< Rough, with two degrees of freedom.
  std::vector<float> area;  ///< The square root of the determinant of that chi2's covariance.
  std::vector<float> phi;   ///< The track's direction at the vertex.
};

/// The tracks that pass each vertex, among those whose `outer` radius lies beyond it.
Passes find_passes(const FittedTracks& tracks, const Magnet& magnet, std::span<const float> outer,
                   const Places& vertices, float max_chi2, Isa isa = choose_isa());

/// Pairs to grow into decays, the best first.
struct Seeds {
  std::span<const std::int32_t> pairs;  ///< 2 tracks a seed
  std::span<const double> position;     ///< 3 a seed
  /// Seed i is offered the tracks `offered[offsets[i]..offsets[i + 1])`, in that order.
  std::span<const std::int32_t> offsets, offered;
  /// It becomes a decay if the `evidence` of those that it takes adds up to what it has `needed`.
  std::span<const float> evidence, needed;
};

struct GrownDecays : Decays {
  std::vector<std::int32_t> seeds;  ///< The seed that each grew from, whose tracks are its first.
  std::vector<double> evidence;     ///< The sum over the tracks that it took.
};

/// A seed takes each track that adds less than `max_added_chi2`. No track is given to two decays.
GrownDecays grow_decays(const FittedTracks& tracks, const Magnet& magnet, const Seeds& seeds,
                        float max_added_chi2);

}  // namespace unhelix

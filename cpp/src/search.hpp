// The steps of a pass: trial helices, growing them into candidates, and claiming their hits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hit_index.hpp"
#include "plan.hpp"

namespace unhelix {

inline constexpr float kPionMass = 0.13957f;

/// What every step of a pass reads.
struct Search {
  const Geometry& geometry;
  const Seeder::Config& config;
  const Pass& pass;
  const HitIndex& index;
  const std::vector<bool>& present;  ///< layers that the event has hits on
};

/// Three hits on a helix, outermost first.
struct Trial {
  std::int32_t anchor, partner, third;  ///< slots
  float score;
};

struct TrackHit {
  std::int32_t slot, layer;
  float cos_phi, sin_phi, cot_theta;  ///< of the track there, going outward
  float slide;                        ///< of a stereo point along its strips, mm
};

struct Candidate {
  float score;
  std::int32_t first_hit, hits;  ///< in `Found::hits`, inside out, one a layer
  std::int32_t holes;            ///< layers without a hit, before its last one
  float curvature;               ///< in the central field, positive if it turns left going outward
  float curvature_error;
  float d0, d0_error, z0, phi, cot_theta, chi2;
};

struct Found {
  std::vector<Candidate> candidates;
  std::vector<TrackHit> hits;
  std::size_t capped = 0;
};

/// Trial helices from the route's anchors in slots [begin, end): one list for each of its thirds.
template <Isa isa>
void find_trials(const Search& search, const Route& route, std::int32_t begin, std::int32_t end,
                 std::vector<std::vector<Trial>>& trials, std::size_t& capped);

/// Grow trials inward, then outward, and append those that might be tracks.
template <Isa isa>
void grow_peaks(const Search& search, const Route& route,
                std::span<const std::vector<Trial>> trials, Found& found);

/// Claim the hits, and those that the track left in overlapping sensors, and append them to
/// `tracks.hits`, `tracks.layers` and `tracks.slides`.
template <Isa isa>
void claim_hits(const Geometry& geometry, std::span<const TrackHit> hits, float curvature,
                HitIndex& index, Tracks& tracks);

/// Replace the parameters of tracks [begin, end) by those of a fit, and fill their covariance.
template <Isa isa>
void fit_tracks(const Geometry& geometry, const Seeder::Config& config, const Points& points,
                float mass, std::size_t begin, std::size_t end, Tracks& tracks);

}  // namespace unhelix

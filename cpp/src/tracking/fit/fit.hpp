// The fit of an event's tracks.
#pragma once

#include <cstdint>
#include <span>

#include "tracking/geometry/geometry.hpp"
#include "tracking/team.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

struct FitInput {
  const Geometry& geometry;       ///< The layers with their stated resolutions.
  const Seeder::Config& config;   ///< The user's settings.
  const Points& points;           ///< The event.
  std::span<const float> masses;  ///< One mass in GeV for all tracks, or one for each.
  float extra_spread = 0;         ///< This is added to every error in quadrature, in mm.
  bool residuals = false;         ///< Fill `Tracks::residuals`, and take no hit for an outlier.
  /// If there are any, one is added for each of `Tracker::layers`, in mm2.
  std::span<const float> extra_variances = {};
};

/// Replace the tracks' parameters by those of a fit, and fill their covariance and outliers. It
/// reads only `offsets`, `hits`, `layers`, `slides` and `merged`; a track needs three hits. An
/// `extra_spread` that leaves many tracks fitting badly is raised.
void fit_tracks(FitInput input, Team& team, Tracks& tracks);

/// Unfitted tracks of these hits, each list put inside out. Throws std::invalid_argument for a
/// list that cannot be a track.
Tracks tracks_of(const Geometry& geometry, Isa isa, const Points& points, const HitLists& lists);

/// Fit the tracks `which`. The quick fit marks in `unsettled` those that need the `careful` one.
template <Isa isa>
void fit_some(const FitInput& input, const LayerSet& read_out, std::span<const std::int32_t> which,
              bool careful, Tracks& tracks, std::span<std::uint8_t> unsettled);

/// The layer of each of the points `hits`, or 255 for one that lies on none.
template <Isa isa>
void find_layers(const Geometry& geometry, const Points& points, std::span<const std::int32_t> hits,
                 std::span<std::uint8_t> layers);

}  // namespace unhelix

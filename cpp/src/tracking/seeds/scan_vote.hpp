// Which layers vote for the tracks near one helix, and how widely their hits may lie.
#pragma once

#include <optional>

#include "tracking/seeds/scan_plan.hpp"

namespace unhelix {

/// The size of a cell. Its tracks start within `z0 / 2` of its central one, and after the
/// transverse path `pivot` they lie within `eta / 2` of it, as seen from that one's start.
struct CellSize {
  float eta, z0, pivot;
};

/// What a band's tracks near one helix leave on one layer.
struct Sight {
  Crossing crossing;
  float per_bend, per_lean;  ///< As in `Voter`.
  float phi_sigma;           ///< The spread of their unraveled azimuth, in rad.
  float z_sigma;             ///< The spread of their hits along z, in mm.
  float eta;                 ///< The eta of the helix's own hit, as `Rows` count it.
  float eta_per_z;           ///< The change of that for a track that passes 1 mm further along z.
  float eta_depth;           ///< How far the layer's depth moves it either way.
  float miss_rate;           ///< The share of the tracks that leave no hit on it.
  bool dispensable;          ///< A seed can be made without its hit.
};

/// The voters for the tracks near one helix, inside out.
struct Vote {
  std::array<Sight, kMaxVoters> sights;
  int count = 0;
  std::array<int, kMaxVoters> preference;  ///< A seed takes the first three of these that hit.
  float cosh_eta = 1;                      ///< Of the helix.
  float bend_lever = 0;  ///< A unit of bend turns the extreme voters so far from the middle.
  float lean_lever = 0;  ///< The same for lean, beyond what another bend makes up for.

  std::span<const Sight> voters() const { return {sights.data(), std::size_t(count)}; }
  /// The cell of this extent in eta that makes the narrowest windows for its volume.
  CellSize cell_size(float eta) const;
  /// The half width of a voter's window in eta.
  float eta_reach(const Sight& sight, const CellSize& size) const;
};

/// The half width of a hit in azimuth, in rad.
float phi_reach(const Sight& sight, int bins);

class Voting {
 public:
  Voting(const Search& search, const ScanConditions& conditions, const HelixRange& range);

  /// The vote in a cell around this helix, unless it would have too few layers to make a seed.
  std::optional<Vote> at(float eta, float z0, const CellSize& size);
  /// Add the layers that the last helix crossed to a set.
  void note_crossed(LayerSet& crossed) const;

 private:
  float sine_at(float r) const;
  float sine_reach(float r) const;
  bool plain(const Crossing& c) const;
  float overhang(const Crossing& c, const CellSize& size) const;
  bool choose_layers(const CellSize& size);
  bool keep_step();
  bool order_for_seeds(Vote& vote) const;
  float scattering() const;
  Sight sight(const Crossing& c, float z0, float angle, const CellSize& size) const;
  void measure_levers(Vote& vote) const;

  const Geometry& geometry_;
  const Seeder::Config& config_;
  const Iteration& iteration_;
  const ScanConditions& conditions_;
  const ScanStep& step_;
  const HelixRange range_;
  const float curvature_, d0_;
  float cot_theta_ = 0, cosh_eta_ = 1;
  std::vector<Crossing> path_, chosen_;
};

}  // namespace unhelix

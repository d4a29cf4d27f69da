// Choosing the scan's sizes. Finer bins cost more trials, and coarser ones more chance peaks. Every
// size is chosen to make the sum least, and a cell is left out if its tracks are not worth that
// sum.
#pragma once

#include <numbers>

#include "tracking/seeds/scan_vote.hpp"

namespace unhelix {

inline constexpr float kTurn = 2 * std::numbers::pi_v<float>;
/// Sizes are chosen for ranges of eta that are this wide, out to |eta| = 6.5.
inline constexpr float kRangeEta = 0.25f;
inline constexpr int kRanges = 52;

inline float first_eta(int range) { return kRangeEta * float(range - kRanges / 2); }

/// How an iteration's tracks are shared among the helices.
class Population {
 public:
  explicit Population(const Search& search);

  /// The share of the tracks per unit of eta and mm of z0.
  float density(float z0, float eta) const { return relative(0, z0, eta) / volume_; }
  /// The share of the tracks in a band, without its mirror image.
  float share(const HelixRange& range) const;

  const float max_z0;  ///< The half length of the region that they start in, in mm.
  float length = 0;    ///< The tracks would fill this many mm of z0 at their greatest density.

 private:
  float relative(float d0, float z0, float eta) const;

  const Iteration& iteration_;
  float volume_;
};

/// The sizes that suit a band.
struct Design {
  HelixRange range;
  int bins = 0;  ///< It is 0 for a band that is left out.
  /// The windows hold nearly every hit. That is worth its chance peaks only if those are rare.
  bool wide = false;
  std::array<CellSize, kRanges> sizes{};     ///< `eta` is 0 for a range that is left out.
  std::array<float, kRanges> least_costs{};  ///< A cell that is worth less is not looked at.
  float profit = 0;  ///< The worth of the tracks that it finds, less the time that it takes, in ns.
};

/// A half width for each voter.
using Reaches = std::array<float, kMaxVoters>;

Reaches eta_reaches(const Vote& vote, const CellSize& size, bool wide);
Reaches phi_reaches(const Vote& vote, int bins, bool wide);

/// The best way to scan one cell.
struct Terms {
  int bends, leans;       ///< As in `Cell`.
  unsigned optional = 0;  ///< A bit for each voter.
  float cost;  ///< The time that it takes, and the worth of the tracks that it misses, in ns.
};

/// Designs the bands of one step.
class Designer {
 public:
  /// `all_worth` is the time that all the iteration's tracks are worth, in ns.
  Designer(const Search& search, const ScanConditions& conditions, float all_worth);

  /// The bands that are worth scanning.
  std::vector<Design> bands() const;
  /// The time that one band for all helices takes if no track is worth a chance peak, in ns.
  float least_time() const { return -design(whole()).profit; }
  /// `cell_worth` is that of the cell's tracks.
  Terms terms(const Vote& vote, const Design& band, const Reaches& phis, const Reaches& etas,
              float cell_worth) const;

  const Population population;
  const float worth;     ///< The time that this step's tracks are worth, in ns.
  const bool essential;  ///< None of its cells is left out, whatever it costs.

 private:
  HelixRange whole() const;
  Design design(const HelixRange& range) const;
  void size_range(const Vote& vote, int range, float range_worth, std::span<Design> choices) const;
  void divide(const Design& band, int halvings, std::vector<Design>& bands) const;
  std::optional<Vote> typical_vote(Voting& voting, int range) const;

  const Search& search_;
  const Iteration& iteration_;
  const ScanConditions& conditions_;
};

}  // namespace unhelix

// The trial helices of the scan, which docs/unraveling.md describes.
//
// Seen along the beam, a helix reaches the radius r at an azimuth that has turned by
// asin(bend * r + lean / r). `bend` is about half its curvature and `lean` about its d0.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tracking/search.hpp"

namespace unhelix {

/// The most layers that vote in one cell.
inline constexpr int kMaxVoters = 8;
/// Three hits make a seed, so a vote needs one more to tell a track from chance.
inline constexpr int kTellingVoters = 4;
/// The most trials in one cell.
inline constexpr int kMaxTrials = 4096;
/// A ring's number of bins is a multiple of this, so that it fills whole vectors of any width.
inline constexpr int kBinsPerBlock = 512;
/// A field that falls as the square of the distance turns a track as its value this share of the
/// way out would.
inline constexpr float kFieldLever = 0.408f;

/// A layer's part in one cell.
struct Voter {
  float per_bend, per_lean;        ///< What each adds to the sine of the turn on this layer.
  std::uint16_t low_row, end_row;  ///< The rows that the cell's tracks can cross.
  std::uint8_t layer;              ///< Its place in `Geometry::surfaces`.
  bool optional;                   ///< A peak may lack one of the cell's optional voters.
};

/// A small range of eta and z0. Its trials are a grid over its band.
struct Cell {
  std::uint32_t first_voter;   ///< In `ScanBand::voters`. A seed takes the first three that hit.
  std::uint16_t bends, leans;  ///< The size of the grid.
  std::uint8_t voters;
};

/// Cells of similar eta, which are one thread's task.
struct Zone {
  std::uint32_t begin, end;  ///< Its range of `ScanBand::cells`.
  std::vector<int> crossed;  ///< The layers that its tracks can cross, in the order that they do.
};

/// How a layer is cut into rows of eta, each of which is a ring.
struct Rows {
  int count = 0;  ///< It is 0 if the layer votes in no cell.
  float first_eta = 0, per_eta = 0;
  bool seeds = false;  ///< Its hits may be asked for by a seed.
  /// A hit sets the bins within this many turns of it, in each of 32 equal ranges of rows.
  std::array<float, 32> reach{};

  /// The range of a row.
  int range_of(int row) const { return int((float(row) + 0.5f) * (32.f / float(count))); }
};

/// A range of helices in the bending plane.
struct HelixRange {
  float bend, lean;              ///< Its centre, in 1/mm and mm.
  float bend_reach, lean_reach;  ///< Its half widths.
  bool mirrored;                 ///< It stands for its mirror image too.

  float curvature() const;  ///< The curvature of its centre, in 1/mm.
  float d0() const;         ///< It has the sign of the curvature if the beam is outside the circle.
};

/// Helices that are so alike that their hits are unraveled once, about the central one. Each trial
/// then only rotates whole rings.
struct ScanBand : HelixRange {
  int bins = 0;            ///< The bins of azimuth in a ring.
  std::vector<Rows> rows;  ///< One for each of `Geometry::surfaces`.
  std::vector<Zone> zones;
  std::vector<Cell> cells;
  std::vector<Voter> voters;

  std::span<const Voter> voters_of(const Cell& cell) const {
    return {&voters[cell.first_voter], cell.voters};
  }
};

/// The layers that one step of the scan looks at, among those that a track crosses.
struct ScanStep {
  bool first = false;      ///< It is for most of the iteration's tracks.
  bool outermost;          ///< They are counted from the outside.
  int skipped = 0;         ///< So many come before them, if there are layers to spare.
  int layers;              ///< Their number.
  bool off_beam = false;   ///< The trials cover d0 too.
  bool alternate = false;  ///< It takes every other layer.
  float share;             ///< The share of the iteration's tracks that no earlier step meets.

  bool operator==(const ScanStep&) const = default;
};

std::vector<ScanStep> scan_steps(const Search& search);

/// All that a plan knows of an event. It is rounded, so that events share plans.
struct ScanConditions {
  ScanConditions(const Search& search, const ScanStep& wanted, const LayerSet& layers);

  ScanStep step;
  LayerSet present;              ///< The layers that may vote.
  LayerSet stereo, long_strips;  ///< The layers of these kinds, which may depend on the event.
  Sliding sliding;
  float occupancy;                           ///< As in `HitIndex`, but near the hits.
  float hole_rate;                           ///< The share of crossings that leave no hit.
  std::vector<std::array<float, 2>> sigmas;  ///< Each layer's resolution in u and v, in mm.

  bool operator==(const ScanConditions&) const = default;
};

/// The bands of a step, in the order in which they are scanned.
using ScanPlan = std::vector<ScanBand>;

/// The plans that a seeder has made so far. Threads may share it.
class ScanPlans {
 public:
  /// `search.iteration` must outlive this.
  std::shared_ptr<const ScanPlan> get(const Search& search, const ScanConditions& conditions);

 private:
  struct Known {
    const Iteration* iteration;
    ScanConditions conditions;
    std::shared_ptr<const ScanPlan> plan;
  };

  std::mutex mutex_;
  std::vector<Known> known_;
  std::size_t voters_ = 0;  ///< In all of them.
};

}  // namespace unhelix

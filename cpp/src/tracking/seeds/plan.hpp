// Which layers to seed on, derived by sending helices through the table of layers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "tracking/iterations.hpp"

namespace unhelix {

/// A seed's impact parameter is at most this share of its middle hit's radius, or it would graze.
inline constexpr float kMaxLeanShare = 0.6f;

/// A layer whose hits make doublets with those of a middle layer.
struct Partner {
  /// What the tracks through one bin of the middle layer need of it.
  struct Need {
    float low_z0 = 1, high_z0 = -1;  ///< They come from this range, in mm. It may be empty.
    float window = 0;                ///< The window of one middle hit, in mm of v times `turns`.
    float turns = 0;                 ///< The share of the azimuth that the window spans.
    int bin = 0;                     ///< The bin of this layer in which the window lies.

    bool any() const { return low_z0 <= high_z0; }
  };

  int layer;  ///< Its place in `Geometry::surfaces`.
  bool slid;  ///< Its stereo points are slid back before they make doublets.
  std::array<Need, Surface::kBins> needs{};
};

/// The triplets of layers around one middle layer, for the tracks toward one end of the detector.
struct LayerTriplets {
  int middle;                         ///< The middle layer.
  std::uint32_t bins = 0;             ///< A bit for each of its bins that those tracks cross.
  std::vector<Partner> outer, inner;  ///< Any outer partner goes with any inner one.
  std::vector<int> crossed;  ///< The layers that the tracks can cross, in the order that they do.
  /// In each bin, the share of the tracks that no earlier step meets, as a polynomial in the rate
  /// of holes.
  std::array<std::array<float, 3>, Surface::kBins> share{};
  std::array<float, Surface::kBins>
      traffic{};  ///< The share of the iteration's tracks in each bin.

  std::uint32_t essential = 0;  ///< The bins that are searched whatever that costs.

  /// Whether its seeds may end on points that have slid.
  bool slid() const { return std::ranges::any_of(outer, &Partner::slid); }
};

/// Layer triplets that between them meet each track about once. They all see the same hits, so they
/// can run at the same time. The next step meets, on other layers, the tracks that these missed.
using SeedingStep = std::vector<LayerTriplets>;

/// Whether an event's stereo points have slid along their strips, as ACTS's do.
enum class Sliding { unknown, no, yes };

/// What an event shows about its layers.
struct Layout {
  LayerSet present;      ///< The layers that it has hits on.
  LayerSet long_strips;  ///< The layers whose hits measure one coordinate only.
  bool quiet = false;    ///< See `tuning::kQuietOccupancy`.
  /// A seed can start from stereo points that have not slid, and end on one that has.
  Sliding sliding = Sliding::unknown;

  bool operator==(const Layout&) const = default;
};

/// The iterations of a seeder, and their steps for each layout that it has met. Threads may share
/// it.
class Plans {
 public:
  Plans(const Geometry& geometry, const Seeder::Config& config);

  std::shared_ptr<const std::vector<SeedingStep>> steps(std::size_t iteration,
                                                        const Layout& layout);

  const std::vector<Iteration> iterations;

 private:
  struct Plan {
    std::size_t iteration;
    Layout layout;
    std::shared_ptr<const std::vector<SeedingStep>> steps;
  };

  const Geometry& geometry_;
  const float beam_z_;
  std::mutex mutex_;
  std::vector<Plan> known_;
};

}  // namespace unhelix

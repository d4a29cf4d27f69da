// Which layers to start from, derived by sending helices through the layer table.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tracking/iterations.hpp"

namespace unhelix {

/// A layer whose hits are paired with those of a triplets's middle layer.
struct Partner {
  /// What the tracks through one bin of the middle layer need of it.
  struct Need {
    float low_z0 = 1, high_z0 = -1;  ///< where they come from, mm; empty if none needs it
    float window = 0;                ///< mm of v times share of the azimuth, for one middle hit
    float turns = 0;                 ///< that share
    int bin = 0;                     ///< of this layer, where that window lies

    bool any() const { return low_z0 <= high_z0; }
  };

  int layer;
  bool slid;  ///< its points are to be slid back before they are paired
  std::array<Need, Surface::kBins> needs{};
};

/// Triplets around the hits of one layer, at one end of the detector.
struct LayerTriplets {
  int middle;
  std::uint32_t bins = 0;  ///< of the middle layer
  std::vector<Partner> outer, inner;
  std::vector<int> crossed;  ///< the layers that its tracks can cross, inside out
  /// In each bin, the share of the tracks that no earlier step meets: always, and as coefficients
  /// of the rate of holes and of its square.
  std::array<std::array<float, 3>, Surface::kBins> share{};
  std::array<float, Surface::kBins> traffic{};  ///< the share of the iteration's tracks in each bin

  /// Whether its triplets may end on points that have slid.
  bool slid() const { return std::ranges::any_of(outer, &Partner::slid); }
};

/// LayerTriplets that between them meet each track once. They all see the same hits, so they can
/// run at the same time; the next step meets, on other layers, the tracks that these did not fit.
using SeedingStep = std::vector<LayerTriplets>;

/// Whether the event's stereo points have slid along their strips, as ACTS's do.
enum class Sliding { unknown, no, yes };

/// What an event shows about its layers.
struct Layout {
  std::vector<bool> present;  ///< layers that it has hits on
  bool sparse = false;  ///< any layer may be empty by chance, and every triplets is affordable
  bool crowded = false;
  /// A triplet can start from stereo points that have not slid, and end on one that has.
  Sliding sliding = Sliding::unknown;

  auto operator<=>(const Layout&) const = default;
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
  const Geometry& geometry_;
  const float beam_z_;
  std::mutex mutex_;
  std::map<std::pair<std::size_t, Layout>, std::shared_ptr<const std::vector<SeedingStep>>> known_;
};

}  // namespace unhelix

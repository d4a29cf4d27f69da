// Where along the beam an event's tracks start. A doubtful track gains by starting where sure ones
// do.
#pragma once

#include <vector>

#include "unhelix/seeder.hpp"

namespace unhelix {

class BeamProfile {
 public:
  explicit BeamProfile(const Seeder::Config& config);

  void clear();
  void add(float z0, float error);
  /// Call between `add` and `score`.
  void finish();
  /// The log of the density of tracks at `z0` over an even spread. A track that was `added` does
  /// not count for itself.
  float score(float z0, float error, bool added) const;

 private:
  static constexpr int kBins = 4096;

  int bin(float z0) const;

  float low_, bins_per_mm_;
  std::vector<int> counts_, below_;
  int total_ = 0;
};

}  // namespace unhelix

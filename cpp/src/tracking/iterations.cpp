#include "tracking/iterations.hpp"

#include <algorithm>
#include <utility>

namespace unhelix {

std::vector<Iteration> plan_iterations(const Geometry& geometry, const Seeder::Config& config) {
  const float wanted = kGeVPerTeslaMm * std::abs(config.field) / config.min_pt;
  const float max_d0 = std::min(config.max_d0, geometry.r_max);
  const float max_z0 = std::min(config.max_z0, geometry.z_max + std::abs(config.beam_z));
  std::vector<Iteration> iterations;
  float done = 0;
  const auto descend_to = [&](float last, std::array<float, 2> worth) {
    while (done < last) {
      float k = std::max(done * tuning::kIterationRatio, tuning::kFirstIterationCurvature);
      if (k * std::sqrt(tuning::kIterationRatio) > last) k = last;
      iterations.push_back({std::exchange(done, k), k, max_d0, max_z0, false, false, worth});
    }
  };
  descend_to(wanted, {1, 1});
  if (config.displaced) {
    // Soft prompt tracks are in the way. Amid much clutter they take long to find, and are few of
    // the hits.
    descend_to(tuning::kSweepCurvature, {1, 0});
    const auto near = [&](float k) {
      iterations.push_back(
          {0, k, std::max(tuning::kNearMaxD0, max_d0), std::max(tuning::kNearMaxZ0, max_z0), true});
    };
    const auto far = [&](float k, float d0, std::array<float, 2> worth) {
      iterations.push_back(
          {0, k, std::max(d0, max_d0), std::max(tuning::kFarMaxZ0, max_z0), true, true, worth});
    };
    // Very soft tracks must be started near the beam, where the others may have no hits.
    const bool soft = wanted > tuning::kSoftDisplacedCurvature;
    const float k = soft ? tuning::kSoftDisplacedCurvature / tuning::kIterationRatio : wanted;
    near(k);
    far(k, tuning::kCommonMaxD0, {0, 1});
    far(k, tuning::kFarMaxD0, {1, tuning::kUncommonD0Share});
    if (soft) {
      near(wanted);
      far(wanted, tuning::kFarMaxD0, {tuning::kSoftFarShare, tuning::kSoftFarShare});
    }
  }
  return iterations;
}

float abundance(const Iteration& iteration, float d0, float z0, float eta) {
  if (!iteration.displaced) {
    const float pull = z0 / (tuning::kCollisionSpread * iteration.max_z0 + 1);
    return tuning::kStrayCollisions + std::exp(-0.5f * pull * pull);
  }
  const float along = z0 / (tuning::kDisplacedZ0Width * iteration.max_z0);
  const float forward = eta / (iteration.far ? tuning::kFarEta : tuning::kNearEta);
  return 1 / ((d0 + tuning::kDisplacedD0Knee * iteration.max_d0) *
              std::pow(1 + along * along, 2.f) * (1 + std::pow(forward, 10.f)));
}

}  // namespace unhelix

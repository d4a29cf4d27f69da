#include "tracking/iterations.hpp"

#include <algorithm>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

constexpr float kAnyEta = 1e3f;

constexpr IterationRules kPrompt{.from_beam = true,
                                 .soft = false,
                                 .starts_late = false,
                                 .max_eta = kAnyEta,
                                 .max_incidence = 0.5f,
                                 .least_yield = 2e-3f,
                                 .seed_gate = tuning::kSigmas * tuning::kSigmas,
                                 .seeds_per_hit = tuning::kMaxSeedsPerHit,
                                 .drop_score = -2.4f,
                                 .late_start_score = -7,
                                 .inward_caution = tuning::kCautionScore,
                                 .least_score = -1.6f,
                                 .least_partial_score = 2.3f,
                                 .least_last_score = 1.5f,
                                 .pt_sigmas = 2};

/// The scattering of soft tracks is overstated, and their own hits score little.
constexpr IterationRules kSoft = [] {
  IterationRules rules = kPrompt;
  rules.soft = true;
  rules.seed_gate = 4.8f;
  rules.seeds_per_hit = 6;
  rules.drop_score = -3.1f;
  rules.least_score = 1.8f;
  rules.least_last_score = 0.6f;
  return rules;
}();

/// Without the beam a seed scores less, and any soft forward track might be a stiff one.
constexpr IterationRules kNear = [] {
  IterationRules rules = kPrompt;
  rules.from_beam = false;
  rules.max_eta = 3.2f;
  rules.max_incidence = 0.6f;
  rules.least_yield = 2e-2f;
  rules.drop_score = -4.4f;
  rules.late_start_score = -0.8f;
  rules.inward_caution = tuning::kCautionScore / 2;
  rules.least_score = rules.least_partial_score;
  rules.pt_sigmas = 0.75f;
  return rules;
}();

/// Heavy long-lived particles are central, and rare enough to be worth more work.
constexpr IterationRules kFar = [] {
  IterationRules rules = kNear;
  rules.starts_late = true;
  rules.least_score = rules.least_partial_score = 0;
  rules.max_eta = 2.1f;
  rules.least_yield = 2.4e-3f;
  return rules;
}();

/// The first iteration takes curvatures up to this, in 1/mm, which is 0.9 GeV at 2 T.
constexpr float kFirstCurvature = 6.7e-4f;
/// Each further prompt iteration reaches this many times the curvature of the last.
constexpr float kCurvatureRatio = 1.7f;
/// Tracks with more curvature than this, in 1/mm, turn back within about 0.7 m of the beam.
constexpr float kCurlingCurvature = 3.05e-3f;
/// Nearly all daughters of strange particles pass within this distance of the beam, in mm.
constexpr float kNearMaxD0 = 25;
/// Nearly all daughters of strange particles have a |z0| below this, in mm.
constexpr float kNearMaxZ0 = 270;
/// The displaced search reaches this |d0|, in mm.
constexpr float kFarMaxD0 = 300;
/// The displaced search reaches this |z0|, in mm.
constexpr float kFarMaxZ0 = 500;
/// Very soft displaced tracks are worth this share of the usual work.
constexpr float kRareWorth = 0.05f;

}  // namespace

std::vector<Iteration> plan_iterations(const Geometry& geometry, const Seeder::Config& config) {
  const float wanted = kGeVPerTeslaMm * std::abs(config.field) / config.min_pt;
  const float max_d0 = std::min(config.max_d0, geometry.r_max);
  const float max_z0 = std::min(config.max_z0, geometry.z_max + std::abs(config.beam_z));
  std::vector<Iteration> iterations;
  float done = 0;
  const auto descend_to = [&](float last, RunsOn runs_on) {
    while (done < last) {
      float k = std::max(done * kCurvatureRatio, kFirstCurvature);
      if (k * std::sqrt(kCurvatureRatio) > last) k = last;
      iterations.push_back({done > 0 ? kSoft : kPrompt, done, k, max_d0, max_z0, runs_on});
      done = k;
    }
  };
  descend_to(wanted, RunsOn::all);
  if (!config.displaced) return iterations;

  // Soft prompt tracks are in the way. In a crowded event they take long to find, and have few of
  // the hits.
  if (!geometry.field.none) descend_to(kCurlingCurvature, RunsOn::uncrowded);
  const auto near = [&](float k) {
    iterations.push_back({kNear, 0, k, std::max(kNearMaxD0, max_d0), std::max(kNearMaxZ0, max_z0)});
  };
  const auto far = [&](float k, float worth) {
    iterations.push_back({kFar, 0, k, std::max(kFarMaxD0, max_d0), std::max(kFarMaxZ0, max_z0)});
    iterations.back().least_yield /= worth;
  };
  // Curling tracks must be seeded near the beam, where stiffer displaced ones may have no hits.
  const bool curling = wanted > kCurlingCurvature;
  const float k = curling ? kCurlingCurvature / kCurvatureRatio : wanted;
  near(k);
  far(k, 1);
  if (curling) {
    near(wanted);
    far(wanted, kRareWorth);
  }
  return iterations;
}

float reach_in_z0(const Seeder::Config& config) {
  return config.displaced ? std::max(config.max_z0, kFarMaxZ0) : config.max_z0;
}

float Iteration::abundance(float d0, float z0, float eta) const {
  if (from_beam) {
    const float pull = z0 / (tuning::kCollisionSpread * max_z0 + 1);
    return tuning::kStrayCollisions + std::exp(-0.5f * pull * pull);
  }
  const float along = z0 / (tuning::kDisplacedZ0Width * max_z0);
  return 1 / ((d0 + tuning::kDisplacedD0Knee * max_d0) * std::pow(1 + along * along, 2.f) *
              (1 + std::pow(eta / max_eta, 10.f)));
}

}  // namespace unhelix

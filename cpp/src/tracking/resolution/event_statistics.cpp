#include "tracking/resolution/event_statistics.hpp"

#include <algorithm>

#include "tracking/resolution/probability.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {

bool in_jet(const Candidate& c) { return std::abs(c.curvature) < tuning::kJetCurvature; }

EventStatistics::EventStatistics(const Geometry& geometry, const Seeder::Config& config)
    : beam(config), geometry_(geometry) {}

void EventStatistics::begin_event() {
  counts_ = {};
  beam.clear();
}

void EventStatistics::begin_iteration(const HitIndex& index) {
  counts_.contested = false;
  left_.clear();
  for (const auto& layer : index.layers) left_.push_back(layer.size);
}

void EventStatistics::add(const Iteration& iteration, const Candidate& c,
                          std::span<const TrackHit> hits) {
  for (const TrackHit& hit : hits) {
    --left_[hit.layer];
    counts_.stereo_hits += geometry_.surfaces[hit.layer].stereo_shift != 0;
    counts_.slid_hits += hit.slide != 0;
  }
  counts_.contested |= in_jet(c) && c.close_calls > 0;
  const bool sure = c.score > tuning::kSureScore;
  if (sure) counts_.explained += (c.score - tuning::kSureScore) * float(hits.size()) / c.hits;
  if (!iteration.from_beam) return;
  // Scattering hides a misalignment from soft tracks.
  if (sure && !iteration.soft) {
    ++counts_.stiff;
    counts_.misfitting += c.kinks + c.missed_inside > 0 || c.chi2 > tuning::kPoorChi2 * c.ndf();
  }
  if (c.missed_inside > 1) return;
  ++counts_.prompt;
  counts_.troubled += c.kinks + c.missed_outside / 2 > 0;
  counts_.holes += c.holes + c.missed_inside;
  counts_.crossings += c.holes + c.missed_inside + c.layers - 3;
}

float EventStatistics::hole_rate() const {
  // The rate of sound sensors counts as if one hole had been seen at it.
  return (counts_.holes + 1) / (counts_.crossings + std::exp(-tuning::kHoleScore));
}

Sliding EventStatistics::sliding() const {
  // A stiff track's points hardly slide, and fit either way, so it takes many to tell.
  constexpr int kEnough = 40;
  if (counts_.stereo_hits < kEnough) return Sliding::unknown;
  if (4 * counts_.slid_hits < counts_.stereo_hits) return Sliding::no;
  return 4 * counts_.slid_hits > 3 * counts_.stereo_hits ? Sliding::yes : Sliding::unknown;
}

float EventStatistics::troubled() const { return counts_.troubled / (counts_.prompt + 10.f); }

float EventStatistics::misfit() const {
  const float bad = float(counts_.misfitting);
  return (bad - 0.5f * std::sqrt(bad)) / float(std::max(counts_.stiff, 1));
}

// A score holds if the seed's middle hit is some track's. The accepted tracks tell how many are,
// and so do the waiting ones, by how likely that makes them. In pure noise it comes to none.
void EventStatistics::estimate_priors(const HitIndex& index, std::span<const Waiting> waiting) {
  constexpr int kRounds = 3;
  constexpr float kLeastTracks = 0.3f, kFirstGuess = 0.01f;
  priors_.assign(left_.size(), std::log(kFirstGuess));
  std::vector<float> likely(left_.size());
  for (int round = 0; round < kRounds; ++round) {
    std::ranges::fill(likely, kLeastTracks);
    for (const auto& [layer, score] : waiting) likely[layer] += logistic(score + priors_[layer]);
    for (std::size_t l = 0; l < left_.size(); ++l) {
      const float hits = float(index.layers[l].size);
      priors_[l] = std::log(std::min((hits - left_[l] + likely[l]) / (hits + 1), 1.f));
    }
  }
}

}  // namespace unhelix

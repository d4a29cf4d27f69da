#include "tracking/resolution/ambiguity.hpp"

#include <algorithm>

#include "tracking/output.hpp"
#include "tracking/resolution/duplicates.hpp"
#include "tracking/resolution/loopers.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// Close tracks do share hits, but a second version of one track shares most.
bool may_share(const Candidate& c, int shared) {
  return shared <= (c.layers - 2) / 3 || (c.layers - shared >= tuning::kLeastOwnHits &&
                                          shared < tuning::kMaxSharedShare * c.layers);
}

bool in_jet(const Candidate& c) { return std::abs(c.curvature) < tuning::kJetCurvature; }

/// Whether no later step is likely to better a candidate. Where hits are many it pays to be rid of
/// them sooner, though not in a jet.
bool sure(const Candidate& c, float odds, bool hurried) {
  if (c.missed_inside > 0 || c.z0_error > tuning::kSureZ0Error) return false;
  const bool whole = c.missed_outside + c.kinks == 0;
  if (!hurried || in_jet(c)) return whole && c.close_calls == 0 && odds > tuning::kSureScore;
  return c.close_calls <= tuning::kSureCloseCalls &&
         odds > (whole ? tuning::kSureScore : tuning::kSureFlawedScore);
}

/// The first few lines of the cache that a range takes.
void prefetch(const auto& range) {
  for (int line = 0; line < 4; ++line) {
    __builtin_prefetch(reinterpret_cast<const char*>(range.data()) + 64 * line);
  }
}

}  // namespace

AmbiguityResolver::AmbiguityResolver(const Geometry& geometry, const Seeder::Config& config,
                                     HitIndex& index, std::vector<Worker>& workers)
    : geometry_(geometry), config_(config), index_(index), workers_(workers), beam_(config) {}

void AmbiguityResolver::begin_event() {
  accepted_.clear(), doubtful_.clear(), hits_.clear(), starts_.clear();
  beam_.clear();
  prompt_ = troubled_ = stereo_hits_ = slid_hits_ = 0;
  stiff_ = soft_ = {};
}

void AmbiguityResolver::begin_iteration(const Iteration& iteration) {
  iteration_ = &iteration;
  iteration_begin_ = accepted_.size();
  for (auto& worker : workers_) worker.candidates.clear(), worker.hits.clear();
  seen_.assign(workers_.size(), 0);
  waiting_.clear();
  left_.clear();
  for (const auto& layer : index_.layers) left_.push_back(layer.size);
}

float AmbiguityResolver::hole_rate() const {
  constexpr float kCrossings = 50;  // what the expectation is worth
  const auto rate = [](const Tally& seen) {
    const float holes = seen.holes / tuning::kSeenHoleShare;
    return (holes + kCrossings * std::exp(tuning::kHoleScore)) / (seen.crossings + kCrossings);
  };
  // Some of a soft track's holes are of its own making. Others are not, as after a cluster filter.
  return std::max(rate(stiff_),
                  iteration_->min_curvature > 0 ? rate(soft_) - tuning::kOwnHoleRate : 0);
}

Sliding AmbiguityResolver::sliding() const {
  // A stiff track's points hardly slide, and fit either way.
  constexpr int kEnough = 40;
  if (stereo_hits_ < kEnough) return Sliding::unknown;
  if (4 * slid_hits_ < stereo_hits_) return Sliding::no;
  return 4 * slid_hits_ > 3 * stereo_hits_ ? Sliding::yes : Sliding::unknown;
}

bool AmbiguityResolver::contested() const {
  return std::ranges::any_of(std::span(accepted_).subspan(iteration_begin_),
                             [](const Accepted& claim) {
                               return in_jet(claim.candidate) && claim.candidate.close_calls > 0;
                             });
}

float AmbiguityResolver::explained() const {
  float sum = 0;
  for (const auto& [c, context, probability] : std::span(accepted_).first(exclusive_)) {
    sum += std::max(c.score + context.prior, 0.f) * c.hits / (c.hits + context.shared);
  }
  return sum;
}

float AmbiguityResolver::misfit() const {
  float tracks = 0, bad = 0;
  for (const auto& [c, context, probability] : std::span(accepted_).first(exclusive_)) {
    if (context.displaced) continue;
    // Scattering hides a misalignment from soft tracks.
    if (std::abs(c.curvature) > tuning::kFirstIterationCurvature) continue;
    ++tracks;
    bad += probability < 0.5f || c.kinks + c.missed_inside > 0 ||
           c.chi2 > tuning::kPoorChi2 * (c.ndf());
  }
  return tracks > 0 ? (bad - 0.5f * std::sqrt(bad)) / tracks : 0;
}

// Very many collisions span all of the beam region that matters, and often much less than was
// given.
std::pair<float, float> AmbiguityResolver::beam_region() const {
  const float low = config_.beam_z - iteration_->max_z0, high = config_.beam_z + iteration_->max_z0;
  if (iteration_->displaced || std::ssize(starts_) < tuning::kTracksThatSpanTheBeam)
    return {low, high};
  auto starts = starts_;
  const float share = iteration_->min_curvature > 0 ? tuning::kSoftStrayShare : tuning::kStrayShare;
  const auto stray = std::ptrdiff_t(share * float(starts.size()));
  const auto first = starts.begin() + stray, last = starts.end() - 1 - stray;
  std::ranges::nth_element(starts, first);
  std::nth_element(first + 1, last, starts.end());
  // Scattered tracks seem to start further out, which matters if many start near the ends.
  const float margin =
      std::max(tuning::kLeastRegionMargin,
               tuning::kMostRegionMargin - tuning::kMarginPerLength * (*last - *first));
  return {std::max(low, *first - margin), std::min(high, *last + margin)};
}

const Candidate& AmbiguityResolver::candidate_of(const Entry& entry) const {
  return workers_[entry.worker].candidates[entry.candidate];
}

std::span<const TrackHit> AmbiguityResolver::hits_of(const Entry& entry) const {
  const Candidate& candidate = candidate_of(entry);
  return std::span(workers_[entry.worker].hits).subspan(candidate.first_hit, candidate.hits);
}

// The order must not depend on which thread found what.
void AmbiguityResolver::rank(std::span<Entry> entries) const {
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.odds != b.odds ? a.odds > b.odds : a.hash < b.hash;
  });
}

int AmbiguityResolver::shared_hits(const Entry& entry) const {
  int shared = 0;
  for (const auto& hit : hits_of(entry)) shared += index_.claimed(hit.slot);
  return shared;
}

/// Whether enough of the candidate's hits are free.
bool AmbiguityResolver::keeps_enough_hits(const Entry& entry, Accepted& claim) const {
  const Candidate& c = candidate_of(entry);
  const int shared = shared_hits(entry);
  if (!may_share(c, shared)) return false;
  claim = {c,
           {.overlaps = c.hits - c.layers,
            .shared = shared,
            .softness = std::abs(c.curvature) / iteration_->max_curvature,
            .soft = iteration_->min_curvature > 0,
            .far = iteration_->far,
            .displaced = iteration_->displaced}};
  return true;
}

void AmbiguityResolver::keep(const Entry& entry, const Accepted& claim, bool exclusive) {
  Candidate& c = (exclusive ? accepted_ : doubtful_).emplace_back(claim).candidate;
  c.first_hit = std::int32_t(hits_.size());
  c.hits -= claim.context.shared;
  std::ranges::copy_if(hits_of(entry), std::back_inserter(hits_),
                       [&](const TrackHit& hit) { return !index_.claimed(hit.slot); });
  if (!exclusive) return;
  for (const TrackHit& hit : std::span(hits_).subspan(c.first_hit)) {
    index_.claim(hit.slot);
    --left_[hit.layer];
    stereo_hits_ += geometry_.surfaces[hit.layer].stereo_shift != 0;
    slid_hits_ += hit.slide != 0;
  }
  if (iteration_->displaced || c.missed_inside > 1) return;
  if (c.on_beam > 0 && c.z0_error < tuning::kUsefulZ0Error) starts_.push_back(c.z0);
  ++prompt_;
  troubled_ += c.kinks + c.missed_outside / 2 > 0;
  Tally& seen = iteration_->min_curvature > 0 ? soft_ : stiff_;
  seen.holes += c.holes + c.missed_inside;
  seen.crossings += c.holes + c.missed_inside + c.layers - 3;
}

void AmbiguityResolver::claim_all(std::span<Entry> entries) {
  rank(entries);
  Accepted claim;
  for (const Entry& entry : entries) {
    // The order of rank jumps all over the candidates.
    constexpr int kAhead = 4;
    if (&entries.back() - &entry >= 2 * kAhead) {
      prefetch(std::span(&candidate_of((&entry)[2 * kAhead]), 1));
      prefetch(hits_of((&entry)[kAhead]));
    }
    if (keeps_enough_hits(entry, claim)) keep(entry, claim, true);
  }
}

void AmbiguityResolver::resolve_sure() {
  // Close calls are most of what spoils soft tracks.
  const bool hurried = index_.size > tuning::kManyHits && iteration_->min_curvature == 0;
  fresh_.clear();
  for (int number = 0; number < std::ssize(workers_); ++number) {
    const auto& candidates = workers_[number].candidates;
    for (std::size_t& i = seen_[number]; i < candidates.size(); ++i) {
      const Candidate& c = candidates[i];
      Entry entry{c.score + tuning::kOverlapScore * (c.hits - c.layers), 0, number,
                  std::int32_t(i)};
      for (const auto& hit : hits_of(entry)) entry.hash = 31 * entry.hash + hit.slot;
      (sure(c, entry.odds, hurried) ? fresh_ : waiting_).push_back(entry);
    }
  }
  claim_all(fresh_);
}

// A score holds if the seed's middle hit is some track's. How many are is what the tracks found
// say, and the waiting candidates by how likely that makes them. In pure noise it comes to none.
void AmbiguityResolver::estimate_priors() {
  constexpr int kRounds = 3;
  constexpr float kLeastTracks = 0.3f, kFirstGuess = 0.01f;
  const std::size_t layers = left_.size();
  priors_.assign(layers, std::log(kFirstGuess));
  std::vector<float> likely(layers);
  for (int round = 0; round < kRounds; ++round) {
    std::ranges::fill(likely, kLeastTracks);
    for (const Entry& entry : waiting_) {
      const int layer = candidate_of(entry).middle_layer;
      likely[layer] += logistic(entry.odds + priors_[layer]);
    }
    for (std::size_t l = 0; l < layers; ++l) {
      const float hits = float(index_.layers[l].size);
      priors_[l] = std::log(std::min((hits - left_[l] + likely[l]) / (hits + 1), 1.f));
    }
  }
}

/// `counted` says whether the beam profile holds this track.
void AmbiguityResolver::assess(Accepted& claim, bool counted) const {
  const Candidate& c = claim.candidate;
  claim.context.prior = priors_[c.middle_layer];
  claim.context.vertex = iteration_->displaced ? 0 : beam_.score(c.z0, c.z0_error, counted);
  claim.context.troubled = float(troubled_) / float(prompt_ + 10);
  claim.context.pt = kGeVPerTeslaMm * std::abs(config_.field) / (std::abs(c.curvature) + 1e-9f);
  const Evidence told = evidence(c, claim.context);
  claim.probability = dispatch(config_.isa, [&](auto isa) { return probability<isa()>(told); });
}

void AmbiguityResolver::resolve_rest() {
  std::erase_if(waiting_,
                [&](const Entry& e) { return !may_share(candidate_of(e), shared_hits(e)); });
  rank(waiting_);
  estimate_priors();
  for (Entry& entry : waiting_) entry.odds += priors_[candidate_of(entry).middle_layer];
  const auto likely =
      std::ranges::partition(waiting_, [](const Entry& e) { return e.odds < tuning::kLikelyOdds; });
  claim_all(likely);
  waiting_.erase(likely.begin(), likely.end());

  // Those tracks show where the collisions were, which helps to judge the rest.
  const std::span claimed(accepted_.begin() + iteration_begin_, accepted_.end());
  if (!iteration_->displaced) {
    for (const Accepted& each : claimed) beam_.add(each.candidate.z0, each.candidate.z0_error);
    beam_.finish();
    for (Entry& entry : waiting_) {
      entry.odds += beam_.score(candidate_of(entry).z0, candidate_of(entry).z0_error, false);
    }
  }
  for (Accepted& each : claimed) assess(each, true);
  rank(waiting_);
  Accepted claim;
  for (const Entry& entry : waiting_) {
    if (!keeps_enough_hits(entry, claim)) continue;
    assess(claim, false);
    const bool exclusive = claim.probability >= 0.5f;
    if (exclusive || claim.probability >= config_.min_probability) keep(entry, claim, exclusive);
  }
}

/// Tracks that are more likely chance than not get the hits that are left at the very end.
void AmbiguityResolver::admit_doubtful(std::size_t points) {
  std::vector<bool> used(points);
  const auto held = [&](const Accepted& claim) {
    return std::span(hits_).subspan(claim.candidate.first_hit, claim.candidate.hits);
  };
  const auto use = [&](const Accepted& claim) {
    for (const TrackHit& hit : held(claim)) used[hit.point] = true;
  };
  std::ranges::for_each(accepted_, use);
  std::ranges::stable_sort(doubtful_, std::greater{}, &Accepted::probability);
  for (const Accepted& claim : doubtful_) {
    if (std::ranges::any_of(held(claim), [&](const TrackHit& hit) { return used[hit.point]; }))
      continue;
    use(claim);
    accepted_.push_back(claim);
  }
}

Tracks AmbiguityResolver::tracks(const Points& points) {
  join_duplicates(points, hits_, accepted_);
  drop_later_turns(geometry_, config_, hits_, accepted_);
  exclusive_ = accepted_.size();
  if (!doubtful_.empty()) admit_doubtful(points.x.size());
  return write_tracks(geometry_, config_, accepted_, hits_);
}

}  // namespace unhelix

#include "tracking/resolution/ambiguity.hpp"

#include <algorithm>
#include <bit>

#include "tracking/momentum.hpp"
#include "tracking/resolution/duplicates.hpp"
#include "tracking/resolution/loopers.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// Close tracks do share hits, but a second version of one track shares most.
bool may_share(const Candidate& c, int shared) {
  return shared <= (c.layers - 2) / 3 ||
         (c.layers - shared >= tuning::kLeastOwnHits && 2 * shared < c.layers);
}

/// Whether no later seeding step is likely to better a candidate. Where hits are many it pays to be
/// rid of them sooner, though not in a jet.
bool is_sure(const Candidate& c, bool hurried) {
  if (c.missed_inside > 0 || c.score <= tuning::kSureScore) return false;
  if (hurried && !in_jet(c)) return c.close_calls <= tuning::kSureCloseCalls;
  return c.missed_outside + c.kinks == 0 && c.close_calls == 0;
}

/// Best first. The order must not depend on which thread found what.
void rank(auto&& entries) {
  std::ranges::sort(entries, [](const auto& a, const auto& b) {
    return a.odds != b.odds ? a.odds > b.odds : a.hash < b.hash;
  });
}

/// Fetch the first few cache lines of a range.
void prefetch(const auto& range) {
  for (int line = 0; line < 4; ++line) {
    __builtin_prefetch(reinterpret_cast<const char*>(range.data()) + 64 * line);
  }
}

}  // namespace

AmbiguityResolver::AmbiguityResolver(const Geometry& geometry, const Seeder::Config& config,
                                     HitIndex& index, std::vector<Worker>& workers,
                                     EventStatistics& statistics)
    : geometry_(geometry),
      config_(config),
      index_(index),
      workers_(workers),
      statistics_(statistics) {}

void AmbiguityResolver::begin_event() {
  resolved_.tracks.clear(), resolved_.hits.clear(), contested_.clear(), doubtful_.clear();
}

void AmbiguityResolver::begin_iteration(const Iteration& iteration) {
  iteration_ = &iteration;
  iteration_begin_ = resolved_.tracks.size();
  for (auto& worker : workers_) worker.candidates.clear(), worker.hits.clear();
  seen_.assign(workers_.size(), 0);
  waiting_.clear();
}

const Candidate& AmbiguityResolver::candidate_of(const Entry& entry) const {
  return workers_[entry.worker].candidates[entry.candidate];
}

std::span<const TrackHit> AmbiguityResolver::hits_of(const Entry& entry) const {
  const Candidate& candidate = candidate_of(entry);
  return std::span(workers_[entry.worker].hits).subspan(candidate.first_hit, candidate.hits);
}

int AmbiguityResolver::shared_hits(const Entry& entry) const {
  int shared = 0;
  for (const auto& hit : hits_of(entry)) shared += index_.claimed(hit.slot);
  return shared;
}

/// If enough of a candidate's hits are free, make `track` of it.
bool AmbiguityResolver::keeps_enough_hits(const Entry& entry, Accepted& track) const {
  const Candidate& c = candidate_of(entry);
  const int shared = shared_hits(entry);
  if (!may_share(c, shared)) return false;
  track = {c, iteration_, c.hits - c.layers, shared};
  for (const TrackHit& hit : hits_of(entry))
    track.strips += geometry_.surfaces[hit.layer].long_strips();
  return true;
}

/// Store a track with those of its hits that are free.
void AmbiguityResolver::keep(const Entry& entry, Accepted track, std::vector<Accepted>& among) {
  track.first_hit = std::int32_t(resolved_.hits.size());
  track.hits -= track.shared;
  std::ranges::copy_if(hits_of(entry), std::back_inserter(resolved_.hits),
                       [&](const TrackHit& hit) { return !index_.claimed(hit.slot); });
  among.push_back(track);
}

void AmbiguityResolver::accept(const Entry& entry, const Accepted& track) {
  keep(entry, track, resolved_.tracks);
  const auto own = resolved_.hits_of(resolved_.tracks.back());
  for (const TrackHit& hit : hits_of(entry).first(track.shared ? track.hits : 0)) {
    if (std::ranges::find(own, hit.layer, &TrackHit::layer) == own.end()) {
      contested_.push_back(hit.point);
    }
  }
  for (const TrackHit& hit : own) index_.claim(hit.slot);
  statistics_.add(*iteration_, track, own);
}

void AmbiguityResolver::accept_all(std::span<Entry> entries) {
  rank(entries);
  Accepted track;
  for (const Entry& entry : entries) {
    // The order of rank jumps all over the candidates.
    constexpr int kAhead = 4;
    if (&entries.back() - &entry >= 2 * kAhead) {
      prefetch(std::span(&candidate_of((&entry)[2 * kAhead]), 1));
      prefetch(hits_of((&entry)[kAhead]));
    }
    if (keeps_enough_hits(entry, track)) accept(entry, track);
  }
}

void AmbiguityResolver::resolve_sure() {
  // Close calls are most of what spoils soft tracks.
  const bool hurried = !index_.quiet() && !iteration_->soft;
  sure_.clear();
  for (int number = 0; number < std::ssize(workers_); ++number) {
    const auto& candidates = workers_[number].candidates;
    for (std::size_t& i = seen_[number]; i < candidates.size(); ++i) {
      // The same hits can be found twice, with the same score but another curvature.
      Entry entry{candidates[i].score, std::bit_cast<std::uint32_t>(candidates[i].curvature),
                  number, std::int32_t(i)};
      for (const auto& hit : hits_of(entry)) entry.hash = 31 * entry.hash + hit.slot;
      (is_sure(candidates[i], hurried) ? sure_ : waiting_).push_back(entry);
    }
  }
  accept_all(sure_);
}

/// `counted` says whether the beam profile holds this track.
void AmbiguityResolver::assess(Accepted& track, bool counted) const {
  track.prior = statistics_.prior(track.middle_layer);
  if (iteration_->from_beam)
    track.vertex = statistics_.beam.score(track.z0, track.z0_error, counted);
  track.troubled = statistics_.troubled();
  const float per_k = 1 / (kGeVPerTeslaMm * std::abs(config_.field));
  track.pt = reported_pt(per_k * track.curvature, per_k * track.curvature_error);
  const Evidence told = evidence(track);
  track.probability = dispatch(config_.isa, [&](auto isa) { return probability<isa()>(told); });
}

void AmbiguityResolver::resolve_rest() {
  std::erase_if(waiting_,
                [&](const Entry& e) { return !may_share(candidate_of(e), shared_hits(e)); });
  rank(waiting_);
  std::vector<EventStatistics::Waiting> undecided;
  for (const Entry& e : waiting_) undecided.push_back({candidate_of(e).middle_layer, e.odds});
  statistics_.estimate_priors(index_, undecided);
  for (Entry& entry : waiting_) entry.odds += statistics_.prior(candidate_of(entry).middle_layer);
  const auto likely =
      std::ranges::partition(waiting_, [](const Entry& e) { return e.odds < tuning::kLikelyOdds; });
  accept_all(likely);
  waiting_.erase(likely.begin(), likely.end());

  // Those tracks show where the collisions were, which helps to judge the rest.
  const auto accepted = std::span(resolved_.tracks).subspan(iteration_begin_);
  if (iteration_->from_beam) {
    BeamProfile& beam = statistics_.beam;
    for (const Accepted& track : accepted) beam.add(track.z0, track.z0_error);
    beam.finish();
    for (Entry& entry : waiting_) {
      entry.odds += beam.score(candidate_of(entry).z0, candidate_of(entry).z0_error, false);
    }
  }
  for (Accepted& track : accepted) assess(track, true);
  rank(waiting_);
  Accepted track;
  for (const Entry& entry : waiting_) {
    if (!keeps_enough_hits(entry, track)) continue;
    assess(track, false);
    if (track.probability >= 0.5f) {
      accept(entry, track);
    } else if (track.probability >= config_.min_probability) {
      keep(entry, track, doubtful_);
    }
  }
}

/// Tracks that are more likely chance than not get the hits that are left at the very end.
void AmbiguityResolver::admit_doubtful(std::size_t points) {
  std::vector<bool> used(points);
  const auto use = [&](const Accepted& track) {
    for (const TrackHit& hit : resolved_.hits_of(track)) used[hit.point] = true;
  };
  std::ranges::for_each(resolved_.tracks, use);
  std::ranges::stable_sort(doubtful_, std::greater{}, &Accepted::probability);
  for (const Accepted& track : doubtful_) {
    const auto is_used = [&](const TrackHit& hit) { return used[hit.point]; };
    if (std::ranges::any_of(resolved_.hits_of(track), is_used)) continue;
    use(track);
    resolved_.tracks.push_back(track);
  }
}

/// Two tracks that need the same hit have left one cluster between them.
void AmbiguityResolver::mark_merged(std::size_t points) {
  std::vector<bool> contested(points);
  for (const std::int32_t point : contested_) contested[point] = true;
  for (TrackHit& hit : resolved_.hits) hit.merged = contested[hit.point];
}

const Resolved& AmbiguityResolver::finish(const Points& points) {
  if (!contested_.empty()) mark_merged(points.x.size());
  join_duplicates(geometry_, config_, points, resolved_);
  drop_later_turns(geometry_, config_, resolved_);
  if (!doubtful_.empty()) admit_doubtful(points.x.size());
  return resolved_;
}

}  // namespace unhelix

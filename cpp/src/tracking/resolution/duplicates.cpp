#include "tracking/resolution/duplicates.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

using Vector = std::array<float, 3>;

Vector between(const Points& p, const TrackHit& from, const TrackHit& to) {
  const std::int32_t a = from.point, b = to.point;
  return {p.x[b] - p.x[a], p.y[b] - p.y[a], p.z[b] - p.z[a]};
}

float dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// Whether `hit` lies on the path of a track, and on a layer where that has two hits already.
bool spare(const Points& points, const TrackHit& hit, std::span<const TrackHit> track) {
  const auto own = std::ranges::equal_range(track, hit.layer, {}, &TrackHit::layer);
  if (own.size() < 2 || own.size() == track.size()) return false;
  const TrackHit& neighbour = own.begin() == track.begin() ? *own.end() : own.begin()[-1];
  const Vector path = between(points, own[0], neighbour), offset = between(points, own[0], hit);
  const float along = dot(offset, path), length2 = dot(path, path);
  return (dot(offset, offset) - tuning::kDuplicateMm * tuning::kDuplicateMm) * length2 <
         along * along;
}

}  // namespace

void join_duplicates(const Points& points, Resolved& resolved) {
  auto& hits = resolved.hits;
  const auto held = [&](const Candidate& c) { return resolved.hits_of(c); };
  const auto slope = [](const Candidate* c) { return c->cot_theta; };
  std::vector<Candidate*> hosts;
  for (Accepted& track : resolved.tracks) {
    if (track.overlaps >= 3) hosts.push_back(&track);
  }
  std::ranges::stable_sort(hosts, {}, slope);
  for (Accepted& c : resolved.tracks) {
    if (c.layers > 2 * 3) continue;
    const float slack = tuning::kDuplicateSlope * (1 + std::abs(c.cot_theta));
    const auto first = std::ranges::lower_bound(hosts, c.cot_theta - slack, {}, slope),
               last = std::ranges::upper_bound(hosts, c.cot_theta + slack, {}, slope);
    const auto found = std::find_if(first, last, [&](const Candidate* host) {
      return host->layers > c.layers && std::ranges::all_of(held(c), [&](const TrackHit& hit) {
               return spare(points, hit, held(*host));
             });
    });
    if (found == last) continue;
    Candidate& host = **found;
    std::vector<TrackHit> joined;
    std::ranges::merge(held(host), held(c), std::back_inserter(joined), {}, &TrackHit::layer,
                       &TrackHit::layer);
    // Within a layer too the hits go inside out.
    const TrackHit start = joined.front();
    const Vector path = between(points, start, joined.back());
    std::ranges::stable_sort(joined, {}, [&](const TrackHit& hit) {
      return std::pair(hit.layer, dot(between(points, start, hit), path));
    });
    host.first_hit = std::int32_t(hits.size()), host.hits += std::exchange(c.hits, 0);
    hits.insert(hits.end(), joined.begin(), joined.end());
  }
  std::erase_if(resolved.tracks, [](const Accepted& track) { return track.hits == 0; });
}

}  // namespace unhelix

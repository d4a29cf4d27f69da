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

/// Whether `hit` lies on the line from `own`, a track's hit on the same layer, to its neighbour.
bool is_in_line(const Points& points, const TrackHit& hit, const TrackHit& own,
                const TrackHit& neighbour) {
  const Vector path = between(points, own, neighbour), offset = between(points, own, hit);
  const float along = dot(offset, path), length2 = dot(path, path);
  return (dot(offset, offset) - tuning::kDuplicateMm * tuning::kDuplicateMm) * length2 <
         along * along;
}

/// Whether a point lies on a track's circle in the bending plane.
bool is_on_circle(const Seeder::Config& config, float x, float y, const Candidate& c) {
  x -= config.beam_x, y -= config.beam_y;
  const float ahead = x * std::cos(c.phi) + y * std::sin(c.phi),
              left = y * std::cos(c.phi) - x * std::sin(c.phi) - c.d0;
  const float off = left - 0.5f * c.curvature * (ahead * ahead + left * left);
  return std::abs(off) < tuning::kDuplicateAngle * ahead;
}

}  // namespace

void join_duplicates(const Geometry& geometry, const Seeder::Config& config, const Points& points,
                     Resolved& resolved) {
  const auto belongs = [&](const TrackHit& hit, const Accepted& host) {
    const auto track = resolved.hits_of(host);
    const auto own = std::ranges::find(track, hit.layer, &TrackHit::layer);
    if (own == track.end()) {
      return host.shared > 0 &&
             is_on_circle(config, points.x[hit.point], points.y[hit.point], host);
    }
    const auto count = std::ranges::count(track, hit.layer, &TrackHit::layer);
    return count >= 2 && count < std::ssize(track) &&
           is_in_line(points, hit, *own, own == track.begin() ? own[count] : own[-1]);
  };
  const auto slope = [](const Candidate* c) { return c->cot_theta; };
  std::vector<Accepted*> hosts;
  for (Accepted& track : resolved.tracks) {
    // It takes three hits to make a duplicate.
    if (std::max(track.overlaps, track.shared) >= 3) hosts.push_back(&track);
  }
  std::ranges::stable_sort(hosts, {}, slope);
  for (Accepted& c : resolved.tracks) {
    if (c.layers - c.shared > tuning::kLeastOwnHits) continue;
    const float slack = tuning::kDuplicateSlope * (1 + std::abs(c.cot_theta));
    const auto first = std::ranges::lower_bound(hosts, c.cot_theta - slack, {}, slope),
               last = std::ranges::upper_bound(hosts, c.cot_theta + slack, {}, slope);
    const auto found = std::find_if(first, last, [&](const Accepted* host) {
      return host->hits > 0 && host->layers > c.layers - c.shared && host != &c &&
             std::ranges::all_of(resolved.hits_of(c),
                                 [&](const TrackHit& hit) { return belongs(hit, *host); });
    });
    if (found == last) continue;
    Accepted& host = **found;
    const auto own = resolved.hits_of(host), more = resolved.hits_of(c);
    std::vector<TrackHit> joined(own.begin(), own.end());
    joined.insert(joined.end(), more.begin(), more.end());
    const Vector path = between(points, own.front(), own.back());
    std::ranges::stable_sort(joined, {}, [&](const TrackHit& hit) {
      return std::pair(geometry.rank[host.cot_theta > 0][hit.layer],
                       dot(between(points, own.front(), hit), path));
    });
    host.first_hit = std::int32_t(resolved.hits.size()), host.hits += std::exchange(c.hits, 0);
    resolved.hits.insert(resolved.hits.end(), joined.begin(), joined.end());
  }
  std::erase_if(resolved.tracks, [](const Accepted& track) { return track.hits == 0; });
}

}  // namespace unhelix

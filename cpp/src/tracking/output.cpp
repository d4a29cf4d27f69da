#include "tracking/output.hpp"

#include <algorithm>

namespace unhelix {
namespace {

void append_hits(const Geometry& geometry, std::span<const TrackHit> hits, Tracks& tracks) {
  std::int32_t points[256];  // the first hit on each layer
  std::size_t n = 0, precise = 3;
  for (std::size_t i = 0; i < hits.size(); ++i) {
    tracks.hits.push_back(points[n] = hits[i].point);
    tracks.layers.push_back(std::uint8_t(hits[i].layer));
    tracks.slides.push_back(hits[i].slide);
    tracks.merged.push_back(hits[i].merged);
    n += i == 0 || hits[i].layer != hits[i - 1].layer;
    const Surface& s = geometry.surfaces[hits[i].layer];
    if (!s.stereo && !s.long_strips()) precise = std::max(n, precise);
  }
  // The widest triplet measures the curvature best, but stereo points may have slid, and a long
  // strip is no point.
  tracks.seeds.insert(tracks.seeds.end(), {points[0], points[precise / 2], points[precise - 1]});
  tracks.offsets.push_back(std::int32_t(tracks.hits.size()));
}

}  // namespace

Tracks write_tracks(const Geometry& geometry, const Seeder::Config& config,
                    const Resolved& resolved) {
  const float per_pt = kGeVPerTeslaMm * std::abs(config.field);
  Tracks tracks;
  const std::size_t hits = resolved.hits.size();
  tracks.hits.reserve(hits), tracks.layers.reserve(hits), tracks.slides.reserve(hits);
  for (const Accepted& c : resolved.tracks) {
    if (c.probability < config.min_probability || c.least_curvature > per_pt / config.min_pt)
      continue;
    append_hits(geometry, resolved.hits_of(c), tracks);
    tracks.pt.push_back(c.pt);
    tracks.eta.push_back(std::asinh(c.cot_theta));
    tracks.phi.push_back(c.phi);
    tracks.d0.push_back(c.d0);
    tracks.z0.push_back(c.z0);
    tracks.chi2.push_back(c.chi2);
    tracks.ndf.push_back(c.ndf());
    tracks.probability.push_back(c.probability);
    tracks.n_holes.push_back(c.holes);
    tracks.n_outliers.push_back(0);
    tracks.charge.push_back(c.curvature * config.field < 0 ? 1 : -1);
    const bool points_back =
        std::abs(c.d0) < config.max_d0 && std::abs(c.z0 - config.beam_z) < config.max_z0;
    tracks.displaced.push_back(config.displaced &&
                               ((!c.iteration->from_beam && !points_back) || c.missed_inside > 1));
    if (config.min_probability > 0) continue;
    const Evidence told = evidence(c);
    tracks.evidence.insert(tracks.evidence.end(), told.begin(), told.end());
  }
  return tracks;
}

}  // namespace unhelix

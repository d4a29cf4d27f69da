#include "tracking/fit/fit.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "unhelix/interrupt.hpp"

namespace unhelix {
namespace {

/// Threads take this many tracks at a time.
constexpr std::size_t kTracksPerTask = 128;
/// Among this many tracks, a layer that none has a hit on was left out of the event.
constexpr std::size_t kTracksToTellLayers = 50;
/// A track is strained above this chi2 per degree of freedom.
constexpr float kStrainedChi2 = 2.5f;
/// A spread for misalignment is too small while this share of the tracks is strained.
constexpr float kMostStrained = 0.1f;
/// Its variance is then doubled, up to this many times.
constexpr int kMaxWidenings = 3;

LayerSet layers_read_out(const Tracks& tracks) {
  LayerSet layers;
  if (tracks.size() < kTracksToTellLayers) return layers.set();
  std::array<bool, 256> used{};
  for (const auto layer : tracks.layers) used[layer] = true;
  for (std::size_t layer = 0; layer < used.size(); ++layer) layers[layer] = used[layer];
  return layers;
}

/// The tracks of a vector wait for the longest, and for every shell that any of them crosses.
std::vector<std::int32_t> alike_together(const Tracks& tracks) {
  std::vector<std::uint64_t> keys(tracks.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::uint64_t end = tracks.offsets[i + 1], size = end - tracks.offsets[i];
    keys[i] = size << 40 | std::uint64_t{tracks.layers[end - 1]} << 32 | i;
  }
  std::ranges::sort(keys);
  return {keys.begin(), keys.end()};
}

bool many_are_strained(const Tracks& tracks) {
  std::size_t strained = 0;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    strained += tracks.chi2[i] > kStrainedChi2 * float(tracks.ndf[i]);
  }
  return float(strained) > kMostStrained * float(tracks.size());
}

[[noreturn]] void refuse(std::size_t track, const std::string& fault) {
  throw std::invalid_argument("track " + std::to_string(track) + " " + fault);
}

void check_list(const Points& points, std::size_t track, std::span<const std::int32_t> hits) {
  if (hits.size() < 3 || hits.size() > Seeder::kMaxTrackHits) {
    refuse(track, "must have 3 to " + std::to_string(Seeder::kMaxTrackHits) + " hits, got " +
                      std::to_string(hits.size()));
  }
  for (const auto hit : hits) {
    if (hit < 0 || hit >= std::ssize(points.x)) {
      refuse(track, "must have hits from 0 to below " + std::to_string(points.x.size()) + ", got " +
                        std::to_string(hit));
    }
    if (!std::isfinite(points.x[hit] + points.y[hit] + points.z[hit])) {
      refuse(track, "has hit " + std::to_string(hit) + ", whose coordinates are not finite");
    }
  }
}

void put_inside_out(const Geometry& geometry, const Points& points, Tracks& tracks) {
  struct Entry {
    int rank;  ///< As in `Geometry::rank`.
    std::uint8_t layer;
    float depth;
    std::int32_t hit;
    std::uint8_t merged;

    auto operator<=>(const Entry&) const = default;
  };
  const auto radius2 = [&](std::int32_t hit) {
    return points.x[hit] * points.x[hit] + points.y[hit] * points.y[hit];
  };
  std::vector<Entry> order;
  for (std::size_t track = 0; track + 1 < tracks.offsets.size(); ++track) {
    if (track % kTracksPerTask == 0) check_interrupt();
    const auto begin = tracks.offsets[track];
    const auto hits = std::span(tracks.hits).subspan(begin, tracks.offsets[track + 1] - begin);
    const auto [inner, outer] = std::ranges::minmax(hits, {}, radius2);
    // The radii of long strips say little, but such discs lie well beyond the beam region.
    const bool coarse = geometry.surfaces[tracks.layers[begin]].long_strips();
    const bool forward = points.z[outer] > (coarse ? 0 : points.z[inner]);
    order.clear();
    for (auto i = begin; const std::int32_t hit : hits) {
      if (tracks.layers[i] >= geometry.surfaces.size()) {
        refuse(track,
               "has hit " + std::to_string(hit) + ", which lies on no layer of the detector");
      }
      const Surface& s = geometry.surfaces[tracks.layers[i]];
      order.push_back({geometry.rank[forward][tracks.layers[i]], tracks.layers[i],
                       s.across(radius2(hit), forward ? points.z[hit] : -points.z[hit]), hit,
                       tracks.merged[i]});
      ++i;
    }
    std::ranges::sort(order);
    if (const auto twice = std::ranges::adjacent_find(order, {}, &Entry::hit);
        twice != order.end()) {
      refuse(track, "has hit " + std::to_string(twice->hit) + " twice");
    }
    for (auto i = begin; const Entry& entry : order) {
      tracks.layers[i] = entry.layer, tracks.merged[i] = entry.merged, tracks.hits[i++] = entry.hit;
    }

    tracks.seeds.insert(tracks.seeds.end(), {hits.front(), hits[hits.size() / 2], hits.back()});
  }
}

}  // namespace

void fit_tracks(FitInput input, Team& team, Tracks& tracks) {
  tracks.covariance.resize(25 * tracks.size());
  tracks.outliers.assign(tracks.hits.size(), 0);
  if (input.residuals) tracks.residuals.resize(4 * tracks.hits.size());
  const LayerSet read_out = input.config.displaced ? LayerSet().set() : layers_read_out(tracks);
  std::vector<std::int32_t> which = alike_together(tracks);
  std::vector<std::uint8_t> unsettled(tracks.size(), true);
  const auto fit_all = [&](bool careful) {
    team.run((which.size() + kTracksPerTask - 1) / kTracksPerTask, [&](std::size_t task, int) {
      const auto rest = std::span(which).subspan(task * kTracksPerTask);
      const auto some = rest.first(std::min(kTracksPerTask, rest.size()));
      dispatch(input.config.isa, [&](auto isa) {
        fit_some<isa()>(input, read_out, some, careful, tracks, unsettled);
      });
    });
  };
  if (!input.residuals) {
    fit_all(false);
    // Else the hits of the layer that is furthest off would pass for outliers or kinks, and the
    // curvature would rest on the short lever of the others.
    for (int i = 0; i < kMaxWidenings && input.extra_spread > 0 && many_are_strained(tracks); ++i) {
      input.extra_spread *= std::sqrt(2.f);
      fit_all(false);
    }
    std::erase_if(which, [&](std::int32_t track) { return !unsettled[track]; });
  }
  fit_all(true);
}

Tracks tracks_of(const Geometry& geometry, Isa isa, const Points& points, const HitLists& lists) {
  if (!lists.merged.empty() && lists.merged.size() != lists.hits.size()) {
    throw std::invalid_argument("merged must be as long as hits");
  }
  if (lists.offsets.empty() || lists.offsets.front() != 0 ||
      lists.offsets.back() != std::ssize(lists.hits) || !std::ranges::is_sorted(lists.offsets)) {
    throw std::invalid_argument("offsets must rise from 0 to the number of hits");
  }
  const std::size_t count = lists.offsets.size() - 1;
  for (std::size_t i = 0; i < count; ++i) {
    check_list(points, i,
               lists.hits.subspan(lists.offsets[i], lists.offsets[i + 1] - lists.offsets[i]));
  }
  Tracks tracks;
  tracks.offsets.assign(lists.offsets.begin(), lists.offsets.end());
  tracks.hits.assign(lists.hits.begin(), lists.hits.end());
  tracks.layers.resize(tracks.hits.size());
  tracks.slides.resize(tracks.hits.size());
  tracks.merged.assign(lists.merged.begin(), lists.merged.end());
  tracks.merged.resize(tracks.hits.size());
  dispatch(isa,
           [&](auto set) { find_layers<set()>(geometry, points, tracks.hits, tracks.layers); });
  put_inside_out(geometry, points, tracks);
  const auto resize = [&](auto&... columns) { (columns.resize(count), ...); };
  resize(tracks.pt, tracks.eta, tracks.phi, tracks.d0, tracks.z0, tracks.chi2, tracks.charge,
         tracks.ndf, tracks.probability, tracks.n_holes, tracks.n_outliers, tracks.displaced);
  return tracks;
}

}  // namespace unhelix

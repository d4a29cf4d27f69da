#include "tracking/fit/fit.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <tuple>

#include "unhelix/interrupt.hpp"

namespace unhelix {
namespace {

constexpr std::size_t kTracksPerTask = 128;
/// Among so many tracks, a layer that none has a hit on was left out of the event.
constexpr std::size_t kTracksToTellLayers = 50;
/// A spread for misalignment is too small while this share of the tracks has so much chi2 per
/// degree of freedom. It then grows by this factor, so many times at most.
constexpr float kMostStrained = 0.1f, kStrainedChi2 = 2.5f, kWidening = 1.4f;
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
  std::vector<std::tuple<std::uint8_t, float, std::int32_t>> order;
  for (std::size_t track = 0; track + 1 < tracks.offsets.size(); ++track) {
    if (track % kTracksPerTask == 0) check_interrupt();
    order.clear();
    for (auto i = tracks.offsets[track]; i < tracks.offsets[track + 1]; ++i) {
      const auto hit = tracks.hits[i];
      if (tracks.layers[i] >= geometry.surfaces.size()) {
        refuse(track,
               "has hit " + std::to_string(hit) + ", which lies on no layer of the detector");
      }
      const float x = points.x[hit], y = points.y[hit], z = points.z[hit];
      const bool disc = geometry.surfaces[tracks.layers[i]].disc;
      order.emplace_back(tracks.layers[i], disc ? z * z : x * x + y * y, hit);
    }
    std::ranges::sort(order);
    if (const auto twice = std::ranges::adjacent_find(order); twice != order.end()) {
      refuse(track, "has hit " + std::to_string(std::get<2>(*twice)) + " twice");
    }
    auto i = tracks.offsets[track];
    for (const auto& [layer, depth, hit] : order) tracks.layers[i] = layer, tracks.hits[i++] = hit;
    const auto* hits = &tracks.hits[tracks.offsets[track]];
    tracks.seeds.insert(tracks.seeds.end(),
                        {hits[0], hits[order.size() / 2], hits[order.size() - 1]});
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
      input.extra_spread *= kWidening;
      fit_all(false);
    }
    std::erase_if(which, [&](std::int32_t track) { return !unsettled[track]; });
  }
  fit_all(true);
}

Tracks tracks_of(const Geometry& geometry, Isa isa, const Points& points, const HitLists& lists) {
  if (points.y.size() != points.x.size() || points.z.size() != points.x.size()) {
    throw std::invalid_argument("x, y and z must be equally long");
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
  dispatch(isa,
           [&](auto set) { find_layers<set()>(geometry, points, tracks.hits, tracks.layers); });
  put_inside_out(geometry, points, tracks);
  const auto resize = [&](auto&... columns) { (columns.resize(count), ...); };
  resize(tracks.pt, tracks.eta, tracks.phi, tracks.d0, tracks.z0, tracks.chi2, tracks.charge,
         tracks.ndf, tracks.probability, tracks.n_holes, tracks.n_outliers, tracks.displaced);
  return tracks;
}

}  // namespace unhelix

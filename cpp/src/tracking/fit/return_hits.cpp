#include "tracking/fit/return_hits.hpp"

#include <algorithm>
#include <ranges>

namespace unhelix {
namespace {

/// The places in `tracks.hits` of one track's hits that lie on cylinders behind its start, and
/// beyond the beam from there.
std::vector<std::int32_t> returning(const Geometry& geometry, const Points& p, float beam_z,
                                    const Tracks& tracks, std::size_t track) {
  const auto places = std::views::iota(tracks.offsets[track], tracks.offsets[track + 1]);
  const auto is_innermost = [&](int i) { return tracks.layers[i] == tracks.layers[places[0]]; };
  // If it came back all the way, it has moved along z since it started.
  const std::int32_t first = tracks.hits[std::ranges::min(places, {}, [&](int i) {
    return is_innermost(i) ? std::abs(p.z[tracks.hits[i]] - beam_z) : INFINITY;
  })];
  const auto dx = [&](int i) { return p.x[tracks.hits[i]] - p.x[first]; };
  const auto dy = [&](int i) { return p.y[tracks.hits[i]] - p.y[first]; };
  const int second = std::ranges::min(places, {}, [&](int i) {
    return is_innermost(i) ? INFINITY : dx(i) * dx(i) + dy(i) * dy(i);
  });
  std::vector<std::int32_t> found;
  for (const int i : places) {
    const std::int32_t hit = tracks.hits[i];
    const bool ordered_by_radius = geometry.surfaces[tracks.layers[i]].across(true, false);
    if (ordered_by_radius && p.x[hit] * p.x[first] + p.y[hit] * p.y[first] < 0 &&
        dx(i) * dx(second) + dy(i) * dy(second) < 0) {
      found.push_back(i);
    }
  }
  if (places.size() - found.size() < 3) found.clear();
  return found;
}

/// Append one hit of `from` to the last track of `to`.
void copy_hit(const Tracks& from, std::int32_t i, Tracks& to) {
  to.hits.push_back(from.hits[i]), to.layers.push_back(from.layers[i]);
  to.merged.push_back(from.merged[i]);
  to.outliers.push_back(!from.outliers.empty() && from.outliers[i]);
}

void take_lists(Tracks&& lists, Tracks& tracks) {
  tracks.offsets = std::move(lists.offsets), tracks.hits = std::move(lists.hits);
  tracks.layers = std::move(lists.layers), tracks.merged = std::move(lists.merged);
  tracks.outliers = std::move(lists.outliers);
  tracks.slides.assign(tracks.hits.size(), 0);
}

}  // namespace

ReturnHits::ReturnHits(const Geometry& geometry, const Points& points, float beam_z,
                       Tracks& tracks) {
  Tracks outward;
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    const auto later = returning(geometry, points, beam_z, tracks, track);
    for (auto i = tracks.offsets[track]; i < tracks.offsets[track + 1]; ++i) {
      if (std::ranges::binary_search(later, i)) {
        taken_.push_back({track, tracks.hits[i], tracks.layers[i]});
      } else {
        copy_hit(tracks, i, outward);
      }
    }
    outward.offsets.push_back(std::int32_t(outward.hits.size()));
  }
  take_lists(std::move(outward), tracks);
}

void ReturnHits::restore(Tracks& tracks) const {
  if (taken_.empty()) return;
  Tracks whole;
  auto next = taken_.begin();
  for (std::size_t track = 0; track < tracks.size(); ++track) {
    for (auto i = tracks.offsets[track]; i < tracks.offsets[track + 1]; ++i)
      copy_hit(tracks, i, whole);
    for (; next != taken_.end() && next->track == track; ++next) {
      whole.hits.push_back(next->point), whole.layers.push_back(next->layer);
      whole.merged.push_back(false), whole.outliers.push_back(true);
      ++tracks.n_outliers[track];
    }
    whole.offsets.push_back(std::int32_t(whole.hits.size()));
  }
  take_lists(std::move(whole), tracks);
}

}  // namespace unhelix

// Which tracks are fitted together: the pairs that meet, and then the tracks that join a pair.
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "unhelix/floating_point.hpp"
#include "unhelix/interrupt.hpp"
#include "vertexing/decay_fit.hpp"

namespace unhelix {
namespace vertexing {
namespace {

/// Two fits of a pair are one vertex if they are closer than this chi2.
constexpr double kSameVertexChi2 = 4;

Vector<3> position_of(const Crossing& crossing) {
  return {{crossing.position[0], crossing.position[1], crossing.position[2]}};
}

Vector<3> position_in(std::span<const double> positions, std::size_t row) {
  return {{positions[3 * row], positions[3 * row + 1], positions[3 * row + 2]}};
}

/// Fit a group from the crossing of its first track with each other one, and keep the best.
double fit_group(DecayFit& fit, std::span<const std::int32_t> members) {
  constexpr std::size_t kMaxStarts = 4;
  std::vector<Circle<float>> circles;
  for (const std::int32_t track : members.first(std::min(members.size(), kMaxStarts + 1))) {
    circles.push_back(fit.helix(track).circle());
  }
  const std::span all(circles);
  const auto crossings = find_crossings<Isa::baseline>(all.first(1), all.subspan(1), {});
  const auto [d0, z0, phi, slope, k] = fit.helix(members[0]).parameters.values;
  Vector<3> best{{-d0 * std::sin(phi), d0 * std::cos(phi), z0}};
  double least = std::numeric_limits<double>::infinity();
  for (const Crossing& crossing : crossings) {
    const double chi2 = crossings.size() == 1 ? 0 : fit.fit(members, position_of(crossing));
    if (chi2 < least) least = chi2, best = position_of(crossing);
  }
  return fit.fit(members, best);
}

void check_members(std::span<const std::int32_t> members, std::size_t n_tracks) {
  for (const std::int32_t track : members) {
    if (track < 0 || std::size_t(track) >= n_tracks) {
      throw std::invalid_argument("a group must hold rows of the " + std::to_string(n_tracks) +
                                  " tracks, got " + std::to_string(track));
    }
  }
}

/// Whether the last fit has found the last of `pairs` again, from the circles' other crossing.
bool repeats(const Decays& pairs, std::span<const std::int32_t, 2> pair, const DecayFit& fit) {
  if (!pairs.size() || !std::ranges::equal(pair, std::span(pairs.tracks).last(2))) return false;
  const Vector<3> apart = fit.position() - position_in(pairs.position, pairs.size() - 1);
  return dot(apart, inverse(fit.covariance()) * apart) < kSameVertexChi2;
}

/// Some tracks, and their circles.
struct Side {
  std::vector<std::int32_t> tracks;
  std::vector<Circle<float>> circles;

  void add(std::int32_t track, const Circle<float>& circle) {
    tracks.push_back(track), circles.push_back(circle);
  }
};

}  // namespace
}  // namespace vertexing

using namespace vertexing;

Decays fit_decays(const FittedTracks& tracks, const Magnet& magnet,
                  std::span<const std::int32_t> offsets, std::span<const std::int32_t> members,
                  std::span<const double> starts, std::span<const float> blurs) {
  const QuietFloatingPoint quiet;
  check_members(members, tracks.size());
  if (!starts.empty() &&
      (starts.size() + 3 != 3 * offsets.size() || blurs.size() != members.size())) {
    throw std::invalid_argument("each group needs a start, and each of its members a blur");
  }
  DecayFit fit(tracks, magnet);
  Decays out;
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
    const std::int64_t size = std::int64_t{offsets[i + 1]} - offsets[i];
    if (size < 2 || offsets[i] < 0 || std::size_t(offsets[i + 1]) > members.size()) {
      throw std::invalid_argument("a group must hold two tracks or more, got " +
                                  std::to_string(size));
    }
    check_interrupt();
    const auto group = members.subspan(offsets[i], size);
    if (starts.empty()) {
      fit_group(fit, group);
    } else {
      fit.fit(group, position_in(starts, i), blurs.subspan(offsets[i], size));
    }
    fit.write(out);
  }
  return out;
}

Decays find_pairs(const FittedTracks& tracks, const Magnet& magnet, const Pairing& pairing,
                  const PairLimits& limits, Isa isa) {
  const QuietFloatingPoint quiet;
  DecayFit fit(tracks, magnet);
  // By charge: all the tracks, and those that pair with their own charge too.
  std::array<Side, 2> all, alike;
  for (std::int32_t i = 0; i < std::int32_t(tracks.size()); ++i) {
    if (!(pairing.outer[i] > 0)) continue;
    Circle<float> circle = fit.helix(i).circle();
    circle.inner2 = float(square(pairing.inner[i]));
    circle.outer2 = float(square(std::min(pairing.outer[i], kAnywhere)));
    circle.worth = pairing.worth[i], circle.pointing_worth = pairing.pointing_worth[i];
    all[tracks.charge[i] > 0].add(i, circle);
    if (pairing.same_sign[i]) alike[tracks.charge[i] > 0].add(i, circle);
  }
  Decays out;
  const auto pair_up = [&](const Side& a, const Side& b) {
    const auto crossings = dispatch(
        isa, [&](auto tag) { return find_crossings<tag()>(a.circles, b.circles, limits); });
    for (const Crossing& crossing : crossings) {
      check_interrupt();
      const std::array pair{a.tracks[crossing.first], b.tracks[crossing.second]};
      const double chi2 = fit.fit(pair, position_of(crossing));
      if (chi2 < limits.max_chi2 && !repeats(out, pair, fit)) fit.write(out);
    }
  };
  pair_up(all[1], all[0]);
  for (const Side& side : alike) pair_up(side, side);
  return out;
}

Passes find_passes(const FittedTracks& tracks, const Magnet& magnet, std::span<const float> outer,
                   const Places& vertices, float max_chi2, Isa isa) {
  const QuietFloatingPoint quiet;
  Passes out;
  if (!vertices.size()) return out;
  const Paths paths(tracks, magnet);
  Side side;
  for (std::int32_t i = 0; i < std::int32_t(tracks.size()); ++i) {
    if (!(outer[i] > 0)) continue;
    side.add(i, paths.helix(i).circle());
    side.circles.back().outer2 = float(square(std::min(outer[i], kAnywhere)));
  }
  dispatch(isa,
           [&](auto tag) { vertexing::find_passes<tag()>(side.circles, vertices, max_chi2, out); });
  for (std::int32_t& track : out.track) track = side.tracks[track];
  return out;
}

GrownDecays grow_decays(const FittedTracks& tracks, const Magnet& magnet, const Seeds& seeds,
                        float max_added_chi2) {
  const QuietFloatingPoint quiet;
  check_members(seeds.pairs, tracks.size());
  check_members(seeds.offered, tracks.size());
  const std::size_t count = seeds.needed.size();
  if (seeds.pairs.size() != 2 * count || seeds.position.size() != 3 * count ||
      seeds.offsets.size() != count + 1 || seeds.evidence.size() != seeds.offered.size() ||
      !std::ranges::is_sorted(seeds.offsets) || seeds.offsets.front() < 0 ||
      std::size_t(seeds.offsets.back()) > seeds.offered.size()) {
    throw std::invalid_argument("the columns of the seeds differ in length");
  }
  DecayFit fit(tracks, magnet);
  GrownDecays out;
  std::vector<bool> taken(tracks.size());
  for (std::size_t seed = 0; seed < count; ++seed) {
    std::vector members{seeds.pairs[2 * seed], seeds.pairs[2 * seed + 1]};
    if (taken[members[0]] || taken[members[1]]) continue;
    check_interrupt();
    double chi2 = fit.fit(members, position_in(seeds.position, seed)), evidence = 0;
    Vector<3> position = fit.position();
    for (std::int32_t i = seeds.offsets[seed]; i < seeds.offsets[seed + 1]; ++i) {
      if (taken[seeds.offered[i]]) continue;
      members.push_back(seeds.offered[i]);
      const double grown = fit.fit(members, position);
      if (grown - chi2 < max_added_chi2) {
        chi2 = grown, position = fit.position(), evidence += seeds.evidence[i];
      } else {
        members.pop_back();
      }
    }
    if (evidence < seeds.needed[seed]) continue;
    for (const std::int32_t track : members) taken[track] = true;
    fit.fit(members, position);
    fit.write(out);
    out.seeds.push_back(std::int32_t(seed));
    out.evidence.push_back(evidence);
  }
  return out;
}

}  // namespace unhelix

#include "tracking/resolution/loopers.hpp"

#include <algorithm>
#include <numbers>

#include "physics/scattering.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;

/// A track that may be a half turn. All of one particle's have about the same circle and pitch.
struct Turn {
  std::size_t track;   ///< Its place among the event's tracks.
  float radius;        ///< The radius of its circle, in mm.
  float azimuth;       ///< The azimuth of the circle's centre.
  float climb;         ///< The change of z per radian anticlockwise, over the radius.
  float z0, z0_error;  ///< Where it passes the beam, in mm.
  float x0;            ///< The radiation lengths in a whole turn.
  float scatter;       ///< The most by which they turn its direction, in rad.
  std::size_t group;   ///< The turns of one particle have the same number.

  float pitch() const { return 2 * kPi * radius * std::abs(climb); }
};

bool alike_but_for_azimuth(const Turn& a, const Turn& b) {
  const float slack = tuning::kTurnRadiusSlack + a.x0;
  return std::abs(a.radius - b.radius) < slack * a.radius &&
         std::abs(a.climb - b.climb) < a.scatter &&
         std::abs(a.z0 - b.z0) < 1.5f * a.pitch() + 2 * kPi * a.radius * a.scatter;
}

bool same_perigee(const Turn& a, const Turn& b) {
  return std::abs(a.z0 - b.z0) < tuning::kSigmas * (a.z0_error + b.z0_error);
}

std::vector<Turn> turns_of(const Geometry& geometry, const Seeder::Config& config,
                           const Resolved& resolved) {
  constexpr float kLeastAngle = 0.01f;
  const float length = 2 * reach_in_z0(config);
  std::vector<Turn> turns;
  for (std::size_t i = 0; i < resolved.tracks.size(); ++i) {
    const Candidate& c = resolved.tracks[i];
    // It must come back from within the tracker, and near enough in z to be found again.
    const float k = std::abs(c.curvature);
    if (k * geometry.r_max < 1 || 2 * kPi * std::abs(c.cot_theta) > length * k) continue;
    float x0 = 0;
    for (const TrackHit& hit : resolved.hits_of(c)) {
      const Surface& s = geometry.surfaces[hit.layer];
      x0 += 2 * s.x0[s.bin(s.along(s.v_min, c.z0))];
    }
    const float p = kGeVPerTeslaMm * std::abs(config.field) / k,
                left = std::copysign(1.f, c.curvature);
    const float angle = std::sqrt(x0 * scattering_per_x0(1 / (p * p), kPionMass));
    turns.push_back({i, 1 / k, c.phi + left * kPi / 2, left * c.cot_theta, c.z0, c.z0_error, x0,
                     kLeastAngle + tuning::kSigmas * angle, turns.size()});
  }
  return turns;
}

void join_groups(std::vector<Turn>& turns) {
  std::vector<std::size_t> matches;
  for (const Turn& a : turns) {
    matches.clear();
    int elsewhere = 0;
    for (std::size_t i = 0; i < turns.size(); ++i) {
      if (!alike_but_for_azimuth(a, turns[i])) continue;
      if (std::abs(std::remainder(a.azimuth - turns[i].azimuth, 2 * kPi)) < a.scatter) {
        matches.push_back(i);
      } else {
        ++elsewhere;
      }
    }
    if (elsewhere * a.scatter / kPi > tuning::kMaxTurnChance) continue;
    for (const std::size_t i : matches) {
      const std::size_t from = turns[i].group, to = a.group;
      if (from == to) continue;
      for (Turn& each : turns) each.group = each.group == from ? to : each.group;
    }
  }
}

}  // namespace

void drop_later_turns(const Geometry& geometry, const Seeder::Config& config, Resolved& resolved) {
  auto& accepted = resolved.tracks;
  constexpr std::size_t kMostTurns = 2000;  // beyond, every match could be chance
  std::vector<Turn> turns = turns_of(geometry, config, resolved);
  if (turns.size() < 2 || turns.size() > kMostTurns) return;
  join_groups(turns);
  std::vector<bool> later(accepted.size());
  std::ranges::stable_sort(turns, {}, &Turn::group);
  for (auto begin = turns.begin(), end = begin; begin != turns.end(); begin = end) {
    end = std::find_if(begin, turns.end(), [&](const Turn& t) { return t.group != begin->group; });
    const std::span group(begin, end);
    // Two that meet at the beam and nowhere else are a collision's.
    if (group.size() == 1 || (group.size() == 2 && same_perigee(group[0], group[1]))) continue;
    // The first half turn continues no other, has lost no energy yet, and starts amid the beam.
    const auto lateness = [&](const Turn& t) {
      const auto meeting =
          std::ranges::count_if(group, [&](const Turn& o) { return same_perigee(t, o); });
      return float(meeting) - std::log(t.radius) +
             tuning::kTurnRadiusSlack * std::abs(t.z0 - config.beam_z) / (config.max_z0 + 1);
    };
    const Turn& first = *std::ranges::min_element(group, {}, lateness);
    for (const Turn& t : group) later[t.track] = &t != &first;
  }
  std::erase_if(accepted, [&](const Accepted& track) { return later[&track - accepted.data()]; });
}

}  // namespace unhelix

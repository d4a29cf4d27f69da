#include "tracking/timing.hpp"

#include <algorithm>
#include <limits>

namespace unhelix {
namespace {

/// An arc over its chord, given the chord times half the curvature.
float arc_per_chord(float sine) {
  sine = std::clamp(sine, 1e-4f, 1.f);
  return std::asin(sine) / sine;
}

float inverse_beta(float mass, float momentum) { return std::hypot(1.f, mass / momentum); }

/// What one hit says about a track's time at the beam.
struct Reading {
  double t0;      ///< The hit's time less the flight time, in ns.
  double weight;  ///< One over its variance.
  double flight;  ///< The flight time, in ns.
};

Reading mean_of(std::span<const Reading> readings) {
  Reading sum{0, 0, 0};
  for (const auto& [t0, weight, flight] : readings) {
    sum.t0 += weight * t0, sum.weight += weight, sum.flight += weight * flight;
  }
  return {sum.t0 / sum.weight, sum.weight, sum.flight / sum.weight};
}

/// A hit of another particle can be far off in time. The worst goes while it fails the gate.
Reading robust_mean(std::vector<Reading>& readings) {
  for (;;) {
    const Reading mean = mean_of(readings);
    const auto chi2 = [&](const Reading& r) {
      return r.weight * (r.t0 - mean.t0) * (r.t0 - mean.t0);
    };
    const auto worst = std::ranges::max_element(readings, {}, chi2);
    if (readings.size() < 3 || chi2(*worst) < tuning::kGate) return mean;
    readings.erase(worst);
  }
}

}  // namespace

void claim_out_of_time(const Seeder::Config& config, float mass, HitIndex& index) {
  const Points& points = index.points;
  const auto is_untimed = [&](const HitIndex::Range& layer) {
    return layer.size > 0 && std::isnan(points.t[index.hits[layer.begin].point]);
  };
  // A late track that could be found without its timed hits needs them, to show that it is late.
  if (std::ranges::count_if(index.layers, is_untimed) >= 3) return;
  const float bend = 0.5f * kGeVPerTeslaMm * std::abs(config.field) / config.min_pt;
  for (const auto& layer : index.layers) {
    for (std::int32_t slot = layer.begin; slot < layer.begin + layer.size; ++slot) {
      const auto& hit = index.hits[slot];
      const float t = points.t[hit.point], r = index.r[slot], z = std::abs(hit.z - config.beam_z);
      const float error = points.sigma_t.empty() ? 0 : std::fmax(points.sigma_t[hit.point], 0.f);
      const float window = config.max_t0 + tuning::kSigmas * error;
      const float rise = std::max(z - config.max_z0, 0.f), nearest = std::sqrt(r * r + rise * rise);
      // A NaN passes both tests. Most hits are decided by the first.
      const float late = t - nearest / kLightMmPerNs;
      if (!(std::abs(late) > window)) continue;
      const float arc = r * arc_per_chord(bend * r);
      const auto flight = [&](float along_z) {
        const float path = std::hypot(arc, along_z), momentum = config.min_pt * path / arc;
        return path * inverse_beta(std::max(mass, kProtonMass), momentum) / kLightMmPerNs;
      };
      if (late < 0 || t - flight(z + config.max_z0) > window) index.claim(slot);
    }
  }
}

void fill_times(const Geometry& geometry, const Seeder::Config& config, const Points& points,
                std::span<const float> masses, Tracks& tracks) {
  if (points.sigma_t.empty()) return;
  tracks.t0.assign(tracks.size(), std::numeric_limits<float>::quiet_NaN());
  tracks.sigma_t0 = tracks.t0;
  std::vector<Reading> readings;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const float cot_theta = std::sinh(tracks.eta[i]), secant = std::cosh(tracks.eta[i]);
    const float momentum = tracks.pt[i] * secant, mass = masses[masses.size() > 1 ? i : 0];
    const float slowness = inverse_beta(mass, momentum);
    const float bend = 0.5f * kGeVPerTeslaMm * std::abs(config.field) / tracks.pt[i];
    const float x0 = config.beam_x - tracks.d0[i] * std::sin(tracks.phi[i]),
                y0 = config.beam_y + tracks.d0[i] * std::cos(tracks.phi[i]);
    readings.clear();
    for (auto n = tracks.offsets[i]; n < tracks.offsets[i + 1]; ++n) {
      const std::int32_t hit = tracks.hits[n];
      const float t = points.t[hit], error = points.sigma_t[hit];
      if (std::isnan(t + error) || (!tracks.outliers.empty() && tracks.outliers[n])) continue;
      // A cylinder tells the radius exactly, and a disc the z.
      const float chord = std::hypot(points.x[hit] - x0, points.y[hit] - y0);
      const float arc = geometry.surfaces[tracks.layers[n]].across(
          chord * arc_per_chord(bend * chord),
          std::abs(points.z[hit] - tracks.z0[i]) / std::max(std::abs(cot_theta), 1e-3f));
      const double flight = arc * secant * slowness / kLightMmPerNs;
      readings.push_back({t - flight, 1 / (double(error) * error), flight});
    }
    if (readings.empty()) continue;
    const Reading mean = robust_mean(readings);
    // The speed is as unsure as the momentum.
    const float unsure = tracks.covariance.empty() ? 0 : std::sqrt(tracks.covariance[25 * i + 24]);
    const double by_speed = mean.flight * (1 - 1 / (slowness * slowness)) * unsure * momentum;
    tracks.t0[i] = float(mean.t0);
    tracks.sigma_t0[i] = float(std::sqrt(1 / mean.weight + by_speed * by_speed));
  }
}

}  // namespace unhelix

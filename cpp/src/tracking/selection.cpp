#include "tracking/selection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// Keep the tracks with a true entry.
void keep_only(const std::vector<bool>& kept, Tracks& t) {
  // `start(i)` is where track i begins in a column. Those that were never filled stay empty.
  const auto compact = [&](auto& column, auto&& start) {
    if (column.empty()) return;
    auto end = column.begin();
    for (std::size_t i = 0; i < kept.size(); ++i) {
      for (auto n = start(i); kept[i] && n < start(i + 1); ++n) *end++ = column[n];
    }
    column.erase(end, column.end());
  };
  const auto by_hit = [&](auto&... columns) {
    (compact(columns, [&](std::size_t i) { return t.offsets[i]; }), ...);
  };
  const auto by_track = [&](auto&... columns) {
    (compact(columns,
             [&, width = columns.size() / kept.size()](std::size_t i) { return i * width; }),
     ...);
  };
  by_hit(t.hits, t.layers, t.slides, t.merged, t.outliers);
  by_track(t.seeds, t.pt, t.eta, t.phi, t.d0, t.z0, t.t0, t.sigma_t0, t.chi2, t.charge, t.ndf,
           t.probability, t.n_holes, t.n_outliers, t.displaced, t.covariance, t.evidence);
  std::vector<std::int32_t> offsets{0};
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) offsets.push_back(offsets.back() + t.offsets[i + 1] - t.offsets[i]);
  }
  t.offsets = std::move(offsets);
}

}  // namespace

void apply_limits(const Seeder::Config& config, Tracks& tracks) {
  const auto beyond = [](float value, float limit, float error) {
    return std::abs(value) > limit + tuning::kSigmas * error;
  };
  std::vector<bool> kept(tracks.size(), true);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (!tracks.t0.empty() && beyond(tracks.t0[i], config.max_t0, tracks.sigma_t0[i]))
      kept[i] = false;
    if (tracks.covariance.empty()) continue;
    const auto error = [&](int parameter) {
      return std::sqrt(tracks.covariance[25 * i + 6 * parameter]);
    };
    const bool astray = beyond(tracks.d0[i], config.max_d0, error(0)) ||
                        beyond(tracks.z0[i] - config.beam_z, config.max_z0, error(1));
    const bool soft =
        beyond(1 / tracks.pt[i], 1 / config.min_pt, error(4) * std::cosh(tracks.eta[i]));
    tracks.displaced[i] |= astray;
    if (soft || (astray && !config.displaced)) kept[i] = false;
  }
  if (std::ranges::count(kept, false) > 0) keep_only(kept, tracks);
}

void forget_momenta(Tracks& tracks) {
  std::ranges::fill(tracks.pt, std::numeric_limits<float>::quiet_NaN());
  std::ranges::fill(tracks.charge, 0);
}

}  // namespace unhelix

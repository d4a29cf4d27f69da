// The probability that a candidate is one particle's.
//
// The finder's score, the share of hits that are on tracks and the places of the collisions give
// the odds against chance, from the event alone. A small network then allows for what those leave
// out, such as a track that goes on with its own secondary. Its inputs describe no detector. Its
// weights are in probability.json, by the inputs' names, and training/track_odds.py makes them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "tracking/search.hpp"

namespace unhelix {

/// A candidate with the hits that it was left, and what the rest of the event says about it.
struct Accepted : Candidate {
  const Iteration* iteration = nullptr;  ///< The iteration that found it.
  int overlaps = 0;                      ///< The number of its second hits on overlapping sensors.
  int shared = 0;                        ///< The number of its hits that a better candidate took.
  int strips = 0;                        ///< The number of its hits that are long strips.
  float prior = 0;                       ///< `EventStatistics::prior` of its seed's middle layer.
  float vertex = 0;                      ///< `BeamProfile::score` of its z0.
  float troubled = 0;                    ///< `EventStatistics::troubled` of its event.
  float pt = 0;                          ///< Its transverse momentum, in GeV.
  float probability = 0;                 ///< The probability that it is one particle's.
};

/// An input of the network, scaled to be of order one.
struct Input {
  std::string_view name;
  float (*of)(const Accepted&);
};

// An input that probability.json does not name has no weight until the network is trained again.
#define UNHELIX_INPUT(name, value)                        \
  Input {                                                 \
    #name, [](const Accepted& t) { return float(value); } \
  }
inline constexpr std::array kInputs{
    UNHELIX_INPUT(odds, std::min(t.score + t.prior, 40.f) / 15),
    UNHELIX_INPUT(doubtful_odds, std::clamp(t.score + t.prior, -8.f, 8.f) / 4),
    UNHELIX_INPUT(vertex, t.vertex),
    UNHELIX_INPUT(prior, std::max(t.prior, -10.f) / 4),
    UNHELIX_INPUT(per_layer, 3.f / t.layers),
    UNHELIX_INPUT(three_layers, t.layers == 3),
    UNHELIX_INPUT(overlaps, std::min(t.overlaps, 3) / 2.f),
    UNHELIX_INPUT(chi2, std::min(t.chi2 / t.ndf(), 5.f) / 2),
    UNHELIX_INPUT(holes, std::min(t.holes, 4) * 3.f / t.layers),
    UNHELIX_INPUT(shared, t.shared * 3.f / t.layers),
    UNHELIX_INPUT(missed_inside, std::min(t.missed_inside, 2) / 2.f),
    UNHELIX_INPUT(missed_outside, t.missed_outside / 2.f),
    UNHELIX_INPUT(kink, t.kinks ? 1 / (1 + std::max(t.since_kink, 0.f) / 8) : 0),
    UNHELIX_INPUT(weak_hits, 3 * std::min(t.weak_hits / t.layers, 1.f)),
    UNHELIX_INPUT(close_calls, 3 * std::min(t.close_calls / t.layers, 1.f)),
    UNHELIX_INPUT(on_beam, std::min(t.on_beam, 5.f) / 3),
    UNHELIX_INPUT(softness, !t.iteration->from_beam *
                                std::min(std::abs(t.curvature) / t.iteration->max_curvature, 1.5f)),
    UNHELIX_INPUT(trimmed, std::min(t.trimmed, 4) / 2.f),
    UNHELIX_INPUT(starts_late, t.iteration->starts_late),
    UNHELIX_INPUT(far_out, t.iteration->starts_late * 2 *
                               std::min(std::abs(t.d0) / t.iteration->max_d0, 1.f)),
    UNHELIX_INPUT(displaced, !t.iteration->from_beam),
    UNHELIX_INPUT(score_per_layer, std::min(t.score / float(t.layers + t.trimmed - 2), 8.f) / 4),
    UNHELIX_INPUT(seed_score, std::min(t.seed_score, 10.f) / 5),
    UNHELIX_INPUT(curvature_doubt,
                  std::min(1 - t.least_curvature / std::max(std::abs(t.curvature), 1e-9f), 1.5f)),
    UNHELIX_INPUT(least_hit_score, std::min(t.least_hit_score, 6.f) / 3),
    UNHELIX_INPUT(troubled, 5 * std::min(t.troubled, 0.25f)),
    UNHELIX_INPUT(log_pt, std::log(std::clamp(t.pt, 0.15f, 2.f))),
    UNHELIX_INPUT(soft, t.iteration->soft),
    UNHELIX_INPUT(strips, 2.f * t.strips / (t.layers + t.overlaps)),
    UNHELIX_INPUT(z0_doubt, std::log1p(t.z0_error) / 2),
};
#undef UNHELIX_INPUT

/// The value of each of `kInputs`.
using Evidence = std::array<float, kInputs.size()>;

inline Evidence evidence(const Accepted& track) {
  return [&]<std::size_t... kNumber>(std::index_sequence<kNumber...>) {
    return Evidence{kInputs[kNumber].of(track)...};
  }(std::make_index_sequence<kInputs.size()>());
}

inline float logistic(float x) { return 1 / (1 + std::exp(-std::max(x, -30.f))); }

template <Isa isa>
float probability(const Evidence& evidence);

}  // namespace unhelix

// What explains a poor fit: a wrong hit, a nuclear kink, or a sudden loss of momentum.
//
// Each explanation is scored by twice the log of its odds against the ordinary model.
#pragma once

#include "tracking/fit/vectorised/reference.hpp"

namespace unhelix::UNHELIX_ISA::fit {

/// A hit is an outlier if dropping it lowers chi2 by this, which one good hit in 1800 does.
inline constexpr float kOutlierChi2 = 15;
/// Elastic scattering on a nucleus turns a track by about this angle, in rad.
inline constexpr float kKinkAngle = 0.04f;
/// A hadron has this many such kinks for each radiation length.
inline constexpr float kKinksPerX0 = 0.1f;
/// The nucleus may take this share of its momentum.
inline constexpr float kKinkRecoil = 0.01f;
/// A sudden loss takes a share of the momentum with this spread.
inline constexpr float kSuddenLoss = 0.4f;
/// An electron has this many such losses for each radiation length and each factor e in their size.
/// It is twice Bethe and Heitler's 1 / ln 2, as a neighbouring step would explain a loss as well.
inline constexpr float kPhotonsPerX0 = 2.9f;
/// Any other track has this many, since it may be an electron's after all, or a decay's.
inline constexpr float kOtherLossesPerX0 = 0.03f;
/// A long strip may be turned by this angle from its assumed direction, in rad.
inline constexpr float kStripLean = 0.08f;

enum Flaw : std::int32_t { kNone, kOutlier, kKink, kLoss, kLeaningStrips };

struct Explanation {
  Floats score;
  Ints flaw, site;

  void consider(Ints possible, Floats its_score, Flaw its_flaw, int its_site) {
    assign_where(possible & (its_score > score), *this,
                 Explanation{its_score, splat(its_flaw), splat(its_site)});
  }
};

/// Whether chi2 is among the worst few per cent, and large enough to hide an outlier.
inline Ints is_poor(Floats chi2, Ints ndf) {
  const Floats mean = to_floats(ndf);
  return (chi2 > mean + 2 * sqrt(2 * mean)) & (chi2 > kOutlierChi2);
}

/// The best explanation from the smoother's evidence, if any is better than none.
inline Explanation explain(std::span<const Node> nodes, std::span<const Site> sites, Ints poor,
                           Ints may_drop, Ints radiates) {
  constexpr float kFreeMm2 = 1e6f, kLeastX0 = 1e-3f, kMostLost = 0.95f;
  Explanation best{};
  for (int i = 0; i < std::ssize(sites); ++i) {
    const Site& s = sites[i];
    best.consider(poor & may_drop & s.used, s.misplaced.gain(kFreeMm2) - kOutlierChi2, kOutlier, i);
    if (i + 1 == std::ssize(sites)) break;
    const Floats x0 = s.step.x0 + kLeastX0;
    const Ints step = nodes[i + 1].real;

    constexpr float kAngle2 = kKinkAngle * kKinkAngle;
    const Floats freedom =
        rough_log((1 + kAngle2 * abs(s.kinked.aa)) * (1 + kAngle2 * abs(s.kinked.bb)));
    best.consider(poor & step & ~radiates & (s.extra[kTurn] == 0),
                  s.kinked.gain(kAngle2) - freedom + 2 * rough_log(kKinksPerX0 * x0), kKink, i);

    const Floats loss = s.softened.a / (abs(s.softened.aa) + 1 / square(kSuddenLoss));
    const Floats gain = loss * s.softened.a;
    const Floats rate = x0 * (radiates ? splat(kPhotonsPerX0) : splat(kOtherLossesPerX0));
    best.consider((poor | radiates) & step & (loss > 0) & (loss < kMostLost) & (gain > 1) &
                      (s.extra[kSoften] < square(kSuddenLoss)),
                  gain + rough_log(2 * kPi * square(rate) / at_least(gain, 1)), kLoss, i);
  }
  return best;
}

inline void allow_leaning(std::span<const Node> nodes, std::span<Site> sites, Ints mask) {
  for (std::size_t i = 0; i < sites.size(); ++i) {
    sites[i].extra_u =
        zero_unless(mask & nodes[i].loose_strip, square(kStripLean) * nodes[i].variance_v);
  }
}

/// Make room in the model for an outlier, a kink or a loss.
inline void allow(const Explanation& e, std::span<Site> sites) {
  for (int i = 0; i < std::ssize(sites); ++i) {
    Site& s = sites[i];
    const auto has = [&](Flaw flaw) { return (e.site == i) & (e.flaw == splat(flaw)); };
    s.used &= ~has(kOutlier);
    s.extra[kTurn] = s.extra[kDip] += zero_unless(has(kKink), splat(square(kKinkAngle)));
    s.extra[kSoften] += zero_unless(has(kKink), splat(square(kKinkRecoil))) +
                        zero_unless(has(kLoss), splat(square(kSuddenLoss)));
  }
}

}  // namespace unhelix::UNHELIX_ISA::fit

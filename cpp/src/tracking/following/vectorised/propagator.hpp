// Taking the Kalman filter through known hits and through the matter of layers, on one leg.
#pragma once

#include "tracking/following/vectorised/lookup.hpp"
#include "tracking/geometry/vectorised/slide.hpp"

namespace unhelix::UNHELIX_ISA {

/// A hit of a seed.
struct KnownHit {
  [[gnu::always_inline]] KnownHit(const Search& search, int layer, Ints slots,
                                  Floats slide = Floats{})
      : surface(search.geometry.surfaces[layer]),
        at(position(search.index, slots)),
        errors(errors_of(search.index, surface, slots).after_slide(surface, slide)) {
    if (surface.stereo) at = slid(at, -slide, surface);
  }

  const Surface& surface;  ///< Its layer.
  Position at;             ///< Where it is, once any slide is undone.
  HitErrors errors;        ///< Its errors.
};

class Propagator {
 public:
  Propagator(const Search& search, bool outward)
      : search_(search), geometry_(search.geometry), outward_(outward) {}

  /// What is known of a track's curvature and slope before its filter starts.
  struct Guess {
    Floats k, k_variance;  ///< The curvature in the field there, in 1/mm, and its variance.
    Floats t, t_variance;  ///< The change of z per transverse path, and its variance.
  };

  /// Start the filter on `from`, heading for `to`.
  Estimate start(const KnownHit& from, const KnownHit& to, const Guess& guess) const {
    const Chord chord(from.at, to.at);
    Helix h = chord.helix(from.at, guess.k, false);
    // Long strips hardly tell the slope.
    const auto in_z = [&](const KnownHit& hit) {
      return hit.errors.variance_v * hit.surface.along(square(guess.t), splat(1.f));
    };
    const Floats blur = (in_z(from) + in_z(to)) * square(chord.inverse);
    h.t += (guess.t - h.t) * blur / (blur + guess.t_variance);
    Estimate e = Estimate::on_hit(h, incidence(h, from.surface), from.errors, guess.k_variance);
    e.c.tt = min(e.c.tt + blur, guess.t_variance);
    e.field = bending_between(geometry_.field, from.at, to.at);
    return e;
  }

  /// Filter the next hit, and return its chi2.
  Floats take(Estimate& e, const KnownHit& hit, Ints lanes) const {
    const Surface& s = hit.surface;
    const auto reach = [&] { return reach_to_hit(e.helix, s, hit.at); };
    if (!geometry_.field.uniform) e.enter_field(geometry_.field, reach());
    e = e.after(step_by(e.helix.k, reach()));
    const Incidence in = incidence(e.helix, s);
    const Floats chi2 = e.update(offset_on(s, e.helix, in.factors, hit.at), in, hit.errors, lanes);
    traverse(e, s, in, lanes);
    return chi2;
  }

  /// Whether the curvature may yet turn out to be one that the iteration looks for.
  Ints stiff_enough(const Estimate& e) const {
    const Floats excess = abs(e.helix.k) - abs(e.field) * max_curvature();
    return excess * abs(excess) < square(tuning::kSigmas) * e.c.kk;
  }

 protected:
  float max_curvature() const {
    return search_.iteration.max_curvature * (1 + tuning::kCurvatureSlack);
  }

  /// A curvature that is barely measured may be far greater than it reads.
  Particle particle_of(const Estimate& e) const {
    const Floats k2 = square(e.helix.k);
    const Floats k = sqrt(max(k2, min(k2 + e.c.kk, square(e.field * max_curvature()))));
    return {geometry_.field.uniform ? k : k / e.field, e.helix.t, search_.config.field};
  }

  /// Scattering and energy loss on a layer, in the lanes of `mask`.
  void traverse(Estimate& e, const Surface& s, const Incidence& in, Ints mask) const {
    const Particle particle = particle_of(e);
    const Floats x0 =
        look_up(s.x0, bin_on(s, in.v)) * in.inverse_rate * rough_sqrt(particle.secant2());
    const Floats crossed = zero_unless(mask, at_most(x0, 1));
    e.scatter(particle, crossed * particle.scattering(tuning::kScatterMass));
    // A pion's loss is expected, and a heavier particle's is allowed for.
    const Floats loss = at_most(crossed * kUsualGramsPerX0 * particle.loss(kPionMass), kMaxLoss);
    const Floats doubt = at_most(loss * particle.inverse_beta2(tuning::kScatterMass), 2 * kMaxLoss);
    e.scale_curvature(outward_ ? 1 + loss : 1 - loss);
    e.c.kk += square(e.helix.k) *
              (square(doubt) + zero_unless(mask, splat(square(tuning::kCurvatureNoise))));
  }

  const Search& search_;
  const Geometry& geometry_;
  const bool outward_;
};

}  // namespace unhelix::UNHELIX_ISA

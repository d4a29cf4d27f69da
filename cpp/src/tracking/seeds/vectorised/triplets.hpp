// The odds that three hits are a track's. See band.hpp for `bend` and `lean`.
#pragma once

#include "physics/vectorised/field.hpp"
#include "tracking/seeds/vectorised/band.hpp"

namespace unhelix::UNHELIX_ISA {

struct Triplets {
  Floats score, on_beam;       ///< As in `Seed`.
  Floats bend, bend_variance;  ///< Half the curvature in 1/mm, and its variance.
  Ints possible;               ///< The hits fit a helix that the iteration looks for.
};

/// The change of the field between the beam and a place, as the radiation lengths that would turn a
/// track as far from the beam.
inline Floats uneven_field_x0(const Search& search, Floats r, Floats z) {
  const Field& field = search.geometry.field;
  if (field.uniform) return Floats{};
  const Floats t = z / at_least(r, 1);
  const Floats change = bending(field, r, z, t) - bending(field, 0.5f * r, 0.5f * z, t);
  const float per_bend2 =
      scattering_per_x0(square(2 / (kGeVPerTeslaMm * search.config.field)), 0.f);
  return square(r * change) * (1 / per_bend2);
}

/// The density of a quantity that is flat in its logarithm, from `knee` to `limit` of either sign.
inline Floats log_flat(Floats value, float knee, float limit) {
  return (0.5f / std::log1p(limit / knee)) / (abs(value) + knee);
}

class TripletJudge {
 public:
  TripletJudge(const Search& search, int inner, int middle, int outer)
      : search_(search),
        inner_layer_(inner),
        outer_layer_(outer),
        inner_(search.geometry.surfaces[inner]),
        middle_(search.geometry.surfaces[middle]),
        outer_(search.geometry.surfaces[outer]),
        max_bend_(0.5f * search.iteration.max_curvature * (1 + tuning::kCurvatureSlack)) {}

  Triplets operator()(Position inner, Position middle, Position outer) const {
    const Iteration& iteration = search_.iteration;
    const Floats v = middle_.along(radius(middle), middle.z);
    const Ints sector = sector_of(turns(middle.x, middle.y));
    for (Position* hit : {&inner, &middle, &outer}) {
      hit->x -= search_.config.beam_x, hit->y -= search_.config.beam_y;
    }
    const Side in(inner, middle, inner), out(middle, outer, outer);
    const Floats r = radius(middle), inverse_r = 1 / r;
    const Floats inner_bend = in.miss * in.inverse_r * inverse_r;
    const Floats outer_bend = out.miss * out.inverse_r * inverse_r;
    const Floats per_lean = at_least((in.inverse_r - out.inverse_r) * inverse_r, 1e-12f);
    Floats lean = (inner_bend - outer_bend) / per_lean;
    const Floats free_bend = outer_bend - lean * out.inverse_r * inverse_r;
    const Floats rough_bend =
        clamp(iteration.from_beam ? outer_bend : free_bend, -max_bend_, max_bend_);

    Triplets result;
    const Floats t = out.chord.cot_theta(rough_bend * out.chord.length), t2 = t * t,
                 dip = in.chord.cot_theta(rough_bend * in.chord.length) - t;

    const Floats sine2 = at_most(square(outer_bend * r), 0.8f);

    // What the resolutions do to the two chords' directions, and to their difference.
    const Floats both = square(in.chord.inverse + out.chord.inverse);
    const Floats outer_blur =
        across_variance(outer_, sine2) * square(out.chord.inverse * out.inverse_r);
    const Floats middle_blur = across_variance(middle_, sine2) * square(inverse_r);
    Floats bend_blur = outer_blur + middle_blur * square(out.chord.inverse);
    const Floats blur = outer_blur + middle_blur * both +
                        across_variance(inner_, sine2) * square(in.chord.inverse * in.inverse_r);
    const Floats dip_blur = axial_variance(inner_, sine2, t2) * square(in.chord.inverse) +
                            axial_variance(middle_, sine2, t2) * both +
                            axial_variance(outer_, sine2, t2) * square(out.chord.inverse);

    const Ints bin = bin_on(middle_, v);
    const Floats scattering = azimuthal_scattering(
        at_most(rough_sqrt(square(rough_bend) + bend_blur), max_bend_), t, search_.config.field);
    const Floats kink = scattering * look_up(middle_.x0, bin) * obliquity(middle_, t);
    const Floats kinked = kink * square(out.inverse_r), per_lean2 = square(per_lean);
    const Floats strayed =
        scattering * r * r *
        (look_up(middle_.x0_before, bin) + uneven_field_x0(search_, r, middle.z));
    Floats lean_variance = strayed + (blur + kinked) / per_lean2;
    const Floats dip_variance = dip_blur + kink * (1 + t2) + 1e-12f;

    Floats chi2 = square(dip) / dip_variance;
    const Floats w = out.inverse_r * inverse_r;
    if (search_.geometry.field.none) {
      // A straight track's bend is a residual, and its lean is measured by the outer doublet alone.
      const Floats off_line = (lean_variance - strayed) * w * w;
      chi2 += square(free_bend) / off_line;
      lean = outer_bend / w, lean_variance = strayed + (bend_blur + kinked) / (w * w);
      bend_blur = off_line;
      result.bend = Floats{}, result.bend_variance = splat(square(max_bend_));
      result.possible = splat(-1);
    } else {
      // The lean counts as far as it is measured better than it is limited.
      const Floats spread = likely_d0_variance(iteration, lean, lean_variance);
      const Floats trust = (spread + strayed) / (spread + lean_variance);
      result.bend = outer_bend - trust * lean * w;
      result.bend_variance =
          (square(iteration.max_d0) + strayed) * w * w + 4 * (bend_blur + kinked);
      const Floats error2 = bend_blur + kinked + trust * (lean_variance - strayed) * w * w;
      const Floats too_soft = abs(result.bend) - max_bend_;
      const float sigmas = std::min(2 * iteration.pt_sigmas, tuning::kSigmas);
      result.possible = too_soft * abs(too_soft) < square(sigmas) * error2;
    }
    chi2 += square(at_least(abs(lean) - iteration.max_d0, 0)) / lean_variance;
    result.possible &= chi2 < iteration.seed_gate;

    // The density of tracks in (bend, t, lean, dip), over that of chance doublets.
    const Floats arc = iteration.from_beam ? r : sqrt(at_least(r * r - lean * lean, 1));
    const Floats z0 = middle.z - t * arc * (1 + square(rough_bend * arc) * (1 / 6.f));
    const Floats tracks = prior(result.bend, bend_blur, lean, lean_variance, z0) * arc;
    const Floats pairs = crowded(inner_layer_, inner_, inner, in, t, sector) *
                         crowded(outer_layer_, outer_, outer, out, t, sector) * per_lean;
    const Floats ratio = clamp(tracks / at_least(pairs, 1e-30f), 1e-15f, 1e15f);
    result.on_beam = beam_score(iteration, lean, lean_variance);
    result.score =
        rough_log(ratio) - 0.5f * rough_log(2 * kPi * dip_variance) - misfit(chi2) + result.on_beam;
    return result;
  }

 private:
  /// One doublet of the triplet.
  struct Side {
    Side(const Position& from, const Position& to, const Position& partner)
        : chord(from, to),
          miss((from.x * chord.dy - from.y * chord.dx) * chord.inverse),
          r(radius(partner)),
          inverse_r(1 / r) {}

    Chord chord;
    Floats miss;          ///< How far it passes from the beam, in mm.
    Floats r, inverse_r;  ///< The partner's radius in mm, and one over that.
  };

  /// Chance doublets per unit of bend and of cot(theta).
  Floats crowded(int layer, const Surface& s, const Position& hit, const Side& side, Floats t,
                 Ints sector) const {
    const Floats inverse_rate = rough_inverse_rate(s, t, side.miss * side.inverse_r);
    return crowding(search_.index.density[layer], s, s.along(side.r, hit.z), sector) *
           inverse_rate * (0.5f / kPi) * square(side.chord.length);
  }

  /// The density of the iteration's tracks in bend, lean and z0.
  Floats prior(Floats bend, Floats bend_variance, Floats lean, Floats lean_variance,
               Floats z0) const {
    const Iteration& iteration = search_.iteration;
    if (!iteration.from_beam) {
      const float z0_width = tuning::kDisplacedZ0Width * iteration.max_z0;
      const Floats in_bend = search_.geometry.field.none
                                 ? 1 / rough_sqrt(2 * kPi * bend_variance)
                                 : log_flat(bend, tuning::kStiffShare * max_bend_, max_bend_);
      return in_bend *
             log_flat(lean, tuning::kDisplacedD0Knee * iteration.max_d0, iteration.max_d0) *
             (2 / kPi / z0_width) /
             square(1 + square((z0 - search_.config.beam_z) * (1 / z0_width)));
    }
    const float bends = 2 * max_bend_ - iteration.min_curvature;
    return (0.5f / (iteration.max_z0 + tuning::kBeamWidth)) /
           (rough_sqrt(square(bends) + 2 * kPi * bend_variance) *
            rough_sqrt(square(2 * iteration.max_d0) + 2 * kPi * lean_variance));
  }

  const Search& search_;
  const int inner_layer_, outer_layer_;
  const Surface &inner_, &middle_, &outer_;
  const float max_bend_;
};

}  // namespace unhelix::UNHELIX_ISA

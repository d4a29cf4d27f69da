// The track fit: the filter runs inward over every hit, through each shell of matter on the way.
#include <algorithm>

#include "../search.hpp"
#include "../tuning.hpp"
#include "kalman.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

TUNE(kLossScale, 1.0f);
TUNE(kLossSpread, 0.5f);
TUNE(kOutlierChi2, 16);
TUNE(kHighlandX0, 0.02f);

/// One hit of each lane's track.
struct Hits {
  Position at;
  Ints valid, disc;
  Floats variance_u, variance_v, slide;

  Incidence met_by(const Helix& h) const {
    return allow_for_slide(incidence(h, radius(h), disc, variance_u, variance_v), h, slide, disc);
  }
};

class Fitter {
 public:
  Fitter(const Geometry& geometry, const Seeder::Config& config, const Points& points, float mass,
         Tracks& tracks)
      : geometry_(geometry),
        config_(config),
        points_(points),
        mass_(mass),
        per_curvature_(1 / (kGeVPerTeslaMm * std::abs(config.field))),
        tracks_(tracks) {}

  /// Fit up to a vector of tracks; spare lanes repeat the last.
  void fit(std::size_t begin, std::size_t end) {
    int longest = 0;
    Floats k{};
    Ints baseline{};
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::size_t track = std::min(begin + lane, end - 1);
      outermost_[lane] = tracks_.offsets[track + 1] - 1;
      size_[lane] = tracks_.offsets[track + 1] - tracks_.offsets[track];
      longest = std::max(longest, size_[lane]);
      k[lane] = tracks_.charge[track] * kGeVPerTeslaMm * config_.field / tracks_.pt[track];
      const std::uint8_t* layer = &tracks_.layers[outermost_[lane]];
      while (layer[-baseline[lane]] == layer[0]) ++baseline[lane];
    }

    const Hits start = hits(Ints{});
    field_ = bending(geometry_, start.at.z);
    const Helix h = Chord(start.at, hits(baseline).at).helix(start.at, k * field_, false);
    e_ = Estimate::on_hit(h, start.met_by(h),
                          Estimate::unknown(k));
    central_k_ = k;
    Floats chi2{};
    for (int i = 1; i < longest; ++i) {
      const Hits hit = hits(splat(i));
      const Estimate before = e_;
      const Floats field_before = field_;
      travel(hit.at);
      Incidence in = hit.met_by(e_.helix);
      const Residual r = unravel(e_.helix, hit.at);
      // A hit far off may be another particle's: it counts as if it were only as far as the limit.
      const Floats excess = at_least((square(r.radial) / (e_.c.vv + in.radial_variance) +
                                      square(r.axial) / (e_.c.zz + in.axial_variance)) / kOutlierChi2 - 1, 0);
      in.radial_variance += excess * (e_.c.vv + in.radial_variance);
      in.axial_variance += excess * (e_.c.zz + in.axial_variance);
      const Floats gain = e_.update(r, in);
      chi2 += hit.valid ? gain : Floats{};
      assign_where(~hit.valid, e_, before);
      field_ = hit.valid ? field_ : field_before;
    }
    travel({splat(config_.beam_x), splat(config_.beam_y), splat(config_.beam_z)});
    write(begin, end, chi2);
  }

 private:
  /// Each lane's hit number `depth`, counted from the outside.
  Hits hits(Ints depth) const {
    Hits h{};
    h.valid = depth < size_;
    const Ints entry = outermost_ - (h.valid ? depth : size_ - 1);
    const Ints point = gather(tracks_.hits.data(), entry);
    h.at = {gather(points_.x.data(), point), gather(points_.y.data(), point),
            gather(points_.z.data(), point)};
    Floats angle{};
    for (int lane = 0; lane < kLanes; ++lane) {
      const Surface& s = geometry_.surfaces[tracks_.layers[entry[lane]]];
      h.disc[lane] = -int(s.disc);
      h.variance_u[lane] = square(s.sigma_u);
      h.variance_v[lane] = square(s.sigma_v);
      angle[lane] = s.stereo_angle;
    }
    h.slide = gather(tracks_.slides.data(), entry);
    h.at = slid(h.at, -h.slide, h.disc, angle);
    return h;
  }

  /// Go to the closest approach to `target`, with the scattering and energy loss on the way.
  void travel(const Position& target) {
    if (!geometry_.uniform_field) {
      const Floats field = bending(geometry_, 0.5f * (e_.helix.z + target.z));
      e_.scale_curvature(field / field_);
      field_ = field;
    }
    const Helix from = e_.helix;
    const Step step = step_by(from.k, reach_to(from, target.x, target.y));
    e_ = e_.after(step);
    Helix& to = e_.helix;
    const Particle particle(central_k_, to.t, per_curvature_);

    const Floats r0 = radius(from), r1 = radius(to);
    const Floats secant = sqrt(particle.secant2()), inverse_beta2 = particle.inverse_beta2(mass_);
    const Floats per_dr = 1 / nonzero(r1 - r0, 1e-3f), per_dz = 1 / nonzero(to.z - from.z, 1e-3f);
    const Floats cylinder_path = secant * clamp(abs(step.arc * per_dr), 1, 5);
    const Floats disc_path = secant / at_least(abs(to.t), 0.05f);
    const Floats scattering = particle.scattering(mass_), loss_per_gram = kLossScale * particle.loss(mass_);
    for (const Material& shell : geometry_.material) {
      const Floats share = shell.disc ? (shell.position - from.z) * per_dz : (shell.position - r0) * per_dr;
      const Floats v = shell.disc ? r0 + share * (r1 - r0) : from.z + share * (to.z - from.z);
      const Ints crossed = (share > 0) & (share <= 1) & (v > shell.edges.front()) &
                           (v < shell.edges.back()) & (step.arc > 0);
      if (!bits(crossed)) continue;
      Floats x0{};
      for (std::size_t bin = 0; bin < shell.x0.size(); ++bin) {
        x0 = crossed & (v >= shell.edges[bin]) ? splat(shell.x0[bin]) : x0;
      }
      x0 = at_most(x0 * (shell.disc ? disc_path : cylinder_path), 3);
      const Floats behind = crossed ? (1 - share) * step.arc : Floats{};
      const Floats highland = 1 + 0.038f * rough_log(at_least(x0 * inverse_beta2, 1e-5f));
      e_.scatter(particle, scattering * x0 * square(highland), behind);
      regain(at_most(x0 * shell.grams_per_x0 * loss_per_gram, 0.2f), behind);
    }
  }

  /// Give back the share `loss` of the momentum, which was lost `behind` the current point.
  void regain(Floats loss, Floats behind) {
    Helix& h = e_.helix;
    const Floats change = -loss * h.k, turn = change * behind, shift = 0.5f * turn * behind;
    h = {h.x - shift * h.sin_phi,      h.y + shift * h.cos_phi, h.z, h.cos_phi - turn * h.sin_phi,
         h.sin_phi + turn * h.cos_phi, h.k + change,            h.t};
    e_.c.kk += square(kLossSpread * change);
  }

  void write(std::size_t begin, std::size_t end, Floats chi2) const {
    const Helix& h = e_.helix;
    const Covariance& c = e_.c;
    const Floats phi = atan2(-h.sin_phi, -h.cos_phi);
    const Floats d0 = (h.x - config_.beam_x) * h.sin_phi - (h.y - config_.beam_y) * h.cos_phi;
    for (std::size_t track = begin; track < end; ++track) {
      const int i = int(track - begin);
      const float per_k = 1 / (kGeVPerTeslaMm * config_.field * field_[i]);  // q / pT
      const float q_over_pt = per_k * std::copysign(std::max(std::abs(h.k[i]), 1e-9f), h.k[i]);
      const float sin2 = 1 / (1 + square(h.t[i])), sine = std::sqrt(sin2);
      tracks_.pt[track] = 1 / std::abs(q_over_pt);
      tracks_.charge[track] = q_over_pt > 0 ? 1 : -1;
      tracks_.eta[track] = std::asinh(-h.t[i]);
      tracks_.phi[track] = phi[i];
      tracks_.d0[track] = d0[i];
      tracks_.z0[track] = h.z[i];
      tracks_.chi2[track] = chi2[i];
      tracks_.ndf[track] = 2 * size_[i] - 5;

      // The filter ran inward: d0 = -v, and d(theta) = sin^2(theta) dt.
      const float qop = per_k * sine, qop_per_t = -q_over_pt * h.t[i] * sin2 * sine;
      const auto set = [&](int row, int column, float value) {
        float* matrix = &tracks_.covariance[25 * track];
        matrix[5 * row + column] = matrix[5 * column + row] = value;
      };
      set(0, 0, c.vv[i]);
      set(0, 2, -c.vp[i]);
      set(0, 4, -qop * c.vk[i]);
      set(2, 2, c.pp[i]);
      set(2, 4, qop * c.pk[i]);
      set(1, 1, c.zz[i]);
      set(1, 3, sin2 * c.zt[i]);
      set(1, 4, qop_per_t * c.zt[i]);
      set(3, 3, sin2 * sin2 * c.tt[i]);
      set(3, 4, qop_per_t * sin2 * c.tt[i]);
      set(4, 4, qop * qop * c.kk[i] + square(qop_per_t) * c.tt[i]);
    }
  }

  const Geometry& geometry_;
  const Seeder::Config& config_;
  const Points& points_;
  const float mass_, per_curvature_;
  Tracks& tracks_;
  Ints outermost_{}, size_{};
  Estimate e_{};
  Floats field_{}, central_k_{};
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void fit_tracks<UNHELIX_ISA::kIsa>(const Geometry& geometry, const Seeder::Config& config,
                                   const Points& points, float mass, std::size_t begin,
                                   std::size_t end, Tracks& tracks) {
  UNHELIX_ISA::Fitter fitter(geometry, config, points, mass, tracks);
  for (; begin < end; begin += UNHELIX_ISA::kLanes) {
    fitter.fit(begin, std::min(begin + UNHELIX_ISA::kLanes, end));
  }
}

}  // namespace unhelix

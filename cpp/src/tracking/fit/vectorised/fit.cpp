// The track fit: a Kalman filter runs inward over every hit, through each shell of material.
//
// It keeps all correlations, and measures along each sensor's own axes. It is linear about a
// reference trajectory, which for most tracks is a first helix. The others get the careful fit,
// which moves the reference onto the smoothed track, and looks for what is wrong with it.
#include "tracking/fit/fit.hpp"

#include <vector>

#include "tracking/fit/vectorised/flaws.hpp"
#include "tracking/geometry/vectorised/layer_of.hpp"
#include "tracking/momentum.hpp"

namespace unhelix::UNHELIX_ISA::fit {
namespace {

/// The reference is moved onto the track up to this many times.
constexpr int kMaxRounds = 5;
/// One track may have this many outliers, kinks and losses.
constexpr int kMaxFlaws = 5;
/// Dropping outliers must leave this many hits.
constexpr int kLeastHits = 4;
/// A reference is close enough if it is within this angle of the track, in rad.
constexpr float kCloseAngle = 0.015f;
/// It must also be within this share of the track's curvature, which sets the scattering.
constexpr float kCloseCurvature = 0.12f;
/// The fit has failed if the reference is still off by this angle after the last round, in rad.
constexpr float kAstrayAngle = 0.2f;

struct Scratch {
  std::vector<Node> nodes;
  std::vector<Site> sites;
};

class Fitter {
 public:
  Fitter(const FitInput& input, const LayerSet& read_out, Scratch& scratch, Tracks& tracks)
      : input_(input),
        geometry_(input.geometry),
        config_(input.config),
        read_out_(read_out),
        usual_k_(kGeVPerTeslaMm * std::abs(config_.field) / config_.min_pt),
        transporter_(geometry_, config_.field),
        scratch_(scratch),
        tracks_(tracks) {}

  /// Fit up to a vector of tracks with no flaw allowed for. Returns the lanes that need more.
  Bits fit_quickly(std::span<const std::int32_t> which) {
    start(which);
    linearise();
    const Floats chi2 = run_filter(false).chi2;
    const Vector by = rounded(belief_.deviation);
    const Ints unsettled = is_poor(chi2, ndf()) | species_.radiates() | has_loose_strips() |
                           is_far(nodes_[0].reference, by) | (mismatch_ > kCloseAngle);
    write(which, kAllLanes, chi2);
    return bits(unsettled);
  }

  void fit_carefully(std::span<const std::int32_t> which) {
    start(which);
    // A lane is written when it has settled, so that its result does not depend on the others.
    Ints open = lane_numbers() < int(which.size());
    for (int round = 1; bits(open); ++round) {
      linearise();
      // A first reference may be so far off that it feigns flaws.
      const Ints trusted =
          everywhere(round > 1) | ((mismatch_ < kCloseAngle) & ~has_loose_strips());
      Floats chi2 = find_flaws(zero_unless(open & trusted, everywhere(!input_.residuals)));
      Ints far = ~trusted, astray{};
      for (std::size_t i = 0; i < nodes_.size(); ++i) {
        astray |= nodes_[i].real & is_astray(nodes_[i].reference, sites_[i].smoothed);
        far |= nodes_[i].real & is_far(nodes_[i].reference, sites_[i].smoothed);
      }
      const Ints done = open & (~far | everywhere(round == kMaxRounds));
      // A fit that has run away leaves the quick one standing, with its poor chi2.
      const Ints sound = done & (~astray | everywhere(input_.residuals));
      if (bits(sound)) write(which, bits(sound), ordinary_chi2(sound, chi2));
      open &= ~done;
      if (bits(open)) move_reference();
    }
  }

 private:
  void start(std::span<const std::int32_t> which) {
    Ints first;
    std::size_t longest = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int32_t track = which[std::min<std::size_t>(lane, which.size() - 1)];
      first[lane] = tracks_.offsets[track];
      size_[lane] = tracks_.offsets[track + 1] - first[lane];
      species_.mass[lane] = input_.masses[input_.masses.size() > 1 ? track : 0];
      longest = std::max<std::size_t>(longest, size_[lane]);
    }
    if (scratch_.nodes.size() < longest) {
      scratch_.nodes.resize(longest);
      scratch_.sites.resize(longest);
    }
    nodes_ = std::span(scratch_.nodes).first(longest);
    sites_ = std::span(scratch_.sites).first(longest);
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      nodes_[i].real = size_ > i;
      nodes_[i].entry = first + (nodes_[i].real ? splat(i) : size_ - 1);
      load_hit(input_, tracks_, nodes_[i]);
    }
    Ints points{}, last_layer = splat(-1);
    for (const Node& n : nodes_)
      count_where(n.real & ~n.strip & (n.layer != std::exchange(last_layer, n.layer)), points);
    has_points_ = (points >= 2) & everywhere(!input_.residuals);
    start_ = first_helix(nodes_, usual_k_, geometry_.field.none);
    species_.doubt = splat(geometry_.field.none ? square(usual_k_) : 0.f);
    Helix h = start_.helix;
    // The hits show the bending where they are.
    Floats mean_bending{};
    for (Node& n : nodes_) {
      h = n.reference = onto_sensor(h, n, splat(1.f));
      mean_bending += zero_unless(n.real, bending(geometry_.field, radius(h), h.z, -h.t));
    }
    mean_bending = at_least(mean_bending / to_floats(size_), 0.3f);
    for (Node& n : nodes_) n.reference.k /= mean_bending;
  }

  /// Express the hits and the steps relative to the reference, with no flaw allowed for.
  void linearise() {
    mismatch_ = Floats{};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      Site& site = sites_[i];
      decide_slide(nodes_[i], start_.tells_slides);
      site.measured = measure(nodes_[i]);
      site.used = nodes_[i].real;
      site.one_dimensional = nodes_[i].strip & has_points_;
      site.extra_u = Floats{};
      site.extra = {};
      if (i + 1 == nodes_.size()) {
        stand_still(site.step, splat(-1));
        break;
      }
      const Ints real = nodes_[i + 1].real;
      const Helix &from = nodes_[i + 1].reference, &to = nodes_[i].reference;
      const Vector apart = deviation(transporter_.fly(from, to.x, to.y, site.step), to);
      transporter_.cross_material(from, to, species_, zero_unless(real, splat(kWholeStep)),
                                  site.step);
      for (int p = 0; p < kParameters; ++p) site.step.offset[p] += apart[p];
      if (bits(~real)) stand_still(site.step, ~real);
      mismatch_ += abs(site.step.offset[kPhi]);
    }
  }

  static void stand_still(Transport& step, Ints mask) {
    Transport none{};
    for (int i = 0; i < kParameters; ++i) none.jacobian[i][i] = splat(1.f);
    assign_where(mask, step, none);
  }

  Quality run_filter(bool for_smoother) {
    constexpr float kUnknownMm2 = 1e4f;
    Floats k{}, secant2{};
    for (const Node& n : nodes_) {
      k = n.real ? n.reference.k : k;
      secant2 = n.real ? 1 + square(n.reference.t) : secant2;
    }
    const Vector variances{splat(kUnknownMm2), splat(1.f), start_.k_variance, kUnknownMm2 * secant2,
                           secant2};
    belief_ = {};
    belief_.deviation[kK] = to_doubles(-k);
    for (int i = 0; i < kParameters; ++i) belief_.covariance[i][i] = to_doubles(variances[i]);
    Quality quality =
        (geometry_.field.uniform ? filter<true> : filter<false>)(sites_, belief_, for_smoother);
    // The prior on the curvature is no hit.
    const Floats fitted = nodes_[0].reference.k + to_floats(belief_.deviation[kK]);
    quality.chi2 = at_least(quality.chi2 - at_most(square(fitted) / start_.k_variance, 1), 0);
    return quality;
  }

  /// Fit and smooth, allowing for one flaw after another in the lanes of `open`. Returns chi2.
  Floats find_flaws(Ints open) {
    Ints leaning{};
    const Ints loose = has_loose_strips();
    for (int flaws = 0;; ++flaws) {
      Quality quality = run_filter(true);
      smooth(sites_);
      const Ints poor = open & is_poor(quality.chi2, ndf()), radiates = open & species_.radiates();
      if (flaws == kMaxFlaws || !bits(poor | radiates)) return quality.chi2;
      const Ints kept = hits_used() - 1, may_drop = (kept >= kLeastHits) & (2 * kept > size_);
      Explanation best = explain(nodes_, sites_, poor, may_drop, radiates);
      const Ints may_lean = poor & loose & ~leaning;
      if (bits(may_lean)) {
        allow_leaning(nodes_, sites_, leaning | may_lean);
        const Quality other = run_filter(true);
        best.consider(may_lean, quality.chi2 + quality.breadth - other.chi2 - other.breadth,
                      kLeaningStrips, 0);
        leaning |= best.flaw == splat(kLeaningStrips);
        allow_leaning(nodes_, sites_, leaning);
      }
      open &= best.flaw != splat(kNone);
      if (!bits(open | may_lean)) return quality.chi2;
      allow(best, sites_);
    }
  }

  /// The chi2 of the hits in use, with nothing allowed for but what the particle should do.
  Floats ordinary_chi2(Ints lanes, Floats chi2) {
    Ints loosened{};
    for (Site& site : sites_) {
      const Floats loss = zero_unless(species_.radiates(), site.extra[kSoften]);
      loosened |= (site.extra_u > 0) | (site.extra[kSoften] != loss);
      site.extra_u = Floats{};
      site.extra = {Floats{}, Floats{}, loss};
    }
    if (!bits(lanes & loosened)) return chi2;
    const Belief fitted = belief_;
    chi2 = run_filter(false).chi2;
    belief_ = fitted;
    return chi2;
  }

  Floats curvature_doubt() const {
    return clamp(to_floats(belief_.covariance[kK][kK]), 0, square(usual_k_));
  }

  /// Whether a deviation is too large to be taken as linear, or changes the scattering.
  Ints is_far(const Helix& h, const Vector& by) const {
    const Floats before = species_.typical(h.k),
                 after = Species{species_.mass, curvature_doubt()}.typical(h.k + by[kK]);
    return (abs(after - before) > kCloseCurvature * before) | (abs(by[kPhi]) > kCloseAngle) |
           (square(by[kT]) > square(kCloseAngle) * (1 + square(h.t)));
  }

  static Ints is_astray(const Helix& h, const Vector& by) {
    return (abs(by[kPhi]) > kAstrayAngle) |
           (square(by[kT]) > square(kAstrayAngle) * (1 + square(h.t))) |
           (abs(h.k) >= kMaxCurvature) | (abs(h.t) >= kMaxSlope);
  }

  void move_reference() {
    species_.doubt = curvature_doubt();
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const Helix h = deviated(nodes_[i].reference, sites_[i].smoothed);
      nodes_[i].reference =
          onto_sensor(h, nodes_[i], bending(geometry_.field, radius(h), h.z, -h.t));
    }
  }

  Ints has_loose_strips() const {
    Ints any{};
    for (const Node& n : nodes_) any |= n.loose_strip;
    return any;
  }

  Ints hits_used() const {
    Ints count{};
    for (const Site& site : sites_) count_where(site.used, count);
    return count;
  }

  Ints ndf() const {
    Ints count = hits_used() - int(kParameters) + int(geometry_.field.none);
    for (const Site& site : sites_) count_where(site.used & ~site.one_dimensional, count);
    return count > 1 ? count : splat(1);
  }

  /// The layers that a track has no hit on between the beam and its first.
  struct Skipped {
    Ints layers;  ///< Their number, among those that were read out.
    Floats part;  ///< The share of the way in at which it meets the first.
  };

  Skipped skipped_layers(const Helix& from, const Helix& to) const {
    const Floats r0 = radius(from), r1 = radius(to);
    const Floats per_dr = 1 / nonzero(r1 - r0, 1e-3f), per_dz = 1 / nonzero(to.z - from.z, 1e-3f);
    Skipped skipped{Ints{}, splat(kWholeStep)};
    for (int layer = 0; layer < std::ssize(geometry_.surfaces); ++layer) {
      const Ints inside = nodes_[0].layer > layer;
      if (!bits(inside)) break;
      const Surface& s = geometry_.surfaces[layer];
      const Floats share = (s.position - s.across(r0, from.z)) * s.across(per_dr, per_dz);
      const Floats v = s.along(r0, from.z) + share * s.along(r1 - r0, to.z - from.z);
      const Ints crossed = inside & (share > 0) & (share < 1) & (v > s.v_min) & (v < s.v_max);
      if (read_out_[layer]) count_where(crossed, skipped.layers);
      skipped.part = crossed ? min(skipped.part, share) : skipped.part;
    }
    return skipped;
  }

  /// Take the fit from the innermost hit to the closest approach to the beam.
  Helix reach_beam(Belief& belief) {
    const Helix from = deviated(nodes_[0].reference, rounded(belief_.deviation));
    const Floats x = splat(config_.beam_x), y = splat(config_.beam_y);
    Transport flight;
    const Helix to = transporter_.fly(from, x, y, flight);
    // The material is shared out between steps by the places of the reference.
    Helix start = nodes_[0].reference;
    start.k = from.k;
    const auto arrive = [&](Floats part) {
      Transport step = flight;
      transporter_.cross_material(start, to, species_, part, step);
      belief = {{}, belief_.covariance};
      belief.advance(step, {});
      return deviated(to, step.offset);
    };
    Helix h = arrive(splat(kWholeStep));
    // A track that starts late began, on average, half way from the last layer that it skipped.
    // One that skipped only one, and points to the beam, has more likely lost a hit.
    const Skipped skipped = skipped_layers(from, to);
    const Floats d0 = impact(h, config_.beam_x, config_.beam_y);
    const Ints off_beam = d0 * d0 > square(tuning::kSigmas) * to_floats(belief.covariance[kV][kV]);
    const Ints late = (skipped.layers >= 2) | ((skipped.part < 1) & off_beam);
    if (bits(late)) h = arrive(late ? 0.5f * skipped.part : splat(kWholeStep));
    // Field and material have moved the point of closest approach a little.
    return moved(h, step_toward(h, h.k, x, y));
  }

  void write(std::span<const std::int32_t> which, Bits lanes, Floats chi2) {
    Belief belief;
    const Helix h = reach_beam(belief);
    const Floats phi = atan2(-h.sin_phi, -h.cos_phi),
                 d0 = impact(h, config_.beam_x, config_.beam_y);
    const float per_k = 1 / (kGeVPerTeslaMm * config_.field);
    const Floats q_over_pt = per_k * h.k, sine2 = 1 / (1 + h.t * h.t), sine = sqrt(sine2);
    const Floats error = std::abs(per_k) * sqrt(at_least(to_floats(belief.covariance[kK][kK]), 0));
    // To d0, z0, phi, theta and q/p. The filter ran inward, so d0 = -v.
    FineMatrix map{};
    map[0][kV] = to_doubles(splat(-1.f));
    map[1][kZ] = map[2][kPhi] = to_doubles(splat(1.f));
    map[3][kT] = to_doubles(sine2);
    map[4][kK] = to_doubles(sine * per_k);
    map[4][kT] = to_doubles(-sine * q_over_pt * h.t * sine2);
    transform(belief.covariance, map);
    Matrix covariance;
    for (int i = 0; i < kParameters; ++i) covariance[i] = rounded(belief.covariance[i]);
    const Ints used = hits_used(), freedom = ndf();
    for_each_bit(lanes & first(int(which.size())), [&](int i) {
      const std::size_t track = which[i];
      tracks_.pt[track] = reported_pt(q_over_pt[i], error[i]);
      tracks_.charge[track] = q_over_pt[i] > 0 ? 1 : -1;
      tracks_.eta[track] = std::asinh(-h.t[i]);
      tracks_.phi[track] = phi[i];
      tracks_.d0[track] = d0[i];
      tracks_.z0[track] = h.z[i];
      tracks_.chi2[track] = chi2[i];
      tracks_.ndf[track] = freedom[i];
      tracks_.n_outliers[track] = size_[i] - used[i];
      for (int n = 0; n < 25; ++n) tracks_.covariance[25 * track + n] = covariance[n / 5][n % 5][i];
      if (used[i] < size_[i] || input_.residuals) write_hits(i);
    });
  }

  void write_hits(int lane) {
    for (int i = 0; i < size_[lane]; ++i) {
      const std::size_t entry = nodes_[i].entry[lane];
      tracks_.outliers[entry] = !sites_[i].used[lane];
      if (!input_.residuals) continue;
      const Evidence& e = sites_[i].misplaced;
      const std::array values{e.a[lane], e.b[lane], e.aa[lane], e.bb[lane]};
      std::ranges::copy(values, &tracks_.residuals[4 * entry]);
    }
  }

  const FitInput& input_;
  const Geometry& geometry_;
  const Seeder::Config& config_;
  const LayerSet& read_out_;
  const float usual_k_;  ///< The curvature at `min_pt`, in 1/mm.
  Transporter transporter_;
  Scratch& scratch_;
  Tracks& tracks_;

  std::span<Node> nodes_;  ///< The hits, inside out.
  std::span<Site> sites_;
  Ints size_{};
  Ints has_points_{};  ///< Points tell z, so a strip need not stand for its whole length too.
  Species species_{};
  Start start_{};
  Floats mismatch_{};  ///< The sum of the angles by which the reference is no track.
  Belief belief_{};    ///< The fit's state at the innermost hit.
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA::fit

namespace unhelix {

template <>
void fit_some<UNHELIX_ISA::kIsa>(const FitInput& input, const LayerSet& read_out,
                                 std::span<const std::int32_t> which, bool careful, Tracks& tracks,
                                 std::span<std::uint8_t> unsettled) {
  using namespace UNHELIX_ISA;
  thread_local fit::Scratch scratch;
  fit::Fitter fitter(input, read_out, scratch, tracks);
  while (!which.empty()) {
    const auto some = which.first(std::min<std::size_t>(kLanes, which.size()));
    which = which.subspan(some.size());
    if (careful) {
      fitter.fit_carefully(some);
      continue;
    }
    const Bits lanes = fitter.fit_quickly(some);
    for (std::size_t i = 0; i < some.size(); ++i) unsettled[some[i]] = lanes >> i & 1;
  }
}

template <>
void find_layers<UNHELIX_ISA::kIsa>(const Geometry& geometry, const Points& points,
                                    std::span<const std::int32_t> hits,
                                    std::span<std::uint8_t> layers) {
  using namespace UNHELIX_ISA;
  for (std::size_t begin = 0; begin < hits.size(); begin += kLanes) {
    const std::size_t count = std::min<std::size_t>(kLanes, hits.size() - begin);
    Ints point = splat(hits[begin]);
    for (std::size_t i = 0; i < count; ++i) point[i] = hits[begin + i];
    const auto at = [&](std::span<const float> column) {
      return clamp(given_or(column, point, splat(kFarAwayMm)), -kFarAwayMm, kFarAwayMm);
    };
    const Ints layer =
        layer_of(geometry, sqrt(square(at(points.x)) + square(at(points.y))), at(points.z));
    for (std::size_t i = 0; i < count; ++i) layers[begin + i] = std::uint8_t(layer[i]);
  }
}

}  // namespace unhelix

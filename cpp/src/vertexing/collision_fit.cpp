// Each peak of the tracks along the beam starts a site. The tracks are shared among the sites, and
// each site moves to where its own meet, in space and in time: expectation and maximisation. Seen
// from the centre of a wide beam, collisions run together or fall apart. Its sites therefore start
// blurred and are sharpened step by step, and the tracks that they let go start further sites.
#include "vertexing/collision_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "unhelix/interrupt.hpp"

namespace unhelix::vertexing {
namespace {

/// Sites are started so many times in a wide beam, and so many times if the tracks have times.
constexpr int kWideRounds = 3, kTimedRounds = 2;
/// Peaks are sought on a scale at which the beam is at most this many mm wide.
constexpr double kPeakWidth = 0.1;
/// A site's blur falls by this factor in each step, from the beam's width down to this, in mm.
constexpr double kSharpening = 0.6, kLeastBlur = 0.008;
/// A track is shared among the sites within this many of its sigmas along the beam, but among no
/// more than so many on either side.
constexpr float kReachSigmas = 6;
constexpr int kMaxNeighbours = 10;
/// A track does not count in the fit of a site from which it has less chance than this to come.
constexpr double kLeastCountedChance = 0.02;
/// A track is listed with a collision if it has at least this chance of coming from there.
constexpr double kLeastChance = 0.4;
/// The daughters of charm and beauty shift a collision by an amount that more tracks do not lessen.
/// In telling two sites apart, this share of the variance of a typical track is added to each.
constexpr double kSystematicShare = 0.1;
/// With fewer collisions a unit than this, two sites close together are ever less likely to be two
/// collisions. The chi2 that parts them then grows with the logarithm of that shortfall.
constexpr double kCrowded = 0.3;
/// Each half of a collision seems needless beside the other. So two sites that would both be
/// dropped are joined up to this chi2.
constexpr double kHalvesChi2 = 25;
/// Further collisions are expected where there are others within this many units along the beam,
/// and as if there were this many more.
constexpr double kCrowdReach = 20, kLeastCrowd = 0.1;
/// A site stays if its log-odds to be a collision are above this.
constexpr double kLeastLogOdds = 1;
/// A site with a time stays if it gains this much, however few collisions are expected there. The
/// charm and beauty that make false sites beside a lone collision have that collision's time.
constexpr double kSureTimedGain = 8;
/// This share of the tracks has a wrong time, as kaons and protons that were taken for pions do.
constexpr double kWrongTimes = 0.15;
/// The peaks in time at one place are sought among the tracks within this many sigmas of it.
constexpr float kTimedSigmas = 2.5;

/// Where a collision may be.
struct Site {
  Vector<3> place;  ///< Its x and y count from the beam's centre.
  double tracks;    ///< How many tracks it is expected to have.
  double blur;      ///< What is added to the tracks' errors, in mm.
  double time = std::numeric_limits<double>::quiet_NaN();
  double gain = 0;    ///< The log-likelihood that is won by sharing the tracks with it.
  double shares = 0;  ///< The sum of the tracks' chances in this step.
  double crowd = 0;   ///< The collisions a mm that are expected around it.
  Fit fit{};
};

/// The span of time in which the collisions happen, in ns, or 0 if no line has a time.
double duration_of(const std::vector<Line>& lines) {
  std::vector<float> times, variances;
  for (const Line& line : lines) {
    if (line.is_timed()) times.push_back(line.t), variances.push_back(line.var_t);
  }
  if (times.empty()) return 0;
  return std::max(quantile(times, 0.9) - quantile(times, 0.1),
                  10 * std::sqrt(quantile(variances, 0.5)));
}

class Search {
 public:
  Search(std::vector<Line> lines, const Beam& beam, Isa isa)
      : beam_(beam), isa_(isa), lines_(std::move(lines)), passages_(pass_beam(lines_, beam)) {}

  Findings run() && {
    const bool wide = beam_.width > kNarrowWidth;
    for (int round = 0; round < (wide ? kWideRounds : duration_ > 0 ? kTimedRounds : 1); ++round) {
      const double blur = wide ? beam_.width : 0;
      if (round == 0) {
        add_sites(lines_, passages_, blur);
      } else {
        const std::vector<Passage> passages = pass_beam(spare_, beam_);
        add_sites(spare_, passages, blur);
      }
      for (double left = blur; left > kLeastBlur; left *= kSharpening) step();
      if (wide || duration_ > 0) step();
      step();
      thin_out();
      step();
    }
    std::vector<Fit> fits;
    for (Site& site : sites_) {
      if (site.fit.members.size() > 1) fits.push_back(std::move(site.fit));
    }
    return {beam_, std::move(lines_), std::move(fits)};
  }

 private:
  /// What one site would make of a track.
  struct Claim {
    double closeness, density;
    double time_closeness = 0;
    bool untimely = false;  ///< The track's time is more likely wrong than that of the site.
  };

  /// Start a site at each peak of these lines along the beam, and in time.
  void add_sites(const std::vector<Line>& lines, std::span<const Passage> passages, double blur) {
    const float unit = std::max(unit_, float(beam_.width / kPeakWidth));
    for (const Peak& peak : peaks_of(passages, unit, isa_)) {
      const Site site{{{0, 0, peak.z}}, peak.tracks, blur};
      const std::vector<Peak> moments = moments_at(peak.z, lines, passages);
      if (moments.empty()) sites_.push_back(site);
      for (const Peak& moment : moments) {
        sites_.push_back(site);
        sites_.back().time = moment.z, sites_.back().tracks = std::min(moment.tracks, peak.tracks);
      }
    }
  }

  /// The peaks in the times of the lines that pass `z`.
  std::vector<Peak> moments_at(float z, const std::vector<Line>& lines,
                               std::span<const Passage> passages) const {
    if (!(duration_ > 0)) return {};
    const float reach =
        kTimedSigmas * kFineSigma * std::max(unit_, float(beam_.width / kPeakWidth));
    std::vector<Passage> times;
    for (auto p = std::ranges::lower_bound(passages, z - reach, {}, &Passage::z);
         p != passages.end() && p->z < z + reach; ++p) {
      const Line& line = lines[p - passages.begin()];
      if (line.is_timed() && std::abs(p->z - z) < kTimedSigmas * p->sigma) {
        times.push_back({line.t, std::sqrt(line.var_t), 0});
      }
    }
    if (times.empty()) return {};
    std::ranges::stable_sort(times, {}, &Passage::z);
    for (Passage& time : times) time.background = float(kWrongTimes * times.size() / duration_);
    return peaks_of(times, 2 * coarseness(times), isa_);
  }

  /// Share the tracks out, and move each site to where its own meet.
  void step() {
    check_interrupt();
    std::ranges::stable_sort(sites_, {}, [](const Site& site) { return site.place[2]; });
    for (Site& site : sites_) {
      site.fit = {}, site.fit.z = site.place[2], site.gain = site.shares = 0;
    }
    spare_.clear();
    auto above = sites_.begin();
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const float z = passages_[i].z, reach = kReachSigmas * passages_[i].sigma;
      while (above != sites_.end() && above->place[2] < z) ++above;
      auto first = above, last = above;
      while (first != sites_.begin() && above - first < kMaxNeighbours &&
             first[-1].place[2] > z - reach) {
        --first;
      }
      while (last != sites_.end() && last - above < kMaxNeighbours && last->place[2] < z + reach) {
        ++last;
      }
      share(i, {first, last});
    }
    for (Site& site : sites_) {
      site.gain -= site.tracks;
      site.tracks = site.shares;
      site.place = site.fit.covariance(beam_.width) * site.fit.pull + Vector<3>{{0, 0, site.fit.z}};
      site.time = site.fit.time();
      site.blur = site.blur > kLeastBlur ? site.blur * kSharpening : 0;
    }
    // A site of one track stays, since it may yet be joined with another such.
    std::erase_if(sites_, [](const Site& site) { return !(site.tracks > 0.5); });
  }

  Constraint constraint(Line line, const Site& site) const {
    line.var_d0 += float(square(site.blur));
    line.var_z0 += float(square(site.blur) * (1 + square(line.slope)));
    return {line, beam_, site.fit.z};
  }

  /// The density is that of the site's tracks in d0 and z0, and relative to a flat one in time.
  Claim claim(const Line& line, const Site& site) const {
    const Constraint c = constraint(line, site);
    const double close = closeness(c.chi2({{site.place[0], site.place[1], 0}}));
    const double sharpness = c.weight(0, 0) * c.weight(1, 1) - square(c.weight(0, 1));
    Claim made{close, site.tracks * square(square(close)) * std::sqrt(close * sharpness) /
                          (2 * std::numbers::pi)};
    if (!line.is_timed()) return made;
    made.time_closeness = 1;
    if (std::isnan(site.time)) return made;
    const double in_time = closeness(square(line.t - site.time) / line.var_t);
    const double right = kPeakDensity * duration_ * square(square(in_time)) / std::sqrt(line.var_t);
    made.density *= kWrongTimes + right;
    made.untimely = right < kWrongTimes;
    made.time_closeness = in_time * right / (kWrongTimes + right);
    return made;
  }

  void share(std::size_t row, std::span<Site> near) {
    const Line& line = lines_[row];
    const double var_miss = line.var_d0 + square(beam_.width);
    const double close = closeness(square(line.d0 - line.d0_from(beam_.x, beam_.y)) / var_miss);
    const double background =
        passages_[row].background * kPeakDensity * square(square(close)) / std::sqrt(var_miss);
    double total = background;
    std::array<Claim, 2 * kMaxNeighbours> claims;
    std::size_t best = 0;
    for (std::size_t k = 0; k < near.size(); ++k) {
      total += (claims[k] = claim(line, near[k])).density;
      if (claims[k].density > claims[best].density) best = k;
    }
    if (background > 0.5 * total || claims[best].untimely) spare_.push_back(line);
    for (std::size_t k = 0; k < near.size(); ++k) {
      const double chance = claims[k].density / total;
      if (!(chance > kLeastCountedChance)) continue;
      Site& site = near[k];
      site.shares += chance;
      site.gain += std::log(total / std::max(total - claims[k].density, background));
      add(line, claims[k], chance, site);
      if (k != best) continue;
      (chance > kLeastChance ? site.fit.members : site.fit.bystanders)
          .push_back({std::int32_t(row), float(chance)});
    }
  }

  /// Add a line to a site's fit, weighted as Student's t asks.
  void add(const Line& line, const Claim& claim, double chance, Site& site) const {
    Fit& fit = site.fit;
    const Constraint c = constraint(line, site);
    const double trust = (kFreedom + 2) / kFreedom * claim.closeness;
    const Matrix<3, 2> weighted = c.gradient.transposed() * (trust * c.weight);
    fit.information += chance * weighted * c.gradient;
    fit.pull += chance * weighted * c.residual;
    const Vector<2> left = c.residual - c.gradient * Vector<3>{{site.place[0], site.place[1], 0}};
    fit.doubt += chance * (1 - chance) * square((weighted * left)[2]);
    if (claim.time_closeness > 0) {
      const double per_variance = (kFreedom + 1) / kFreedom * claim.time_closeness / line.var_t;
      fit.time_information += chance * per_variance;
      fit.time_pull += chance * per_variance * line.t;
      if (!std::isnan(site.time)) {
        fit.time_doubt += chance * (1 - chance) * square(per_variance * (line.t - site.time));
      }
    }
  }

  /// How many collisions a mm are expected around a site, from the sites beyond its neighbour.
  double crowd_at(const Site& site) const {
    const double reach = kCrowdReach * unit_;
    const auto sites = std::ranges::count_if(sites_, [&](const Site& other) {
      return std::abs(other.place[2] - site.place[2]) < reach;
    });
    return (std::max(double(sites) - 2, 0.) + kLeastCrowd) / (2 * reach);
  }

  /// Whether a site's gain pays for the choice of its place, given the collisions around it.
  bool is_collision(const Site& site) const {
    const double spread = std::abs(determinant(site.fit.covariance(beam_.width)));
    const double off = (square(site.place[0]) + square(site.place[1])) / square(beam_.width);
    double expected = site.crowd * std::sqrt(2 * std::numbers::pi * spread) / square(beam_.width);
    if (site.fit.time_information > 0) {
      if (site.gain > kSureTimedGain) return true;
      expected *=
          std::min(std::sqrt(2 * std::numbers::pi / site.fit.time_information) / duration_, 1.);
    }
    return site.tracks > 1 && site.gain - off / 2 + std::log(expected) > kLeastLogOdds;
  }

  /// Move `a` to where it and `b` both lie, and give it the tracks of both, unless they differ.
  bool joined(Site& a, Site& b, double max_chi2) const {
    const auto inflation = [](const Site& site) { return 1 + kSystematicShare * site.tracks; };
    const Vector<3> apart = b.place - a.place;
    const Matrix<3, 3> own = inflation(a) * a.fit.covariance(beam_.width);
    const Vector<3> pull = inverse(own + inflation(b) * b.fit.covariance(beam_.width)) * apart;
    double chi2 = dot(apart, pull) / (1 + std::max(std::log(kCrowded / (a.crowd * unit_)), 0.));
    const bool timed = a.fit.time_information > 0 && b.fit.time_information > 0;
    if (timed) {
      chi2 += square(a.time - b.time) /
              (inflation(a) / a.fit.time_information + inflation(b) / b.fit.time_information);
    }
    if (!(chi2 < max_chi2)) return false;
    if (b.tracks > a.tracks) std::swap(a.fit, b.fit);  // Further tests go by the surer of the two.
    const double share = b.tracks / (a.tracks + b.tracks);
    a.place += share * apart;
    if (timed) a.time += share * (b.time - a.time);
    a.tracks += b.tracks, b.tracks = 0;
    return true;
  }

  /// Join the sites that rest on one collision, and drop those that rest on none.
  void thin_out() {
    std::vector<bool> stands;
    for (Site& site : sites_) site.crowd = crowd_at(site);
    for (const Site& site : sites_) stands.push_back(is_collision(site));
    const std::size_t reach = beam_.width > kNarrowWidth || duration_ > 0 ? kMaxNeighbours : 2;
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      for (std::size_t j = i + 1; j < std::min(sites_.size(), i + reach + 1); ++j) {
        const double max_chi2 = stands[i] || stands[j] ? kLeastChi2Apart : kHalvesChi2;
        if (sites_[i].tracks > 0 && sites_[j].tracks > 0 &&
            joined(sites_[i], sites_[j], max_chi2)) {
          stands[i] = true;
        }
      }
      if (!stands[i]) sites_[i].tracks = 0;
    }
    std::erase_if(sites_, [](const Site& site) { return site.tracks == 0; });
  }

  const Beam beam_;
  const Isa isa_;
  std::vector<Line> lines_;
  const std::vector<Passage> passages_;
  const float unit_ = std::max(coarseness(passages_), 1.f);
  const double duration_ = duration_of(lines_);
  std::vector<Line> spare_;  ///< The lines that are more likely from no site, or of another time.
  std::vector<Site> sites_;
};

}  // namespace

Findings fit_collisions(std::vector<Line> lines, const Beam& beam, Isa isa) {
  return Search(std::move(lines), beam, isa).run();
}

}  // namespace unhelix::vertexing

// The Kalman filters of the finder and of the fit, against least squares.
#include <doctest/doctest.h>

#include "lanes.hpp"
#include "tracking/fit/vectorised/filter.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// The share of a standard deviation, of a variance or of the chi2 that linearising may cost.
constexpr double kTolerance = 0.05;

struct Readout {
  const char* name;
  float sigma_v, angle;
  double off_centre;  ///< The hit lies this far along its strip from the track, in mm.
};

constexpr Readout kReadouts[] = {{"pixel", 0.05f, 0, 0.04},
                                 {"long strip", 30, 0, 35},
                                 {"tilted strip", 30, 0.04f, -35},
                                 {"steeply tilted short strip", 0.4f, -0.7f, 0.5}};

toy::Hit hit_beside(const oracle::Track& track, const Layer& layer, const Readout& readout,
                    double across) {
  const toy::Hit exact{toy::on_layer(track, layer).at, layer.disc, 0.02f, readout.sigma_v,
                       readout.angle};
  return exact.shifted(across, readout.off_centre);
}

/// Compare parameters, as offsets from where a least-squares fit started, with that fit.
void check_against(const oracle::Fit& exact, const oracle::Column& parameters,
                   const oracle::Table& covariance, double chi2, double tolerance) {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    CAPTURE(i);
    CHECK(std::abs(parameters[i] - exact.best[i]) / std::sqrt(exact.covariance[i][i]) < tolerance);
  }
  CHECK(oracle::mismatch(covariance, exact.covariance) < kTolerance);
  CHECK(std::abs(chi2 / exact.chi2 - 1) < tolerance);
}

/// The pulls of a deviation, whose covariance is that of `error_sources`.
oracle::Column prior_pulls(const oracle::Deviation& d) {
  static const oracle::Table weight = oracle::inverse(table_of(covariance_of(error_sources())));
  oracle::Column weighted, pulls;
  for (const auto& row : weight) weighted.push_back(oracle::dot(row, d));
  for (const auto& source : error_sources()) pulls.push_back(oracle::dot(source, weighted));
  return pulls;
}

/// A track from ACTS's d0, z0, phi, theta and q/p, in a field of 2 T.
oracle::Track from_perigee(const oracle::Column& p) {
  return {{-p[0] * std::sin(p[2]), p[0] * std::cos(p[2]), p[1]},
          p[2],
          -2 * 0.299792458e-3 * p[4] / std::sin(p[3]),
          1 / std::tan(p[3])};
}

}  // namespace

TEST_CASE("the finder's update by a hit is a least-squares fit") {
  for (const Layer& layer : {toy::cylinder(400, 2000), toy::disc(700, 40, 900)}) {
    for (const Readout& readout : kReadouts) {
      INFO(std::string(readout.name), " on a ", std::string(layer.disc ? "disc" : "cylinder"));
      const oracle::Track track = toy::on_layer({{30, 10, 0}, 0.4, 1.2e-3, 1.6}, layer);
      const toy::Hit hit = hit_beside(track, layer, readout, 0.15);
      const auto pulls = [&](const oracle::Deviation& d) {
        oracle::Column both = prior_pulls(d);
        hit.append_pulls(track + d, both);
        return both;
      };
      const oracle::Fit exact = oracle::least_squares(pulls, kTypical);

      toy::Event event;
      event.add(hit);
      Surface surface(layer, 0);
      surface.sigma_v = readout.sigma_v;  // as the finder takes it from the hits
      Estimate e{helix_of(track), covariance_of(error_sources()), splat(1.f)};
      const Incidence in = incidence(e.helix, surface);
      const Offset off = offset_on(surface, e.helix, in.factors, position_of(hit.at));
      const HitErrors errors = own_errors(event.points(), Ints{}, Floats{}, Floats{}, Floats{});
      const Estimate before = e;
      const Floats chi2 = e.update(off, in, errors, lane_numbers() != 1);
      check_against(exact, track_of(e.helix) - track, table_of(e.c), chi2[0], kTolerance);
      // The chi2 by which hits are ranked is the same, and a lane without a hit stays as it was.
      CHECK(std::abs(chi2_of(off, before.spread(in), errors)[0] / exact.chi2 - 1) < kTolerance);
      CHECK((e.helix.k[1] == before.helix.k[1] && e.c.vv[1] == before.c.vv[1] && chi2[1] == 0));
    }
  }
}

TEST_CASE("without matter, the fit of a track is a least-squares fit") {
  for (const bool discs : {false, true}) {
    for (const Readout& readout : kReadouts) {
      INFO(std::string(readout.name), " on a ", std::string(discs ? "disc" : "cylinder"));
      const oracle::Column truth{0.3, 12, 0.4, discs ? 0.45 : 1.1, discs ? 0.3 : -0.6};
      // A particle's path to the first layer must not begin where the radius is least.
      const auto leaving = [&](oracle::Column p) {
        for (int i = 0; i < 5; ++i) p[i] += truth[i];
        return from_perigee(p).after(20, {});
      };
      Tracker tracker;
      tracker.material = {{false, 5000, {-1, 1}, {0.01f}}};
      std::vector<toy::Hit> hits;
      toy::Event event;
      for (int i = 0; i < 7; ++i) {
        const Readout& own = i < 3 ? kReadouts[0] : readout;
        const float r = 40 + 80 * float(i);
        tracker.layers.push_back(discs && i >= 3
                                     ? toy::disc(2 * r, 40, 900, own.sigma_v)
                                     : toy::cylinder(r, discs ? 480 : 900, own.sigma_v));
        hits.push_back(hit_beside(leaving(oracle::Column(5)), tracker.layers.back(), own,
                                  i % 2 ? 0.02 : -0.02));
        event.add(hits.back());
      }
      const auto pulls = [&](const oracle::Column& p) {
        oracle::Column each;
        for (const toy::Hit& hit : hits) {
          hit.append_pulls(leaving(p), each);
          if (hit.sigma_v > kLongStripMm) each.pop_back();  // it measures one coordinate
        }
        return each;
      };
      const oracle::Fit exact = oracle::least_squares(pulls, {0.01, 0.01, 1e-4, 1e-4, 1e-3});

      const std::int32_t offsets[] = {0, 7}, all_hits[] = {0, 1, 2, 3, 4, 5, 6};
      const Tracks t =
          Seeder(tracker, {.field = 2}).refit(event.points(), {offsets, all_hits}, {&kPionMass, 1});
      const double theta = 2 * std::atan(std::exp(-double(t.eta[0])));
      oracle::Column fitted{t.d0[0], t.z0[0], t.phi[0], theta,
                            t.charge[0] * std::sin(theta) / t.pt[0]};
      oracle::Table covariance;
      for (int i = 0; i < 5; ++i) {
        fitted[i] -= truth[i];
        covariance.emplace_back(t.covariance.begin() + 5 * i, t.covariance.begin() + 5 * i + 5);
      }
      // The fit's reference runs through the strips' centres, which on discs is far from the track.
      const bool rough = discs && readout.sigma_v > kLongStripMm;
      check_against(exact, fitted, covariance, t.chi2[0], rough ? 0.25 : kTolerance);
    }
  }
}

TEST_CASE("the fit's filter and smoother find the kinks that least squares does") {
  constexpr int kSites = 5;
  constexpr float kArc = 90, kKink = 1e-3f, kSigma = 0.03f;
  // The filter begins at the last site. Each step to the one before ends in a turn and a dip.
  std::vector<fit::Site> sites(kSites);
  for (int i = 0; i < kSites; ++i) {
    fit::Transport& step = sites[i].step;
    for (int j = 0; j < 5; ++j) step.jacobian[j][j] = splat(1.f);
    step.jacobian[fit::kV][fit::kPhi] = step.jacobian[fit::kPhi][fit::kK] =
        step.jacobian[fit::kZ][fit::kT] = splat(kArc);
    step.jacobian[fit::kV][fit::kK] = splat(kArc * kArc / 2);
    step.effect[fit::kTurn][fit::kPhi] = step.effect[fit::kDip][fit::kT] = splat(1.f);
    step.variance = {splat(kKink * kKink), splat(kKink * kKink), Floats{}};
    const Floats cosine = all(std::cos(0.3 * i)), sine = all(std::sin(0.3 * i));
    sites[i].measured = {{{cosine, -sine, all(0.2 * std::sin(2 * i)), splat(kSigma * kSigma)},
                          {sine, cosine, all(0.2 * std::cos(3 * i)), splat(kSigma * kSigma)}}};
    sites[i].used = everywhere(true);
    sites[i].one_dimensional = everywhere(i == 2);
  }
  // The unknowns are the deviation at the last site, and two angles for each step.
  oracle::Table path(kSites);
  const auto pulls = [&](const oracle::Column& unknown) {
    oracle::Deviation d(unknown.begin(), unknown.begin() + 5);
    oracle::Column each = prior_pulls(d);
    for (int i = kSites - 1; i >= 0; --i) {
      if (i < kSites - 1) {
        const double turn = unknown[5 + 2 * i], dip = unknown[6 + 2 * i];
        d = {d[0] + kArc * (d[1] + kArc / 2 * d[2]), d[1] + kArc * d[2] + turn, d[2],
             d[3] + kArc * d[4], d[4] + dip};
        each.insert(each.end(), {turn / kKink, dip / kKink});
      }
      path[i] = d;
      for (const auto& m : std::span(sites[i].measured).first(i == 2 ? 1 : 2)) {
        each.push_back((m.residual[0] - m.per_v[0] * d[0] - m.per_z[0] * d[3]) / kSigma);
      }
    }
    return each;
  };
  oracle::Column sizes = kTypical;
  sizes.resize(5 + 2 * (kSites - 1), kKink);
  const oracle::Fit exact = oracle::least_squares(pulls, sizes);
  pulls(exact.best);

  fit::Belief belief{};
  const Covariance prior = covariance_of(error_sources());
  for (int i = 0; i < 25; ++i)
    belief.covariance[i / 5][i % 5] = to_doubles(prior.*kEntries[i / 5][i % 5]);
  CHECK(std::abs(fit::filter<true>(sites, belief, true).chi2[0] / exact.chi2 - 1) < 1e-4);
  fit::smooth(sites);
  for (int i = 0; i < kSites; ++i) {
    for (int j = 0; j < 5; ++j)
      CHECK(std::abs(sites[i].smoothed[j][0] - path[i][j]) / kTypical[j] < 1e-4);
  }
}

}  // namespace unhelix::UNHELIX_ISA

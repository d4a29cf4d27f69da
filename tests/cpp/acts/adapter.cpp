// What the adapter reads from ACTS, and what ACTS can read from it.
#include <Acts/EventData/TrackContainer.hpp>
#include <Acts/EventData/VectorMultiTrajectory.hpp>
#include <Acts/EventData/VectorTrackContainer.hpp>
#include <Acts/MagneticField/ConstantBField.hpp>
#include <Acts/Propagator/DirectNavigator.hpp>
#include <Acts/Propagator/Propagator.hpp>
#include <Acts/Propagator/SympyStepper.hpp>
#include <Acts/TrackFitting/GainMatrixSmoother.hpp>
#include <Acts/TrackFitting/GainMatrixUpdater.hpp>
#include <Acts/TrackFitting/KalmanFitter.hpp>
#include <cstdio>

#include "toy_experiment.hpp"
#include "unhelix/acts/track_finder.hpp"

#if __has_include(<Acts/EventData/SeedContainer2.hpp>)
#include <Acts/EventData/SeedContainer2.hpp>
#include <Acts/EventData/SpacePointContainer2.hpp>
using Seeds = Acts::SeedContainer2;
using SpacePoints = Acts::SpacePointContainer2;
#else
#include <Acts/EventData/SeedContainer.hpp>
#include <Acts/EventData/SpacePointContainer.hpp>
using Seeds = Acts::SeedContainer;
using SpacePoints = Acts::SpacePointContainer;
#endif

namespace {

using Trajectory = Acts::VectorMultiTrajectory;
using Tracks =
    Acts::TrackContainer<Acts::VectorTrackContainer, Trajectory, Acts::detail::ValueHolder>;
using unhelix::acts::TrackFinder;

const auto kContext = Acts::GeometryContext::dangerouslyDefaultConstruct();
constexpr int kMuons = 200;
int failures = 0;

void expect(bool holds, const char* what, double value = 0) {
  if (!holds) ++failures, std::printf("FAILED: %s (%g)\n", what, value);
}

void expectNear(double value, double wanted, double tolerance, const char* what) {
  expect(std::abs(value - wanted) <= tolerance, what, value);
}

bool refuses(const auto& action) {
  try {
    action();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

Tracks findTracks(const TrackFinder& finder, const std::vector<unhelix::acts::Measurement>& all) {
  Tracks tracks{Acts::VectorTrackContainer{}, Trajectory{}};
  finder.findTracks(kContext, all, std::identity{}, tracks, Acts::ParticleHypothesis::muon());
  return tracks;
}

void layersMatterAndFieldAreRead(const unhelix::Tracker& tracker) {
  expectNear(tracker.layers.size(), 16, 0, "layers");
  expectNear(std::ranges::count(tracker.layers, true, &unhelix::Layer::disc), 8, 0, "discs");
  expectNear(std::ranges::count(tracker.layers, true, &unhelix::Layer::stereo), 2, 0, "stereo");
  expectNear(tracker.material.size(), 17, 0, "shells of matter");
  const unhelix::Material& pipe = tracker.material.at(0);
  expectNear(pipe.edges.at(1), -400, 1e-3, "edge of the pipe's middle bin");
  expectNear(pipe.x0.at(1), 0.3 / 93.7, 1e-6, "radiation lengths of the pipe");
  expectNear(pipe.grams_per_x0, 21.8, 0.1, "radiation length of silicon");
  const unhelix::FieldMap& map = tracker.field_map;
  expectNear(map.bz.at(0), 1 - 0.2e-6 * map.z_min * map.z_min, 1e-4, "field at the end");
}

void statesHoldTheirMeasurements(const Tracks& tracks, const toy::Event& event) {
  double chi2 = 0, coordinates = 0, states = 0;
  bool same = true;
  for (const auto& track : tracks) {
    unsigned counted = 0;
    for (const auto& state : track.trackStates()) {
      const auto& m = event.measurements[state.getUncalibratedSourceLink().get<std::size_t>()];
      const unsigned space = 1 + (m.variance1 > 0);
      same = same && state.referenceSurface().geometryId() == m.geometryId &&
             state.calibratedSize() == space + (m.varianceTime > 0) &&
             state.effectiveCalibrated()[0] == m.loc0;
      counted += state.typeFlags().isMeasurement();
      chi2 += state.chi2(), coordinates += space, ++states;
    }
    same = same && counted == track.nMeasurements();
  }
  expect(same, "states differ from their measurements");
  expect(states > 0.97 * event.measurements.size(), "measurements on tracks", states);
  expectNear(chi2 / coordinates, 1, 0.25, "chi2 of the states for each coordinate");
}

void aLostHitIsAHole(const TrackFinder& finder, toy::Event event) {
  const auto on = [](int layer) {
    return [=](const auto& m) { return static_cast<int>(m.geometryId.layer()) == layer; };
  };
  const auto crossed = std::ranges::count_if(event.measurements, on(3));
  std::erase_if(event.measurements, on(3));
  double holes = 0;
  for (const auto& track : findTracks(finder, event.measurements)) holes += track.nHoles();
  expectNear(holes / crossed, 0.9, 0.2, "holes for each lost hit");
}

/// As ACTS's `RefittingAlgorithm` does, take everything from the old track's states.
struct FromStates {
  const Acts::Surface* surface(const Acts::SourceLink& link) const {
    return &link.get<Trajectory::ConstTrackStateProxy>().referenceSurface();
  }
  void calibrate(const Acts::GeometryContext&, const Acts::CalibrationContext&,
                 const Acts::SourceLink& link, Trajectory::TrackStateProxy state) const {
    const auto old = link.get<Trajectory::ConstTrackStateProxy>();
    state.allocateCalibrated(old.calibratedSize());
    state.effectiveCalibrated() = old.effectiveCalibrated();
    state.effectiveCalibratedCovariance() = old.effectiveCalibratedCovariance();
    state.setProjectorSubspaceIndices(old.projectorSubspaceIndices());
  }
};

void theKalmanFilterRefitsTheTracks(const Tracks& tracks) {
  using Propagator = Acts::Propagator<Acts::SympyStepper, Acts::DirectNavigator>;
  const Acts::KalmanFitter<Propagator, Trajectory> fitter(
      Propagator(Acts::SympyStepper(toy::field()), Acts::DirectNavigator()));
  const FromStates source;
  const Acts::GainMatrixUpdater updater;
  const Acts::GainMatrixSmoother smoother;
  Acts::KalmanFitterExtensions<Trajectory> parts;
  parts.surfaceAccessor.connect<&FromStates::surface>(&source);
  parts.calibrator.connect<&FromStates::calibrate>(&source);
  parts.updater.connect<&Acts::GainMatrixUpdater::operator()<Trajectory>>(&updater);
  parts.smoother.connect<&Acts::GainMatrixSmoother::operator()<Trajectory>>(&smoother);
  const Acts::MagneticFieldContext fieldContext;
  const Acts::CalibrationContext calibration;

  Tracks refitted{Acts::VectorTrackContainer{}, Trajectory{}};
  unsigned agree = 0;
  for (const auto& track : tracks) {
    std::vector<Acts::SourceLink> links;
    std::vector<const Acts::Surface*> surfaces;
    for (const auto& state : track.trackStates()) {
      links.emplace_back(state), surfaces.push_back(&state.referenceSurface());
    }
    const auto& perigee = track.referenceSurface();
    const Acts::BoundTrackParameters start(perigee.getSharedPtr(), track.parameters(),
                                           400 * track.covariance(), track.particleHypothesis());
    const Acts::KalmanFitterOptions options(kContext, fieldContext, calibration, parts,
                                            {kContext, fieldContext}, &perigee);
    const auto again = fitter.fit(links.begin(), links.end(), start, options, surfaces, refitted);
    if (!again.ok() || again->nMeasurements() != links.size()) continue;
    const double sigma = std::sqrt(track.covariance()(Acts::eBoundQOverP, Acts::eBoundQOverP));
    agree += std::abs(again->qOverP() - track.qOverP()) < sigma;
  }
  expect(agree > 0.9 * tracks.size(), "tracks that ACTS refits to the same momentum", agree);
}

void spacePointsGiveSeeds(const TrackFinder& finder, const Acts::TrackingGeometry& geometry,
                          const toy::Event& event) {
  using enum Acts::SpacePointColumns;
  SpacePoints points(X | Y | Z);
  std::vector<std::size_t> muonOf;
  for (std::size_t i = 0; i < event.measurements.size(); ++i) {
    const auto& m = event.measurements[i];
    if (m.variance1 == 0) continue;
    const Acts::Vector3 at =
        geometry.findSurface(m.geometryId)
            ->localToGlobal(kContext, {m.loc0, m.loc1}, Acts::Vector3::UnitZ());
    auto point = points.createSpacePoint();
    point.x() = at.x(), point.y() = at.y(), point.z() = at.z();
    muonOf.push_back(event.muonOf[i]);
  }
  Seeds seeds;
  finder.findSeeds(points, seeds);
  unsigned pure = 0;
  for (const auto& seed : std::as_const(seeds)) {
    const auto three = seed.spacePointIndices();
    pure += muonOf[three[0]] == muonOf[three[1]] && muonOf[three[1]] == muonOf[three[2]];
  }
  expect(pure >= 0.98 * kMuons && seeds.size() <= 1.02 * kMuons, "pure seeds", pure);
}

void badInputIsRefused(const TrackFinder& finder, const Acts::TrackingGeometry& geometry) {
  const Acts::ConstantBField dipole(Acts::Vector3(Acts::UnitConstants::T, 0, 0));
  expect(refuses([&] { TrackFinder(geometry, dipole, kContext, {}); }), "a dipole is taken");
  const unhelix::acts::Measurement stray{Acts::GeometryIdentifier().withVolume(9), 0, 1, 0, 1};
  expect(refuses([&] { findTracks(finder, {stray}); }), "an unknown sensor is taken");
  expect(findTracks(finder, {}).size() == 0, "an empty event has tracks");
}

}  // namespace

int main() {
  const auto geometry = toy::geometry();
  const toy::Event event = toy::simulate(*geometry, kMuons, 2);
  const TrackFinder finder(*geometry, *toy::field(), kContext, {});
  const Tracks tracks = findTracks(finder, event.measurements);
  layersMatterAndFieldAreRead(finder.tracker());
  statesHoldTheirMeasurements(tracks, event);
  aLostHitIsAHole(finder, event);
  theKalmanFilterRefitsTheTracks(tracks);
  spacePointsGiveSeeds(finder, *geometry, event);
  badInputIsRefused(finder, *geometry);
  return failures != 0;
}

// The finder's tracks in ACTS's containers of seeds and of tracks.
#pragma once

#include <Acts/Definitions/TrackParametrization.hpp>
#include <Acts/EventData/ParticleHypothesis.hpp>
#include <Acts/EventData/SourceLink.hpp>
#include <Acts/EventData/TrackStatePropMask.hpp>

#include "unhelix/acts/sensors.hpp"

namespace unhelix::acts {

/// Add a seed for each track: of its three surest hits, or with `whole` of all its hits.
inline void fillSeeds(const Tracks& found, auto& seeds, bool whole = false) {
  constexpr int kMostPoints = 255;  // ACTS counts a seed's points in one byte
  std::vector<std::uint32_t> points;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto* first = whole ? &found.hits[found.offsets[i]] : &found.seeds[3 * i];
    const int count = whole ? found.offsets[i + 1] - found.offsets[i] : 3;
    points.assign(first, first + std::min(count, kMostPoints));
    seeds.createSeed().assignSpacePointIndices(points);
  }
}

/// What `fillTracks` needs besides the tracks and their measurements.
struct TrackOptions {
  std::shared_ptr<const Acts::Surface> perigee;  ///< on the beam line that the finder was given
  Acts::ParticleHypothesis hypothesis = Acts::ParticleHypothesis::pion();
  double minPt = 0;                  ///< in GeV; stands in for a pT that is not measured
  std::span<const float> chi2 = {};  ///< if not empty, that of each of `Tracks::hits`
};

namespace detail {

/// A track whose hits have no time is at zero, give or take a bunch crossing.
inline constexpr double kBunchCrossing = 25 * Acts::UnitConstants::ns;

template <int N>
void calibrate(auto& state, const Acts::Vector3& values, const Acts::SquareMatrix3& covariance,
               const std::array<std::uint8_t, 3>& rows) {
  constexpr std::array kIndices{Acts::eBoundLoc0, Acts::eBoundLoc1, Acts::eBoundTime};
  Eigen::Matrix<double, N, 1> measured;
  Eigen::Matrix<double, N, N> errors;
  std::array<std::uint8_t, N> subspace;
  for (int i = 0; i < N; ++i) {
    subspace[i] = kIndices[rows[i]];
    measured[i] = values[rows[i]];
    for (int k = 0; k < N; ++k) errors(i, k) = covariance(rows[i], rows[k]);
  }
  state.allocateCalibrated(measured, errors);
  state.setProjectorSubspaceIndices(subspace);
}

inline void calibrate(auto& state, const Measurement& m) {
  Acts::SquareMatrix3 covariance;
  covariance << m.variance0, m.covariance01, 0, m.covariance01, m.variance1, 0, 0, 0,
      m.varianceTime;
  std::array<std::uint8_t, 3> rows{};
  int size = 0;
  for (std::uint8_t row = 0; row < 3; ++row) {
    if (covariance(row, row) > 0) rows[size++] = row;
  }
  const Acts::Vector3 values(m.loc0, m.loc1, m.time);
  if (size == 1) calibrate<1>(state, values, covariance, rows);
  if (size == 2) calibrate<2>(state, values, covariance, rows);
  if (size == 3) calibrate<3>(state, values, covariance, rows);
}

inline void setParameters(auto& track, const Tracks& found, std::size_t i, double minPt) {
  const double theta = 2 * std::atan(std::exp(-static_cast<double>(found.eta[i])));
  const bool straight = std::isnan(found.pt[i]);
  const double qOverP =
      std::sin(theta) * (straight ? 1 / minPt : found.charge[i] / double{found.pt[i]});
  const bool timed = !found.t0.empty() && std::isfinite(found.t0[i] + found.sigma_t0[i]);
  const double time = timed ? found.t0[i] * Acts::UnitConstants::ns : 0;
  const double sigmaTime = timed ? found.sigma_t0[i] * Acts::UnitConstants::ns : kBunchCrossing;
  track.parameters() << found.d0[i], found.z0[i], found.phi[i], theta, qOverP, time;
  auto covariance = track.covariance();
  covariance.setZero();
  const int size = straight ? 4 : 5;
  for (int row = 0; row < size; ++row) {
    for (int k = 0; k < size; ++k) covariance(row, k) = found.covariance[25 * i + 5 * row + k];
  }
  if (straight) covariance(Acts::eBoundQOverP, Acts::eBoundQOverP) = qOverP * qOverP;
  covariance(Acts::eBoundTime, Acts::eBoundTime) = sigmaTime * sigmaTime;
}

}  // namespace detail

/// Append fitted tracks to any of ACTS's track containers, with a state for each measurement.
/// `measurement(i)` and `sourceLink(i)` give those of the hit with index i.
inline void fillTracks(const Tracks& found, const Sensors& sensors, const auto& measurement,
                       const auto& sourceLink, const TrackOptions& options, auto& container) {
  // These lie all over memory. Short loops of their own let the processor fetch many at once.
  std::vector<Measurement> measurements;
  std::vector<const Acts::Surface*> surfaces;
  measurements.reserve(found.hits.size()), surfaces.reserve(found.hits.size());
  for (const std::size_t hit : found.hits) measurements.push_back(measurement(hit));
  for (const auto& m : measurements)
    surfaces.push_back(&sensors.surface(sensors.row(m.geometryId)));

  for (std::size_t i = 0; i < found.size(); ++i) {
    auto track = container.makeTrack();
    track.setReferenceSurface(options.perigee);
    track.setParticleHypothesis(options.hypothesis);
    detail::setParameters(track, found, i, options.minPt);
    unsigned outliers = 0;
    for (auto k = found.offsets[i]; k < found.offsets[i + 1]; ++k) {
      auto state = track.appendTrackState(Acts::TrackStatePropMask::Calibrated);
      state.setReferenceSurface(surfaces[k]->getSharedPtr());
      state.setUncalibratedSourceLink(Acts::SourceLink(sourceLink(std::size_t(found.hits[k]))));
      detail::calibrate(state, measurements[k]);
      state.chi2() = options.chi2.empty() ? 0 : options.chi2[k];
      state.typeFlags().setIsMeasurement();
      if (found.outliers[k]) state.typeFlags().setIsOutlier(), ++outliers;
    }
    track.nMeasurements() = found.offsets[i + 1] - found.offsets[i] - outliers;
    track.nOutliers() = outliers;
    track.nHoles() = found.n_holes[i];
    track.chi2() = found.chi2[i];
    track.nDoF() = found.ndf[i];
    track.linkForward();
  }
}

}  // namespace unhelix::acts

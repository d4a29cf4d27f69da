// Stands in for an experiment's own software: a geometry, a field and simulated measurements.
#pragma once

#include <Acts/Definitions/TrackParametrization.hpp>
#include <Acts/Geometry/TrackingGeometry.hpp>
#include <Acts/MagneticField/MagneticFieldProvider.hpp>
#include <memory>
#include <vector>

#include "unhelix/acts/sensors.hpp"

namespace toy {

struct Event {
  std::vector<unhelix::acts::Measurement> measurements;
  std::vector<std::size_t> muonOf;       ///< for each measurement, its muon
  std::vector<Acts::BoundVector> muons;  ///< their true perigee parameters
};

/// A beam pipe, and tilted silicon modules: timed pixels on four barrels and eight discs, short
/// strips on two barrels, and double-sided long strips on two more.
std::unique_ptr<const Acts::TrackingGeometry> geometry();

/// A solenoid of 2 T that is a fifth weaker at the ends of the tracker.
std::unique_ptr<const Acts::MagneticFieldProvider> field();

/// Muons of 1 to 10 GeV that scatter and lose energy on their way.
Event simulate(const Acts::TrackingGeometry& geometry, int muons, unsigned seed);

}  // namespace toy

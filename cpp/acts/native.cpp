// The finder as an algorithm of ACTS's sequencer that runs without Python. This is the module
// unhelix._native, which is built only where ACTS's Examples headers are at hand.
#include <pybind11/conduit/pybind11_conduit_v1.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <Acts/Surfaces/PerigeeSurface.hpp>
#include <ActsExamples/EventData/Measurement.hpp>
#include <ActsExamples/EventData/Seed.hpp>
#include <ActsExamples/EventData/SpacePoint.hpp>
#include <ActsExamples/EventData/Track.hpp>
#include <ActsExamples/Framework/DataHandle.hpp>
#include <ActsExamples/Framework/IAlgorithm.hpp>
#include <set>

#include "unhelix/acts/containers.hpp"

namespace unhelix::acts {
namespace {

namespace py = pybind11;
namespace ex = ActsExamples;

/// This reads the container's public columns, since its proxies check bounds at every step.
inline Measurement plainMeasurement(const ex::MeasurementContainer& all, ex::IndexSourceLink link) {
  const auto& entry = all.m_entries[link.index()];
  const std::uint8_t* indices = all.m_subspaceIndices.data() + entry.subspaceIndexOffset;
  const double* values = all.m_parameters.data() + entry.parameterOffset;
  const double* covariance = all.m_covariances.data() + entry.covarianceOffset;
  Measurement m{link.geometryId()};
  int first = -1, second = -1;
  for (int i = 0; i < entry.size; ++i) {
    const double value = values[i], variance = covariance[i * entry.size + i];
    if (indices[i] == Acts::eBoundLoc0) first = i, m.loc0 = value, m.variance0 = variance;
    if (indices[i] == Acts::eBoundLoc1) second = i, m.loc1 = value, m.variance1 = variance;
    if (indices[i] == Acts::eBoundTime) m.time = value, m.varianceTime = variance;
  }
  if (first >= 0 && second >= 0) m.covariance01 = covariance[first * entry.size + second];
  return m;
}

/// ACTS 48 gave the context of the reconstruction a name of its own.
const Acts::GeometryContext& geometryContext(const auto& context) {
  if constexpr (requires { context.recoGeoContext; }) {
    return context.recoGeoContext;
  } else {
    return context.geoContext;
  }
}

/// What the stage leaves on the whiteboard for the Python stage that makes the table.
struct Found {
  Hits hits;
  Tracks tracks;
};

class HelixAlgorithm final : public ex::IAlgorithm {
 public:
  struct Config {
    std::string inputMeasurements, outputSpacePoints, outputSeeds, outputTracks;
    std::shared_ptr<const Acts::TrackingGeometry> trackingGeometry;
    std::set<std::pair<std::uint64_t, std::uint64_t>> layers;  ///< the volume and layer ids to use
    std::optional<Acts::ParticleHypothesis> hypothesis;        ///< with one, tracks are fitted
    std::array<double, 2> beam;                                ///< x and y, in mm
    double minPt;                                              ///< in GeV
    bool timed;  ///< whether the finder is given the hits' times
  };

  HelixAlgorithm(const std::string& name, const Seeder& seeder, Config config,
                 Acts::Logging::Level level)
      : IAlgorithm(name, Acts::getDefaultLogger(name, level)),
        seeder_(seeder),
        config_(std::move(config)),
        sensors_(*config_.trackingGeometry, Acts::GeometryContext::dangerouslyDefaultConstruct()),
        perigee_(Acts::Surface::makeShared<Acts::PerigeeSurface>(
            Acts::Vector3(config_.beam[0], config_.beam[1], 0))) {
    measurements_.initialize(config_.inputMeasurements);
    points_.initialize(config_.outputSpacePoints);
    seeds_.initialize(config_.outputSeeds);
    found_.initialize(config_.outputSeeds + "_found");
    tracks_.maybeInitialize(config_.outputTracks);
  }

  ex::ProcessCode execute(const ex::AlgorithmContext& context) const override {
    const ex::MeasurementSubset& measurements = measurements_(context);
    const std::vector<ex::IndexSourceLink> links = selected(measurements);
    const ex::MeasurementContainer& all = measurements.container();
    const auto at = [&](std::size_t i) { return plainMeasurement(all, links[i]); };
    Found found{sensors_.hits(geometryContext(context), links.size(), at), {}};
    Points points = found.hits.points();
    const auto& hypothesis = config_.hypothesis;
    if (!config_.timed) points.t = points.sigma_t = {};
    found.tracks = hypothesis ? seeder_.fit(points, hypothesis->mass()) : seeder_.find(points);

    ex::SeedContainer seeds;
    seeds.assignSpacePointContainer(points_(context, spacePoints(found.hits, links)));
    fillSeeds(found.tracks, seeds, hypothesis.has_value());
    seeds_(context, std::move(seeds));
    if (tracks_.isInitialized()) {
      auto parameters = std::make_shared<Acts::VectorTrackContainer>();
      auto states = std::make_shared<Acts::VectorMultiTrajectory>();
      ex::TrackContainer tracks(parameters, states);
      parameters->reserve(static_cast<std::uint32_t>(found.tracks.size()));
      fillTracks(
          found.tracks, sensors_, at, [&](std::size_t i) { return links[i]; },
          {perigee_, *hypothesis, config_.minPt}, tracks);
      tracks_(context,
              ex::ConstTrackContainer(
                  std::make_shared<Acts::ConstVectorTrackContainer>(std::move(*parameters)),
                  std::make_shared<Acts::ConstVectorMultiTrajectory>(std::move(*states))));
    }
    found_(context, std::move(found));
    return ex::ProcessCode::SUCCESS;
  }

  /// Write the tracks under another key, since a later stage will write better ones under this.
  void divertTracks(const std::string& key) { tracks_.initialize(key); }

 private:
  std::vector<ex::IndexSourceLink> selected(const ex::MeasurementSubset& measurements) const {
    const auto& all = measurements.orderedIndices();
    std::vector<ex::IndexSourceLink> links;
    links.reserve(all.size());
    for (const auto& [volume, layer] : config_.layers) {
      const auto range = ex::selectLayer(all, volume, layer);
      links.insert(links.end(), range.begin(), range.end());
    }
    return links;
  }

  /// One point for each hit. A strip's is at its centre.
  static ex::SpacePointContainer spacePoints(const Hits& hits,
                                             std::span<const ex::IndexSourceLink> links) {
    using enum Acts::SpacePointColumns;
    // Columns that are made after the points are sized at once, not point by point.
    ex::SpacePointContainer points;
    for (std::size_t i = 0; i < links.size(); ++i) points.createSpacePoint();
    points.createColumns(SourceLinks | X | Y | Z | R | Time | VarianceZ | VarianceR | VarianceT);
    points.reserve(points.size());
    constexpr auto kNs = static_cast<float>(Acts::UnitConstants::ns);
    const bool timed = !hits.t.empty();
    for (std::uint32_t i = 0; i < links.size(); ++i) {
      auto point = points[i];
      const Acts::SourceLink link(links[i]);
      point.assignSourceLinks({&link, 1});
      point.x() = hits.x[i], point.y() = hits.y[i], point.z() = hits.z[i];
      point.r() = std::sqrt(hits.x[i] * hits.x[i] + hits.y[i] * hits.y[i]);
      point.varianceZ() = point.varianceR() = hits.sigmaV[i] * hits.sigmaV[i];
      point.time() = timed ? hits.t[i] * kNs : Acts::NoTime;
      point.varianceT() = timed ? hits.sigmaT[i] * hits.sigmaT[i] * kNs * kNs : Acts::NoTime;
    }
    return points;
  }

  const Seeder& seeder_;
  Config config_;
  Sensors sensors_;
  std::shared_ptr<const Acts::Surface> perigee_;
  ex::ReadDataHandle<ex::MeasurementSubset> measurements_{this, "InputMeasurements"};
  ex::WriteDataHandle<ex::SpacePointContainer> points_{this, "OutputSpacePoints"};
  ex::WriteDataHandle<ex::SeedContainer> seeds_{this, "OutputSeeds"};
  ex::WriteDataHandle<ex::ConstTrackContainer> tracks_{this, "OutputTracks"};
  ex::WriteDataHandle<Found> found_{this, "OutputFound"};
};

/// Lets a Python stage read a `Found`, which ACTS's Python handles cannot.
class FoundHandle {
 public:
  FoundHandle(ex::IAlgorithm& stage, const std::string& seeds) : handle_(&stage, "InputFound") {
    handle_.initialize(seeds + "_found");
  }

  /// A capsule of the tracks, and views of the hits' columns. Both last as long as the event.
  py::tuple read(const ex::AlgorithmContext& context) const {
    const auto& [hits, tracks] = handle_(context);
    const py::capsule capsule(&tracks, "unhelix::Tracks");
    py::dict columns;
    for (const auto& [name, values] : {std::pair{"sigma_u", &hits.sigmaU},
                                       {"sigma_v", &hits.sigmaV},
                                       {"angle", &hits.angle},
                                       {"t", &hits.t},
                                       {"sigma_t", &hits.sigmaT}}) {
      if (values->empty()) continue;
      columns[name] = py::array_t<float>(std::ssize(*values), values->data(), capsule);
    }
    return py::make_tuple(capsule, columns, hits.x.size());
  }

 private:
  ex::ReadDataHandle<Found> handle_;
};

std::shared_ptr<HelixAlgorithm> makeAlgorithm(
    const std::string& name, py::handle seeder, const std::array<std::string, 4>& keys,
    std::shared_ptr<Acts::TrackingGeometry> geometry,
    std::set<std::pair<std::uint64_t, std::uint64_t>> layers,
    std::optional<Acts::ParticleHypothesis> hypothesis, std::array<double, 2> beam, double minPt,
    bool timed, Acts::Logging::Level level) {
  // The seeder is unhelix._core's. The conduit reaches it whichever pybind11 built that.
  const auto* kernel = pybind11_conduit_v1::get_type_pointer_ephemeral<Seeder>(seeder.ptr());
  if (!kernel) throw py::type_error("unhelix._core was built with another C++ library");
  HelixAlgorithm::Config config{
      keys[0],           keys[1],    keys[2], keys[3], std::move(geometry),
      std::move(layers), hypothesis, beam,    minPt,   timed};
  return std::make_shared<HelixAlgorithm>(name, *kernel, std::move(config), level);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.attr("ACTS_VERSION") = UNHELIX_ACTS_VERSION;
  py::module_::import("acts.examples");
  py::class_<HelixAlgorithm, ex::IAlgorithm, std::shared_ptr<HelixAlgorithm>>(module,
                                                                              "HelixAlgorithm")
      .def(py::init(&makeAlgorithm), py::keep_alive<1, 3>())
      .def("divertTracks", &HelixAlgorithm::divertTracks);
  py::class_<FoundHandle>(module, "FoundHandle")
      .def(py::init<ex::IAlgorithm&, const std::string&>())
      .def("__call__", &FoundHandle::read);
}

}  // namespace unhelix::acts

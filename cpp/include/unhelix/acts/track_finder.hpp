// The track finder for a program that uses ACTS Core. This is the only header that it needs.
#pragma once

#include <Acts/Surfaces/PerigeeSurface.hpp>
#include <Acts/Utilities/Logger.hpp>
#include <ranges>

#include "unhelix/acts/containers.hpp"
#include "unhelix/acts/geometry.hpp"

namespace unhelix::acts {

/// Finds seeds, or whole fitted tracks. One finder can serve several threads.
class TrackFinder {
 public:
  /// The geometry must outlive the finder, which reads it and the field once, in these contexts.
  /// `config.field` is replaced by the provider's. Throws std::invalid_argument if the field is
  /// not a solenoid's about the z axis.
  TrackFinder(const Acts::TrackingGeometry& geometry, const Acts::MagneticFieldProvider& field,
              const Acts::GeometryContext& geometryContext,
              const Acts::MagneticFieldContext& fieldContext, const Seeder::Config& config = {},
              std::unique_ptr<const Acts::Logger> log = Acts::getDefaultLogger("unhelix",
                                                                               Acts::Logging::INFO))
      : logger_(std::move(log)),
        config_(config),
        sensors_(geometry, geometryContext),
        tracker_(trackerOf(geometry, sensors_, geometryContext)),
        perigee_(Acts::Surface::makeShared<Acts::PerigeeSurface>(
            Acts::Vector3(config.beam_x, config.beam_y, 0))) {
    const survey::Field sampled = fieldOf(field, tracker_, fieldContext);
    if (!sampled.warning.empty()) ACTS_WARNING(sampled.warning);
    tracker_.field_map = sampled.map();
    config_.field = static_cast<float>(sampled.centre);
    seeder_ = std::make_unique<Seeder>(tracker_, config_);
    ACTS_INFO("finding tracks above " << config_.min_pt << " GeV on " << tracker_.layers.size()
                                      << " layers, in " << config_.field << " T");
  }

  /// Find and fit the tracks among `measurements`, a random-access range of `Measurement`, and
  /// append them to `tracks`. `sourceLink(i)` gives what the state of `measurements[i]` links to.
  /// The result has the same tracks in the same order, with their `probability`.
  template <std::ranges::random_access_range Measurements>
  Tracks findTracks(const Acts::GeometryContext& context, const Measurements& measurements,
                    const auto& sourceLink, auto& tracks,
                    Acts::ParticleHypothesis hypothesis = Acts::ParticleHypothesis::pion()) const {
    const auto at = [&](std::size_t i) -> Measurement {
      return std::ranges::begin(measurements)[i];
    };
    const Hits hits = sensors_.hits(context, std::ranges::size(measurements), at);
    Tracks found = checked(seeder_->fit(hits.points(), hypothesis.mass()));
    const std::vector<float> chi2 = chi2OfHits(hits.points(), found, hypothesis.mass());
    fillTracks(found, sensors_, at, sourceLink, {perigee_, hypothesis, config_.min_pt, chi2},
               tracks);
    return found;
  }

  /// Find the tracks among the x, y and z columns of ACTS's space point container, and append a
  /// seed of three points for each to `seeds`. The result also has their other points.
  Tracks findSeeds(const auto& spacePoints, auto& seeds) const {
    Tracks found =
        checked(seeder_->find({spacePoints.xColumn().data(), spacePoints.yColumn().data(),
                               spacePoints.zColumn().data()}));
    seeds.assignSpacePointContainer(spacePoints);
    fillSeeds(found, seeds);
    return found;
  }

  /// The layers, the matter and the field, as they were read.
  const Tracker& tracker() const { return tracker_; }

 private:
  const Acts::Logger& logger() const { return *logger_; }

  Tracks checked(Tracks found) const {
    if (found.off_layer) ACTS_WARNING(found.off_layer << " hits lie on no layer");
    if (found.capped) ACTS_WARNING("the cap on work cut " << found.capped << " searches short");
    return found;
  }

  /// For each of the tracks' hits, its chi2 against the track through the other hits.
  std::vector<float> chi2OfHits(const Points& points, const Tracks& found, float mass) const {
    const std::vector<float> aligned(tracker_.layers.size());
    const HitLists lists{found.offsets, found.hits, found.merged};
    const Tracks again = seeder_->residuals(points, lists, mass, aligned);
    std::vector<float> ofPoint(points.x.size()), chi2;
    for (std::size_t k = 0; k < again.hits.size(); ++k) {
      const float* each = &again.residuals[4 * k];
      for (int axis = 0; axis < 2; ++axis) {
        if (each[2 + axis] > 0) ofPoint[again.hits[k]] += each[axis] * each[axis] / each[2 + axis];
      }
    }
    for (const std::int32_t hit : found.hits) chi2.push_back(ofPoint[hit]);
    return chi2;
  }

  std::unique_ptr<const Acts::Logger> logger_;
  Seeder::Config config_;
  Sensors sensors_;
  Tracker tracker_;
  std::shared_ptr<const Acts::Surface> perigee_;
  std::unique_ptr<const Seeder> seeder_;
};

}  // namespace unhelix::acts

#include "toy_experiment.hpp"

#include <Acts/Geometry/CylinderVolumeBounds.hpp>
#include <Acts/Geometry/TrackingVolume.hpp>
#include <Acts/Material/BinnedSurfaceMaterial.hpp>
#include <Acts/Material/HomogeneousSurfaceMaterial.hpp>
#include <Acts/Surfaces/CylinderSurface.hpp>
#include <Acts/Surfaces/PlaneSurface.hpp>
#include <Acts/Surfaces/TrapezoidBounds.hpp>
#include <map>
#include <numbers>
#include <random>

namespace toy {
namespace {

using namespace Acts::UnitLiterals;
using Acts::Vector3;
using std::numbers::pi;

/// The ids of the volumes, which also tell how their sensors measure.
enum Volume { kPixels = 1, kShortStrips, kLongStrips };

constexpr double kPipeRadius = 24, kPipeThickness = 0.3, kSensorThickness = 0.6;  // of silicon, mm
constexpr double kRadiationLength = 93.7, kLossPerMm = 0.45_MeV, kMuonMass = 105.66_MeV;

const auto kContext = Acts::GeometryContext::dangerouslyDefaultConstruct();

Acts::MaterialSlab silicon(double thickness) {
  return {Acts::Material::fromMassDensity(kRadiationLength, 465, 28, 14, 2.33_g / 1_cm3),
          static_cast<float>(thickness)};
}

Vector3 outward(double phi) { return {std::cos(phi), std::sin(phi), 0}; }

struct Builder {
  std::shared_ptr<Acts::TrackingVolume> world = std::make_shared<Acts::TrackingVolume>(
      Acts::Transform3::Identity(), std::make_shared<Acts::CylinderVolumeBounds>(0, 900, 1300));
  std::uint64_t layer = 0, sensor = 0;

  void module(Volume volume, const Vector3& centre, const Vector3& u, const Vector3& v,
              std::shared_ptr<const Acts::PlanarBounds> bounds) {
    Acts::Transform3 frame = Acts::Transform3::Identity();
    frame.linear() << u, v, u.cross(v);
    frame.translation() = centre;
    auto surface = Acts::Surface::makeShared<Acts::PlaneSurface>(frame, std::move(bounds));
    surface->assignGeometryId(
        Acts::GeometryIdentifier().withVolume(volume).withLayer(layer).withSensitive(++sensor));
    surface->assignIsSensitive(true);
    surface->assignSurfaceMaterial(
        std::make_shared<Acts::HomogeneousSurfaceMaterial>(silicon(kSensorThickness)));
    world->addSurface(std::move(surface));
  }

  void barrel(Volume volume, double r, double halfU, double halfV, int rings) {
    ++layer;
    const int staves = static_cast<int>(std::ceil(1.08 * pi * r / halfU));
    const auto bounds = std::make_shared<Acts::RectangleBounds>(halfU, halfV);
    for (int i = 0; i < staves * rings; ++i) {
      const double phi = 2 * pi * (i / rings) / staves, tilt = 0.14;
      const Vector3 centre =
          r * outward(phi) + Vector3(0, 0, (2 * (i % rings) + 1 - rings) * halfV);
      const Vector3 normal = outward(phi + tilt), u = Vector3::UnitZ().cross(normal);
      for (const double side : volume == kLongStrips ? std::vector{-1., 1.} : std::vector{0.}) {
        const Eigen::AngleAxisd stereo(0.02 * side, normal);
        module(volume, centre + side * normal, stereo * u, stereo * Vector3::UnitZ(), bounds);
      }
    }
  }

  void disc(double z) {
    ++layer;
    for (const double r : {72., 140.}) {
      const auto bounds = std::make_shared<Acts::TrapezoidBounds>((r - 36) / 9, (r + 36) / 9, 36);
      for (int i = 0; i < 30; ++i) {
        const Vector3 v = outward(2 * pi * i / 30);
        const Vector3 centre = r * v + Vector3(0, 0, z + 2 * (i % 2) + r / 20);
        module(kPixels, centre, Vector3::UnitZ().cross(v), v, bounds);
      }
    }
  }

  void pipe() {
    auto surface = Acts::Surface::makeShared<Acts::CylinderSurface>(Acts::Transform3::Identity(),
                                                                    kPipeRadius, 1200);
    surface->assignGeometryId(Acts::GeometryIdentifier().withVolume(kPixels).withApproach(1));
    const Acts::BinUtility bins(3, -1200, 1200, Acts::open, Acts::AxisDirection::AxisZ);
    const Acts::MaterialSlab thin = silicon(kPipeThickness), thick = silicon(3 * kPipeThickness);
    surface->assignSurfaceMaterial(
        std::make_shared<Acts::BinnedSurfaceMaterial>(bins, std::vector{thick, thin, thick}));
    world->addSurface(std::move(surface));
  }
};

struct Solenoid final : Acts::MagneticFieldProvider {
  static Vector3 at(const Vector3& p) {
    constexpr double kFall = 0.2 / (1000 * 1000);
    return 2_T * Vector3(kFall * p.x() * p.z(), kFall * p.y() * p.z(), 1 - kFall * p.z() * p.z());
  }
  Cache makeCache(const Acts::MagneticFieldContext&) const override {
    return Cache(std::in_place_type<int>);
  }
  Acts::Result<Vector3> getField(const Vector3& position, Cache&) const override {
    return Acts::Result<Vector3>::success(at(position));
  }
};

/// Follows one muon after another in short steps, and records where they cross sensors.
class Simulation {
 public:
  Simulation(const Acts::TrackingGeometry& geometry, unsigned seed) : random_(seed) {
    geometry.visitSurfaces([&](const Acts::Surface* surface) {
      const Vector3 centre = surface->center(kContext);
      sensors_.emplace(std::atan2(centre.y(), centre.x()), surface);
    });
  }

  void addMuon(Event& event) {
    std::uniform_real_distribution<double> flat(-1, 1);
    const double phi = pi * flat(random_), theta = 2 * std::atan(std::exp(2.4 * flat(random_)));
    const double charge = flat(random_) < 0 ? -1 : 1;
    momentum_ = (5.5 + 4.5 * flat(random_)) / std::sin(theta);
    position_ = {0, 0, smear(50)};
    direction_ = std::sin(theta) * outward(phi) + Vector3(0, 0, std::cos(theta));
    time_ = smear(0.2_ns);
    event.muons.emplace_back() << 0, position_.z(), phi, theta, charge / momentum_, time_;
    while (position_.head<2>().norm() < 800 && std::abs(position_.z()) < 1100) {
      const Vector3 before = position_;
      const Vector3 field = Solenoid::at(before + kStep / 2 * direction_);
      const Eigen::AngleAxisd halfTurn(-charge * field.norm() * kStep / 2 / momentum_,
                                       field.normalized());
      position_ += kStep * (halfTurn * direction_);
      direction_ = halfTurn * (halfTurn * direction_);
      if (before.head<2>().norm() < kPipeRadius && position_.head<2>().norm() >= kPipeRadius) {
        scatter(kPipeThickness / direction_.head<2>().norm());
      }
      const double azimuth = std::atan2(before.y(), before.x());
      for (const double near : {azimuth - 2 * pi, azimuth, azimuth + 2 * pi}) {
        const auto end = sensors_.lower_bound(near + 0.3);
        for (auto it = sensors_.lower_bound(near - 0.3); it != end; ++it) {
          cross(*it->second, before, event);
        }
      }
      time_ += kStep * std::hypot(1, kMuonMass / momentum_);
    }
  }

 private:
  static constexpr double kStep = 2;

  double smear(double sigma) { return std::normal_distribution(0., sigma)(random_); }

  void scatter(double path) {
    const double x0 = path / kRadiationLength;
    const double angle = 13.6_MeV / momentum_ * std::sqrt(x0) * (1 + 0.038 * std::log(x0));
    const Vector3 u = direction_.unitOrthogonal(), v = direction_.cross(u);
    direction_ += smear(angle) * u;
    direction_ = (direction_ + smear(angle) * v).normalized();
    momentum_ -= kLossPerMm * path;
  }

  void cross(const Acts::Surface& sensor, const Vector3& before, Event& event) {
    const Acts::Transform3& frame = sensor.localToGlobalTransform(kContext);
    const Vector3 normal = frame.linear().col(2);
    const double start = normal.dot(before - frame.translation());
    const double end = normal.dot(position_ - frame.translation());
    if (start * end > 0) return;
    const double share = start / (start - end);
    const Vector3 local = frame.inverse() * (before + share * (position_ - before));
    if (!sensor.bounds().inside(local.head<2>())) return;

    const auto volume = sensor.geometryId().volume();
    unhelix::acts::Measurement m{sensor.geometryId()};
    const auto measure = [&](double truth, double sigma, double& value, double& variance) {
      value = truth + smear(sigma), variance = sigma * sigma;
    };
    // As with real clusters, some are measured twice as well as others.
    measure(local.x(), 0.012 * volume * (1 + random_() % 2), m.loc0, m.variance0);
    if (volume == kPixels) measure(local.y(), 0.02, m.loc1, m.variance1);
    if (volume == kShortStrips) measure(local.y(), 0.8, m.loc1, m.variance1);
    if (volume == kPixels) measure(time_ + share * kStep, 0.05_ns, m.time, m.varianceTime);
    event.measurements.push_back(m);
    event.muonOf.push_back(event.muons.size() - 1);
    scatter(kSensorThickness / std::abs(normal.dot(direction_)));
  }

  std::mt19937 random_;
  std::multimap<double, const Acts::Surface*> sensors_;  ///< by azimuth
  Vector3 position_, direction_;
  double momentum_ = 0, time_ = 0;
};

}  // namespace

std::unique_ptr<const Acts::TrackingGeometry> geometry() {
  Builder builder;
  builder.world->assignGeometryId(Acts::GeometryIdentifier().withVolume(kPixels));
  builder.pipe();
  for (const double r : {34, 70, 116, 172}) builder.barrel(kPixels, r, 8.4, 60, 8);
  for (const double z : {-1000, -840, -700, -580, 580, 700, 840, 1000}) builder.disc(z);
  for (const double r : {260, 380}) builder.barrel(kShortStrips, r, 24, 60, 16);
  for (const double r : {540, 720}) builder.barrel(kLongStrips, r, 48, 48, 20);
  return std::make_unique<Acts::TrackingGeometry>(
      builder.world, nullptr, Acts::GeometryIdentifierHook{}, Acts::getDummyLogger(), false);
}

std::unique_ptr<const Acts::MagneticFieldProvider> field() { return std::make_unique<Solenoid>(); }

Event simulate(const Acts::TrackingGeometry& geometry, int muons, unsigned seed) {
  Simulation simulation(geometry, seed);
  Event event;
  for (int i = 0; i < muons; ++i) simulation.addMuon(event);
  return event;
}

}  // namespace toy

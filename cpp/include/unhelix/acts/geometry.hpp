// An ACTS tracking geometry and its field, as the `Tracker` that the finder takes.
#pragma once

#include <Acts/Definitions/Units.hpp>
#include <Acts/Geometry/BoundarySurfaceT.hpp>
#include <Acts/Geometry/Portal.hpp>
#include <Acts/Geometry/TrackingGeometry.hpp>
#include <Acts/Geometry/TrackingGeometryVisitor.hpp>
#include <Acts/MagneticField/MagneticFieldProvider.hpp>
#include <Acts/Material/BinnedSurfaceMaterial.hpp>
#include <algorithm>
#include <numbers>
#include <unordered_set>

#include "unhelix/acts/sensors.hpp"

namespace unhelix::acts {
namespace detail {

inline survey::Slab slabOf(const Acts::MaterialSlab& slab) {
  if (slab.isVacuum()) return {};
  constexpr double kGramsPerCm2 = Acts::UnitConstants::g / Acts::UnitConstants::cm2;
  return {slab.thicknessInX0(), slab.material().massDensity() * slab.thickness() / kGramsPerCm2};
}

/// The cylinders and discs that hold matter and measure nothing, each once.
struct PassiveSurfaces final : Acts::TrackingGeometryVisitor {
  void visitSurface(const Acts::Surface& surface) override {
    const auto type = surface.bounds().type();
    const bool round = type == Acts::SurfaceBounds::eCylinder || type == Acts::SurfaceBounds::eDisc;
    if (round && surface.surfaceMaterial() && surface.geometryId().sensitive() == 0 &&
        seen.insert(&surface).second) {
      found.push_back(&surface);
    }
  }
  void visitPortal(const Acts::Portal& portal) override { visitSurface(portal.surface()); }
  void visitBoundarySurface(const Acts::BoundarySurfaceT<Acts::TrackingVolume>& boundary) override {
    visitSurface(boundary.surfaceRepresentation());
  }

  std::unordered_set<const Acts::Surface*> seen;
  std::vector<const Acts::Surface*> found;
};

inline void copyBins(const Acts::BinnedSurfaceMaterial& material, survey::Shell& shell) {
  const auto along = shell.disc ? Acts::AxisDirection::AxisR : Acts::AxisDirection::AxisZ;
  const auto& axes = material.binUtility().binningData();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].binvalue != along) continue;
    shell.edges.assign(axes[i].boundaries().begin(), axes[i].boundaries().end());
    shell.along_first = i == 0;
  }
  for (const auto& row : material.fullMaterial()) {
    for (const auto& slab : row) shell.slabs.push_back(slabOf(slab));
  }
}

/// Material that does not tell its bins is read on an even grid, whose equal steps are joined.
inline void sampleBins(const Acts::ISurfaceMaterial& material, survey::Shell& shell) {
  constexpr int kAlong = 128, kAround = 16;
  const double low = shell.edges.front(), step = (shell.edges.back() - low) / kAlong;
  shell.edges = {low};
  shell.along_first = false;
  std::vector<const Acts::MaterialSlab*> ring, before;
  for (int i = 0; i < kAlong; ++i, before = ring) {
    ring.clear();
    for (int k = 0; k < kAround; ++k) {
      const double along = low + (i + 0.5) * step;
      const double phi = std::numbers::pi * ((2 * k + 1.0) / kAround - 1);
      ring.push_back(&material.materialSlab(
          shell.disc ? Acts::Vector2(along, phi) : Acts::Vector2(shell.position * phi, along)));
    }
    if (ring != before) {
      shell.edges.emplace_back();
      for (const auto* slab : ring) shell.slabs.push_back(slabOf(*slab));
    }
    shell.edges.back() = low + (i + 1) * step;
  }
}

inline survey::Shell shellOf(const Acts::Surface& surface, const Acts::GeometryContext& context) {
  const std::vector<double> bounds = surface.bounds().values();
  const double z = surface.center(context).z();
  survey::Shell shell;
  shell.disc = surface.type() == Acts::Surface::Disc;
  shell.position = shell.disc ? z : bounds[0];
  shell.edges = {shell.disc ? bounds[0] : -bounds[1], bounds[1]};
  const Acts::ISurfaceMaterial& material = *surface.surfaceMaterial();
  if (const auto* binned = dynamic_cast<const Acts::BinnedSurfaceMaterial*>(&material)) {
    copyBins(*binned, shell);
  } else {
    sampleBins(material, shell);
  }
  const double shift = shell.disc ? 0 : z - (shell.edges.front() + shell.edges.back()) / 2;
  for (double& edge : shell.edges) edge += shift;
  return shell;
}

}  // namespace detail

/// The layers, the matter and the sensors of a tracker of cylinders and discs, Gen1 or Gen3.
inline Tracker trackerOf(const Acts::TrackingGeometry& geometry, const Sensors& sensors,
                         const Acts::GeometryContext& context) {
  Tracker tracker;
  const auto add = [&](const std::optional<Material>& material) {
    if (material) tracker.material.push_back(*material);
  };
  detail::PassiveSurfaces passive;
  geometry.apply(passive);
  for (const auto* surface : passive.found) {
    add(survey::average_material(detail::shellOf(*surface, context)));
  }
  for (const survey::ModuleLayer& layer : survey::group_modules(sensors.modules())) {
    tracker.layers.push_back(layer.layer());
    if (const auto* material = sensors.surface(layer.first).surfaceMaterial()) {
      const Acts::Vector2 middle = Acts::Vector2::Zero();
      add(survey::module_material(layer, detail::slabOf(material->materialSlab(middle))));
    }
  }
  const auto floats = [](const survey::Vector& v) {
    return std::array{static_cast<float>(v[0]), static_cast<float>(v[1]), static_cast<float>(v[2])};
  };
  for (const survey::Module& module : sensors.modules()) {
    tracker.sensors.push_back({floats(module.centre), floats(module.u), floats(module.v)});
  }
  return tracker;
}

/// A provider's field over the layers of a tracker.
inline survey::Field fieldOf(const Acts::MagneticFieldProvider& provider, const Tracker& tracker,
                             const Acts::MagneticFieldContext& context) {
  double rMax = 1, zMax = 1;
  for (const Layer& layer : tracker.layers) {
    rMax = std::max<double>(rMax, layer.r_max);
    zMax = std::max<double>({zMax, -layer.z_min, layer.z_max});
  }
  auto cache = provider.makeCache(context);
  const auto at = [&](std::vector<survey::Vector> points) {
    for (survey::Vector& point : points) {
      const auto field = provider.getField({point[0], point[1], point[2]}, cache);
      point.fill(std::numeric_limits<double>::quiet_NaN());
      if (field.ok()) point = detail::plain(*field / Acts::UnitConstants::T);
    }
    return points;
  };
  return survey::sample_field(at, rMax, zMax);
}

}  // namespace unhelix::acts

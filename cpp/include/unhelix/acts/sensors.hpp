// The sensors of an ACTS tracking geometry, and the measurements on them as the finder's hits.
#pragma once

#include <Acts/Definitions/Units.hpp>
#include <Acts/Geometry/Polyhedron.hpp>
#include <Acts/Geometry/TrackingGeometry.hpp>
#include <Acts/Surfaces/DiscBounds.hpp>
#include <Acts/Surfaces/PlanarBounds.hpp>
#include <Acts/Surfaces/RectangleBounds.hpp>
#include <Acts/Surfaces/Surface.hpp>
#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

#include "unhelix/measurement.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix::acts {

/// What a sensor has measured, in its bound coordinates and in ACTS's units. A variance of zero
/// means that the coordinate is not measured: a strip has only `loc0` and `variance0`.
struct Measurement {
  Acts::GeometryIdentifier geometryId;
  double loc0 = 0, variance0 = 0;
  double loc1 = 0, variance1 = 0;
  double covariance01 = 0;
  double time = 0, varianceTime = 0;
};

/// An event's measurements as the columns of `Points`, which it must outlive.
struct Hits {
  std::vector<float> x, y, z, sigmaU, sigmaV, angle;
  std::vector<float> t, sigmaT;  ///< in ns; empty if no measurement has a time

  Points points() const { return {x, y, z, sigmaU, sigmaV, angle, t, sigmaT}; }
};

namespace detail {
inline survey::Vector plain(const Acts::Vector3& v) { return {v.x(), v.y(), v.z()}; }
}  // namespace detail

/// The sensitive surfaces of a geometry, which must outlive this.
class Sensors {
 public:
  Sensors(const Acts::TrackingGeometry& geometry, const Acts::GeometryContext& context) {
    geometry.visitSurfaces([&](const Acts::Surface* surface) { surfaces_.push_back(surface); });
    if (surfaces_.empty()) {
      throw std::invalid_argument("the tracking geometry has no sensitive surfaces");
    }
    std::ranges::sort(surfaces_, {}, [](const auto* each) { return each->geometryId().value(); });
    for (const Acts::Surface* surface : surfaces_) add(*surface, context);
  }

  /// Where they lie in the context that the constructor was given.
  std::span<const survey::Module> modules() const { return modules_; }
  const Acts::Surface& surface(std::size_t row) const { return *surfaces_[row]; }

  /// The row of a sensor. Throws std::invalid_argument if the geometry has none of this id.
  std::size_t row(Acts::GeometryIdentifier id) const {
    if (const auto found = rows_.find(id.value()); found != rows_.end()) return found->second;
    std::ostringstream message;
    message << "the tracking geometry has no sensor " << id;
    throw std::invalid_argument(message.str());
  }

  /// The hits of `measurement(0)` to `measurement(count - 1)`, in this context's alignment. This is
  /// quickest if those of one sensor follow one another.
  Hits hits(const Acts::GeometryContext& context, std::size_t count,
            const auto& measurement) const {
    Hits hits;
    for (auto* column : {&hits.x, &hits.y, &hits.z, &hits.sigmaU, &hits.sigmaV, &hits.angle}) {
      column->resize(count);
    }
    std::size_t at = 0;
    survey::Module module;
    for (std::size_t i = 0; i < count; ++i) {
      const Measurement m = measurement(i);
      if (i == 0 || m.geometryId.value() != frames_[at].id) {
        at = nextRow(at, m.geometryId);
        module = modules_[at];
        if (frames_[at].flat) align(module, at, context);
      }
      const auto [u, v] = frames_[at].middle;
      const survey::Hit hit = frames_[at].flat
                                  ? survey::place(module, {m.loc0 - u, m.loc1 - v, m.variance0,
                                                           m.variance1, m.covariance01})
                                  : onTangent(context, at, m);
      hits.x[i] = hit.x, hits.y[i] = hit.y, hits.z[i] = hit.z;
      hits.sigmaU[i] = hit.sigma_u, hits.sigmaV[i] = hit.sigma_v, hits.angle[i] = hit.angle;
      if (m.varianceTime <= 0) continue;
      if (hits.t.empty()) hits.t.assign(count, kNoTime), hits.sigmaT.assign(count, kNoTime);
      hits.t[i] = static_cast<float>(m.time) * kNanoseconds;
      hits.sigmaT[i] = std::sqrt(static_cast<float>(m.varianceTime)) * kNanoseconds;
    }
    return hits;
  }

 private:
  static constexpr float kNoTime = std::numeric_limits<float>::quiet_NaN();
  static constexpr auto kNanoseconds = static_cast<float>(1 / Acts::UnitConstants::ns);

  struct Frame {
    std::uint64_t id;
    bool flat;                     ///< whether its bound coordinates are those of its `Module`
    std::array<double, 2> middle;  ///< the bound coordinates of its centre
  };

  void add(const Acts::Surface& surface, const Acts::GeometryContext& context) {
    const Acts::GeometryIdentifier id = surface.geometryId();
    const auto* planar = dynamic_cast<const Acts::PlanarBounds*>(&surface.bounds());
    Acts::Vector2 middle = Acts::Vector2::Zero();
    survey::Module module;
    if (planar) {
      const Acts::RectangleBounds& box = planar->boundingBox();
      middle = (box.min() + box.max()) / 2;
      module.half_u = box.halfLengthX(), module.half_v = box.halfLengthY();
    } else {
      std::vector<survey::Vector> outline;
      const Acts::Polyhedron shape = surface.polyhedronRepresentation(context, 8);
      for (const Acts::Vector3& corner : shape.vertices) outline.push_back(detail::plain(corner));
      module = survey::module_around(outline);
      if (const auto* disc = dynamic_cast<const Acts::DiscBounds*>(&surface.bounds())) {
        middle.x() = (disc->rMin() + disc->rMax()) / 2;
      }
    }
    module.volume = static_cast<int>(id.volume()), module.layer = static_cast<int>(id.layer());
    rows_[id.value()] = modules_.size();
    frames_.push_back({id.value(), planar != nullptr, {middle.x(), middle.y()}});
    if (planar) align(module, modules_.size(), context);
    modules_.push_back(module);
  }

  void align(survey::Module& module, std::size_t at, const Acts::GeometryContext& context) const {
    const Acts::Transform3& frame = surface(at).localToGlobalTransform(context);
    const auto [u, v] = frames_[at].middle;
    module.centre = detail::plain(frame * Acts::Vector3(u, v, 0));
    module.u = detail::plain(frame.linear().col(0));
    module.v = detail::plain(frame.linear().col(1));
  }

  /// In a full event, the next sensor with a hit is one of the next few.
  std::size_t nextRow(std::size_t at, Acts::GeometryIdentifier id) const {
    for (const std::size_t end = std::min(at + 4, frames_.size()); at < end; ++at) {
      if (frames_[at].id == id.value()) return at;
    }
    return row(id);
  }

  /// A cylinder, or a disc in polar coordinates, is replaced by the plane that touches it there.
  survey::Hit onTangent(const Acts::GeometryContext& context, std::size_t at,
                        const Measurement& m) const {
    constexpr double kStep = 1e-6;
    const Acts::Vector2 local(m.variance0 > 0 ? m.loc0 : frames_[at].middle[0],
                              m.variance1 > 0 ? m.loc1 : frames_[at].middle[1]);
    const auto global = [&](double step0, double step1) {
      return surface(at).localToGlobal(context, local + Acts::Vector2(step0, step1),
                                       Acts::Vector3::UnitZ());
    };
    const Acts::Vector3 centre = global(0, 0);
    const Acts::Vector3 u = (global(kStep, 0) - centre) / kStep;
    const Acts::Vector3 v = (global(0, kStep) - centre) / kStep;
    const double half = modules_[at].half_v;
    return survey::place({0, 0, detail::plain(centre), detail::plain(u.normalized()),
                          detail::plain(v.normalized()), half, half},
                         {0, 0, m.variance0 * u.squaredNorm(), m.variance1 * v.squaredNorm(),
                          m.covariance01 * u.norm() * v.norm()});
  }

  std::vector<const Acts::Surface*> surfaces_;
  std::vector<survey::Module> modules_;
  std::vector<Frame> frames_;
  std::unordered_map<std::uint64_t, std::size_t> rows_;
};

}  // namespace unhelix::acts

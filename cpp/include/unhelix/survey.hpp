// From a detector's sensors, matter and field to the `Tracker` that the finder takes.
// Lengths are in mm, and fields in tesla.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "unhelix/tracker.hpp"

namespace unhelix::survey {

using Vector = std::array<double, 3>;

/// A flat sensor, as the rectangle that holds it.
struct Module {
  int volume = 0, layer = 0;        ///< the ids that the experiment gives its layer
  Vector centre{}, u{}, v{};        ///< u and v are unit vectors along its two local coordinates
  double half_u = 0, half_v = 0;    ///< half its extent along each
  double pitch_u = 0, pitch_v = 0;  ///< the size of a cell, or zero if that is not known
};

/// The rectangle that stands in for a sensor of any other shape, given points on its outline.
Module module_around(std::span<const Vector> outline);

enum class Technology { pixel, strip, stereo };

/// The resolution, in azimuth and along z or r, of a layer that states none.
std::array<double, 2> typical_resolution(Technology technology);

/// How a layer measures. A resolution of zero stands for the technology's typical one.
struct Readout {
  Technology technology = Technology::pixel;
  double sigma_u = 0, sigma_v = 0;
  double stereo_shift = 0, stereo_angle = 0;  ///< as in `Layer`
};

/// The readout of a single-sided layer of unknown pitch that begins at this radius.
Readout guessed_readout(bool is_pixel, double radius);

/// The modules that make up one barrel layer or one disc.
struct ModuleLayer {
  bool disc = false;
  double r_min = 0, r_max = 0, z_min = 0, z_max = 0;  ///< the box that holds them
  Readout readout;
  std::size_t first = 0;  ///< the index of one of them
  double position = 0;    ///< the mean radius (barrel) or z (disc) of their centres
  double cover = 1;       ///< how many of them a track crosses on average, because they overlap

  Layer layer() const;
};

/// The barrel layers and discs, in order of their ids. The technology of each is inferred from the
/// size, the pitch and the pairing of its modules.
std::vector<ModuleLayer> group_modules(std::span<const Module> modules);

/// An amount of matter, at normal incidence.
struct Slab {
  double x0 = 0;     ///< in radiation lengths
  double grams = 0;  ///< in g/cm2
};

/// A cylinder or a disc whose matter may also vary in azimuth.
struct Shell {
  bool disc = false;
  double position = 0;        ///< its radius or z
  std::vector<double> edges;  ///< of its bins along z (cylinder) or r (disc), rising
  std::vector<Slab> slabs;    ///< the same number for each of those bins
  bool along_first = true;    ///< whether the bin along z or r runs fastest in `slabs`
};

/// The shell averaged in azimuth, or nothing if it holds no matter.
std::optional<Material> average_material(const Shell& shell);

/// The matter of a layer whose modules are each this slab, spread evenly with their overlaps.
std::optional<Material> module_material(const ModuleLayer& layer, const Slab& slab);

/// Gives Bx, By and Bz at each of some points, and NaN where the field has no value.
using FieldFunction = std::function<std::vector<Vector>(const std::vector<Vector>&)>;

/// A solenoid's field on an even grid in (r, z).
struct Field {
  double centre = 0;           ///< Bz at the origin
  std::vector<double> r, z;    ///< the nodes, which a uniform field does not have
  std::vector<double> bz, br;  ///< at each node; z runs fastest
  std::string warning;         ///< not empty if the field ends inside the tracker

  FieldMap map() const;
};

/// The steps in r and in z of that grid: about 25 mm in a tracker at the LHC.
inline constexpr std::array<int, 2> kFieldSteps{48, 256};

/// Read a field out to `r_max` and `z_max`. Where it ends before, its last values are continued.
/// Throws std::invalid_argument if it is not symmetric about the z axis, within 2%.
Field sample_field(const FieldFunction& field, double r_max, double z_max);

/// A warning if a map that reaches `r_end`, and from `z_low` to `z_high`, ends inside the tracker.
/// Throws std::invalid_argument if it is so small that its lengths cannot be in mm.
std::string check_reach(double r_end, double z_low, double z_high, double r_max, double z_max);

}  // namespace unhelix::survey

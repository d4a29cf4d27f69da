// A tracker of cylinders and discs about the z axis, as data. Lengths in mm.
#pragma once

#include <array>
#include <vector>

namespace unhelix {

/// A barrel layer or a disc, as the box in (r, z) that holds its sensors.
struct Layer {
  bool disc = false;                                 ///< Otherwise it is a cylinder.
  float r_min = 0, r_max = 0, z_min = 0, z_max = 0;  ///< The box.
  float sigma_u = 0;                                 ///< The resolution in the azimuthal direction.
  float sigma_v = 0;    ///< The resolution along z on a cylinder, or along r on a disc.
  bool stereo = false;  ///< Its points come from two crossed strips.
  /// How far a stereo point slides along v per unit of the track's azimuthal slope.
  float stereo_shift = 0;
  float stereo_angle = 0;  ///< How far it then slides in azimuth, per unit of that slide.
  float spread = 0;        ///< What misalignment adds to every hit's errors, in quadrature.
};

/// The radiation length of a tracker's mix of silicon, carbon and copper, in g/cm2.
inline constexpr float kUsualGramsPerX0 = 30;

/// A thin shell of matter, binned along z (cylinder) or r (disc).
struct Material {
  bool disc = false;         ///< Otherwise it is a cylinder.
  float position = 0;        ///< Its radius or z.
  std::vector<float> edges;  ///< The rising edges of its bins, one more than `x0` has.
  std::vector<float> x0;     ///< The radiation lengths in each bin, at normal incidence.
  float grams_per_x0 = kUsualGramsPerX0;  ///< Its radiation length in g/cm2, for the energy loss.
};

/// A flat sensor: its centre, and unit vectors across and along its strips.
struct Sensor {
  std::array<float, 3> centre, u, v;
};

/// A field that is symmetric about the z axis, on an even grid that starts on that axis.
struct FieldMap {
  int r_nodes = 0;                        ///< The number of nodes in r.
  float r_max = 0, z_min = 0, z_max = 0;  ///< The extent of the grid.
  /// The axial and radial field over Bz at the centre. r runs fastest. Both are empty for a uniform
  /// field.
  std::vector<float> bz, br;
  bool sketch = false;  ///< The field is known only on the axis, and so is trusted less.
};

struct Tracker {
  std::vector<Layer> layers;
  /// Everything that scatters, sensors included. If empty, each layer gets a typical amount.
  std::vector<Material> material;
  FieldMap field_map;
  /// Optional. With them, the fit measures strips along their true axes.
  std::vector<Sensor> sensors;
};

}  // namespace unhelix

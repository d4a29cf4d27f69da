// Energy lost by a charged particle in thin silicon, collision by collision. Energies are in keV.
#pragma once

#include <vector>

#include "unhelix/random.hpp"

namespace unhelix {

inline constexpr double kElectronMass = 510.99895;  ///< keV

/// What a given energy loss means.
enum class LossModel {
  none,    ///< none is given: it is drawn
  exact,   ///< it all stays in the sensor, as Geant4's deposit does
  fatras,  ///< a Landau variate without upper limit, plus any radiated energy
};

struct Collision {
  double energy;
  double place;  ///< along the path, from 0 to 1
  bool travels;  ///< a delta ray, whose range matters
};

/// The loss along one path: many soft collisions, summed per segment, and a few hard ones.
struct Loss {
  std::vector<double> soft;
  std::vector<Collision> hard;

  double total() const;
};

/// The collision spectrum on one path. Close collisions follow Rutherford's 1/T^2; distant ones
/// excite the K, L and M shells, and give the width that Landau's theory lacks in thin layers.
class Straggling {
 public:
  /// `mass` in keV, `charge` in elementary charges, `path` in mm.
  Straggling(double beta_gamma, double mass, double charge, double path);

  /// Draw a loss in `segments` equal parts, which agrees with `given` as `model` reads it.
  void draw(Random& random, int segments, LossModel model, double given, Loss& loss) const;

  /// Cosine of the angle to the track of a delta ray with this energy.
  double emission_cosine(double energy) const;

 private:
  void draw_soft(Random& random, int segments, Loss& loss) const;
  void draw_hard(Random& random, Loss& loss) const;
  double k_shell_excitation(Random& random) const;
  bool kinematically_allowed(Random& random, double energy) const;
  bool radiated(Random& random, double energy) const;
  double corrected_landau(Random& random, double given) const;
  void adopt_fatras(Random& random, double given, Loss& loss) const;

  double beta_gamma_, beta2_, mass_;
  double xi_;              ///< Landau's scale: xi / T collisions transfer more than T
  double max_transfer_;    ///< to a free electron
  double cut_;             ///< between soft and hard collisions
  double delta_ray_cut_;   ///< above which an electron is followed
  double density_effect_;  ///< Sternheimer's delta
  double k_shell_count_;   ///< mean number of distant K-shell collisions above the cut
  double soft_mean_, soft_variance_;
  double distant_variance_;  ///< the part of `soft_variance_` that is due to binding
};

}  // namespace unhelix

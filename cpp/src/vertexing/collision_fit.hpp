// The fit of collisions to straight lines, which also decides whose tracks are whose.
#pragma once

#include <limits>

#include "vertexing/beam.hpp"
#include "vertexing/matrix.hpp"

namespace unhelix::vertexing {

/// Without the beam, all that is known of a collision is that it lies within about this many mm.
inline constexpr double kLooseWidth = 2;
/// Two places differ if their chi2 is above this.
inline constexpr double kLeastChi2Apart = 9;

/// What a line says of a point that lies at some offset from the beam's centre at `z`.
struct Constraint {
  Matrix<2, 3> gradient;
  Vector<2> residual;
  Matrix<2, 2> weight;

  Constraint(const Line& line, const Beam& beam, double z)
      : gradient{{-line.sin_phi, line.cos_phi, 0, -line.slope * line.cos_phi,
                  -line.slope * line.sin_phi, 1}},
        residual{
            {line.d0 - line.d0_from(beam.x, beam.y), line.z0 - line.z0_from(beam.x, beam.y) - z}},
        weight(1 / (double(line.var_d0) * line.var_z0 - square(line.covariance)) *
               Matrix<2, 2>{{line.var_z0, -line.covariance, -line.covariance, line.var_d0}}) {}

  double chi2(const Vector<3>& offset) const {
    const Vector<2> left = residual - gradient * offset;
    return dot(left, weight * left);
  }
};

/// A line that is more likely from one collision than from any other.
struct Member {
  std::int32_t line;
  float chance;  ///< The probability that it comes from this collision.
};

/// A collision as its tracks alone see it, as an offset from the beam's centre at `z`.
struct Fit {
  double z = 0;
  Matrix<3, 3> information;
  Vector<3> pull;
  double doubt = 0;  ///< The information on z that is lost for not knowing whose tracks are whose.
  double time_information = 0, time_pull = 0, time_doubt = 0;  ///< The same for its time.
  std::vector<Member> members;     ///< The lines that are listed with it.
  std::vector<Member> bystanders;  ///< The lines that it suits best, but too doubtfully to list.

  Matrix<3, 3> covariance(double beam_width) const {
    Matrix<3, 3> all = information;
    all(0, 0) += 1 / square(beam_width), all(1, 1) += 1 / square(beam_width);
    return inverse(all);
  }
  /// The chi2 that it saves by leaving the beam's centre at `z`.
  double saving(double beam_width) const { return dot(pull, covariance(beam_width) * pull); }
  double time() const {
    return time_information > 0 ? time_pull / time_information
                                : std::numeric_limits<double>::quiet_NaN();
  }
};

/// What a search about one beam has found.
struct Findings {
  Beam beam;
  std::vector<Line> lines;  ///< The lines that pass the beam.
  std::vector<Fit> fits;    ///< The collisions of two tracks or more, by rising z.
};

Findings fit_collisions(std::vector<Line> lines, const Beam& beam, Isa isa);

}  // namespace unhelix::vertexing

// The fit of tracks to a common point, anywhere.
#pragma once

#include "vertexing/helix.hpp"

namespace unhelix::vertexing {

/// One fit after another, in the same memory.
class DecayFit {
 public:
  DecayFit(const FittedTracks& tracks, const Magnet& magnet) : paths_(tracks, magnet) {}

  const Helix& helix(std::int32_t track) const { return paths_.helix(track); }

  /// Fit these tracks from a first guess, and return the chi2. Each may miss the vertex by its
  /// entry in `blurs` too, as one sigma in mm.
  double fit(std::span<const std::int32_t> members, const Vector<3>& start,
             std::span<const float> blurs = {});
  const Vector<3>& position() const { return position_; }
  const Matrix<3, 3>& covariance() const { return covariance_; }
  /// Append the last fit.
  void write(Decays& out) const;

 private:
  /// A track, linearised where it passes the vertex.
  struct Leg {
    std::int32_t track;
    double blur;
    Helix measured;
    Vector<5> refitted;
    double phi;              ///< at the vertex
    Vector<2> residual;      ///< of the measured track from the vertex: across it, and in z
    Matrix<2, 5> per_track;  ///< the residual's gradients
    Matrix<2, 3> per_vertex;
    Vector<5> phi_per_track;
    Matrix<2, 2> weight;
    Matrix<5, 2> gain;
  };

  void converge();
  void linearise(Leg& leg) const;
  Vector<3> momentum(const Leg& leg) const;
  /// The covariance of a leg's momentum at a fixed vertex, and its gradient in the vertex.
  std::pair<Matrix<3, 3>, Matrix<3, 3>> momentum_errors(const Leg& leg) const;

  Paths paths_;
  std::vector<Leg> legs_;
  Vector<3> position_;
  Matrix<3, 3> covariance_;
  double chi2_ = 0;
};

}  // namespace unhelix::vertexing

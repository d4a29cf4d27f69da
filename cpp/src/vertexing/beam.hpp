// Tracks near the beam, where they are straight, and the beam that their d0 alone show.
#pragma once

#include <algorithm>
#include <array>

#include "unhelix/vertexing.hpp"
#include "vertexing/mixture.hpp"

namespace unhelix::vertexing {

/// The widths in mm that a beam is tried with. The last is assumed until tracks say otherwise.
inline constexpr std::array kWidths{1., 0.5, 0.25, 0.12, 0.06, 0.03, 0.0125};
/// Beyond this width in mm, collisions are told apart across the beam too.
inline constexpr double kNarrowWidth = 0.022;
/// `find_peaks` is made for tracks of which a quarter pass the beam more sharply than this, in mm.
inline constexpr float kFineSigma = 0.2f;

struct Line {
  std::int32_t track;
  float sin_phi, cos_phi, slope;  ///< `slope` is dz/dr.
  float d0, z0;
  float var_d0, var_z0, covariance;
  float pt;
  float t = 0, var_t = 0;  ///< Its time at the beam in ns. The variance is 0 if it has none.

  bool is_timed() const { return var_t > 0; }
  /// The line of a track from the point (x, y) has these d0 and z0, less the point's z.
  double d0_from(double x, double y) const { return y * cos_phi - x * sin_phi; }
  double z0_from(double x, double y) const { return -slope * (x * cos_phi + y * sin_phi); }
};

/// The lines of the tracks that have sound errors.
std::vector<Line> lines_of(const FittedTracks& tracks);

/// The centre and width that make the d0 of these events' tracks most likely, however many of them
/// miss the beam. It is `assumed` unless the tracks clearly say otherwise.
Beam beam_from_d0(std::span<const std::vector<Line>> events,
                  const Beam& assumed = {0, 0, kWidths.back()});

/// Drop the lines that miss the beam, and put the others in the order of the passages returned.
std::vector<Passage> pass_beam(std::vector<Line>& lines, const Beam& beam);

/// How many times coarser than `kFineSigma` the best quarter of these passages are.
float coarseness(std::span<const Passage> passages);

/// The peaks of these passages, sought with `unit` in the place of a mm.
std::vector<Peak> peaks_of(std::span<const Passage> passages, float unit, Isa isa);

/// The value that this share of some `values` lie below. They are reordered.
template <class Number>
Number quantile(std::vector<Number>& values, double share) {
  const auto at = values.begin() + std::ptrdiff_t(share * double(values.size()));
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace unhelix::vertexing

// The unraveling transform, and the sparse histogram in which a helix is a peak. Lengths are in mm.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace unhelix::paper {

/// Space points, as columns of one length.
struct Points {
  std::span<const double> x, y, z;

  /// Throws std::invalid_argument unless all coordinates are finite and can be indexed.
  void check() const;
};

/// All helices (xc + r cos a, yc + r sin a, z) with a = -nu (z - z0) / r, for any r and z0.
struct HelixAxis {
  double xc, yc;
  double nu;  ///< transverse arc per unit of z, positive if the helix turns clockwise as z rises
};

struct Unraveled {
  std::vector<double> radius;  ///< R, the distance from the axis
  std::vector<double> travel;  ///< L, the arc from the +x direction once turned by nu z / R
};

/// Send each helix about `axis` to the point R = r, L = nu z0.
///
/// L has the period 2 pi R. It is cut near L = +-pi R, where the points leave the widest gap.
Unraveled unravel(const Points& points, const HelixAxis& axis);

/// The bins that hold enough hits. Bin i has `hits[offsets[i]]` to `hits[offsets[i + 1] - 1]`.
struct Bins {
  std::vector<std::int64_t> offsets{0}, hits;
  std::vector<double> radius, travel;  ///< centre of each bin
  std::int64_t occupied = 0;           ///< number of bins that hold any hit
};

/// Bin (R, L) by sorting the hits on their bin number, in memory proportional to the hits.
Bins bin_hits(std::span<const double> radius, std::span<const double> travel, double delta_r,
              double delta_l, std::size_t min_hits);

}  // namespace unhelix::paper

// A looper comes back through the cylinders that it left by, and the fit takes layers inside out.
// So it is fitted on its way out, and its later hits count as outliers.
#pragma once

#include "tracking/geometry/geometry.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

class ReturnHits {
 public:
  /// Take such hits off unfitted tracks, whose lists are inside out.
  ReturnHits(const Geometry& geometry, const Points& points, float beam_z, Tracks& tracks);

  /// Put them back at the ends of the fitted tracks.
  void restore(Tracks& tracks) const;

 private:
  struct Hit {
    std::size_t track;
    std::int32_t point;
    std::uint8_t layer;
  };

  std::vector<Hit> taken_;
};

}  // namespace unhelix

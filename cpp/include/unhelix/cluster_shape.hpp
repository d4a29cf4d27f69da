// The cluster filter's view of a y-profile.
#pragma once

#include <cstddef>
#include <span>

namespace unhelix {

inline constexpr std::size_t kProfileRows = 13;

/// Write one cluster's features: for each profile in `charges`, the square root of each row's share
/// of the whole charge, counted back from the cluster's last row; and then `y0`.
///
/// `charges` holds the final profile and then any earlier time slices. Returns false, with zeros in
/// `out`, for a cluster that has no charge or a value that is not finite.
bool cluster_shape(std::span<const float> charges, double y0, std::span<double> out);

}  // namespace unhelix

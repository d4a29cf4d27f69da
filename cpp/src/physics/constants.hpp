// Constants of nature.
#pragma once

namespace unhelix {

inline constexpr float kPionMass = 0.13957f;  // GeV
/// The pT of a unit charge on a circle of 1 mm in 1 T.
inline constexpr float kGeVPerTeslaMm = 0.299792458e-3f;

}  // namespace unhelix

// Constants of nature.
#pragma once

namespace unhelix {

/// The masses of the charged pion and of the proton, in GeV.
inline constexpr float kPionMass = 0.13957f, kProtonMass = 0.93827f;
/// The speed of light, in mm/ns.
inline constexpr float kLightMmPerNs = 299.792458f;
/// The pT of a unit charge on a circle of 1 mm in 1 T.
inline constexpr float kGeVPerTeslaMm = 0.299792458e-3f;

}  // namespace unhelix

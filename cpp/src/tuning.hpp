// The seeder's tuned constants. None describes a detector: tolerances follow from its resolutions
// and matter, and a candidate's score is the log of its odds against chance hits.
#pragma once

#include <cstdlib>
namespace unhelix::tuning {
inline float T(const char* n, float d) { const char* v = std::getenv(n); return v ? std::atof(v) : d; }
#define TUNE(name, value) inline const float name = ::unhelix::tuning::T(#name, value)

TUNE(kFirstPassCurvature, 6.7e-4f);
TUNE(kPassRatio, 1.7f);
TUNE(kSweepCurvature, 3e-3f);
TUNE(kDisplacedMaxD0, 300);
TUNE(kDisplacedMaxZ0, 500);
TUNE(kMaxAnchorIncidence, 0.6f);
TUNE(kScatterMass, 0.5f);
TUNE(kTrialGate, 14);
TUNE(kTrialSlack, 2.5f);
TUNE(kGate, 28);
TUNE(kTail, 8);
TUNE(kHoleScore, -4.5f);
TUNE(kStopScore, -5);
TUNE(kDropScore, -3);
TUNE(kSureScore, 20);
TUNE(kMinScore, 10);
TUNE(kMinDisplacedScore, 6);
TUNE(kFieldNoise, 0.005f);
TUNE(kOverlapGate, 16);
inline constexpr int kTrialsPerAnchor = 3;
TUNE(kLaterD0, 0.25f);
TUNE(kPtSlack, 0.04f);
TUNE(kTwinSigmas, 4);
TUNE(kMaxChance, 1);
TUNE(kMinTripletScore, 1);
TUNE(kScorePerLayer, 3);
TUNE(kFine, 1);
TUNE(kSureWholeScore, 12);
TUNE(kSkipScore, -4.5f);
TUNE(kBeamWidth, 0.03f);
TUNE(kOffBeamScore, -3);
TUNE(kSeedMode, 0);

inline constexpr int kMaxPartnersScanned = 8192;
inline constexpr int kMaxPairsPerAnchor = 256;
inline constexpr int kMaxWindowHits = 4096;
inline constexpr int kMaxWorkPerAnchor = 4000;
inline constexpr int kMaxCaught = 128;
inline constexpr int kSparseEventHits = 3000;

}  // namespace unhelix::tuning

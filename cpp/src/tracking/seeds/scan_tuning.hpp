// The scan's tuned constants. None describes a detector: bins and steps follow from these, and from
// its resolutions, its material and the event's occupancy. They were chosen on the same events as
// those of tuning.hpp.
#pragma once

namespace unhelix::tuning {

// Windows. They need not hold every hit, since a peak may lack one and neighbouring trials overlap.

/// A hit sets the bins within this many of it, since rings are only rotated by whole bins.
inline constexpr float kReachBins = 0.45f;
/// It also sets those within this many standard deviations of its azimuth.
inline constexpr float kPhiSigmas = 1.4f;
/// A window spans its cell's extent in eta, and this share of that in z0: the corners hold few
/// tracks.
inline constexpr float kCornerShare = 0.7f;
/// It also spans this many standard deviations of a hit's eta.
inline constexpr float kEtaSigmas = 3.5f;
/// Trials are so far apart that the extreme layers move by this many times a hit's reach.
inline constexpr float kStepsPerReach = 3.2f;
/// A cell's extent in z0 widens the mean window this many times as much as its extent in eta does.
inline constexpr float kZ0PerEta = 1.1f;
/// A window spans about this many rows. Fewer round it too coarsely, and more take longer to join.
inline constexpr float kRowsPerWindow = 5;
/// Hits lie off a track's best helix by this share of the angle by which it scatters in all.
inline constexpr float kScatterShare = 0.15f;
/// Sliding a stereo point back leaves this share of its slide, as its module's tilt is not known.
inline constexpr float kSlideLeft = 0.08f;
/// For the same reason, it lies this share of its slide off across the strips.
inline constexpr float kSlideAcross = 0.03f;
/// Wide windows are this many times as wide in eta, which takes in the corners of their cells.
inline constexpr float kWideEta = 1.3f;
/// Wide windows are this many times as wide in azimuth, which takes in the worst rounding.
inline constexpr float kWidePhi = 2;

// Voters.

/// The share of tracks whose hit on a layer lies outside its window, unless that is wide.
inline constexpr float kVoteMissRate = 0.03f;
/// This share of those lie outside a second window too.
inline constexpr float kCornerLoss = 0.3f;
/// The share of far displaced tracks that start beyond their first voter.
inline constexpr float kLateMissRate = 0.15f;
/// A layer does not vote if this share of a cell's tracks pass beyond its edge.
inline constexpr float kMaxOverhang = 0.1f;
/// Displaced tracks have few layers, so those vote that they meet at an angle with up to this sine.
inline constexpr float kMaxDisplacedSine = 0.8f;
/// The first step has this many voters. More would lose tracks that kink, and fewer admit chance.
inline constexpr int kFirstVoters = 7;
/// Far from the beam it has this many, since such tracks start late.
inline constexpr int kFarVoters = 6;
/// The share of tracks that the first step loses because they kink or stop among its outer voters.
inline constexpr float kInnerStepShare = 0.03f;
/// The share of tracks that it loses because they kink early, or miss the beam as heavy flavour
/// does.
inline constexpr float kOuterStepShare = 0.025f;
/// That share is for a limit on d0 of this many mm. Who sets a wider one expects more such tracks.
inline constexpr float kHeavyFlavourD0 = 3;
/// The share of tracks that end so soon that they need the innermost layer to vote.
inline constexpr float kShortStepShare = 0.008f;
/// The share of far displaced tracks that start too late for their first step.
inline constexpr float kLateStepShare = 0.02f;

// Costs, in ns on a processor with AVX2. Only their ratios matter.

/// The cost of one bin of one voter's ring, in one trial.
inline constexpr float kBinCost = 0.0014f;
/// The cost of setting up a cell.
inline constexpr float kCellCost = 100;
/// The cost of setting up a band.
inline constexpr float kBandCost = 1e5f;
/// The cost of unraveling one hit for a band.
inline constexpr float kHitCost = 5;
/// The cost of rejecting a chance peak.
inline constexpr float kPeakCost = 60;
/// The cost of rejecting one far from the beam, where its seed says too little and it must be
/// followed.
inline constexpr float kFarPeakCost = 400;

// What an iteration's tracks are worth in all, as a multiple of the least time that a scan for
// prompt tracks can take. With 100, one percent more efficiency may take that time again.

/// Stiff prompt tracks are what most users search for.
inline constexpr float kPromptWorth = 130;
/// Soft prompt tracks take far longer in the first place, so they get a smaller multiple.
inline constexpr float kSoftWorth = 60;
/// Displaced tracks near the beam are common, and mostly the daughters of strange particles.
inline constexpr float kNearWorth = 50;
/// Displaced tracks far from the beam are rare, and the reason for such a search.
inline constexpr float kFarWorth = 1600;
/// That least time counts as this many ns more, so that a quiet event gets every step.
inline constexpr float kLeastTime = 1e6f;

/// The most hits of a peak on one layer that make seeds. Only a dense jet reaches this cap.
inline constexpr int kMaxPeakHits = 12;

}  // namespace unhelix::tuning

// The finder's tuned constants, but for those that differ between iterations (iterations.cpp).
//
// None describes a detector: tolerances follow from its resolutions and its material. They were
// chosen on Geant4 and FATRAS events of seeds 101 and 1000 to 1999. A score is the natural log of
// the odds that hits are a track's, and not there by chance.
#pragma once

#include <cstddef>

namespace unhelix::tuning {

// Occupancy, in hits on a layer per unit of pseudorapidity and radian of azimuth.

/// Below this occupancy an event is quiet: a layer may be empty by chance, and care costs little.
inline constexpr float kQuietOccupancy = 40;
/// Above this occupancy an event is crowded: most of its hits are on no track that could be found.
inline constexpr float kCrowdedOccupancy = 300;

// Choosing the layers to seed on.

/// The share of tracks that stop or kink before they reach the outermost layers.
inline constexpr float kEarlyShare = 0.2f;
/// The share of tracks that stop or kink at any one layer.
inline constexpr float kLastLayerShare = 0.02f;
/// The share of tracks that only the sweep over all layers meets, even where no hit is lost.
inline constexpr float kSweepShare = 1e-3f;
/// Holes come in patches, so two of them are this many times as common as the squared hole rate.
inline constexpr float kTwoHolesWeight = 40;
/// The share of displaced tracks whose two strips on a stereo layer give ACTS no space point.
inline constexpr float kStereoMissRate = 0.2f;
/// The spread of the collisions along the beam, as one sigma and as a share of `max_z0`.
inline constexpr float kCollisionSpread = 0.35f;
/// The weight of collisions that lie anywhere within `max_z0`, against the peak of that spread.
inline constexpr float kStrayCollisions = 0.02f;
/// The first seeding step leaves a bin to the second if it would meet under this share of its
/// tracks.
inline constexpr float kLeastFirstShare = 0.3f;
/// Comparing an inner with an outer doublet far from the beam costs this share of making a doublet.
inline constexpr float kDisplacedTripletCost = 0.1f;

// Tolerances.

/// Every limit, window and edge of a layer is widened by this many standard deviations.
inline constexpr float kSigmas = 3;
/// The largest chi2 of a hit that is added to a track.
inline constexpr float kGate = 15;
/// An iteration's limit on the curvature is loosened by this share, since a seed's is rough.
inline constexpr float kCurvatureSlack = 0.02f;
/// Particles scatter as if they had this mass in GeV, which keeps slow protons within the gates.
inline constexpr float kScatterMass = 0.3f;
/// The share by which the field's unevenness and soft photons change the curvature on one layer.
inline constexpr float kCurvatureNoise = 0.008f;
/// A curvature that grows by this many standard deviations along a track may be an electron's.
inline constexpr float kRadiatedSigmas = 1.5f;
/// A kink or a long arc changes the slope between two parts of a track by this angle, in rad.
inline constexpr float kSlopeDoubt = 0.1f;
/// A layer is passed over where chance hits are this dense, as `chance` counts them.
inline constexpr float kMaxChance = 0.7f;
/// A chord between two hits gives the direction to the curvature times this length, in mm.
inline constexpr float kChordAnglePerCurvature = 8;
/// Two hits that are closer in depth than this, in mm, lie on one sensor.
inline constexpr float kSensorSpacingMm = 0.3f;
/// Undoing the slide of a displaced track's stereo point leaves this error across the strips, in
/// mm.
inline constexpr float kSlideBlurU = 0.3f;
/// Undoing the slide of a displaced track's stereo point leaves this error along the strips, in mm.
inline constexpr float kSlideBlurV = 1.5f;
/// A window allows for this share of the longest slide, as few points at its edge slide outward.
inline constexpr float kSlideReach = 0.3f;

// Scores.

/// Residuals follow Student's t with this many degrees of freedom, since scattering has tails.
inline constexpr float kTail = 8;
/// This share of a layer's hits counts as evenly spread, so that no part of it seems free of
/// chance.
inline constexpr float kEvenShare = 0.05f;
/// The score of a hole where sensors are sound, and miss about one crossing in fifty.
inline constexpr float kHoleScore = -4;
/// A wrong hit also misleads the filter, so a hit must beat a hole by this score.
inline constexpr float kCautionScore = 1;
/// The score of a track that ends inside the tracker, as a hadron that interacts does.
inline constexpr float kStopScore = -3;
/// A track has ended after this many holes in a row.
inline constexpr int kMaxMissed = 2;
/// The transverse size of the beam, as one sigma, in mm.
inline constexpr float kBeamWidth = 0.03f;
/// The daughters of heavy flavour pass about this far from the beam, in mm.
inline constexpr float kTypicalD0 = 0.15f;
/// The score of a prompt track that misses the beam line, as those of heavy flavour do.
inline constexpr float kOffBeamScore = -2.2f;
/// Displaced tracks are flat in the log of their curvature, down to this share of its limit.
inline constexpr float kStiffShare = 0.05f;
/// Displaced tracks are flat in the log of their d0, down to this share of its limit.
inline constexpr float kDisplacedD0Knee = 0.2f;
/// The spread of displaced tracks in z0, as a share of its limit.
inline constexpr float kDisplacedZ0Width = 0.45f;
/// A hit with this score is hardly ever there by chance.
inline constexpr float kFirmHitScore = 4;
/// The hits at a track's start are kept if they have this score on average.
inline constexpr float kLeastFirstScore = 0.3f;

/// A track counts as hard above this pT, in GeV.
inline constexpr float kHardPt = 20;

// Branching.

/// A branch also follows the second nearest hit, if that scores within this of the nearest.
inline constexpr float kRivalScoreGap = 1.3f;
/// The second nearest hit, and the branch itself, need this score for that.
inline constexpr float kLeastRivalScore = 2;
/// A branch needs this score before a missing hit is taken for the sign of a kink.
inline constexpr float kLeastKinkingScore = 5.5f;
/// The score of a kink: about one crossing in 150 has one that the gates would not hold.
inline constexpr float kKinkScore = -5;
/// Elastic scattering on a light nucleus gives a track about this momentum sideways, in GeV.
inline constexpr float kKinkGeV = 0.06f;
/// The largest chi2 of the first hit after a kink, against that momentum.
inline constexpr float kKinkGate = 6;
/// No kink is looked for where chance hits are this dense, as `chance` counts them.
inline constexpr float kMaxKinkChance = 100;
/// The direction after a kink is unsure by this share of the kink, since its place is not known.
inline constexpr float kKinkPlaceDoubt = 0.3f;
/// A hard photon may raise an electron's curvature by this many times the iteration's limit.
inline constexpr float kRadiationJump = 3;
/// The search for an electron after a hard photon may meet this many chance hits.
inline constexpr float kMaxRadiationChance = 0.05f;

// Ambiguity resolution.

/// A candidate with this score is surely a track, and takes its hits after its own seeding step.
inline constexpr float kSureScore = 12;
/// A candidate with these odds is accepted at the end of its iteration, wherever the collisions
/// are.
inline constexpr float kLikelyOdds = 5;
/// In a busy event, a sure candidate may have had this many hits with an equally good rival.
inline constexpr float kSureCloseCalls = 1.2f;
/// A track with less curvature than this, in 1/mm, stays close to its neighbours in a jet.
inline constexpr float kJetCurvature = 1.2e-4f;
/// A candidate that keeps hits on this many layers may lose up to half of its hits to better ones.
inline constexpr int kLeastOwnHits = 5;
/// A track marks the place of a collision if its z0 is known to this, in mm.
inline constexpr float kUsefulZ0Error = 2;
/// The tracks of one collision spread by this much in z0 beyond their errors, in mm.
inline constexpr float kVertexWidth = 0.15f;
/// The density of collisions along the beam is smooth over this length, in mm.
inline constexpr float kBeamProfileWidth = 15;
/// This share of the tracks comes from collisions that no other track marks.
inline constexpr float kUnseenShare = 0.1f;
/// Besides that share, an event has about this many tracks from unmarked collisions.
inline constexpr float kUnseenTracks = 5;
/// The radii of two half turns of a looper differ by this share, besides the loss of energy.
inline constexpr float kTurnRadiusSlack = 0.04f;
/// Two tracks are taken for one looper's only if unrelated ones would match this rarely.
inline constexpr float kMaxTurnChance = 0.05f;
/// A duplicate's slope differs from that of its track by no more than this share.
inline constexpr float kDuplicateSlope = 0.02f;
/// A hit that fills a track's hole lies within this angle of its circle, in rad.
inline constexpr float kDuplicateAngle = 3e-3f;
/// A further hit on overlapping sensors lies within this distance of its track, in mm.
inline constexpr float kDuplicateMm = 0.25f;

// Misalignment that was not stated.

/// A track fits badly above this chi2 per degree of freedom, against the finder's wide tolerances.
inline constexpr float kPoorChi2 = 1.6f;
/// Misalignment is suspected if this share of the stiff tracks fits badly, kinks or starts late.
inline constexpr float kSuspectMisfit = 0.4f;
/// The first spread that is then added to every resolution, in mm. Each further one is twice that.
inline constexpr float kLeastSpread = 0.06f;
/// The largest spread that is tried, in mm.
inline constexpr float kMostSpread = 0.25f;

// Caps on the work, which only a dense jet reaches.

/// The most seeds that any iteration keeps for one middle hit.
inline constexpr int kMaxSeedsPerHit = 40;
/// A branch splits no further once this many of its hits have had an equally good rival.
inline constexpr float kMaxCloseCalls = 2;
/// The most kinks on one track.
inline constexpr int kMaxKinks = 3;
/// The most doublets that one middle hit makes with one layer.
inline constexpr int kMaxPartners = 4096;
/// The most triplets that are scored for one middle hit.
inline constexpr int kMaxAgreements = 8192;
/// The most hits that are scanned for one branch on one layer.
inline constexpr int kMaxWindowHits = 16384;
/// The most of those hits whose chi2 is worked out.
inline constexpr int kMaxCaught = 1024;

}  // namespace unhelix::tuning

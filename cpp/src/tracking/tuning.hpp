// The finder's tuned constants. None describes a detector: tolerances follow from its resolutions
// and its material. They were chosen on Geant4 and FATRAS events of seeds 101 and 1000 to 1999.
#pragma once

#include <cstddef>

namespace unhelix::tuning {

// Iterations. Each clears the hits of its tracks, which thins the next one's wider windows.

/// 1/mm: 0.9 GeV at 2 T.
inline constexpr float kFirstIterationCurvature = 6.7e-4f;
/// Of the curvatures of successive iterations.
inline constexpr float kIterationRatio = 1.7f;
/// A seed's curvature is that rough.
inline constexpr float kCurvatureSlack = 0.02f;
/// 1/mm: 0.2 GeV at 2 T. Prompt tracks are cleared down to this before a displaced search.
inline constexpr float kSweepCurvature = 3e-3f;
inline constexpr float kMostUncrowdedHits = 1.45e5f;
/// Below this many hits, care in jets costs little.
inline constexpr float kManyHits = 2e4f;
/// mm. Nearly all daughters of strange particles are this near the beam, and cheap to find.
inline constexpr float kNearMaxD0 = 25, kNearMaxZ0 = 270;
/// mm. The reach of the displaced search.
inline constexpr float kFarMaxD0 = 300, kFarMaxZ0 = 500;
/// 1/mm: 0.35 GeV at 2 T. Softer displaced tracks get iterations of their own. Far from the beam
/// they are hard to tell from chance, and only that share is worth the work.
inline constexpr float kSoftDisplacedCurvature = 3.1e-3f, kSoftFarShare = 0.1f;
/// mm. All but that share of its tracks iteration this near the beam, which is far cheaper to
/// search.
inline constexpr float kCommonMaxD0 = 220, kUncommonD0Share = 0.02f;

// LayerTriplets.

/// Sine. A track that grazes a layer is poorly predicted there.
inline constexpr float kMaxStartIncidence = 0.6f, kMaxCrowdedIncidence = 0.5f;
/// Likewise its impact parameter, as a share of the middle hit's radius.
inline constexpr float kMaxLeanShare = 0.6f;
/// Below this many hits, layers are empty by chance.
inline constexpr int kSparseEventHits = 3000;
/// Of the tracks, those that stop or kink before the outermost layers.
inline constexpr float kEarlyShare = 0.2f;
/// And those that do so at any one layer.
inline constexpr float kLastLayerShare = 0.02f;
/// Tracks with holes are found later, so the first ones show only this share of them.
inline constexpr float kSeenHoleShare = 0.6f;
/// The holes that a soft track shows for each crossing even if no hit is lost.
inline constexpr float kOwnHoleRate = 0.015f;
/// A track needs a third step if it has a hole on one outer layer and on any of three early ones.
/// That counts for more than three times the squared rate, since holes come in patches.
inline constexpr float kTwoHolesWeight = 40;
/// Of displaced tracks, those that leave no point on a stereo layer if points slide.
inline constexpr float kStereoMissRate = 0.2f;
/// The spread of the collisions, as a share of `max_z0`, and the weight of those that defy it.
inline constexpr float kCollisionSpread = 0.35f, kStrayCollisions = 0.02f;
/// The first step leaves a bin to the second if it would meet less than this share of its tracks.
inline constexpr float kLeastFirstShare = 0.3f;
/// A later step searches where it adds this share of the tracks for each pair of a middle hit.
inline constexpr float kLeastSharePerDoublet = 2e-3f, kLeastSoftSharePerDoublet = 2.5e-3f;
/// A displaced iteration searches where it adds this share of all its tracks for each pair, in an
/// event of that many hits. One with few can afford more, and a larger one must.
inline constexpr float kLeastNearYield = 1e-7f, kLeastFarYield = 1.6e-8f, kUsualEventHits = 2.1e5f;
/// Beyond these |eta| it expects few tracks: heavy particles are central.
inline constexpr float kNearEta = 3.2f, kFarEta = 2.1f;
/// What an inner and an outer pair of a displaced iteration cost together, in pairs.
inline constexpr float kDisplacedTripletCost = 0.1f;
/// Middle hits that share one band of partners.
inline constexpr float kHitsPerSlab = 170;
/// And the hits that the band's width may add to a window.
inline constexpr float kSlabWindowHits = 8;

// Tolerances.

/// GeV. Scattering as of this mass keeps slow kaons and protons within the gates.
inline constexpr float kScatterMass = 0.3f;
/// g/cm2 of a tracker's mix of silicon, carbon and copper.
inline constexpr float kGramsPerX0 = 30;
/// The share of its momentum that one layer can take from a track.
inline constexpr float kMaxLoss = 0.1f;
/// The share by which the curvature may differ between layers: for the field, and where chance hits
/// are few for an electron's soft photons too.
inline constexpr float kCurvatureNoise = 0.008f, kSparseCurvatureNoise = 0.02f;
/// A curvature that grows by this many sigmas may be an electron's.
inline constexpr float kRadiatedSigmas = 1.5f;
/// The share by which the curvature may differ between the way in and the way out.
inline constexpr float kTurnaroundDoubt = 0.02f;
/// rad. A kink or a long arc changes the apparent slope by this.
inline constexpr float kSlopeDoubt = 0.1f;
/// chi2 of a triplet, of a further hit, and of a second hit on an overlapping sensor.
inline constexpr float kSeedGate = 9, kSoftSeedGate = 5.5f, kGate = 15, kOverlapGate = 16;
/// See `chance`: above this a hit tells nothing.
inline constexpr float kMaxChance = 0.7f;
/// A track this many sigmas past a limit on pT, d0 or z0 is dropped.
inline constexpr float kLimitSigmas = 3;
/// Without the beam, any soft forward track might be stiff. A displaced one gets less benefit of
/// the doubt.
inline constexpr float kDisplacedLimitSigmas = 0.75f;
/// A track this far outside a layer may still leave a hit, and one this far inside should.
inline constexpr float kNearSigmas = 3, kInsideSigmas = 1.5f;
/// Of the resolutions, around the window of a partner.
inline constexpr float kPartnerSigmas = 3;
/// Two seeds this close in direction are one track's.
inline constexpr float kDuplicateSigmas = 4;
/// mm. Their middle hits may lie this far apart along it.
inline constexpr float kDuplicateDepth = 4;
/// Seeds to look back for a duplicate.
inline constexpr std::size_t kDuplicatesWithin = 3;
/// rad, and mm. The error of a direction taken from two hits, and what scattering adds to it.
inline constexpr float kChordAngle = 2e-3f, kChordAnglePerCurvature = 6;
/// mm. Two hits that are closer in depth lie on one sensor.
inline constexpr float kSensorSpacingMm = 0.3f;
/// A stereo point's errors lean with its strips, and depend on how it was made.
inline constexpr float kStereoSlack = 1.4f;
/// mm. What is left of a displaced track's slide once it is undone, across and along the strips.
inline constexpr float kSlideBlurU = 0.3f, kSlideBlurV = 1.5f;
/// The share of the longest slide that a window allows for: few lie at its edge and slide outward.
inline constexpr float kSlideReach = 0.3f;
/// mm. No stereo point slides further.
inline constexpr float kMaxSlideMm = 300;

// Scores: logs of the odds that hits are a track's and not there by chance.

/// Degrees of freedom of the residuals' Student's t.
inline constexpr float kTail = 8;
/// Some hits lie near a track for a reason, however few its layer has.
inline constexpr float kLeastHits = 30;
/// Of a layer's hits, the share that counts as evenly spread.
inline constexpr float kEvenShare = 0.05f;
/// Sensors miss about one crossing in fifty, and stereo pairs more.
inline constexpr float kHoleScore = -4, kStereoHoleScore = -0.6f;
/// The least of a stereo point, as many are ghosts.
inline constexpr float kStereoScore = 1;
/// A wrong hit also misleads, so a hit must beat a hole by this much.
inline constexpr float kCautionScore = 1;
/// More for one before a displaced track's first, which would spoil its vertex.
inline constexpr float kEarlierStartCaution = 0.5f;
/// A hadron may interact and stop.
inline constexpr float kStopScore = -3;
/// Few tracks that point at the beam start late, and most others do.
inline constexpr float kLateStartScore = -7, kDisplacedStartScore = -0.8f;
/// Holes in a row, after which a track has ended.
inline constexpr int kMaxMissed = 2;
/// mm.
inline constexpr float kBeamWidth = 0.03f;
/// mm. Heavy flavour iterations about this far from the beam, and a track may be further if its d0
/// is this many sigmas.
inline constexpr float kTypicalD0 = 0.15f, kOffBeamSigmas = 2;
/// Some prompt tracks come from heavy flavour.
inline constexpr float kOffBeamScore = -2.2f;
/// Displaced tracks are flat in the logarithms of curvature and d0, down to these shares of the
/// limits.
inline constexpr float kStiffShare = 0.05f, kDisplacedD0Knee = 0.2f;
/// And this share of the limit on z0 is their spread in it.
inline constexpr float kDisplacedZ0Width = 0.45f;
/// Not worth growing further.
inline constexpr float kDropScore = -2.4f, kSoftDropScore = -3.1f, kDisplacedDropScore = -4.4f;
/// Not worth judging.
inline constexpr float kLeastCandidateScore = -1, kLeastSoftScore = 1.8f;
/// Likewise a prompt one that stops early or starts late, as most chance ones do.
inline constexpr float kLeastPartialScore = 3;
/// A whole track with this score accepted its hits at once.
inline constexpr float kSureScore = 12;
/// It may have had this many close calls, unless it is as stiff as a jet's core: 1/mm.
inline constexpr float kSureCloseCalls = 1.2f, kJetCurvature = 1.2e-4f;
/// One with a kink or a missing end needs this score.
inline constexpr float kSureFlawedScore = 18;
/// A candidate that keeps this many hits may lose up to this share of them to better ones.
inline constexpr float kLeastOwnHits = 5, kMaxSharedShare = 0.5f;
/// mm. Unless its z0 is less sure than this: then it has yet to find its pixels.
inline constexpr float kSureZ0Error = 10;
/// At the end of an iteration these odds are enough, wherever the collisions were.
inline constexpr float kLikelyOdds = 5;
/// A second hit on an overlapping sensor.
inline constexpr float kOverlapScore = 1;
/// mm. A track whose z0 is less sure does not mark a collision.
inline constexpr float kUsefulZ0Error = 2;
/// mm. What those tracks spread by, and the scale on which the beam region is smooth.
inline constexpr float kVertexWidth = 0.15f, kBeamProfileWidth = 15;
/// The greatest share and the least number of tracks from collisions that the others do not mark.
inline constexpr float kMostUnseen = 0.25f, kUnseenTracks = 5;
/// They are so many times those that have no other within that many mm.
inline constexpr float kUnseenPerLone = 4, kLoneDistance = 0.25f;
/// So many tracks show where the beam region ends.
inline constexpr int kTracksThatSpanTheBeam = 500;
/// The share of them that stray beyond either end, for stiff and for soft iterations.
inline constexpr float kStrayShare = 0.003f, kSoftStrayShare = 0.001f;
/// mm. The margin beyond the rest, which shrinks as they spread.
inline constexpr float kMostRegionMargin = 25, kLeastRegionMargin = 3, kMarginPerLength = 0.1f;
/// A curvature whose error is this share of its limit is hardly measured.
inline constexpr float kRoughCurvature = 0.8f;
/// A hit with this score is hardly ever there by chance.
inline constexpr float kFirmHitScore = 4;

/// The hits at a track's ends stay if they score this much on average: at a prompt and a displaced
/// one's start, and at the end. One hit counts for no more than the last.
inline constexpr float kLeastFirstScore = 0.3f, kLeastDisplacedFirstScore = 1,
                       kLeastLastScore = 1.5f, kMostHitCredit = 5;

/// A soft track's own hits score little.
inline constexpr float kLeastSoftLastScore = 0.6f;

// Forks.

/// A branch follows the second nearest hit too if its score is within this.
inline constexpr float kBranchScore = 1.3f;
/// It does so from this score on, and until it has had this many close calls.
inline constexpr float kLeastBranchingScore = 3, kLeastRivalScore = 2, kMaxCloseCalls = 2;
/// A branch of this score whose next hit scores less than that may have kinked.
inline constexpr float kLeastKinkingScore = 5.5f, kSuspectScore = 0;
inline constexpr int kMaxKinks = 3;
/// By how many times the iteration's limit an electron's curvature may jump, and the most chance
/// hits that the search for it may meet.
inline constexpr float kRadiationJump = 3, kMaxRadiationChance = 0.05f;
/// GeV across the track, and rad: elastic scattering on a light nucleus.
inline constexpr float kKinkGeV = 0.06f, kMaxKinkAngle = 0.15f;
/// chi2 against that, of the widest kink and of the least that the gates would not hold.
inline constexpr float kKinkGate = 6, kLeastKinkChi2 = 0.05f;
inline constexpr float kMaxKinkChance = 100;
/// About one crossing in sixty kinks.
inline constexpr float kKinkScore = -5;
/// How far a kinked branch may fall behind the one that stopped there, until its next hits.
inline constexpr float kKinkCredit = 5;
/// A kink that changes the curvature by less than this share gains that score.
inline constexpr float kElasticChange = 0.15f, kElasticScore = 4;
/// The shares by which direction and curvature are unsure after a kink.
inline constexpr float kKinkPlaceDoubt = 0.3f, kKinkCurvatureDoubt = 0.12f;

// Misalignment that was not stated.

/// chi2 per degree of freedom of a track that fits badly, against the finder's wide tolerances.
inline constexpr float kPoorChi2 = 1.6f;
/// The share of such tracks, or kinked ones, from which it is suspected.
inline constexpr float kSuspectMisfit = 0.4f;
/// A sparse event costs little to search again.
inline constexpr float kSparseSuspectMisfit = 0.2f;
/// mm. The spreads that are tried, each twice the last.
inline constexpr float kLeastSpread = 0.06f, kMostSpread = 0.25f;
/// The fit allows for a spread only if so many tracks show it.
inline constexpr std::size_t kTracksThatShowSpread = 10;
/// By this much a wider spread must raise the log of the event's odds.
inline constexpr float kSpreadOdds = 3;
/// Or put so many times the hits on tracks, and lower it by no more than that share.
inline constexpr float kFullerHits = 1.02f, kFullerLoss = 0.05f;

// Loopers.

/// The share by which two turns' radii may differ, and more for each radiation length.
inline constexpr float kTurnRadiusSlack = 0.04f, kTurnLossPerX0 = 1;
/// Two tracks are taken for one looper's only if unrelated ones would match this rarely.
inline constexpr float kMaxTurnChance = 0.05f;

// Duplicates: tracks of another's spare hits.

/// The most layers of one; the share by which its slope may differ; mm that its hits may be off.
inline constexpr float kMostDuplicateLayers = 6, kDuplicateSlope = 0.02f, kDuplicateMm = 0.25f;

// Caps on the work, which only a dense jet reaches.

/// The best ones; dropping the rest is not counted.
inline constexpr int kSeedsPerHit = 40, kSoftSeedsPerHit = 6;
inline constexpr int kMaxPartners = 4096, kMaxAgreements = 8192;
inline constexpr int kMaxWindowHits = 16384, kMaxCaught = 1024;

}  // namespace unhelix::tuning

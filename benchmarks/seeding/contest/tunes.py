"""The peers' settings, chosen on events of seeds 1000 to 1999. The benchmarks report on others."""

# ruff: noqa: C408

import math
from typing import NamedTuple

import acts

MIN_PT = 0.9  # GeV


class GbtsTune(NamedTuple):
    min_pt: float = MIN_PT
    max_z0: float = 175  #: half length of the collision region, mm
    least_step: float = 10  #: in radius from one point to the next, mm
    reach: float = math.inf  #: discs beyond this |z| get no links, mm


ODD_GBTS = GbtsTune(reach=1200)
GENERIC_GBTS = GbtsTune(max_z0=200, least_step=2)


def _middle_ranges(barrel: tuple[float, float]) -> list[tuple[float, float]]:
    return [(0, 0), (40, 160), *[barrel] * 4, (40, 160), (0, 0)]


CONFIRMATION = acts.SeedConfirmationRangeConfig(
    zMinSeedConf=-550,
    zMaxSeedConf=550,
    rMaxSeedConf=20,
    nTopForLargeR=1,
    nTopForSmallR=1,
    seedConfMinBottomRadius=0,
    seedConfMaxZOrigin=200,
    minImpactSeedConf=1,
)
# fmt: off
PROMPT_TRIPLETS = dict(
    impactMax=2, interactionPointCut=True, cotThetaMax=10.5, radLengthPerSeed=0.05,
    rMax=200, zMin=-1600, zMax=1600, deltaRMin=1, deltaRMax=100, numPhiNeighbors=1,
    phiBinDeflectionCoverage=3, collisionRegionMin=-200, collisionRegionMax=200,
    zBinEdges=[-1600, -1000, -550, -250, 0, 250, 550, 1000, 1600],
    seedConfirmation=True, zOriginWeightFactor=0,
    centralSeedConfirmationRange=CONFIRMATION, forwardSeedConfirmationRange=CONFIRMATION,
)
GENERIC_TRIPLETS = PROMPT_TRIPLETS | dict(
    rRangeMiddleSP=_middle_ranges((60, 80)), deltaRMinTop=5, deltaRMaxTop=55,
    deltaRMinBottom=20, deltaRMaxBottom=70, deltaZMin=-900, deltaZMax=900,
    sigmaScattering=5, maxSeedsPerSpM=2,
    zBinNeighborsTop=[(0, 0), (-1, 0), (-2, 0), (-2, 1), (-1, 2), (0, 2), (0, 1), (0, 0)],
    zBinNeighborsBottom=[(0, 3), (0, 2), (0, 2), (0, 1), (-1, 0), (-2, 0), (-2, 0), (-3, 0)],
)
#: Tuned on Geant4: the quickest that keeps GBTS's efficiency, and the most efficient.
#: Both use the time of the pixel hits, which neither GBTS nor we do.
QUICK_TRIPLETS = PROMPT_TRIPLETS | dict(
    useTimeDoubletCut=True, doubletTimeCutNSigma=3, useTimeTripletCut=True, tripletTimeChi2Max=10,
    collisionRegionMin=-175, collisionRegionMax=175, rRangeMiddleSP=_middle_ranges((60, 125)),
    deltaRMinTop=10, deltaRMaxTop=60, deltaRMinBottom=5, deltaRMaxBottom=70,
    deltaZMin=-400, deltaZMax=400, sigmaScattering=3, maxSeedsPerSpM=2,
    zBinNeighborsTop=[(0, 0), (-1, 0), (-1, 0), (-2, 1), (-1, 2), (0, 1), (0, 1), (0, 0)],
    zBinNeighborsBottom=[(0, 1), (0, 2), (0, 2), (0, 1), (-1, 0), (-2, 0), (-2, 0), (-1, 0)],
)
EFFICIENT_TRIPLETS = QUICK_TRIPLETS | dict(
    doubletTimeCutNSigma=4, tripletTimeChi2Max=12, impactMax=4, sigmaScattering=4, deltaRMax=115,
    deltaRMaxTop=85, deltaRMaxBottom=100, deltaZMin=-600, deltaZMax=600, seedConfirmation=False,
    maxSeedsPerSpM=5,
)
#: The second pass, on strips. More seeds for each middle point cost the seeder no time.
QUICK_DISPLACED = dict(
    impactMax=240, collisionRegionMin=-330, collisionRegionMax=330, cotThetaMax=4, rMax=1100,
    rMinMiddle=450, rMaxMiddle=850, deltaRMin=80, deltaRMax=200, sigmaScattering=1.5,
    radLengthPerSeed=0.03, maxSeedsPerSpM=20,
)
EFFICIENT_DISPLACED = QUICK_DISPLACED | dict(rMinMiddle=330, impactMax=300)
#: FATRAS leaves few enough hits for longer steps between them.
FATRAS_DISPLACED = EFFICIENT_DISPLACED | dict(
    deltaRMax=270, collisionRegionMin=-400, collisionRegionMax=400, cotThetaMax=4.5
)
# fmt: on

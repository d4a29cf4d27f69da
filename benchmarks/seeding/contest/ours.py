"""Our own entrants."""

from typing import Any

import acts

from benchmarks.seeding.contest.peers import add_pixel_points
from benchmarks.seeding.contest.race import Entrant
from benchmarks.seeding.contest.samples import Tracker
from benchmarks.seeding.contest.tunes import MIN_PT
from unhelix.acts import addHelixSeeding, addHelixTracking, addTrackFinding


def helix(
    name: str = "helix",
    *,
    ckf: bool = False,
    pixels: float | None = None,
    triplets: bool = False,
    min_pt: float = MIN_PT,
    displaced: bool = False,
    **settings: Any,
) -> Entrant:
    """`addHelixSeeding` on its own choice of space points, or on the `pixels` within that |z|.

    With `triplets` it is scored as the peers are, on the seeds that it hands to the CKF.
    """

    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        common = {"minPt": min_pt, "displaced": displaced, "prefix": prefix}
        points = add_pixel_points(s, tracker, prefix, reach=pixels) if pixels else None
        addHelixSeeding(
            s, tracker.geometry, tracker.field, spacePoints=points, **common, **settings
        )
        if ckf:
            addTrackFinding(s, tracker.geometry, tracker.field, **common)

    return Entrant(name, add, "seeds" if triplets else "helix_candidates", ckf)


def fast(
    name: str = "helix, fast tracking",
    *,
    min_pt: float = MIN_PT,
    species: str = "pion",
    displaced: bool = False,
    container: bool = False,
) -> Entrant:
    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        addHelixTracking(
            s,
            tracker.geometry,
            tracker.field,
            minPt=min_pt,
            displaced=displaced,
            particleHypothesis=getattr(acts.ParticleHypothesis, species),
            outputTracks=f"{prefix}tracks" if container else None,
            prefix=prefix,
        )

    return Entrant(name, add, "helix_tracks")

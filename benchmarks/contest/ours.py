"""Our own entrants."""

from typing import Any

import acts

from contest.peers import MIN_PT, add_pixel_points
from contest.race import Entrant, Tracker
from unhelix.acts import addHelixSeeding, addHelixTracking, addTrackFinding


def helix(
    name: str = "helix",
    *,
    ckf: bool = False,
    stock: bool = False,
    min_pt: float = MIN_PT,
    displaced: bool = False,
    **settings: Any,
) -> Entrant:
    """`addHelixSeeding` on its own choice of space points, or on ACTS's `stock` pixel selection."""

    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        common = {"minPt": min_pt, "displaced": displaced, "prefix": prefix}
        points = add_pixel_points(s, tracker, prefix, stock=True) if stock else None
        addHelixSeeding(
            s, tracker.geometry, tracker.field, spacePoints=points, **common, **settings
        )
        if ckf:
            addTrackFinding(s, tracker.geometry, tracker.field, **common)

    return Entrant(name, add, "helix_candidates", ckf)


def fast(
    name: str = "helix, fast tracking",
    *,
    min_pt: float = MIN_PT,
    species: str = "pion",
    displaced: bool = False,
) -> Entrant:
    def add(s: Any, tracker: Tracker, prefix: str) -> None:
        addHelixTracking(
            s,
            tracker.geometry,
            tracker.field,
            minPt=min_pt,
            displaced=displaced,
            particleHypothesis=getattr(acts.ParticleHypothesis, species),
            prefix=prefix,
        )

    return Entrant(name, add, "helix_tracks")

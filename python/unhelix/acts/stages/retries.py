"""Further seeds for a CKF that skips the seeds of the tracks that it has already found.

The CKF gives up on a track where it is kinked, or where an electron radiates. A second seed on the
candidate's outer half starts beyond most kinks, and costs almost nothing where it is not needed.
"""

from collections.abc import Callable
from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.stages.handles import FunctionStage, readHandle, writeHandle
from unhelix.acts.stages.spacepoints import coordinates
from unhelix.acts.tables import readCandidates
from unhelix.acts.wheel import MOST_SEED_POINTS, seedFiller
from unhelix.seeding.candidates import Candidates

Indices = NDArray[np.int32]

#: The middle point of an outer seed is at least this share of the seed's length from its ends.
LEAST_SPACING = 0.15
#: Trying a track as an electron takes ten times as long, so it needs these hits and this pT in GeV.
ELECTRON_HITS, ELECTRON_PT = 7, 0.5
_ELECTRON = 1.0  # the quality that marks such a seed


def wholeSeeds(tracks: Candidates) -> tuple[Indices, Indices]:
    """Offsets and points: each candidate's three, and then its other hits, for the CKF to keep."""
    lengths = np.diff(tracks.offsets)
    row = np.repeat(np.arange(len(tracks)), lengths)
    is_seed = tracks.hits[:, None] == tracks.seeds[row]
    order = np.argsort(4 * row + np.where(is_seed.any(1), is_seed.argmax(1), 3), kind="stable")
    fits = np.arange(len(row)) - tracks.offsets[row] < MOST_SEED_POINTS
    offsets = np.append(0, np.minimum(lengths, MOST_SEED_POINTS).cumsum())
    return offsets.astype(np.int32), tracks.hits[order[fits]]


def outerSeeds(tracks: Candidates, x: Any, y: Any, z: Any) -> Indices:
    """(n, 3): the last two points of a candidate's seed, and the hit most nearly between them."""
    if not len(tracks):
        return tracks.seeds
    row = np.repeat(np.arange(len(tracks)), np.diff(tracks.offsets))
    hit, start, end = (
        np.column_stack([x[each], y[each], z[each]])
        for each in (tracks.hits, *tracks.seeds[row, 1:].T)
    )
    along = ((hit - start) * (end - start)).sum(1) / np.maximum(((end - start) ** 2).sum(1), 1e-6)
    off_centre = np.abs(along - 0.5)
    best = np.lexsort((off_centre, row))[tracks.offsets[:-1]]
    seeds = np.column_stack([tracks.seeds[:, 1], tracks.hits[best], tracks.seeds[:, 2]])
    return seeds[off_centre[best] < 0.5 - LEAST_SPACING]


def addRetries(
    s: Any,
    spacePoints: str,
    estimation: Callable[[str, str], Any],
    *,
    hypothesis: Any,
    electrons: bool,
    prefix: str,
    level: Any,
) -> None:
    """Put whole seeds, and more of them, under the keys that the CKF reads.

    Args:
        estimation: makes ACTS's parameter estimation, for a key of seeds and a prefix of its own.
        electrons: last, try as electrons the candidates that are still not found.
    """
    own, fill = f"{prefix}retry_", seedFiller()

    def write(context: Any) -> None:
        points, tracks = read(context.eventStore), readCandidates(table(context.eventStore))
        seeds, outer = acts.SeedContainer(), outerSeeds(tracks, *coordinates(points))
        seeds.assignSpacePointContainer(points)
        fill(seeds, *wholeSeeds(tracks))
        fill(seeds, None, outer)
        if electrons:
            likely = (np.diff(tracks.offsets) >= ELECTRON_HITS) & (tracks.pt > ELECTRON_PT)
            for triplet in tracks.seeds[likely].tolist():
                seed = seeds.createSeed()
                seed.assignSpacePointIndices(triplet)
                seed.quality = _ELECTRON
        output(context, seeds)

    stage = FunctionStage("further seeds", write)
    read = readHandle(stage, acts.SpacePointContainer, spacePoints)
    table = readHandle(stage, acts.arrow.ArrowTable, f"{prefix}helix_candidates")
    output = writeHandle(stage, acts.SeedContainer, f"{own}seeds")
    s.addAlgorithm(stage)
    s.addAlgorithm(estimation(f"{own}seeds", own))
    parameters = f"{own}estimatedparameters"
    if electrons:
        parameters = _addElectronHypothesis(s, own, hypothesis, level)
    s.addWhiteboardAlias(f"{prefix}estimatedseeds", f"{own}estimatedseeds")
    s.addWhiteboardAlias(f"{prefix}estimatedparameters", parameters)


def _addElectronHypothesis(s: Any, prefix: str, hypothesis: Any, level: Any) -> str:
    """Python can reach the hypothesis of track parameters only by way of a track container."""
    ex = acts.examples
    keys = [f"{prefix}{name}" for name in ("starts", "marked_starts", "marked_parameters")]

    def mark(context: Any) -> None:
        marked = ex.TrackContainer(starts(context.eventStore))
        for track, seed in zip(marked, seeds(context.eventStore), strict=True):
            is_electron = seed.quality == _ELECTRON
            track.particleHypothesis = (
                acts.ParticleHypothesis.electron if is_electron else hypothesis
            )
        output(context, marked.makeConst())

    stage = FunctionStage("further seeds", mark)
    seeds = readHandle(stage, acts.SeedContainer, f"{prefix}estimatedseeds")
    starts = readHandle(stage, ex.ConstTrackContainer, keys[0])
    output = writeHandle(stage, ex.ConstTrackContainer, keys[1])
    s.addAlgorithm(
        ex.SeedsToTracks(
            level=level,
            inputSeeds=f"{prefix}estimatedseeds",
            inputTrackParameters=f"{prefix}estimatedparameters",
            outputTracks=keys[0],
        )
    )
    s.addAlgorithm(stage)
    s.addAlgorithm(
        ex.TracksToParameters(level=level, inputTracks=keys[1], outputTrackParameters=keys[2])
    )
    return keys[2]

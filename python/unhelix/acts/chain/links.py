"""The measurements of all space points, stereo pairs included, read in bulk.

Asking a stereo point for its strips takes five microseconds. So the points are dealt out to a few
long seeds, whose measurements ACTS lists in C++.
"""

from itertools import chain
from typing import Any

import acts
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.stages.handles import FunctionStage, readHandle, writeHandle
from unhelix.acts.stages.spacepoints import stereoRows
from unhelix.acts.wheel import MOST_SEED_POINTS


class LinkReader:
    """Gives the `measurementIndices` of `spacePoints` to a `stage` about to be added to `s`."""

    def __init__(self, stage: Any, s: Any, spacePoints: str) -> None:
        def deal(context: Any) -> None:
            seeds, container = acts.SeedContainer(), points(context.eventStore)
            seeds.assignSpacePointContainer(container)
            rows = list(range(len(container)))
            for first in rows[::MOST_SEED_POINTS]:
                seeds.createSeed().assignSpacePointIndices(rows[first : first + MOST_SEED_POINTS])
            output(context, seeds)

        keys = {"inputSeeds": f"{spacePoints}_dealt", "outputProtoTracks": f"{spacePoints}_links"}
        dealer = FunctionStage("deal out space points", deal)
        points = readHandle(dealer, acts.SpacePointContainer, spacePoints)
        output = writeHandle(dealer, acts.SeedContainer, keys["inputSeeds"])
        s.addAlgorithm(dealer)
        s.addAlgorithm(acts.examples.SeedsToProtoTracks(level=s.config.logLevel, **keys))
        self._lists = readHandle(
            stage, acts.examples.ProtoTrackContainer, keys["outputProtoTracks"]
        )

    def __call__(self, store: Any, points: Any) -> NDArray[np.int64]:
        listed = np.fromiter(chain.from_iterable(self._lists(store)), np.int64)
        links, pairs = np.full((len(points), 2), -1), stereoRows(points)
        start, stop = pairs.start, pairs.start + 2 * len(pairs)
        links[:start, 0], links[pairs.stop :, 0] = listed[:start], listed[stop:]
        links[start : pairs.stop] = listed[start:stop].reshape(-1, 2)
        return links

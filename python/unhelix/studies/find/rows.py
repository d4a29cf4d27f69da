"""The rows that `unhelix find` stores of a bunch of events, beside the tracks' own columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.io.event_list import TREE
from unhelix.studies.find.bunch import Bunch

Arrays = dict[str, NDArray[Any]]


def event_rows(bunch: Bunch) -> Arrays:
    """A row for each event, whether or not it has a track."""
    counts = {name: getattr(bunch, name).astype(np.int32) for name in ("n_hits", "n_tracks")}
    return {f"{TREE}.{k}": v for k, v in {"event_id": bunch.event_ids, **counts}.items()}


def submission_rows(bunch: Bunch, track_id: NDArray[np.int32]) -> Arrays:
    """A row for each hit, with track 0 for those on none. Those left out end their event."""
    left_out = np.array([len(event.left_out) for event in bunch.events])
    ends = np.repeat(np.cumsum(bunch.n_hits), left_out)
    return {
        "event_id": np.repeat(bunch.event_ids, bunch.n_hits + left_out),
        "hit_id": np.insert(bunch.hits("hit_id"), ends, bunch.hits("left_out")),
        "track_id": np.insert(np.append(track_id, np.int32(0))[bunch.track_of_hits], ends, 0),
    }

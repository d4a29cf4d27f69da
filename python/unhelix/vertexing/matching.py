"""Which vertex is which true collision or decay."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.vertexing.vertices import Vertices

Rows = NDArray[np.int64]

#: A collision is found if a vertex lies this close to it along the beam, in mm.
MATCH_DISTANCE = 0.2
#: Without a known parent, a particle that is born within this many mm of the beam, or of its
#: collision if that is known, counts as prompt.
LEAST_DECAY_RADIUS, LEAST_FLIGHT = 1.0, 0.1
#: Particles of one parent that are born within this many mm of each other are of one decay.
SAME_PLACE = 0.01


def match_collisions(z: ArrayLike, true_z: ArrayLike, within: float = MATCH_DISTANCE) -> Rows:
    """For each vertex, its row of `true_z` or -1. Closest pairs go first; none is used twice."""
    distance = np.abs(np.subtract.outer(np.asarray(z), np.asarray(true_z)))
    pairs = np.argwhere(distance < within)
    matched, taken = np.full(len(distance), -1), set()
    for vertex, true in pairs[np.argsort(distance[tuple(pairs.T)], kind="stable")].tolist():
        if matched[vertex] < 0 and true not in taken:
            matched[vertex] = true
            taken.add(true)
    return matched


def birthplaces(particles: Mapping[str, NDArray[Any]]) -> Rows:
    """For each particle, the first that comes from the same decay; -1 if it is prompt.

    The daughters of a decay share a number in the column `ancestor`, which spans a whole cascade,
    or else in `parent`. Those without one are grouped by their place and by any `parent_id`, since
    a full simulation gives one parent to what a particle makes all along its way.
    """
    places = np.column_stack([particles[name] for name in ("vx", "vy", "vz")]).astype(float)
    born = np.full(len(places), -1)
    family = np.asarray(particles.get("ancestor", particles.get("parent", born)))
    known = np.flatnonzero(family >= 0)
    _, first, which = np.unique(family[known], return_index=True, return_inverse=True)
    born[known] = known[first[which]]

    away = np.hypot(places[:, 0], places[:, 1]) > LEAST_DECAY_RADIUS
    if "collision_z" in particles:
        origins = np.column_stack([particles[f"collision_{axis}"] for axis in "xyz"])
        away |= np.linalg.norm(places - origins, axis=1) > LEAST_FLIGHT
    rows = np.flatnonzero(away & (born < 0))
    if not len(rows):
        return born
    parent = np.nan_to_num(particles.get("parent_id", np.zeros(len(places), int)))
    rows = rows[np.lexsort((places[rows, 0], parent[rows]))]
    # Rows that are neighbours in x may be far apart, so each round splits along one more axis.
    group = np.cumsum(np.append(False, parent[rows][1:] != parent[rows][:-1]))
    for axis in range(3):
        order = np.lexsort((places[rows, axis], group))
        rows, group = rows[order], group[order]
        starts = np.append(True, (np.diff(group) > 0) | (np.diff(places[rows, axis]) > SAME_PLACE))
        group = np.cumsum(starts) - 1
    born[rows] = np.minimum.reduceat(rows, np.flatnonzero(starts))[group]
    return born


def match_decays(decays: Vertices, track_particle: ArrayLike, born: Rows) -> Rows:
    """For each decay, the birthplace of most of its tracks' particles, or -1 if there is none.

    Args:
        track_particle: For each track of the event, its particle's row or -1.
        born: The particles' `birthplaces`.
    """
    particle, span = np.asarray(track_particle)[decays["tracks"]], len(born) + 1
    # Two tracks of one particle count once.
    vertex, particle = np.divmod(np.unique(decays.rows * span + particle + 1), span)
    keys, counts = np.unique(vertex * span + np.append(-1, born)[particle] + 1, return_counts=True)
    vertex, place = keys // span, keys % span - 1
    most = (place >= 0) & (2 * counts > decays["n_tracks"][vertex])
    matched = np.full(len(decays), -1)
    matched[vertex[most]] = place[most]
    return matched

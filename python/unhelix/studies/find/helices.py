"""The helix through three true hits of each particle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import through_points

Floats = NDArray[np.float64]


class Helices(NamedTuple):
    """One row for each particle. With under three hits, the values mean nothing."""

    curvature: Floats  #: 1/mm, positive anticlockwise
    eta: Floats
    phi: Floats  #: at the closest approach to the origin
    d0: Floats  #: unsigned, mm
    chord: Floats  #: from the first hit to the last in the bending plane, mm
    middle: NDArray[np.intp]  #: the middle hit
    n_hits: NDArray[np.intp]


def helices(x: Floats, y: Floats, z: Floats, particle: NDArray[np.intp], count: int) -> Helices:
    """Through the innermost, middle and outermost hit of each of `count` particles.

    `particle` gives each hit's, or -1.
    """
    hits = np.flatnonzero(particle >= 0)
    hits = hits[np.lexsort([np.hypot(x[hits], y[hits]), particle[hits]])]
    counts = np.bincount(particle[hits], minlength=count)
    end = counts.cumsum()
    three = hits[np.array([end - counts, end - 1 - counts // 2, end - 1])]
    found = through_points(*(each[three].astype(float) for each in (x, y, z)))
    return Helices(**found | {"d0": abs(found["d0"])}, middle=three[1], n_hits=counts)

"""Turning each layer about z by its own angle, which leaves an event no true track.

The hits stay as dense and as clumped as they were. So whatever is then found tells how many tracks
chance makes, and that needs no truth.
"""

import numpy as np
from numpy.typing import NDArray

from unhelix.seeding.points import Coordinate

#: Each layer is turned this share of a turn further than the last. No multiple of the golden ratio
#: comes close to a whole number soon, so no two neighbours stay in line.
STEP = (5**0.5 - 1) / 2
#: A gap in azimuth is real if the layer would have had this many hits in it.
REAL_GAP_HITS = 20


def turned(
    x: Coordinate, y: Coordinate, layers: NDArray[np.int32]
) -> tuple[Coordinate, Coordinate]:
    """x and y after the turn. A layer that covers only a part of the azimuth stays within it."""
    new_x, new_y = x.copy(), y.copy()
    order = np.argsort(layers, kind="stable")[np.count_nonzero(layers < 0) :]
    for rows in np.split(order, np.flatnonzero(np.diff(layers[order])) + 1) if len(order) else ():
        r, phi = np.hypot(x[rows], y[rows]), np.arctan2(y[rows], x[rows], dtype=np.float64)
        start, span = _covered(phi)
        phi = start + np.mod(np.mod(phi - start, 2 * np.pi) + layers[rows[0]] * STEP * span, span)
        new_x[rows], new_y[rows] = r * np.cos(phi), r * np.sin(phi)
    return new_x, new_y


def _covered(phi: NDArray[np.float64]) -> tuple[float, float]:
    """Where the range of azimuth that a layer's hits lie in starts, and how wide it is."""
    ring = np.sort(phi)
    gaps = np.diff(ring, prepend=ring[-1] - 2 * np.pi)
    widest = gaps.argmax()
    if len(ring) * gaps[widest] / (2 * np.pi) < REAL_GAP_HITS:
        return 0.0, 2 * np.pi
    return float(ring[widest]), max(float(2 * np.pi - gaps[widest]) * (1 + 1 / len(ring)), 1e-6)

"""The length of a reconstructed track's path through a flat sensor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.helix import curvature_of, in_track_frame, turn_to

#: A track that grazes a sensor more flatly than this has no usable path length.
LEAST_COSINE = 0.05
#: The crossing is sought no further than this from the sensor's centre in one step, in mm.
LONGEST_STEP = 50.0

Floats = NDArray[np.float64]


def path_length(
    tracks: Any, field: float | Floats, centre: Floats, normal: Floats, thickness: Any
) -> Floats:
    """Path in mm of each helix through its sensor; 0 if it only grazes it.

    `tracks` maps pt, eta, phi, d0, z0 and charge to one value a crossing. `field` is along z, in T:
    for each crossing, if it varies, the mean over the disc that reaches from the beam to the hit.
    `centre` and `normal`, of shape (n, 3), give the sensor's plane.
    """
    phi, d0, slope = tracks["phi"], tracks["d0"], np.sinh(tracks["eta"])
    curvature = curvature_of(tracks["pt"], tracks["charge"], field)
    curvature = np.where(np.abs(curvature) < 1e-9, 1e-9, curvature)
    # From here on, in the frame of the perigee: along the track, and to its left.
    ahead, left = in_track_frame(centre[:, 0], centre[:, 1], phi)
    left, z = left - d0, centre[:, 2] - tracks["z0"]
    nx, ny, nz = normal.T
    n_ahead, n_left = in_track_frame(nx, ny, phi)
    plane = ahead * n_ahead + left * n_left + z * nz

    # Newton's method on the angle turned, from the point of the circle nearest to the centre.
    turn = turn_to(ahead, left, curvature)
    for _ in range(3):
        sin, cos = np.sin(turn), np.cos(turn)
        approach = cos * n_ahead + sin * n_left + slope * nz
        gap = plane - (sin * n_ahead + (1 - cos) * n_left + turn * slope * nz) / curvature
        step = gap * approach / np.maximum(approach**2, LEAST_COSINE**2)
        turn += curvature * step.clip(-LONGEST_STEP, LONGEST_STEP)
    cosine = np.abs(approach) / np.sqrt(1 + slope**2)
    return np.where(cosine > LEAST_COSINE, thickness / np.maximum(cosine, LEAST_COSINE), 0.0)

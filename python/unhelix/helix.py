"""The geometry of a helix about the z axis, on numpy arrays.

Lengths are in mm, momenta in GeV and fields in T. A curvature is the angle turned per mm of arc in
the bending plane, and is positive anticlockwise. The perigee is the point nearest to the z axis.
As in ACTS, it lies at d0 * (-sin(phi), cos(phi)).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.species import GEV_PER_TESLA_MM

Floats = NDArray[np.float64]

#: This curvature, in 1/mm, stands in for that of three points exactly in line.
_STRAIGHT = 1e-12


def curvature_of(pt: Any, charge: Any, field: Any) -> Any:
    """The curvature of a track in this field along z."""
    return -charge * field * GEV_PER_TESLA_MM / pt


def pt_of(curvature: Any, field: Any) -> Any:
    """The pT of a unit charge that has this curvature."""
    return GEV_PER_TESLA_MM * abs(field / curvature)


def wrapped(angle: Any) -> Any:
    """The same angle, between -pi and pi."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def in_track_frame(x: Any, y: Any, phi: Any) -> tuple[Any, Any]:
    """A vector's components along a track of azimuth `phi`, and to the left of it."""
    sin, cos = np.sin(phi), np.cos(phi)
    return x * cos + y * sin, y * cos - x * sin


def turn_to(ahead: Any, left: Any, curvature: Any) -> Any:
    """The angle that a track turns until it is nearest to a point, given in its own frame."""
    return np.arctan2(curvature * ahead, 1 - curvature * left)


def angle_from_radius(r: Any, d0: Any, curvature: Any) -> Any:
    """The angle in the bending plane from the radius to a track, as it passes the radius `r`."""
    return np.arcsin((curvature * (r**2 - d0**2) / 2 - d0) / r)


def centre(phi: Any, d0: Any, curvature: Any) -> tuple[Any, Any]:
    """The x and y of a track's axis, from its perigee."""
    left = d0 + 1 / curvature
    return -left * np.sin(phi), left * np.cos(phi)


def to_perigee(
    x: Any, y: Any, z: Any, phi: Any, eta: Any, curvature: Any
) -> tuple[Floats, Floats, Floats]:
    """The d0, z0 and phi at the perigee of tracks that pass (x, y, z) in this direction."""
    ahead, left = in_track_frame(-x, -y, phi)
    turn = turn_to(ahead, left, curvature)
    arc = np.divide(turn, curvature, out=np.array(ahead, dtype=float), where=curvature != 0)
    scale = 1 + np.hypot(curvature * ahead, 1 - curvature * left)
    return (
        (curvature * (x**2 + y**2) - 2 * left) / scale,
        z + arc * np.sinh(eta),
        wrapped(phi + turn),
    )


def perigee(particles: Mapping[str, Any], field: float) -> dict[str, Floats]:
    """The d0, z0 and phi of particles that have pt, eta, phi, charge, vx, vy and vz."""
    pt, eta, phi, charge, x, y, z = (
        np.asarray(particles[name], dtype=float)
        for name in ("pt", "eta", "phi", "charge", "vx", "vy", "vz")
    )
    found = to_perigee(x, y, z, phi, eta, curvature_of(pt, charge, field))
    return dict(zip(("d0", "z0", "phi"), found, strict=True))


def through_points(x: Floats, y: Floats, z: Floats) -> dict[str, Floats]:
    """The helices through three points each, which are given in order as arrays of shape (3, n).

    Returns:
        The `curvature` and `eta`, the `d0` and `phi` at the perigee, and the `chord` from the first
        point to the last in the bending plane. They are NaN if those two points coincide.
    """
    a, b, c = x + 1j * y
    chord = np.where(c != a, abs(c - a), np.nan)
    half_turn = np.angle((c - b) * np.conj(b - a))
    curvature = np.where(half_turn != 0, 2 * np.sin(half_turn) / chord, _STRAIGHT)
    eta = np.arcsinh((z[2] - z[0]) * np.sinc(half_turn / np.pi) / chord)
    d0, _, phi = to_perigee(x[0], y[0], z[0], np.angle(c - a) - half_turn, eta, curvature)
    return {"curvature": curvature, "eta": eta, "phi": phi, "d0": d0, "chord": chord}

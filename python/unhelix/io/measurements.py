"""Each hit's own errors and time, turned from a file's conventions into those of the finder.

The finder's u is the direction of rising azimuth at the hit, and its v runs along z on a cylinder
and outward on a disc. `angle` turns the axes of the hit's errors from v toward u.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.errors import InputError
from unhelix.io.columns import Batch

Floats = NDArray[np.floating[Any]]

#: The keywords by which the finder takes them.
KEYS = ("sigma_u", "sigma_v", "angle", "t", "sigma_t")
#: The error along a single strip of unknown length, in mm. Hardly any is longer than 200 mm.
UNKNOWN_STRIP = 200 / 12**0.5
#: The uncertainty of a strip's direction where that is unknown, in rad: a usual stereo angle.
UNKNOWN_ANGLE = 0.04


def stated(sigma: Floats) -> Floats:
    """NaN in place of the zeros and negative numbers that frameworks write for "no error"."""
    return np.where(sigma > 0, sigma, np.nan)


def on_planes(
    x: Floats, y: Floats, u: Floats, v: Floats, sigma_u: Floats, sigma_v: Floats
) -> Batch:
    """Errors that are given along the axes of flat sensors.

    Args:
        x: of each hit.
        y: likewise.
        u: (n, 3), the unit vector of each sensor's first axis, or NaN if it is unknown.
        v: likewise, its second axis.
        sigma_u: the error along the first.
        sigma_v: and along the second.
    """
    cos, sin = _azimuth(x, y)
    on_disc = np.abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) > 0.5**0.5
    along = np.where(on_disc, v[:, 0] * cos + v[:, 1] * sin, v[:, 2])
    return _upright(sigma_u, sigma_v, np.arctan2(v[:, 1] * cos - v[:, 0] * sin, along))


def from_covariance(x: Floats, y: Floats, covariance: Floats) -> Batch:
    """Errors that are given as the covariance of x, y and z: (n, 6), its lower triangle by rows.

    A sensor's errors lie in its plane, so of z and r, v is the one that has the larger variance.
    """
    cos, sin = _azimuth(x, y)
    xx, xy, yy, xz, yz, zz = covariance.astype(float).T
    uu = xx * sin**2 - 2 * xy * sin * cos + yy * cos**2
    rr = xx + yy - uu
    ur = (yy - xx) * sin * cos + xy * (cos**2 - sin**2)
    vv, uv = np.where(rr > zz, [rr, ur], [zz, yz * cos - xz * sin])
    mean, half = (uu + vv) / 2, np.hypot((vv - uu) / 2, uv)
    least, most = (np.sqrt(stated(each)) for each in (mean - half, mean + half))
    return _upright(least, most, np.where(mean > 0, np.arctan2(2 * uv, vv - uu) / 2, np.nan))


def with_unknown_angles(errors: Batch, strips: NDArray[np.bool_]) -> Batch:
    """Widen the error across those single `strips` whose direction is not known."""
    unknown = strips & np.isnan(errors["angle"])
    if not unknown.any():
        return errors
    u, v = errors["sigma_u"], errors["sigma_v"]
    slack = UNKNOWN_ANGLE * np.fmax(u, v)
    across = np.hypot(np.nan_to_num(np.minimum(u, v)), slack)
    along_u = u > v
    return errors | {
        "sigma_u": np.where(unknown & ~along_u, across, u),
        "sigma_v": np.where(unknown & along_u, across, v),
    }


def times(t: Floats, sigma_t: Floats | None, resolution: float | None) -> Batch:
    """`t` and `sigma_t`, both NaN for a hit that lacks either. `resolution` is the default."""
    sigma_t = np.full(len(t), np.nan) if sigma_t is None else stated(sigma_t)
    if resolution is not None:
        sigma_t = np.where(np.isnan(sigma_t), resolution, sigma_t)
    known = ~(np.isnan(t) | np.isnan(sigma_t))
    return {"t": np.where(known, t, np.nan), "sigma_t": np.where(known, sigma_t, np.nan)}


def checked(measured: Batch, hit_id: NDArray[np.uint64], where: str) -> Batch:
    """The columns in single precision, without those that no hit has a value in."""
    kept = {}
    for key, values in measured.items():
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
        is_error = key.startswith("sigma")
        if (bad := np.isinf(values) | (is_error & (values <= 0))).any():
            raise InputError(
                f"{where}: {key} must be {'positive' if is_error else 'finite'}, or NaN where it "
                f"is not known, but hit {hit_id[bad][0]} has {values[bad][0]:g}"
            )
        if not np.isnan(values).all():
            kept[key] = values
    if "t" in kept and (bad := np.spacing(np.abs(kept["t"])) > kept["sigma_t"] / 4).any():
        raise InputError(
            f"{where}: hit {hit_id[bad][0]} has t = {kept['t'][bad][0]:g} ns, which is too large "
            "for its error: count times from the event's own bunch crossing"
        )
    return kept


def _azimuth(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    r = np.maximum(np.hypot(x, y), 1e-9)
    return x / r, y / r


def _upright(sigma_u: Floats, sigma_v: Floats, angle: Floats) -> Batch:
    """The same error ellipses, with the axes named so that `angle` is within 45 degrees."""
    quarters = np.round(angle / (np.pi / 2))
    swap = np.abs(quarters) == 1
    return {
        "sigma_u": np.where(swap, sigma_v, sigma_u),
        "sigma_v": np.where(swap, sigma_u, sigma_v),
        "angle": angle - quarters * (np.pi / 2),
    }

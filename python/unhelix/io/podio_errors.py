"""The errors and times of one collection of EDM4hep or EDM4eic hits."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from unhelix.io import measurements
from unhelix.io.columns import Batch
from unhelix.io.measurements import UNKNOWN_STRIP, Floats, stated

_MEMBERS = {"du", "dv", "u.a", "u.b", "v.a", "v.b", "type", "positionError.xx", "positionError.yy"}
#: Bits of a hit's `type`, as Marlin sets them: a single strip, and a point made of two strips.
_ONE_DIMENSIONAL, _COMPOSITE = 1 << 29, 1 << 30
#: A hit with an error this large, in mm, is a single strip: the shortest ones are 20 mm long.
_LEAST_STRIP = 20 / 12**0.5


def error_members(has: Collection[str], timed: bool) -> list[str]:
    """Those of a collection's members that `errors_of` needs."""
    wanted = _MEMBERS | ({"time", "timeError"} if timed else set())
    return sorted(m for m in has if m in wanted or (m.startswith("covMatrix") and "du" not in has))


def errors_of(members: Batch, x: Floats, y: Floats, time_resolution: float | None) -> Batch:
    """All the finder's keywords, and which hits are a single `strip` or a `composite` of two."""
    none = np.zeros(len(x), bool)
    found: Batch = dict.fromkeys(measurements.KEYS, np.full(len(x), np.nan))
    kind = members.get("type", none).astype(np.int64)
    found |= {"strip": none, "composite": kind & _COMPOSITE > 0}
    covariance = next((members[key] for key in members if key.startswith("covMatrix")), None)
    if "du" in members and "dv" in members:
        found |= _on_planes(members, x, y, kind & _ONE_DIMENSIONAL > 0)
    elif "positionError.xx" in members and "positionError.yy" in members:
        # EICrecon gives the variances along the sensor's own axes, and not their directions.
        found["sigma_u"] = np.sqrt(stated(members["positionError.xx"]))
        found["sigma_v"] = np.sqrt(stated(members["positionError.yy"]))
    elif covariance is not None and len(covariance) == 6 * len(x):
        found |= measurements.from_covariance(x, y, covariance.reshape(-1, 6))
    if "time" in members:
        found |= measurements.times(members["time"], members.get("timeError"), time_resolution)
    return found


def _on_planes(members: Batch, x: Floats, y: Floats, flagged: NDArray[np.bool_]) -> Batch:
    """Digitisers mark a single strip by a flag, by a zero error, or only by a very large one."""
    du, dv = stated(members["du"]), stated(members["dv"])
    dv = np.where((du > 0) & (np.isnan(dv) | (flagged & (dv < _LEAST_STRIP))), UNKNOWN_STRIP, dv)
    du = np.where((dv > 0) & np.isnan(du), UNKNOWN_STRIP, du)
    u, v = (_direction(members, axis, len(x)) for axis in "uv")
    v[np.abs((u * v).sum(axis=1)) > 0.5] = np.nan  # they were never set
    strips = np.fmax(du, dv) >= _LEAST_STRIP
    errors = measurements.on_planes(x, y, u, v, du, dv)
    return measurements.with_unknown_angles(errors, strips) | {"strip": strips}


def _direction(members: Batch, axis: str, count: int) -> Floats:
    """An axis of each sensor, which is stored as its polar angle and its azimuth."""
    theta, phi = (members.get(f"{axis}.{part}", np.full(count, np.nan)) for part in "ab")
    return np.column_stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )

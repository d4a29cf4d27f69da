"""The hits that a user hands to the seeder, as the kernels take them."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.seeding.settings import MAX_HITS

Coordinate = NDArray[np.float32]
Points = tuple[Coordinate, Coordinate, Coordinate]
_SINGLE = np.dtype(np.float32)


class Measurements(TypedDict, total=False):
    """What a hit may state besides its place: one value for each hit, or one for all.

    NaN stands for the layer's own resolution, or for no time. With an `angle` of 0, u is the
    direction of rising azimuth, and v runs along +z on a cylinder and outward on a disc. A single
    strip is a hit at its centre, whose `sigma_v` is its length over the root of 12.
    """

    sigma_u: ArrayLike | None  #: The error across the strip, in mm.
    sigma_v: ArrayLike | None  #: The error along the strip, in mm.
    angle: ArrayLike | None  #: The angle by which the strip is turned from v toward u, in rad.
    t: ArrayLike | None  #: The time, in ns.
    sigma_t: ArrayLike | None  #: The error of the time, in ns.


class Hits(NamedTuple):
    """One event in single precision, with those of its `Measurements` that were given."""

    x: Coordinate
    y: Coordinate
    z: Coordinate
    own: dict[str, Coordinate]


def coordinates(x: Any, y: Any, z: Any) -> Points:
    """One event's points in single precision."""
    return _single("x", x), _single("y", y), _single("z", z)


def event_hits(x: Any, y: Any, z: Any, own: Mapping[str, Any] | None = None) -> Hits:
    """One event's points and `Measurements`."""
    x, y, z = coordinates(x, y, z)
    columns = {name: _single(name, values) for name, values in _given(own or {}).items()}
    return Hits(x, y, z, {k: v if v.ndim else np.full(x.shape, v) for k, v in columns.items()})


def is_nested(x: Any) -> bool:
    """Whether a coordinate has a list for each of several events."""
    ak = sys.modules.get("awkward")
    return ak is not None and isinstance(x, ak.Array) and x.ndim == 2


def each_event(x: Any, y: Any, z: Any, own: Mapping[str, Any] | None = None) -> Iterator[Hits]:
    """One event after another if `x` has a list for each, or else the one event."""
    if not is_nested(x):
        yield event_hits(x, y, z, own)
        return
    import awkward as ak

    counts = ak.to_numpy(ak.fill_none(ak.num(x), 0))

    def flat(name: str, values: Any) -> Any:
        if np.isscalar(values) and name in Measurements.__annotations__:
            return np.full(counts.sum(), values)
        values = ak.Array(values)
        if values.ndim != 2 or not np.array_equal(ak.fill_none(ak.num(values), 0), counts):
            raise InputError(f"{name} must have the same length as x in every event")
        return ak.to_numpy(ak.flatten(values))

    given = {"x": x, "y": y, "z": z, **_given(own or {})}
    columns = {name: flat(name, values) for name, values in given.items()}
    for end, count in zip(counts.cumsum(), counts, strict=True):
        part = {name: values[end - count : end] for name, values in columns.items()}
        yield event_hits(part.pop("x"), part.pop("y"), part.pop("z"), part)


def _given(own: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := own.keys() - Measurements.__annotations__.keys():
        known = ", ".join(Measurements.__annotations__)
        raise TypeError(f"hits have no column {min(unknown)!r}: use {known}")
    return {name: values for name, values in own.items() if values is not None}


def _single(name: str, values: Any) -> Coordinate:
    if type(values) is not np.ndarray:
        if (ak := sys.modules.get("awkward")) and isinstance(values, ak.Array):
            values = ak.to_numpy(values)
        if "numpy.ma" in sys.modules and np.ma.is_masked(values):  # loading it takes 30 ms
            raise InputError(f"{name} has missing values")
        values = np.asarray(values)
    if values.size > MAX_HITS:
        raise InputError(f"an event may have up to {MAX_HITS} hits, got {values.size}")
    if values.dtype == _SINGLE:
        return values
    if values.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold real numbers, got dtype {values.dtype}")
    with np.errstate(over="ignore"):  # the kernel refuses what becomes infinite
        return values.astype(_SINGLE)

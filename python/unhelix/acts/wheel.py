"""Where the stages go past ACTS's Python bindings. Each way is checked before it is taken."""

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from typing import Any
from weakref import WeakSet

import acts
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix._core import acts_wheel
from unhelix.errors import InputError

#: The release of ACTS whose declarations cpp/bindings/acts_wheel.cpp repeats.
KNOWN_RELEASE = (48, 1)
#: ACTS counts the points of a seed in one byte.
MOST_SEED_POINTS = 255

Indices = NDArray[np.int32]

_withRings = WeakSet[Any]()


def _isKnown() -> bool:
    return tuple(acts.__version__[:2]) == KNOWN_RELEASE


def _fillOneByOne(seeds: Any, offsets: Indices | None, points: Indices) -> None:
    rows: Any = points.tolist()
    if offsets is not None:
        rows = [rows[start:stop] for start, stop in pairwise(offsets.tolist())]
    for row in rows:
        seeds.createSeed().assignSpacePointIndices(row)


@cache
def seedFiller() -> Callable[[Any, Indices | None, Indices], object]:
    """`fill(seeds, offsets, points)`, which adds a seed for each stretch, or else row, of `points`.

    The bindings take seeds one by one, at a microsecond each. With the wheel for Linux, C++ calls
    ACTS's library instead.
    """
    if _isKnown():
        fill = acts_wheel.SeedFiller(acts.ActsPythonBindings.__file__).fill
        seeds = acts.SeedContainer()
        fill(seeds, [0, 1, 3], [7, 8, 9])
        if [list(seed.spacePointIndices) for seed in seeds] == [[7], [8, 9]]:
            return fill
    return _fillOneByOne


def writableColumn(container: Any, name: str) -> NDArray[Any]:
    """A column of a track container that is not on the whiteboard yet, to be filled at once.

    The bindings offer no way to make a covariance matrix, but their columns are views. The
    container must outlive the result.
    """
    view = getattr(container, name)
    size = view.strides[0] * len(view) if len(view) else 0
    memory: Any = (ctypes.c_char * size).from_address(view.ctypes.data)
    return np.ndarray(view.shape, view.dtype, memory, strides=view.strides if size else None)


def checkWritableColumns() -> None:
    """Raise `RuntimeError` unless Python can fill ACTS's tracks, through `writableColumn`."""
    if not hasattr(acts.examples.TrackProxy, "linkForward"):
        raise RuntimeError(f"filling tracks from Python needs ACTS 48, got {acts.__version__}")
    tracks = acts.examples.TrackContainer()
    tracks.makeTrack(), tracks.makeTrack()
    tracks = tracks.makeConst()
    writableColumn(tracks, "covariance")[:] = np.arange(72).reshape(2, 6, 6)
    if tracks[1].covariance[1, 2] != 44:
        raise RuntimeError(f"ACTS {acts.__version__} does not let a track's covariance be set")


def registerRings(trackingGeometry: Any, sensors: Iterable[int], volumes: int) -> None:
    """Let ACTS's fitters work on a Gen3 geometry whose sensor ids have an `extra` field.

    ACTS 48 looks a measured sensor's volume up under the sensor's id less its `sensitive`
    field, forgets to clear `extra`, and aborts. This enters each volume under those ids too.

    Args:
        sensors: their geometry ids, as numbers.
        volumes: how many the geometry has, the world included.
    """
    rings = {int(each) & ~(0xFFFFF << 8) for each in sensors}
    aliases = {ring: ring & ~0xFF for ring in rings}
    if _isKnown() and acts_wheel.alias_volumes(trackingGeometry, volumes, aliases):
        _withRings.add(trackingGeometry)


def _isGen3(trackingGeometry: Any) -> bool:
    portals: list[None] = []

    class Visitor(acts.TrackingGeometryMutableVisitor):
        def visitPortal(self, portal: Any) -> None:
            portals.append(None)

    trackingGeometry.apply(Visitor())
    return bool(portals)


def checkFittable(trackingGeometry: Any) -> None:
    """Raise `InputError` if ACTS's fitters would abort here, as `registerRings` describes."""
    if trackingGeometry in _withRings or acts.__version__[0] < 48:
        return
    ids = trackingGeometry.geoIdSurfaceMap()
    if any(each.sensitive and each.extra for each in ids) and _isGen3(trackingGeometry):
        release = ".".join(map(str, acts.__version__))
        raise InputError(
            f"the fitters of ACTS {release} abort on a Gen3 geometry whose sensor ids have an "
            "`extra` field, and track states, which this stage needs, come from those fitters. "
            "unhelix can work around that only in its own ODD, with the wheel of pyacts 48.1"
        )

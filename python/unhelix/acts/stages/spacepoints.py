"""Space points on a detector's layers, and the way back from them to measurements."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from typing import Any

import acts
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.detectors.model import Detector, Layer

Floats = NDArray[np.float32]

#: How far beyond the ends of their strips two stereo strips may cross, in half lengths. ACTS
#: draws a straight line from the origin through both sides, so a track that meets a module at
#: an angle a to that line is moved along the strip by tan(a) * gap / stereo angle.
STEREO_TOLERANCE = 2.0
#: The `varianceR` of a point that stands for a single strip, which the finder's stage appends.
UNMEASURED = np.inf


def _ids(layers: Iterable[Layer]) -> list[tuple[int, int]]:
    return sorted({(layer.volume, layer.layer) for layer in layers})


def _stereo_selection(trackingGeometry: Any, layers: Collection[tuple[int, int]]) -> list[Any]:
    """ACTS pairs stereo modules ring by ring, and the ring is in the id's `extra` field."""
    ids = trackingGeometry.geoIdSurfaceMap() if layers else ()
    rings = {(i.volume, i.layer, i.extra) for i in ids if i.sensitive}
    return [
        acts.GeometryIdentifier(volume=volume, layer=layer, extra=extra)
        for volume, layer, extra in sorted(rings)
        if (volume, layer) in layers
    ]


def addSpacePoints(
    s: Any,
    trackingGeometry: Any,
    detector: Detector,
    *,
    technologies: Collection[str] = ("pixel", "strip"),
    prefix: str = "",
    logLevel: Any = None,
) -> str:
    """Make one container of the points on all layers of these technologies, and return its key.

    Points of one measurement come first, in the measurements' order; stereo points follow.
    ACTS pairs a strip only with the nearest on the other side. Points that slide up to a strip's
    length beyond its end are kept, and the seeder corrects for the slide.
    """
    layers = [layer for layer in detector.layers if layer.technology in technologies]
    single = _ids(layer for layer in layers if layer.technology != "stereo")
    stereo = _ids(layer for layer in layers if layer.technology == "stereo")
    maker = acts.examples.SpacePointMaker(
        level=acts.examples.defaultLogging(s, logLevel)(),
        inputMeasurements=f"{prefix}measurement_subset",
        outputSpacePoints=f"{prefix}spacepoints",
        trackingGeometry=trackingGeometry,
        geometrySelection=[acts.GeometryIdentifier(volume=v, layer=n) for v, n in single],
        stripGeometrySelection=_stereo_selection(trackingGeometry, stereo),
        stripLengthTolerance=STEREO_TOLERANCE,
    )
    s.addAlgorithm(maker)
    return maker.config.outputSpacePoints


def coordinates(spacePoints: Any) -> tuple[Floats, Floats, Floats]:
    """Views of x, y and z. An empty container has no columns to view."""
    if not len(spacePoints):
        none = np.empty(0, np.float32)
        return none, none, none
    return spacePoints.x, spacePoints.y, spacePoints.z


def hasColumns(spacePoints: Any, *names: str) -> bool:
    """Whether a container has points, and all these of ACTS's `SpacePointColumns`."""
    ask = acts.SpacePointContainer.hasColumns
    ask = getattr(ask, "fget", ask)  # ACTS 48 binds this method as a property
    columns = (getattr(acts.SpacePointColumns, name) for name in names)
    return len(spacePoints) > 0 and all(ask(spacePoints, each) for each in columns)


def linksOf(point: Any) -> list[int]:
    """The indices of a space point's measurements."""
    unpack = acts.examples.IndexSourceLink.fromSourceLink
    return [unpack(link).index() for link in point.sourceLinks]


def risingValues(ask: Callable[[int], int], count: int) -> NDArray[np.int64]:
    """`ask(i)` for each i below `count`, given that these are whole numbers that strictly rise.

    A stretch whose ends are as far apart as their values needs no asking.
    """
    if not count:
        return np.empty(0, np.int64)
    rows = np.unique([0, count - 1])
    known = np.array([ask(row) for row in rows.tolist()], np.int64)
    while (gaps := np.flatnonzero((np.diff(known) != np.diff(rows)) & (np.diff(rows) > 1))).size:
        middle = (rows[gaps] + rows[gaps + 1]) // 2
        found = [ask(row) for row in middle.tolist()]
        rows, known = np.insert(rows, gaps + 1, middle), np.insert(known, gaps + 1, found)
    return np.arange(count) + (known - rows).repeat(np.diff(rows, append=count))


def stereoRows(spacePoints: Any) -> range:
    """The points of two measurements. Those of one come before, and single strips after."""
    end = len(spacePoints)
    if hasColumns(spacePoints, "VarianceR"):
        variances = spacePoints.varianceR
        end = bisect_left(range(end), True, key=lambda row: variances[row] == UNMEASURED)
    return range(bisect_left(range(end), 2, key=lambda row: len(linksOf(spacePoints[row]))), end)


def measurementIndices(spacePoints: Any, *, upTo: int | None = None) -> NDArray[np.int64]:
    """(n, 2): the measurements of each point of a `SpacePointMaker`; the second may be -1.

    Asking a point costs a microsecond or two. Single measurements come in rising order, so few of
    those need asking. With `upTo`, the points after that measurement's, and all long strips,
    are left at -1.
    """
    indices = np.full((len(spacePoints), 2), -1, dtype=np.int64)
    stereo = stereoRows(spacePoints)

    def is_beyond(row: int) -> bool:
        return upTo is not None and linksOf(spacePoints[row])[0] > upTo

    def ask(row: int) -> int:
        return acts.examples.IndexSourceLink.fromSourceLink(
            next(spacePoints[row].sourceLinks)
        ).index()

    if singles := bisect_left(range(stereo.start), True, key=is_beyond):
        indices[:singles, 0] = risingValues(ask, singles)
    if upTo is None:
        pairs = [linksOf(spacePoints[row]) for row in stereo]
        indices[stereo.start : stereo.stop] = np.reshape(pairs, (-1, 2))
        indices[stereo.stop :, 0] = list(map(ask, range(stereo.stop, len(indices))))
    return indices

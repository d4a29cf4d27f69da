"""What the finder needs of the measurements and ACTS's space points lack: errors, and lone strips.

The bindings give measurements only one by one, at two microseconds each, and reading all would take
ten times as long as finding the tracks. So a sample of each layer is read. Where that shows errors
that differ from hit to hit, the hits of the tracks are read too, and the tracks fitted again.
"""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import acts
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix._core import survey
from unhelix.acts.geometry.layers import rectangleOf
from unhelix.acts.stages.spacepoints import (
    UNMEASURED,
    hasColumns,
    linksOf,
    measurementIndices,
    risingValues,
    stereoRows,
)
from unhelix.detectors.model import TYPICAL_RESOLUTION, Layer
from unhelix.errors import InputError

Errors = dict[str, NDArray[np.float32]]
ERRORS = ("sigma_u", "sigma_v", "angle")

#: So many of an event's points are read first. More follow where layers or errors change.
SAMPLE = 48
#: Variances that differ by less than this share are the same.
SAME = 1e-3
#: A sensor id shifted right by this many bits tells the volume and the layer.
_LAYER_BITS = 36


class Reading(NamedTuple):
    """A measurement in its sensor's coordinates. A variance of zero means "not measured"."""

    sensor: int
    loc0: float
    loc1: float
    variance0: float
    variance1: float
    covariance: float
    paired: bool  #: whether it is one side of a stereo point

    @property
    def layer(self) -> int:
        return self.sensor >> _LAYER_BITS

    @property
    def errors(self) -> tuple[float, ...]:
        return self[3:6]


def _read(measurement: Any, paired: bool = False) -> Reading:
    at, errors = measurement.fullParameters, measurement.fullCovariance
    sensor = measurement.geometryId.value
    return Reading(sensor, at[0], at[1], errors[0, 0], errors[1, 1], errors[0, 1], paired)


def _readPoint(point: Any, measurements: Any) -> Reading:
    first, *second = linksOf(point)
    return _read(measurements.getMeasurement(first), bool(second))


def _key(layer: Layer) -> int:
    return layer.volume << 20 | layer.layer


def timeColumns(points: Any) -> Errors:
    """`t` and `sigma_t` of ACTS's space points in ns, if any point has them."""
    if not hasColumns(points, "Time", "VarianceT") or np.isnan(points.time).all():
        return {}
    ns = np.float32(acts.UnitConstants.ns)
    t = points.time / ns
    return {"t": t, "sigma_t": np.sqrt(points.varianceT) / ns + 0 * t}


@dataclass(frozen=True)
class Sample:
    """The first measurement of some of an event's points, in the points' order."""

    rows: list[int]
    readings: list[Reading]

    @cached_property
    def varies(self) -> bool:
        """Whether the errors differ within a layer."""
        return any(a.layer == b.layer and a.errors != b.errors for a, b in pairwise(self.readings))


class MeasurementReader:
    """Reads the measurements behind the space points on these layers."""

    def __init__(self, trackingGeometry: Any, layers: Collection[Layer]) -> None:
        self._geometry = trackingGeometry
        self._layers = {_key(layer): layer for layer in layers}
        # ACTS makes the points of single measurements first, and then those of stereo pairs.
        order = sorted(
            self._layers, key=lambda key: (self._layers[key].technology == "stereo", key)
        )
        self._rank = {key: rank for rank, key in enumerate(order)}
        runs = groupby(sorted(self._layers), lambda key: self._layers[key].technology == "stereo")
        self._singleSided = [list(keys) for stereo, keys in runs if not stereo]

    def sample(self, points: Any, measurements: Any) -> Sample:
        """Read points until no layer is left out, and each change of the errors is pinned down."""
        count = len(points)
        first = sorted({i * (count - 1) // (SAMPLE - 1) for i in range(SAMPLE)} if count else ())
        known = {row: _readPoint(points[row], measurements) for row in first}
        gaps = list(pairwise(first))
        while gaps:
            low, high = gaps.pop()
            a, b = known[low], known[high]
            step = self._rank.get(b.layer, 0) - self._rank.get(a.layer, 0)
            usual = self._isUsual(a) and self._isUsual(b)
            if high - low > 1 and (step > 1 or (step and not usual and a.errors != b.errors)):
                middle = (low + high) // 2
                known[middle] = _readPoint(points[middle], measurements)
                gaps += [(low, middle), (middle, high)]
        rows = sorted(known)
        return Sample(rows, [known[row] for row in rows])

    def _isUsual(self, reading: Reading) -> bool:
        """Whether its errors are those that the detector states for its layer."""
        if (layer := self._layers.get(reading.layer)) is None:
            return True
        stated = layer.resolution[: 1 if reading.paired else 2]
        pairs = zip(reading.errors, stated, strict=False)
        return not reading.covariance and all(abs(v - s * s) < SAME * v for v, s in pairs)

    def estimate(self, sample: Sample, count: int) -> Errors:
        """The errors of all `count` points, as the sample suggests; none if they are the usual."""
        if all(map(self._isUsual, sample.readings)):
            return {}
        hits = self._place(sample.readings)
        layers = np.unique([each.layer for each in sample.readings], return_inverse=True)[1]
        stretches, errors = np.diff([*sample.rows, count]), {}
        for name, column in zip(ERRORS[:2], hits[3:5], strict=True):
            typical = np.sqrt(np.bincount(layers, column**2) / np.bincount(layers))
            errors[name] = typical[layers].astype(np.float32).repeat(stretches)
        return errors

    def doubtful(self, sample: Sample, points: Any, hits: NDArray[Any]) -> NDArray[Any]:
        """Those of these points whose errors may not be those of the sample."""
        hits = hits[hits <= sample.rows[-1]] if sample.rows else hits[:0]
        if sample.varies or not len(hits):
            return hits
        # A point's variances in z and r lack the part in azimuth, and so only bound the others.
        variances = np.array([each.errors[:2] for each in sample.readings])
        least, most = (1 - SAME) * variances.min(axis=1), (1 + SAME) * variances.sum(axis=1)
        most[least == 0] = np.finfo(np.float32).max
        stretch = np.searchsorted(sample.rows, hits, side="right") - 1
        following = np.minimum(stretch + 1, len(least) - 1)
        stated = points.varianceZ[hits] + points.varianceR[hits]
        low = np.minimum(least[stretch], least[following])
        high = np.maximum(most[stretch], most[following])
        return hits[(stated < low) | (stated > high)]

    def correct(self, errors: Errors, points: Any, measurements: Any, rows: NDArray[Any]) -> Errors:
        """`errors` with those of these points read from their measurements."""
        hits = self._place([_readPoint(points[row], measurements) for row in rows.tolist()])
        return _withRows(errors, len(points), rows, hits[3:])

    def _loneStrips(self, points: Any, measurements: Any) -> list[Any]:
        """The measurements on single-sided layers that have no point."""

        def start(layer: int) -> int:  # ACTS keeps measurements in the order of their sensors' ids
            return bisect_left(range(len(measurements)), layer, key=layerOf)

        def layerOf(row: int) -> int:
            return measurements[row].geometryId.value >> _LAYER_BITS

        spans = [slice(start(keys[0]), start(keys[-1] + 1)) for keys in self._singleSided]
        if sum(span.stop - span.start for span in spans) <= stereoRows(points).start:
            return []
        indices = risingValues(lambda row: measurements[row].index, len(measurements))
        wanted = np.concatenate([indices[span] for span in spans])
        placed = measurementIndices(points, upTo=int(wanted.max()))[:, 0]
        left = map(measurements.getMeasurement, np.setdiff1d(wanted, placed).tolist())
        return [each for each in left if each.geometryId.value >> _LAYER_BITS in self._layers]

    def addLoneStrips(self, errors: Errors, points: Any, measurements: Any) -> Errors:
        """Append a point for each strip on a single-sided layer, which ACTS gives none."""
        if not (strips := self._loneStrips(points, measurements)):
            return errors
        hits, first = self._place(list(map(_read, strips))), len(points)
        if np.isnan(hits[0]).any():
            raise InputError("from Python, single strips must lie on flat sensors")
        for strip in strips:
            link = acts.examples.IndexSourceLink(strip.geometryId, strip.index)
            points.createSpacePoint().assignSourceLinks([link.toSourceLink()])
        points.x[first:], points.y[first:], points.z[first:] = hits[:3]
        points.r[first:] = np.hypot(*hits[:2])
        points.time[first:], points.varianceR[first:] = np.nan, UNMEASURED
        return _withRows(errors, len(points), np.arange(first, len(points)), hits[3:])

    @cached_property
    def _sensors(self) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        """Sorted ids; and each one's rectangle, with the local coordinates of its centre."""
        context, rows = acts.GeometryContext.dangerouslyDefaultConstruct(), {}
        for id, surface in self._geometry.geoIdSurfaceMap().items():
            if id.sensitive:
                middle = [0.0 if surface.type == acts.SurfaceType.Plane else np.nan] * 2
                if surface.bounds.type == acts.SurfaceBoundsType.Rectangle:
                    low_u, low_v, high_u, high_v = surface.bounds.values()
                    middle = [(low_u + high_u) / 2, (low_v + high_v) / 2]
                rows[id.value] = *rectangleOf(surface, context), *middle
        ids = sorted(rows)
        return np.array(ids, np.uint64), np.array([rows[id] for id in ids])

    def _place(self, readings: list[Reading]) -> NDArray[np.float32]:
        """Six rows: x, y, z and `ERRORS`. All are NaN on a sensor that is not flat.

        One side of a stereo point gives the errors of that point.
        """
        ids, table = self._sensors
        sensors = table[np.searchsorted(ids, np.array([r.sensor for r in readings], np.uint64))]
        flat, local = ~np.isnan(sensors[:, -1]), np.array([each[1:6] for each in readings])
        local[:, :2] -= sensors[:, -2:]
        hits = np.full((len(readings), 6), np.nan, np.float32)
        hits[flat] = survey.place(sensors[flat, :-2], local[flat]).reshape(-1, 6)
        for row in [row for row, reading in enumerate(readings) if reading.paired]:
            layer = self._layers.get(readings[row].layer)
            across, along = layer.resolution if layer else TYPICAL_RESOLUTION["stereo"]
            hits[row, 4:] = hits[row, 3] * along / across, np.nan
        return hits.T


def _withRows(errors: Errors, count: int, rows: NDArray[Any], values: NDArray[Any]) -> Errors:
    """`errors` for `count` points, with these rows set. Any other new entry is NaN."""
    result = {}
    for name, column in zip(ERRORS, values, strict=True):
        result[name] = np.full(count, np.nan, np.float32)
        known = errors.get(name, ())
        result[name][: len(known)], result[name][rows] = known, column
    return errors | result

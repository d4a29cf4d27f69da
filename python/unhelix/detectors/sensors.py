"""Layers from a list of flat sensors, with shape, extent and technology inferred."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors.model import TYPICAL_RESOLUTION, Layer, Shape, Technology

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

#: Sensors that share ids but lie further apart than this, in mm across the layer, are two layers.
#: The rings of one disc are staggered by up to 30 mm, the staves of one barrel by up to 10 mm.
LAYER_GAP: dict[Shape, float] = {"cylinder": 15.0, "disc": 40.0}
#: Bump bonding keeps pixel sensors under this area, in mm2; strip sensors fill a wafer.
PIXEL_AREA = 3000.0
#: Cells longer than this, in mm, are strips.
PIXEL_LENGTH = 0.45
#: Beyond this radius, in mm, occupancy is so low that trackers use long strips.
LONG_STRIP_RADIUS = 720.0


@dataclass(frozen=True)
class Sensors:
    """Flat sensors, one row each, in mm. `center`, `u` and `v` have shape (n, 3)."""

    volume: NDArray[np.integer]
    layer: NDArray[np.integer]
    center: Floats
    u: Floats  #: unit vector of the first local coordinate
    v: Floats
    half_u: Floats  #: of a trapezoid, at its wide end
    half_v: Floats
    pitch: Floats | None = None  #: shape (n, 2), where the cell size is known


def layers_from_sensors(sensors: Sensors) -> tuple[Layer, ...]:
    """One `Layer` for each barrel layer and each disc, in order of volume and layer id."""
    across = sensors.half_u[:, None] * sensors.u
    along = sensors.half_v[:, None] * sensors.v
    offsets = np.stack([-across - along, across - along, across + along, along - across], axis=1)
    corners = sensors.center[:, None] + offsets
    r_min = _least_radius(corners)
    r_max = np.hypot(corners[..., 0], corners[..., 1]).max(axis=1)
    is_disc = np.abs(np.cross(sensors.u, sensors.v)[:, 2]) > math.sqrt(0.5)
    depth = np.where(is_disc, sensors.center[:, 2], np.hypot(*sensors.center[:, :2].T))

    layers = []
    for group in groups(sensors.volume, sensors.layer, is_disc):
        shape: Shape = "disc" if is_disc[group[0]] else "cylinder"
        for rows in split_at_gaps(group, depth, LAYER_GAP[shape]):
            z = corners[rows, :, 2]
            box = (r_min[rows].min(), r_max[rows].max(), z.min(), z.max())
            inner, outer, back, front = map(float, box)
            readout = _readout(sensors, rows, inner)
            ids = int(sensors.volume[rows[0]]), int(sensors.layer[rows[0]])
            layers.append(Layer(shape, inner, outer, back, front, *readout, *ids))
    return tuple(layers)


def groups(*keys: NDArray[np.generic]) -> Iterator[Indices]:
    """The rows that share each combination of `keys`, in rising order of the keys."""
    order = np.lexsort(keys[::-1])
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    if len(order):
        yield from np.split(order, np.flatnonzero(changes) + 1)


def split_at_gaps(rows: Indices, position: Floats, gap: float) -> list[Indices]:
    """Split `rows` wherever their sorted `position` jumps by more than `gap`."""
    rows = rows[np.argsort(position[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(position[rows]) > gap) + 1)


def _least_radius(corners: Floats) -> Floats:
    """The distance from the z axis to the nearest edge of each sensor."""
    start = corners[..., :2]
    edge = np.roll(start, 1, axis=1) - start
    share = -(start * edge).sum(axis=2) / np.maximum((edge**2).sum(axis=2), 1e-12)
    nearest = start + np.clip(share, 0, 1)[..., None] * edge
    return np.hypot(nearest[..., 0], nearest[..., 1]).min(axis=1)


def _readout(
    sensors: Sensors, rows: Indices, radius: float
) -> tuple[Technology, float | None, float | None]:
    """A layer's technology and, where they are not the typical ones, its resolutions."""
    is_small = 4 * np.median(sensors.half_u[rows] * sensors.half_v[rows]) < PIXEL_AREA
    if not is_small and _is_double_sided(sensors, rows):
        return "stereo", None, None
    if sensors.pitch is not None and (sensors.pitch[rows] > 0).all():
        width, length = sensors.pitch[rows].max(axis=0).tolist()
        technology: Technology = "pixel" if length < PIXEL_LENGTH else "strip"
        return technology, width / math.sqrt(12), length / math.sqrt(12)
    if is_small:
        return "pixel", None, None
    return "strip", None, TYPICAL_RESOLUTION["stereo"][1] if radius > LONG_STRIP_RADIUS else None


def _is_double_sided(sensors: Sensors, rows: Indices) -> bool:
    """Whether another sensor lies back to back with the first."""
    distance = np.linalg.norm(sensors.center[rows[1:]] - sensors.center[rows[0]], axis=1)
    return bool((distance < 0.25 * sensors.half_v[rows[0]]).any())

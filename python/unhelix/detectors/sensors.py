"""Layers from a list of flat sensors, with shape, extent and technology inferred."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors.model import TYPICAL_RESOLUTION, Layer, Shape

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
#: The strips of two sides that differ by less, in rad, are parallel.
LEAST_STEREO_ANGLE = 0.005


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
        for rows in _split_at_gaps(group, depth, LAYER_GAP[shape]):
            z = corners[rows, :, 2]
            box = (r_min[rows].min(), r_max[rows].max(), z.min(), z.max())
            inner, outer, back, front = map(float, box)
            details = _readout(sensors, rows, shape, inner)
            details |= {
                "volume": int(sensors.volume[rows[0]]),
                "layer": int(sensors.layer[rows[0]]),
            }
            layers.append(Layer(shape, inner, outer, back, front, **details))
    return tuple(layers)


def groups(*keys: NDArray[np.generic]) -> Iterator[Indices]:
    """The rows that share each combination of `keys`, in rising order of the keys."""
    order = np.lexsort(keys[::-1])
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    if len(order):
        yield from np.split(order, np.flatnonzero(changes) + 1)


def _split_at_gaps(rows: Indices, position: Floats, gap: float) -> list[Indices]:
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


def _readout(sensors: Sensors, rows: Indices, shape: Shape, radius: float) -> dict[str, Any]:
    """A layer's technology, and what is known of it beyond the typical."""
    is_small = 4 * np.median(sensors.half_u[rows] * sensors.half_v[rows]) < PIXEL_AREA
    distance = np.linalg.norm(sensors.center[rows] - sensors.center[rows[0]], axis=1)
    back_to_back = rows[distance < 0.25 * sensors.half_v[rows[0]]]
    if not is_small and len(back_to_back) == 2:
        return {"technology": "stereo", **_stereo(sensors, back_to_back, shape)}
    if sensors.pitch is not None and (sensors.pitch[rows] > 0).all():
        width, length = sensors.pitch[rows].max(axis=0).tolist()
        return {
            "technology": "pixel" if length < PIXEL_LENGTH else "strip",
            "sigma_u": width / math.sqrt(12),
            "sigma_v": length / math.sqrt(12),
        }
    return guessed_readout(bool(is_small), radius)


def guessed_readout(is_pixel: bool, radius: float) -> dict[str, Any]:
    """For a single-sided layer of unknown pitch that begins at `radius`."""
    if not is_pixel and radius > LONG_STRIP_RADIUS:
        return {"technology": "strip", "sigma_v": TYPICAL_RESOLUTION["stereo"][1]}
    return {"technology": "pixel" if is_pixel else "strip"}


def _stereo(sensors: Sensors, sides: Indices, shape: Shape) -> dict[str, float]:
    """`Layer.stereo_shift` and `stereo_angle`, from the two sides of one module."""
    center, strips = sensors.center[sides], sensors.v[sides]
    radial = center[0] * (1, 1, 0) / math.hypot(*center[0, :2])
    along = radial if shape == "disc" else np.array([0.0, 0.0, 1.0])
    normal = np.cross(sensors.u[sides[0]], strips[0])
    normal *= np.sign(normal @ center[0])  # away from the origin
    across = np.cross(normal, along)
    across *= np.sign(np.cross(radial, across)[2])  # toward rising azimuth
    if np.abs(strips @ along).min() < 0.9:
        return {}
    angles = strips @ across / (strips @ along)
    if abs(angles[0] - angles[1]) < LEAST_STEREO_ANGLE:
        return {}
    shift = (center[1] - center[0]) @ normal / (angles[0] - angles[1])
    return {"stereo_shift": float(shift), "stereo_angle": float(angles.mean())}

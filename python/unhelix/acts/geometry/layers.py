"""A `Detector` read from any ACTS tracking geometry, Gen1 or Gen3."""

from functools import lru_cache
from typing import Any

import acts
import numpy as np

from unhelix._core import survey
from unhelix.acts.geometry.material import passiveMaterial, sensorMaterial
from unhelix.acts.geometry.odd import isOpenDataDetector
from unhelix.acts.geometry.tracker import builtDetectorOf
from unhelix.detectors.model import Detector
from unhelix.detectors.odd_layout import odd
from unhelix.detectors.sensors import Sensors, group_sensors
from unhelix.errors import InputError


def rectangleOf(surface: Any, context: Any) -> tuple[float, ...]:
    """Centre, u, v, half_u and half_v of the rectangle that holds a sensor."""
    bounds = surface.bounds
    if bounds.type == acts.SurfaceBoundsType.Rectangle:
        low_u, low_v, high_u, high_v = bounds.values()
    elif bounds.type == acts.SurfaceBoundsType.Trapezoid:
        narrow, wide, high_v, *_ = bounds.values()
        high_u = max(narrow, wide)
        low_u, low_v = -high_u, -high_v
    else:
        return _around_outline(surface, context)
    turn = surface.localToGlobalTransform(context).rotation
    middle = acts.Vector2((low_u + high_u) / 2, (low_v + high_v) / 2)
    centre = surface.localToGlobal(context, middle, acts.Vector3(0, 0, 1))
    axes = (turn[row, column] for column in (0, 1) for row in (0, 1, 2))
    return (centre[0], centre[1], centre[2], *axes, (high_u - low_u) / 2, (high_v - low_v) / 2)


def _around_outline(surface: Any, context: Any) -> tuple[float, ...]:
    """The same for any other shape, such as an annulus, from the outline that ACTS draws."""
    drawing = acts.VisualizationBuffer()
    surface.visualize(drawing, context, acts.ViewConfig())
    outline = [tuple(corner) for face in drawing.surfaces for corner in face]
    return tuple(number for part in survey.module_around(outline) for number in part)


@lru_cache(maxsize=2)
def detectorFromGeometry(trackingGeometry: Any) -> Detector:
    """The layers and the matter of a tracker of cylinders and discs, at its nominal alignment.

    A geometry knows nothing of read-out, so each layer's technology is inferred from the size and
    the pairing of its sensors. Use `dataclasses.replace` where you know better.
    """
    if isOpenDataDetector(trackingGeometry):
        return odd()
    if built := builtDetectorOf(trackingGeometry):
        return built.detector
    context = acts.GeometryContext.dangerouslyDefaultConstruct()
    surfaces = [s for i, s in trackingGeometry.geoIdSurfaceMap().items() if i.sensitive]
    if not surfaces:
        raise InputError("the tracking geometry has no sensitive surfaces")
    volume, layer = np.array([(s.geometryId.volume, s.geometryId.layer) for s in surfaces]).T
    rows = np.array([rectangleOf(surface, context) for surface in surfaces])
    sensors = Sensors(volume, layer, rows[:, :3], rows[:, 3:6], rows[:, 6:9], *rows[:, 9:].T)
    layers, groups = zip(*group_sensors(sensors), strict=True)
    material = (*passiveMaterial(trackingGeometry, context), *sensorMaterial(surfaces, groups))
    return Detector("tracking geometry", layers, material, sensors=rows[:, :9].reshape(-1, 3, 3))

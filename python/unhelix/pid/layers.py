"""The paths of tracks through layers whose sensors' thickness and tilt are not stated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unhelix.detectors import Detector
from unhelix.helix import angle_from_radius, curvature_of
from unhelix.pid.incidence import LEAST_COSINE
from unhelix.pid.sample import Floats

#: A quarter of a minimum-ionising particle's deposits lie below this, in GeV a mm of silicon.
LOWER_QUARTILE = 0.245e-3
THICKNESSES = (0.04, 1.0)
#: In rad: how far barrel staves are turned about their long axis, typically and at most.
TILT_WIDTH, MOST_TILT = 0.2, 0.5
#: The width of a hit's ln(deposit / path), at which its residual is also cut off.
_HIT_WIDTH = 0.2


def crossings(
    detector: Detector, field: float, tracks: Mapping[str, Any], r: Floats, z: Floats
) -> dict[str, NDArray[Any]]:
    """How tracks cross the layers at their hits.

    Args:
        field: at the centre, in T; the detector's own gives its shape.
        tracks: pt, eta, d0 and charge, with one value a hit.

    Returns:
        Each hit's `layer`; the `secant` of its path in the (r, z) plane; and on a cylinder the
        `angle` from the radius in the bending plane.
    """
    layer, least = np.zeros(len(r), np.uint8), np.full(len(r), np.inf, np.float32)
    for index, box in enumerate(detector.layers):
        outside = np.maximum(
            np.maximum(box.r_min - r, r - box.r_max), np.maximum(box.z_min - z, z - box.z_max)
        )
        layer[outside < least] = index
        least = np.minimum(outside, least)
    bending: Any = field
    if not detector.uniform_field:  # the turn follows from the flux within the hit's radius
        bending = field * detector.field_at(r / np.sqrt(2), z)[0] / detector.field
    barrel = np.array([box.shape == "cylinder" for box in detector.layers])[layer]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        curvature = curvature_of(tracks["pt"], tracks["charge"], bending)
        angle = angle_from_radius(r, tracks["d0"], curvature)
        secant = np.where(barrel, np.cosh(tracks["eta"]), 1 / np.abs(np.tanh(tracks["eta"])))
        return {"layer": layer, "secant": secant, "angle": np.where(barrel, angle, 0)}


@dataclass(frozen=True)
class Sensors:
    """The thickness in mm and tilt in rad of each layer's sensors, as its deposits show them."""

    thickness: Floats
    tilt: Floats

    @classmethod
    def measure(cls, hits: Mapping[str, NDArray[Any]], layers: int) -> Self:
        """`hits` has the `crossings`, and each `deposit` in GeV."""
        made = cls(np.ones(layers), np.zeros(layers))
        good = np.flatnonzero((made.path(hits) > 0) & (hits["deposit"] > 0))
        for layer in np.unique(hits["layer"][good]):
            rows = good[hits["layer"][good] == layer]
            angle, along = hits["angle"][rows], np.log(hits["deposit"][rows] / hits["secant"][rows])
            tilt = 0.0
            # A tilt lengthens the paths of one charge, and shortens those of the other.
            for _ in range(4):
                turned = (angle - tilt).clip(-1.3, 1.3)
                upright, lever = along + np.log(np.cos(turned)), np.tan(turned)
                residual = (upright - np.median(upright)).clip(-_HIT_WIDTH, _HIT_WIDTH)
                stiffness = (_HIT_WIDTH / TILT_WIDTH) ** 2
                step = (residual @ lever + stiffness * tilt) / (0.7 * lever @ lever + stiffness)
                tilt = float(np.clip(tilt - step, -MOST_TILT, MOST_TILT))
            thickness = np.exp(np.quantile(upright, 0.25)) / LOWER_QUARTILE
            made.thickness[layer], made.tilt[layer] = np.clip(thickness, *THICKNESSES), tilt
        return made

    def path(self, hits: Mapping[str, NDArray[Any]]) -> Floats:
        """In mm; 0 for a hit that only grazes its layer."""
        layer = hits["layer"]
        around = np.cos(hits["angle"] - self.tilt[layer])
        cosine = around / hits["secant"]
        steep = (cosine > LEAST_COSINE) & (around > 0.3)
        return np.where(steep, self.thickness[layer] / np.fmax(cosine, LEAST_COSINE), 0)

"""Where a module sits in the solenoid, which decides how a cluster's shape tells its pT."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unhelix.detectors.odd_layout import PIXELS
from unhelix.errors import InputError
from unhelix.helix import angle_from_radius, curvature_of, pt_of
from unhelix.pixelfilter.machine import Floats
from unhelix.settings import Settings, setting

ODD_LAYERS = (1, 2, 3, 4)  #: of the pixel barrel, inside out


@dataclass(frozen=True)
class Placement(Settings):
    """A flat barrel module. The defaults are the published smart-pixel set-up."""

    radius: float = setting(30.0, "beam to the module's plane", unit="mm", within=(5, 2000))
    field: float = setting(3.8, "solenoid field", unit="T", within=(-20, 20))
    half_width: float = setting(8.0, "largest |y0|", unit="mm", within=(0.1, 200))
    offset: float = setting(
        0.0, "the module's centre from where the beam is nearest", unit="mm", within=(-500, 500)
    )
    max_eta: float = setting(3.0, "largest |eta| of a particle", within=(0, 4))

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.field) < 0.05:
            raise InputError(f"field must be at least 0.05 T to tell momentum, got {self.field} T")

    @classmethod
    def odd(cls, layer: int, field: float = 2.0) -> Self:
        """A module of the Open Data Detector's pixel barrel, on `layer` 1 to 4."""
        if layer not in ODD_LAYERS:
            raise InputError(f"the ODD's pixel barrel has layers 1 to 4, got {layer}")
        barrel = PIXELS.barrel
        stave, length = barrel.radii[layer - 1], barrel.modules * barrel.half_v
        return cls(
            radius=stave * math.cos(barrel.tilt) + barrel.sides[0][0],
            field=field,
            half_width=barrel.half_u,
            offset=-stave * math.sin(barrel.tilt),
            max_eta=min(math.asinh(length / stave), 3.0),
        )

    @property
    def least_pt(self) -> float:
        """GeV; a softer particle would graze the module's far edge, or curl up before it."""
        across = abs(self.offset) + self.half_width
        room = math.radians(85) - math.atan2(across, self.radius)
        if room <= 0:
            raise InputError(f"a module {across} mm across is edge-on at radius {self.radius} mm")
        chord = math.hypot(across, self.radius)
        return pt_of(2 * math.sin(room) / chord, self.field)

    def slopes(self, pt: Floats, eta: Floats, y0: Floats) -> tuple[Floats, Floats]:
        """cot(alpha) and cot(beta) of particles from the beam; `pt` is signed by charge."""
        across = y0 + self.offset
        turn = angle_from_radius(np.hypot(across, self.radius), 0, curvature_of(pt, 1, self.field))
        angle = np.arctan2(across, self.radius) + turn
        return -np.sinh(eta) / np.cos(angle), -np.tan(angle)

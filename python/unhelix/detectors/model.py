"""A detector as data: the layers that measure and the material that scatters."""

import dataclasses
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import survey
from unhelix.detectors.field import FieldMap, Numbers, is_in_tesla
from unhelix.errors import InputError

Shape = Literal["cylinder", "disc"]
Technology = Literal["pixel", "strip", "stereo"]

#: Resolutions in mm (azimuthal, and along z or r) of a layer that states none.
TYPICAL_RESOLUTION = survey.TYPICAL_RESOLUTION

MAX_LAYERS = 250


def _check_shape(shape: str) -> None:
    if shape not in ("cylinder", "disc"):
        raise InputError(f"shape must be cylinder or disc, got {shape!r}")


@dataclass(frozen=True)
class Layer:
    """A barrel layer or a whole disc, as the box in (r, z) that holds all its sensors, in mm.

    `strip` sensors give a point that is coarse along the strip; `stereo` points come from two
    crossed long strips.
    """

    shape: Shape
    r_min: float
    r_max: float
    z_min: float
    z_max: float
    technology: Technology = "pixel"
    sigma_u: float | None = None  #: resolution of a point in the azimuthal direction
    sigma_v: float | None = None  #: and along z (cylinder) or r (disc)
    volume: int = 0  #: the ids that hit files and ACTS give this layer
    layer: int = 0
    #: ACTS joins two stereo strips along a line from the origin, so the point of a track that
    #: slopes in azimuth slides along v by this many mm per unit slope: the gap between the sides
    #: over the difference of their angles, inner minus outer. Hits that did not slide fit too.
    stereo_shift: float = 0.0
    stereo_angle: float = 0.0  #: the mean of those angles: azimuthal position gained per unit v

    def __post_init__(self) -> None:
        _check_shape(self.shape)
        if self.technology not in TYPICAL_RESOLUTION:
            raise InputError(f"technology must be pixel, strip or stereo, got {self.technology!r}")
        if not 0 < self.r_min <= self.r_max < math.inf:
            raise InputError(f"a layer needs 0 < r_min <= r_max, got {self.r_min}, {self.r_max} mm")
        if not -math.inf < self.z_min <= self.z_max < math.inf:
            raise InputError(f"a layer needs z_min <= z_max, got {self.z_min}, {self.z_max} mm")
        if not all(0 < sigma < math.inf for sigma in self.resolution):
            raise InputError(f"sigma_u and sigma_v must be positive, got {self.resolution} mm")
        if not (abs(self.stereo_shift) < 1e4 and abs(self.stereo_angle) < 1):
            raise InputError(
                "stereo_shift must be under 10 m and stereo_angle under 1, "
                f"got {self.stereo_shift} mm, {self.stereo_angle}"
            )

    @property
    def across(self) -> tuple[float, float]:
        """Its extent in r (cylinder) or z (disc)."""
        return (self.z_min, self.z_max) if self.shape == "disc" else (self.r_min, self.r_max)

    @property
    def along(self) -> tuple[float, float]:
        """Its extent in z (cylinder) or r (disc)."""
        return (self.r_min, self.r_max) if self.shape == "disc" else (self.z_min, self.z_max)

    @property
    def position(self) -> float:
        """The middle of `across`."""
        return sum(self.across) / 2

    @property
    def resolution(self) -> tuple[float, float]:
        """(sigma_u, sigma_v), with the technology's typical value for one that is not stated."""
        u, v = TYPICAL_RESOLUTION[self.technology]
        return (
            u if self.sigma_u is None else self.sigma_u,
            v if self.sigma_v is None else self.sigma_v,
        )


@dataclass(frozen=True)
class Material:
    """A thin shell of matter at radius or z `position`, binned along z (cylinder) or r (disc)."""

    shape: Shape
    position: float
    edges: tuple[float, ...]
    x0: tuple[float, ...]  #: radiation lengths in each bin, at normal incidence
    grams_per_x0: float = 30.0  #: the radiation length in g/cm2, which sets the energy loss

    def __post_init__(self) -> None:
        _check_shape(self.shape)
        if len(self.edges) != len(self.x0) + 1 or not all(a < b for a, b in pairwise(self.edges)):
            raise InputError(f"material needs rising edges, one more than x0, got {self.edges}")
        if not all(0 <= value < math.inf for value in (*self.x0, self.grams_per_x0)):
            raise InputError(f"material must not be negative, got x0 = {self.x0}")


@dataclass(frozen=True)
class Detector:
    """A tracker of cylinders and discs about the z axis, in a solenoid."""

    name: str
    layers: tuple[Layer, ...]
    #: All matter that tracks cross, sensors included. If empty, each layer gets a typical amount.
    material: tuple[Material, ...] = ()
    field: float = 2.0  #: T, along z, at the centre
    #: (|z| in mm, Bz on the axis there over Bz at the centre), for a field that weakens toward the
    #: ends. The radial field follows from its slope.
    field_profile: tuple[tuple[float, float], ...] = ()
    #: Optional, (n, 3, 3): each sensor's centre, and unit vectors across and along its strips. With
    #: them the fit measures strips along their true axes, which sharpens the momentum by a fifth.
    sensors: NDArray[np.float64] | None = dataclasses.field(default=None, compare=False, repr=False)
    #: The field in (r, z), in place of a profile. `with_field` sets it, and `field` to match.
    field_map: FieldMap | None = None
    #: Nobody stated `field`: it is the usual 2 T, which `unhelix find` does not take on trust.
    field_assumed: bool = dataclasses.field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not 3 <= len(self.layers) <= MAX_LAYERS:
            raise InputError(f"a detector needs 3 to {MAX_LAYERS} layers, got {len(self.layers)}")
        sensors = self.sensors
        if sensors is not None and (sensors.shape[1:] != (3, 3) or not np.isfinite(sensors).all()):
            raise InputError(f"sensors must be finite and of shape (n, 3, 3), got {sensors.shape}")
        if not math.isfinite(self.field):
            raise InputError(f"field must be finite, got {self.field} T")
        rising = all(0 <= a[0] < b[0] < math.inf for a, b in pairwise(self.field_profile))
        if not rising or not all(z >= 0 and abs(ratio) < 10 for z, ratio in self.field_profile):
            raise InputError(
                "field_profile needs rising |z|, each with the field's share of its central "
                f"value, got {self.field_profile}"
            )
        if is_in_tesla(self.field_profile, self.field):
            self._normalise_profile()
        if self.field_map and self.field_profile:
            raise InputError("give a field_map or a field_profile, not both")
        if self.field_map and not math.isclose(self.field_map.centre, self.field, rel_tol=1e-4):
            raise InputError(
                f"field is {self.field} T, but the field_map has {self.field_map.centre:g} T at "
                "the centre: use Detector.with_field to change either"
            )

    def _normalise_profile(self) -> None:
        first = self.field_profile[0][1]
        if first and abs(self.field) == 1:  # then shares of the field and tesla are the same
            object.__setattr__(self, "field", self.field * first)
        elif not first or not math.isclose(abs(first), abs(self.field), rel_tol=0.02):
            raise InputError(
                f"field_profile must start at 1, as shares of the field, or at the field of "
                f"{self.field} T, got {first}"
            )
        shares = tuple((z, value / first) for z, value in self.field_profile)
        object.__setattr__(self, "field_profile", shares)

    @property
    def extent(self) -> tuple[float, float]:
        """The largest r and |z| of any layer, in mm."""
        ends = (max(-layer.z_min, layer.z_max, 1.0) for layer in self.layers)
        return max(layer.r_max for layer in self.layers), max(ends)

    @property
    def uniform_field(self) -> bool:
        """Whether the field is the same everywhere."""
        return not (self.field and (self.field_map or self.field_profile))

    def field_at(self, r: ArrayLike, z: ArrayLike) -> tuple[Numbers, Numbers]:
        """Bz and Br in T at these places in mm, be the field uniform, a profile or a map."""
        if self.uniform_field:
            zero = np.zeros(np.broadcast_shapes(np.shape(r), np.shape(z)))
            return zero + self.field, zero
        known = self.field_map or FieldMap.from_profile(
            self.field_profile, self.field, *self.extent
        )
        return known.at(r, z)

    def with_field(self, field: FieldMap | float) -> Self:
        """This detector in another field: a map, or a uniform one of so many tesla."""
        centre, grid = (field.centre, field) if isinstance(field, FieldMap) else (field, None)
        return dataclasses.replace(
            self, field=centre, field_profile=(), field_map=grid, field_assumed=False
        )

"""A magnetic field that is symmetric about the z axis, as a map in (r, z)."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import survey
from unhelix.errors import InputError

Numbers = NDArray[np.float64]
Profile = tuple[tuple[float, float], ...]

#: Steps in r and in z of the maps that are made here: about 25 mm in a tracker at the LHC.
STEPS = survey.FIELD_STEPS
#: Strongest field, in T. A map in gauss or kilogauss is far above it, or at it.
MAX_TESLA = 15.0


@dataclass(frozen=True, repr=False)
class FieldMap:
    """The axial and radial field on a grid. Between nodes it is linear, beyond them as on the edge.

    Args:
        r: Rising radii of the nodes, in mm.
        z: Their rising z, in mm, with its sign.
        bz: The field along z in T, with a row for each r and a column for each z.
        br: Likewise, the field away from the axis.
    """

    r: tuple[float, ...]
    z: tuple[float, ...]
    bz: tuple[tuple[float, ...], ...]
    br: tuple[tuple[float, ...], ...]

    def __init__(self, r: ArrayLike, z: ArrayLike, bz: ArrayLike, br: ArrayLike) -> None:
        r, z, bz, br = (np.asarray(values, dtype=np.float64) for values in (r, z, bz, br))
        for name, axis in (("r", r), ("z", z)):
            if axis.ndim != 1 or len(axis) < 2 or not (np.diff(axis) > 0).all():
                raise InputError(f"a field map needs two or more rising {name}, got {axis}")
            if not np.isfinite(axis).all():
                raise InputError(f"a field map's {name} must be finite, got {axis}")
            object.__setattr__(self, name, tuple(axis.tolist()))
        for name, values in (("bz", bz), ("br", br)):
            if values.shape != (len(r), len(z)) or not np.isfinite(values).all():
                raise InputError(
                    f"{name} must be finite and of shape {len(r), len(z)}, got {values.shape}"
                )
            object.__setattr__(self, name, tuple(map(tuple, values.tolist())))
        if not 0 < abs(self.centre) < MAX_TESLA:
            raise InputError(
                f"a field map needs a Bz at the centre, under {MAX_TESLA:g} T, "
                f"got {self.centre:g}: is it in tesla?"
            )

    def __repr__(self) -> str:
        digest = hashlib.sha256(b"".join(a.tobytes() for a in self._arrays)).hexdigest()[:16]
        return f"<FieldMap of {len(self.r)} x {len(self.z)} nodes, {self.centre:g} T, {digest}>"

    @classmethod
    def from_profile(cls, profile: Profile, field: float, r_max: float, z_max: float) -> Self:
        """The field near the axis of a solenoid, out to `r_max` and `z_max` in mm.

        Args:
            profile: Pairs of |z| in mm and Bz on the axis as a share of `field`.
            field: Bz at the centre, in T.
        """
        r, z = np.array([0, r_max]), np.linspace(-z_max, z_max, STEPS[1] + 1)
        on_axis = field * np.interp(abs(z), *np.transpose(profile))
        # What leaves a cylinder's ends has left through its wall.
        return cls(r, z, [on_axis, on_axis], -np.outer(r / 2, np.gradient(on_axis, z)))

    @cached_property
    def _arrays(self) -> tuple[Numbers, ...]:
        return tuple(map(np.array, (self.r, self.z, self.bz, self.br)))

    @property
    def centre(self) -> float:
        """Bz at the origin, in T."""
        return float(self.at(0.0, 0.0)[0])

    def at(self, r: ArrayLike, z: ArrayLike) -> tuple[Numbers, Numbers]:
        """Bz and Br in T at these places in mm, which are broadcast together."""
        radii, positions, bz, br = self._arrays
        (i, outward), (j, onward) = _cell(radii, r), _cell(positions, z)

        def between(b: Numbers) -> Numbers:
            near = b[i, j] + onward * (b[i, j + 1] - b[i, j])
            far = b[i + 1, j] + onward * (b[i + 1, j + 1] - b[i + 1, j])
            return np.asarray(near + outward * (far - near))

        return between(bz), between(br)

    def scaled_to(self, field: float) -> Self:
        """The same shape, with this Bz at the centre, in T."""
        r, z, bz, br = self._arrays
        return type(self)(r, z, bz * (field / self.centre), br * (field / self.centre))


def _cell(nodes: Numbers, places: ArrayLike) -> tuple[NDArray[np.intp], Numbers]:
    """The node below each place, and the share of the way to the next."""
    place = np.interp(np.asarray(places, dtype=np.float64), nodes, np.arange(len(nodes)))
    below = np.minimum(np.nan_to_num(place).astype(np.intp), len(nodes) - 2)
    return below, place - below


def is_in_tesla(profile: Profile, field: float | None) -> bool:
    """Whether a profile starts at the `field` that is stated, or at what can be no share of it."""
    if not profile:
        return False
    z, first = profile[0]
    return (first == field and first != 1) or not (0.9 if z == 0 else 0.0) <= first <= 1.1

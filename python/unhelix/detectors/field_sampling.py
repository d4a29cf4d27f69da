"""The map in (r, z) of a field that is given in three dimensions."""

import warnings
from collections.abc import Callable

import numpy as np

from unhelix._core import survey
from unhelix.detectors.field import FieldMap, Numbers

#: Bx, By and Bz in T at each row of x, y and z in mm; NaN where there is no value.
Field = Callable[[Numbers], Numbers]


def sample_field(field: Field, r_max: float, z_max: float) -> FieldMap | float:
    """The field's map out to `r_max` and `z_max` in mm, or its Bz in T if it is uniform.

    Raises:
        InputError: If it is not a solenoid's about the z axis.
    """
    centre, r, z, bz, br, warning = survey.sample_field(field, r_max, z_max)
    if warning:
        warnings.warn(warning, stacklevel=2)
    return FieldMap(r, z, *np.reshape([bz, br], (2, len(r), len(z)))) if r else centre


def check_reach(r: Numbers, z: Numbers, r_max: float, z_max: float) -> None:
    """Warn if a map with these nodes ends inside the tracker, and refuse one in the wrong unit."""
    if warning := survey.check_reach(r[-1], z[0], z[-1], r_max, z_max):
        warnings.warn(warning, stacklevel=2)

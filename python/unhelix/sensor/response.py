"""The response of a sensor to the particles that cross it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import sensor as kernel
from unhelix.errors import InputError
from unhelix.sensor.clusters import Clusters
from unhelix.sensor.model import Sensor, get
from unhelix.species import Species, mass_and_charge
from unhelix.storage.output import PathLike

#: The range and unit of each quantity that describes a crossing.
LIMITS = {
    "momentum": (1e-9, 1e9, " GeV"),
    "mass": (1e-4, 1e6, " GeV"),
    "charge": (0.1, 100, " e in size"),
    "cot_alpha": (-1e12, 1e12, ""),
    "cot_beta": (-1e12, 1e12, ""),
    "x": (-1e4, 1e4, " mm"),
    "y": (-1e4, 1e4, " mm"),
    "field": (-20, 20, " T"),
    "field_y": (-20, 20, " T"),
    "deposit": (0, 1e9, " GeV"),
}


def simulate(
    sensor: Sensor | PathLike,
    species: Species | None,
    momentum: ArrayLike,
    *,
    cot_alpha: ArrayLike = 0.0,
    cot_beta: ArrayLike = 0.0,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    field: ArrayLike = 0.0,
    field_y: ArrayLike = 0.0,
    mass: ArrayLike | None = None,
    charge: ArrayLike | None = None,
    deposit: ArrayLike | None = None,
    fatras: bool = False,
    offsets: ArrayLike | None = None,
    slices: bool = False,
    seed: int = 0,
    first: int = 0,
) -> Clusters:
    """Simulate one cluster for each crossing. All arrays have one value each, or one for all.

    Args:
        species: names or PDG codes; or None, with `mass` in GeV and `charge` (default 1).
        momentum: GeV.
        cot_alpha, cot_beta: the slopes dx/dz and dy/dz; both are 0 at normal incidence.
        x, y: where the mid-plane is crossed, in mm. By default, anywhere in pixel (0, 0).
        field, field_y: the magnetic field along x and along y, in T.
        deposit: the energy left in the sensor, in GeV. By default, and where it is NaN, it is
            drawn.
        fatras: `deposit` is FATRAS's, which is a Landau variate and includes what escapes.
        offsets: cluster i adds up the crossings from `offsets[i]` to `offsets[i + 1]`.
        slices: also record the charge in the sensor's time slices.
        seed, first: cluster i takes its random numbers from (`seed`, `first` + i) alone.
    """
    sensor = get(sensor)
    if slices and not sensor.time_slices:
        raise InputError(f"slices needs a sensor with time_slices, and {sensor.name} has none")
    columns, size = _crossings(
        _particle(species, mass, charge)
        | {"momentum": momentum, "cot_alpha": cot_alpha, "cot_beta": cot_beta, "x": x, "y": y}
        | {"field": field, "field_y": field_y, "deposit": deposit}
    )
    groups = () if offsets is None else offsets
    out: dict[str, Any] = kernel.clusters(
        sensor,
        columns,
        size,
        fatras,
        groups,
        _counter("seed", seed),
        _counter("first", first),
        slices,
    )
    out["saturated"] = out["saturated"].view(np.bool_)
    out["pixel_slices"] = out["pixel_slices"].reshape(-1, sensor.time_slices) if slices else None
    return Clusters(sensor, **out)


def energy_loss(
    species: Species | None,
    momentum: ArrayLike,
    thickness: float,
    *,
    mass: ArrayLike | None = None,
    charge: ArrayLike | None = None,
    deposit: ArrayLike | None = None,
    seed: int = 0,
) -> NDArray[np.float64]:
    """Draw the energy in GeV that each particle loses in `thickness` mm of silicon.

    With FATRAS's `deposit`, it is the ionisation that `simulate` makes of that deposit.
    """
    normal = dict.fromkeys(("cot_alpha", "cot_beta", "field", "field_y"), 0.0)
    columns, size = _crossings(
        _particle(species, mass, charge) | normal | {"momentum": momentum, "deposit": deposit}
    )
    slab = Sensor(thickness=thickness)
    return 1e-6 * kernel.losses(slab, columns, size, True, _counter("seed", seed))


def _particle(
    species: Species | None, mass: ArrayLike | None, charge: ArrayLike | None
) -> dict[str, Any]:
    if (species is None) == (mass is None):
        raise InputError("give either a species or, with species=None, a mass")
    mass, usual = (mass, 1.0) if species is None else mass_and_charge(species)
    return {"mass": mass, "charge": np.abs(usual if charge is None else charge)}


def _crossings(given: dict[str, Any]) -> tuple[dict[str, NDArray[np.float64]], int]:
    """Check the columns that are not None, and count the crossings."""
    columns = {
        name: np.atleast_1d(np.asarray(values, dtype=np.float64))
        for name, values in given.items()
        if values is not None
    }
    for name, column in columns.items():
        low, high, unit = LIMITS[name]
        values = column[~np.isnan(column)] if name == "deposit" else column
        if values.size and not low <= values.min() <= values.max() <= high:
            bad = values[~((values >= low) & (values <= high))][0]
            raise InputError(f"{name} must be between {low:g} and {high:g}{unit}, got {bad}")
    return columns, next((len(values) for values in columns.values() if len(values) != 1), 1)


def _counter(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= int(value) < 2**64:
        raise InputError(f"{name} must be a whole number from 0 to 2^64 - 1, got {value!r}")
    return int(value)

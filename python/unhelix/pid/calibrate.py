"""Calibrate the dE/dx likelihood for a sensor, from its simulated response."""

import dataclasses
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from unhelix import sensor as sensors
from unhelix.errors import InputError
from unhelix.pid.calibration import SPEEDS, Calibration, Floats
from unhelix.pid.saturation import slopes
from unhelix.sensor import Sensor
from unhelix.settings import Settings, setting
from unhelix.storage.output import PathLike

#: Path over thickness. Threshold losses change fastest just off normal incidence.
PATHS = 16 ** (np.array([0, 1, 2, 4, 6, 9, 12]) / 12)
SCORES = np.linspace(-3.2, 3.2, 17)
#: The name of the calibration for energy deposits, and its paths in mm.
SILICON, SILICON_PATHS = "silicon", 0.04 * 2.0 ** np.arange(8)
#: Tracks cross such silicon at this typical path over thickness.
SILICON_SECANT = 1.3


@dataclass(frozen=True)
class CalibrationSettings(Settings):
    clusters: int = setting(5000, "clusters for each speed and path length", within=(500, 10**6))
    field: float = setting(2.0, "magnetic field along the sensor's x", unit="T", within=(-20, 20))
    smearing: float = setting(
        0.02, "relative error of charge over path, from gain and tracking", within=(0.01, 0.5)
    )
    seed: int = setting(1, "random seed", within=(0, 2**32 - 1))


def calibrate(
    sensor: Sensor | PathLike, settings: CalibrationSettings | None = None
) -> Calibration:
    """Simulate clusters on a grid of speeds and path lengths, and keep their quantiles.

    Args:
        sensor: a `Sensor`, its file or a shipped one's name; or `silicon`, for the energy that is
            left in silicon of any thickness, with no read-out.
    """
    settings = settings or CalibrationSettings()
    if sensor == SILICON:
        sensor, paths = _bare(0.3), SILICON_PATHS
        crossed = [_bare(min(path / SILICON_SECANT, 0.3)) for path in paths]
    else:
        sensor = sensors.get(sensor)
        paths = PATHS * sensor.thickness
        # The likelihood applies saturation itself, hit by hit.
        crossed = [dataclasses.replace(sensor, tot_bits=24 if sensor.tot_bits else 0)] * len(paths)
    columns = [_quantiles(*each, settings) for each in zip(crossed, paths, strict=True)]
    strictly_rising = (np.stack(columns, axis=1) + 2e-4 * SCORES / (SCORES[1] - SCORES[0])).round(4)
    provenance = {"command": "unhelix pid calibrate", **dataclasses.asdict(settings)}
    return Calibration(sensor.to_dict(), SPEEDS, paths, SCORES, strictly_rising, provenance)


def _bare(thickness: float) -> Sensor:
    return Sensor(SILICON, 200, 200, thickness, noise=0, threshold=0, tot_bits=0)


def _quantiles(sensor: Sensor, path: float, settings: CalibrationSettings) -> Floats:
    """Those of ln(charge / path) at each speed."""
    # Every cell uses the same random numbers, so that their noise cancels between hypotheses.
    rng = np.random.default_rng(settings.seed)
    direction = slopes(path / sensor.thickness, rng.uniform(-1, 1, settings.clusters))
    error = settings.smearing * rng.standard_normal(settings.clusters)
    levels, rows = [NormalDist().cdf(score) for score in SCORES], []
    for beta_gamma in SPEEDS:
        charge = sensors.simulate(
            sensor, None, beta_gamma, mass=1, field=settings.field, seed=settings.seed, **direction
        ).charge
        seen = charge > 0
        if seen.mean() < 0.1:
            raise InputError(
                f"the threshold of {sensor.name}, {sensor.threshold} electrons, hides "
                f"{1 - seen.mean():.0%} of the particles at beta gamma = {beta_gamma:.2g}"
            )
        rows.append(np.quantile(np.log(charge[seen] / path) + error[seen], levels))
    return np.array(rows)

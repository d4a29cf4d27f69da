"""A pixel sensor and its read-out as data, and the sensors that are shipped."""

import dataclasses
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix._core import sensor as kernel
from unhelix.errors import InputError
from unhelix.settings import Settings, setting
from unhelix.storage.output import PathLike

#: V/mm. No sensor is run on less, and its charge would diffuse over very many pixels.
LEAST_FIELD = 50


@dataclass(frozen=True)
class Sensor(Settings):
    """Fully depleted planar silicon that collects electrons. The defaults are the ODD's pixel.

    x runs along the beam (outward on a disc) and y around it; the pixels are on the +z face.
    """

    name: str = "custom"
    pitch_x: float = setting(0.05, "pitch along the beam", unit="mm", within=(0.005, 200))
    pitch_y: float = setting(0.05, "pitch around the beam", unit="mm", within=(0.005, 200))
    thickness: float = setting(0.125, "depleted silicon", unit="mm", within=(0.01, 2))
    bias: float = setting(125.0, "bias voltage", unit="V", within=(5, 2000))
    temperature: float = setting(263.0, "temperature", unit="K", within=(150, 400))
    noise: float = setting(75.0, "noise of a pixel", unit="electrons", within=(0, 1e5))
    threshold: float = setting(600.0, "threshold of a pixel", unit="electrons", within=(0, 1e6))
    tot_bits: int = setting(8, "bits of time over threshold; 0 reads the charge", within=(0, 24))
    tot_step: float = setting(312.5, "charge of one count", unit="electrons", within=(0.01, 1e6))
    time_slices: int = setting(0, "samples of the charge while it arrives", within=(0, 200))
    slice_time: float = setting(0.2, "time between samples", unit="ns", within=(0.001, 1000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bias < LEAST_FIELD * self.thickness:
            raise InputError(
                f"bias must be at least {LEAST_FIELD} V for each mm of thickness, got "
                f"{self.bias} V for {self.thickness} mm"
            )
        if self.saturation <= self.threshold:
            raise InputError(
                f"threshold must be below the {self.saturation} electrons at which tot_bits and "
                f"tot_step saturate, got {self.threshold} electrons"
            )

    @property
    def saturation(self) -> float:
        """The largest charge that a pixel can report, in electrons."""
        return self.tot_step * (2**self.tot_bits - 1) if self.tot_bits else math.inf

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def differences(self, other: "Sensor") -> list[str]:
        """How `other` differs from this sensor, its name apart. Empty if they respond alike."""
        theirs = other.to_dict()
        return [
            f"{name} {theirs[name]} instead of {value}"
            for name, value in self.to_dict().items()
            if name != "name" and not math.isclose(value, theirs[name], rel_tol=1e-6)
        ]

    def digitise(self, charges: ArrayLike, *, seed: int = 0) -> NDArray[np.float32]:
        """Apply noise, threshold and time over threshold to charges collected elsewhere.

        `charges` is (clusters, rows, columns), or (clusters, slices, rows, columns), where a
        pixel's noise is the same in all its slices.
        """
        raw = np.asarray(charges, dtype=np.float32)
        if not np.isfinite(raw).all():
            raise InputError("charges must be finite, got NaN or infinity")
        shape = (len(raw), 1, *raw.shape[2:]) if raw.ndim == 4 else raw.shape
        noise = self.noise * np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
        return kernel.read_out(self, (raw + noise).ravel()).reshape(raw.shape)


#: The ODD fixes only the size. The rest is typical of HL-LHC pixels: 1 V/um, and a
#: minimum-ionising particle (80 electrons a micron) at an eighth of the range.
ODD_PIXEL = Sensor("odd-pixel")

#: The dE/dx paper's sensor: a minimum-ionising particle reads 128, half of the range.
ATLAS_PIXEL = Sensor(
    "atlas-pixel",
    pitch_x=0.25,
    thickness=0.2,
    bias=150.0,
    temperature=273.0,
    noise=150.0,
    threshold=3000.0,
    tot_step=125.0,
)

#: The smart pixel of the public PixelAV samples, with counts finer than its noise.
SMART_PIXEL = Sensor(
    "smart-pixel",
    pitch_y=0.0125,
    thickness=0.1,
    bias=100.0,
    noise=80.0,
    threshold=400.0,
    tot_bits=10,
    tot_step=40.0,
    time_slices=20,
)

#: The smart pixel's read-out on the ODD's silicon.
ODD_SMART_PIXEL = dataclasses.replace(
    SMART_PIXEL, name="odd-smart-pixel", thickness=ODD_PIXEL.thickness, bias=ODD_PIXEL.bias
)

SENSORS = {s.name: s for s in (ODD_PIXEL, ATLAS_PIXEL, SMART_PIXEL, ODD_SMART_PIXEL)}


def get(sensor: Sensor | PathLike) -> Sensor:
    """A shipped sensor by name, or the one in a JSON file of `Sensor`'s settings."""
    if isinstance(sensor, Sensor):
        return sensor
    if (name := str(sensor).lower().replace("_", "-")) in SENSORS:
        return SENSORS[name]
    path = Path(sensor)
    if not path.is_file():
        raise InputError(f"sensor must be a JSON file or one of {', '.join(SENSORS)}, got {sensor}")
    try:
        values = json.loads(path.read_bytes())
        if not isinstance(values, dict):
            raise InputError('it must hold settings, such as {"thickness": 0.2}')
        return Sensor.from_dict({"name": path.stem} | {k.lower(): v for k, v in values.items()})
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} does not describe a sensor: {error}") from None

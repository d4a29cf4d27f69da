"""How one sensor's cluster charge is distributed, against speed and path length."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from unhelix._core import dedx as kernel
from unhelix.errors import InputError
from unhelix.pid.saturation import Saturation, full_pixel
from unhelix.storage import modelfile
from unhelix.storage.output import PathLike

KIND, VERSION = "dedx-calibration", 1
SHIPPED = Path(__file__).with_name("calibrations")

#: The speeds, as beta gamma, at which the likelihood is tabulated.
SPEEDS = kernel.speeds()
#: ln(charge / path) in electrons a mm, from a tenth of a minimum-ionising particle's to 100 times.
IONISATION = np.log(8e3) + 0.03 * np.arange(232)
PATH_NODES = 13
#: Share of hits whose charge is not the track's: wrong, shared, or cut by a sensor's edge.
OUTLIERS = 0.005
#: No single hit counts as more than this many standard deviations off.
LARGEST_SCORE = 6.0

#: The speeds, as beta gamma, between which `Shape.shifts` are interpolated.
SPEED_KNOTS = np.array([0.3, 0.6, 1.0, 1.6, 2.5, 4.0, 7.0, 14.0, 30.0, 100.0])
#: The peak and the tail of a distribution: ranges of ln(charge / median).
STRETCHES = ((-np.inf, 0.3), (0.3, np.inf))

_ARRAYS = ("beta_gamma", "path", "scores", "quantiles")

Floats = NDArray[np.float64]
#: Rows by (saturated, path, ionisation), and the start and step of the last two axes.
Table = tuple[NDArray[np.float32], float, float, float, float]


@dataclass(frozen=True)
class Shape:
    """How the distribution of ln(charge / path) differs from a calibration's."""

    shifts: tuple[float, ...] = (0.0,) * len(SPEED_KNOTS)  #: at each of `SPEED_KNOTS`
    widths: tuple[float, ...] = (1.0,) * len(STRETCHES)  #: factors on each of `STRETCHES`
    spread: float = 0.0  #: a further Gaussian error
    outliers: float = OUTLIERS

    def __post_init__(self) -> None:
        shifts = len(self.shifts) == len(SPEED_KNOTS) and all(abs(s) <= 1 for s in self.shifts)
        widths = len(self.widths) == len(STRETCHES) and all(0.1 < w < 10 for w in self.widths)
        if not (shifts and widths and 0 <= self.spread <= 1 and 0 < self.outliers < 1):
            raise InputError(f"the shape is out of range: {self}")


class SensorLike(Protocol):
    """What is needed of a `unhelix.sensor.Sensor`."""

    @property
    def name(self) -> str: ...
    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self: ...
    def differences(self, other: Any) -> list[str]: ...


@dataclass(frozen=True, eq=False)
class Calibration:
    """Quantiles of ln(charge / path), as they would be without saturation.

    `quantiles[i, j, k]` belongs to `beta_gamma[i]` and `path[j]`, in mm, and lies at the
    probability of `scores[k]` standard deviations. `unhelix pid calibrate` makes one.

    `python -m training.dedx_calibrations` remakes the shipped ones.
    """

    sensor: Mapping[str, Any]
    beta_gamma: Floats = field(repr=False)
    path: Floats = field(repr=False)
    scores: Floats = field(repr=False)
    quantiles: Floats = field(repr=False)
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        axes = (self.beta_gamma, self.path, self.scores)
        if self.quantiles.shape != tuple(map(len, axes)) or min(self.quantiles.shape) < 2:
            raise InputError(f"quantiles of shape {self.quantiles.shape} do not fit their axes")
        if not all(
            np.isfinite(a).all() and (np.diff(a) > 0).all() for a in (*axes, self.quantiles)
        ):
            raise InputError("quantiles and their axes must be finite and rising")
        if min(self.beta_gamma[0], self.path[0]) <= 0 or "name" not in self.sensor:
            raise InputError("a calibration needs positive speeds and paths, and a named sensor")

    @classmethod
    def of(cls, content: Mapping[str, Any], provenance: Mapping[str, Any]) -> "Calibration":
        """From the content of a file."""
        arrays = {name: np.array(content[name], dtype=np.float64) for name in _ARRAYS}
        return cls(dict(content["sensor"]), provenance=provenance, **arrays)

    @classmethod
    def load(cls, source: PathLike, *, sensor: SensorLike | None = None) -> "Calibration":
        """Read a file, or the shipped calibration of the sensor with this name.

        If `sensor` is given, a calibration that was made for another is refused.
        """
        calibration = shipped().get(str(source))
        if calibration is None and not Path(source).exists():
            raise FileNotFoundError(
                f"calibration must be a file or one of {', '.join(shipped())}, got {source}"
            )
        calibration = calibration or _read(source)
        return calibration if sensor is None else calibrations_for([sensor], calibration)[0]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a JSON file."""
        content = {name: getattr(self, name) for name in ("sensor", *_ARRAYS)}
        modelfile.save(
            path, KIND, VERSION, content, provenance=self.provenance, overwrite=overwrite
        )

    def differences(self, sensor: SensorLike) -> list[str]:
        """How the calibrated sensor differs from this one. Empty if the calibration fits it."""
        return sensor.differences(sensor.from_dict(self.sensor))

    def median(self, beta_gamma: Any, path: float) -> Floats:
        """The median charge over path, in electrons a mm, of a hit on a path of this length."""
        at_path = _resample(self.quantiles, 1, np.log(self.path), np.log([path]))
        medians = _resample(at_path, 2, self.scores, np.zeros(1)).ravel()
        return np.exp(np.interp(np.log(beta_gamma), np.log(self.beta_gamma), medians))

    @cached_property
    def least_ionisation(self) -> float:
        """The median charge over path at the ionisation minimum, in electrons a mm."""
        return float(self.median(4.0, float(np.clip(0.25, self.path[0], self.path[-1]))))

    @property
    def full_pixel(self) -> float:
        """The charge of one saturated pixel, in electrons; infinite if none saturates."""
        return full_pixel(self.sensor)

    @cached_property
    def saturation(self) -> Saturation:
        """What the sensor's range does to a cluster, on the grid of `table`."""
        field = self.provenance.get("field", 2.0)
        return Saturation.simulate(self.sensor, np.exp(self.log_paths), IONISATION, field)

    @cached_property
    def table(self) -> Table:
        """The response as the kernel reads it."""
        return self.reshaped(Shape(), flagged=True)

    def reshaped(self, shape: Shape, *, flagged: bool) -> Table:
        """`table` with another shape. Unless `flagged`, any hit may be saturated."""
        score, share = _shaped(self, shape.shifts, shape.widths)

        step = IONISATION[1] - IONISATION[0]
        if shape.spread > 0:
            share = _blur(shape.spread / step) @ share
            score = _scores(share)
        read, read_score = share, score
        if not flagged:
            read = self.saturation.transfer @ share
            read_score = _scores(read)
        share, read = (
            (1 - shape.outliers) * s + shape.outliers / len(IONISATION) for s in (share, read)
        )
        # A saturated hit says only that the charge was at least what was read.
        above = _sum_above(share)
        rows = _aligned((2, *share.shape[:2], 2 * len(SPEEDS)))
        np.concatenate([np.log(read / step), read_score], axis=2, out=rows[0])
        np.concatenate([np.log(above), _sum_above(share * score) / above], axis=2, out=rows[1])
        first, second = self.log_paths[:2]
        return rows, first, second - first, IONISATION[0], step

    @property
    def log_paths(self) -> Floats:
        """The nodes of `table` in ln(path)."""
        return np.linspace(np.log(self.path[0]), np.log(self.path[-1]), PATH_NODES)


Calibrations = Calibration | PathLike | Sequence[Calibration | PathLike]


def load_each(given: Calibrations) -> list[Calibration]:
    """One calibration or several, each as an object, a file or a shipped sensor's name."""
    each = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [one if isinstance(one, Calibration) else Calibration.load(one) for one in each]


def calibrations_for(sensors: Sequence[SensorLike], given: Calibrations = ()) -> list[Calibration]:
    """One for each sensor, from those given or else those shipped. All given must be of use."""
    offered = load_each(given)
    for calibration in offered:
        if differences := min((calibration.differences(sensor) for sensor in sensors), key=len):
            raise InputError(
                f"the calibration was made for another sensor, {calibration.sensor['name']}, which "
                f"has {', '.join(differences)}"
            )
    chosen = []
    for sensor in sensors:
        fitting = [one for one in (*offered, *shipped().values()) if not one.differences(sensor)]
        if not fitting:
            raise InputError(
                f"the sensor {sensor.name} has no calibration: run `unhelix pid calibrate`"
            )
        chosen.append(fitting[0])
    return chosen


@cache
def shipped() -> dict[str, Calibration]:
    """The calibrations that come with unhelix, by the name of their sensor."""
    return {path.stem: _read(path) for path in sorted(SHIPPED.glob("*.json"))}


def _read(path: PathLike) -> Calibration:
    return modelfile.load(path, KIND, VERSION, Calibration.of)


def _resample(values: Floats, axis: int, old: Floats, new: Floats) -> Floats:
    """Interpolate `values` linearly along one axis, from the nodes `old` to the nodes `new`."""
    weights = np.array([np.interp(new, old, unit) for unit in np.eye(len(old))])
    return np.moveaxis(np.tensordot(values, weights, (axis, 0)), -1, axis)


def stretched(distance: Floats, ends: tuple[float, float]) -> Floats:
    """How much of each signed distance from the median lies between `ends`."""
    return distance.clip(*ends) - min(max(0.0, ends[0]), ends[1])


@lru_cache(maxsize=2)  # most steps of a fit change only the spread and the outliers
def _shaped(
    calibration: Calibration, shifts: tuple[float, ...], widths: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """The `_distributions` of a calibration, given these members of a `Shape`."""
    quantiles = _resample(calibration.quantiles, 0, np.log(calibration.beta_gamma), np.log(SPEEDS))
    quantiles = _resample(quantiles, 1, np.log(calibration.path), calibration.log_paths)
    median = _resample(quantiles, 2, calibration.scores, np.zeros(1))
    shift = np.interp(np.log(SPEEDS), np.log(SPEED_KNOTS), shifts)[:, None, None]
    quantiles += shift + sum(
        (width - 1) * stretched(quantiles - median, ends)
        for width, ends in zip(widths, STRETCHES, strict=True)
    )
    return _distributions(quantiles, calibration.scores)


def _distributions(quantiles: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The normal score and the share of hits, by (path, ionisation, speed)."""
    slopes = np.diff(scores) / np.diff(quantiles)
    # Beyond the last quantiles the score goes on as it ended, out to where it is cut off.
    ends = np.array([min(-LARGEST_SCORE, scores[0] - 1), max(LARGEST_SCORE, scores[-1] + 1)])
    far = quantiles[..., [0, -1]] + (ends - scores[[0, -1]]) / slopes[..., [0, -1]]
    nodes = np.concatenate([far[..., :1], quantiles, far[..., 1:]], axis=2)
    levels, middles = np.insert(ends, 1, scores), (scores[1:] + scores[:-1]) / 2
    score = _interpolate_rows(IONISATION, nodes, levels)
    slope = _interpolate_rows(score, middles, np.log(slopes))
    score, slope = (np.ascontiguousarray(each.transpose(1, 2, 0)) for each in (score, slope))
    density = np.exp(slope - score**2 / 2)
    return score, density / density.sum(axis=1, keepdims=True)


def _interpolate_rows(x: Floats, nodes: Floats, values: Floats) -> Floats:
    """`np.interp` along the last axis, in one call: the rows are laid end to end."""
    nodes, values = np.broadcast_arrays(nodes, values)
    rows = np.arange(nodes[..., 0].size).reshape(*nodes.shape[:-1], 1)
    shift = rows * (np.ptp(nodes) + 1)
    within = x.clip(nodes[..., :1], nodes[..., -1:])
    return np.interp(within + shift, (nodes + shift).ravel(), values.ravel())


def _blur(width: float) -> Floats:
    """The matrix of a Gaussian error of `width` steps of `IONISATION`."""
    from scipy.special import ive

    # Unlike a sampled Gaussian, this kernel has the right variance even within one step.
    steps = np.arange(len(IONISATION))
    blur = ive(steps, width**2)[np.abs(steps[:, None] - steps)]
    blur[blur < 1e-30] = 0
    return blur / blur.sum(axis=0)


def _scores(share: Floats) -> Floats:
    from scipy.special import ndtri

    return -ndtri(_sum_above(share).clip(1e-12, 1 - 1e-12)).clip(-LARGEST_SCORE, LARGEST_SCORE)


def _aligned(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _sum_above(values: Floats) -> Floats:
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1] - values / 2

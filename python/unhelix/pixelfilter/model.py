"""A trained cluster filter, and its file."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.errors import InputError
from unhelix.pixelfilter.clusters import ROWS, TIME_SLICES
from unhelix.pixelfilter.device import AnalogueDevice
from unhelix.pixelfilter.features import Features
from unhelix.pixelfilter.machine import Floats, Kernel, Machine
from unhelix.pixelfilter.placement import Placement
from unhelix.storage import modelfile
from unhelix.storage.output import PathLike

KIND, VERSION = "cluster filter", 2  # 2 adds `device` and raw features
SHIPPED = Path(__file__).with_name("models")
#: The signal efficiencies at which a model records its threshold; others are interpolated.
EFFICIENCIES = 1 - np.geomspace(0.99, 1e-4, 120)
#: A cluster's centroid may lie this far outside the module that the model knows, in mm.
EDGE_TOLERANCE = 0.1


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.json"))


@dataclass(frozen=True, eq=False)
class ClusterFilter:
    """Scores clusters of one sensor in one place; a high score means high pT.

    Unlike in the paper, each of the 13 rows is by default the square root of its share of the
    charge, counted from the cluster's edge. Labels split at 0.2 GeV (`--label-pt`), but the lower
    class weighs only 2% of the upper (`--soft-weight`), which puts the margin in the signal's tail,
    where the cut lies. The working point is a signal efficiency, not the score's sign. Single
    pixels are judged like other clusters, since a stiff track can make one.

    `python -m training.filter_models` remakes the shipped models.
    """

    machine: Machine
    features: Features
    efficiencies: Floats  #: rising
    thresholds: Floats  #: the cut on the score that gives each of them
    sensor: dict[str, Any]  #: the settings of the `Sensor` that it was trained for
    placement: Placement
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: If it was trained for one, the device. `machine` is then as that stores it, and the
    #: thresholds allow for its noise, which `score` leaves out.
    device: AnalogueDevice | None = None

    def __post_init__(self) -> None:
        width = ROWS * (1 + len(self.features.slices)) + 1
        if not all(time in range(TIME_SLICES) for time in self.features.slices):
            raise InputError(f"time slices must be below {TIME_SLICES}, got {self.features.slices}")
        if self.features.mean.shape != (width,) or self.features.scale.shape != (width,):
            raise InputError(f"the features' mean and scale must have {width} entries")
        if not (np.isfinite(self.features.mean).all() and np.all(self.features.scale > 0)):
            raise InputError("the features' mean must be finite and their scale positive")
        if self.efficiencies.shape != self.thresholds.shape or not (
            np.all(np.diff(self.efficiencies) > 0) and np.all(np.diff(self.thresholds) <= 0)
        ):
            raise InputError("thresholds must fall as efficiencies rise")
        self.machine.decision_function(np.zeros((0, width)))  # checks shapes and values

    def threshold(self, efficiency: float) -> float:
        """The cut on the score that keeps this share of the clusters above 2 GeV."""
        if not self.efficiencies[0].round(9) <= efficiency <= 1:
            raise InputError(
                f"signal efficiency must be between {self.efficiencies[0]:.2g} and 1, "
                f"got {efficiency}"
            )
        return float(np.interp(efficiency, self.efficiencies, self.thresholds, right=-np.inf))

    def score(self, profile: ArrayLike, y0: ArrayLike, slices: ArrayLike | None = None) -> Floats:
        """Score clusters; the higher, the stiffer.

        Args:
            profile: (n, 13), the electrons in each row of pixels.
            y0: (n,), the position across the module, in mm.
            slices: (n, 20, 13), the profile every 200 ps, if the model uses that.

        Returns:
            A score for each. It is infinity for a cluster that the model cannot judge: one with no
            charge, with a value that is not finite, or off the module.
        """
        X, judged = self.inputs(profile, y0, slices)
        return np.where(judged, self.machine.decision_function(X), np.inf)

    def inputs(
        self, profile: ArrayLike, y0: ArrayLike, slices: ArrayLike | None = None
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """What the machine reads of the clusters that `score` takes, and which it can judge."""
        X, judged = self.features(profile, y0, slices)
        reach = self.placement.half_width + EDGE_TOLERANCE
        judged &= np.abs(np.where(judged, y0, 0)) <= reach  # comparing a NaN would trip ACTS's trap
        X[~judged] = 0
        return self.device.inputs(X) if self.device else X, judged

    def keep(
        self,
        profile: ArrayLike,
        y0: ArrayLike,
        slices: ArrayLike | None = None,
        *,
        efficiency: float,
    ) -> NDArray[np.bool_]:
        """Which clusters to read out.

        Args:
            profile, y0, slices: as for `score`.
            efficiency: the share of the clusters above 2 GeV to keep.

        Returns:
            True for each cluster that is kept.
        """
        return self.score(profile, y0, slices) >= self.threshold(efficiency)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a JSON file."""
        content = {
            "kernel": self.machine.kernel._asdict(),
            "support": self.machine.support,
            "weights": self.machine.weights,
            "bias": self.machine.bias,
            "features": dataclasses.asdict(self.features),
            "efficiencies": self.efficiencies,
            "thresholds": self.thresholds,
            "sensor": self.sensor,
            "placement": dataclasses.asdict(self.placement),
            "device": self.device and dataclasses.asdict(self.device),
        }
        modelfile.save(
            path, KIND, VERSION, content, provenance=self.provenance, overwrite=overwrite
        )

    @classmethod
    def load(cls, model: PathLike = "smart-pixel") -> Self:
        """A shipped model by name, or the one in a file."""
        path = SHIPPED / f"{model}.json" if model in shipped_models() else Path(model)
        if not path.is_file():
            names = ", ".join(shipped_models())
            raise FileNotFoundError(f"model must be a file or one of {names}, got {model}")
        return modelfile.load(path, KIND, VERSION, cls._build)

    @classmethod
    def _build(cls, content: dict[str, Any], provenance: dict[str, Any]) -> Self:
        def arrays(source: dict[str, Any], *names: str) -> list[Floats]:
            return [np.array(source[name], dtype=float) for name in names]

        kernel = Kernel(**{name: float(value) for name, value in content["kernel"].items()})
        support, weights = arrays(content, "support", "weights")
        features, device = content["features"], content.get("device")
        mean, scale = arrays(features, "mean", "scale")
        efficiencies, thresholds = arrays(content, "efficiencies", "thresholds")
        return cls(
            Machine(kernel, support, weights, float(content["bias"])),
            Features(mean, scale, tuple(features["slices"]), bool(features.get("raw"))),
            efficiencies,
            thresholds,
            dict(content["sensor"]),
            Placement(**content["placement"]),
            dict(provenance),
            AnalogueDevice(**device) if device else None,
        )

"""Named histograms of plain counts, whose sum does not depend on how a run was split."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unhelix.storage.modelfile import stamp
from unhelix.storage.output import PathLike, root_file
from unhelix.validation.root_export import for_root

if TYPE_CHECKING:
    from hist import Hist


@dataclass(frozen=True)
class Axis:
    label: str
    edges: tuple[float, ...]


def axis(label: str, edges: ArrayLike) -> Axis:
    """Describe a histogram axis. The label carries the unit."""
    return Axis(label, tuple(np.asarray(edges, dtype=float).tolist()))


_COUNTER = axis("count", [0, 1])
PT = axis(
    "pT [GeV]",
    [
        *(0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 3, 5),
        *(10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20_000),
    ],
)
#: Species are compared within these bins, in which a cut on dE/dx is a fair test.
MOMENTUM_STEPS = axis("p [GeV]", np.arange(3, 21) / 10)


def centre_and_width(counts: NDArray[Any], edges: NDArray[Any]) -> tuple[float, float] | None:
    """The median and half the central 68% of `counts`, which include under- and overflow.

    None for fewer than ten entries, or if that interval leaves the axis.
    """
    if counts.sum() < 10:
        return None
    below = np.cumsum(counts)[:-1] / counts.sum()
    levels = np.array([0.158655, 0.5, 0.841345])
    if below[0] >= levels[0] or below[-1] < levels[-1]:
        return None
    low, centre, high = np.interp(levels, below, edges)
    return float(centre), float(high - low) / 2


def clopper_pearson(passed: ArrayLike, total: ArrayLike) -> NDArray[np.float64]:
    """The lower and the upper ends of the central 68% interval of a share."""
    # hist.intervals gives the same, but loads scipy.stats, which takes most of a second.
    from scipy.special import betaincinv

    good = np.asarray(passed, dtype=float)
    bad, tail = np.asarray(total, dtype=float) - good, math.erfc(0.5**0.5) / 2
    low = np.where(good > 0, betaincinv(np.where(good > 0, good, 1), bad + 1, tail), 0.0)
    high = np.where(bad > 0, betaincinv(good + 1, np.where(bad > 0, bad, 1), 1 - tail), 1.0)
    return np.stack([low, high])


@dataclass(frozen=True)
class Rate:
    """So many of so many. For weighted events both are floats: effective entries."""

    passed: float
    total: float

    @property
    def value(self) -> float | None:
        return self.passed / self.total if self.total else None

    @property
    def interval(self) -> list[float]:
        """The ends of the central 68% Clopper-Pearson interval."""
        return clopper_pearson(self.passed, self.total).tolist()

    def as_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "total": self.total, "interval": self.interval}

    def __str__(self) -> str:
        if self.value is None:
            return "no entries"
        down, up = (100 * abs(end - self.value) for end in self.interval)
        counts = f"{self.passed:.0f} of {self.total:.0f}"
        weighted = " effective entries" * isinstance(self.total, float)
        return f"{self.value:.2%} +{up:.2f} -{down:.2f} ({counts}{weighted})"


def packed_axes(histograms: Mapping[str, Any]) -> NDArray[np.uint8]:
    """The names and axes of these histograms, as an array."""
    axes = {
        name: [(each.label, each.edges.tolist()) for each in histogram.axes]
        for name, histogram in histograms.items()
    }
    return np.frombuffer(json.dumps(axes).encode(), dtype=np.uint8)


def unpacked_axes(packed: NDArray[np.uint8]) -> dict[str, list[Axis]]:
    """The axes in `packed_axes`, by the name of their histogram."""
    named = json.loads(packed.tobytes())
    return {name: [Axis(*each) for each in axes] for name, axes in named.items()}


class Histograms(dict[str, "Hist[Any]"]):
    """`hist.Hist` objects by name, each made when it is first filled."""

    def _empty(self, axes: list[Axis]) -> Any:
        import hist

        return hist.Hist(*(hist.axis.Variable(each.edges, label=each.label) for each in axes))

    def _get(self, name: str, axes: list[Axis]) -> Any:
        if name not in self:
            self[name] = self._empty(axes)
        return self[name]

    def fill(self, name: str, *columns: tuple[Axis, ArrayLike]) -> None:
        """Fill with one (axis, values) pair per dimension. Rows with a NaN are skipped."""
        values = np.array([column for _, column in columns], dtype=float).reshape(len(columns), -1)
        known = ~np.isnan(values).any(axis=0)
        self._get(name, [each for each, _ in columns]).fill(*values[:, known])

    def fill_rate(self, name: str, column: tuple[Axis, ArrayLike], passed: ArrayLike) -> None:
        """Fill `name_total` with all rows, and `name_passed` with those that passed."""
        along, values = column
        self.fill(f"{name}_total", column)
        self.fill(f"{name}_passed", (along, np.asarray(values)[np.asarray(passed, dtype=bool)]))

    def count(self, name: str, number: int = 1) -> None:
        """Add to a histogram of one bin."""
        self._get(name, [_COUNTER]).view()[0] += number

    def total(self, name: str) -> int:
        """The number of entries, under- and overflow included."""
        return int(self[name].values(flow=True).sum()) if name in self else 0

    def rate(self, name: str, bins: slice = slice(None)) -> Rate:
        """The share that passed, of the entries of `fill_rate` in `bins`. The underflow is 0."""
        if f"{name}_total" not in self:
            return Rate(0, 0)
        return Rate(*(int(each[bins].sum()) for each in self.rate_bins(name, flow=True)))

    def rate_bins(self, name: str, *, flow: bool = False) -> tuple[NDArray[Any], NDArray[Any]]:
        """In each bin of `fill_rate`: how many passed, and how many there were."""
        return self[f"{name}_passed"].values(flow=flow), self[f"{name}_total"].values(flow=flow)

    def __iadd__(self, other: "Histograms") -> Self:
        for name, histogram in other.items():
            if name in self:
                self[name] += histogram
            else:
                self[name] = histogram.copy()
        return self

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Pack the axes and the occupied bins into plain arrays."""
        counts = np.concatenate([[], *(each.values(flow=True).ravel() for each in self.values())])
        occupied = np.flatnonzero(counts)
        return {
            "histograms.axes": packed_axes(self),
            "histograms.bins": occupied,
            "histograms.counts": counts[occupied],
        }

    def add_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Add what `to_arrays` packed."""
        bins, counts = arrays["histograms.bins"], arrays["histograms.counts"]
        start = 0
        for name, axes in unpacked_axes(arrays["histograms.axes"]).items():
            view = self._get(name, axes).view(flow=True)
            mine = slice(*np.searchsorted(bins, [start, start + view.size]))
            view[np.unravel_index(bins[mine] - start, view.shape)] += counts[mine]
            start += view.size

    def ratio(self, name: str) -> Any:
        """The share that passed in each bin of `fill_rate`, with half its interval as error."""
        import hist

        passed, total = self.rate_bins(name)
        low, high = clopper_pearson(passed, total)
        ratio: Any = hist.Hist(*self[f"{name}_total"].axes, storage=hist.storage.Weight())
        ratio.view().value = passed / np.where(total > 0, total, 1)
        ratio.view().variance = np.where(total > 0, ((high - low) / 2) ** 2, 0.0)
        return ratio

    def write(self, path: PathLike) -> None:
        """Write a ROOT file, in which each rate also appears as its `ratio`: see `root_export`."""
        rates = (name.removesuffix("_passed") for name in self if name.endswith("_passed"))
        ratios = {name: self.ratio(name) for name in rates if f"{name}_total" in self}
        with root_file(path, stamp("histograms", 1)) as file:
            file.update(for_root(self | ratios))

"""Histograms of events that carry weights, whose sums do not depend on how a run was split.

Sums of floats depend on their order. So each event's own counts travel to where the ranges are
merged, and are weighted and added there in the order of the events.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unhelix.validation.histograms import Axis, Histograms, Rate, packed_axes, unpacked_axes

#: Decimals of normalised weights: enough that equal weights give back the whole counts.
_DECIMALS = 7


class EventLog:
    """Notes what each event adds to some `Histograms`."""

    def __init__(self, histograms: Histograms) -> None:
        self._histograms = histograms
        self._before: dict[str, NDArray[np.float64]] = {}
        self._entries = defaultdict[str, list[NDArray[np.float64]]](list)

    def end_event(self, weight: float) -> None:
        """Give this weight to all that was filled since the last call."""
        for name, histogram in self._histograms.items():
            now = histogram.values(flow=True).flatten()
            added = now - self._before.get(name, 0)
            bins = np.flatnonzero(added)
            self._entries[name].append(np.stack([bins, added[bins], np.full(len(bins), weight)]))
            self._before[name] = now

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Pack the log for `WeightedHistograms.add_arrays`: bin, count and weight of each entry."""
        entries = [np.hstack(self._entries[name]) for name in self._histograms]
        return {
            "weighted.axes": packed_axes(self._histograms),
            "weighted.ends": np.cumsum([each.shape[1] for each in entries]),
            "weighted.entries": np.hstack(entries),
        }


def effective_scale(sums: Any, squares: Any) -> NDArray[np.float64]:
    """The factor that turns sums of weights into as many unweighted entries as are as precise."""
    return np.divide(sums, squares, out=np.zeros(np.shape(sums)), where=np.greater(squares, 0))


def effective_rate(passed: Any, total: Any, squares: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Effective entries that passed, and all of them. Negative weights cannot leave 0 to 100%."""
    scale = effective_scale(total, squares)
    passed, total = np.round(scale * passed, _DECIMALS), np.round(scale * total, _DECIMALS)
    return np.clip(passed, 0, total), total


class WeightedHistograms(Histograms):
    """Each bin holds the sum of its entries' weights, and as its variance that of their squares.

    A rate's counts are effective entries, so its interval is that of an equally precise sample.
    """

    def _empty(self, axes: list[Axis]) -> Any:
        import hist

        return hist.Hist(*super()._empty(axes).axes, storage=hist.storage.Weight())

    def add_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Add what an `EventLog` packed."""
        entries = np.split(arrays["weighted.entries"], arrays["weighted.ends"][:-1], axis=1)
        named = unpacked_axes(arrays["weighted.axes"]).items()
        for (name, axes), (bins, counts, weights) in zip(named, entries, strict=True):
            view = self._get(name, axes).view(flow=True)
            where = np.unravel_index(bins.astype(np.intp), view.shape)
            np.add.at(view.value, where, counts * weights)
            np.add.at(view.variance, where, counts * weights**2)

    def normalised(self, events: str) -> Self:
        """A copy to read figures from, in which the counter `events` holds the effective events.

        Its bins then read like counts, whatever the weights' unit. None of them is negative.
        """
        counter, scaled = self[events].sum(), type(self)()
        scale = float(effective_scale(counter.value, counter.variance))
        for name, histogram in self.items():
            scaled[name] = histogram * scale
            view: Any = scaled[name].view(flow=True)
            view.value = np.round(view.value, _DECIMALS)
            if not name.endswith(
                ("_passed", "_total")
            ):  # a rate is clipped after its bins are added
                view.value = np.maximum(view.value, 0)
        return scaled

    def total(self, name: str) -> float:  # type: ignore[override]
        """The sum of the weights, under- and overflow included."""
        return float(self[name].values(flow=True).sum()) if name in self else 0.0

    def rate(self, name: str, bins: slice = slice(None)) -> Rate:
        if f"{name}_total" not in self:
            return Rate(0, 0)
        sums = (each[bins].sum() for each in self._sums(name, flow=True))
        return Rate(*map(float, effective_rate(*sums)))

    def rate_bins(self, name: str, *, flow: bool = False) -> tuple[NDArray[Any], NDArray[Any]]:
        return effective_rate(*self._sums(name, flow))

    def _sums(self, name: str, flow: bool) -> tuple[Any, ...]:
        total = self[f"{name}_total"]
        return *super().rate_bins(name, flow=flow), total.variances(flow=flow)

"""The machine's inputs: the 13 rows of the y-profile and y0, put on a common scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhelix.pixelfilter.clusters import ROWS, Clusters
from unhelix.pixelfilter.machine import Floats

#: Time slices that a model may add: 0.2 and 0.6 ns. Early charge comes from near the pixels, and
#: so tells which end of the cluster is which; further slices gained nothing.
EARLY_SLICES = (0, 2)
#: y0 decides what length to expect, so it gets twice the spread of the most variable row.
Y0_SPREAD = 2.0


def _from_edge(rows: NDArray[Any], start: NDArray[np.intp]) -> NDArray[np.float32]:
    """Each cluster's rows, last to first, from the `start`-th on."""
    padded = np.zeros((len(rows), 2 * ROWS), np.float32)
    padded[:, :ROWS] = rows[:, ::-1]
    return sliding_window_view(padded, ROWS, axis=1)[np.arange(len(rows)), start]


def shapes(
    profile: NDArray[Any], y0: NDArray[Any], slices: NDArray[Any] | None, used: tuple[int, ...]
) -> Floats:
    """The square root of each row's share of the charge, counted from the cluster's edge; and y0.

    Where the window lies and how much charge a track leaves say nothing about pT, and the root
    evens out the fluctuations of large and small rows.
    """
    parts = [profile]
    if used:
        if slices is None:
            raise ValueError("this model needs time slices, and the clusters have none")
        parts += [slices[:, time] for time in used]
    start = np.argmax(profile[:, ::-1] > 0, axis=1)
    rows = [np.maximum(_from_edge(part, start), 0) for part in parts]
    total = np.maximum(np.einsum("ij->i", rows[0]), 1)[:, None]
    return np.concatenate([*(np.sqrt(r / total) for r in rows), y0[:, None]], axis=1, dtype=float)


@dataclass(frozen=True, eq=False)
class Features:
    """`shapes`, standardised. The rows share one scale, so that a rarely hit row stays small."""

    mean: Floats
    scale: Floats
    slices: tuple[int, ...] = ()

    @classmethod
    def fit(cls, clusters: Clusters, slices: tuple[int, ...] = ()) -> Self:
        values = shapes(clusters.profile, clusters.y0, clusters.slices, slices)
        spread = values.std(axis=0)
        scale = np.append(np.full(len(spread) - 1, spread[:-1].max()), spread[-1] / Y0_SPREAD)
        return cls(values.mean(axis=0), np.where(scale > 0, scale, 1.0), slices)

    def __call__(
        self, profile: NDArray[Any], y0: NDArray[Any], slices: NDArray[Any] | None = None
    ) -> Floats:
        values = shapes(profile, y0, slices, self.slices)
        values -= self.mean
        values /= self.scale
        return values

    def of(self, clusters: Clusters) -> Floats:
        return self(clusters.profile, clusters.y0, clusters.slices)

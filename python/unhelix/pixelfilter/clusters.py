"""Pixel clusters as the filter sees them, with the truth that training needs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROWS = 13  #: of the y-profile
TIME_SLICES = 20


@dataclass(frozen=True, eq=False)
class Clusters:
    """Columns with one entry per cluster."""

    profile: NDArray[np.float32]  #: (n, 13): electrons in each row of pixels
    y0: NDArray[np.floating]  #: position across the module, mm
    pt: NDArray[np.floating]  #: true, GeV; signed by charge where the source gives that
    size: NDArray[np.integer]  #: pixels with charge
    slices: NDArray[np.float32] | None = None  #: (n, 20, 13): the profile so far, every 200 ps
    tracked: NDArray[np.bool_] | None = None  #: whether a reconstructed track uses the cluster

    def __post_init__(self) -> None:
        rows = {"profile": (ROWS,), "slices": (TIME_SLICES, ROWS)}
        for name, column in self._columns().items():
            if column.shape != (shape := (len(self), *rows.get(name, ()))):
                raise ValueError(f"{name} must have shape {shape}, got {column.shape}")

    def _columns(self) -> dict[str, Any]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in columns.items() if column is not None}

    def __len__(self) -> int:
        return len(self.pt)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Clusters":
        return Clusters(**{name: column[rows] for name, column in self._columns().items()})

    @classmethod
    def concatenate(cls, parts: Sequence["Clusters"]) -> "Clusters":
        """Join samples, keeping the columns that all of them have."""
        tables = [part._columns() for part in parts]
        shared = [name for name in tables[0] if all(name in table for table in tables)]
        return cls(**{name: np.concatenate([table[name] for table in tables]) for name in shared})

    def split(self, share: float, seed: int = 0) -> tuple["Clusters", "Clusters"]:
        """About `share` of the clusters and the rest, each in random order.

        Clusters of equal |pT| stay together: productions reuse a particle for several clusters.
        """
        rng = np.random.default_rng(seed)
        particles, particle = np.unique(np.abs(self.pt), return_inverse=True)
        order = rng.permutation(len(self))
        first = (rng.permutation(len(particles)) < share * len(particles))[particle[order]]
        return self[order[first]], self[order[~first]]

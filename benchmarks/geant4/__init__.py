"""Geant4 events in the ODD's tracker. `python -m benchmarks.geant4` makes and caches them."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet

#: Each sample, and the simulations that are overlaid to make it.
SAMPLES = {"ttbar": ("ttbar",), "displaced": ("ttbar", "muons"), "electrons": ("electrons",)}

Columns = dict[str, np.ndarray]


def cache() -> Path:
    return Path(os.environ.get("UNHELIX_GEANT4") or Path.home() / ".cache/unhelix/geant4")


def folder(sample: str, seed: int) -> Path:
    """Holds `points/`, which `unhelix find` reads, and `acts/`, which ACTS's CSV readers do."""
    path = cache() / f"{sample}-{seed}"
    if not path.is_dir():
        raise SystemExit(
            f"{path} does not exist. "
            f"Make it with: python -m benchmarks.geant4 {sample} --seed {seed}"
        )
    return path


def _read(path: Path) -> Columns:
    table = pyarrow.parquet.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}


def events(sample: str, seed: int) -> Iterator[tuple[Columns, Columns]]:
    """The space points and particles of each event; `digitise.write_points` names the columns.

    A point's `particle` is a row of the particles, which are in the order of ACTS's container.
    """
    for path in sorted(folder(sample, seed).glob("points/*-hits.parquet")):
        hits = _read(path)
        particles = _read(path.with_name(path.name.replace("hits", "particles")))
        ids = particles["particle_id"]
        order = np.argsort(ids)
        hits["particle"] = order[np.searchsorted(ids, hits["particle_id"], sorter=order)]
        yield hits, particles

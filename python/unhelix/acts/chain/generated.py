"""What ACTS's particles do not hold: their collision, parent and decay, in a table beside them."""

from typing import Any

import acts
import acts.arrow
import acts.examples
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.sources.events import GeneratedEvent
from unhelix.acts.sources.particles import PARTICLE
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle, tableColumns
from unhelix.acts.tables import arrowTable

#: The table's key. Row i is the particle whose barcode has the number i + 1.
GENERATED = "generated_table"
_PHOTON = 22


def generatedTable(event: GeneratedEvent, number: int) -> Any:
    particles = np.concatenate(event.vertices, dtype=PARTICLE)
    collision = np.arange(len(event.vertices)).repeat([len(each) for each in event.vertices])
    descent: Columns = {}
    for name in ("parent", "ancestor"):
        known, numbers = particles[name] >= 0, np.full(len(particles), -1)
        pairs = collision << 32 | particles[name]
        numbers[known] = np.unique(pairs[known], return_inverse=True)[1]
        descent |= {f"{name}_pdg": particles[f"{name}_pdg"], name: numbers}
    # By its own speed: the time that a file gives the decay need not agree with its place.
    slowness = np.hypot(1, particles["mass"] / np.linalg.norm(particles["momentum"], axis=1))
    columns = {
        **{f"collision_{axis}": particles["origin"][:, i] for i, axis in enumerate("xyz")},
        **descent,
        "pdg": particles["pdg"],
        "px": particles["momentum"][:, 0].astype(np.float32),
        "decay_time": particles["position"][:, 3] + particles["flight"] * slowness,
    }
    own = number if event.hepmc_number is None else event.hepmc_number
    header = {"hepmc_number": str(own), "weight": repr(float(event.weight))}
    return arrowTable(columns, header)


class GeneratedReader:
    """Reads that table for a stage that comes after FATRAS."""

    def __init__(self, stage: Any) -> None:
        self._table = readHandle(stage, acts.arrow.ArrowTable, GENERATED)
        kind = acts.examples.SimParticleContainer
        self._particles = readHandle(stage, kind, "particles_simulated")

    def header(self, store: Any) -> tuple[int, float]:
        """The event's number and weight in its HepMC file; without one, its own number and 1."""
        metadata = self._table(store).as_table().schema.metadata
        return int(metadata[b"hepmc_number"]), float(metadata[b"weight"])

    def columns(self, store: Any, simulated: Any) -> Columns:
        """One row for each simulated particle, given ACTS's table of those."""
        table = tableColumns(self._table(store).as_table())
        added = ~eventColumn(simulated, "primary")
        rows = self._rows(store, table.pop("px"), eventColumn(simulated, "px"), added)
        columns = {name: column[rows] for name, column in table.items()}
        # FATRAS adds only the photons that electrons radiate, and the pairs that those convert to.
        radiator = columns.pop("pdg")
        made_by = np.where(eventColumn(simulated, "pdg_id") == _PHOTON, radiator, _PHOTON)
        for name in ("parent", "ancestor"):
            columns[f"{name}_pdg"][added], columns[name][added] = made_by[added], -1
        columns["decay_time"][added] = np.inf
        return columns

    def _rows(
        self, store: Any, generated_px: NDArray[Any], px: NDArray[Any], added: NDArray[np.bool_]
    ) -> NDArray[np.int64]:
        """The generated particle that each simulated one is, or came of.

        FATRAS keeps the order, and puts what it adds behind its source, but leaves out the few
        that it cannot follow. Only where px does not tell which those are are the barcodes read.
        """
        followed = np.flatnonzero(np.isin(generated_px, px[~added]))
        if np.array_equal(generated_px[followed], px[~added]):
            return followed[np.cumsum(~added) - 1]
        return np.fromiter((p.particleId.particle for p in self._particles(store)), np.int64) - 1

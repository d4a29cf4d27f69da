"""The simulation's truth as numpy arrays. Only validation reads it."""

from dataclasses import dataclass
from typing import Any

import acts
import acts.arrow
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.chain.generated import GeneratedReader
from unhelix.acts.sources.events import LONG_LIVED_VERTEX
from unhelix.acts.sources.species import STRANGE
from unhelix.acts.stages.handles import Columns, eventColumn, readHandle
from unhelix.acts.stages.simulated import MeasuredHits, addSimulationTables


@dataclass(frozen=True)
class Truth:
    #: pdg, charge, pt, eta, phi, vx, vy, vz, vt, n_measurements, and `displaced` for the daughters
    #: of the long-lived particles that the event source added. Then `collision`, from 1, and its
    #: place collision_x, _y and _z; `parent_pdg` of the last ancestor that flew, or 0; `parent`, a
    #: number that its daughters share, or -1; and `strange` if it is a neutral kaon or a hyperon.
    #: `ancestor` and `ancestor_pdg` look through charm, beauty and taus, to the head of a cascade.
    particles: Columns
    hits: Columns  #: unsmeared x, y, z, with volume, layer and the row of the particle
    #: volume, layer and particle. Where hits have merged, the particle of highest pT.
    measurements: Columns
    hepmc_number: int = 0  #: without a HepMC file, the number of the event
    weight: float = 1.0

    def particle_of(self, measurements: NDArray[np.int64]) -> NDArray[np.int64]:
        """The particle of each row of `measurementIndices`; -1 where a stereo pair mixes two."""
        first, second = self.measurements["particle"][measurements].T
        return np.where((measurements[:, 1] < 0) | (first == second), first, -1)


class TruthReader:
    """Reads `Truth` for a `stage` that is about to be added to `s`, after `addSimulation`."""

    def __init__(self, stage: Any, s: Any) -> None:
        tables = addSimulationTables(s)
        self._generated = GeneratedReader(stage)
        self._particles = readHandle(stage, acts.arrow.ArrowTable, tables.particles)
        self._hits = readHandle(stage, acts.arrow.ArrowTable, tables.hits)
        self._measured = MeasuredHits(stage, s)

    def __call__(self, context: Any) -> Truth:
        store = context.eventStore
        table = self._particles(store).as_table()
        particles = _particles(table) | self._generated.columns(store, table)
        del particles["decay_time"]
        particles["strange"] = np.isin(np.abs(particles["parent_pdg"]), STRANGE)
        hits = _hits(self._hits(store).as_table())
        measurement, hit = self._measured(store, np.ones(len(hits["x"]), bool))
        particle, count = hits["particle"][hit], len(particles["pt"])
        particles["n_measurements"] = np.bincount(particle[particle >= 0], minlength=count)

        is_first = np.diff(measurement, prepend=-1) != 0
        chosen, pt = hit[is_first], np.append(particles["pt"], 0)[hits["particle"]]
        for merged, other in zip(measurement[~is_first], hit[~is_first], strict=True):
            if pt[other] > pt[chosen[merged]]:
                chosen[merged] = other
        measurements = {name: hits[name][chosen] for name in ("volume", "layer", "particle")}
        return Truth(particles, hits, measurements, *self._generated.header(store))


def _particles(table: Any) -> Columns:
    px, py, pz = (eventColumn(table, name).astype(float) for name in ("px", "py", "pz"))
    pt = np.hypot(px, py)
    is_long_lived = eventColumn(table, "vertex_primary") == LONG_LIVED_VERTEX
    return {
        "pdg": eventColumn(table, "pdg_id"),
        "pt": pt,
        "eta": np.arcsinh(pz / np.maximum(pt, 1e-9)),
        "phi": np.arctan2(py, px),
        **{name: eventColumn(table, name).astype(float) for name in ("charge", "vx", "vy", "vz")},
        "vt": eventColumn(table, "time") / np.float64(acts.UnitConstants.ns),
        "collision": eventColumn(table, "vertex_primary").astype(np.int32),
        "displaced": is_long_lived & eventColumn(table, "primary"),
    }


def _hits(table: Any) -> Columns:
    return {
        **{name: eventColumn(table, f"true_{name}") for name in "xyz"},
        "volume": eventColumn(table, "volume_id"),
        "layer": eventColumn(table, "layer_id"),
        "particle": eventColumn(table, "particle_id").astype(np.int64),  # no particle wraps to -1
    }

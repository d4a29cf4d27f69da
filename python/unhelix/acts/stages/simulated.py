"""Simulated particles and hits, and which hits each measurement holds, read in bulk."""

from itertools import chain, islice
from typing import Any, NamedTuple

import acts
import acts.arrow
import acts.examples
import acts.examples.arrow
import numpy as np
from numpy.typing import NDArray

from unhelix.acts.stages.handles import readHandle
from unhelix.acts.stages.notes import notesOf
from unhelix.acts.stages.spacepoints import risingValues

Indices = NDArray[np.int64]

#: The key under which ACTS's digitisation writes the hits of each measurement.
HITS_MAP = "measurement_simhits_map"


class SimulationTables(NamedTuple):
    """The keys of ACTS's Arrow tables."""

    particles: str
    hits: str


def addSimulationTables(
    s: Any, particles: str = "particles_simulated", simHits: str = "simhits"
) -> SimulationTables:
    """Write these containers as tables, once however many stages ask."""
    made = notesOf(s).simulationTables
    if (particles, simHits) not in made:
        keys = SimulationTables(f"{particles}_table", f"{simHits}_of_{particles}_table")
        arrow = acts.examples.arrow
        common = {"level": s.config.logLevel, "inputParticles": particles}
        if all(keys.particles != other.particles for other in made.values()):
            s.addAlgorithm(arrow.ArrowParticleOutputConverter(outputTable=keys.particles, **common))
        hits = {"inputSimHits": simHits, "outputTable": keys.hits}
        s.addAlgorithm(arrow.ArrowSimHitOutputConverter(**hits, **common))
        made[particles, simHits] = keys
    return made[particles, simHits]


class MeasuredHits:
    """Reads ACTS's map from measurements to hits, for a `stage` of the sequencer `s`."""

    def __init__(self, stage: Any, s: Any, key: str = HITS_MAP) -> None:
        self._map = readHandle(stage, acts.examples.MeasurementSimHitsMap, key)
        self._smeared = notesOf(s).smeared and key == HITS_MAP
        if self._smeared:
            kinds = acts.examples
            self._inverse = readHandle(
                stage, kinds.SimHitMeasurementsMap, "simhit_measurements_map"
            )
            self._measurements = readHandle(stage, kinds.MeasurementContainer, "measurements")

    def __call__(self, store: Any, wanted: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """The measurement and the hit of each pair, in the map's order, for the `wanted` hits."""
        needed = int(np.flatnonzero(wanted).max(initial=-1)) + 1
        measurement, hit = (self._inferred if self._smeared else self._listed)(store, needed)
        return measurement[wanted[hit]], hit[wanted[hit]]

    def _listed(self, store: Any, needed: int) -> tuple[Indices, Indices]:
        """Both count module by module, so the map need not be read beyond the hits needed."""
        pairs, blocks = iter(self._map(store)), [np.empty((0, 2), np.int64)]
        while (block := np.fromiter(chain.from_iterable(islice(pairs, 2048)), np.int64)).size:
            blocks.append(block.reshape(-1, 2))
            if blocks[-1][:, 1].min() >= needed:
                break
        measurement, hit = np.concatenate(blocks).T
        return measurement, hit

    def _inferred(self, store: Any, needed: int) -> tuple[Indices, Indices]:
        """Smearing keeps the hits in order, so only those that merged or were lost need asking."""
        hitsOf, measurementsOf = self._map(store).valuesFor, self._inverse(store).valuesFor
        first = risingValues(lambda row: hitsOf(row)[0], len(self._measurements(store)))
        is_first = np.bincount(first, minlength=needed)[:needed] > 0
        others = np.flatnonzero(~is_first).tolist()
        merged = [(measurement, hit) for hit in others for measurement in measurementsOf(hit)]
        measurement, hit = np.array(sorted(merged), np.int64).reshape(-1, 2).T
        rows = np.arange(len(first))
        return np.insert(rows, measurement + 1, measurement), np.insert(first, measurement + 1, hit)

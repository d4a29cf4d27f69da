"""Cached Geant4 events in an ACTS sequencer, in place of `addSimulation`."""

import tempfile
from itertools import islice
from pathlib import Path

import acts.arrow
import acts.examples as ex
import numpy as np

from benchmarks.geant4 import Columns, events, folder
from unhelix.acts import makeSequencer, oddDigitization
from unhelix.acts.chain.generated import GENERATED, generatedTable
from unhelix.acts.sources.events import GeneratedEvent
from unhelix.acts.sources.particles import blank_particles
from unhelix.acts.stages.handles import FunctionStage, writeHandle


def _generated(particles: Columns) -> GeneratedEvent:
    """What `TruthReader` needs beside ACTS's own truth. For parents, ask `geant4.events`."""
    momentum = np.column_stack([particles[f"p{axis}"] for axis in "xyz"])
    start = np.column_stack([particles[f"v{axis}"] for axis in "xyz"])
    rows = blank_particles(len(start))
    rows["pdg"], rows["momentum"] = particles["particle_type"], momentum
    for collision in np.unique(particles["collision"]):
        mine = particles["collision"] == collision
        primaries = start[mine & (particles["primary"] > 0)]
        rows["origin"][mine, :3] = np.median(primaries, axis=0) if len(primaries) else np.nan
    return GeneratedEvent([rows], {})


def sequencer(geometry, sample: str, seed: int, count: int, *, warm_up: bool = False):
    """A sequencer that has read and digitised the first events of a sample, under the usual keys.

    With `warm_up` the first event comes twice, and event k has the number k + 1.
    """
    source, numbers = folder(sample, seed) / "acts", [0] * warm_up + list(range(count))
    if count > (have := len(list(source.glob("*-hits.csv")))):
        raise SystemExit(f"{source} holds {have} events, not {count}")
    s = makeSequencer(len(numbers), trapFpes=False)
    s.links = tempfile.TemporaryDirectory()  # lives as long as the sequencer
    for number, original in enumerate(numbers):
        for kind in ("hits", "particles"):
            link = Path(s.links.name, f"event{number:09d}-{kind}.csv")
            link.symlink_to(source.resolve() / f"event{original:09d}-{kind}.csv")
    common = {"level": s.config.logLevel, "inputDir": s.links.name}
    s.addReader(ex.CsvParticleReader(inputStem="particles", outputParticles="particles", **common))
    s.addReader(ex.CsvSimHitReader(inputStem="hits", outputSimHits="simhits", **common))
    for alias in ("particles_generated", "particles_simulated", "particles_selected"):
        s.addWhiteboardAlias(alias, "particles")
    s.addAlgorithm(
        ex.DigitizationAlgorithm(
            level=s.config.logLevel,
            digitizationConfigs=oddDigitization(),
            surfaceByIdentifier=geometry.geoIdSurfaceMap(),
            randomNumbers=ex.RandomNumbers(seed=seed),
        )
    )
    known = [particles for _, particles in islice(events(sample, seed), count)]

    def describe(context) -> None:
        number = numbers[context.eventNumber]
        table(context, generatedTable(_generated(known[number]), number))

    stage = FunctionStage("generated", describe)
    table = writeHandle(stage, acts.arrow.ArrowTable, GENERATED)
    s.addAlgorithm(stage)
    return s

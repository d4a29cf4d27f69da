"""Seeding, the fit and `unhelix find`, on 100 muons an event or on ttbar at pile-up 200."""

from functools import partial

import acts
import awkward as ak
import numpy as np

from benchmarks.cases import Case
from benchmarks.find.reading import read_with_unhelix, write_events
from unhelix import Seeder, detectors
from unhelix.acts import (
    EventSettings,
    addHelixSeeding,
    addHelixTracking,
    addSimulation,
    addSpacePoints,
    getOpenDataDetector,
    makeSequencer,
)
from unhelix.acts.chain.clock import StageClock
from unhelix.acts.stages.handles import FunctionStage, readHandle

EVENTS = 5
SOURCES = {"small": EventSettings(source="gun", seed=7301), "large": EventSettings(seed=7302)}
STAGES = {"addHelixSeeding": addHelixSeeding, "addHelixTracking": addHelixTracking}


def simulate(source: EventSettings) -> tuple[list[dict], dict[str, float]]:
    """Each event's space points on all layers, and the CPU seconds of `STAGES` on those events."""
    geometry = getOpenDataDetector().trackingGeometry()
    field = acts.ConstantBField(acts.Vector3(0, 0, 2 * acts.UnitConstants.T))
    s, clock, events = makeSequencer(EVENTS), StageClock(), []
    addSimulation(s, geometry, field, source)
    kinds = ("pixel", "strip", "stereo")
    s.addWhiteboardAlias("all_measurement_subset", "measurement_subset")
    keys = [
        addSpacePoints(s, geometry, detectors.odd(), technologies=kinds[:2]),
        addSpacePoints(s, geometry, detectors.odd(), technologies=kinds, prefix="all_"),
    ]
    clock.mark(s)
    for (name, add), key in zip(STAGES.items(), keys, strict=True):
        add(s, geometry, field, spacePoints=key)
        clock.mark(s, name)

    def keep(context):
        points = handle(context.eventStore)
        events.append({axis: np.array(getattr(points, axis)) for axis in "xyz"})

    sink = FunctionStage("points", keep)
    handle = readHandle(sink, acts.SpacePointContainer, keys[-1])
    s.addAlgorithm(sink)
    s.run()
    return events, clock.seconds


def cases(size, folder):
    events, seconds = simulate(SOURCES[size])
    unit = f"events of {len(events[0]['x']):,} points"
    for name in STAGES:
        yield Case(name, "stage", partial(seconds.get, name), EVENTS, unit, self_timed=True)

    counts = [len(event["x"]) for event in events]
    points = [ak.unflatten(np.concatenate([e[axis] for e in events]), counts) for axis in "xyz"]
    for name, method, displaced in (
        ("Seeder.find", Seeder.find, False),
        ("Seeder.find, displaced", Seeder.find, True),
        ("Seeder.fit", Seeder.fit, False),
    ):
        seeder = Seeder(detectors.odd(), displaced=displaced)
        yield Case(name, "array", partial(method, seeder, *points), EVENTS, unit)

    for layout, out in (
        ("csv.gz, one file an event", "csv"),
        ("parquet, lists", "parquet"),
        ("TTree, flat", "root"),
    ):
        hits = folder / out
        write_events(hits, layout, events)
        yield Case(f"read {layout}", "array", partial(read_with_unhelix, hits), EVENTS, unit)
        command = ["find", hits, "--detector", "odd", "--field", "2", "--out", f"tracks.{out}"]
        yield Case(f"find, {layout} to {out}", "command", command, EVENTS, unit)
    first = folder / "csv" / "event000000000-hits.csv.gz"
    for out in ("csv", "root"):
        command = ["find", first, "--detector", "odd", "--field", "2", "--out", f"first.{out}"]
        yield Case(f"find, one csv.gz to {out}", "command", command, 1, unit.replace("s", "", 1))

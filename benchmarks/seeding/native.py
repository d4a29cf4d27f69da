"""The native stage on ttbar + 200, beside the Python stage and ACTS's own chain.

scripts/check-acts-native builds that stage and runs this. The peer is the tuned GridTriplet, since
ACTS 47.5 shows Python hardly any of GBTS's settings. For GBTS on the events of the part `geant4`,
run `python -m benchmarks.seeding headline` with ACTS 48.1.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from threading import Barrier
from typing import Any
from unittest import mock

from benchmarks.seeding.contest import tunes
from benchmarks.seeding.contest.ours import fast, helix
from benchmarks.seeding.contest.peers import grid_triplet
from benchmarks.seeding.contest.race import Entrant, keep_freed_memory
from benchmarks.seeding.contest.samples import Fatras, Geant4, generic_tracker
from benchmarks.seeding.contest.scores import SEEDING_STAGES, print_table
from unhelix.acts import EventSettings, FunctionStage, addHelixTracking
from unhelix.acts.chain.clock import StageClock, TimedSequencer
from unhelix.acts.stages import native

PEER = "GridTriplet"
#: To time the threads, each event is tracked this many times.
REPEATS = 20


def in_python(entrant: Entrant) -> Entrant:
    def add(*arguments: Any) -> None:
        with mock.patch.object(native, "nativeModule", return_value=None):
            entrant.add(*arguments)

    return replace(entrant, name=f"{entrant.name}, by the Python stage", add=add)


def milliseconds(sample: Fatras | Geant4, events: int, entrants: list[Entrant]) -> dict[str, Any]:
    """Each entrant's CPU time in an event, by stage. A first event warms up."""
    tracker, clock, warm_up = sample.tracker, StageClock(), {}
    s = sample.sequencer(events)
    timed = TimedSequencer(s, clock)
    for entrant in entrants:
        timed.label = entrant.prefix
        s.addWhiteboardAlias(f"{entrant.prefix}measurement_subset", "measurement_subset")
        entrant.add(timed, tracker, entrant.prefix)
    s.addAlgorithm(FunctionStage("warm", lambda c: c.eventNumber or warm_up.update(clock.seconds)))
    s.run()
    times = {entrant.name: Counter() for entrant in entrants}
    for label, seconds in clock.seconds.items():
        name, stage = label.split("/")
        times[name][stage] = 1000 * (seconds - warm_up[label]) / events
    return times


def events_a_second(settings: EventSettings, threads: int) -> float:
    """By the wall clock, from when each thread has simulated an event until all are done."""
    tracker, times = generic_tracker(), []
    s = tracker.sequencer(settings, threads, threads)
    barrier = Barrier(threads, lambda: times.append(time.perf_counter()), timeout=60)
    for prefix in map(str, range(REPEATS + 1)):
        s.addWhiteboardAlias(f"{prefix}measurement_subset", "measurement_subset")
        addHelixTracking(s, tracker.geometry, tracker.field, outputTracks=prefix, prefix=prefix)
        if prefix in ("0", str(REPEATS)):
            s.addAlgorithm(FunctionStage("barrier", lambda _: barrier.wait()))
    s.run()
    return threads * REPEATS / (times[1] - times[0])


def seeding_ms(stages: Counter[str]) -> float:
    return sum(stages[name] for name in SEEDING_STAGES)


def ours() -> list[Entrant]:
    seeds = helix("seeds")
    return [seeds, in_python(seeds), fast("tracks", container=True)]


def our_times(times: dict[str, Any]) -> dict[str, float]:
    seeds = {each.name: seeding_ms(times[each.name]) for each in ours()}
    return seeds | {"tracks": times["tracks"].total()}


def generic(events: int, seed: int) -> None:
    peer = grid_triplet(PEER, tunes.GENERIC_TRIPLETS, ckf=True)
    times = milliseconds(
        Fatras(generic_tracker(), EventSettings(seed=seed)), events, [*ours(), peer]
    )
    rows = {}
    for name, ms in our_times(times).items():
        theirs = seeding_ms(times[PEER]) + (name == "tracks") * times[PEER]["CKF"]
        rows[name] = {"ours, ms": ms, f"{PEER}, ms": theirs, "ratio": theirs / ms}
    print_table("GenericDetector: from the measurements to seeds, or to ACTS's tracks", rows)


def geant4(events: int, seed: int) -> None:
    times = our_times(milliseconds(Geant4("ttbar", seed), events, ours()))
    print_table("Geant4", {name: {"ours, ms": ms} for name, ms in times.items()})


def threads(events: int, seed: int) -> None:
    rates = {n: events_a_second(EventSettings(seed=seed), n) for n in (1, 2)}
    rows = {str(n): {"events / s": rate, "gain": rate / rates[1]} for n, rate in rates.items()}
    print_table("Threads", rows)


def main() -> None:
    parts = {"generic": generic, "geant4": geant4, "threads": threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--events", type=int, default=6)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    if native.nativeModule() is None:
        parser.error("the native stage is not built")
    keep_freed_memory()
    for name in args.parts:
        parts[name](args.events, args.seed)


if __name__ == "__main__":
    main()

"""How our stage's time and memory grow with pile-up, and its speed with threads."""

import multiprocessing
import threading
import time
from pathlib import Path
from typing import Any

import acts
import numpy as np

import unhelix
from benchmarks.seeding.contest.ours import helix
from benchmarks.seeding.contest.peers import gbts, grid_triplet
from benchmarks.seeding.contest.race import race
from benchmarks.seeding.contest.samples import Fatras, odd_tracker
from benchmarks.seeding.contest.scores import Score, print_table, score
from benchmarks.seeding.contest.tunes import ODD_GBTS, QUICK_TRIPLETS
from unhelix.acts import EventSettings, addSpacePoints
from unhelix.acts.stages.finder import FinderStage
from unhelix.acts.stages.handles import FunctionStage, readHandle
from unhelix.acts.stages.seeding import seedFinder

PILEUPS = (0, 50, 100, 200, 400, 1000)
PLOT = Path("seeding-against-pileup.png")


def pileup(events: int, seed: int) -> None:
    """FATRAS, ttbar: seeding time and efficiency against pile-up, drawn in the current folder."""
    from matplotlib.figure import Figure

    scores: dict[int, dict[str, Score]] = {}
    for count in PILEUPS:
        entrants = [helix(), gbts("GBTS", ODD_GBTS), grid_triplet("GridTriplet", QUICK_TRIPLETS)]
        # Light events are cheap, and need more of them for the same precision.
        enough = max(events, events * 400 // max(count, 40))
        results = race(
            Fatras(odd_tracker(), EventSettings(seed=seed, pileup=count)), enough, entrants
        )
        scores[count] = {name: score(result) for name, result in results.items()}
    rows = {
        str(count): {f"{name}, ms": each.ms for name, each in row.items()}
        | {f"{name}, %": each.efficiency for name, each in row.items()}
        | {"helix fakes, %": row["helix"].fakes}
        for count, row in scores.items()
    }
    print_table("Stage time and efficiency against pile-up", rows)

    figure = Figure(figsize=(6, 4), layout="constrained")
    ax = figure.subplots()
    for name, marker in zip(scores[0], "os^", strict=True):
        ax.plot(PILEUPS, [row[name].ms for row in scores.values()], marker=marker, label=name)
    ax.set(xlabel="pile-up collisions", ylabel="CPU time of the stage [ms]", yscale="log")
    ax.set_title("Seeding above 0.9 GeV in the ODD, ttbar events")
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(PLOT, dpi=120)
    print(f"\nDrawn in {PLOT}")


def _peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def _kernel_memory(points: Any) -> float:
    seeder = unhelix.Seeder(unhelix.detectors.odd())
    seeder.search(*points[:, :100])
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = _peak_megabytes()
    seeder.search(*points)
    return _peak_megabytes() - before


def memory(events: int, seed: int) -> None:
    """The seeder's peak memory against pile-up, each in a fresh process (Linux only)."""
    tracker, rows = odd_tracker(), {}
    for count in (200, 500, 1000):
        s, kept = tracker.sequencer(EventSettings(seed=seed, pileup=count), events), []

        def keep(context: Any, kept: list[Any] = kept) -> None:
            points = handle(context.eventStore)  # noqa: B023
            kept.append(np.array([points.x, points.y, points.z]))

        stage = FunctionStage("keep", keep)
        key = addSpacePoints(s, tracker.geometry, unhelix.detectors.odd())
        handle = readHandle(stage, acts.SpacePointContainer, key)
        s.addAlgorithm(stage)
        s.run()
        largest = max(kept, key=np.size)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peak = pool.apply(_kernel_memory, (largest,))
        rows[str(count)] = {"space points": largest.shape[1], "MB": peak}
    print_table("Memory of the kernel against pile-up", rows)


def _stages_a_second(
    events: int, seed: int, threads: int, within: int = 1, repeats: int = 50
) -> float:
    """Threads wait for one another after simulating, so that only seeding runs while timed."""
    tracker, times = odd_tracker(), []
    s = tracker.sequencer(EventSettings(seed=seed), events, threads)
    points = addSpacePoints(s, tracker.geometry, unhelix.detectors.odd())
    gate = threading.Barrier(threads, lambda: times.append(time.perf_counter()), timeout=120)
    s.addAlgorithm(FunctionStage("start", lambda _: gate.wait()))
    seeder = unhelix.Seeder(unhelix.detectors.odd(), threads=within)  # shared, as by a run's events
    for n in range(repeats):
        s.addAlgorithm(FinderStage(seedFinder(seeder, f"{n}_seeds", acts.logging.FATAL), points))
    s.addAlgorithm(FunctionStage("stop", lambda _: gate.wait()))
    s.run()
    return events * repeats / np.diff(times)[::2].sum()


def threads(events: int, seed: int) -> None:
    """Throughput of our stage by the wall clock, with two threads across events or within one."""
    ways = {"1 thread": (1, 1), "2 across events": (2, 1), "2 within an event": (1, 2)}
    rates = {name: _stages_a_second(events + events % 2, seed, *n) for name, n in ways.items()}
    rows = {name: {"events / s": r, "gain": r / rates["1 thread"]} for name, r in rates.items()}
    print_table("Threads", rows)

"""Whole runs of `unhelix run`: what the defaults cost, two workers against one, and memory.

python -m benchmarks.run.production defaults
python -m benchmarks.run.production workers [--events 200] [options of unhelix run]
python -m benchmarks.run.production serial [--events 10]    (the events in a range)
python -m benchmarks.run.production memory [--events 1000] [options of unhelix run]
"""

import argparse
import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

from unhelix import batch
from unhelix.studies.run import RunJob


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # peak resident memory of the largest process


def run(out, *options):
    command = [sys.executable, "-m", "unhelix", "run", "--quiet", "--out", out, *options]
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    pid = os.posix_spawn(sys.executable, list(map(str, command)), os.environ, file_actions=silent)
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit("unhelix run failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())


def stage_seconds(summary):
    return {k: v * summary["events"] for k, v in summary["timing"]["seconds_per_event"].items()}


def defaults(folder, events, options):
    from unhelix.acts.settings import FOREIGN_STAGES

    cost = run(folder, "--events", events or 10, *options)
    summary = read_summary(folder)
    stages = stage_seconds(summary)
    foreign = sum(seconds for stage, seconds in stages.items() if stage in FOREIGN_STAGES)
    stages["start-up, geometry and output"] = cost.cpu - sum(stages.values())
    for stage, seconds in stages.items():
        print(f"{stage:32} {seconds:6.2f} s")
    print(
        f"{cost.wall:.0f} s on {summary['settings']['threads']} threads, {cost.cpu:.1f} CPU-s, "
        f"{cost.megabytes:.0f} MB; all but Pythia's and ACTS's stages: {1 - foreign / cost.cpu:.0%}"
    )


def workers(folder, events, options):
    import awkward as ak
    import uproot

    events, walls, same_work, trees = events or 200, [], [], []
    for count in (1, 2):
        out = folder / str(count)
        cost = run(out, "--events", events, "--workers", count, *options)
        stages = stage_seconds(read_summary(out))
        walls.append(cost.wall)
        # These stages do exactly the same in both runs, so their time tells the cores' speed.
        same_work.append(sum(stages.values()) - stages.get("Pythia", 0) - stages["event source"])
        trees.append(uproot.open(out / "tracks.root")["tracks"].arrays())
        print(
            f"--workers {count}: {cost.wall:.0f} s, {events / cost.wall:.2f} events a second, "
            f"{cost.cpu / cost.wall:.2f} cores busy, {same_work[-1]:.0f} CPU-s from FATRAS on"
        )
    same = ak.array_equal(*trees, equal_nan=True)
    print(
        f"ratio {walls[0] / walls[1]:.2f}, where the cores' speed allowed "
        f"{2 * same_work[0] / same_work[1]:.2f}; tracks {'identical' if same else 'DIFFER'}"
    )
    if not same:
        sys.exit(1)


class Replay(RunJob):
    """A long run whose workers all hand back one range of real events, and so cost nothing."""

    def __init__(self, ranges, part):
        super().__init__(ranges)
        self.part, self.range_size = part, 1

    def process(self, events, tick):
        return self.part


def serial(folder, events, options):
    """What the main process spends on each event, to receive, keep and write it."""
    warnings.filterwarnings("ignore", "Sending large graph")  # the range that is replayed
    size = events or 10
    part = RunJob(size).process(range(size), lambda: None)

    def own_seconds(ranges):
        start = time.process_time()
        batch.run(Replay(ranges, part), folder, workers=2, overwrite=True)
        return time.process_time() - start

    _, few, many = map(own_seconds, (1, 1, 21))  # the first pays for the imports
    each, spread = (many - few) / (20 * size), part["seconds"].sum() / size
    print(f"for each event: {1000 * each:.0f} ms here and {1000 * spread:.0f} ms in a worker")
    print(f"share that cannot be spread: {each / (each + spread):.1%}; once a run: {few:.1f} s")


def memory(folder, events, options):
    for count in (10, events or 1000):
        cost = run(folder / str(count), "--events", count, "--threads", 1, *options)
        print(f"{count} events: {cost.megabytes:.0f} MB at the peak, {cost.cpu:.0f} CPU-s")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (defaults, workers, serial, memory)}
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--events", type=int)
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[args.measure](Path(scratch), args.events, options)

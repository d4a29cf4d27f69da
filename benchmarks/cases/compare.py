"""`unhelix compare` on two runs."""

from benchmarks.cases import Case
from benchmarks.everything import run_command


def cases(size, folder):
    events, pileup = (3, 40) if size == "large" else (1, 0)
    for seed in (1, 2):
        options = ["--events", events, "--pileup", pileup, "--seed", seed]
        run_command(["run", *options, "--quiet", "--out", f"seed-{seed}"], folder)
    yield Case("compare", "command", ["compare", "seed-1", "seed-2"], 2 * events, "events")

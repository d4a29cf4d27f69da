"""`unhelix run --detector` with 1% noise, on three layouts that are unlike the ODD."""

import argparse
import tempfile
from pathlib import Path

from unhelix import batch
from unhelix.storage.output import format_table
from unhelix.studies.run import RunJob

HEADERS = ("Layout", "Hits to count", "Efficiency", "Fakes", "Pull widths")


def measure(layout: Path, events: int, seed: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        summary = batch.run(RunJob(events, detector=layout, noise=0.01, seed=seed), folder)
    pulls = summary["pull_width"].values()
    return [
        layout.stem,
        summary["acceptance"]["least_hits"],
        *(f"{summary[name]:.2%}" for name in ("efficiency", "fake_rate")),
        f"{min(pulls):.2f} to {max(pulls):.2f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=4)
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    layouts = sorted(Path(__file__).with_name("layouts").glob("*.toml"))
    print(format_table([measure(each, args.events, args.seed) for each in layouts], HEADERS))

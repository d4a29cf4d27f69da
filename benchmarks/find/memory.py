"""Peak memory of `unhelix find` on 10 and on 1000 events, for each layout of the input."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.find.reading import LAYOUTS, write_events
from unhelix.storage.output import format_table

RADII = np.array([33, 69, 115, 171, 260, 360, 500, 660])  # the ODD's barrel, mm
#: Runs a command and prints its peak memory. A process inherits its parent's peak, so this small
#: one stands between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def straight_tracks(rng, n_tracks: int) -> dict:
    phi, slope = rng.uniform(-np.pi, np.pi, (n_tracks, 1)), rng.uniform(-1.5, 1.5, (n_tracks, 1))
    factors = {"x": np.cos(phi), "y": np.sin(phi), "z": slope}
    return {axis: (RADII * factor).astype(np.float32).ravel() for axis, factor in factors.items()}


def peak_megabytes(layout: str, out: str, events: list[dict]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_events(Path(folder, "hits"), layout, events)
        find = [
            "-m",
            "unhelix",
            "find",
            "hits",
            "--detector=odd",
            "--field=2",
            "--quiet",
            "--out",
            out,
        ]
        peak = subprocess.check_output(
            [sys.executable, "-c", PEAK, sys.executable, *find], cwd=folder
        )
    return int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hits", type=int, default=4000, help="in each event")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    args = parser.parse_args()
    rng = np.random.default_rng(3)
    events = [straight_tracks(rng, args.hits // len(RADII)) for _ in range(1000)]
    rows = []
    for layout in args.layouts:
        out = next((kind for kind in ("csv", "parquet") if layout.startswith(kind)), "root")
        peaks = (peak_megabytes(layout, f"tracks.{out}", events[:n]) for n in (10, 100, 1000))
        rows.append([layout, out, *(f"{peak:.0f}" for peak in peaks)])
    print(format_table(rows, ["Input", "Output", "10 events, MB", "100", "1000"]))


if __name__ == "__main__":
    main()

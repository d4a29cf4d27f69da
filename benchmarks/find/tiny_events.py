"""CPU time of `unhelix find` on many events of two tracks each, without and with truth."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

#: The Open Data Detector's pixel and short-strip barrels, in mm.
RADII = np.array([32.2, 68.2, 114.2, 170.2, 260, 360, 500, 660])


def write_events(folder: Path, events: int) -> None:
    rng, n = np.random.default_rng(0), 2 * events
    pt, slope, phi, z0 = rng.uniform([1, -1, -np.pi, -50], [5, 1, np.pi, 50], (n, 4)).T
    charge, event, particle = rng.choice([-1, 1], n), np.arange(n) // 2, np.arange(n) + 1
    bend = (-charge * 2 * 0.299792458e-3 / pt)[:, None]
    half_turn = np.arcsin(RADII * bend / 2)
    place = RADII * np.exp(1j * (phi[:, None] + half_turn))
    hits = {
        "x": place.real,
        "y": place.imag,
        "z": z0[:, None] + slope[:, None] * 2 * half_turn / bend,
    }
    ids = {"event_id": event, "particle_id": particle}
    columns = {k: v.ravel() for k, v in hits.items()} | {k: v.repeat(8) for k, v in ids.items()}
    pq.write_table(pa.table(columns), folder / "hits.parquet")
    momentum = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * slope, "q": charge}
    vertex = {"vx": 0 * z0, "vy": 0 * z0, "vz": z0}
    pq.write_table(pa.table(ids | momentum | vertex), folder / "particles.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    find = "-m unhelix find hits.parquet --detector odd --field 2 --quiet --overwrite --out t.root"
    with tempfile.TemporaryDirectory() as folder:
        write_events(Path(folder), parser.parse_args().events)
        for label, option in {"without truth": "--no-report", "with truth": "--report"}.items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            command = [sys.executable, *find.split(), option]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"{label}: {seconds:.1f} s")


if __name__ == "__main__":
    main()

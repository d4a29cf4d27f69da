"""Install Geant4, build the simulation, run it and digitise its records. Each step is cached."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.geant4 import SAMPLES, cache, digitise, primaries
from benchmarks.geant4.geometry import geometry_lines

PACKAGES = ("geant4=11.4.2=noqt*", "gxx_linux-64", "expat", "zlib")
SOURCE = Path(__file__).with_name("simulate.cpp")
COMPILE = (
    '$CXX -O2 -std=c++20 -Wall -Wextra -Werror "$0" -o "$1" -isystem "$CONDA_PREFIX/include/Geant4"'
    ' -isystem "$CONDA_PREFIX/include" $(geant4-config --libs) -Wl,-rpath,"$CONDA_PREFIX/lib"'
)
#: The primaries of each simulation, and its number of events.
SIMULATIONS = {
    "ttbar": (primaries.ttbar, 6),
    "muons": (primaries.muons, 6),
    "electrons": (primaries.electrons, 400),
}


@contextmanager
def workshop() -> Iterator[Path]:
    """A folder to work in, so that only what is finished reaches the cache."""
    cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache()) as path:
        yield Path(path)


def in_environment(*command: object) -> None:
    """Run a command beside Geant4, which is installed from conda-forge on first use."""
    if not shutil.which("micromamba"):
        raise SystemExit("Geant4 is installed with micromamba, which is not on the PATH")
    prefix = cache() / "env"
    if not (prefix / "bin/geant4-config").exists():
        install = ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *PACKAGES]
        subprocess.run(install, check=True)
    subprocess.run(["micromamba", "run", "-p", prefix, *map(str, command)], check=True)


def run_geant4(work: Path, *arguments: object) -> None:
    program, geometry = cache() / "simulate", work / "geometry"
    if not program.exists() or program.stat().st_mtime < SOURCE.stat().st_mtime:
        in_environment("bash", "-c", COMPILE, SOURCE, program)
    geometry.write_text("\n".join(geometry_lines()))
    in_environment(program, geometry, *arguments)


def simulate(events: Iterable[np.ndarray], stem: Path, seed: int) -> None:
    """Write `<stem>.crossings` and `<stem>.particles`."""
    with workshop() as work:
        with (work / "primaries").open("w") as file:
            for rows in events:
                print(len(rows), file=file)
                np.savetxt(file, rows, fmt="%d %d" + " %.9g" * 7)
        run_geant4(work, work / "primaries", work / "out", seed)
        for kind in ("crossings", "particles"):
            shutil.move(work / f"out.{kind}", f"{stem}.{kind}")


def make(sample: str, seed: int) -> Path:
    """The folder of a sample, which is made unless the cache has it."""
    target = cache() / f"{sample}-{seed}"
    if target.exists():
        return target
    stems = [cache() / f"{name}-{seed}" for name in SAMPLES[sample]]
    for name, stem in zip(SAMPLES[sample], stems, strict=True):
        if not stem.with_suffix(".particles").exists():
            source, count = SIMULATIONS[name]
            simulate(islice(source(seed), count), stem, seed)
    with workshop() as work:
        for kind in ("points", "acts"):
            (work / sample / kind).mkdir(parents=True)
        for number, records in enumerate(digitise.read_records(stems)):
            clusters, name = digitise.cluster(*records), f"event{number:09d}"
            digitise.write_points(clusters, work / sample / "points" / name, number)
            digitise.write_acts(clusters, work / sample / "acts" / name)
        return (work / sample).rename(target)


def check_overlaps() -> None:
    with workshop() as work:
        run_geant4(work)

"""Pythia 8 collisions at 14 TeV, made in batches that each have a random seed of their own."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from unhelix.acts.sources.particles import (
    LEAST_TRACK,
    Particles,
    Reach,
    blank_particles,
    first_of_cascade,
    in_acceptance,
    last_flown,
)

PROCESSES = {
    "ttbar": ("Top:gg2ttbar = on", "Top:qqbar2ttbar = on"),
    "inelastic": ("SoftQCD:inelastic = on",),
}
# K0S and the hyperons decay, as by Pythia's default. Pions, K+ and K0L do not.
COMMON = ("Print:quiet = on", "Beams:eCM = 14000")
#: The cross sections of multiple interactions, which take Pythia seconds to integrate.
TABLES = Path(__file__).with_name("pp14000.mpi")
N_SEEDS = 900_000_000
ATTEMPTS = 10
#: Collisions read from Pythia at once: their whole records take 150 kB each.
BATCH = 100
#: Pythia's codes of the processes in which each of the two beams breaks up diffractively. The first
#: is the one in which only that beam does.
DIFFRACTIVE = ((103, 105), (104, 105))
#: Two ranges of diffractive mass in GeV, and for each beam the seeds from which one is soon found.
RESET_MASSES = ((80, 400), (500, 5000))
RESET_SEEDS = ((8, 10), (17, 210))


def _started(process: str, tables: Path, *, write: bool = False) -> Any:
    import pythia8mc

    pythia = pythia8mc.Pythia("", False)
    for line in (*COMMON, *PROCESSES[process]):
        pythia.readString(line)
    pythia.settings.mode("MultipartonInteractions:reuseInit", 1 if write else 2)
    pythia.settings.word("MultipartonInteractions:initFile", str(tables))
    if not pythia.init():
        raise RuntimeError(f"Pythia could not set up {process} collisions")
    return pythia


def write_tables(path: Path = TABLES) -> None:
    """Remake `TABLES`, as a new version of Pythia or a new tune needs."""
    _started("inelastic", path, write=True)


class _Generator:
    """A Pythia whose batches depend on their seed alone, and not on those before.

    Pythia tunes its multiple interactions to the mass of each diffractive system, but keeps the
    last tune if that mass is within 1% of the last. So after a beam may have broken up, two
    fixed collisions of unlike masses bring that beam's tune back to where it was.
    """

    def __init__(self, process: str) -> None:
        self.pythia = _started(process, TABLES)
        self._process = process
        self._resets = [self._reset_seeds(beam) for beam in (0, 1) if process == "inelastic"]
        self._stale = [0, 1] if self._resets else []

    def _make(self, seed: int) -> int:
        """Make the collision of this seed, and return the code of its process."""
        self.pythia.rndm.init(1 + seed % N_SEEDS)
        if not any(self.pythia.next() for _ in range(ATTEMPTS)):
            raise RuntimeError(f"Pythia could not make a {self._process} collision of seed {seed}")
        return self.pythia.infoPython().code()

    def _reset_seeds(self, beam: int) -> list[int]:
        """Two seeds that break up only this beam, into masses that have multiple interactions."""
        return [
            next(
                seed
                for seed in count(first)
                if self._make(seed) == DIFFRACTIVE[beam][0]
                and low < self.pythia.process[3 + beam].m() < high
            )
            for first, (low, high) in zip(RESET_SEEDS[beam], RESET_MASSES, strict=True)
        ]

    def records(self, seed: int, count: int) -> Iterator[Any]:
        """The records of `count` collisions, as awkward arrays of a few at a time."""
        for beam in self._stale:
            for reset in self._resets[beam]:
                self._make(reset)
        self._stale = list(range(len(self._resets)))
        self.pythia.rndm.init(1 + seed % N_SEEDS)
        left, failed = count, 0
        while left:
            made = self.pythia.nextBatch(min(left, BATCH))  # which skips those that fail
            left, failed = left - len(made), failed + (len(made) == 0)
            if failed == ATTEMPTS:
                raise RuntimeError(f"Pythia could not make {self._process} collisions, seed {seed}")
            if len(made):
                yield made.prt
        if count == 1:
            code = self.pythia.infoPython().code()
            self._stale = [beam for beam in self._stale if code in DIFFRACTIVE[beam]]


_generator = cache(_Generator)


def first_seed(seed: int) -> int:
    """A run takes consecutive Pythia seeds from here, so no two of its collisions are the same."""
    return int(np.random.default_rng(seed).integers(N_SEEDS))


def collisions(
    process: str, seed: int, count: int, reach: Reach, seconds: dict[str, float]
) -> list[Particles]:
    """The charged particles of `count` collisions. Adds Pythia's own CPU time to `seconds`.

    Generators are shared, so only one thread may call this.
    """
    made: list[Particles] = []
    start = time.thread_time()
    generator = _generator(process)
    for records in generator.records(seed, count):
        seconds["Pythia"] += time.thread_time() - start
        made += _charged(records, generator.pythia.particleData, reach)
        start = time.thread_time()
    return made


def _charged(records: Any, table: Any, reach: Reach) -> list[Particles]:
    """Of each record, the charged particles that are stable or fly before they decay."""
    import awkward as ak

    ends, flat = np.cumsum(ak.to_numpy(ak.num(records))), ak.flatten(records)
    first = np.append(0, ends[:-1]).repeat(np.diff(ends, prepend=0))
    pdg, status, mother, mass, ctau = (
        ak.to_numpy(flat[name]) for name in ("id", "status", "mother1", "m", "tau")
    )
    momentum = np.column_stack([ak.to_numpy(flat["p", axis]) for axis in ("px", "py", "pz")])
    flight = np.where(status > 0, np.inf, 0)
    flew = np.flatnonzero((status < 0) & (ctau > 0) & (mass > 0))
    flight[flew] = ctau[flew] * np.linalg.norm(momentum[flew], axis=1) / mass[flew]

    rows = np.flatnonzero(flight > LEAST_TRACK)
    codes, kind = np.unique(pdg[rows], return_inverse=True)
    charge = np.array([table.charge(code) for code in codes.tolist()])[kind]
    rows = rows[charge != 0]
    particles = blank_particles(len(rows))
    particles["charge"] = charge[charge != 0]
    for name, column in {"pdg": pdg, "mass": mass, "momentum": momentum, "flight": flight}.items():
        particles[name] = column[rows]
    starts = flat["vProd"][rows]  # missing at the origin
    particles["position"] = np.column_stack(
        [ak.to_numpy(starts[axis]).filled(0) for axis in ("px", "py", "pz", "e")]
    )
    parent = last_flown(np.where(mother > 0, first + mother, -1), flight)
    descent = {"parent": parent[rows], "ancestor": first_of_cascade(parent, pdg)[rows]}
    for name, of in descent.items():
        particles[name] = np.where(of < 0, -1, of - first[rows])
        particles[f"{name}_pdg"] = np.where(of < 0, 0, pdg[of])
    seen = in_acceptance(particles, reach)
    return np.split(particles[seen], np.searchsorted(rows[seen], ends[:-1]))

"""Pythia 8 collisions at 14 TeV, each made from a random seed of its own."""

import time
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from unhelix.acts.sources.particles import PARTICLE, Particles, in_acceptance

PROCESSES = {
    "ttbar": ("Top:gg2ttbar = on", "Top:qqbar2ttbar = on"),
    "inelastic": ("SoftQCD:inelastic = on",),
}
# Whatever flies more than 10 mm on average is stable, as LHC experiments define primary particles.
COMMON = (
    "Print:quiet = on",
    "Beams:eCM = 14000",
    "ParticleDecays:limitTau0 = on",
    "ParticleDecays:tau0Max = 10",
)
N_SEEDS = 900_000_000
ATTEMPTS = 10
#: Pythia's codes of the processes in which each of the two beams breaks up diffractively. The first
#: is the one in which only that beam does.
DIFFRACTIVE = ((103, 105), (104, 105))


class _Generator:
    """A Pythia whose collisions depend on their seed alone, and not on those before.

    Pythia tunes its multiple interactions to the mass of each diffractive system, but keeps the
    last tune if that mass is within 1% of the last. So after a beam has broken up, two fixed
    collisions of unlike masses bring that beam's tune back to where it was.
    """

    def __init__(self, process: str) -> None:
        import pythia8mc

        self.pythia = pythia8mc.Pythia("", False)
        for line in (*COMMON, *PROCESSES[process]):
            self.pythia.readString(line)
        if not self.pythia.init():
            raise RuntimeError(f"Pythia could not set up {process} collisions")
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
                for seed in count()
                if self._make(seed) == DIFFRACTIVE[beam][0]
                and low < self.pythia.process[3 + beam].m() < high
            )
            for low, high in ((80, 400), (500, 5000))  # GeV
        ]

    def event(self, seed: int) -> Any:
        for beam in self._stale:
            for reset in self._resets[beam]:
                self._make(reset)
        code = self._make(seed)
        self._stale = [beam for beam, codes in enumerate(DIFFRACTIVE) if code in codes]
        return self.pythia.event


_generator = cache(_Generator)


def first_seed(seed: int) -> int:
    """A run takes consecutive Pythia seeds from here, so no two of its collisions are the same."""
    return int(np.random.default_rng(seed).integers(N_SEEDS))


def collision(process: str, seed: int, seconds: dict[str, float]) -> Particles:
    """The charged particles of one collision. Adds Pythia's own CPU time to `seconds`.

    Generators are shared, so only one thread may call this.
    """
    start = time.thread_time()
    event = _generator(process).event(seed)
    seconds["Pythia"] += time.thread_time() - start
    rows = [
        (
            p.id(),
            p.charge(),
            p.m(),
            (p.px(), p.py(), p.pz()),
            (p.xProd(), p.yProd(), p.zProd(), p.tProd()),
        )
        for p in event
        if p.isFinal() and p.isCharged()
    ]
    return in_acceptance(np.array(rows, PARTICLE))

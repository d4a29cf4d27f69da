"""Pythia 8 collisions at 14 TeV, each made from a random seed of its own."""

import time
from functools import cache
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


@cache
def _pythia(process: str) -> Any:
    import pythia8mc

    pythia = pythia8mc.Pythia("", False)
    for line in (*COMMON, *PROCESSES[process]):
        pythia.readString(line)
    if not pythia.init():
        raise RuntimeError(f"Pythia could not set up {process} collisions")
    return pythia


def collision(process: str, seed: int, seconds: dict[str, float]) -> Particles:
    """The charged particles of one collision. Adds Pythia's own CPU time to `seconds`.

    Generators are shared, so only one thread may call this.
    """
    start = time.thread_time()
    pythia = _pythia(process)
    pythia.rndm.init(1 + seed % N_SEEDS)
    if not any(pythia.next() for _ in range(ATTEMPTS)):
        raise RuntimeError(f"Pythia could not make a {process} collision from seed {seed}")
    seconds["Pythia"] += time.thread_time() - start
    rows = [
        (
            p.id(),
            p.charge(),
            p.m(),
            (p.px(), p.py(), p.pz()),
            (p.xProd(), p.yProd(), p.zProd(), p.tProd()),
        )
        for p in pythia.event
        if p.isFinal() and p.isCharged()
    ]
    return in_acceptance(np.array(rows, PARTICLE))

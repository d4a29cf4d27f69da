"""Whole events: the hard process, long-lived particles and pile-up along the beam spot."""

import os
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from unhelix.acts.settings import EventSettings
from unhelix.acts.sources import particles as generators
from unhelix.acts.sources.hepmc import HepMCFile
from unhelix.acts.sources.particles import PARTICLE, Particles
from unhelix.acts.sources.pythia import N_SEEDS, collision

#: Gaussian widths in x, y, z and ct, in mm: the HL-LHC's luminous region, 180 ps long.
BEAM_SPOT = np.array([0.0125, 0.0125, 55.5, 54.0])
#: Pile-up is drawn from this many collisions for each seed, each made when it is first drawn.
POOL_SIZE = 5000

#: Primary vertex numbers in the particles' barcodes. Pile-up takes the rest.
HARD_VERTEX, LONG_LIVED_VERTEX = 1, 2


class GeneratedEvent(NamedTuple):
    vertices: list[Particles]  #: the particles of each primary vertex, from number 1
    seconds: dict[str, float]  #: CPU time of "Pythia", and of the rest of the "event source"


@cache
def _generator_thread() -> ThreadPoolExecutor:
    """The thread that runs all generators, which are neither thread-safe nor free of FPEs.

    It starts here, outside any sequencer, and so does not inherit ACTS's floating-point traps.
    """
    executor = ThreadPoolExecutor(1, thread_name_prefix="unhelix-events")
    executor.submit(int).result()
    return executor


if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_generator_thread.cache_clear)


@lru_cache(maxsize=2)
def _pool(seed: int) -> dict[int, Particles]:
    """The pile-up collisions made so far, which all sources with this seed share."""
    return {}


class EventSource:
    """Makes the events that `settings` describe, in any order and for any thread."""

    def __init__(self, settings: EventSettings) -> None:
        self.settings = settings
        self.file = None if settings.hepmc is None else HepMCFile(settings.hepmc)
        if settings.llp_kind == "decays":
            generators.decay_momentum(settings)
        _generator_thread()
        # Consecutive seeds from here, so that no two collisions of a run are the same.
        self._first_seed = int(np.random.default_rng(settings.seed).integers(N_SEEDS))
        self._pool = _pool(settings.seed)

    def event(self, number: int) -> GeneratedEvent:
        return _generator_thread().submit(self._generate, number).result()

    def _generate(self, number: int) -> GeneratedEvent:
        start, seconds = time.thread_time(), defaultdict[str, float](float)
        # One stream each, so that the parts of an event do not change with one another's settings.
        streams = np.random.SeedSequence(self.settings.seed, spawn_key=(number,)).spawn(4)
        for_vertex, for_hard, for_long_lived, for_pileup = map(np.random.default_rng, streams)
        vertex = for_vertex.normal(0, BEAM_SPOT)
        if self.file is not None:
            hard = self.file.event(number, vertex)
        else:
            hard = self._hard_process(number, for_hard, seconds)
            hard["position"] += vertex
        long_lived = self._long_lived(for_long_lived, vertex)
        vertices = [hard, long_lived, *self._pileup(for_pileup, seconds)]
        seconds["event source"] = time.thread_time() - start - sum(seconds.values())
        return GeneratedEvent(vertices, dict(seconds))

    def _hard_process(
        self, number: int, rng: np.random.Generator, seconds: dict[str, float]
    ) -> Particles:
        if self.settings.source == "ttbar":
            return collision("ttbar", self._first_seed + POOL_SIZE + number, seconds)
        if self.settings.source == "gun":
            return generators.gun(self.settings, rng)
        return np.zeros(0, PARTICLE)

    def _long_lived(self, rng: np.random.Generator, vertex: generators.Floats) -> Particles:
        if self.settings.llp_kind == "muons":
            return generators.displaced_muons(self.settings, rng)
        if self.settings.llp_kind == "decays":
            daughters = generators.two_body_decays(self.settings, rng)
            daughters["position"] += vertex
            return daughters
        return np.zeros(0, PARTICLE)

    def _pileup(self, rng: np.random.Generator, seconds: dict[str, float]) -> list[Particles]:
        """Distinct collisions of the pool, each turned about the beam and given a new vertex."""
        count = self.settings.n_pileup
        drawn = rng.choice(POOL_SIZE, count, replace=False).tolist()
        turns = np.exp(1j * rng.uniform(0, 2 * np.pi, count))
        collisions = []
        for k, turn, vertex in zip(drawn, turns, rng.normal(0, BEAM_SPOT, (count, 4)), strict=True):
            if k not in self._pool:
                self._pool[k] = collision("inelastic", self._first_seed + k, seconds)
            particles = self._pool[k].copy()
            for vector in (particles["momentum"], particles["position"]):
                turned = turn * (vector[:, 0] + 1j * vector[:, 1])
                vector[:, 0], vector[:, 1] = turned.real, turned.imag
            particles["position"] += vertex
            collisions.append(particles)
        return collisions

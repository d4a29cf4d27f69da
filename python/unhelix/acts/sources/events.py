"""Whole events: the hard process, long-lived particles and pile-up along the beam spot."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from unhelix.acts.settings import EventSettings
from unhelix.acts.sources import particles as generators
from unhelix.acts.sources import pileup
from unhelix.acts.sources.hepmc import HepMCFile
from unhelix.acts.sources.particles import PARTICLE, Particles
from unhelix.acts.sources.pythia import collision, first_seed

T = TypeVar("T")
#: CPU time of "Pythia", and of the rest of the "event source".
Seconds = dict[str, float]

#: Gaussian widths in x, y, z and ct, in mm: the HL-LHC's luminous region, 180 ps long.
BEAM_SPOT = np.array([0.0125, 0.0125, 55.5, 54.0])
#: Its number in the particles' barcodes. The hard process comes before it, and pile-up after.
LONG_LIVED_VERTEX = 2


class GeneratedEvent(NamedTuple):
    vertices: list[Particles]  #: the particles of each primary vertex, from number 1
    seconds: Seconds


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


def _generated(generate: Callable[[Seconds], T]) -> tuple[T, Seconds]:
    """Call `generate` on the generators' thread, with the times to which Pythia adds its own."""

    def timed() -> tuple[T, Seconds]:
        start, seconds = time.thread_time(), defaultdict[str, float](float)
        result = generate(seconds)
        seconds["event source"] = time.thread_time() - start - sum(seconds.values())
        return result, dict(seconds)

    return _generator_thread().submit(timed).result()


class _Streams(NamedTuple):
    """One each, so that the parts of an event do not change with one another's settings."""

    vertex: np.random.Generator
    hard: np.random.Generator
    long_lived: np.random.Generator
    pileup: np.random.Generator

    @classmethod
    def of(cls, seed: int, event: int) -> "_Streams":
        streams = np.random.SeedSequence(seed, spawn_key=(event,)).spawn(len(cls._fields))
        return cls(*map(np.random.default_rng, streams))


def drawn_collisions(settings: EventSettings, events: Iterable[int]) -> list[int]:
    """The collisions of the pile-up pool that these events are made of."""
    drawn: set[int] = set()
    for number in events if settings.n_pileup else ():
        drawn.update(pileup.draw(settings.n_pileup, _Streams.of(settings.seed, number).pileup))
        if len(drawn) == pileup.POOL_SIZE:
            break
    return sorted(drawn)


class EventSource:
    """Makes the events that `settings` describe, in any order and for any thread."""

    def __init__(self, settings: EventSettings) -> None:
        self.settings = settings
        self.file = None if settings.hepmc is None else HepMCFile(settings.hepmc)
        if settings.llp_kind == "decays":
            generators.decay_momentum(settings)
        _generator_thread()
        self.pool = pileup.pool_of(settings.seed)

    def event(self, number: int) -> GeneratedEvent:
        return GeneratedEvent(*_generated(partial(self._vertices, number)))

    def collisions(self, numbers: Iterable[int]) -> tuple[dict[str, NDArray[Any]], Seconds]:
        """These collisions for the `pool` of another process, and the time that they took."""
        return _generated(partial(self.pool.to_arrays, numbers))

    def _vertices(self, number: int, seconds: Seconds) -> list[Particles]:
        streams = _Streams.of(self.settings.seed, number)
        vertex = streams.vertex.normal(0, BEAM_SPOT)
        if self.file is not None:
            hard = self.file.event(number, vertex)
        else:
            hard = self._hard_process(number, streams.hard, seconds)
            hard["position"] += vertex
        long_lived = self._long_lived(streams.long_lived, vertex)
        return [hard, long_lived, *self._pileup(streams.pileup, seconds)]

    def _hard_process(self, number: int, rng: np.random.Generator, seconds: Seconds) -> Particles:
        if self.settings.source == "ttbar":
            seed = first_seed(self.settings.seed) + pileup.POOL_SIZE + number
            return collision("ttbar", seed, seconds)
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

    def _pileup(self, rng: np.random.Generator, seconds: Seconds) -> list[Particles]:
        """Distinct collisions of the pool, each turned about the beam and given a new vertex."""
        count = self.settings.n_pileup
        drawn = pileup.draw(count, rng)
        turns = np.exp(1j * rng.uniform(0, 2 * np.pi, count))
        collisions = []
        for k, turn, vertex in zip(drawn, turns, rng.normal(0, BEAM_SPOT, (count, 4)), strict=True):
            particles = self.pool.collision(k, seconds).copy()
            for vector in (particles["momentum"], particles["position"]):
                turned = turn * (vector[:, 0] + 1j * vector[:, 1])
                vector[:, 0], vector[:, 1] = turned.real, turned.imag
            particles["position"] += vertex
            collisions.append(particles)
        return collisions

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
from unhelix.acts.sources import guns, pileup
from unhelix.acts.sources.hepmc import HepMCFile
from unhelix.acts.sources.particles import Floats, Particles, Reach, blank_particles, moved
from unhelix.acts.sources.pythia import collisions, first_seed
from unhelix.acts.sources.species import parse_charges
from unhelix.validation.matching import MAX_ETA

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
    hepmc_number: int | None = None  #: the event's own number, if it comes from a file
    weight: float = 1.0  #: and its first weight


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
    count, size = settings.n_pileup, settings.pileup_pool or 0
    for number in events if count and size else ():
        drawn.update(pileup.draw(count, size, _Streams.of(settings.seed, number).pileup))
        if len(drawn) == size:
            break
    return sorted(drawn)


class EventSource:
    """Makes the events that `settings` describe, in any order and for any thread.

    Collisions hand on their charged particles up to an |eta| of `max_eta`.
    """

    def __init__(self, settings: EventSettings, max_eta: float = MAX_ETA) -> None:
        self.settings, self.reach = settings, Reach(max_eta, settings.least_simulated_pt)
        charges = parse_charges(settings.charges)
        self.file = None if settings.hepmc is None else HepMCFile(settings.hepmc, charges)
        # Bad species are refused now, and not at the first event.
        if settings.source == "gun":
            guns.gun_species(settings)
        if settings.llp_kind == "decays":
            guns.decay_species(settings)
        _generator_thread()
        self.pool = pileup.pool_of(settings.seed, self.reach)

    @property
    def beam_width(self) -> float | None:
        """In mm; None if a HepMC3 file has placed its collisions in a beam of its own."""
        file = self.file
        if (
            file is not None
            and _generated(lambda _: file.event(0, np.zeros(4)))[0][0]["origin"].any()
        ):
            return None
        return float(BEAM_SPOT[0])

    def event(self, number: int) -> GeneratedEvent:
        event, seconds = _generated(partial(self._event, number))
        return event._replace(seconds=seconds)

    def collisions(self, numbers: Iterable[int]) -> tuple[dict[str, NDArray[Any]], Seconds]:
        """These collisions for the `pool` of another process, and the time that they took."""
        return _generated(partial(self.pool.to_arrays, numbers))

    def _event(self, number: int, seconds: Seconds) -> GeneratedEvent:
        streams = _Streams.of(self.settings.seed, number)
        vertex = streams.vertex.normal(0, BEAM_SPOT)
        seed = first_seed(self.settings.seed) + 2 * number  # and the next one for the pile-up
        hepmc_number, weight = None, 1.0
        if self.file is not None:
            hard, hepmc_number, weight = self.file.event(number, vertex, self.reach)
        else:
            hard = moved(self._hard_process(seed, streams.hard, seconds), vertex)
        long_lived = self._long_lived(streams.long_lived, vertex)
        vertices = [hard, long_lived, *self._pileup(seed + 1, streams.pileup, seconds)]
        return GeneratedEvent(vertices, seconds, hepmc_number, weight)

    def _hard_process(self, seed: int, rng: np.random.Generator, seconds: Seconds) -> Particles:
        if self.settings.source == "ttbar":
            return collisions("ttbar", seed, 1, self.reach, seconds)[0]
        if self.settings.source == "gun":
            return guns.gun(self.settings, rng)
        return blank_particles(0)

    def _long_lived(self, rng: np.random.Generator, vertex: Floats) -> Particles:
        if self.settings.llp_kind == "muons":
            return guns.displaced_muons(self.settings, rng)
        if self.settings.llp_kind == "decays":
            return moved(guns.two_body_decays(self.settings, rng), vertex)
        return blank_particles(0)

    def _pileup(self, seed: int, rng: np.random.Generator, seconds: Seconds) -> list[Particles]:
        """New collisions, or distinct ones of the pool turned about the beam."""
        count, size = self.settings.n_pileup, self.settings.pileup_pool
        if size is None:
            made = collisions("inelastic", seed, count, self.reach, seconds) if count else []
        else:
            drawn = [self.pool.collision(k, seconds) for k in pileup.draw(count, size, rng)]
            made = list(map(pileup.turned, drawn, rng.uniform(0, 2 * np.pi, count)))
        return list(map(moved, made, rng.normal(0, BEAM_SPOT, (count, 4))))

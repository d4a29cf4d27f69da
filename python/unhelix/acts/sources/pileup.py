"""A pool of inelastic collisions, for runs that may use each many times."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.acts.sources.particles import Particles, Reach
from unhelix.acts.sources.pythia import collisions, first_seed


def draw(count: int, size: int, rng: np.random.Generator) -> list[int]:
    """The numbers of `count` distinct collisions of a pool of this size."""
    return rng.choice(size, count, replace=False).tolist()


def turned(particles: Particles, angle: float) -> Particles:
    """A copy of a collision at the origin, turned about the beam."""
    particles = particles.copy()
    for vector in (particles["momentum"], particles["position"]):
        across = np.exp(1j * angle) * (vector[:, 0] + 1j * vector[:, 1])
        vector[:, 0], vector[:, 1] = across.real, across.imag
    return particles


class Pool:
    """The collisions of one seed. Each is made when it is first asked for, unless it was given."""

    def __init__(self, seed: int, reach: Reach) -> None:
        self._first_seed, self._reach = first_seed(seed), reach
        self._made: dict[int, Particles] = {}

    def collision(self, number: int, seconds: dict[str, float]) -> Particles:
        if number not in self._made:
            seed = self._first_seed - 1 - number  # events take the seeds above
            (self._made[number],) = collisions("inelastic", seed, 1, self._reach, seconds)
        return self._made[number]

    def to_arrays(
        self, numbers: Iterable[int], seconds: dict[str, float]
    ) -> dict[str, NDArray[Any]]:
        """These collisions, packed for the pool of another process."""
        made = {number: self.collision(number, seconds) for number in numbers}
        return {
            "numbers": np.array(list(made)),
            "ends": np.cumsum([len(each) for each in made.values()]),
            "particles": np.concatenate(list(made.values())),
        }

    def add_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take what `to_arrays` packed."""
        collisions = np.split(arrays["particles"], arrays["ends"][:-1].tolist())
        self._made.update(zip(arrays["numbers"].tolist(), collisions, strict=True))


#: All event sources of a process that have one seed share its pool.
pool_of = lru_cache(maxsize=2)(Pool)

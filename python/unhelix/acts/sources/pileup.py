"""Pile-up, drawn from a pool of inelastic collisions."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unhelix.acts.sources.particles import Particles
from unhelix.acts.sources.pythia import collision, first_seed

POOL_SIZE = 5000


def draw(count: int, rng: np.random.Generator) -> list[int]:
    """The numbers of `count` distinct collisions of a pool."""
    return rng.choice(POOL_SIZE, count, replace=False).tolist()


class Pool:
    """The collisions of one seed. Each is made when it is first asked for, unless it was given."""

    def __init__(self, seed: int) -> None:
        self._first_seed = first_seed(seed)
        self._made: dict[int, Particles] = {}

    def collision(self, number: int, seconds: dict[str, float]) -> Particles:
        if number not in self._made:
            self._made[number] = collision("inelastic", self._first_seed + number, seconds)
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

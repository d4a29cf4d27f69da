from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

def moments(
    offsets: ArrayLike,
    dedx: ArrayLike,
    drop: int,
    fraction: float,
    threshold: float,
    drop_ties: bool,
    /,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def ordered(
    offsets: ArrayLike, dedx: ArrayLike, slots: int, /
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
def identities(
    tables: Sequence[tuple[NDArray[np.float32], float, float, float, float]],
    offsets: ArrayLike,
    charge: ArrayLike,
    path: ArrayLike,
    saturated: ArrayLike,
    table: ArrayLike,
    momentum: ArrayLike,
    matter: ArrayLike,
    masses: ArrayLike,
    priors: ArrayLike,
    simd: str,
    /,
) -> dict[str, NDArray[Any]]: ...
def speeds() -> NDArray[np.float64]: ...
